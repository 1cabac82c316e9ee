"""The finder for points: what to measure, and when a measurement is evidence."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from tamis._core.arrays import QUARTILE, Floats, Mask, mostly_trusted, quantiles
from tamis._core.band import noise_edge
from tamis._core.evidence import FALSE_ALARMS
from tamis._core.finding import Finding
from tamis._methods.points.gaps import ABOVE, BELOW, NARROWEST, Limits, honest_range, tamed
from tamis._methods.points.geometry import Points, centre_and_spread, standardise
from tamis._methods.points.overlap import (
    DECISIVE,
    HANDFUL,
    Overlap,
    by_chance,
    fit_overlap,
    fit_smear,
    is_lopsided,
    skew_score,
)
from tamis._methods.points.pursuit import Sphere, evenly, kurtosis, skew

LANDMARKS = 256  # points that crowding is measured against; enough to show copies in 3% of the rows
AXES = 4  # principal axes tried in each round
DIRECTIONS = 40  # about how many are tried in all; they share one false-alarm rate
POINTS_PER_DIMENSION = 10  # with fewer, some direction sets almost any handful of points apart
PATIENCE = 3  # skews that no bloc explains, after which the points are plainly not symmetric
COPY = 2  # times nearer than usual; a point with no noise at all is only the root of 2 nearer to the others
ROUGH_UNITS = 1.1  # the error in the columns' spreads widens a flat spectrum by up to this factor
PAIRED = 2000  # points in the test of symmetry, which looks at every pair
CROWDING = "the distance to the nearest sources"
DIRECTION = "the position along a mix of columns"


class PointFinder:
    """A `Finder` that cuts at gaps and, if ``symmetric``, takes a skew that a bloc explains for that bloc.

    ``averaged`` marks points that are means of more rows than most, and so may honestly crowd the centre.
    """

    def __init__(self, points: Points, symmetric: bool = False, averaged: Mask | bool = False) -> None:
        self.points, self.symmetric, self._averaged = points, symmetric, averaged
        self.unexplained, self._used_symmetry = 0, False  # skews in the last search that no bloc explains
        self._leads: list[tuple[Floats, Sphere]] = []
        self._sphere: Sphere | None = None
        self._broken_columns: dict[str, tuple[Floats, Limits]] = {}

    def __call__(self, trust: Floats, suspects: Floats | None) -> Iterator[Finding]:
        if suspects is not None:
            yield from self._towards(trust, suspects)
            return
        yield from self.prune(trust, None)
        for name, (x, limits) in {CROWDING: self._crowding, **self._broken_columns}.items():
            yield tamed(self.points, name, x, trust, limits)
        yield from self._follow_leads(trust)  # left from the last search; they often show the next bloc
        for x in self._principal(trust).T:
            yield from self._at_gap(x, trust)
        if sphere := self.sphere(trust):
            yield from self.pursue(sphere, trust)
        yield from self._columns(trust)

    def prune(self, trust: Floats, suspects: Floats | None) -> Iterator[Finding]:
        """The first step alone, as a finder: the distance from the columns' medians."""
        yield tamed(self.points, "the distance from the centre", self._radii, trust, self._reach)

    def pursue(self, sphere: Sphere, trust: Floats) -> Iterator[Finding]:
        """The searches that need whitened points."""
        radii = np.sqrt(sphere.squares) / QUARTILE
        limits = honest_range(radii[self.points.reference], FALSE_ALARMS / 4, ABOVE)
        yield tamed(self.points, "the Mahalanobis distance", radii, trust, limits)
        self.unexplained = 0
        yield from self._spike(sphere, trust)
        for contrast in (skew, kurtosis):
            places = sorted(sphere.pursue(contrast), key=lambda x: skew_score(x / sphere.scales, trust))
            self._leads = [(x, sphere) for x in places]
            yield from self._follow_leads(trust)

    def misjudged(self, trust: Floats) -> bool:
        """Whether symmetry was relied on, although the points that are left refute it."""
        if not self._used_symmetry:
            return False
        sphere = self.sphere(trust)
        return self.unexplained > 0 or not sphere or is_lopsided(*sphere.sample(PAIRED)[:2])

    def sphere(self, trust: Floats) -> Sphere | None:
        """The smooth columns whitened, if there are enough points to do that."""
        smooth = self.points.smooth
        if not 0 < POINTS_PER_DIMENSION * smooth.sum() <= trust.sum():
            return None
        if self._sphere is None or not np.array_equal(self._sphere.trust, trust):
            self._sphere = Sphere(self.points.coordinates[:, smooth], trust)
        return self._sphere if self._sphere.dimensions else None

    @cached_property
    def _radii(self) -> Floats:
        return np.linalg.norm(self.points.coordinates, axis=1)

    @cached_property
    def _reach(self) -> Limits:
        return honest_range(self._radii[self.points.reference], FALSE_ALARMS / 2, ABOVE)

    @cached_property
    def _crowding(self) -> tuple[Floats, Limits]:
        """Rises with the distance that takes in enough points to move the mean half a standard error."""
        coordinates, squares = self.points.coordinates, self._radii**2
        marks = evenly(self._radii, np.flatnonzero(self.points.reference), LANDMARKS)
        rank, distances = int(np.ceil(np.sqrt(len(marks)) / 2)) - 1, np.empty(len(squares))
        for part in np.array_split(np.arange(len(squares)), len(squares) // 4096 + 1):
            between = squares[marks] - 2 * coordinates[part] @ coordinates[marks].T
            between[part[:, None] == marks] = np.inf
            distances[part] = np.partition(between, rank, axis=1)[:, rank]
        distances = 1 + np.sqrt(np.clip(distances + squares, 0, 1e100))
        usual = np.median(distances[self.points.reference])
        nearness = np.where(self._averaged, 1, usual / distances)
        # Honest nearness has a Pareto tail, whose index is the dimension.
        x, copy = usual * (1 - nearness), usual * (1 - COPY)
        limits = honest_range(x[self.points.reference], FALSE_ALARMS / 2, BELOW)
        return x, Limits((min(limits.doubt[0], copy), np.inf), (min(limits.proof[0], copy), np.inf))

    def _principal(self, trust: Floats) -> Floats:
        """Each point's place along the trusted points' loudest axes."""
        centred = self.points.coordinates - trust @ self.points.coordinates / trust.sum()
        weighed = centred * np.sqrt(trust)[:, None]
        return centred @ np.linalg.eigh(weighed.T @ weighed)[1][:, : -AXES - 1 : -1]

    def _columns(self, trust: Floats) -> Iterator[Finding]:
        """Each column with a gap. Its limits are kept, so that those who were cut off stay beyond them."""
        points, kept = self.points, mostly_trusted(trust)
        at_stake = (trust > 0) | ~points.reference  # newcomers have no trust yet
        for name, x in zip(points.columns, np.ascontiguousarray(points.coordinates.T), strict=False):
            if name not in self._broken_columns and np.abs(x).max() >= NARROWEST:
                limits = honest_range(x[kept], FALSE_ALARMS / 2 / len(points.columns))
                if limits.doubts(x[at_stake]).any():
                    self._broken_columns[name] = x, limits
                    yield tamed(points, name, x, trust, limits, float(limits.proves(x[kept]).any()))

    def _follow_leads(self, trust: Floats) -> Iterator[Finding]:
        while self._leads:
            x, sphere = self._leads.pop()
            if self.symmetric and self.unexplained < PATIENCE:
                yield from self._explain_skew(x, sphere, trust)
            yield from self._at_gap(standardise(x, *centre_and_spread(x[trust > 0, None])), trust)

    def _explain_skew(self, x: Floats, sphere: Sphere, trust: Floats) -> Iterator[Finding]:
        scales, chance = sphere.scales_beside(x), by_chance(sphere.dimensions)
        if skew_score(x / scales, trust) > chance:
            for fit in (fit_overlap, fit_smear):
                if (overlap := fit(x, scales, trust)).is_decisive(sphere.dimensions):
                    yield self.overlapping(overlap, trust)
            self.unexplained += int(overlap.gain > chance**2 / 2)  # reached only if the loop cut nothing

    def _spike(self, sphere: Sphere, trust: Floats) -> Iterator[Finding]:
        """The spectral filter proper: one loud axis, whose majority is as quiet as all the other axes."""
        (top, *rest), x = sphere.variances, sphere.white[:, 0]
        if not self.symmetric or len(rest) < AXES:
            return
        quiet = noise_edge(sphere.dimensions, trust.sum()) * np.mean(rest)
        if top > quiet > rest[0] / ROUGH_UNITS and skew_score(x / sphere.scales, trust) > by_chance(1):
            overlap = fit_overlap(x, sphere.scales_beside(x), trust)
            if overlap.spread**2 * top < quiet and overlap.evidence > -DECISIVE:
                yield self.overlapping(overlap, trust)

    def overlapping(self, overlap: Overlap, trust: Floats, label: str = DIRECTION) -> Finding:
        """A finding on which the overlap's majority is pure noise, so that the loop weighs down the rest."""
        self._used_symmetry, x, honest = True, overlap.places, trust * overlap.majority
        edges = _edges(x, honest)
        finding = tamed(
            self.points, label, x, honest, Limits(edges, edges), label == DIRECTION, overlap.scales
        )
        return replace(finding, background=0.0, minority=1 - overlap.majority)

    def _at_gap(self, x: Floats, trust: Floats) -> Iterator[Finding]:
        if len(kept := x[trust > 0.5]) > 2:
            limits = honest_range(kept, FALSE_ALARMS / DIRECTIONS)
            # A direction aimed at a few long rows sets them apart; such rows are the radii's to judge.
            if limits.doubts(kept).sum() > min(HANDFUL, len(kept) / 100):
                # Only a proven bloc is looked at again along its own direction, where it may be flagged.
                yield tamed(self.points, DIRECTION, x, trust, limits, float(limits.proves(kept).any()))

    def _towards(self, trust: Floats, suspects: Floats) -> Iterator[Finding]:
        """The suspects' direction among the whitened columns, and among all columns as they are."""
        sphere, views = self.sphere(trust), []
        if sphere:
            x = _contrast(sphere.white, trust, suspects)
            views.append((x, sphere.scales_beside(x)))
        if not (sphere and self.points.smooth.all()):
            centred = self.points.coordinates - trust @ self.points.coordinates / trust.sum()
            views.append((_contrast(centred, trust, suspects), 1.0))
        for x, scales in views:
            places = x / scales
            ends = -np.inf, max(_edges(places, trust)[1], np.average(places, weights=suspects) / 2)
            yield tamed(self.points, DIRECTION, places, trust, Limits(ends, ends), 1, scales)


def _contrast(centred: Floats, trust: Floats, suspects: Floats) -> Floats:
    """Each point's place along the suspects' mean shift, which it has had no part in choosing."""
    shares = suspects / suspects.sum()
    shift = shares @ centred
    own = (shares - trust / trust.sum()) * np.einsum("ij,ij->i", centred, centred)
    return (centred @ shift - own) / (np.linalg.norm(shift) or 1)


def _edges(x: Floats, weights: Floats) -> tuple[float, float]:
    """The ends beyond which less than half a point's weight lies."""
    tail = min(0.5 / weights.sum(), 0.5)
    low, high = quantiles(x, weights, [tail, 1 - tail])
    return low, high
