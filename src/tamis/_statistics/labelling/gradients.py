"""Per-source gradients of the log-likelihood of labels, at a reference model.

Each cell first gets base rates of its own, and every sum is conditional on the inputs. So a source that sees
other inputs, or more of one class, has a gradient of zero on average, like any other honest source.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from tamis._model.arrays import BLOCK_ENTRIES, Floats, Ints, dense, ratio
from tamis._model.cells import Cells, membership
from tamis._statistics.search.whitening import correlation_axes
from tamis._tables.table import Rows

MOST_CLASSES = 10  # the commonest get gradients of their own; all count in the overall agreement
NEWTON_STEPS = 5  # for the base rates; centring the features removes, to first order, what these leave
OFFSET_PRECISION = 0.1  # a normal prior on log odds, of deviation about 3, keeps one-class cells finite
LEAST_VARIANCE = 1e-12  # of a gradient of standardised features: anything less is rounding
LEAST_EIGENVALUE = 0.25  # whitening stretches no direction more than twofold, as correlations vary by source


@dataclass(frozen=True)
class Forecast:
    """What a reference model makes of each row."""

    chances: Floats  # classes by rows, none of them 0
    features: Floats  # rows by a few bounded columns
    region: Ints  # places in `region_names`
    region_names: list[str]  # each follows "of its labels", as in "where age > 60"


@dataclass(frozen=True)
class Scale:
    """The noise in a typical trusted row's gradient."""

    classes: Ints  # those with gradients of their own
    base_rates: Floats
    drift: Floats  # the gradient that the reference's own error gives everyone, per unit of variance
    variances: Floats
    whitener: Floats


@dataclass(frozen=True)
class Gradients:
    """Every array has a row per cell."""

    cells: Cells
    scale: Scale
    region_names: list[str]
    means: Floats  # of the rows' gradients, whitened
    exposure: Floats  # the rows' summed variances (a typical row's is 1): in noisy coordinates, and in all
    slope: Floats  # towards more confident predictions: the gradient, its information and its variance
    hits: Floats  # the labels that are the likeliest class: seen, expected and their variance
    totals: Floats  # the labels of each class: seen, and expected before any change of base rates
    likeness: Floats  # the log odds that the inputs were drawn given their labels, not regardless of them
    local: Floats  # by region and class: the rows, the labels seen, those expected and their variance

    @classmethod
    def of(cls, rows: Rows, forecast: Forecast, scale: Scale | tuple[Ints, Floats]) -> Self:
        """``scale`` is a fit's own, or else some rows and their weights from which to take it."""
        residuals = _Residuals(rows, forecast)
        classes = scale.classes if isinstance(scale, Scale) else residuals.commonest(*scale)
        sums, variances = (np.hstack(part) for part in zip(*map(residuals.gradient, classes), strict=True))
        if not isinstance(scale, Scale):
            scale = residuals.scale(*scale, classes, sums, variances)
        sums -= variances * scale.drift
        # Where a source's inputs expose it to more noise than is typical, its sums are scaled down to that.
        sizes = rows.cells.sizes[:, None]
        usual = sizes * scale.variances
        means = ratio(sums, np.sqrt(sizes * np.maximum(variances, usual))) @ scale.whitener
        # Each coordinate counts by its own noise, since a small source has all of it in a few.
        noise = np.minimum(ratio(variances, usual), 1)
        mean = noise.sum(axis=1) / max(np.count_nonzero(scale.variances), 1)
        exposure = sizes * np.column_stack([ratio((noise**2).sum(axis=1), noise.sum(axis=1)), mean])
        local = np.stack([residuals.local(c) for c in scale.classes], axis=2)
        tallies = residuals.slope(), residuals.hits(), residuals.totals, residuals.likeness(scale.base_rates)
        return cls(rows.cells, scale, forecast.region_names, means, exposure, *tallies, local)

    def join(self, new: "Gradients") -> "Gradients":
        """These sources, then newcomers."""
        names = [entry.name for entry in fields(self) if isinstance(getattr(self, entry.name), np.ndarray)]
        columns = {name: np.concatenate([getattr(self, name), getattr(new, name)]) for name in names}
        return replace(self, cells=self.cells.join(new.cells), **columns)


