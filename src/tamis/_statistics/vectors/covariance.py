"""The covariance of vectors, from sources of which some are bad."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tamis._model.account import screen
from tamis._model.arrays import Floats, Ints, Mask, row_blocks
from tamis._model.audit import Audit
from tamis._model.cells import Cells
from tamis._model.errors import InputError
from tamis._model.loop import sift
from tamis._model.rules import Rules
from tamis._model.statistic import Finder, Reason, Statistic
from tamis._statistics.inference.fit import Fit
from tamis._statistics.points.geometry import FARTHEST, centre_and_spread
from tamis._statistics.points.sources import SourcePoints
from tamis._statistics.search.peers import stratum_gaps
from tamis._statistics.search.whitening import whitener
from tamis._statistics.vectors.mean import (
    Names,
    by_source,
    cell_means,
    fitted_reference,
    has_spread,
    namer,
    summarise,
    weighed_mean,
)
from tamis._statistics.vectors.within import Within, panel_finder
from tamis._tables.table import Moments, Rows, Table

MOST_ENTRIES = 2**27  # in the matrices that are held at once: a gigabyte
JUMP = 1.0  # one rare row can change a source's standard deviation by about the typical one
WILD = 10  # times the median source's variance; beyond it a source has no part in the whitening


@dataclass(frozen=True)
class CovarianceFit(Fit):
    """``influence`` is on the location. That on the covariance is too large, and is made row by row."""

    location: Floats
    moments: Moments  # its scatter has no entries if every cell is one row
    names: Names

    def refit(self, rows: Floats) -> Floats:
        shares = self.moments.cells.share_out(rows / rows.sum())
        return _pool(self.moments, shares, shares @ self.moments.means)

    def sampling_interval(self, level: float) -> tuple[Floats, Floats]:
        low, high = zip(*(row.sampling_interval(level) for row in self._rows()), strict=True)
        return np.array(low), np.array(high)

    def hidden_bias(self, share: float) -> Any:
        return np.array([row.hidden_bias(share) for row in self._rows()])

    def _rows(self) -> Iterator[Fit]:
        cells, scatter = self.moments.cells, self.moments.scatter
        kept = self.audit.weight[cells.source, None] > 0
        gaps = np.where(kept, self.moments.means, self.location) - self.location
        for j, row in enumerate(self.estimate):
            products = gaps * gaps[:, [j]] - row
            if scatter.size:
                products += np.where(kept, scatter[:, j], 0) / cells.sizes[:, None]
            yield Fit(row, self.pooled[j], self.audit, by_source(cells, products))

    def screen(self, new: Rows, rules: Rules) -> Audit:
        """Audits new sources against this fit."""
        old, extra = self.moments, _moments(new)
        if old.scatter.size or extra.scatter.size:
            old, extra = _with_scatter(old), _with_scatter(extra)
        within = has_spread(old.cells, self.audit.judged)
        finder = _finder(old.join(extra), fitted_reference(self, new.cells), self.names, within)
        return screen(finder, self.audit, new.cells, rules)


def robust_covariance(table: Table, rules: Rules, names: Names) -> CovarianceFit:
    """Filters the sources on their means and on their spread, and pools the rows of the rest.

    Assumes what `robust_mean` does, and a finite fourth moment. Diakonikolas and others (FOCS 2016) filter
    on all products of columns, which takes far more rows than the square of their number. Single rows are
    searched instead by their Mahalanobis distance and along the directions of longest tails. The result
    is the kept rows' plain covariance, divided by their number, with no factor for normal consistency.
    """
    moments = rules.sized(_moments(table))
    cells, reference = moments.cells, rules.admitted(moments.cells)
    audit = sift(_finder(moments, reference, names, has_spread(cells, reference)), cells, rules)
    location, centre, gaps = weighed_mean(cells, moments.means, audit)
    estimate = _pool(moments, cells.share_out(audit.weight), location)
    if not np.isfinite(estimate).all():
        raise InputError("The covariance is too large for floating point. Divide the columns by a constant.")
    pooled = _pool(moments, cells.sizes / cells.sizes.sum(), centre)
    return CovarianceFit(estimate, pooled, audit, by_source(cells, gaps), location, moments, names)


def _moments(table: Table) -> Moments:
    summary = summarise(table)
    cells = summary.cells
    single = not (cells.sizes > 1).any()
    if isinstance(summary, Rows):
        entries = summary.values.shape[1] ** 2 * (1 if single else len(cells.sizes))
        if entries > MOST_ENTRIES:
            raise InputError(
                f"The covariances would take {entries:,} numbers. Use fewer columns, or RobustMean."
            )
    if single:
        return Moments(cells, cell_means(summary).copy(), np.empty((len(cells.sizes), 0, 0)))
    return summary.moments() if isinstance(summary, Rows) else summary


def _with_scatter(moments: Moments) -> Moments:
    n, d = moments.means.shape
    return moments if moments.scatter.size else replace(moments, scatter=np.zeros((n, d, d)))


def _pool(moments: Moments, shares: Floats, centre: Floats) -> Floats:
    kept = shares > 0
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = moments.means[kept] - centre
        gaps[:, np.ptp(moments.means[kept], axis=0) == 0] = 0  # a constant column's centre is off by rounding
        gaps *= np.sqrt(shares[kept, None])
        within = (shares / moments.cells.sizes)[kept], moments.scatter[kept]
        return gaps.T @ gaps + (np.tensordot(*within, 1) if moments.scatter.size else 0)


def _finder(moments: Moments, reference: Mask, names: Names, within: bool) -> Finder:
    """Looks at the sources' means, and then at their spread."""
    sources = moments.cells, moments.means, reference, namer(names)
    if within:
        finders = [Within.of(moments).finder(namer(names), reference)]
    else:
        finders = [panel_finder(*sources) or SourcePoints.of(*sources).finder()]
    if moments.scatter.size:
        finders.append(_spread_finder(moments, reference))
    return lambda trust, suspects: (statistic for find in finders for statistic in find(trust, suspects))


