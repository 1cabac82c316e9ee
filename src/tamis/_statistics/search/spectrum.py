"""The search for directions in a cloud of per-source vectors whose sampling noise is round."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from tamis._model.arrays import Floats, Ints, excess_variance, mostly_trusted, ratio, row_blocks
from tamis._model.cells import Cells
from tamis._model.chance import effective_count, noise_edge
from tamis._model.honest import HEAVY
from tamis._model.statistic import Describe, Reason, Statistic
from tamis._statistics.search.eigen import DENSE, top_axes
from tamis._statistics.search.whitening import gram

WIDEST_FORMED = 512  # columns, beyond which the covariance costs more than the passes that it spares
BLURRED = 4  # times the sampling variance; above it, directions of equal variance may hold separate cohorts
MOST_DIRECTIONS = 4  # tried per round; later ones come up as earlier ones are cleared
NARROW = 500  # dimensions, from which on honest sources' radii are much alike
HABITS_END = 2.5  # honest deviations
CLIP = 4  # median radii; farther sources count as if they were here, so they cannot pass for honest spread


@dataclass(frozen=True)
class Direction:
    vector: Floats  # of length 1
    deviation: Floats
    dimensions: float
    regularity: float = 0
    tau2: float = 0


class Spectrum:
    """Splits the trusted sources' covariance into a few spikes and a round bulk.

    ``cloud`` is an array or a linear operator with a row per source, ``squares`` its rows' squared lengths,
    ``noise`` each row's sampling variance along any of its ``dimensions``, and ``search_size`` its rows.
    """

    def __init__(
        self,
        cloud: Any,
        squares: Floats,
        noise: Floats,
        dimensions: float,
        trust: Floats,
        search_size: Floats,
    ) -> None:
        self.cloud, self.squares, self.dimensions = cloud, squares, max(dimensions, 1)
        known = np.isfinite(noise)
        self.noise, self.search_size, trust = np.where(known, noise, 0), search_size * known, trust * known
        radii = squares * self.search_size
        usual = max(float(np.median(radii[mostly_trusted(trust)])), self.dimensions)
        limit = _longest(trust.sum(), self.dimensions) * usual
        plain = trust * self.search_size / (trust @ self.search_size)
        self.weights = plain * limit / np.maximum(radii, limit)
        self.sampling = float(plain @ self.noise)
        values, self.axes = top_axes(self._covariance(), cloud.shape[1])
        self.count = effective_count(trust, self.search_size * self.noise)
        self.n_spikes, level = self._count_spikes(values, float(self.weights @ squares))
        self.values = values[: self.n_spikes]
        self.tau2 = level - self.sampling  # honest variance in the remainder
        # Small sources say little about tau2, on which the distance of a large one depends.
        self.doubt = level * np.sqrt(2 / (self.count * max(self.dimensions - self.n_spikes, 1)))

    @property
    def regularity(self) -> float:
        """From 0 to 1: how many other directions are alike, and how much of their variance is known."""
        known = (self.sampling + self.known_tau2) / (self.sampling + self.tau2)
        return known * self._bulk / (self._bulk + max(self.n_spikes, 1))

    @property
    def known_tau2(self) -> float:
        """The part of `tau2` that can be expected in any direction.

        That takes directions to compare, and sources enough to show a difference between them.
        """
        sphericity = (1 - 1 / max(self._bulk, 1)) / noise_edge(self._bulk, self.count)
        return sphericity * self.tau2 / (1 + (self.tau2 / (BLURRED * self.sampling)) ** 2)

    @property
    def _bulk(self) -> float:
        return max(self.dimensions - max(self.n_spikes, 1), 0)

    @cached_property
    def habits(self) -> Floats:
        """Each source's squared place on the leading axis, less noise, but no farther than honest ones go.

        That end is set by medians, or a bloc would move it.
        """
        places = self.cloud @ self.axes[:, 0]
        between = min(excess_variance(places, self.noise, self.weights), self.values[0] - self.sampling)
        return np.clip(places**2 - self.noise, 0, HABITS_END**2 * between)

    def _covariance(self) -> Callable[[Floats], Floats]:
        """Its product with columns. To form it takes one pass over the cloud, where Lanczos takes many."""
        cloud, weights = self.cloud, self.weights[:, None]
        if not isinstance(cloud, np.ndarray) or cloud.shape[1] > np.clip(len(cloud), DENSE, WIDEST_FORMED):
            return lambda vectors: cloud.T @ (weights * (cloud @ vectors))
        return partial(np.matmul, gram(cloud, self.weights))

    def directions(self, suspects: Floats | None) -> Iterator[Direction]:
        """The leading axes, or the direction that best tells the suspects from the trusted."""
        if suspects is None:
            for axis in self.axes.T[
                : np.clip(
                    self.n_spikes + (self.regularity < 0.5), 1, min(MOST_DIRECTIONS, round(self.dimensions))
                )
            ]:
                yield self.searched(axis, self.cloud @ axis, self.dimensions)
        elif suspects @ self.search_size > 0:
            yield from self._contrast(suspects * self.search_size / (suspects @ self.search_size))

    def searched(self, vector: Floats, deviation: Floats, dimensions: float) -> Direction:
        """A direction, with what the others say about it."""
        return Direction(vector, deviation, dimensions, self.regularity, self.known_tau2)

    def tau2_along(self, vector: Floats) -> float:
        """The honest variance beyond sampling along a vector of length 1."""
        spiked = self.axes[:, : self.n_spikes].T @ vector
        return self.tau2 + float(spiked**2 @ (self.values - self.sampling - self.tau2))

    def distances(self) -> Floats:
        """Each source's squared Mahalanobis distance, given its size, as if it had not shaped the axes.

        Honest sources may have long tails along the spikes. So, as under a multivariate Student's
        distribution, one that is far out along them is expected to be far out in every direction. Only
        the root of that allowance is made, or no distance along them could ever be too great.
        """
        along = self.cloud @ self.axes[:, : self.n_spikes]
        np.square(along, out=along)
        leverage = np.minimum(self.weights * (along @ (1 / self.values)), 0.9)
        rest, spiked = np.maximum(self.squares - along @ np.ones(self.n_spikes), 0), np.empty(len(along))
        for rows in row_blocks(*along.shape):
            spiked[rows] = (along[rows] / (self.noise[rows, None] + self.values - self.sampling)).sum(axis=1)
        spiked /= 1 - leverage
        scale = np.sqrt(np.maximum((HEAVY + spiked) / (HEAVY + self.n_spikes), 1))
        return (spiked + ratio(rest, self.noise + self.tau2 + self.doubt)) / scale

    def slack(self, cells: Cells) -> Floats:
        """How many times too small `distances` may be, since it is generous to large sources."""
        least = self.noise * ratio(cells.capped, cells.n_rows) + max(self.tau2 - self.doubt, 0)
        return ratio(self.noise + self.tau2 + self.doubt, least)

    def _count_spikes(self, values: Floats, trace: float) -> tuple[int, float]:
        """How many axes stand out from those after them, and the variance that the rest share."""
        for taken, value in enumerate(values):
            left = self.dimensions - taken
            rest = max((trace - value) / max(left - 1, 0.5), self.sampling)
            if left < 1.5 or value <= noise_edge(left, self.count) * rest:
                return taken, max(trace / max(left, 1), self.sampling)
            trace -= value
        return len(values), max(trace / (self.dimensions - len(values)), self.sampling)

    @property
    def _shrink(self) -> Floats:
        """The part of each spike's variance that the bulk does not share."""
        return 1 - (self.sampling + self.tau2) / self.values

    @cached_property
    def _shrunk_squares(self) -> Floats:
        return self.squares - (self.cloud @ self.axes[:, : self.n_spikes]) ** 2 @ self._shrink

    def _contrast(self, shares: Floats) -> Iterator[Direction]:
        """Fisher's discriminant, with each source measured along the direction that the others give."""
        axes, shift = self.axes[:, : self.n_spikes], self.cloud.T @ shares
        vector = shift - axes @ (self._shrink * (shift @ axes))
        if length := np.linalg.norm(vector):
            # A source's gap is from a centre that it helped to set, which shortens it.
            shortening = np.maximum(1 - 2 * self.weights + self.weights @ self.weights, 1 / 2)
            own_part = (shares - self.weights) * self._shrunk_squares / shortening
            own_part -= self.weights @ own_part
            yield Direction(vector / length, (self.cloud @ vector - own_part) / length, 1)


