"""Who counts in the consensus: rings go first, then the unskilled, then the shared model's outliers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from tamis._model.arrays import Floats, Mask, quantiles
from tamis._model.audit import Audit, Verdict, inconclusive
from tamis._model.cells import Cells
from tamis._model.loop import sift
from tamis._model.outcome import Outcome
from tamis._model.rules import Rules
from tamis._model.statistic import Statistic
from tamis._model.verdict import FEWEST_SOURCES, conclude
from tamis._statistics.raters.account import Test, audit_of, flags, of_audit, of_ring, of_skill
from tamis._statistics.raters.consensus import Consensus, Skill, capped_weights
from tamis._statistics.raters.rings import LEANING, Ring, Search
from tamis._tables.answers import Answers

Model = TypeVar("Model", bound=Consensus)
Fitter = Callable[[Answers, Floats, Mask], Model]  # from the answers, each rater's trust, and who is trusted

MOST_RINGS = 12
BEST = 0.9  # the quantile of skill that stands for the best raters
DISPUTED = "A ring's opponents may be the real one. Enough gold items or trusted raters would decide."


@dataclass(frozen=True)
class Panel(Generic[Model]):
    """The raters, judged, and the consensus of those who remain."""

    consensus: Model
    audit: Audit
    skill: Floats
    rings: list[Ring]
    sound: float  # the skill of a sound rater
    fitter: Fitter[Model]

    def screen(self, new: Answers, rules: Rules) -> Audit:
        """Audits new raters, who have no say in the consensus that they are measured against."""
        old, answers = len(self.audit), self.consensus.answers.join(new)
        padding = 0, new.n_raters
        trust, trusted = np.pad(self.audit.trust, padding), np.pad(self.audit.trusted, padding)
        newcomers = np.pad(new.sizes > 0, (old, 0))
        consensus = self.fitter(answers, trust, trusted)
        # The fitted rings are searched for again, so that a lone newcomer can be seen to belong to one.
        present, tests = np.pad(self.audit.judged, padding) + 1.0 * newcomers, []
        kept = np.pad(self.audit.trust == 1, padding)
        while len(tests) < MOST_RINGS and (
            ring := Search(consensus, trust, present, kept, rules.identical).ring()
        ):
            tests.append(of_ring(ring))
            present = present * (1 - ring.member)
        skill = consensus.skill()
        tests.append(of_skill(skill, self.sound, answers))
        tests = [test.of(slice(old, None)) for test in tests]
        flagged = flags(tests, newcomers[old:], rules.alpha)
        note = f"{flagged.sum():,} of {new.n_raters:,} new sources flagged against the fitted ones."
        verdict = Verdict.FILTERED if flagged.any() else Verdict.CONSISTENT
        audit = audit_of(tests, new.cells, 1.0 * (newcomers[old:] & ~flagged), flagged, verdict, note)
        if np.isnan(skill.value[old:]).all():
            return inconclusive(
                audit, "The new raters share too few items with the fitted ones to be judged."
            )
        if self.audit.verdict in (Verdict.SPLIT, Verdict.INCONCLUSIVE):
            return inconclusive(
                audit, f"{note} The fit itself is {self.audit.verdict}, so the others are not cleared."
            )
        return audit


@dataclass(frozen=True)
class PanelFit(Generic[Model]):
    """What the fits of labels and of ratings share."""

    panel: Panel[Model]

    @property
    def audit(self) -> Audit:
        return self.panel.audit

    @property
    def answers(self) -> Answers:
        return self.panel.consensus.answers

    def screen(self, new: Answers, rules: Rules) -> Audit:
        return self.panel.screen(new, rules)


def judged(answers: Answers, rules: Rules, fitter: Fitter[Model]) -> Panel[Model]:
    """Fits the consensus, and takes trust from the raters who should have no part in it."""
    cells, admitted = answers.cells, rules.admitted(answers.cells)
    answers, outcome = answers.only(admitted), Outcome.start(cells, rules)
    consensus, rings = fitter(answers, outcome.trust, outcome.trusted), []
    can_compare = admitted.sum() >= FEWEST_SOURCES
    for _ in range(MOST_RINGS if can_compare else 0):
        trust = outcome.trust
        search = Search(consensus, trust, trust, outcome.trusted, rules.identical)
        if outcome.bounded or not (ring := search.ring()):
            break
        # A much looser group may have been just this one's opponents, so it must be found again without it.
        rings = [*(other for other in rings if 2 * other.tightness > ring.tightness), ring]
        outcome = _without(rings, cells, rules)
        consensus = consensus.refit(outcome.trust)

    skill = consensus.skill()
    sound = _sound(skill, capped_weights(answers, outcome.trust) * answers.sizes)
    tests = [*map(of_ring, rings), of_skill(skill, sound, answers)]
    accusable = admitted & ~outcome.trusted & can_compare
    if not rules.is_bounded:
        outcome.least = 1  # the skilled are often a minority, and need no majority to be known
    _lower(outcome, tests, flags(tests, accusable, rules.alpha))
    consensus = _refitted(consensus, outcome.trust)
    statistics = list(consensus.statistics())
    if statistics and (outcome.trust > 0.5).sum() >= FEWEST_SOURCES:
        shared = _sifted(statistics, cells, outcome.trust > 0.5, rules)
        tests.append(of_audit(shared))
        outcome.doubts += [shared.note] * (shared.verdict == Verdict.SPLIT)
        outcome.lower(shared.judged * (1 - shared.doubt) * ~shared.contested, shared.score)
    flagged = flags(tests, accusable, rules.alpha)
    _lower(outcome, tests, flagged)
    flagged &= outcome.trust == 0
    consensus = _refitted(consensus, outcome.trust)
    outcome.doubts += _unlinked(skill, admitted)
    verdict, note = conclude(outcome, flagged, None, cells, rules)
    audit = audit_of(tests, cells, outcome.trust, flagged, verdict, note, rules.overrides(cells.ids)[1])
    audit = replace(
        audit, doubt=outcome.doubt, trusted=outcome.trusted, blocs=tuple(ring.member for ring in rings)
    )
    return Panel(consensus, audit, np.clip(np.nan_to_num(skill.value), -1, 1), rings, sound, fitter)


def _without(rings: list[Ring], cells: Cells, rules: Rules) -> Outcome:
    outcome = Outcome.start(cells, rules)
    for ring in rings:
        if ring.is_disputed:
            outcome.doubts += [DISPUTED] * (DISPUTED not in outcome.doubts)
        elif ring.testimony > LEANING and not rules.is_bounded:
            outcome.least = 1  # no majority need remain
        outcome.lower(1 - outcome.trust + ring.member, ring.evidence)
    return outcome


def _refitted(consensus: Model, trust: Floats) -> Model:
    return consensus if (trust == consensus.trust).all() else consensus.refit(trust)


def _lower(outcome: Outcome, tests: list[Test], flagged: Mask) -> None:
    outcome.lower(1.0 * flagged, np.max([np.nan_to_num(test.score) for test in tests], axis=0))


def _sound(skill: Skill, weights: Floats) -> float:
    """The skill of a sound rater, or what the best raters surely have if the task is too hard for that."""
    weights = np.nan_to_num(weights / (1 + (skill.error / skill.sound) ** 2))
    if not weights.any():
        return 0.0
    return float(
        np.clip(quantiles(np.nan_to_num(skill.value - skill.error), weights, [BEST])[0], 0, skill.sound)
    )


def _sifted(statistics: list[Statistic], cells: Cells, left: Mask, rules: Rules) -> Audit:
    """The shared model's account of the raters who are left."""

    def find(trust: Floats, suspects: Floats | None) -> Iterator[Statistic]:
        return iter(statistics if suspects is None else ())

    return sift(find, cells, replace(rules, exclude=cells.ids[~left], heterogeneity="auto"))


def _unlinked(skill: Skill, admitted: Mask) -> list[str]:
    """A sentence if most raters cannot be compared."""
    alone = np.isnan(skill.value[admitted])
    if alone.mean() <= 0.5:
        return []
    return [
        f"{alone.sum():,} of {len(alone):,} raters cannot be judged: too few of their items have a second "
        "rater, or those items are all alike."
    ]
