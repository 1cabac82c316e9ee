"""Compares sources' means in the light of the spread of rows within them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from tamis._model.arrays import Floats, Ints, Mask, median, mostly_trusted, ratio, sums_by
from tamis._model.cells import Cells
from tamis._model.statistic import Describe, Finder, Reason, Statistic
from tamis._model.terms import FEW
from tamis._statistics.points.geometry import FARTHEST, centre_and_spread, standardise
from tamis._statistics.search.latest import Latest
from tamis._statistics.search.peers import Peers, stratum_gaps
from tamis._statistics.search.shape import least_normal
from tamis._statistics.search.vectors import steady_peers, vector_statistics
from tamis._statistics.search.whitening import correlation_axes
from tamis._statistics.vectors.blanks import centres_and_spreads, completed, medians, whole_means
from tamis._tables.table import Moments, Rows

ROUNDING = 1e-11  # of a mean over many rows, relative to its size
FLOOR = 1e-6  # of the variance between sources; a column that is constant within them gets this much
ROWS_PER_COLUMN = 10  # with fewer, an estimated covariance whitens worse than the variances alone
SQUARABLE = 100  # powers of ten, either way, in a column's unit
LONE = 4  # a source of one row cannot show that the row was wild, so its standard error is doubled
LEVEL = 1 / 3  # of the sources: a value that so many hold is a level of its column, and no fault
NOISIEST = 9  # a source's own variance widens its error up to threefold; beyond, noise is no excuse


@dataclass(frozen=True)
class Within:
    """Cells' means and the spread about them. Spreads are in ``unit``, which keeps their squares in range."""

    cells: Cells
    means: Floats  # NaN where a column is blank throughout a cell
    unit: Floats
    variances: Floats  # cells by columns; 0 for a cell of one row
    pool: Callable[[Floats], Floats] | Floats  # weighted sums of the cells' scatter; once frozen, the result
    filled: Floats | None  # as in `Moments`
    usual_fill: Floats  # per column, the share of rows that the median cell fills. It divides the variances

    @classmethod
    def of(cls, table: Rows | Moments, like: "Within | None" = None) -> Self:
        """Rows are used as they are if a matrix for every cell would be larger, or could overflow."""
        cells, means, filled = table.cells, table.means, table.filled
        unit, usual_fill = (like.unit, like.usual_fill) if like else (_unit(means), _usual_fill(table))
        if like and np.isinf(unit).any():  # a constant column has no unit until a newcomer differs
            unit = np.where(np.isinf(unit), _unit(np.vstack([like.means, means])), unit)
        is_squarable = (np.abs(np.log10(unit[np.isfinite(unit)])) < SQUARABLE).all()
        if isinstance(table, Rows) and len(table.cell) > means.size and is_squarable:
            table = table.moments()
        if isinstance(table, Rows):
            cell, repeats = table.cell, table.multiplicity
            gaps = table.without_blanks(standardise(table.values, means[cell], unit))
            squares = table.cell_means(gaps**2) * cells.sizes[:, None]
            pool = lambda weights: (gaps.T * (weights[cell] * repeats)) @ gaps  # noqa: E731
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                scatter = np.nan_to_num(table.scatter / unit / unit[:, None], nan=FARTHEST**2)
            scatter = scatter.clip(-(FARTHEST**2), FARTHEST**2)
            squares, pool = np.einsum("cjj->cj", scatter), lambda weights: np.tensordot(weights, scatter, 1)
        variances = ratio(squares, (cells.sizes[:, None] if filled is None else filled) - 1) / usual_fill
        if filled is not None:  # where blanks hide a cell's spread, the usual one stands in
            typical = medians(np.where(filled > 1, variances, np.nan))[0]
            variances = np.where((filled <= 1) & (cells.sizes[:, None] > 1), typical, variances)
        return cls(cells, means, unit, variances, pool, filled, usual_fill)

    def frozen(self, trust: Floats) -> Self:
        """With the rows' covariance fixed at that of the trusted sources, and no rows kept."""
        return replace(self, pool=self.covariance(trust))

    def join(self, table: Rows | Moments) -> "Within":
        """These sources, then newcomers."""
        new = Within.of(table, like=self)
        means, variances = np.vstack([self.means, new.means]), np.vstack([self.variances, new.variances])
        filled = None if self.filled is None and new.filled is None else np.vstack([self.rows, new.rows])
        return Within(
            self.cells.join(new.cells), means, new.unit, variances, self.pool, filled, self.usual_fill
        )

    @property
    def rows(self) -> Floats:
        """Cells by columns: the rows behind each mean."""
        sizes = self.cells.sizes[:, None]
        return np.broadcast_to(sizes, self.means.shape) if self.filled is None else self.filled

    def covariance(self, trust: Floats) -> Floats:
        """Of one row about its source's mean; only the diagonal, if there are too few rows for the rest."""
        if isinstance(self.pool, np.ndarray):
            return self.pool
        cells = self.cells
        weights = cells.share_out(trust * cells.search_size) / cells.sizes * (cells.sizes > 1)
        if len(measured := np.flatnonzero(weights)):
            # Sources whose rows scatter wildly would make everyone's mean look precise enough.
            variances = self.variances[measured]
            sizes = np.sqrt((variances / np.maximum(*centre_and_spread(variances))).mean(axis=1))
            sizes = ratio(sizes, np.median(sizes[sizes > 0]) if sizes.any() else 0)
            weights[measured] *= 1 / np.maximum(sizes**2 / NOISIEST, 1) ** 2
        freedom = weights * (cells.sizes - 1)
        if (cells.sizes - 1).sum() < ROWS_PER_COLUMN * len(self.unit):
            return ratio(freedom @ self.variances, freedom.sum())
        roots = np.sqrt(weights @ np.maximum(self.rows - 1, 0) * self.usual_fill)
        return ratio(self.pool(weights), np.outer(roots, roots))

    def finder(self, name: Callable[[int], str], reference: Mask) -> Finder:
        """The spectral filter's search, on means whitened by the trusted sources' rows.

        Blanks are completed from what is usual among the ``reference`` sources.
        """
        means, drawn = (self.means, None) if self.filled is None else self._completed(reference)

        latest = Latest[tuple[Floats, Floats, Floats, Floats]]()

        def whitened(trust: Floats) -> tuple[Floats, Floats, Floats, Floats]:
            kept = mostly_trusted(trust)[self.cells.source]
            covariance = self.covariance(trust)
            scores = standardise(means, np.median(means[kept], axis=0), self.unit)
            variances = covariance if covariance.ndim == 1 else np.diag(covariance)
            fixed = 1.0 * (np.median(self.variances[kept], axis=0) < FLOOR) * np.isfinite(self.unit)
            for j in np.flatnonzero(fixed).tolist():
                fixed[j] = self.cells.typical * self._stand_in(j, scores[:, j], reference) ** 2
            covariance = covariance + (fixed if covariance.ndim == 1 else np.diag(fixed))
            variances = np.maximum(variances + fixed, FLOOR)
            white, own = _whiten(scores, covariance), self._own_variance(variances)
            if drawn is not None:
                own = np.maximum(own, self._drawn_variance(drawn, covariance))
            return scores, variances, white, own

        def find(trust: Floats, suspects: Floats | None) -> Iterator[Statistic]:
            scores, variances, white, own = latest.at(trust, whitened)
            wording = _Wording(self, trust, np.sqrt(variances), name)
            if suspects is None and len(variances) > 1:
                yield from self._columns(scores, variances, wording)
            yield from vector_statistics(white, self.cells, trust, suspects, wording, own)

        return find

    def _stand_in(self, column: int, scores: Floats, reference: Mask) -> float:
        """The error, in units, of a column that is fixed within most sources and so has none from sampling.

        Where most share one value, the unit is the step to the others. That vouches for them only if they
        are many or varied. If not, what is left is their own sampling error, or the step of a yes from a no.
        """
        is_apart, counted = np.abs(scores) > np.sqrt(FLOOR), reference[self.cells.source]
        others = scores[is_apart & counted].round(3)
        share, variety = (len(others) - 1) / counted.sum(), len(np.unique(others)) - 1  # less its own
        vouched = max(share / LEVEL, variety / FEW, 0) ** 2
        errors = np.sqrt(ratio(self.variances[:, column], self.rows[:, column]))
        steps = (self.means[:, column].round(9) % 1 == 0) / self.unit[column]
        own = np.maximum(errors, steps)[is_apart & counted if len(others) else is_apart]
        return min(max(vouched, np.quantile(own, 0.5, method="lower") if len(own) else 0), 1)

    def _completed(self, reference: Mask) -> tuple[Floats, Floats]:
        cells, covariance = self.cells, self.covariance(1.0 * reference)
        variances = covariance if covariance.ndim == 1 else np.diag(covariance)
        errors = np.sqrt(variances / cells.typical) * np.where(np.isfinite(self.unit), self.unit, 0)
        shortfall = np.maximum(ratio(self.usual_fill, self.rows) - 1 / cells.sizes[:, None], 0)
        return completed(cells, self.means, reference, errors, cells.typical * shortfall)

    def _drawn_variance(self, drawn: Floats, covariance: Floats) -> Floats:
        """Imputation cannot honour a close relation between columns, so its noise counts once whitened."""
        is_diagonal = covariance.ndim == 1
        white = _whiten(np.ones((1, len(covariance))) if is_diagonal else np.eye(len(covariance)), covariance)
        stretch = np.square(white).sum(axis=0 if is_diagonal else 1)
        per_row = (np.square(drawn / self.unit) * stretch).max(axis=1) * self.cells.sizes
        return self.cells.total(self.cells.share_out(ratio(self.cells.capped, self.cells.n_rows)) * per_row)

    def _columns(self, scores: Floats, variances: Floats, wording: "_Wording") -> Iterator[Statistic]:
        """Skewed columns mix into directions that no scale makes symmetric, so each is seen alone too."""
        peers = steady_peers(scores / np.sqrt(variances), self.cells, wording.trust)
        gaps = peers.gaps(scores) if self.cells.strata is not None else self.cells.total(scores)
        # Of many columns, some will hold a wild row. So noise is judged against a source's noisiest column.
        noisiest = NOISIEST * max(median((self._own / variances).max(axis=1), wording.trust), 1)
        for j in least_normal(gaps, wording.trust).tolist():
            error = np.sqrt(peers.noise * variances[j] * self._own_variance(variances, [j], noisiest))
            yield Statistic(
                f"the mean of {wording.name(j)}",
                gaps[:, j],
                np.where(self.cells.total(self.rows[:, j]) > 0, error, np.inf),
                partial(wording.describe, column=j),
                among=len(variances),
            )

    @cached_property
    def _own(self) -> Floats:
        """Sources by columns: the variance of their rows."""
        spare = self.cells.sizes[:, None] - 1
        return ratio(self.cells.total(spare * self.variances), self.cells.total(spare))

    def _own_variance(
        self, usual: Floats, columns: list[int] | slice = slice(None), most: float = NOISIEST
    ) -> Floats:
        """One wild row moves an honest source's mean, but shows in its variance, which widens its error."""
        freedom, own = self.cells.total(self.cells.sizes - 1), self._own[:, columns] / usual[columns]
        # A sample variance's chance excess, which the largest of many columns would be sure to show.
        chance = np.sqrt(ratio(4 * np.log(own.shape[1]), freedom))
        return np.where(freedom, np.clip(own.max(axis=1) / (1 + chance), 1, most), LONE)


