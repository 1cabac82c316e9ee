"""The filtering loop: find a direction of disagreement, lower the trust of those apart, and repeat."""

from dataclasses import replace

import numpy as np

from tamis._core.audit import Audit
from tamis._core.band import Reading
from tamis._core.cells import Cells
from tamis._core.errors import InputError
from tamis._core.finding import Finder
from tamis._core.judge import NEGLIGIBLE, Cut, Judge
from tamis._core.rules import Rules
from tamis._core.verdict import Outcome, account

MOST_ROUNDS = 60  # each removes at least one group, so this many distinct blocs can be found
NO_MAJORITY = 0.46  # a remnant this small was no majority with a few honest stragglers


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
    # Under the default bound, trusted sources vouch for their camp even against a majority.
    default = rules.max_bad_share == 0.5
    least = (
        max(float(trust @ trusted), 1)
        if default and trusted.any()
        else (1 - rules.max_bad_share) * trust.sum()
    )
    judge = Judge.of(find, cells, trusted, rules.identical)
    start = Outcome(trust, trusted, excluded, least)
    seeks_majority = default and not (trusted.any() or rules.identical)
    outcome = _filter_to_majority(judge, start) if seeks_majority else _filter(judge, start)
    return account(outcome, find, cells, rules)


def _filter_to_majority(judge: Judge, start: Outcome) -> Outcome:
    """Filters, unless the sources are many cohorts and what is left would be just one of them."""
    floor = NO_MAJORITY * start.trust.sum()
    outcome = _filter(judge, replace(start, least=floor, groups=[]))
    leaders = np.minimum(outcome.trust, 1 - outcome.tie[1]).sum() if outcome.tie else outcome.trust.sum()
    if outcome.bounded or (outcome.groups and leaders < floor):
        return replace(start, cohorts=True)
    return (
        replace(outcome, least=start.least) if outcome.trust.sum() >= start.least else _filter(judge, start)
    )


def _filter(judge: Judge, outcome: Outcome) -> Outcome:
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


def _apply(cut: Cut, outcome: Outcome) -> bool:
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
