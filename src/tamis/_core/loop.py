"""The filtering loop: find a direction of disagreement, lower the trust of those apart, and repeat."""

from dataclasses import replace

import numpy as np

from tamis._core.account import account, refuse_disagreement
from tamis._core.arrays import Floats
from tamis._core.audit import Audit
from tamis._core.cells import Cells
from tamis._core.finding import Finder, Finding
from tamis._core.judge import Judge
from tamis._core.outcome import Group, Outcome
from tamis._core.rules import Rules

MOST_ROUNDS = 60  # each removes at least one group, so this many distinct blocs can be found
TOO_CLOSE = 0.9  # a camp this large beside the other is no minority to accuse
NEARLY_ALL = 0.9  # of the sources; trusted ones mark the majority only if they share strata with so many
COHORTS = (
    "The sources form many groups, none a majority, so the groups were kept. "
    "Strata or a few trusted sources would help."
)


def sift(find: Finder, cells: Cells, rules: Rules) -> Audit:
    """Filters the sources with a problem's finder, and accounts for each of them.

    With identical honest sources this is the filter of Jain and Orlitsky (ICML 2020, Algorithm 2), with
    the noise edge in place of its constants and deletion from the outside in. Otherwise trust is the
    posterior of `model`.
    """
    start = Outcome.start(cells, rules)
    vouched_for = cells.local_share(1.0 * start.trusted, np.ones(cells.n_sources))[cells.n_rows > 0] > 0
    judge = Judge(find, start.trusted & (vouched_for.mean() > NEARLY_ALL), rules.identical)
    if rules.is_bounded or rules.identical or start.trusted.any():
        outcome = _filter(judge, cells, start)
    elif not (outcome := _to_majority(judge, cells, start)):
        judge = replace(judge, find=_as_single_rows(find, cells))
        outcome = _to_majority(judge, cells, start) or start
        outcome.doubts.append(COHORTS)
    if not (outcome.rival or outcome.trusted.any() or outcome.bounded):
        outcome.rival = _large_camp(outcome, rules.admitted(cells) - outcome.trust)
    return account(outcome, judge.find, cells, rules)


def _to_majority(judge: Judge, cells: Cells, start: Outcome) -> Outcome | None:
    """The filtered sources, or None if they are many cohorts and what is left would be just one of them."""
    # The half that must remain gives way to the honest sources that overlap a large bloc.
    outcome = _filter(judge, cells, Outcome(start.doubt, start.trusted, TOO_CLOSE * start.least))
    leaders = np.minimum(outcome.trust, 1 - outcome.rival[1]) if outcome.rival else outcome.trust
    if outcome.bounded or (outcome.groups and leaders.sum() < outcome.least):
        return None
    if outcome.trust.sum() < start.least:
        outcome = _filter(judge, cells, Outcome(start.doubt, start.trusted, start.least))
    # Reaching a half makes a split, which says more than that the bound was met.
    return replace(outcome, least=start.least, bounded=False)


def _as_single_rows(find: Finder, cells: Cells) -> Finder:
    """Among cohorts, a source's rows all tell the same thing, so it is odd only where one row would be."""
    widening = np.sqrt(np.maximum(cells.capped, 1))
    return lambda trust, suspects: (replace(f, error=f.error * widening) for f in find(trust, suspects))


def _filter(judge: Judge, cells: Cells, outcome: Outcome) -> Outcome:
    """Searches afresh whenever a source falls from favour, until none does or no more may be removed."""
    for _ in range(MOST_ROUNDS):
        findings = []
        for finding in judge.find(outcome.trust, None) if outcome.trust.sum() > 2 else ():
            findings.append(finding)
            if _weigh(finding, judge, cells, outcome).max() > 0.5 or outcome.bounded:
                break
        else:
            outcome.findings = findings
            return outcome
        if outcome.bounded:
            return outcome
    outcome.doubts.append("New groups kept standing apart, so one model may not fit these sources.")
    return outcome


def _weigh(finding: Finding, judge: Judge, cells: Cells, outcome: Outcome) -> Floats:
    """Lowers trust as one statistic warrants, and returns the loss."""
    trust = outcome.trust
    if not (judged := judge(finding, trust)):
        return np.zeros(len(trust))
    clearest, found = judged
    refuse_disagreement(cells.ids, judge.anchors, (found.cluster > 0.5) & (found.tied > 0.5), clearest)
    if found.tied > 0.5:
        outcome.rival = clearest, trust * found.cluster
    sides = [_outnumbered(found.bad * (side * found.scores > 0), clearest, cells, outcome) for side in (1, -1)]
    loss = outcome.lower(np.sum(sides, axis=0), np.abs(found.scores))
    if max(finding.dimensions, finding.pursued) > 1 or finding.is_mark:
        clearest = replace(clearest, dimensions=max(clearest.dimensions, 2))
    outcome.groups += [(clearest, group) for side in sides if (group := loss * (side > 0)).sum() > 0.5]
    if judge.identical and loss.max() <= 0.5:
        loss = outcome.lower(judge.trim(finding, outcome.trust), np.abs(found.scores))
    return loss


def _outnumbered(bad: Floats, finding: Finding, cells: Cells, outcome: Outcome) -> Floats:
    """Spares a group where it is its stratum's majority, or holds the stratum's trusted sources.

    In a small stratum one bad source moves its peers' mean, so that they all stand out on the other side.
    """
    if cells.strata is None or len(cells.strata) == 1:
        return bad
    share, trust, vouchers = cells.local_share, outcome.trust, 1.0 * outcome.trusted
    # Beside a gross source, its one peer has nothing to be measured against, and so contests nothing.
    contested = share(trust * np.isfinite(finding.error), trust) > 0.5 + 1e-9
    outnumbered = ~contested | (share(trust * (bad > 0.5), trust) < 0.5 - 1e-9)
    return bad * np.where(share(vouchers, vouchers) > 0, share(vouchers * bad, vouchers) < 0.5, outnumbered)


def _large_camp(outcome: Outcome, lost: Floats) -> Group | None:
    """Those who were set apart, if they are nearly as many as the sources that are left."""
    if not outcome.groups or lost.sum() < TOO_CLOSE * outcome.trust.sum():
        return None
    return max(outcome.groups, key=lambda group: group[1].sum())[0], lost
