"""The filtering loop: find a direction of disagreement, lower the trust of those apart, and repeat."""

from dataclasses import replace

import numpy as np

from tamis._core.account import account
from tamis._core.arrays import Floats
from tamis._core.audit import Audit
from tamis._core.band import Reading
from tamis._core.cells import Cells
from tamis._core.finding import Finder
from tamis._core.judge import NEGLIGIBLE, Cut, Judge
from tamis._core.outcome import Group, Outcome
from tamis._core.rules import Rules

MOST_ROUNDS = 60  # each removes at least one group, so this many distinct blocs can be found
NO_MAJORITY = 0.46  # a remnant this small was no majority with a few honest stragglers
TOO_CLOSE = 0.9  # a camp this large beside the other is no minority to accuse
COHORTS = (
    "The sources form many groups, none a majority, so the groups were kept. "
    "Strata or a few trusted sources would help."
)


def sift(find: Finder, cells: Cells, rules: Rules) -> Audit:
    """Filters the sources with a problem's finder, and accounts for each of them.

    With identical honest sources this is the filter of Jain and Orlitsky (ICML 2020, Algorithm 2), with
    the noise edge in place of its constants and deletion from the outside in. Otherwise a direction is
    cut only where its shape shows a group apart: see `camps`.
    """
    outcome = Outcome.start(cells, rules)
    judge = Judge.of(find, cells, outcome.trusted, rules.identical)
    if rules.is_bounded or rules.identical or outcome.trusted.any():
        _filter(judge, outcome)
    elif majority := _filter_to_majority(judge, outcome):
        outcome = majority
    else:
        judge = replace(judge, find=_as_single_rows(find, cells))
        outcome = _filter_to_majority(judge, outcome) or outcome
        outcome.doubts.append(COHORTS)
    if not (outcome.rival or outcome.trusted.any() or outcome.bounded):
        outcome.rival = _large_camp(outcome, rules.admitted(cells) - outcome.trust)
    return account(outcome, judge.find, cells, rules)


def _filter_to_majority(judge: Judge, start: Outcome) -> Outcome | None:
    """The filtered sources, or None if they are many cohorts and what is left would be just one of them."""

    def down_to(least: float) -> Outcome:
        _filter(judge, outcome := Outcome(start.trust, start.trusted, least))
        return outcome

    floor = NO_MAJORITY * start.trust.sum()
    outcome = down_to(floor)
    leaders = np.minimum(outcome.trust, 1 - outcome.rival[1]) if outcome.rival else outcome.trust
    if outcome.bounded or (outcome.groups and leaders.sum() < floor):
        return None
    if outcome.trust.sum() < start.least:
        outcome = down_to(start.least)
    # Reaching a half makes a split, which says more than that the bound was met.
    return replace(outcome, least=start.least, bounded=False)


def _as_single_rows(find: Finder, cells: Cells) -> Finder:
    """Among cohorts, a source's rows all tell the same thing, so it is odd only where one row would be."""
    widening = np.sqrt(np.maximum(cells.capped, 1))
    return lambda trust, suspects: (replace(f, error=f.error * widening) for f in find(trust, suspects))


def _filter(judge: Judge, outcome: Outcome) -> None:
    """Cuts until no direction shows a group apart, or no more may be removed."""
    for _ in range(MOST_ROUNDS):
        cut = _next_cut(judge, outcome) if outcome.trust.sum() > 2 else None
        if not (cut and _apply(cut, outcome)):
            return
    outcome.doubts.append("New groups kept standing apart, so one model may not fit these sources.")


def _next_cut(judge: Judge, outcome: Outcome) -> Cut | None:
    """The first finding that sets anyone apart. If none does, the audit reuses their readings."""
    readings = []
    for finding in judge.find(outcome.trust, None):
        readings.append(Reading(finding, outcome.trust, judge.identical))
        if cut := judge.cut(readings[-1], outcome.trust):
            return cut
    outcome.readings = readings
    return None


def _apply(cut: Cut, outcome: Outcome) -> bool:
    """Lowers trust as far as the bound allows, and says whether to go on."""
    outside = cut.outside * ~outcome.trusted
    if cut.sureness < 1:
        outcome.rival = cut.finding, outcome.trust * outside
        outcome.lower(outcome.rival[1] * cut.sureness, cut.distance)
        return False
    clear = np.abs(outside - 0.5) > 0.5 - NEGLIGIBLE
    taken = outcome.lower(outcome.trust * np.where(clear, np.rint(outside), outside), cut.distance)
    outcome.groups += [(cut.finding, taken * group) for group in cut.groups if taken @ group > 0.5]
    return bool(taken.any()) and not outcome.bounded


def _large_camp(outcome: Outcome, lost: Floats) -> Group | None:
    """Those who were set apart, if they are nearly as many as the sources that are left."""
    if not outcome.groups or lost.sum() < TOO_CLOSE * outcome.trust.sum():
        return None
    return max(outcome.groups, key=lambda group: group[1].sum())[0], lost
