"""The filtering loop: find a direction of disagreement, lower the trust of those apart, and repeat."""

from dataclasses import dataclass, replace

import numpy as np

from tamis._core.arrays import Floats, Mask, median, quantiles
from tamis._core.audit import Audit
from tamis._core.band import Reading, noise_edge
from tamis._core.camps import Camps, find_camps
from tamis._core.cells import Cells
from tamis._core.errors import InputError
from tamis._core.evidence import FALSE_ALARMS, USUAL_TESTS
from tamis._core.finding import Finder, Finding
from tamis._core.rules import Rules
from tamis._core.verdict import Outcome, account, refuse_disagreement

MOST_ROUNDS = 60  # each removes at least one group, so this many distinct blocs can be found
SHARPENINGS = 3  # of a direction towards a lead; it settles on a bloc in two or three
NO_MAJORITY = 1 / 3  # a remnant this small was no majority with a few honest stragglers
NEGLIGIBLE = 1e-3  # a membership under this is rounded away, so that clear cases get exactly 0 or 1


@dataclass(frozen=True)
class _Cut:
    """What one finding would remove. Arrays have an entry for every source."""

    finding: Finding
    groups: list[Floats]  # each source's membership of each group that stands apart
    distance: Floats  # from the majority; the farthest go first when not all may
    sureness: float = 1


def sift(find: Finder, cells: Cells, rules: Rules) -> Audit:
    """Filters the sources with a problem's finder, and accounts for each of them.

    With identical honest sources this is the filter of Jain and Orlitsky (ICML 2020, Algorithm 2), with
    the noise edge in place of its constants and deletion from the outside in. Otherwise a direction is
    cut only where its shape shows a group apart: see `camps`.
    """
    trusted, excluded = rules.overrides(cells.ids)
    trust = 1.0 * ((cells.n_rows > 0) & ~excluded)
    if not trust.any():
        raise InputError("Every source with rows is excluded. Leave at least one in.")
    # Trusted sources vouch for their camp even against a majority, unless the user has set a lower bound.
    lifted = trusted.any() and rules.max_bad_share == 0.5
    least = 2 if lifted else (1 - rules.max_bad_share) * trust.sum()
    judge = _Judge(find, cells, trusted, rules.identical)
    outcome = _filter(judge, Outcome(trust, trusted, excluded, least))
    if outcome.bounded and rules.max_bad_share == 0.5 and not (lifted or rules.identical):
        # If peeling would go on and on, the sources are many cohorts and the remnant is just one of them.
        deeper = Outcome(outcome.trust, trusted, excluded, least=NO_MAJORITY * trust.sum())
        if _filter(judge, deeper).bounded:
            outcome = Outcome(trust, trusted, excluded, least, cohorts=True)
    return account(outcome, find, cells, rules)


def _filter(judge: "_Judge", outcome: Outcome) -> Outcome:
    """Cuts until no direction shows a group apart, or no more may be removed."""
    for _ in range(MOST_ROUNDS if outcome.trust.sum() > 2 else 0):
        outcome.readings = []
        for finding in judge.find(outcome.trust, None):
            outcome.readings.append(reading := Reading(finding, outcome.trust, judge.identical))
            if cut := judge.cut(reading, outcome.trust):
                break
        else:
            return outcome
        if not _apply(cut, outcome):
            return outcome
    outcome.settled = outcome.trust.sum() <= 2
    return outcome


def _apply(cut: _Cut, outcome: Outcome) -> bool:
    """Lowers trust as far as the bound allows, and says whether to go on."""
    outcome.readings = []
    outside = np.clip(np.sum(cut.groups, axis=0), 0, 1) * ~outcome.trusted
    if cut.sureness < 1:
        outcome.tie = cut.finding, outcome.trust * outside
        outcome.trust = outcome.trust - outcome.within_bound(outcome.tie[1] * cut.sureness, cut.distance)
        return False
    loss = outcome.trust * np.where(np.abs(outside - 0.5) > 0.5 - NEGLIGIBLE, np.rint(outside), outside)
    taken = outcome.within_bound(loss, cut.distance)
    outcome.groups += [(cut.finding, taken * group) for group in cut.groups if taken @ group > 0.5]
    outcome.trust = outcome.trust - taken
    return bool(taken.any()) and not outcome.bounded


