"""Per-source summaries, and the tables that can produce them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
from scipy import sparse

from tamis._model.arrays import Floats, Ints, Labels, Mask, row_blocks
from tamis._model.cells import Cells, adder, group, median_size, membership
from tamis._model.errors import InputError
from tamis._model.labels import MISSING, Coded, encode, locate, union
from tamis._model.times import Times
from tamis._tables.binning import bin_of, compress, tally

SAMPLE_ROWS = 500_000  # quantiles to within 0.1%, in a few tens of megabytes


@dataclass(frozen=True)
class Counts:
    """How often each cell holds each category."""

    cells: Cells
    categories: Labels  # sorted
    table: sparse.csr_array  # cells by categories, as floats

    @classmethod
    def from_matrix(cls, matrix: Any) -> Self:
        """From a dense or sparse row per source. Sources and categories are numbered from 0."""
        matrix = matrix if sparse.issparse(matrix) else as_numbers(matrix, "counts")
        if matrix.ndim != 2:
            raise InputError(f"Counts need a row per source and a column per category, not {matrix.shape}.")
        if sparse.issparse(matrix):
            table = sparse.csr_array(matrix, dtype=float, copy=True)
        else:
            table = compress(matrix.ravel(), matrix.shape)
        table.sum_duplicates()
        if not np.isfinite(check_counts(table.data)).all():
            raise InputError("The counts hold a missing or infinite entry. Use 0 where nothing was counted.")
        cells = Cells.from_sizes(table.sum(axis=1))
        filled = table if len(cells.source) == table.shape[0] else table[cells.source]
        return cls(cells, np.arange(table.shape[1]), filled)

    def counts(self) -> "Counts":
        return self

    def join(self, new: "Counts") -> "Counts":
        """These sources, then newcomers, over the categories of both."""
        categories = union(self.categories, new.categories)
        parts = [
            c.table @ membership(locate(c.categories, categories), len(categories)).T for c in (self, new)
        ]
        return Counts(self.cells.join(new.cells), categories, sparse.csr_array(sparse.vstack(parts)))


@dataclass(frozen=True)
class Moments:
    """Each cell's column means, and its sums of products about those means.

    A blank adds nothing to either, and a column that is blank throughout a cell has the mean NaN there.
    """

    cells: Cells
    means: Floats  # cells by columns
    scatter: Floats  # cells by columns by columns
    filled: Floats | None = None  # cells by columns, the rows that are not blank; None if all are

    def join(self, new: "Moments") -> "Moments":
        """These sources, then newcomers."""
        means, scatter = np.concatenate([self.means, new.means]), np.concatenate([self.scatter, new.scatter])
        return Moments(self.cells.join(new.cells), means, scatter)


class Table(Protocol):
    """Rows with a source, in memory or in an engine. All its summaries but the sample have the same cells."""

    @property
    def is_timed(self) -> bool:
        """Whether its `rows` have times."""

    def counts(self) -> Counts:
        """Counts of the one column's values, taken as categories."""

    def binned(self, edges: Floats) -> Counts:
        """Counts of the one column in bins ``edges[j - 1] <= x < edges[j]``, with one more at each end."""

    def moments(self) -> Moments:
        """Means and sums of products of all columns."""

    def sample(self, limit: int = SAMPLE_ROWS) -> "Rows":
        """All rows if they number at most ``limit``, else about that many, shared evenly among the sources.

        The draw depends on the rows' order, so a method should use all rows that are in memory.
        """

    def rows(self) -> "Rows":
        """All rows, in memory."""


