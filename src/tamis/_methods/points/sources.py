"""Runs the search for points on sources: within strata, and without those that cannot be compared."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from tamis._core.arrays import Floats, Mask
from tamis._core.audit import Audit
from tamis._core.cells import Cells
from tamis._core.finding import Finder, Finding
from tamis._core.loop import sift
from tamis._core.peers import stratum_gaps
from tamis._core.rules import Rules
from tamis._methods.points.finder import PointFinder
from tamis._methods.points.gaps import NARROWEST
from tamis._methods.points.geometry import Points


@dataclass(frozen=True)
class SourcePoints:
    """The sources that have peers, as points."""

    cells: Cells
    known: Mask  # per source, whether it has a point
    gaps: Floats  # per known source, its mean, less its strata's medians if there are strata
    points: Points | None  # None if there is nobody to compare with
    remeasure: Callable[[Mask], Points] | None = None  # the same points, in the units of some of them

    @classmethod
    def of(
        cls, cells: Cells, means: Floats, reference: Mask, name: Callable[[int], str], least: float = 0
    ) -> Self:
        """From each cell's mean. The ``reference`` sources say what is usual; no unit is under ``least``."""
        gaps, shares = stratum_gaps(cells, means, reference)
        known, suffix = cells.total(shares) > 0, ""
        if cells.strata is not None:
            gaps, suffix = cells.total(shares[:, None] * gaps)[known], " less its stratum's median"
        if reference[known].sum() < 2:
            return cls(cells, known, gaps, None)
        # A source of few rows is drawn in towards the centre, so that its noise is a typical source's.
        steadiness, steady = np.sqrt(np.minimum(cells.n_rows[known] / cells.typical, 1))[:, None], gaps
        if (steadiness < 1).any():
            steady = steadiness * gaps + (1 - steadiness) * np.median(gaps[reference[known]], axis=0)
        measure = partial(Points.of_rows, steady, reference[known], lambda j: name(j) + suffix, least)
        return cls(cells, known, gaps, measure(), measure)

    def sift(self, rules: Rules, kind: type[PointFinder] = PointFinder) -> Audit:
        """Filters, and starts afresh if those who were removed had distorted a column's unit.

        Bad rows can do that to a column of few values, whose honest "yes" then looks far out.
        """
        audit = self._sift(rules, kind)
        kept = audit.trust[self.known] > 0.5
        if self.points and self.remeasure and 1 < kept.sum() < self.points.reference.sum():
            points = self.remeasure(kept)
            new, old = points.units, self.points.units
            if np.any((new > NARROWEST * old) | (old > NARROWEST * new)):
                return replace(self, points=points)._sift(rules, kind)
        return audit

    def _sift(self, rules: Rules, kind: type[PointFinder]) -> Audit:
        """As if honest points were symmetric; if what is left refutes that, again at gaps alone."""
        if self.points is not None:
            finder = kind(self.points, True, self._averaged())
            audit = sift(self.lift(finder), self.cells, rules)
            if not finder.misjudged(audit.trust[self.known]):
                return audit
        return sift(self.finder(kind), self.cells, rules)

    def finder(self, kind: type[PointFinder] = PointFinder) -> Finder:
        """The search that assumes no symmetry."""
        return _nothing if self.points is None else self.lift(kind(self.points, False, self._averaged()))

    def pruner(self) -> Finder:
        """The search's first step alone."""
        return _nothing if self.points is None else self.lift(PointFinder(self.points).prune)

    def lift(self, find: Finder) -> Finder:
        """A finder over all sources, from one over those that have a point."""
        known, place = self.known, np.cumsum(self.known) - 1

        def widen(values: Floats, fill: float) -> Floats:
            return np.where(known, values[place], fill)

        def lifted(trust: Floats, suspects: Floats | None) -> Iterator[Finding]:
            if trust @ known < 2 or (suspects is not None and not suspects @ known):
                return
            for found in find(trust[known], None if suspects is None else suspects[known]):
                yield replace(
                    found,
                    deviation=widen(found.deviation, 0),
                    minority=None if found.minority is None else widen(found.minority, 0),
                    error=widen(found.error, np.inf),
                    describe=lambda sources, describe=found.describe: describe(place[sources]),
                )

        return lifted

    def _averaged(self) -> Mask:
        return self.cells.n_rows[self.known] > self.cells.typical


def _nothing(trust: Floats, suspects: Floats | None) -> list[Finding]:
    return []