@dataclass(frozen=True)
class _Judge:
    find: Finder
    cells: Cells
    trusted: Mask
    identical: bool

    def cut(
        self, reading: Reading, trust: Floats, looks: int = SHARPENINGS, pursued: bool = False
    ) -> _Cut | None:
        """Who stands apart along this direction, or along a sharper one that it leads to."""
        if not reading.usable:
            return None
        finding, trusted = reading.finding, self.trusted[reading.known]
        if finding.minority is not None and not self.trusted.any():
            distance = reading.spread_out(np.abs(reading.deviation) / np.sqrt(reading.noise), 0)
            return _Cut(finding, [finding.minority], distance) if trust @ finding.minority > 0.5 else None
        far, band = reading.outliers(FALSE_ALARMS / USUAL_TESTS / trust.sum(), self.trusted)
        gap, rest = reading.deviation - band.centre, reading.trust * (~far | trusted)
        groups, sureness = [1.0 * (far & ~trusted & (side * gap > 0)) for side in (1, -1)], 1.0
        if reading.is_loud(rest):
            camps = find_camps(reading, rest, trusted, pursued)
            if camps and looks and (sharper := self._sharpen(reading, camps, trust)):
                if cut := self.cut(
                    sharper, trust, 0 if camps.apart else looks - 1, pursued or not camps.apart
                ):
                    return cut
                if (
                    reading.searched > trust.sum()
                ):  # so many directions always hold a gap; this one did not last
                    camps = None
            if camps and camps.apart:
                self._check_trusted(reading, camps)
                groups, sureness = [*groups, *(camps.minorities * ~far)], camps.sureness
            elif reading.identical and not reading.sharpened:
                groups += _trim(reading, rest, trusted)
        groups = [
            reading.spread_out(group, 0) for group in groups if reading.trust @ (group * ~trusted) > 0.5
        ]
        distance = reading.spread_out(np.abs(gap) / np.sqrt(reading.noise + band.excess), 0)
        return _Cut(reading.finding, groups, distance, sureness) if groups else None

    def _sharpen(self, reading: Reading, camps: Camps, trust: Floats) -> Reading | None:
        """The direction that best tells the largest minority from the others."""
        suspects = trust * reading.spread_out(
            camps.minorities[np.argmax(camps.minorities @ reading.trust)], 0
        )
        # With many dimensions to choose from, any large lead would find a direction that confirms it.
        largest = 1 if camps.apart else 0.5 / np.sqrt(1 + reading.searched / trust.sum())
        if reading.finding.dimensions and 2 <= suspects.sum() <= min(largest * trust.sum(), trust.sum() - 2):
            for finding in self.find(trust - suspects, suspects):
                # Other directions look quieter without the suspects than they are, so the first look stands.
                return Reading(
                    replace(finding, background=reading.finding.background), trust, self.identical, reading
                )
        return None

    def _check_trusted(self, reading: Reading, camps: Camps) -> None:
        outside = reading.spread_out(camps.minorities.sum(axis=0), 0) > 1 - NEGLIGIBLE
        refuse_disagreement(self.cells.ids, self.trusted, outside, reading.finding)


def _trim(reading: Reading, trust: Floats, trusted: Mask) -> list[Floats]:
    """The sources farthest from the median, on either side, without which sampling explains the variance."""
    gap = reading.deviation - median(reading.deviation, trust * trusted if trust @ trusted else trust)
    distance = np.abs(gap) / np.sqrt(reading.noise)
    target = max(noise_edge(reading.searched, trust.sum()) / 2, 1)  # in a vast space even noise is loud
    # At most a fifth at a time, so that the median and the direction can move away from a bloc.
    for limit in quantiles(distance, trust, 1 - np.geomspace(0.002, 0.2, 30)):
        if reading.loudness(trust * (distance <= limit)) <= target:
            break
    far = distance > limit if trust @ (distance > limit) else distance >= limit
    return [1.0 * (far & (trust > 0) & (side * gap > 0)) for side in (1, -1)]
