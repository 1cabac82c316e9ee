"""One statistic as the model sees it: in a unit of its own, and with like sources merged."""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Self

import numpy as np

from tamis._model.arrays import FAR, QUARTILE, Floats, Ints, Mask, median, quantiles, sums_by
from tamis._model.chance import effective_count, noise_edge, stretch
from tamis._model.prior import HOLE
from tamis._model.statistic import Statistic

UNMERGED = 150  # sources with weight; more are merged, so that the cost does not grow with their number
BINS_PER_UNIT = 8  # near the centre; farther out, per factor of e
STRAIGHT = 5  # units from the centre, beyond which the compressed scale is logarithmic
_NEAREST_QUARTER = NormalDist().inv_cdf(0.625)  # of a normal distribution lies within so many deviations


@dataclass(frozen=True)
class Sample:
    """The arrays from ``x`` to ``votes`` have an entry per bin, in rising order of ``x``."""

    x: Floats
    variance: Floats  # from sampling
    count: Floats  # of sources, by weight
    votes: Floats  # of the sources that decide which side is the majority
    known: Mask  # per source, whether the statistic says anything about it
    bin: Ints  # per known source
    own: Floats  # per known source, its own x and variance
    unit: float
    # The variance that a rough error claims and the sources do not show. The model blurs each by as much, or
    # a skewed scale would win merely by squeezing them together.
    blur: float
    one_sided: bool

    @classmethod
    def of(cls, statistic: Statistic, weights: Floats, anchors: Mask | None = None) -> Self | None:
        """None if under two sources with weight are known. Only ``anchors`` vote, if there are any."""
        known = np.isfinite(statistic.error) & ~np.isnan(statistic.deviation)
        x, error, count = statistic.deviation[known], statistic.error[known], weights[known]
        if count.sum() < 1.5:
            return None
        votes = count * anchors[known] if anchors is not None and count @ anchors[known] else count
        origin = median(x, votes)
        with np.errstate(over="ignore"):
            gaps = np.abs(x - origin)
            unit = max(median(gaps, votes) / QUARTILE, median(error, count)) or 1.0
            own = np.array([np.clip((x - origin) / unit, -FAR, FAR), np.clip(error / unit, 1e-9, FAR) ** 2])
        blur = 0.0
        if statistic.rough:
            nearest = quantiles(np.abs(own[0]), votes, np.array([0.25]))[0] / _NEAREST_QUARTER
            blur = float(max(min(median(own[1], count), np.min(own[1]) * 2) - nearest**2, 0))
        if statistic.rough and not statistic.one_sided:
            count = _thinned(count, x == origin)
        rest = own, unit, blur, statistic.one_sided
        if len(x) <= UNMERGED:
            order = np.lexsort((count, own[1], own[0]))
            return cls(*own[:, order], count[order], votes[order], known, order.argsort(), *rest)
        bins = _bins(*own, alone=(count > 0) & (np.count_nonzero(count) <= UNMERGED))
        means = [sums_by(bins, column) / np.bincount(bins) for column in own]
        order = np.argsort(means[0], kind="stable")
        columns = (column[order] for column in (*means, sums_by(bins, count), sums_by(bins, votes)))
        return cls(*columns, known, np.argsort(order)[bins], *rest)

    @cached_property
    def size(self) -> float:
        return float(self.count.sum())

    @cached_property
    def typical_variance(self) -> float:
        return median(self.variance, self.count)

    @cached_property
    def compressed(self) -> tuple[Floats, Floats]:
        """Each bin's x on the cluster's scale, and the square of that scale's slope."""
        return compress(self.x)

    @cached_property
    def rarity(self) -> Floats:
        """Minus the log of the outliers' density at each bin."""
        far = np.maximum(np.abs(self.x), HOLE)
        return np.log(4 * far * (1 + np.log(far / HOLE)) ** 2)

    def quantiles(self, levels: Floats) -> Floats:
        """Interpolated, so that they move smoothly with the weights."""
        return np.sinh(np.interp(levels, *self._knots))

    @cached_property
    def _knots(self) -> tuple[Floats, Floats]:
        count, x = self.count[self.count > 0], self.x[self.count > 0]
        return (count.cumsum() - count / 2) / self.size, np.arcsinh(x)

    @cached_property
    def dispersion(self) -> tuple[float, float]:
        """The sources' variance over what sampling explains, and how many equal ones would show as much."""
        # Precisions are capped, so that a few large sources cannot decide.
        precision = 1 / np.maximum(self.variance, self.typical_variance / 2)
        weights, parts = self.count * precision, precision * self.variance
        squares = (self.x - weights @ self.x / weights.sum()) ** 2
        return float(weights @ squares / (self.count @ parts)), effective_count(self.count, parts)

    def is_overdispersed(self, dimensions: float) -> bool:
        """Whether the sources vary more than sampling and a search of so many dimensions explain."""
        return self.dispersion[0] > noise_edge(dimensions, self.dispersion[1])

    def upper_half(self) -> Self:
        """With what lies below the median brought within a standard error of it."""
        return replace(self, x=np.maximum(self.x, -np.sqrt(self.variance)))

    def stretch(self, dimensions: float) -> float:
        """The factor by which a search of so many dimensions has lengthened honest deviations."""
        return stretch(self.dispersion[0], dimensions, self.dispersion[1])

    def is_unremarkable(self, dimensions: float, among: Mask | slice = slice(None), spare: float = 0) -> bool:
        """Whether sampling explains both the variance and the farthest source, so that no fit is needed."""
        farthest = np.max((self.x**2 / self.variance)[among])
        farthest = min(farthest / self.stretch(dimensions) ** 2, farthest - spare)
        return farthest < 2 * np.log(self.size) + 5 and not self.is_overdispersed(dimensions)

    def per_source(self, values: Floats, fill: float = 0) -> Floats:
        """From a value per known source."""
        out = np.full(len(self.known), fill, dtype=float)
        out[self.known] = values
        return out


def compress(x: Floats) -> tuple[Floats, Floats]:
    """A scale on which faults of every size form one cluster, and the square of its slope."""
    return STRAIGHT * np.arcsinh(x / STRAIGHT), 1 / (1 + (x / STRAIGHT) ** 2)


def squeeze_at(place: Floats) -> Floats:
    """The squared slope of `compress`, given its value."""
    return np.cosh(place / STRAIGHT) ** -2


def _thinned(count: Floats, heap: Mask) -> Floats:
    """A heap on one value, such as zero, says nothing of the tail. It counts for no more than the rest."""
    heaped, rest = count @ heap, max(count @ ~heap, 1)
    return np.where(heap, count * rest / max(heaped, rest), count)


def _bins(x: Floats, variance: Floats, alone: Mask) -> Ints:
    level = np.rint(np.log2(np.clip(variance + 1 / 8, 0, 2**12))).astype(np.intp) + 3
    place = np.rint(BINS_PER_UNIT * np.arcsinh(x)).astype(np.intp)
    key = 16 * (place - place.min()) + level
    key[alone] = key.max() + 1 + np.arange(alone.sum())
    return (np.cumsum(np.bincount(key) > 0) - 1)[key]
