"""The distributions that honest sources may follow: Student's, on a plain or a shifted-log scale."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np
from scipy.special import gammaln

from tamis._model.arrays import QUARTILE, Floats, Ints
from tamis._model.sample import Sample

# Each is a skew, as the sigma of the log-normal that its scale makes symmetric, and degrees of freedom. The
# first is homogeneous: it has no variance between sources.
_SKEWED = [(0.3, 30), (0.6, 30), (1.1, 20), (1.7, 5)]
HEAVY = 4  # the degrees of freedom of the heaviest tail
SHAPES = np.array([(0, 200), (0, 40), (0, HEAVY), *_SKEWED, *((-skew, freedom) for skew, freedom in _SKEWED)])
KNEE = 0.05  # the share of the sources, on the short side, for which a scale stays straight
_KNEE_SCORE = NormalDist().inv_cdf(1 - KNEE)


@dataclass(frozen=True)
class Honest:
    """Several honest distributions side by side. Arrays have a row each, and one column or one per bin."""

    skew: Floats
    freedom: Floats
    varies: Floats  # 1 if sources may differ beyond sampling, else 0
    place: Floats  # each bin's x, on the scale
    blur: Floats  # the sample's, there
    log_factor: Floats  # the density's constant, and the scale's Jacobian
    centre: Floats
    tau2: Floats

    @classmethod
    def over(cls, sample: Sample, windows: Floats, identical: bool) -> Self:
        """Every shape, started on each of these ranges of ranks. ``identical`` allows the first alone."""
        shapes = np.arange(1 if identical else len(SHAPES))
        low, high = np.repeat(windows, len(shapes), axis=0).T[..., None]
        shape = np.tile(shapes, len(windows))
        skew, freedom = SHAPES[shape].T[..., None]
        side, noise = np.where(skew < 0, -1, 1), sample.typical_variance
        marks = sample.quantiles(low + (high - low) * (0.5 + side * np.array([KNEE - 0.5, 0, -0.25, 0.25])))
        knee, middle, quartiles = marks[:, :1], marks[:, 1:2], marks[:, 2:]
        reach = side * np.maximum(side * (middle - knee), _KNEE_SCORE * np.sqrt(noise))
        gain = np.expm1(_KNEE_SCORE * np.abs(skew)) + 1e-100
        (place, log_slope), (ends, _) = (_shifted_log(x, middle, reach, gain) for x in (sample.x, quartiles))
        constant = gammaln(freedom / 2 + 0.5) - gammaln(freedom / 2) - np.log(np.pi * freedom) / 2
        varies, spread = 1.0 * (shape > 0)[:, None], np.diff(ends) / (2 * QUARTILE)
        blur = sample.blur * np.exp(2 * log_slope) if sample.blur else 0 * middle
        tau2 = varies * np.maximum(spread**2 - noise, 0)
        return cls(skew, freedom, varies, place, blur, constant + log_slope, middle, tau2)

    def take(self, rows: Ints) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    def squares(self, variance: Floats) -> Floats:
        """Of each bin's distance from the centre, given its whole variance."""
        return ((self.place - self.centre) ** 2 + self.blur) / variance

    def log_density(self, squares: Floats, variance: Floats) -> Floats:
        tail = (self.freedom + 1) * np.log1p(squares / self.freedom)
        return self.log_factor - (np.log(variance) + tail) / 2

    def refitted(self, mass: Floats, squares: Floats, sample: Sample) -> Self:
        """One step towards the restricted maximum likelihood of bins with this mass."""
        steadiness = (self.freedom + 1) / (self.freedom + squares)
        centre, tau2 = random_effects(self.place, sample.variance, self.tau2, mass, steadiness, self.blur)
        shape = self.skew, self.freedom, self.varies, self.place, self.blur, self.log_factor
        return type(self)(*shape, centre, tau2 * self.varies)

    def terms(self) -> dict[str, Floats]:
        """What a prior asks of each."""
        skewed, heavy = 1.0 * (self.skew != 0), 1.0 * (self.freedom < 10)
        return {"homogeneous": 1 - self.varies, "heavy tails": heavy, "skewed": skewed}


def random_effects(
    x: Floats,
    variance: Floats,
    tau2: Floats,
    mass: Floats,
    steadiness: Floats | float = 1,
    blur: Floats | float = 0,
) -> tuple[Floats, Floats]:
    """One scoring step for the mean and the between-source variance, along the last axis.

    ``steadiness`` is the weight that a Student's tail leaves to each point.
    """
    precision = 1 / (tau2 + variance)
    weights = mass * precision + 1e-150
    steady = weights * steadiness
    total = steady.sum(axis=-1, keepdims=True)
    centre = np.vecdot(steady, x)[..., None] / total
    surplus = np.vecdot(precision, steady * ((x - centre) ** 2 + blur) - weights * (variance - 1 / total))
    return centre, np.minimum(np.maximum(surplus / np.vecdot(precision, weights), 0), 1e120)[..., None]


def _shifted_log(x: Floats, middle: Floats, reach: Floats, gain: Floats) -> tuple[Floats, Floats]:
    """A scale and its log slope. It leaves the middle where it is, with a slope of 1.

    It is straight up to the knee, which lies ``reach`` before the middle and has a slope of 1 + ``gain``.
    """
    beyond = gain * ((x - middle) / reach + 1)
    log_slope = np.log1p(gain) - np.log1p(np.maximum(beyond, 0))
    return middle + reach * (1 + gain) / gain * (np.minimum(beyond, 0) - log_slope), log_slope
