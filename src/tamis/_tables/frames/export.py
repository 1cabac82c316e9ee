"""Every column of a frame, summed up by its own engine for the tests of a whole table."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from tamis._model.arrays import Floats, sums_by
from tamis._model.cells import Cells
from tamis._model.errors import InputError
from tamis._model.labels import MISSING
from tamis._tables.coding import Coding
from tamis._tables.export import terms
from tamis._tables.export.profile import Codebook, Profile, Sums
from tamis._tables.export.terms import Feature, Terms
from tamis._tables.export.variables import DATES, PLAIN_NUMBER, UNREADABLE, Values, Variable
from tamis._tables.frames import engines
from tamis._tables.frames.engines import Columns, Lazy, collect, floats
from tamis._tables.frames.keys import Naming, gather, place_in
from tamis._tables.frames.levels import CATEGORICAL, TEXT
from tamis._tables.frames.query import check_column
from tamis._tables.roles import Roles
from tamis._tables.table import sample_quota

SMALL = 2**23  # entries. A table with no more is fetched whole, which is quicker than planning its queries
DRAWN = 2**21  # entries of a larger one, which show what its columns are
FEWEST_DRAWN = 8  # rows of a source, without which a sample could not show what is fixed within it
MOST_TERMS = 100  # in one query, since the time to plan it grows faster than their number
SLICE_ROWS, MOST_SLICES = 2**22, 4  # ties need a counter for each value, so they are found a slice at a time
_EXPRESSIONS = SimpleNamespace(
    abs=nw.Expr.abs,
    floor=nw.Expr.floor,
    log=nw.Expr.log,
    sqrt=nw.Expr.sqrt,
    where=lambda condition, chosen, other: nw.when(condition).then(chosen).otherwise(other),
)


class Export:
    """The columns that ``roles.audited`` names, or else all that are not keys or ``roles.ignored``.

    ``naming`` tidies the distinct ids and strata, and ``titles`` has the user's name for any alias.
    """

    coding = Coding((), {})  # text is tested as it is

    def __init__(
        self, native: Any, roles: Roles, naming: Naming | None = None, titles: Mapping[str, str] = {}
    ) -> None:
        keys, named = roles.by_alias(), list(roles.audited or ())
        frame = engines.wrap(native, [*keys.values(), *named] if named else None)
        schema = frame.collect_schema()
        for name in keys.values():
            check_column(name, schema)
        for name in named or roles.ignored:
            check_column(name, schema, may_nest=True)
        left_out = {*keys.values(), *roles.ignored}
        names = [name for name in dict.fromkeys(named or schema) if name not in left_out]
        if not names:
            raise InputError("There is no column to audit besides the source's. Give a table with more.")
        self._keys, self._naming, self._aliases = list(keys), naming, [f"x{j}" for j in range(len(names))]
        self._names, self._types = [titles.get(name, str(name)) for name in names], [schema[n] for n in names]
        place = {name: i for i, name in enumerate(schema)}
        aliased = keys | dict(zip(self._aliases, names, strict=True))
        self._frame = engines.pick(frame, {alias: place[name] for alias, name in aliased.items()})
        self.cells: Cells | None = None  # once the rows have been counted

    def profile(self) -> Profile:
        if engines.is_eager(self._frame):
            return self._in_memory(self._frame)
        frame = self._frame.select(*self._keys, *map(_typed, self._aliases, self._types))
        census = collect(frame.group_by(self._keys).agg(size=nw.len()))
        self.cells = cells = self._gather(census, floats(census["size"]))[0].cells
        if cells.sizes.sum() * len(self._aliases) <= SMALL:
            return self._in_memory(frame)
        codebook = self._codebook(frame, cells)
        if mixed := [nw.col(x) for x, v in zip(self._aliases, codebook.variables, strict=True) if v.stray]:
            frame = frame.with_columns(
                nw.when(x.str.contains(PLAIN_NUMBER)).then(x).cast(nw.Float64).name.keep() for x in mixed
            )
        return _InEngine(frame, self._keys, cells, self._naming).profile(codebook)

    def _in_memory(self, frame: Lazy) -> Profile:
        found = collect(frame)
        rows, usable = self._gather(found, None)
        self.cells = rows.cells
        return Profile.of_rows(self._names, self._values(found, usable), rows.cells, rows.cell)

    def _codebook(self, frame: Lazy, cells: Cells) -> Codebook:
        """From a sample that is shared evenly among the sources."""
        lengths = cells.n_rows[cells.n_rows > 0]
        quota = max(sample_quota(lengths, DRAWN // len(self._aliases)), FEWEST_DRAWN)
        found = collect(engines.drawn_evenly(frame, frame, quota, float(lengths.min())))
        cell = place_in(cells, found, self._naming)
        usable = cell != MISSING
        return Codebook.of(
            self._names, self._values(found, usable), cells.source[cell[usable]], cells.n_sources
        )

    def _gather(self, found: Columns, repeats: Floats | None) -> Any:
        return gather(found, np.empty((len(found["source"]), 0)), repeats, self._naming)

    def _values(self, found: Columns, usable: Any) -> list[Values]:
        columns = zip(self._aliases, self._types, strict=True)
        return [Values.of(found.pop(x)[usable], kind in CATEGORICAL, _opacity(kind)) for x, kind in columns]


def _opacity(kind: Any) -> str:
    """Why the values of this type are not tested, if they are not."""
    if kind.is_numeric() or kind in (nw.Boolean, *TEXT):
        return ""
    return DATES if kind.is_temporal() else UNREADABLE


def _typed(alias: str, kind: Any) -> nw.Expr:
    """A double or a text, and null for a blank. Of an opaque column, only the blanks are kept."""
    column = nw.col(alias)
    if _opacity(kind):
        return nw.when(~column.is_null()).then(1.0).alias(alias)
    column = column.cast(nw.String if kind in TEXT else nw.Float64)
    return nw.when(column != "" if kind in TEXT else column.is_finite()).then(column).alias(alias)


class _InEngine:
    """The same sums as `Profile.of_rows` takes, by grouped queries."""

    def __init__(self, frame: Lazy, keys: list[str], cells: Cells, naming: Naming | None) -> None:
        self._frame, self._keys, self._cells, self._naming = frame, keys, cells, naming

    def profile(self, codebook: Codebook) -> Profile:
        variables = codebook.variables
        shared = {
            j: terms.derived(nw.col(f"x{j}"), variable.scale, _EXPRESSIONS)
            for j, variable in enumerate(variables)
            if variable.scale
        }

        def feature(side: Feature) -> nw.Expr:
            if side.column in shared:
                return nw.col(f"score{side.column}")
            return (nw.col(f"x{side.column}") == side.level).cast(nw.Float64)

        wanted = [({j}, _of_column(j, variable, shared.get(j, {}))) for j, variable in enumerate(variables)]
        wanted += [
            ({p.a.column, p.b.column}, terms.of_pair(feature(p.a), feature(p.b))) for p in codebook.pairs
        ]
        sums = [own for batch in _batches(wanted) for own in self._batch(batch, shared)]
        for j, variable in enumerate(variables):
            sums[j] |= self._ties([f"x{j}"]) if variable.has_repeats else {}
        copies = self._ties([f"x{j}" for j in codebook.compared] or ["x0"])
        return Profile(self._cells, codebook, sums[: len(variables)], sums[len(variables) :], copies)

    def _batch(self, batch: Sequence[tuple[set[int], Terms]], shared: Mapping[int, Terms]) -> list[Sums]:
        needed = sorted(set().union(*(columns for columns, _ in batch)) & shared.keys())
        derived = {f"{name}{j}": column for j in needed for name, column in shared[j].items()}
        named = {(i, name): term for i, (_, own) in enumerate(batch) for name, term in own.items()}
        sums = self._add_up(self._frame.with_columns(**derived) if derived else self._frame, named)
        return [{name: sums[i, name] for name in own} for i, (_, own) in enumerate(batch)]

    def _ties(self, columns: list[str]) -> Sums:
        """Rows that are blank in all these columns agree with none."""
        filled = nw.any_horizontal(*(~nw.col(x).is_null() for x in columns), ignore_nulls=True)
        frame = engines.with_fingerprint(self._frame.filter(filled), columns).select(
            *self._keys, "fingerprint"
        )
        n_slices, parts = min(int(self._cells.sizes.sum() // SLICE_ROWS) + 1, MOST_SLICES), []
        for part in range(n_slices):
            counts = (
                frame.filter(nw.col("fingerprint") % n_slices == part)
                .group_by(*self._keys, "fingerprint")
                .agg(n=nw.len())
            )
            parts.append(self._add_up(counts, terms.of_ties(nw.col("n").cast(nw.Float64))))
        return {name: np.sum([part[name] for part in parts], axis=0) for name in parts[0]}

    def _add_up(self, frame: Lazy, wanted: Terms) -> Sums:
        columns = {f"t{i}": term.cast(nw.Float64) for i, term in enumerate(wanted.values())}
        found = collect(frame.select(*self._keys, **columns).group_by(self._keys).agg(nw.col(*columns).sum()))
        cell = place_in(self._cells, found, self._naming)
        usable, n_cells = cell != MISSING, len(self._cells.sizes)
        totals = (found[name].filled(0)[usable] for name in columns)
        return {
            name: sums_by(cell[usable], total, n_cells) for name, total in zip(wanted, totals, strict=True)
        }


def _of_column(j: int, variable: Variable, derived: Terms) -> Terms:
    x, columns = nw.col(f"x{j}"), {name: nw.col(f"{name}{j}") for name in derived}
    own = terms.of_numbers(columns, variable.scale, _EXPRESSIONS) if variable.scale else {}
    return {"filled": ~x.is_null(), **own, **terms.of_categories(x, variable)}


def _batches(wanted: Sequence[tuple[set[int], Terms]]) -> list[list[tuple[set[int], Terms]]]:
    batches: dict[int, list[tuple[set[int], Terms]]] = {}
    for entry, before in zip(wanted, np.cumsum([len(own) for _, own in wanted]), strict=True):
        batches.setdefault(before // MOST_TERMS, []).append(entry)
    return list(batches.values())
