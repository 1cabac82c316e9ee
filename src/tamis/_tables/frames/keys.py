"""From the keys that an engine grouped by to the rows and cells of a summary."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tamis._model.arrays import Floats, Ints, Labels, Mask
from tamis._model.cells import Cells, group
from tamis._model.labels import MISSING, Coded, as_labels, check_ids, encode, locate
from tamis._model.times import Times, as_python
from tamis._tables.answers import Answers
from tamis._tables.frames.engines import Columns, floats
from tamis._tables.frames.query import faults_of
from tamis._tables.table import Rows, untimed, unusable


@dataclass(frozen=True)
class LeftOut:
    """Stands for the name of a key whose rows are to be left out."""

    cause: str


# Gives each distinct value of the column with some alias its name, or None if it is blank. Values
# may share a name. It sees only summaries, so that tidying costs no pass over the rows.
Naming = Callable[[str, list[Any]], Sequence[Any]]


_BLANK = {"source": "no source", "stratum": "no stratum", "label": "no value"}


@dataclass(frozen=True)
class _Key:
    """A key column as codes into its sorted names."""

    names: Labels
    codes: Ints
    faults: dict[str, Mask]  # the rows whose code is MISSING, by cause

    @property
    def with_gaps(self) -> Labels:
        """The codes as `group` takes them."""
        missing = self.codes == MISSING
        return np.where(missing, np.nan, self.codes) if missing.any() else self.codes


def _read_key(found: Columns, role: str, naming: Naming | None) -> _Key:
    column, blank = found[role], _BLANK.get(role, f"no {role}")
    codes = np.full(len(column), MISSING)
    distinct, codes[~np.ma.getmaskarray(column)] = encode(as_labels(column.compressed(), role))
    if role == "source":
        check_ids(distinct)
    if naming is None:
        return _Key(distinct, codes, {blank: codes == MISSING})
    if distinct.dtype.kind == "M":
        distinct = distinct.astype("datetime64[us]")  # finer units would become plain integers
    named = naming(role, [*distinct.tolist(), None])  # the last place is that of MISSING
    names, place = encode(np.array([None if isinstance(n, LeftOut) else n for n in named], dtype=object))
    causes = {blank: None} | {name.cause: name for name in named if isinstance(name, LeftOut)}
    faults = {cause: np.array([name == mark for name in named])[codes] for cause, mark in causes.items()}
    return _Key(names, place[codes], faults)


def _united(*parts: dict[str, Mask]) -> dict[str, Mask]:
    """The rows with each fault in any of the parts. The causes keep their order."""
    faults: dict[str, Mask] = {}
    for part in parts:
        faults |= {cause: mask | faults.get(cause, False) for cause, mask in part.items()}
    return faults


def gather(
    found: Columns,
    numbers: Floats,
    repeats: Floats | None,
    naming: Naming | None,
    blanks: bool = False,
    times: Times | None = None,
) -> tuple[Rows, Mask | slice]:
    """An engine's rows, or groups of rows, as `Rows`, and which of them were usable.

    A `label` column follows the numbers, as codes into the categories.
    """
    keys = {role: _read_key(found, role, naming) for role in _BLANK if role in found}
    source, stratum, label = keys["source"], keys.get("stratum"), keys.get("label")
    no_number = {"no value": unusable(numbers, blanks)}
    # A row counts under its first cause, and a row of totals often has blanks too.
    faults = _united(
        source.faults, label.faults if label else {}, faults_of(found), no_number, untimed(times)
    )
    cells, cell, usable = group(source.with_gaps, stratum.with_gaps if stratum else None, repeats, faults)
    cells = replace(cells, ids=source.names, strata=stratum.names if stratum else None)
    rows = Rows.of_usable(cells, cell, numbers, repeats, usable, blanks, times)
    if label is None:
        return rows, usable
    present, codes = encode(label.codes[usable])
    values = np.column_stack([rows.values, codes]) if numbers.size else codes[:, None]
    return replace(rows, values=values, categories=label.names[present]), usable


def times_of(column: np.ma.MaskedArray[Any, Any], zone: str | None, naming: Naming | None) -> Times:
    """From an engine's column, which is in UTC if it has a zone."""
    codes, filled = np.full(len(column), MISSING), column.compressed()
    if naming is None:
        times = Times.of(filled, zone)
    else:
        distinct, places = encode(filled)
        times = Times.of(np.array(naming("time", as_python(distinct)), dtype=object))[places]
    codes[~np.ma.getmaskarray(column)] = times.codes
    return replace(times, codes=codes)


def answers_of(found: Columns, naming: Naming | None) -> Answers:
    """An engine's rows, each with a rater, an item, and a `label` or a number."""
    keys = {
        role: _read_key(found, role, naming) for role in ("source", "item", "label", "gold") if role in found
    }
    columns: dict[str, Any] = {role: Coded(key.names, key.codes) for role, key in keys.items()}
    columns |= {role: floats(found[role]) for role in ("x0", "gold_rating") if role in found}
    faults = _united(keys["source"].faults, keys["item"].faults)
    value, gold = columns.get("label", columns.get("x0")), columns.get("gold", columns.get("gold_rating"))
    return Answers.of(columns["source"], columns["item"], value, gold, faults)


def place_in(cells: Cells, found: Columns, naming: Naming | None) -> Ints:
    """The cell of each row, or MISSING if it has none."""

    def places(role: str, among: Labels) -> Ints:
        key = _read_key(found, role, naming)
        return Coded(key.names, key.codes).among(among)

    source, stratum, width = places("source", cells.ids), 0, 1
    if cells.strata is not None:
        stratum, width = places("stratum", cells.strata), len(cells.strata)
    wanted = np.where((source == MISSING) | (stratum == MISSING), MISSING, source * width + stratum)
    return locate(wanted, cells.source * width + cells.stratum)
