"""P-values: where each source falls in the distribution that the others predict for an honest one."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from tamis._model import prior
from tamis._model.arrays import Floats, ratio
from tamis._model.honest import HEAVY, Honest
from tamis._model.sample import Sample
from tamis._model.statistic import Statistic

STEPS = 3  # towards each shape's best fit, which only has to centre the grid
GRID = np.arange(9) + 0.5  # of honest spreads, in steps of about a standard error
# As its chance of being good rises through this range, a source comes into what is predicted of the others.
SHIELDS = 0.015, 0.1


@dataclass(frozen=True)
class Prediction:
    """Arrays have an entry for every source."""

    scores: Floats  # the normal deviate with the same tail probability; 0 without evidence
    deviation: Floats  # from the honest centre, in the statistic's unit; NaN without evidence
    spread: Floats  # an honest source's standard deviation
    variation: float  # a typical honest source's variance, over its sampling variance

    @classmethod
    def of(cls, statistic: Statistic, doubt: Floats, identical: bool) -> Self | None:
        """Averages over the honest shapes and spreads, each source being left out of its own prediction."""
        if not (sample := Sample.of(statistic, np.interp(doubt, SHIELDS, [0, 1]))):
            return None
        x, variance = sample.own
        if sample.is_unremarkable(statistic.dimensions):
            dispersion = sample.dispersion[0]
            variance = variance * max(dispersion, sample.stretch(statistic.dimensions) ** 2)
            gaps = x - np.average(sample.x, weights=sample.count / sample.variance)
            return cls._of(
                sample,
                gaps / np.sqrt(variance),
                gaps,
                variance,
                1 if statistic.dimensions > 1 else max(dispersion, 1),
            )
        honest = Honest.over(sample, np.array([[0, 1]]), identical and not statistic.rough)
        for _ in range(STEPS):
            honest = honest.refitted(sample.count, honest.squares(honest.tau2 + sample.variance), sample)
        plain = min(1, len(honest.skew) - 1)
        centre, tau2 = honest.centre[plain, 0], honest.tau2[plain, 0]
        own, binned = (
            (x - centre) / np.sqrt(tau2 + variance),
            (sample.x - centre) / np.sqrt(tau2 + sample.variance),
        )
        scores = np.where(sample.x < 0, 1, -1) * ndtri_exp(
            Tails.of(honest, sample, statistic).averaged(prior.TAILS)
        )
        # Within a bin, scores follow the plain distance.
        scores = (
            scores[sample.bin]
            + (own - binned[sample.bin]) * ((1 + np.abs(scores)) / (1 + np.abs(binned)))[sample.bin]
        )
        return cls._of(sample, scores, x - centre, tau2 + variance, 1 + tau2 / sample.typical_variance)

    @classmethod
    def _of(cls, sample: Sample, scores: Floats, gaps: Floats, variance: Floats, variation: float) -> Self:
        deviation, spread = (
            sample.per_source(sample.unit * values, np.nan) for values in (gaps, np.sqrt(variance))
        )
        return cls(sample.per_source(scores), deviation, spread, variation)


@dataclass(frozen=True)
class Tails:
    """Arrays have a row for each honest shape and spread, and a column for each bin."""

    likelihood: Floats  # of the other sources, as a logarithm
    tail: Floats  # the log chance of lying farther out, on the bin's own side
    terms: dict[str, Floats]  # of the shape's log prior

    @classmethod
    def of(cls, fitted: Honest, sample: Sample, statistic: Statistic) -> Self:
        """The spread is that of sampling alone, or else uniform in its logarithm."""
        noise, temper = sample.typical_variance, prior.tempering(sample.size)
        step = 1 / np.sqrt(max(temper * sample.size - 1, 1))  # in the log of the standard deviation
        lowest = np.maximum(np.log1p(fitted.tau2 / noise) / 2 - 3 * step, 0)
        tau2 = (fitted.varies * noise * np.expm1(2 * (lowest + step * GRID))).reshape(-1, 1)
        honest = replace(fitted.take(np.repeat(np.arange(len(lowest)), len(GRID))), tau2=tau2)
        variance, per_source = tau2 + sample.variance, 1 / np.bincount(sample.bin)
        squares, centre_variance = honest.squares(variance), 1 / ((1 / variance) @ sample.count)[:, None]
        densities = temper * honest.log_density(squares, variance) * sample.count
        likelihood = densities.sum(axis=1, keepdims=True) - densities * per_source
        likelihood += np.log(centre_variance) / 2 + np.log(np.where(honest.varies, step, 1 / len(GRID)))

        # A source that supplied a searched direction must clear the bar for all directions (Scheffé).
        supplied = sample.count * sample.x**2 / (sample.variance + 1)
        supplied = ratio(supplied * per_source, supplied.sum())
        squares -= honest.blur / variance
        squares /= (1 + centre_variance / variance) * (1 + (statistic.searched - 1) * supplied)
        # A mix of skewed columns has a thin but long tail on its short side too.
        gaps = honest.place - honest.centre
        freedom = np.where(honest.skew * gaps < 0, HEAVY, honest.freedom)
        normal = np.sqrt((freedom - 0.5) * np.log1p(squares / freedom))  # Wallace's approximation
        outwards = np.where(sample.x < 0, -1, 1) * np.copysign(normal, gaps)
        return cls(likelihood, log_ndtr(-outwards), honest.terms() | {"skew": np.abs(honest.skew)})

    def averaged(self, weights: dict[str, float]) -> Floats:
        """Each bin's log tail probability, under a prior with these weights."""
        logs = self.likelihood + prior.weigh(weights, self.terms)
        return np.minimum(_log_sum(logs + self.tail) - _log_sum(logs), -1e-12)


def _log_sum(logs: Floats) -> Floats:
    peak = logs.max(axis=0)
    return peak + np.log(np.exp(np.maximum(logs - peak, -100)).sum(axis=0))
