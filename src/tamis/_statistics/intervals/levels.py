"""Sources whose numbers run higher or lower than others': honestly, or too far to be.

Honest sources most often differ in level. Their shares of intervals then move along a curve, so that a
normal spread of levels looks, along most straight directions, like a calm majority with a long tail.
Level therefore gets a test of its own, and the tests on shares allow for the curve.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
from scipy.special import ndtri

from tamis._model.arrays import QUARTILE, Floats, Ints, Mask, dense, excess_variance, median, ratio
from tamis._model.statistic import Reason, Statistic
from tamis._statistics.search.eigen import DENSE
from tamis._statistics.search.latest import Latest
from tamis._statistics.search.share_words import percents
from tamis._statistics.search.shares import Comparison, Shares

END = 1e-3  # the share of the rows beyond what counts as each end of the values
STEPS = 6  # score steps per standard deviation; rounding to them adds a fifth of a percent of variance
# Sources that each repeat one value are no better than single rows, whose modes are the density's own.
# With this floor, sources of a few rows form clusters only across a gap of most of the values' range.
LEAST_WITHIN = 1 / 3
SLIGHT = 0.02  # of the sampling variance: a curve that the test of overall distance, being rough, absorbs


def normal_scores(mass: Floats) -> Floats:
    """Of columns in order, at the middle of each one's mass."""
    return ndtri(np.clip((np.cumsum(mass) - mass / 2) / mass.sum(), END, 1 - END))


