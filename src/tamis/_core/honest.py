"""The distributions that honest sources may follow: Student's, on a plain or a shifted-log scale."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammaln

from tamis._core import prior
from tamis._core.arrays import Floats
from tamis._core.sample import Sample

# Each is a skew, as the sigma of the log-normal law that it makes symmetric, and degrees of freedom. The
# first has no variance between sources.
LAWS = np.array(
    [(0, 200), (0, 40), (0, 4)]
    + [(side * skew, tail) for skew, tail in [(0.3, 30), (0.6, 30), (1.1, 20), (1.7, 5)] for side in (1, -1)]
)
KNEE, KNEE_SCORE = 0.05, 1.645  # the share of sources on the short side where a scale stays straight


@dataclass(frozen=True)
class Honest:
    """Several honest distributions side by side. Arrays have a row for each, and a column or one per bin."""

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
        """Every law, started on each of these ranges of ranks. ``identical`` allows the first law alone."""
        laws = np.arange(1 if identical else len(LAWS))
        low, high = np.repeat(windows, len(laws), axis=0).T[..., None]
        law = np.tile(laws, len(windows))
        skew, freedom = LAWS[law].T[..., None]
        side, noise = np.where(skew < 0, -1, 1), sample.typical_variance
        marks = sample.quantiles(low + (high - low) * (0.5 + side * np.array([KNEE - 0.5, -0.25, 0, 0.25])))
        knee, middle = marks[:, :1], marks[:, 2:3]
        reach = np.maximum(side * (middle - knee), KNEE_SCORE * np.sqrt(noise))
        gain = np.expm1(KNEE_SCORE * np.abs(skew)) + 1e-100  # from the knee to the middle, less 1
        beyond = gain * (side * (np.hstack([np.tile(sample.x, (len(law), 1)), marks]) - middle) / reach + 1)
        logs = np.log1p(np.maximum(beyond, 0))
        # Each scale leaves the middle where it is, with a slope of 1.
        place = middle + side * reach * (1 + gain) / gain * (logs + np.minimum(beyond, 0) - np.log1p(gain))
        constant = gammaln(freedom / 2 + 0.5) - gammaln(freedom / 2) - np.log(np.pi * freedom) / 2
        varies, spread = 1.0 * (law > 0)[:, None], (place[:, -1:] - place[:, -3:-2]) / 1.349
        log_slope = np.log1p(gain) - logs[:, :-4]
        return cls(
            skew,
            freedom,
            varies,
            place[:, :-4],
            sample.blur * np.exp(2 * log_slope),
            constant + log_slope,
            middle,
            varies * np.maximum(spread**2 - noise, 0),
        )

    def take(self, rows: Floats) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    def squares(self, variance: Floats) -> Floats:
        """Of each bin's distance from the centre, given its whole variance."""
        return ((self.place - self.centre) ** 2 + self.blur) / variance

    def log_density(self, squares: Floats, variance: Floats) -> Floats:
        return (
            self.log_factor - (np.log(variance) + (self.freedom + 1) * np.log1p(squares / self.freedom)) / 2
        )

    def refitted(self, mass: Floats, squares: Floats, sample: Sample) -> Self:
        """One step towards the restricted maximum likelihood of bins with this mass."""
        steadiness = (self.freedom + 1) / (self.freedom + squares)
        centre, tau2 = random_effects(self.place, sample.variance, self.tau2, mass, steadiness, self.blur)
        return type(self)(*list(vars(self).values())[:-2], centre, tau2 * self.varies)

    def terms(self) -> dict[str, Floats]:
        """What the prior asks of each."""
        return {
            "homogeneous": 1 - self.varies,
            "skewed": 1.0 * (self.skew != 0),
            "heavy tails": 1.0 * (self.freedom < 10),
        }


def random_effects(
    x: Floats,
    variance: Floats,
    tau2: Floats,
    mass: Floats,
    steadiness: Floats | float = 1,
    blur: Floats | float = 0,
) -> tuple[Floats, Floats]:
    """One scoring step for the mean and the between-source variance, along the last axis."""
    precision = 1 / (tau2 + variance)
    weights = mass * precision + 1e-150
    steady = weights * steadiness
    total = steady.sum(axis=-1, keepdims=True)
    centre = np.vecdot(steady, x)[..., None] / total
    surplus = np.vecdot(precision, steady * ((x - centre) ** 2 + blur) - weights * (variance - 1 / total))
    return centre, np.clip(surplus / np.vecdot(precision, weights), 0, 1e120)[..., None]


def linear(weights: dict[str, float], terms: dict[str, Floats]) -> Floats:
    return sum(weights[name] * term for name, term in terms.items())


def tempering(size: float) -> float:
    """The factor on the log-likelihood of so many sources."""
    return 1 / (1 + size / prior.ENOUGH_SOURCES)
