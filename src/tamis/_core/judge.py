"""Decides who stands apart along one finding."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tamis._core.arrays import Floats, Labels, Mask, median, quantiles
from tamis._core.band import Reading, noise_edge
from tamis._core.camps import Camps, find_camps
from tamis._core.cells import Cells
from tamis._core.errors import InputError
from tamis._core.evidence import FALSE_ALARMS, USUAL_TESTS
from tamis._core.finding import Finder, Finding
from tamis._core.text import listed

SHARPENINGS = 3  # of a direction towards a lead; it settles on a bloc in two or three
NEARLY_ALL = 0.9  # of the sources; trusted ones mark the centre only if they share strata with so many
NEGLIGIBLE = 1e-3  # a membership under this is rounded away, so that clear cases get exactly 0 or 1


@dataclass(frozen=True)
class Cut:
    """What one finding would remove. Arrays have an entry for every source."""

    finding: Finding
    groups: list[Floats]  # each source's membership of each group that stands apart
    distance: Floats  # from the majority; the farthest go first when not all may
    sureness: float = 1

    @property
    def outside(self) -> Floats:
        """Each source's membership of any of the groups."""
        return np.clip(np.sum(self.groups, axis=0), 0, 1)


@dataclass(frozen=True)
class Judge:
    find: Finder
    cells: Cells
    trusted: Mask
    anchors: Mask  # the trusted sources, if they speak for all strata
    identical: bool

    @classmethod
    def of(cls, find: Finder, cells: Cells, trusted: Mask, identical: bool) -> Self:
        vouched_for = cells.local_share(1.0 * trusted, np.ones(cells.n_sources))[cells.n_rows > 0] > 0
        return cls(find, cells, trusted, trusted & (vouched_for.mean() > NEARLY_ALL), identical)

    def cut(self, reading: Reading, trust: Floats) -> Cut | None:
        """Who stands apart along this direction, or along a sharper one that it leads to."""
        if not reading.usable:
            return None
        if reading.finding.minority is not None and not self.anchors.any():
            distance = reading.spread_out(np.abs(reading.deviation) / np.sqrt(reading.noise), 0)
            return self._worthwhile(Cut(reading.finding, [reading.finding.minority], distance), trust)
        cut = self._look(reading, trust, SHARPENINGS, pursued=False)
        excuses = None if self.identical or self.anchors.any() else reading.finding.excuses
        return None if cut and excuses and excuses(cut.outside) else cut

    def _look(self, reading: Reading, trust: Floats, looks: int, pursued: bool) -> Cut | None:
        """Outliers first, and then any camps among the rest. ``looks`` is how often it may yet sharpen."""
        anchors = self.anchors[reading.known]
        far, band = reading.outliers(FALSE_ALARMS / USUAL_TESTS / trust.sum(), self.anchors)
        far &= ~anchors
        gap, rest = reading.deviation - band.centre, reading.trust * ~far
        groups, sureness = _outlying_groups(reading, far, gap), 1.0
        if reading.is_loud(rest):
            camps = find_camps(reading, rest, anchors, pursued)
            if camps and looks and (sharper := self._sharpen(reading, camps, trust)):
                cut = self._look(sharper, trust, 0 if camps.apart else looks - 1, pursued or not camps.apart)
                if cut and not sharper.skew:  # sharpening can hide a skew that the first look showed
                    cut = self._despite_skew(cut, reading, trust)
                if cut:
                    return cut
                if reading.searched > trust.sum():
                    camps = None  # so many directions always hold some gap, and this one did not last
            if camps and camps.apart:
                outside = reading.spread_out(camps.minorities.sum(axis=0), 0) > 1 - NEGLIGIBLE
                refuse_disagreement(self.cells.ids, self.anchors, outside, reading.finding)
                groups, sureness = [*groups, *(camps.minorities * ~far)], camps.sureness
            elif reading.identical and not reading.sharpened:
                groups += _trim(reading, rest, anchors)
        distance = reading.spread_out(np.abs(gap) / np.sqrt(reading.noise + band.excess), 0)
        groups = [reading.spread_out(group, 0) for group in groups]
        cut = self._worthwhile(Cut(reading.finding, groups, distance, sureness), trust)
        return self._despite_skew(cut, reading, trust)

    def _despite_skew(self, cut: Cut | None, reading: Reading, trust: Floats) -> Cut | None:
        """The cut without the majority's long tail. A bend opens gaps of its own, so it only spares."""
        if not (cut and reading.skew):
            return cut
        apart = reading.spread_out(reading.skew.outside, 0)
        if bent := self._look(reading.bent(reading.skew), trust, looks=0, pursued=False):
            apart = np.maximum(apart, np.rint(bent.outside))
        return self._worthwhile(replace(cut, groups=[group * apart for group in cut.groups]), trust)

    def _sharpen(self, reading: Reading, camps: Camps, trust: Floats) -> Reading | None:
        """The direction that best tells the largest minority from the others."""
        suspects = trust * reading.spread_out(max(camps.minorities, key=reading.trust.__matmul__), 0)
        # With many dimensions to choose from, any large lead would find a direction that confirms it.
        largest = 1 if camps.apart else 0.5 / np.sqrt(1 + reading.searched / trust.sum())
        if reading.finding.dimensions and 2 <= suspects.sum() <= min(largest * trust.sum(), trust.sum() - 2):
            # A mere lead stays in the reference. Else a value that only it holds would seem unheard of.
            for finding in self.find(trust - suspects if camps.apart else trust, suspects):
                # Other directions look quieter without the suspects than they are, so the first look stands.
                finding = replace(finding, background=reading.finding.background)
                return Reading(finding, trust, self.identical, reading)
        return None

    def _worthwhile(self, cut: Cut, trust: Floats) -> Cut | None:
        """The cut without the groups that would remove next to nothing, if any are left."""
        groups = cut.groups if self.cells.strata is None else self._local_minorities(cut, trust)
        groups = [group for group in groups if trust @ (group * ~self.trusted) > 0.5]
        return replace(cut, groups=groups) if groups else None

    def _local_minorities(self, cut: Cut, trust: Floats) -> list[Floats]:
        """Spares a group where it is its stratum's majority, or holds the stratum's trusted sources.

        In a small stratum one bad source moves its peers' mean, so that they all stand out on the other side.
        """
        share, vouchers = self.cells.local_share, 1.0 * self.trusted
        vouched = share(vouchers, vouchers) > 0
        # Beside a gross source, its one peer has nothing to be measured against, and so contests nothing.
        measured = share(trust * np.isfinite(cut.finding.error), trust)
        contested = (measured > 0.5 + NEGLIGIBLE) & (cut.sureness == 1)
        groups = []
        for group in cut.groups:
            outnumbered = ~contested | (share(trust * group, trust) < 0.5 - NEGLIGIBLE)
            groups.append(group * np.where(vouched, share(vouchers * group, vouchers) < 0.5, outnumbered))
        return groups