@dataclass(frozen=True)
class Rows:
    """The usable rows of a table, in memory."""

    cells: Cells
    cell: Ints  # per row
    values: Any  # rows by columns: numbers, or one column of codes into `categories`
    repeats: Floats | None = None  # how many rows each stands for
    categories: Labels | None = None
    has_blanks: bool = False  # whether any of the numbers is missing or infinite
    times: Times | None = None

    @classmethod
    def of_numbers(
        cls,
        values: Floats,
        sources: Labels | Coded,
        strata: Labels | None = None,
        repeats: Floats | None = None,
        *,
        blanks: bool = False,
        times: Times | None = None,
    ) -> Self:
        """Leaves out, and counts, the rows that are `unusable`."""
        faults = {"no value": unusable(values, blanks), **untimed(times)}
        cells, cell, usable = group(sources, strata, repeats, faults)
        return cls.of_usable(cells, cell, values, repeats, usable, blanks, times)

    @classmethod
    def of_usable(
        cls,
        cells: Cells,
        cell: Ints,
        values: Floats,
        repeats: Floats | None,
        usable: Any,
        blanks: bool,
        times: Times | None = None,
    ) -> Self:
        """From the numbers of all rows, and what `group` made of them."""
        values, repeats = values[usable], None if repeats is None else repeats[usable]
        has_blanks = blanks and not np.isfinite(values).all()
        return cls(
            cells,
            cell,
            values,
            repeats,
            has_blanks=has_blanks,
            times=None if times is None else times[usable],
        )

    @classmethod
    def of_categories(
        cls,
        values: Labels,
        sources: Labels | Coded,
        strata: Labels | None = None,
        repeats: Floats | None = None,
    ) -> Self:
        """Leaves out, and counts, the rows with a missing entry."""
        categories, codes = encode(values)
        cells, cell, usable = group(sources, strata, repeats, {"no value": codes == MISSING})
        rows = cls(cells, cell, codes[usable, None], None if repeats is None else repeats[usable], categories)
        return rows if isinstance(usable, slice) else rows.compacted()

    def compacted(self) -> Self:
        """Without the categories that no row has."""
        assert self.categories is not None
        left, codes = encode(self.values[:, 0])
        return replace(self, values=codes[:, None], categories=self.categories[left])

    @property
    def is_timed(self) -> bool:
        return self.times is not None

    @property
    def source(self) -> Ints:
        """Per row, its source's place in ``cells.ids``."""
        return self.cells.source[self.cell]

    @property
    def multiplicity(self) -> Floats:
        """Per row, how many rows it stands for."""
        return np.ones(len(self.cell)) if self.repeats is None else self.repeats

    def weights(self, weights: Floats) -> Floats:
        """Divides each source's weight among its rows."""
        return (self.cells.share_out(weights) / self.cells.sizes)[self.cell] * self.multiplicity

    def tally(self, codes: Ints, categories: Labels) -> Counts:
        """Counts of any per-row codes into ``categories``."""
        shape = len(self.cells.sizes), len(categories)
        return Counts(self.cells, categories, tally(self.cell * shape[1] + codes, self.repeats, shape))

    def counts(self) -> Counts:
        column = self.values[:, 0]
        categories, codes = encode(column) if self.categories is None else (self.categories, column)
        return self.tally(codes, categories)

    def binned(self, edges: Floats) -> Counts:
        return self.tally(bin_of(self.values[:, 0], edges), np.arange(len(edges) + 1))

    def cell_means(self, values: Any) -> Any:
        """Per-cell means of per-row vectors."""
        shares = (1 / self.cells.sizes).take(self.cell)
        if self.repeats is not None:
            shares *= self.repeats
        return adder(self.cell, len(self.cells.sizes), shares) @ values

    @cached_property
    def filled(self) -> Floats | None:
        """As in `Moments`."""
        if not self.has_blanks:
            return None
        return adder(self.cell, len(self.cells.sizes), self.repeats) @ (1.0 * np.isfinite(self.values))

    @cached_property
    def means(self) -> Floats:
        """As in `Moments`."""
        if self.filled is None:
            return self.cell_means(self.values)
        shares = np.where(self.filled > 0, self.filled / self.cells.sizes[:, None], np.nan)
        return self.cell_means(self.without_blanks(self.values)) / shares

    def without_blanks(self, per_entry: Floats) -> Floats:
        """With 0 wherever the value is blank."""
        return np.where(np.isfinite(self.values), per_entry, 0) if self.has_blanks else per_entry

    def moments(self) -> Moments:
        n_cells, width = self.means.shape
        members, all_values = membership(self.cell, n_cells, self.repeats), np.ascontiguousarray(self.values)
        scatter, lengths = np.empty((n_cells, width, width)), np.diff(members.indptr)
        # Cells of one length make a stack of matrices, which BLAS multiplies.
        for alike in _alike(lengths):
            for block in row_blocks(len(alike), lengths[alike[0]] * width):
                cells = alike[block]
                places = members.indptr[cells, None] + np.arange(lengths[cells[0]])
                values = all_values.take(members.indices[places], axis=0)
                with np.errstate(over="ignore", invalid="ignore"):  # 1e300 overflows only its own cell's sums
                    gaps = values - self.means[cells, None]
                    gaps = np.where(np.isfinite(values), gaps, 0) if self.has_blanks else gaps
                    if self.repeats is not None:
                        gaps *= np.sqrt(members.data[places, None])
                    scatter[cells] = gaps.mT @ gaps
        return Moments(self.cells, self.means, scatter, self.filled)

    def sample(self, limit: int = SAMPLE_ROWS) -> "Rows":
        if len(self.cell) <= limit:
            return self
        source = self.source
        lengths = np.bincount(source)
        chance = sample_quota(lengths, limit) / np.maximum(lengths, 1)
        taken = np.flatnonzero(np.random.default_rng(0).random(len(source)) < chance[source])
        return self.take(taken)

    def take(self, rows: Ints) -> "Rows":
        """Some of the rows, under the same source ids and strata."""
        repeats = None if self.repeats is None else self.repeats[rows]
        kept, cell = encode(self.cell[rows])
        source, sizes = self.cells.source[kept], np.bincount(cell, repeats).astype(float)
        typical = median_size(source, sizes)
        cells = replace(
            self.cells, source=source, stratum=self.cells.stratum[kept], sizes=sizes, typical=typical
        )
        times = None if self.times is None else self.times[rows]
        return replace(self, cells=cells, cell=cell, values=self.values[rows], repeats=repeats, times=times)

    def rows(self) -> "Rows":
        return self

    def join(self, new: "Rows") -> "Rows":
        """These rows of numbers, then those of newcomers."""
        cell = np.concatenate([self.cell, new.cell + len(self.cells.sizes)])
        repeats = np.concatenate([self.multiplicity, new.multiplicity])
        return Rows(self.cells.join(new.cells), cell, np.concatenate([self.values, new.values]), repeats)


