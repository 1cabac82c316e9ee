"""Tells a bloc that overlaps the honest points from honest skew, along one direction."""

from dataclasses import dataclass, replace
from math import comb

import numpy as np
from scipy.special import chdtri, logsumexp

from tamis._core.arrays import Floats, median, quantiles
from tamis._core.mixture import Shape, fit_mixtures

DECISIVE = np.log(100)  # a log-likelihood ratio that the true law's rival reaches once in 100 (Markov)
SMEAR = 6  # majority deviations to a wide minority's mean; an exponential law's own tail gives about 3
HANDFUL = 8  # points; each then owes under an eighth of its squared radius to a direction aimed at them
REFUTED = 1e-4  # the level of the test of symmetry; a false alarm lets every overlapping bloc back in
SUMMARY = 400  # quantiles that stand in for the points while the smooth law is chosen


@dataclass(frozen=True)
class Overlap:
    """A normal majority and the minority that overlaps it, along one direction."""

    places: Floats  # from the majority's centre, in units of each point's scale
    scales: Floats
    spread: float  # of the majority's places
    majority: Floats  # each point's chance of belonging to it
    gain: float  # the log-likelihood ratio against one normal law
    evidence: float  # the same against the best smooth law

    def is_decisive(self, dimensions: int) -> bool:
        """Whether neither a smooth law nor a search through so many dimensions explains the shape."""
        return self.evidence > DECISIVE and self.gain > by_chance(dimensions) ** 2 / 2


def skew_score(x: Floats, trust: Floats) -> float:
    """The size of the third moment, in the standard errors of a normal sample."""
    z = standard(x, trust)
    return float(abs(trust @ z**3) / np.sqrt(6 * trust.sum()))


def is_lopsided(points: Floats, trust: Floats) -> bool:
    """Mardia's test of whitened points' third moments, with a variance that suits any symmetric law."""
    weights, points = (trust / trust.sum()).astype(np.float32), points.astype(np.float32)
    products, squares = points @ points.T, np.einsum("ij,ij->i", points, points)
    hermite = products**2 - 3 * (squares[:, None] + squares - points.shape[1] - 2)
    hermite *= products
    np.fill_diagonal(hermite, 0)
    # In few dimensions the statistic is a chi-squared one, whose cube root is normal.
    freedom = comb(points.shape[1] + 2, 3)
    score = weights @ hermite @ weights / (np.sqrt(2 * weights**2 @ hermite**2 @ weights**2) or 1)
    return bool(1 + score * np.sqrt(2 / freedom) > chdtri(np.array(freedom), REFUTED) / freedom)


def standard(x: Floats, trust: Floats) -> Floats:
    """With mean 0 and variance 1 among the trusted, and the farthest handful drawn in.

    A search can always set a few points far out, by pointing at them.
    """
    tail = min(HANDFUL / trust.sum(), 0.03)
    x = np.clip(x, *quantiles(x, trust, [tail, 1 - tail]))
    gaps = x - trust @ x / trust.sum()
    return gaps / (np.sqrt(trust @ gaps**2 / trust.sum()) or 1)


def by_chance(dimensions: float) -> float:
    """The score that the best of all directions through normal points stays under.

    The largest third moment of noise is 1.66 standard errors times the root of the dimension (the ground
    state of the spherical 3-spin glass), and it varies by under 1.
    """
    return 1.66 * np.sqrt(dimensions - 1) + 3


def fit_overlap(x: Floats, scales: Floats, trust: Floats, camps: int = 2) -> Overlap:
    """Camps that differ only in their centres, for points whose spreads are proportional to ``scales``."""
    centre, variance = 0.0, 0.01
    for shape in (Shape((spread,) * camps) for spread in ("tied", "quiet", "quiet")):
        (mixture,) = fit_mixtures(x, variance * scales**2, trust, [shape], 0.0)
        logs = mixture.log_densities(x, variance * scales**2)
        larger, density = np.argmax(mixture.shares), logsumexp(logs, axis=0)
        centre, majority = float(mixture.means[larger]), np.exp(logs[larger] - density)
        variance = max(np.average(((x - centre) / scales) ** 2, weights=trust * majority + 1e-300), 1e-12)
    return _compared(x - centre, scales, trust, float(np.sqrt(variance)), majority, density)


def fit_smear(x: Floats, scales: Floats, trust: Floats) -> Overlap:
    """A minority spread so wide that it fills any gap. It must lie far out, or it could be a long tail."""
    centre = median(x, trust)
    places, noise = (x - centre) / scales, np.full(len(x), 1e-6)
    (mixture,) = fit_mixtures(places, noise, trust, [Shape(("free", "free"))], 0.0)
    logs, larger = mixture.log_densities(places, noise), np.argmax(mixture.shares)
    density, spread = logsumexp(logs, axis=0), float(np.sqrt(mixture.excess[larger]))
    fit = _compared(
        x - centre, scales, trust, spread, np.exp(logs[larger] - density), density - np.log(scales)
    )
    return fit if np.ptp(mixture.means) > SMEAR * spread else replace(fit, evidence=-np.inf)


def _compared(
    x: Floats, scales: Floats, trust: Floats, spread: float, majority: Floats, density: Floats
) -> Overlap:
    """Sets a mixture's log densities against its rivals'."""
    places = x / scales
    rival = _smooth_log_density(places, trust) - np.log(scales)
    normal = -np.log(np.cov(places, aweights=trust, ddof=0) * np.e * scales**2) / 2
    gain, evidence = (density - [normal, rival]) @ trust
    return Overlap(places, scales, spread, majority, gain, evidence)


def _smooth_log_density(x: Floats, trust: Floats) -> Floats:
    """Under the best of Johnson's unbounded laws, which span the normal, the log-normal and longer tails.

    They are those that ``arcsinh((x - knee) / width)`` makes normal. As in the core, 2 pi is left out.
    """
    unit = np.sqrt(np.cov(x, aweights=trust, ddof=0))
    x = (x - np.average(x, weights=trust)) / unit
    summary = quantiles(x, trust, (np.arange(SUMMARY) + 0.5) / SUMMARY)
    knees, widths = np.meshgrid(np.sinh(np.linspace(-4.5, 4.5, 61)), np.geomspace(0.05, 20, 12))
    fits = _johnson(summary, np.ones(SUMMARY), knees.reshape(-1, 1), widths.reshape(-1, 1)).sum(axis=1)
    best = np.argsort(-fits)[:8]
    logs = _johnson(x, trust, knees.reshape(-1, 1)[best], widths.reshape(-1, 1)[best])
    return logs[np.argmax(logs @ trust)] - np.log(unit)


def _johnson(x: Floats, weights: Floats, knees: Floats, widths: Floats) -> Floats:
    y, shares = np.arcsinh((x - knees) / widths), weights / weights.sum()
    squares = (y - (y @ shares)[:, None]) ** 2
    variance = (squares @ shares)[:, None]
    return -(squares / variance + np.log(variance * ((x - knees) ** 2 + widths**2))) / 2
