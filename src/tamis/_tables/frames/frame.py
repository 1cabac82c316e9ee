"""`Table` inside an engine: each summary is one grouped query, and the rows stay where they are."""

from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from tamis._model.arrays import Floats, Mask
from tamis._model.cells import Cells
from tamis._model.errors import InputError
from tamis._model.labels import MISSING
from tamis._tables.answers import Answers
from tamis._tables.frames.engines import Columns, Lazy, collect, drawn_evenly, floats, is_eager, with_bin
from tamis._tables.frames.keys import Naming, answers_of, gather, place_in, times_of
from tamis._tables.frames.levels import coded
from tamis._tables.frames.query import MOST_NUMBERS, Query, has_values
from tamis._tables.frames.sums import Sums, moments_with_blanks, terms
from tamis._tables.roles import Roles
from tamis._tables.table import SAMPLE_ROWS, Counts, Moments, Rows, check_counts, sample_quota

# Products grow with the square of the columns, and DuckDB's time to plan them grows faster still: half a
# second at the first of these widths, and ten seconds at the second.
WIDE, WIDEST = 20, 64
_CENTRE_ROWS = 1_000
_HEADROOM = 2.0**40  # divides the terms of a sum, so that a mean of the largest doubles does not overflow


class Frame:
    """The named columns of a frame, as a `Table`.

    ``naming`` tidies the distinct ids, strata, categories and levels. ``coding`` tells what became of the
    features. An ``aliased`` frame has its columns under their aliases, and the names serve in messages.
    """

    def __init__(
        self, native: Any, roles: Roles, naming: Naming | None = None, *, aliased: bool = False
    ) -> None:
        self._label, self._naming = None if roles.label is None else "label", naming
        if not (roles.numbers or self._label):
            raise InputError("No column of values was named. Name at least one.")
        query = Query.of(native, (roles.aliased() if aliased else roles).by_alias())
        self._query, self.coding = coded(replace(query, names=roles.by_alias()), roles, naming)
        self._values = [
            f"x{j}" for j in range(len(self.coding.names) + len(roles.numbers) - roles.n_features)
        ]
        self._blanks = roles.blanks and len(self._values) > 1
        self.cells: Cells | None = None  # those of the last summary of all rows
        self._rows: Rows | None = None  # once they are collected, they give every later summary
        self._census: tuple[Cells, Floats] | None = None  # the cells, and the usable rows of each source

    def counts(self) -> Counts:
        if self._in_memory and self._label:
            return self.rows().counts()
        frame = self._query.with_fault(self._query.select([], label=self._label or "x0"), [])
        found = self._query.summarise(frame, ["label"])
        rows, _ = gather(found, _matrix(found, []), floats(found["size"]), self._naming)
        self.cells = rows.cells
        return rows.counts()

    def binned(self, edges: Floats) -> Counts:
        if self._in_memory:
            return self.rows().binned(edges)
        frame, steps = self._numbers(), np.unique(edges[np.isfinite(edges)])
        frame = with_bin(frame, "x0", steps.tolist())
        found = self._query.summarise(frame, ["bin"])
        lower_edges = np.append(np.finfo(float).min, steps)  # each stands for all the values of its bin
        rows, _ = self._gather(found, lower_edges[found["bin"].filled(0), None])
        return rows.binned(edges)

    def moments(self) -> Moments:
        """One pass about a common centre, and two more only for blanks, or a source too far from that."""
        frame = self._numbers()
        width = len(self._values)
        if self._in_memory or width > WIDEST or (width > WIDE and self._length() <= SAMPLE_ROWS):
            return self.rows().moments()
        first = self._numbers(blanks=self._blanks).filter(nw.col("fault") == 0).head(_CENTRE_ROWS)
        if not np.isfinite(head := _matrix(collect(first), self._values)).all():
            return self._moments_with_blanks()
        centre = np.sort(head, axis=0)[len(head) // 2] if len(head) else np.zeros(width)
        centred = [nw.col(x) - c for x, c in zip(self._values, centre.tolist(), strict=True)]
        summed = terms(centred, counted=self._query.counted)
        if self._blanks:  # one blank calls for other sums, and a count of them is quicker than one more key
            frame = self._query.with_fault(self._query.select(self._values), [])
            summed["blanks"] = nw.when(has_values(self._values)).then(0.0).otherwise(1.0)
        found = self._query.summarise(frame, [], summed)
        if self._blanks and found["blanks"].any():
            return self._moments_with_blanks()
        groups, usable = self._gather(found, _matrix(found, []))
        sums = Sums.read(found, usable, centre)
        if sums.is_precise():
            return sums.moments(groups.cells, groups.cell)
        return self._moments_about_own_centres(groups.cells)

    def _moments_about_own_centres(self, cells: Cells) -> Moments:
        frame, keys = self._numbers().filter(nw.col("fault") == 0), self._query.keys
        centres = [f"centre_{x}" for x in self._values]
        # The middle of the range, because the mean can overflow.
        middles = [nw.col(x).min() / 2 + nw.col(x).max() / 2 for x in self._values]
        own = frame.group_by(keys).agg(**dict(zip(centres, middles, strict=True)))
        centred = [nw.col(x) - nw.col(c) for x, c in zip(self._values, centres, strict=True)]
        sums = terms(centred, counted=self._query.counted)
        found = self._query.summarise(frame.join(own, on=keys), centres, sums)
        cell = place_in(cells, found, self._naming)
        usable = cell != MISSING
        return Sums.read(found, usable, _matrix(found, centres)[usable]).moments(cells, cell[usable])

    def _moments_with_blanks(self) -> Moments:
        """A blank must add nothing to the sums of products, so they are taken about each group's means."""
        frame, keys = self._numbers(blanks=True), self._query.keys
        is_usable, size = nw.col("fault") == 0, nw.col("count") if self._query.counted else nw.lit(1.0)
        filled = {f"filled_{x}": nw.when(is_usable & nw.col(x).is_finite()).then(size) for x in self._values}
        frame, centres = frame.with_columns(**filled), [f"centre_{x}" for x in self._values]
        parts = {f"part_{x}": nw.col(x) / _HEADROOM * nw.col(f"filled_{x}") for x in self._values}
        totals = frame.with_columns(**parts).group_by(keys).agg(nw.col(*parts, *filled).sum())
        means = [nw.col(f"part_{x}") / nw.col(f"filled_{x}").clip(1) * _HEADROOM for x in self._values]
        own = totals.select(*keys, **dict(zip(centres, means, strict=True)))
        centred = [
            nw.when(nw.col(f"filled_{x}") > 0).then(nw.col(x) - nw.col(c)).otherwise(0.0)
            for x, c in zip(self._values, centres, strict=True)
        ]
        sums = terms(centred, counted=self._query.counted) | {name: nw.col(name) for name in filled}
        found = self._query.summarise(frame.join(own, on=keys, how="left"), centres, sums)
        groups, usable = self._gather(found, _matrix(found, []))
        read = Sums.read(found, usable, _matrix(found, centres)[usable])
        return moments_with_blanks(read, np.nan_to_num(_matrix(found, list(filled))[usable]), groups)

    def sample(self, limit: int = SAMPLE_ROWS) -> Rows:
        if self._in_memory or self._label:
            return self.rows().sample(limit)
        cells, lengths = self._count_rows()
        if lengths.sum() <= limit:
            return self.rows()
        quota, frame = sample_quota(lengths, limit), self._numbers()
        usable = nw.col("fault") == 0
        # With nothing to leave out, the engine can count the rows from the source column alone.
        whole = not cells.dropped and not self._query.counted
        drawn = drawn_evenly(frame, frame if whole else frame.filter(usable), quota, float(lengths.min()))
        found = collect(drawn.filter(usable))
        cell, order = place_in(cells, found, self._naming), np.argsort(floats(found["draw"]))
        repeats = floats(found["count"]) if self._query.counted else None
        rows = Rows(cells, cell, _matrix(found, self._values), repeats)
        return rows.take(order[cell[order] != MISSING])

    def rows(self) -> Rows:
        """With a label, the last column holds codes into the categories."""
        self._rows = self._rows or self._collected()
        self.cells = self._rows.cells
        return self._rows

    def _collected(self) -> Rows:
        frame = self._query.select(self._values, self._label)
        self._check_room(frame)
        found = collect(frame)
        repeats = check_counts(floats(found["count"])) if self._query.counted else None
        zone = getattr(frame.collect_schema().get("time"), "time_zone", None)
        times = times_of(found["time"], zone, self._naming) if self.is_timed else None
        return gather(found, _matrix(found, self._values), repeats, self._naming, self._blanks, times)[0]

    def answers(self) -> Answers:
        """All rows, where each judges an item."""
        gold = ["gold_rating"] if "gold_rating" in self._query.names else []
        frame = self._query.select([*self._values, *gold], self._label)
        self._check_room(frame)
        answers = answers_of(collect(frame), self._naming)
        self.cells = answers.cells
        return answers

    @property
    def is_timed(self) -> bool:
        return "time" in self._query.names

    @property
    def _in_memory(self) -> bool:
        return self._rows is not None or is_eager(self._query.frame)

    def _numbers(self, *, blanks: bool = False) -> Lazy:
        return self._query.with_fault(self._query.select(self._values), self._values, blanks=blanks)

    def _gather(self, found: Columns, values: Floats) -> tuple[Rows, Mask | slice]:
        """Any summary of the numbers also tells how long the sources are, which `sample` needs."""
        groups, usable = gather(found, values, floats(found["size"]), self._naming)
        lengths = np.bincount(groups.source, floats(found["length"])[usable])
        self.cells, self._census = groups.cells, (groups.cells, lengths[lengths > 0].astype(float))
        return groups, usable

    def _count_rows(self) -> tuple[Cells, Floats]:
        if self._census is None:
            found = self._query.summarise(self._numbers(), [])
            self._gather(found, _matrix(found, []))
        assert self._census is not None
        return self._census

    def _length(self) -> int:
        return int(collect(self._query.frame.select(n=nw.len()))["n"][0])

    def _check_room(self, frame: Lazy) -> None:
        most = MOST_NUMBERS // len(frame.columns)
        if not self._in_memory and (n := self._length()) > most:
            raise InputError(
                f"This estimate needs the rows in memory, and there are {n:,}; the limit for these columns "
                f"is {most:,}. Take a sample of each source's rows first."
            )


def _matrix(found: Columns, names: list[str]) -> Floats:
    return np.column_stack([np.empty((len(found["source"]), 0)), *(floats(found[x]) for x in names)])
