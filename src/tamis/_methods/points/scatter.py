"""The search for points that inflate the covariance and leave the mean alone."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import chdtri, gammaln

from tamis._core.arrays import Floats, quantiles
from tamis._core.finding import Finding
from tamis._methods.points.finder import PATIENCE, PointFinder
from tamis._methods.points.overlap import SUMMARY, Overlap, by_chance, fit_overlap, standard
from tamis._methods.points.pursuit import Sphere, kurtosis

FREEDOMS = np.append(np.geomspace(1, 1000, 24), 1e6)[:, None]  # of the Student laws that are tried
FOLDED = "the distance, to either side, along a mix of columns"
EM_STEPS = 40  # enough unless the two scales are too close to matter


class ScatterFinder(PointFinder):
    """Also takes long tails for corruption, where a normal core and a minority explain them best."""

    def pursue(self, sphere: Sphere, trust: Floats) -> Iterator[Finding]:
        yield from super().pursue(sphere, trust)
        if not self.symmetric or self.unexplained >= PATIENCE:
            return
        radii = fit_scales(np.cbrt(sphere.squares), sphere.squares, sphere.dimensions, trust)
        if radii.is_decisive(1):
            yield self.overlapping(radii, trust, "the Mahalanobis distance")
        for x in sphere.pursue(kurtosis):
            places = x / (scales := sphere.scales_beside(x))
            tails = trust @ (standard(places, trust) ** 4 - 3) / np.sqrt(24 * trust.sum())
            if tails < by_chance(sphere.dimensions):
                continue
            wide = fit_scales(places, places**2, 1, trust)
            if not wide.gain > by_chance(sphere.dimensions) ** 2 / 2:
                continue
            fit = max(wide, fit_overlap(x, scales, trust, camps=3), key=lambda fit: fit.gain)
            if fit.is_decisive(sphere.dimensions):
                # Folded, the two sides are one minority.
                yield self.overlapping(replace(fit, places=np.abs(fit.places)), trust, FOLDED)


def fit_scales(places: Floats, squares: Floats, dimensions: int, trust: Floats) -> Overlap:
    """A normal majority and a wider minority, fitted to squared radii. The rival is the best Student law."""
    n = min(int(trust.sum()), 4 * SUMMARY)
    summary = quantiles(squares, trust, (np.arange(n) + 0.5) / n)
    unit = max(np.median(summary) / float(chdtri(np.array(dimensions), 0.5)), 1e-30)
    squares, summary = squares / unit, summary / unit
    variances, shares = np.array([1, max(summary.mean() / dimensions, 2)]), np.array([0.8, 0.2])

    def weigh(squares: Floats) -> tuple[Floats, Floats]:
        logs = np.log(shares) - (squares[:, None] / variances + dimensions * np.log(variances)) / 2
        density = np.logaddexp(*logs.T)
        return np.exp(logs.T - density) + 1e-300, density

    for _ in range(EM_STEPS):
        membership = weigh(summary)[0]
        shares = membership.mean(axis=1)
        variances = np.maximum(membership @ summary / n / shares / dimensions, 1e-12)
    fit = weigh(summary)[1].mean()
    normal = -dimensions / 2 * (1 + np.log(summary.mean() / dimensions + 1e-300))
    # A narrow minority is no core: the wider rows would be the majority.
    gain, lead = (fit - np.array([normal, _student(summary, dimensions)])) * trust.sum() * (shares[0] > 0.5)
    return Overlap(places, np.ones(len(places)), 1.0, weigh(squares)[0][0], gain, lead)


def _student(squares: Floats, dimensions: int) -> float:
    """The best Student law's mean log-likelihood, without the constants that it shares with the normal's."""
    variances, power = np.ones_like(FREEDOMS), (FREEDOMS + dimensions) / 2
    for _ in range(EM_STEPS // 2):
        weights = 1 / (FREEDOMS + squares / variances)
        variances = (weights @ squares / weights.sum(axis=1) / dimensions)[:, None] + 1e-12
    constant = gammaln(power) - gammaln(FREEDOMS / 2) - dimensions / 2 * np.log(FREEDOMS * variances / 2)
    return float((constant - power * np.log1p(squares / variances / FREEDOMS)).mean(axis=1).max())