def _alike(values: Ints) -> list[Ints]:
    """The places of each distinct value."""
    order = np.argsort(values, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(values[order])) + 1)


def unusable(numbers: Floats, blanks: bool) -> Mask:
    """The rows with a missing or infinite entry, or if blanks are allowed, those with nothing else."""
    finite = np.isfinite(numbers)
    if finite.all():  # many times quicker than asking row by row
        return np.zeros(len(numbers), dtype=bool)
    return ~np.asarray(finite.any(axis=1) if blanks else finite.all(axis=1))


def untimed(times: Times | None) -> dict[str, Mask]:
    """The rows that lack a time, if others have one, under their cause."""
    return {} if times is None else {"no time": times.codes == MISSING}


def sample_quota(lengths: Ints | Floats, limit: int) -> float:
    """The most rows to take from any one source for about ``limit`` in all."""
    ranked = np.sort(lengths)
    # Each value is the quota if exactly the sources before it were taken whole; the right one is the largest.
    return float(np.max((limit - (np.cumsum(ranked) - ranked)) / np.arange(len(ranked), 0, -1)))


def as_numbers(values: Any, name: str) -> Floats:
    """The values as floats, with NaN for None."""
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only ({error}). Correct or remove that entry.") from None


def check_counts(counts: Floats) -> Floats:
    """The counts, unless one is negative or fractional."""
    wrong = (counts < 0) | (np.floor(counts) < counts)
    if wrong.any():
        raise InputError(
            f"Counts must be whole numbers of rows, 0 or more, but one is {counts[wrong][0]:g}. "
            "Pass how often each value occurred, not a share or a weight."
        )
    return counts