def _longest(n_sources: float, dimensions: float) -> float:
    """The greatest squared radius that counts in full, over the usual one.

    In a wide cloud, such as that of many rare categories, a longer one would make an axis by itself: that is
    the threshold of Baik, Ben Arous and Péché. In a narrow one, honest radii vary far more than that.
    """
    return min(1 + np.sqrt(n_sources / dimensions) + NARROW / dimensions, CLIP**2)


def distance_statistic(
    distances: Floats, freedom: Floats, describe: Describe, slack: Floats | float = 1
) -> Statistic:
    """Chi-squared distances, made normal by their cube root. Zero ``freedom`` means no evidence.

    This finds sources that each err in their own way, and forgeries that vary less than sampling allows.
    """
    variance = ratio(2 / 9, freedom)
    distances = np.maximum(distances, np.minimum(distances * slack, freedom))

    def explain(sources: Ints) -> list[Reason]:
        return [
            reason.adding(f"(overall distance {distance:.3g}, against {usual:.3g} for an honest source)")
            if distance > usual
            else Reason(f"too regular for a sample: overall distance {distance:.3g}, against {usual:.3g}")
            for reason, distance, usual in zip(
                describe(sources), distances[sources], freedom[sources], strict=True
            )
        ]

    deviation = np.cbrt(ratio(distances, freedom)) - 1 + variance
    error = np.where(freedom > 0, np.sqrt(variance), np.inf)
    return Statistic("the overall distance from the other sources", deviation, error, explain, rough=True)
