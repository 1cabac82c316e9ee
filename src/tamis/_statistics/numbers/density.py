"""A density of a column of numbers, from sources of which some are bad."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtr

from tamis._model.account import screen
from tamis._model.arrays import Floats, Mask, mostly_trusted, ratio
from tamis._model.audit import Audit
from tamis._model.errors import InputError
from tamis._model.loop import sift
from tamis._model.rules import Rules
from tamis._model.statistic import Finder, Statistic
from tamis._statistics.inference.fit import Fit, widened
from tamis._statistics.inference.share_fit import ShareFit
from tamis._statistics.inference.weightings import weightings
from tamis._statistics.intervals.bins import FINE_BINS, Fence, Spread, rows_for_edges
from tamis._statistics.intervals.finder import (
    MOST_ENTRIES,
    Intervals,
    binned_finder,
    binned_scale,
    column_mass,
    merged,
    misses,
    runs,
)
from tamis._statistics.numbers.faults import Faults, beyond_fence
from tamis._statistics.numbers.piecewise import Density
from tamis._statistics.search.shares import Shares
from tamis._tables.table import Counts, Table

HIGHEST_DEGREE = 7  # beyond it, coefficients of very narrow pieces overflow
GRID = 32  # intervals of equal mass on which uncertainty is worked out


@dataclass(frozen=True)
class DensityFit(Fit):
    """``estimate`` and ``pooled`` are the shares of the rows below each point of ``grid``."""

    grid: Floats
    density: Density
    pooled_density: Density
    fine_edges: Floats  # of the bins that the density was fitted to
    fine: Counts
    edges: Floats  # of the bins that were filtered on, from fence to fence
    counts: Counts
    recorded: Floats  # for those bins, as in `Density`

    def band(self, x: Any, level: float) -> tuple[Floats, Floats]:
        """The confidence band for the cdf at any values."""
        low, high = widened(
            self.sampling_band(x, level), (other.cdf(x) for other in self.other_densities(level))
        )
        return low.clip(0, 1), high.clip(0, 1)

    def other_densities(self, level: float) -> Iterator[Density]:
        """As `alternatives`, but whole: sources that are put back may lie where the grid has no points."""
        for rows in weightings(self.audit, level):
            degree, unit = self.density.degree, self.density.unit
            yield _density(self.counts, self.edges, self.recorded, rows, rows > 0, degree, unit)

    def sampling_band(self, x: Any, level: float) -> tuple[Floats, Floats]:
        """Between grid points it follows the fitted cdf."""
        cdf, on_grid = self.density.cdf(x), self.density.cdf(self.grid)
        low, high = (cdf + np.interp(cdf, on_grid, end - on_grid) for end in self.sampling_interval(level))
        return np.clip(low, 0, cdf), np.clip(high, cdf, 1)

    def sampling_interval(self, level: float) -> tuple[Floats, Floats]:
        """A band that holds the cdf at all points of the grid at once."""
        low, high = super().sampling_interval(level)
        return low.clip(0, 1), high.clip(0, 1)

    def critical_value(self, level: float) -> float:
        """Hotelling's tube formula, for the path that the sources' errors trace along the grid."""
        pointwise, weight = super().critical_value(level), self.audit.weight
        if np.isinf(pointwise):
            return pointwise
        path = weight[:, None] * self.influence
        path = ratio(path, np.linalg.norm(path, axis=0))
        length = np.arccos(np.sum(path[:, 1:] * path[:, :-1], axis=0).clip(-1, 1)).sum()
        freedom = max(1 / float(weight @ weight) - 1, 1.0)

        def excess(reach: float) -> float:
            crossings = length / np.pi * (1 + reach**2 / freedom) ** (-freedom / 2)
            return float(2 * stdtr(np.float64(freedom), np.float64(-reach)) + crossings - (1 - level))

        return float(brentq(excess, 0, 2 * super().critical_value(1 - (1 - level) / GRID)))

    def hidden_bias(self, share: float) -> float:
        """In total variation, over unions of intervals between the grid's points and the density's knots."""
        cuts = np.union1d(self.grid, self.density.knots)
        interval = np.searchsorted(cuts, np.r_[-np.inf, self.fine_edges], side="right")
        return ShareFit.weighed(merged(self.fine, interval), self.audit).hidden_bias(share)

    def screen(self, new: Table, rules: Rules) -> Audit:
        """Audits new sources against this fit."""
        counts = new.binned(self.edges)
        trust = np.pad(self.audit.trust, (0, counts.cells.n_sources))
        joined = self.counts.join(counts)
        intervals = binned_finder(joined, self.edges, trust, rules.identical)
        finest = binned_scale(joined, self.edges, trust, _n_bins(joined.cells.n_sources))
        find = _finder(intervals.plus(finest), Faults(joined, self.edges, trust))
        return screen(find, self.audit, counts.cells, rules)


def robust_density(table: Table, rules: Rules, degree: int) -> DensityFit:
    """Filters on intervals, then fits a piecewise polynomial to the rows of the trusted sources.

    Assumes that most sources are good and that rows are independent within a source. After Jain and
    Orlitsky, "Robust density estimation from batches" (ICML 2021); `interval_finder` and `fit_pieces`
    give the departures. It reads the table's sample, and its counts in bins once or twice.
    """
    if not (isinstance(degree, Integral) and 0 <= degree <= HIGHEST_DEGREE):
        raise InputError(f"degree must be a whole number from 0 to {HIGHEST_DEGREE}, not {degree!r}.")
    rows = rules.sized(rows_for_edges(table))
    admitted, everyone = rules.admitted(rows.cells), rows.cells.n_rows > 0
    n_bins = _n_bins(rows.cells.n_sources)
    spread = Spread.of(rows)
    fence = Fence.around(rows, spread if admitted[everyone].all() else Spread.of(rows, admitted), admitted)
    edges = _edges(fence, spread, n_bins)
    counts = rules.sized(table.binned(edges))
    cells = counts.cells
    audit, n_runs = _filter(counts, edges, rules)

    # The final bins come from the kept sources alone, so that the others leave no mark on the pieces.
    kept = mostly_trusted(audit.trust)
    kept_spread = spread if kept[everyone].all() else Spread.of(rows, kept)
    fine_edges = edges if kept_spread is spread else _edges(fence, kept_spread, n_bins)
    fine = counts if fine_edges is edges else rules.sized(table.binned(fine_edges))
    # The pieces can follow single bins, so the filter must have seen those too, as in Theorem 47.
    finest = binned_scale(fine, fine_edges, audit.trust, n_bins)
    if misses(n_runs, finest, audit.trust):
        audit, _ = _filter(counts, edges, rules, finest)
        kept = mostly_trusted(audit.trust)
    grid, shares = _on_grid(fine, fine_edges, audit)
    estimate = np.cumsum(shares.estimate)[:-1]
    influence = shares.influence.toarray()[:, :-1]
    np.cumsum(influence, axis=1, out=influence)
    influence -= estimate
    recorded, fine_recorded = spread.recorded(edges), kept_spread.recorded(fine_edges)
    return DensityFit(
        estimate=estimate,
        pooled=np.cumsum(shares.pooled)[:-1],
        audit=_count_impossible(audit, counts),
        influence=influence,
        grid=grid,
        density=_density(fine, fine_edges, fine_recorded, audit.weight, kept, int(degree), fence.unit),
        pooled_density=_density(counts, edges, recorded, cells.n_rows, everyone, int(degree), fence.unit),
        fine_edges=fine_edges,
        fine=fine,
        edges=edges,
        counts=counts,
        recorded=recorded,
    )


def _n_bins(n_sources: int) -> int:
    return int(np.clip(MOST_ENTRIES // n_sources, 2 * GRID, FINE_BINS))


def _edges(fence: Fence, spread: Spread, n_bins: int) -> Floats:
    edges = fence.edges(spread, n_bins)
    if not len(edges):
        raise InputError(
            f"The rows that count all equal {spread.values[spread.places([0.5])[0]]:g}, "
            "and a single value has no density. Check the column, or estimate a distribution of categories."
        )
    return edges


def _filter(counts: Counts, edges: Floats, rules: Rules, finest: Shares | None = None) -> tuple[Audit, int]:
    """The audit, and the most runs that it searched. The finder's tables, which are large, are not kept."""
    trust = 1.0 * rules.admitted(counts.cells)
    intervals = binned_finder(counts, edges, trust, rules.identical)
    intervals = intervals.plus(finest) if finest else intervals
    audit = sift(_finder(intervals, Faults(counts, edges, trust)), counts.cells, rules)
    return audit, len(intervals.scales[-1].categories)