def panel_finder(cells: Cells, means: Floats, reference: Mask, name: Callable[[int], str]) -> Finder | None:
    """For sources with one row in each of several strata, such as days; None if they are no such panel.

    No cell has any spread, but a source's gaps from its strata's medians do, and serve as its rows.
    """
    if cells.strata is None:
        return None
    blank = np.isnan(means)
    gaps, shares = stratum_gaps(cells, whole_means(cells, means, reference), reference)
    source, sizes = cells.source[shares > 0], cells.sizes[shares > 0]
    has_several = np.bincount(source, minlength=cells.n_sources) > 1
    if 2 * np.count_nonzero(has_several[reference]) <= np.count_nonzero(cells.n_rows[reference]):
        return None
    merged = replace(Cells.from_sizes(sums_by(source, sizes, cells.n_sources)), typical=cells.typical)
    gaps, cell = np.where(blank, np.nan, gaps)[shares > 0], np.searchsorted(merged.source, source)
    rows = Rows(merged, cell, gaps, sizes, has_blanks=bool(blank.any()))
    return Within.of(rows).finder(lambda j: f"{name(j)} less its stratum's median", reference)


def _unit(means: Floats) -> Floats:
    fractions, exponents = np.frexp(means)  # rounding in a mean must not part equal values
    centre, spread = centres_and_spreads(np.ldexp(fractions.round(12), exponents))
    return np.maximum(spread, ROUNDING * np.abs(centre))