def _spread_finder(moments: Moments, reference: Mask) -> Finder:
    """Takes the root of each source's whitened second moments as a point, which assumes no tails."""
    cells = moments.cells
    # A rare "yes" leaves many sources with no variance at all, and makes the others' jump.
    flat = (np.einsum("cjj->cj", moments.scatter) == 0)[reference[cells.source] & (cells.sizes > 1)]
    varying = 2 * flat.sum(axis=0) <= len(flat)
    if not varying.all():
        moments = Moments(cells, moments.means[:, varying], moments.scatter[:, varying][:, :, varying])
    if not varying.any():
        return lambda trust, suspects: ()
    products, root = _products(moments, reference)
    if not root.size:
        return lambda trust, suspects: ()
    variances, axes = _white_spectra(cells, products, root)
    variances *= root.shape[1] / (np.median(variances.sum(axis=1)[reference]) or 1)
    own = replace(Cells.from_sizes(cells.n_rows, cells.ids), typical=cells.typical)
    # Normal rows give the root's entries at least this sampling error.
    least = max(JUMP * flat[:, varying].any(), 0.5 / np.sqrt(cells.typical))
    entries = _root_entries(variances[own.source], axes[own.source])
    extremes = np.abs(variances[:, [0, -1]]) * [variances.shape[1] == root.shape[1], 1]
    find = SourcePoints.of(own, entries, reference, str, least).finder()

    def describe(sources: Ints) -> list[Reason]:
        return [
            Reason(f"by direction, its rows' squared deviations are {low:.3g} to {high:.3g} times the usual")
            for low, high in extremes[sources]
        ]

    def spread(trust: Floats, suspects: Floats | None) -> Iterator[Statistic]:
        for statistic in find(trust, suspects):
            yield replace(statistic, label="the spread of the rows", describe=describe)

    return spread


def _root_entries(variances: Floats, axes: Floats) -> Floats:
    """The upper triangle of each matrix's symmetric root, as a row."""
    halves, width = axes * np.abs(variances)[:, None] ** 0.25, axes.shape[1]
    upper = np.flatnonzero(np.tri(width).T)
    roots = (halves[block] @ halves[block].mT for block in row_blocks(len(halves), width**2))
    return np.concatenate([root.reshape(len(root), -1).take(upper, axis=1) for root in roots])


def _products(moments: Moments, reference: Mask) -> tuple[Floats, Floats]:
    """Per cell, its rows' mean products, and the columns that whiten a typical cell's.

    Its mean has tests of its own, so the gap from the median counts as just one more row.
    """
    cells, counted = moments.cells, reference[moments.cells.source]
    gaps = stratum_gaps(cells, moments.means, reference)[0]
    gaps = gaps - np.median(gaps[counted], axis=0)
    freedom = cells.sizes - 1 + 1 / cells.sizes
    with np.errstate(over="ignore", invalid="ignore"):
        products, gaps = moments.scatter / freedom[:, None, None], gaps / np.sqrt(freedom[:, None])
        blocks = row_blocks(len(products), products[0].size)
        for block in blocks:
            products[block] += gaps[block, None] * gaps[block, :, None]
        unit = np.maximum(*centre_and_spread(np.sqrt(np.einsum("cjj->cj", products)[counted])))
        for block in blocks:
            products[block] = np.fmin(products[block] / unit / unit[:, None], FARTHEST).clip(-FARTHEST)
    sizes = np.einsum("cjj->c", products)
    weights = counted * cells.share_out(cells.search_size) * (sizes <= WILD * np.median(sizes[counted]))
    return products, whitener(np.tensordot(weights / weights.sum(), products, 1))


def _white_spectra(cells: Cells, products: Floats, root: Floats) -> tuple[Floats, Floats]:
    """Per source, the eigenvalues of its whitened products, rising, and their axes.

    Sources with fewer rows than columns vary only within the span of their rows, so the zeros are left out.
    """

    def mean_of(matrices: Floats) -> Floats:
        return by_source(cells, matrices.reshape(len(matrices), -1)).reshape(-1, *matrices.shape[1:])

    width, rank = root.shape[1], int(cells.n_rows.max())
    if 2 * rank > width:
        return np.linalg.eigh(mean_of(root.T @ products @ root))
    probes = root @ np.random.default_rng(0).normal(size=(width, rank))
    spans = np.linalg.qr(mean_of(root.T @ (products @ probes)))[0]
    within = (root @ spans)[cells.source]
    variances, axes = np.linalg.eigh(mean_of(within.mT @ (products @ within)))
    return variances, spans @ axes