class _Residuals:
    """Labels less their chances, once each cell has its own base rates. Arrays are classes by rows."""

    def __init__(self, rows: Rows, forecast: Forecast) -> None:
        self.rows, self.forecast, self.labels = rows, forecast, rows.values[:, -1].astype(np.intp)
        self.n_cells, self.n_regions = len(rows.cells.sizes), len(forecast.region_names)
        self.place = rows.cell * self.n_regions + forecast.region
        self.is_label = self.labels == np.arange(len(forecast.chances))[:, None]
        seen = self.sums(self.is_label)
        self.totals = np.stack([seen.T, self.sums(forecast.chances).T], axis=1)
        self.chances = self._with_own_base_rates(seen)

    def sums(self, values: Any) -> Floats:
        """Of each row of ``values``, by cell."""
        return np.array([self._tally(self.rows.cell, row, self.n_cells) for row in values])

    def gradient(self, c: int) -> tuple[Floats, Floats]:
        """For one class, the sums by cell of residuals times centred features, and their variances."""
        residual, noise = self.is_label[c] - self.chances[c], self.chances[c] * (1 - self.chances[c])
        weights = residual, noise, _variance(noise, residual)
        *firsts, second = self._feature_sums(c, [w * self.rows.multiplicity for w in weights])
        by_region = [self._by_region(w) for w in weights]
        totals = [sums.sum(axis=1, keepdims=True) for sums in by_region]
        first = [np.hstack(parts) for parts in zip(firsts, by_region, strict=True)]
        second = np.hstack([second, by_region[2]])
        centre = ratio(first[1], totals[1])
        variances = second - 2 * centre * first[2] + centre**2 * totals[2]
        return first[0] - centre * totals[0], np.where(variances > 1e-9 * second, variances, 0)

    def commonest(self, sample: Ints, weights: Floats) -> Ints:
        """The classes to take gradients for. With two, one's residuals are the other's negatives."""
        classes = np.argsort(-np.round(self.is_label[:, sample] @ weights, 6), kind="stable")
        return np.array([1]) if len(classes) == 2 else np.sort(classes[:MOST_CLASSES])

    def scale(self, sample: Ints, weights: Floats, classes: Ints, sums: Floats, noise: Floats) -> Scale:
        chances, weights = self.forecast.chances[:, sample], weights / weights.sum()
        say = np.bincount(self.rows.cell[sample], weights, self.n_cells) / self.rows.cells.sizes
        drift = ratio(say @ sums, say @ noise)
        region = dense(membership(self.forecast.region[sample], self.n_regions)).T
        _, cell = np.unique(self.rows.cell[sample], return_inverse=True)
        scores = []
        for c in classes:
            features = np.column_stack([chances[c], self.forecast.features[sample], region])
            p = self.chances[c, sample]
            pool = membership(cell, cell.max() + 1, p * (1 - p) * weights)
            centred = features - ratio(pool @ features, pool.sum(axis=1)[:, None])[cell]
            scores.append(centred * ((self.is_label[c, sample] - p) * np.sqrt(weights))[:, None])
        stacked = np.hstack(scores)
        stacked[:, np.einsum("ij,ij->j", stacked, stacked) <= LEAST_VARIANCE] = 0
        covariance = stacked.T @ stacked
        variances = np.diag(covariance)
        values, axes = correlation_axes(covariance)
        live = values > LEAST_EIGENVALUE**3
        # It is applied to sums that are already standardised, each by its own source's variance.
        whitener = np.sqrt(variances)[:, None] * axes[:, live] / np.sqrt(values[live].clip(LEAST_EIGENVALUE))
        return Scale(classes, chances @ weights, drift, variances, whitener)

    def slope(self) -> Floats:
        noise = self.chances * (1 - self.chances)
        centres = ratio(self.sums(noise * self.forecast.chances), self.sums(noise))
        scores = self.forecast.chances - centres.take(self.rows.cell, axis=1)
        scores -= np.einsum("cn,cn->n", self.chances, scores)
        gradient = np.einsum("cn,cn->n", self.is_label, scores)
        information = np.einsum("cn,cn,cn->n", self.chances, scores, scores)
        return self.sums([gradient, information, _variance(information, gradient)]).T

    def hits(self) -> Floats:
        best = self.forecast.chances.argmax(axis=0)
        chance = self.forecast.chances.max(axis=0)
        return self.sums([best == self.labels, chance, chance * (1 - chance)]).T

    def likeness(self, base_rates: Floats) -> Floats:
        own = self.forecast.chances[self.labels, np.arange(len(self.labels))]
        return self.sums([np.log(own / base_rates[self.labels])])[0]

    def local(self, c: int) -> Floats:
        chance = self.forecast.chances[c]
        columns = np.ones(len(chance)), self.is_label[c], chance, chance * (1 - chance)
        return np.stack([self._by_region(column) for column in columns], axis=-1).astype(np.float32)

    def _feature_sums(self, c: int, weights: list[Floats]) -> Floats:
        """By cell, sums of the chance and the features under each weight; then of squares, under the last."""
        sums = np.zeros((len(weights) + 1, self.n_cells, self.forecast.features.shape[1] + 1))
        step = max(BLOCK_ENTRIES // 4, 4 * self.n_cells)  # squares stay in the cache, and outnumber the sums
        for rows in (slice(start, start + step) for start in range(0, len(self.labels), step)):
            block = np.column_stack([self.forecast.chances[c, rows], self.forecast.features[rows]])
            layout, shape = (self.rows.cell[rows], np.arange(len(block) + 1)), (self.n_cells, len(block))
            adders = [sparse.csc_array((w[rows], *layout), shape) for w in weights]
            sums += [*(add @ block for add in adders), adders[-1] @ block**2]
        return sums

    def _with_own_base_rates(self, seen: Floats) -> Floats:
        offsets, chances = np.zeros_like(seen), self.forecast.chances
        for _ in range(NEWTON_STEPS):
            expected = self.sums(chances)
            curvature = expected - self.sums(chances**2) + OFFSET_PRECISION
            # All classes move at once, so each takes half of its step.
            offsets += np.clip((seen - expected - OFFSET_PRECISION * offsets) / curvature / 2, -1, 1)
            chances = self.forecast.chances * np.exp(offsets).take(self.rows.cell, axis=1)
            chances /= chances.sum(axis=0)
        return chances

    def _by_region(self, values: Any) -> Floats:
        return self._tally(self.place, values, self.n_cells * self.n_regions).reshape(self.n_cells, -1)

    def _tally(self, groups: Ints, values: Any, size: int) -> Any:
        return np.bincount(groups, values if self.rows.repeats is None else values * self.rows.repeats, size)


def _variance(expected: Floats, score: Floats) -> Floats:
    """A sum divided by the root of this has tails no heavier than a normal's, even when one surprising label
    makes most of it (Delyon's inequality)."""
    return (2 * expected + score**2) / 3