def _usual_fill(table: Rows | Moments) -> Floats:
    if table.filled is None:
        return np.ones(table.means.shape[1])
    fill, counts = medians(np.where(table.filled > 0, table.filled / table.cells.sizes[:, None], np.nan))
    return np.where(counts, fill, 1)


def _whiten(scores: Floats, covariance: Floats) -> Floats:
    """Leaves out the directions in which neither rows nor sources vary, as between repeated columns."""
    variances = covariance
    if covariance.ndim == 2:
        variances, axes = correlation_axes(covariance, least_variance=1)
        scores = scores @ axes
    live = (variances > FLOOR) | (np.abs(scores).max(axis=0) > np.sqrt(FLOOR))
    return scores[:, live] / np.sqrt(np.maximum(variances[live], FLOOR))


@dataclass(frozen=True)
class _Wording:
    """Describes a source by the column in which it is farthest from its peers, whatever the direction."""

    within: Within
    trust: Floats
    spreads: Floats  # of one row
    name: Callable[[int], str]

    def __call__(self, direction: Floats | None) -> tuple[str, Describe]:
        alone = len(self.spreads) == 1
        return f"the mean of {self.name(0) if alone else 'a mix of columns'}", self.describe

    def describe(self, sources: Ints, column: int | None = None) -> list[Reason]:
        cells, unit, trust = self.within.cells, self.within.unit, self.trust
        rows, means = self.within.rows, np.where(np.isnan(self.within.means), 0, self.within.means)
        n_rows, peers = cells.total(rows), Peers.weighed(cells, trust)
        shares, fill = ratio(rows, n_rows[cells.source]), rows / cells.sizes[:, None]
        centres = ratio(peers.centres(fill * means), peers.centres(fill))
        own, theirs = cells.total(shares * means), cells.total(shares * centres)
        gaps, noise = standardise(own, theirs, unit), self.spreads**2 / np.maximum(n_rows, 1)
        noise, known = noise * self.within.usual_fill, n_rows > 0
        spreads = np.sqrt(noise + np.maximum(ratio(trust @ (known * (gaps**2 - noise)), trust @ known), 0))
        worst = np.where(known[sources], np.abs(gaps[sources] / spreads[sources]), -1).argmax(axis=1)
        worst = worst if column is None else np.full_like(worst, column)
        names = {j: self.name(j) for j in set(worst.tolist())}
        figures = (table[sources, worst].tolist() for table in (own, n_rows, theirs, spreads * unit))
        return [
            Reason(
                f"{names[j]} averages {mean:.6g} over {n:,.0f} rows",
                f"others give {usual:.6g} ± {spread:.2g}",
            )
            for j, mean, n, usual, spread in zip(worst.tolist(), *figures, strict=True)
        ]
