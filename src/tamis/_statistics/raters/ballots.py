"""Labels, indexed for sums by item and by rater. Arrays have a row per true class, so that rows are long."""

from functools import cached_property

import numpy as np
from scipy import sparse

from tamis._model.arrays import Floats, ratio, sums_by
from tamis._statistics.raters.consensus import PRIOR_ITEMS, capped_weights
from tamis._tables.answers import Answers

PRIOR_COUNT = 6  # the weight of the prior on each row of a confusion matrix, in answers
MOST_SKILL = 0.99  # in a prior, so that no error is ever impossible
IMPOSSIBLE = -200  # the log chance of any class but the gold one


class Ballots:
    """A *cell* is a rater and a label, so a confusion matrix for every rater is classes by cells."""

    def __init__(self, answers: Answers) -> None:
        assert answers.classes is not None
        self.answers, self.k = answers, len(answers.classes)
        self.cell = answers.rater * self.k + answers.value
        starts = np.searchsorted(answers.item, np.arange(answers.n_items + 1))
        shape = answers.n_items, answers.n_raters * self.k
        self.matrix = sparse.csr_array((answers.share, self.cell, starts), shape)  # items by cells
        self._split = np.flatnonzero(answers.share < 1)
        # An answer says nothing of its rater unless something else bears on the item.
        self.is_checked = (answers.votes > 1.5) | np.isfinite(answers.gold)
        self._gold_items = np.flatnonzero(np.isfinite(answers.gold))

    @cached_property
    def rates(self) -> Floats:
        """Labels by raters: how often each is given."""
        given = self.tallied(np.ones((1, self.answers.n_items))).reshape(-1, self.k).T
        return ratio(given, self.answers.sizes)

    def by_item(self, table: Floats) -> Floats:
        """Sums over each item's answers, of numbers by cell."""
        return np.ascontiguousarray((self.matrix @ table.T).T)

    def tallied(self, chances: Floats) -> Floats:
        """Sums over each cell's answers, of numbers by item."""
        return np.asarray(self.matrix.T @ chances.T).T

    def by_cell(self, values: Floats) -> Floats:
        """Sums over each cell's answers, of numbers by answer."""
        values = self.shared(values)
        return np.array([sums_by(self.cell, row, self.matrix.shape[1]) for row in values])

    def shared(self, values: Floats) -> Floats:
        """Numbers by answer, each times its share of a vote."""
        return values * self.answers.share if len(self._split) else values

    def inverse(self, logs: Floats) -> Floats:
        """By answer, the factor that takes it out of a product to which its cell gave these logarithms."""
        factors = np.exp(-logs).take(self.cell, axis=1)
        factors[:, self._split] **= self.answers.share[self._split]
        return factors

    def for_cells(self, weights: Floats) -> Floats:
        """From a number per rater."""
        return np.repeat(weights, self.k)

    def votes(self, trust: Floats) -> Floats:
        """Classes by items: the weight of the raters who gave each label."""
        answers = self.answers
        place = answers.value * answers.n_items + answers.item
        return sums_by(place, self.shared(trust[answers.rater]), self.k * answers.n_items).reshape(self.k, -1)

    def departures(self, expected: Floats) -> sparse.csc_array:
        """Raters by (label, item): whether the rater gave that label, less its chance of doing so."""
        answers, starts = self.answers, self.matrix.indptr.astype(np.int64)
        gaps = -expected
        gaps[answers.value, np.arange(len(answers.value))] += 1
        starts = np.append(starts[:-1] + starts[-1] * np.arange(self.k)[:, None], starts[-1] * self.k)
        shape = answers.n_raters, self.k * answers.n_items
        return sparse.csc_array((self.shared(gaps).ravel(), np.tile(answers.rater, self.k), starts), shape)

    def normalised(self, logs: Floats) -> Floats:
        """Each item's chance of each class, from logarithms; or else its gold answer."""
        logs[:, self._gold_items] = IMPOSSIBLE
        logs[self.answers.gold[self._gold_items].astype(np.intp), self._gold_items] = 0
        chances = np.exp(np.maximum(logs - logs.max(axis=0), IMPOSSIBLE))
        return chances / chances.sum(axis=0)

    def with_prior(self, counts: Floats, shares: Floats, weights: Floats, concentration: float) -> Floats:
        """Adds to each rater's confusion counts those of a rater who either knows the class or guesses.

        That one has the rater's own accuracy and its own rate of each label, both shrunk towards those of
        the raters with these ``weights``. As far as the ``concentration`` shows them to be more alike than
        that, their pooled matrix takes its place.
        """
        counts, crowd = counts.reshape(self.k, -1, self.k), capped_weights(self.answers, weights) + 1e-12
        given, hits = counts.sum(axis=0), np.einsum("kjk->j", counts)
        sizes = given.sum(axis=1)
        usual_rates = (crowd @ given + 1e-3) / (crowd @ sizes + 1e-3 * self.k)
        rates = (given + PRIOR_ITEMS * usual_rates) / (sizes + PRIOR_ITEMS)[:, None]
        usual_accuracy = (crowd @ hits + 1e-3) / (crowd @ sizes + 1e-3)  # 1, if nothing is checked
        accuracy = (hits + PRIOR_ITEMS * usual_accuracy) / (sizes + PRIOR_ITEMS)
        chance = rates @ shares
        knows = np.clip((accuracy - chance) / np.maximum(1 - chance, 1e-9), 0, MOST_SKILL)[:, None]
        prior = knows * np.eye(self.k)[:, None] + (1 - knows) * rates

        pooled = crowd @ (counts + PRIOR_COUNT * prior / np.count_nonzero(self.answers.sizes))
        pooled /= pooled.sum(axis=1, keepdims=True)
        total = max(concentration, PRIOR_COUNT)
        own = PRIOR_COUNT**2 / total
        return (counts + own * prior + (total - own) * pooled[:, None]).reshape(self.k, -1)

    def confusion(self, counts: Floats) -> Floats:
        """Classes by cells: the chance that the rater gives the label."""
        return counts / np.repeat(self._totals(counts), self.k, axis=1)

    def confusion_without(self, counts: Floats, own: Floats) -> Floats:
        """Classes by answers: the same chance, had the answer not added ``own`` to the counts."""
        own = self.shared(own)
        left = np.maximum(counts.take(self.cell, axis=1) - own, 1e-9)
        return left / (self._totals(counts).take(self.answers.rater, axis=1) - own)

    def _totals(self, counts: Floats) -> Floats:
        return counts.reshape(self.k, -1, self.k) @ np.ones(self.k)