def level_scores(positions: Floats, mass: Floats) -> Ints:
    """A score for each position, on which honest levels are about normal and far ones stay far.

    Normal scores suit any shape, but would close the gap to a far bloc. So neighbours are as far apart
    as their normal scores or their values, whichever says more.
    """
    low, middle, high = np.searchsorted(np.cumsum(mass) / mass.sum(), [END, 0.5 - 1e-10, 1 - END])
    distances = _even_distances(positions, low, middle, high)
    with np.errstate(over="ignore"):
        deviation = median(np.abs(distances), mass * (distances != 0)) / QUARTILE or 1
        steps = np.diff(np.clip(distances / deviation, -DENSE, DENSE))
    scores = np.r_[0, np.cumsum(np.maximum(steps, np.diff(normal_scores(mass))))]
    return np.rint(STEPS * (scores - scores[middle])).clip(1 - DENSE // 2, DENSE // 2 - 1).astype(np.intp)


def _even_distances(positions: Floats, low: int, middle: int, high: int) -> Floats:
    """From the middle; on the side of a long tail, a logarithm shifted so that both ends lie equally far."""
    gap = positions / 2 - positions[middle] / 2
    ends = gap[[max(min(low, middle - 1), 0), min(max(high, middle + 1), len(gap) - 1)]]
    short, long = ends[np.argsort(np.abs(ends))]
    with np.errstate(over="ignore"):
        if 0 < abs(short) < abs(long):
            origin = np.sign(long) * abs(short) / (1 - abs(short / long))  # of the logarithm, mirrored
            gap = np.where(np.sign(gap) == np.sign(long), origin * np.log1p(np.abs(gap / origin)), gap)
    return gap


class Levels:
    """A finder along each source's mean score, for a table whose categories are the scores."""

    def __init__(self, scored: Shares) -> None:
        self.scored, self.scores = scored, 1.0 * scored.categories
        self.squares = scored.frequencies @ self.scores**2  # per cell, the mean square of its scores
        self.variances = self.squares - (scored.frequencies @ self.scores) ** 2
        self.latest = Latest[Statistic | None]()

    def __call__(self, trust: Floats, suspects: Floats | None) -> Iterator[Statistic]:
        if level := self.latest.at(trust, self.measure):
            are_low = suspects is not None and suspects @ level.deviation < 0
            yield replace(level, deviation=-level.deviation) if are_low else level

    def measure(self, trust: Floats) -> Statistic | None:
        """Each source's level beside its trusted peers', if there are any."""
        if not (comparison := self.scored.compare(trust)):
            return None
        statistic = comparison.along(self.scores)
        level = statistic.deviation
        return Statistic(
            "the level of the values",
            level,
            statistic.error * np.sqrt(self._within(comparison)),
            lambda sources: _describe(comparison, sources, level[sources] > 0),
        )

    def _within(self, comparison: Comparison) -> float:
        """The share of the scores' variance that lies within sources, which is all that sampling draws on."""
        cells, centres = comparison.cells, comparison.profiles @ self.scores
        weights = cells.share_out(comparison.trust * cells.search_size)
        freedom = weights @ (1 - 1 / cells.sizes)
        within = ratio(weights @ self.variances, freedom)
        total = (weights @ self.squares - comparison.peers.rows @ centres**2) / weights.sum()
        return float(np.clip(ratio(within, total), LEAST_WITHIN, 1)) if freedom > 0 else 1.0


def _describe(comparison: Comparison, sources: Ints, high: Mask) -> list[Reason]:
    """Names the tail of the values in which each source differs most from its peers."""
    cells, shares = comparison.cells, comparison.shares
    n_rows, others = cells.n_rows[sources], "others" if cells.strata is None else "its peers"
    own = dense(shares.by_source[sources]) / n_rows[:, None]
    usual = dense(comparison.strata[sources] @ comparison.profiles)
    # From the source's own end inwards, the shares of ever longer tails.
    own, usual = (np.where(high[:, None], part[:, ::-1], part).cumsum(axis=1) for part in (own, usual))
    each, last = np.arange(len(sources)), (own - usual).round(9).argmax(axis=1)
    steps = np.arange(own.shape[1])

    @cache
    def name(is_high: bool, last: int) -> str:
        return shares.name((steps[::-1] if is_high else steps)[: last + 1])

    tails = map(name, high.tolist(), last.tolist())
    columns = percents(own[each, last]), percents(usual[each, last]), n_rows.tolist(), tails
    return [
        Reason(f"{mine} of {n:,.0f} rows are {tail}", f"{others} give {theirs}")
        for mine, theirs, n, tail in zip(*columns, strict=True)
    ]


@dataclass(frozen=True)
class Curve:
    """How far honest differences between sources can carry one off a straight line."""

    widening: Floats | float = 1.0  # per source, the factor on its standard error
    is_slight: bool = True  # whether a typical source's error hardly widens

    @classmethod
    def of(cls, coarse: Comparison, level: Statistic | None) -> Self:
        """From how much the median source differs, in level or on a few wide intervals, beyond sampling."""
        noise = coarse.peers.noise
        spare_rows = np.maximum(coarse.cells.search_size - 1, 0)  # one row shows no difference
        weights = coarse.trust * np.isfinite(noise) * spare_rows
        if not weights.any():
            return cls()
        of_levels = excess_variance(level.deviation, level.error**2, weights) if level else 0
        variance = max(_divergence(coarse, weights), of_levels)
        curved = variance**2 / 2 / noise  # normal levels of variance t² add t⁴/2 across their line
        return cls(np.sqrt(1 + curved), median(curved, weights) < SLIGHT)

    def allow_for(self, statistic: Statistic) -> Statistic:
        """The statistic with wider errors. On a curve, a calm majority is no evidence of a bloc beside it."""
        statistic = replace(statistic, error=statistic.error * self.widening)
        if self.is_slight:
            return statistic
        return replace(statistic, regularity=0, rough=True)


def _divergence(coarse: Comparison, weights: Floats) -> float:
    """The variance of levels that would give the median source its chi-squared divergence."""
    gaps, noise = coarse.peers.gaps(coarse.shares.frequencies) * coarse.scale, coarse.peers.noise
    # A deviation more than sampling's mean, since beside bad sources the median is a high honest one.
    freedom = gaps.shape[1] - 1
    sampling, nearer = (freedom + np.sqrt(2 * freedom)) * np.where(np.isfinite(noise), noise, 0), weights
    middles = []
    # A far bloc drags the mean, and a tight one draws the centre of the nearer half, so the least counts.
    for _ in range(3):
        offsets = gaps - nearer @ gaps / nearer.sum()
        excess = np.einsum("ij,ij->i", offsets, offsets) - sampling
        middles.append(median(excess, weights))
        nearer = weights * (excess <= middles[-1] + 1e-12)
    return min(middles) / QUARTILE**2
