"""Bin edges for a column of numbers, which no source can choose by its size or its wild values."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from tamis._model.arrays import Floats, Ints, Mask, row_blocks
from tamis._tables.table import Rows, Table

FINE_BINS = 512  # a jump is placed to within 0.2% of the mass
NEIGHBOURS = 4  # gaps on either side that tell how finely the values near a gap were recorded
VOID = 8  # a gap this many times its neighbours' is empty space, not the rounding of the values beside it
# Past this multiple of a source's usual reach, a sum cannot tell its other rows from 0. With Cauchy's
# tails, it takes about 1e16 sources for one to get so far.
BEYOND_REACH = 2.0**53
# Polynomials on widths that differ by more than this from the typical spread would leave the float range.
RANGE = 1e30
LARGEST = float(np.finfo(float).max) / 8  # leaves room for differences and sums


def rows_for_edges(table: Table) -> Rows:
    """All rows if they are in memory, so that their order cannot matter, else the engine's sample."""
    return table if isinstance(table, Rows) else table.sample()


@dataclass(frozen=True)
class Spread:
    """The distinct values of a column, in order, and the share of the rows at or below each."""

    values: Floats
    below: Floats
    repeated: Mask

    @classmethod
    def of(cls, rows: Rows, sources: Mask | None = None, column: int = 0) -> Self:
        """From the rows of these sources (by default all), with large sources scaled down."""
        cells = rows.cells
        values, scale = (
            rows.values[:, column],
            (cells.search_size / np.maximum(cells.n_rows, 1))[cells.source],
        )
        kept = slice(None) if sources is None else sources[cells.source][rows.cell]
        # Sorting values is many times faster than ranking them, so only odd weights are looked up.
        distinct, mass = np.unique(values[kept], return_counts=True)
        repeated = mass > 1
        if rows.repeats is not None or (scale != 1).any():
            weights = (scale[rows.cell] * rows.multiplicity)[kept]
            odd = weights != 1
            weighted, code = np.unique(values[kept][odd], return_inverse=True)
            mass = mass.astype(float)
            mass[np.searchsorted(distinct, weighted)] += np.bincount(code, weights[odd] - 1)
        below = np.cumsum(mass)
        return cls(distinct, below / below[-1], repeated | (mass > 1))

    def places(self, levels: Floats | list[float]) -> Ints:
        """Where the quantiles stand among the values. The nudge keeps rounding from deciding ties."""
        return np.searchsorted(self.below, np.asarray(levels) * (1 - 1e-10))

    def within(self, low: float, high: float) -> Self:
        """The values strictly between two bounds."""
        start, stop = np.searchsorted(self.values, low, side="right"), np.searchsorted(self.values, high)
        below = self.below[start:stop] - (self.below[start - 1] if start else 0)
        return type(self)(self.values[start:stop], below / below[-1:], self.repeated[start:stop])

    def recorded(self, edges: Floats) -> Floats:
        """For each bin that holds just one value, and that more than once, the value. NaN for others."""
        places = np.searchsorted(self.values, edges)
        first = places[:-1].clip(max=len(self.values) - 1)
        return np.where((np.diff(places) == 1) & self.repeated[first], self.values[first], np.nan)

    def edges(self, n_bins: int = FINE_BINS) -> Floats:
        """Edges of bins of about equal mass, finer in the tails, that enclose all the values.

        A value that fills a bin gets its own. An edge lies half-way between two values, so whole
        numbers get bins of whole width, unless the space between them is a void, which gets a bin too.
        """
        values = self.values
        if len(values) < 2:
            return np.zeros(0)
        gaps = np.diff(values)
        cuts = self._cuts(n_bins)
        widest = np.array([start + gaps[start:stop].argmax() for start, stop in pairwise(np.r_[0, cuts + 1])])
        spans = np.diff(values[np.r_[0, cuts + 1]])
        void = widest[(2 * gaps[widest] > spans) & (gaps[widest] > VOID * _resolution(gaps, widest))]
        cuts = np.setdiff1d(cuts, void)
        margin, ends = _resolution(gaps, void) / 2, _resolution(gaps, np.array([0, len(gaps) - 1])) / 2
        above = [values[cuts] + gaps[cuts] / 2, values[void] + margin, values[-1:] + ends[1]]
        # Bins are closed on the left, so an edge must not round down onto the value that it closes.
        floor = np.nextafter(values[np.r_[cuts, void, -1]], np.inf)
        below = np.r_[values[0] - ends[0], values[void + 1] - margin]
        return np.unique(np.r_[below, np.maximum(np.concatenate(above), floor)])

    def _cuts(self, n_bins: int) -> Ints:
        """The gaps to cut at, the first and last among them. Gap ``i`` follows value ``i``."""
        last = len(self.values) - 2
        halvings = np.arange(1, 2 * np.log2(max((last + 2) / n_bins, 1)) + 1)
        tail = 2 ** (-halvings / 2) / n_bins
        places = self.places(np.r_[tail, np.arange(1, n_bins) / n_bins, 1 - tail])
        heavy = places[self.below[places] - self.below[places - 1] > 1 / n_bins]
        return np.unique(np.r_[0, places, heavy - 1, last].clip(0, last))


