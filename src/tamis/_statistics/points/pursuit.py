"""Projection pursuit: directions along which whitened points are skewed, two-humped or long-tailed."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import gammaincinv

from tamis._model.arrays import QUARTILE, Floats, Ints, median, quantiles
from tamis._statistics.search.shape import moments
from tamis._statistics.search.whitening import gram

Contrast = Callable[[Floats], tuple[Floats, float]]

RIDGE = 1e-10  # of the largest variance; a direction with less holds only rounding, as between equal columns
STARTS = 6  # of each kind: principal axes, far points and ordinary points
STEPS = 30  # of the fixed-point iteration; a bloc near the limit of detection takes about 20
PURSUED = 20_000  # points at most, which is enough for 200 columns
MOST_CANDIDATES = 6
HANDFUL = 8  # points
SAME = 0.9  # the cosine from which two directions count as one


class Sphere:
    """The trusted points made round, each with its own scale, so that normal and Student rows look alike."""

    def __init__(self, coordinates: Floats, trust: Floats, finest: float = 0) -> None:
        self.trust, self.dimensions = trust, coordinates.shape[1]
        squares = np.einsum("ij,ij->i", coordinates, coordinates)
        self.scales = np.sqrt(1 + squares / max(median(squares, trust), 1))  # no far point shapes the start
        for _ in range(3):  # steps of the Student t fit, after which the shape barely moves
            weights = trust / self.scales**2
            centred = coordinates - weights @ coordinates / weights.sum()
            variances, axes = np.linalg.eigh(gram(centred, weights / trust.sum()))
            floor = max(RIDGE * max(variances[-1], 1), finest)
            self.white = centred @ (axes / np.sqrt(np.maximum(variances, floor)))[:, ::-1]
            self.variances = variances[variances > floor][::-1]
            self.dimensions, self.squares = len(self.variances), np.einsum("ij,ij->i", self.white, self.white)
            before, self.scales = self.scales, self._scales(self.squares, self.dimensions)
            if np.abs(np.log(self.scales / before)) @ trust < 0.02 * trust.sum():
                break
        self.white = self.white[:, : self.dimensions]  # along the principal axes, widest first

    def held_out_radii(self) -> Floats:
        """Each point's Mahalanobis distance, as if it had not shaped the covariance."""
        leverage = self.squares * self.trust / self.scales**2 / self.trust.sum()
        return np.sqrt(self.squares / np.maximum(1 - leverage, 0.1)) / QUARTILE

    def _scales(self, squares: Floats, dimensions: int) -> Floats:
        """Under the Student's t that explains how much more the squared radii vary than normal ones."""
        if dimensions < 1:
            return np.ones(len(squares))
        low, usual, high = np.maximum(quantiles(squares, self.trust, [0.25, 0.5, 0.75]), RIDGE)
        # The ratio of quartiles is good to about 1 / root(n), so twice that is put down to chance.
        chance = 1 + 2 / np.sqrt(self.trust.sum())
        normal = chance * np.log(np.divide(*gammaincinv(dimensions / 2, [0.75, 0.25])))
        excess = (np.log(high / low) ** 2 - normal**2) / (2 * QUARTILE) ** 2
        freedom = 1 + 2 / max(excess, RIDGE)
        return np.sqrt((freedom + squares / usual * dimensions) / (freedom + dimensions))

    def sample(self, most: int) -> tuple[Floats, Floats, Floats]:
        """Trusted points on one scale and exactly white, nearest first; their trust; the whitening matrix."""
        taken = evenly(self.squares, np.flatnonzero(self.trust > 0), most)
        weights = self.trust[taken] / self.trust[taken].sum()
        points = self.white[taken] / self.scales[taken, None]
        points -= weights @ points
        variances, axes = np.linalg.eigh(gram(points, weights))
        unmix = axes / np.sqrt(np.maximum(variances, RIDGE)) @ axes.T
        return points @ unmix, self.trust[taken], unmix

    @cached_property
    def _pursued(self) -> tuple[Floats, Floats, Floats]:
        points, trust, unmix = self.sample(PURSUED)
        return points, trust / trust.sum(), unmix

    def pursue(self, contrast: Contrast) -> Floats:
        """The points' places at each extreme of a contrast that chance does not explain, the clearest last.

        The largest third moment of noise is 1.66 standard errors times the root of the dimension (the ground
        state of the spherical 3-spin glass), and the fourth is much the same.
        """
        places = self._climb(contrast).T @ self.white.T
        # The farthest handful are drawn in, since a search can always set a few points far out.
        x, tail = (places / self.scales)[:, self.trust > 0], min(HANDFUL / self.trust.sum(), 0.03)
        x = x.clip(*np.quantile(x, [tail, 1 - tail], axis=1, keepdims=True))
        skewness, excess = moments(x.T, self.trust[self.trust > 0])
        scores = np.sqrt(self.trust.sum() * (skewness**2 / 6 + excess**2 / 24))
        order = np.argsort(scores)[-MOST_CANDIDATES:]
        return places[order[scores[order] > 1.66 * np.sqrt(self.dimensions - 1) + 2]]

    def _climb(self, contrast: Contrast) -> Floats:
        """Hyvärinen's FastICA iteration."""
        points, weights, unmix = self._pursued
        lengths = np.einsum("ij,ij->i", points, points)
        ordinary = points[np.linspace(0, len(points) - 1, STARTS + 2).astype(int)[1:-1]]
        starts = [np.eye(self.dimensions)[:STARTS], points[-STARTS:], ordinary, (weights * lengths) @ points]
        directions = _unit(np.vstack(starts).T)
        # Single precision is ample for a direction, and twice as fast.
        points, weights, directions = (array.astype(np.float32) for array in (points, weights, directions))
        for _ in range(STEPS):
            slope, curvature = contrast(points @ directions)
            slope *= weights[:, None]
            before, directions = directions, _distinct(_unit(points.T @ slope - curvature * directions))
            if np.abs(before.T @ directions).max(axis=0).min() > 1 - 1e-4:
                break
        return _unit(unmix @ directions)


def skew(x: Floats) -> tuple[Floats, float]:
    """The slope of the third moment, and its mean curvature. It peaks towards a minority on one side."""
    return x * x, 0.0


def kurtosis(x: Floats) -> tuple[Floats, float]:
    """The same for the fourth, which is extreme for two equal groups and for a minority in both tails."""
    return x * x * x, 3.0


def evenly(key: Floats, among: Ints, most: int) -> Ints:
    """So many of these points, evenly spaced in rising order of the key: a sample that ignores row order."""
    ranked = among[np.argsort(key[among])]
    return ranked[np.linspace(0, len(ranked) - 1, min(most, len(ranked))).astype(np.intp)]


def _unit(directions: Floats) -> Floats:
    return directions / np.maximum(np.linalg.norm(directions, axis=0), 1e-30)


def _distinct(directions: Floats) -> Floats:
    return directions[:, ~(np.triu(np.abs(directions.T @ directions), 1) > SAME).any(axis=0)]
