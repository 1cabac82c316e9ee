"""The filtering loop: find a direction of disagreement, lower the trust of those apart, and repeat."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tamis._model.account import account, refuse_disagreement
from tamis._model.arrays import Floats
from tamis._model.audit import Audit
from tamis._model.cells import Cells
from tamis._model.judge import Judge
from tamis._model.outcome import DIVIDED, Group, Outcome
from tamis._model.rules import Rules
from tamis._model.statistic import Finder, Statistic

MOST_ROUNDS = 60  # each removes at least one group, so this many distinct blocs can be found
MATERIAL = 0.05  # of the variance along a statistic
SURE = 0.9  # no later statistic could make a much cleaner cut
TOO_CLOSE = 0.9  # a side this large beside the other is no minority to accuse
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
        outcome.rival = _large_side(outcome, rules.admitted(cells) - outcome.trust)
    return account(outcome, judge.find, cells, rules)


def _to_majority(judge: Judge, cells: Cells, start: Outcome) -> Outcome | None:
    """The filtered sources, or None if they are many cohorts and what is left would be just one of them."""
    # The half that must remain gives way to the honest sources that overlap a large bloc, if there is one.
    outcome = _filter(judge, cells, Outcome(start.doubt, start.trusted, TOO_CLOSE * start.least))
    leaders = np.minimum(outcome.trust, 1 - outcome.rival[1]) if outcome.rival else outcome.trust
    has_bloc = any(2 * group.sum() >= start.least for _, group in outcome.groups)
    if outcome.bounded or (outcome.groups and leaders.sum() < (outcome.least if has_bloc else start.least)):
        return None
    if outcome.trust.sum() < start.least:
        outcome = _filter(judge, cells, Outcome(start.doubt, start.trusted, start.least))
    # Reaching a half makes a split, which says more than that the bound was met.
    return replace(outcome, least=start.least, bounded=False)


def _as_single_rows(find: Finder, cells: Cells) -> Finder:
    """Among cohorts, a source's rows all tell the same thing, so it is odd only where one row would be."""
    widening = np.sqrt(np.maximum(cells.capped, 1))
    return lambda trust, suspects: (replace(f, error=f.error * widening) for f in find(trust, suspects))


@dataclass(frozen=True)
class Cut:
    """What one statistic would remove. Arrays have an entry for every source."""

    statistic: Statistic
    tails: list[Floats]  # each source's chance of being bad, above the majority and below it
    distance: Floats  # from the majority, in honest deviations
    rival: Floats | None = None  # its membership of a side that is as large as the majority
    spared: float = 0  # the trust of sources that stand apart, but are not outnumbered in their strata

    @cached_property
    def bad(self) -> Floats:
        return self.tails[0] + self.tails[1]

    def certainty(self, trust: Floats) -> float:
        """How sure the removal is on average, or 0 if it would hardly change the next search."""
        loss = np.maximum(trust - 1 + self.bad, 0)
        is_material = loss.max() > 0.5 and loss @ np.minimum(self.distance, 1e6) ** 2 > MATERIAL * trust.sum()
        return float(loss @ self.bad / loss.sum()) if is_material else 0


def _filter(judge: Judge, cells: Cells, outcome: Outcome) -> Outcome:
    """Each round makes the surest cut and searches afresh, since a bloc blurs every other statistic too."""
    for _ in range(MOST_ROUNDS):
        statistics, cuts, trust = [], [], outcome.trust
        for statistic in judge.find(trust, None) if trust.sum() > 2 else ():
            statistics.append(statistic)
            if cut := _cut(statistic, judge, cells, outcome):
                cuts.append(cut)
                if cut.certainty(trust) > SURE:
                    break
        surest = max(cuts, key=lambda cut: cut.certainty(trust), default=None)
        if surest and surest.certainty(trust):
            _apply(surest, outcome)
        elif not (judge.identical and cuts and _trimmed(statistics, judge, outcome)):
            for cut in cuts:
                _apply(cut, outcome)
            if any(cut.spared > 1 for cut in cuts):
                outcome.doubts.append(DIVIDED)
            outcome.statistics = statistics
            return outcome
        if outcome.bounded:
            return outcome
    outcome.doubts.append("New groups kept standing apart, so one model may not fit these sources.")
    return outcome


def _cut(statistic: Statistic, judge: Judge, cells: Cells, outcome: Outcome) -> Cut | None:
    if not (judged := judge(statistic, outcome.trust)):
        return None
    clearest, found = judged
    rival = outcome.trust * found.cluster if found.tied > 0.5 else None
    if rival is not None:
        refuse_disagreement(cells.ids, judge.anchors, rival > 0.5, clearest)
    apart = [found.bad * (sign * found.scores > 0) for sign in (1, -1)]
    tails = [_outnumbered(bad, clearest, cells, outcome) * ~outcome.trusted for bad in apart]
    spared = outcome.trust @ (found.bad * ~outcome.trusted - tails[0] - tails[1])
    return Cut(clearest, tails, np.abs(found.scores), rival, float(spared))


def _apply(cut: Cut, outcome: Outcome) -> None:
    if cut.rival is not None:
        outcome.rival = cut.statistic, cut.rival
    loss = outcome.lower(cut.bad, cut.distance)
    outcome.groups += [
        (cut.statistic, group) for tail in cut.tails if (group := loss * (tail > 0)).sum() > 0.5
    ]


def _trimmed(statistics: list[Statistic], judge: Judge, outcome: Outcome) -> bool:
    """Trims along the first direction in which sampling does not explain the variance, if there is one."""
    return any(outcome.lower(*judge.trim(statistic, outcome.trust)).any() for statistic in statistics)


def _outnumbered(bad: Floats, statistic: Statistic, cells: Cells, outcome: Outcome) -> Floats:
    """Spares a group where it is its stratum's majority, or holds the stratum's trusted sources.

    In a small stratum one bad source moves its peers' mean, so that they all stand out the other way.
    """
    if cells.strata is None or len(cells.strata) == 1:
        return bad
    share, trust, vouchers = cells.local_share, outcome.trust, 1.0 * outcome.trusted
    # Beside a gross source, its one peer has nothing to be measured against, and so contests nothing.
    contested = share(trust * np.isfinite(statistic.error), trust) > 0.5 + 1e-9
    outnumbered = ~contested | (share(trust * (bad > 0.5), trust) < 0.5 - 1e-9)
    return bad * np.where(share(vouchers, vouchers) > 0, share(vouchers * bad, vouchers) < 0.5, outnumbered)


def _large_side(outcome: Outcome, lost: Floats) -> Group | None:
    """Those who were set apart, if they are nearly as many as the sources that are left."""
    if not outcome.groups or lost.sum() < TOO_CLOSE * outcome.trust.sum():
        return None
    return max(outcome.groups, key=lambda group: group[1].sum())[0], lost
