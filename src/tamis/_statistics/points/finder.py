"""The statistics of points: distances, single columns, and the widest or least normal directions."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from tamis._model.arrays import QUARTILE, Floats, Mask, median, ratio
from tamis._model.statistic import Statistic
from tamis._statistics.points.geometry import Points
from tamis._statistics.points.pursuit import Sphere, evenly, kurtosis, skew
from tamis._statistics.search.latest import Latest
from tamis._statistics.search.shape import least_normal, regularity
from tamis._statistics.search.whitening import gram

LANDMARKS = 256  # points that crowding is measured against; enough to show copies in 3% of the rows
AXES = 3  # principal axes tried in each round
POINTS_PER_DIMENSION = 10  # with fewer, some direction sets almost any handful of points apart
ALIKE = 0.1  # distances that differ by this share are alike, however many columns make them precise
DRAWN_IN = 4  # times nearer at most, so that an error code beside a heap stays far
DIRECTION = "the position along a mix of columns"


class PointFinder:
    """A `Finder`. A point has no sampling error, so the step between a column's levels stands in for it.

    ``averaged`` marks points that are means of more rows than most, and so may honestly crowd the centre.
    """

    def __init__(self, points: Points, averaged: Mask | bool = False) -> None:
        self.points, self._averaged = points, averaged
        self._candidates: list[Statistic] = []
        self._sphere = Latest[Sphere]()

    def __call__(self, trust: Floats, suspects: Floats | None) -> Iterator[Statistic]:
        if suspects is not None:
            yield self._towards(trust, suspects)
            return
        points = self.points
        if points.coordinates.shape[1] == 1:
            yield self._column(0, 0)
            return
        regular, axes = self._principal(trust)
        yield self._distance("the distance from the centre", self._radii, trust, regular)
        yield self._statistic(
            "the nearness to other sources", self._crowding, 2 * ALIKE, trust, one_sided=True
        )
        yield from self._pending()  # left from the last search; they often show the next bloc
        for j in least_normal(points.coordinates, trust) if points.columns else ():
            yield self._column(j, regular)
        yield from axes
        if sphere := self.sphere(trust):
            yield self._distance("the Mahalanobis distance", sphere.held_out_radii(), trust, regular)
            for contrast in (skew, kurtosis):
                self._candidates = [
                    self._statistic(DIRECTION, x, 0, trust, pursued=sphere.dimensions, regularity=regular)
                    for x in sphere.pursue(contrast)
                ]
                yield from self._pending()

    def prune(self, trust: Floats, suspects: Floats | None) -> Iterator[Statistic]:
        """The first step alone, as a finder: the distance from the columns' medians."""
        radii = np.linalg.norm(self.points.coordinates, axis=1)
        yield self._distance("the distance from the centre", radii, trust)

    def sphere(self, trust: Floats) -> Sphere | None:
        """The smooth columns whitened, if there are enough points to do that."""
        points, smooth = self.points, self.points.smooth
        if not POINTS_PER_DIMENSION < POINTS_PER_DIMENSION * smooth.sum() <= trust.sum():
            return None
        sphere = self._sphere.at(
            trust, lambda trust: Sphere(points.coordinates[:, smooth], trust, points.finest)
        )
        return sphere if sphere.dimensions else None

    def _pending(self) -> Iterator[Statistic]:
        while self._candidates:
            yield self._candidates.pop()

    def _statistic(self, label: str, x: Floats, error: float, trust: Floats, **traits: Any) -> Statistic:
        gaps = x - median(x, trust)
        spread = max(median(np.abs(gaps), trust) / QUARTILE, error) or 1
        errors = np.full(len(x), max(error, spread / 100))
        return Statistic(
            label, gaps, errors, self.points.describer(label, gaps / spread), rough=True, **traits
        )

    def _distance(self, label: str, radii: Floats, trust: Floats, regular: float = 0) -> Statistic:
        """The cube root of a chi-squared distance is close to normal."""
        steps = float(np.max(self.points.steps))
        usual = max(median(radii, trust), steps, 1e-9)
        return self._statistic(
            label,
            np.cbrt(radii / usual) ** 2,
            max(ALIKE, steps / usual / 2),
            trust,
            among=len(self.points.steps),
            one_sided=True,
            regularity=regular,
        )

    def _column(self, j: int, regular: float) -> Statistic:
        points = self.points
        name = points.columns[j] if points.columns else DIRECTION
        x, reference = points.coordinates[:, j], 1.0 * points.reference
        return self._statistic(
            name, x, points.steps[j], reference, among=len(points.steps), regularity=regular
        )

    @cached_property
    def _mixable(self) -> Floats:
        """The coordinates, with those beside a heap drawn in.

        A few such values say little of their tail, and only their column's own test allows for that.
        """
        coordinates, reference = self.points.coordinates, self.points.reference
        is_heaped = np.mean(coordinates[reference] == 0, axis=0) > 1 / 2
        mixable, heaped = coordinates.copy(), coordinates[:, is_heaped]
        sizes = np.abs(heaped)
        mixable[:, is_heaped] = np.copysign(np.maximum(np.arcsinh(sizes), sizes / DRAWN_IN), heaped)
        return mixable

    @cached_property
    def _radii(self) -> Floats:
        return np.linalg.norm(self._mixable, axis=1)

    @cached_property
    def _crowding(self) -> Floats:
        """Falls with the distance that takes in enough points to move the mean half a standard error."""
        coordinates, squares = self._mixable, self._radii**2
        marks = evenly(self._radii, np.flatnonzero(self.points.reference), LANDMARKS)
        rank, distances = int(np.ceil(np.sqrt(len(marks)) / 2)) - 1, np.empty(len(squares))
        for part in np.array_split(np.arange(len(squares)), len(squares) // 512 + 1):
            between = squares[marks] - 2 * coordinates[part] @ coordinates[marks].T
            own = np.flatnonzero((marks >= part[0]) & (marks <= part[-1]))
            between[marks[own] - part[0], own] = np.inf
            between.partition(rank, axis=1)
            distances[part] = between[:, rank]
        distances = 1 + np.sqrt(np.clip(distances + squares, 0, 1e100) + np.sum(self.points.steps**2))
        nearness = np.log(np.median(distances[self.points.reference]) / distances)
        return np.where(self._averaged, 0, np.maximum(nearness, -2 * ALIKE))

    def _principal(self, trust: Floats) -> tuple[float, list[Statistic]]:
        """The regularity of the columns beside the leading axis, and the statistics along the leading axes.

        Honest points vary at least as much there as along the narrowest.
        """
        points = self.points
        weights = trust / np.maximum(ratio(self._radii, 2 * median(self._radii, trust)), 1) ** 2
        centred = self._mixable - weights @ self._mixable / weights.sum()
        variances, axes = np.linalg.eigh(gram(centred, weights / trust.sum()))
        # Chance lowers the narrowest variance to the lower edge of the Marchenko-Pastur law.
        edge = max(1 - np.sqrt(len(variances) / trust.sum()), 0.5) ** 2
        least = np.clip(variances[0] / edge, 0, np.median(variances[:-1])) * (len(variances) > 2 * AXES)
        rest = centred - np.outer(centred @ axes[:, -1], axes[:, -1])
        regular = regularity(rest, weights) if points.columns else 0
        return regular, [
            self._statistic(
                DIRECTION,
                centred @ axis,
                np.sqrt(max(least, axis**2 @ points.steps**2)),
                trust,
                dimensions=len(axis),
                regularity=regular,
            )
            for axis in axes.T[: -AXES - 1 : -1]
        ]

    def _towards(self, trust: Floats, suspects: Floats) -> Statistic:
        """Each point's place along the suspects' mean shift, which it has had no part in choosing."""
        points, sphere = self.points, self.sphere(trust)
        if whitened := sphere and points.smooth.all() and sphere.dimensions == len(points.smooth):
            centred = sphere.white
        else:
            centred = self._mixable - trust @ self._mixable / trust.sum()
        shares = suspects / suspects.sum()
        shift = shares @ centred
        own = (shares - trust / trust.sum()) * np.einsum("ij,ij->i", centred, centred)
        length = np.linalg.norm(shift) or 1
        error = 0 if whitened else float(np.linalg.norm(shift * points.steps) / length)
        label = points.columns[0] if points.columns and len(shift) == 1 else DIRECTION
        return self._statistic(label, (centred @ shift - own) / length, error, trust)