def _finder(intervals: Intervals, faults: Faults) -> Finder:
    def find(trust: Floats, suspects: Floats | None) -> Iterable[Statistic]:
        if suspects is not None:
            return intervals(trust, suspects)
        # Plain faults go first: a bloc of them blurs the level and the intervals, and honest sources pay.
        return chain(faults(trust), intervals(trust, None))

    return find


def _count_impossible(audit: Audit, counts: Counts) -> Audit:
    """Rows beyond the fence never reach the density, even from sources that keep their weight."""
    n_impossible = int(beyond_fence(counts) @ (audit.weight > 0))
    return (
        replace(audit, dropped={**audit.dropped, "impossibly far value": n_impossible})
        if n_impossible
        else audit
    )


def _on_grid(counts: Counts, edges: Floats, audit: Audit) -> tuple[Floats, ShareFit]:
    mass = column_mass(counts, audit.weight)
    occupied = np.flatnonzero(mass)
    # An empty bin joins the next occupied one, so that no interval of the grid is empty.
    joins = np.searchsorted(occupied, np.arange(len(mass))).clip(0, len(occupied) - 1)
    run = runs(mass[occupied], GRID)[joins]
    return edges[np.diff(run) > 0], ShareFit.weighed(merged(counts, run), audit)


def _density(
    counts: Counts, edges: Floats, recorded: Floats, weights: Floats, kept: Mask, degree: int, unit: float
) -> Density:
    """Of the weighted sources, over the range of the kept ones."""
    occupied = np.flatnonzero(column_mass(counts, 1.0 * kept)[1:-1])
    first, stop = occupied[0], occupied[-1] + 1
    # Kish's effective number of rows, which decides how many pieces the data can pay for.
    n_rows = weights.sum() / ratio(weights**2, counts.cells.n_rows).sum()
    edges, mass = edges[first : stop + 1], column_mass(counts, weights)[1:-1][first:stop]
    return Density(edges, n_rows * mass, recorded[first:stop], degree, unit)