def refuse_disagreement(ids: Labels, trusted: Mask, apart: Mask, finding: Finding) -> None:
    """Stops if some trusted sources stand apart and others do not."""
    if (trusted & apart).any() and (trusted & ~apart).any():
        raise InputError(
            f"The trusted sources disagree on {finding.label}: {listed(ids[trusted & apart])} against "
            f"{listed(ids[trusted & ~apart])}. Trust only one side, or give strata if both are sound."
        )


def _outlying_groups(reading: Reading, far: Mask, gap: Floats) -> list[Floats]:
    sides = _by_side(far, gap)
    if not reading.may_be_skewed:
        return sides
    # One side at a time: the other may be an honest tail, whose skew shows once these are gone.
    return [max(sides, key=lambda side: (reading.trust * side) @ np.abs(gap))]


def _by_side(far: Mask, gap: Floats) -> list[Floats]:
    return [1.0 * (far & (side * gap > 0)) for side in (1, -1)]


def _trim(reading: Reading, trust: Floats, anchors: Mask) -> list[Floats]:
    """The sources farthest from the median, on either side, without which sampling explains the variance."""
    gap = reading.deviation - median(reading.deviation, trust * anchors if trust @ anchors else trust)
    distance = np.abs(gap) / np.sqrt(reading.noise)
    target = max(noise_edge(reading.searched, trust.sum()) / 2, 1)  # in a vast space even noise is loud
    # At most a fifth at a time, so that the median and the direction can move away from a bloc.
    for limit in quantiles(distance, trust, 1 - np.geomspace(0.002, 0.2, 30)):
        if reading.loudness(trust * (distance <= limit)) <= target:
            break
    far = distance > limit if trust @ (distance > limit) else distance >= limit
    return _by_side(far & (trust > 0), gap)