def _resolution(gaps: Floats, places: Ints) -> Floats:
    """The lower median of the gaps around each of these."""
    width = min(2 * NEIGHBOURS + 1, len(gaps))
    start = (places - NEIGHBOURS).clip(0, len(gaps) - width)
    return np.sort(gaps[start[:, None] + np.arange(width)], axis=1)[:, (width - 1) // 2]


@dataclass(frozen=True)
class Fence:
    """Bounds that no honest row passes, even with very heavy tails. They catch codes such as 1e300."""

    low: float
    high: float
    unit: float  # a power of two near the typical distance from the median

    @classmethod
    def around(cls, rows: Rows, spread: Spread, sources: Mask) -> Self:
        """From the distance that the median of these sources reaches."""
        centre, reach = spread.values[spread.places([0.5])[0]], np.zeros(rows.cells.n_sources)
        with np.errstate(over="ignore"):
            for some in row_blocks(len(rows.cell), 1):
                source = rows.cells.source.take(rows.cell[some])
                np.maximum.at(reach, source, np.abs(rows.values[some, 0] - centre))
            distances = np.abs(spread.values[spread.places(np.linspace(0, 1, FINE_BINS))] - centre)
            usual_reach = _lower_median(reach[sources])
            typical = min(_lower_median(distances), usual_reach, LARGEST)
            radius = min(usual_reach * BEYOND_REACH, typical * RANGE, LARGEST)
        low, high = np.clip([centre - radius, centre + radius], -LARGEST, LARGEST)
        return cls(low, high, float(2 ** np.floor(np.log2(typical))))

    def edges(self, spread: Spread, n_bins: int = FINE_BINS) -> Floats:
        """Edges for the values inside, then doubling steps out to the fence for rows not yet seen."""
        inner = spread.within(self.low, self.high).edges(n_bins)
        inner = inner[np.diff(inner, prepend=-np.inf) > self.unit / RANGE]
        if len(inner) < 2:
            return inner[:0]
        down = _doublings(inner[1] - inner[0], inner[0] - self.low)
        up = _doublings(inner[-1] - inner[-2], self.high - inner[-1])
        edges = np.r_[self.low, inner[0] - down, inner, inner[-1] + up, self.high]
        return np.unique(edges.clip(self.low, self.high))


def _doublings(step: float, distance: float) -> Floats:
    return step * 2.0 ** np.arange(np.log2(max(distance / step, 1)))


def _lower_median(distances: Floats) -> float:
    """Of those that are not 0, as most are when one value holds most of the rows."""
    positive = distances[distances > 0]
    return float(np.quantile(positive, 0.5, method="lower")) if len(positive) else 1.0
