"""A ring that colludes on labels.

On an item of class z, the ring is told to give the wrong label h with chance plan[z, h], and is otherwise
told nothing. A member obeys with chance `obedience`, and else answers by its own confusion matrix. Items that
are merely hard mislead everybody alike, so the other raters follow the same instructions at a rate `lure`.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tamis._model.arrays import Floats, Mask, ratio, sums_by
from tamis._model.labels import encode
from tamis._statistics.raters.consensus import capped_weights

if TYPE_CHECKING:
    from tamis._statistics.raters.dawid_skene import DawidSkene

OBEDIENCE = 0.5, 0.98  # a member obeys more often than not, and one lapse does not clear it
FIRST_OBEDIENCE, FIRST_PLAN = 0.9, 0.3


class _Others(NamedTuple):
    """By answer, what all the other answers say. The first two have a row per class."""

    untold: Floats  # the chance of that class and no instruction
    told: Floats  # of that class and an instruction
    matched: Floats  # of an instruction to give this very label


class _Hypothesis:
    """Every rater's confusion matrix under one hypothesis: that it follows instructions at some rate."""

    def __init__(self, consensus: "DawidSkene") -> None:
        self._ballots, self.counts = consensus.ballots, consensus.counts
        self._concentration = consensus.concentration
        self._own, self._is_checked = consensus.counted(), self._ballots.is_checked[consensus.answers.item]

    def predict(self, others: _Others, rate: float, shares: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """By answer: its chance, and the chance of an instruction and that answer if it is ignored."""
        ballots = self._ballots
        confusion = ballots.confusion_without(self.counts, self._own)
        ignoring = confusion * others.told
        own = confusion * others.untold + (1 - rate) * ignoring
        chance = own.sum(axis=0) + rate * others.matched + 1e-300
        self._own = own * (self._is_checked / chance)
        self.counts = ballots.with_prior(ballots.by_cell(self._own), shares, weights, self._concentration)
        return chance, ignoring.sum(axis=0)


class Instructions:
    """A `Collusion` on labels. Classes are learnt from the rest alone, so the ring cannot capture them."""

    def __init__(self, consensus: "DawidSkene", identical: bool) -> None:
        self._consensus, self._identical = consensus, identical
        answers, k = consensus.answers, consensus.ballots.k
        self._wrong = 1 - np.eye(k)
        self.plan, self.obedience, self.lure = self._wrong * FIRST_PLAN / max(k - 1, 1), FIRST_OBEDIENCE, 0.0
        self._as_rest, self._as_member = _Hypothesis(consensus), _Hypothesis(consensus)
        # Raters who do not look at an item cannot be misled by it, so they say little about the lure.
        confusion = consensus.ballots.confusion(consensus.counts).reshape(k, -1, k)
        self._heed = np.maximum(np.einsum("kjk->j", confusion) - 1, 0)
        # Only labels that somebody gave to an item are held as instructions for it, which bounds the memory.
        pairs, self._pair = encode(answers.item * k + answers.value)
        self._pair_item, self._pair_label = np.divmod(pairs, k)
        self._first_pair = np.searchsorted(self._pair_item, np.arange(answers.n_items))

    def step(self, rest: Floats, members: Floats) -> tuple[Floats, Floats]:
        consensus, answers = self._consensus, self._consensus.answers
        consensus.step(rest)
        self._others = others = self._infer(members)
        as_rest, ignored = self._as_rest.predict(others, self.lure, consensus.shares, rest)
        as_member, disobeyed = self._as_member.predict(others, self.obedience, consensus.shares, members)

        weights = capped_weights(answers, members)[answers.rater] / as_member
        obeyed = self.obedience * (weights @ others.matched)
        told = obeyed + (1 - self.obedience) * (weights @ disobeyed)
        self.obedience = float(np.clip(ratio(obeyed, told), *OBEDIENCE))
        if not self._identical:  # Fisher scoring, since EM is slow to leave 0
            score, weights = (
                (others.matched - ignored) / as_rest,
                capped_weights(answers, rest * self._heed)[answers.rater],
            )
            self.lure = float(
                np.clip(self.lure + ratio(weights @ score, weights @ score**2), 0, OBEDIENCE[0])
            )
        return answers.by_rater(np.log(as_rest)), answers.by_rater(np.log(as_member))

    def dissent(self) -> tuple[Mask, Mask]:
        told = self._others.told.sum(axis=0)
        return told > 0.5, self._others.matched > told / 2

    def _infer(self, members: Floats) -> _Others:
        """The joint chances of each item's class and instruction, which also update the plan."""
        consensus, ballots, item = self._consensus, self._consensus.ballots, self._consensus.answers.item
        weights, confusion = ballots.for_cells(members), ballots.confusion(self._as_member.counts)
        # By cell, in logarithms: an answer's chance with no instruction, the factor if there is one, and the
        # further factor if the answer is that instruction.
        unprompted = weights * np.log(confusion)
        prompted = weights[None] * np.log(1 - self.obedience)
        obeying = weights * np.log1p(self.obedience / ((1 - self.obedience) * confusion))

        untold = np.log(consensus.chances) + ballots.by_item(unprompted)
        told = untold + ballots.by_item(prompted)
        by_answer = ballots.shared(obeying.take(ballots.cell, axis=1))
        bonus = np.array([sums_by(self._pair, row) for row in by_answer])
        given = told.take(self._pair_item, axis=1) + bonus + np.log(self.plan + 1e-300)[:, self._pair_label]
        peak = np.maximum(untold.max(axis=0), np.maximum.reduceat(given.max(axis=0), self._first_pair))
        untold = np.exp(untold - peak) * (1 - self.plan.sum(axis=1))[:, None]
        given, base = np.exp(given - peak[self._pair_item]), np.exp(told - peak)
        extra = given * -np.expm1(-bonus)  # over what that instruction would get if nobody had given it
        told = base * self.plan.sum(axis=1)[:, None] + np.add.reduceat(extra, self._first_pair, axis=1)

        seen = np.minimum(ballots.by_item(weights[None])[0], 1) / (untold + told).sum(axis=0)
        tallies = np.array(
            [sums_by(self._pair_label, row, ballots.k) for row in extra * seen[self._pair_item]]
        )
        tallies = (tallies + self.plan * (base @ seen)[:, None] + 0.5 / ballots.k) * self._wrong
        self.plan = tallies / (tallies.sum(axis=1) + untold @ seen + 0.5)[:, None]

        # Each answer is taken out again.
        own = unprompted + consensus.logs
        given = given.take(self._pair, axis=1)
        unmatched = np.maximum(told.take(item, axis=1) - given, 0) * ballots.inverse(own + prompted)
        matched = given * ballots.inverse(own + prompted + obeying)
        untold, told = untold.take(item, axis=1) * ballots.inverse(own), matched + unmatched
        total = (untold + told).sum(axis=0)
        return _Others(untold / total, told / total, matched.sum(axis=0) / total)
