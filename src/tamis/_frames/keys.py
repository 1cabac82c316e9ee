"""From the keys that an engine grouped by to the cells of a summary."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tamis._core.arrays import Floats, Ints, Labels, Mask
from tamis._core.cells import Cells, group
from tamis._core.labels import MISSING, encode, locate
from tamis._frames.engines import Columns


@dataclass(frozen=True)
class LeftOut:
    """Stands for the name of a key whose rows are to be left out."""

    cause: str


# Gives each distinct value of "source", "stratum" or "label" its name, or None if it is blank. Values
# may share a name. It sees only summaries, so that tidying costs no pass over the rows.
Naming = Callable[[str, list[Any]], Sequence[Any]]


@dataclass(frozen=True)
class Key:
    """A key column as codes into its sorted names."""

    names: Labels
    codes: Ints
    left_out: dict[str, Mask]

    @property
    def with_gaps(self) -> Labels:
        """The codes as `group` takes them. It is for `left_out` to give the cause of those rows."""
        codes = self.codes
        for mask in self.left_out.values():
            codes = np.where(mask, 0, codes)
        return np.where(codes == MISSING, np.nan, codes) if (codes == MISSING).any() else codes


def read_key(found: Columns, role: str, naming: Naming | None) -> Key:
    column = found[role]
    codes = np.full(len(column), MISSING)
    distinct, codes[~np.ma.getmaskarray(column)] = encode(column.compressed())
    if naming is None:
        return Key(distinct, codes, {})
    if distinct.dtype.kind == "M":
        distinct = distinct.astype("datetime64[us]")  # finer units would become plain integers
    named = naming(role, [*distinct.tolist(), None])  # the last place is that of MISSING
    names, place = encode(np.array([None if isinstance(n, LeftOut) else n for n in named], dtype=object))
    causes = {name for name in named if isinstance(name, LeftOut)}
    return Key(names, place[codes], {c.cause: np.array([n == c for n in named])[codes] for c in causes})


def gather(
    found: Columns, repeats: Floats | None, unusable: Mapping[str, Mask], naming: Naming | None
) -> tuple[Cells, Ints, Mask | slice]:
    """As `group`, for rows or groups of rows that came from an engine."""
    source = read_key(found, "source", naming)
    stratum = read_key(found, "stratum", naming) if "stratum" in found else None
    strata = None if stratum is None else stratum.with_gaps
    cells, cell, usable = group(source.with_gaps, strata, repeats, {**unusable, **_merged(source, unusable)})
    cells = replace(cells, ids=source.names[cells.ids.astype(int)])
    if stratum is not None and cells.strata is not None:
        cells = replace(cells, strata=stratum.names[cells.strata.astype(int)])
    return cells, cell, usable


def place_in(cells: Cells, found: Columns, naming: Naming | None) -> Ints:
    """The cell of each row, or MISSING if it has none."""

    def places(role: str, among: Labels) -> Ints:
        key = read_key(found, role, naming)
        return np.append(locate(key.names, among), MISSING)[key.codes]

    source, stratum, width = places("source", cells.ids), 0, 1
    if cells.strata is not None:
        stratum, width = places("stratum", cells.strata), len(cells.strata)
    wanted = np.where((source == MISSING) | (stratum == MISSING), MISSING, source * width + stratum)
    return locate(wanted, cells.source * width + cells.stratum)


def _merged(key: Key, unusable: Mapping[str, Mask]) -> dict[str, Mask]:
    return {cause: mask | unusable.get(cause, False) for cause, mask in key.left_out.items()}
