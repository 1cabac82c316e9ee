"""The flexible model that labels are judged against. It is not the user's, whose overfit could hide bad labels."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from tamis._core.arrays import Floats, Ints
from tamis._estimators.inputs import LEAF_ROWS, View
from tamis._methods.labelling.gradients import MOST_CLASSES, Forecast

LEAST_CHANCE = 1e-3  # shared among the classes: no label is impossible
TEMPERATURES = np.geomspace(0.05, 1.5, 20)  # factors on the log odds, from next to no signal to some underfit
# Few and small trees, as every row must pass through them; at this rate they take up all but 0.01% of a step.
BOOSTING = {
    "max_iter": 25,
    "learning_rate": 0.3,
    "max_leaf_nodes": 12,
    "max_bins": 63,
    "l2_regularization": 3,
}


class _Learner:
    """A logistic model, and boosted trees over the features and its scores."""

    def __init__(self, view: View, labels: Ints, weights: Floats, log_rates: Floats) -> None:
        self.log_rates, self.classes, self.trees = log_rates, np.unique(labels), None
        if len(self.classes) < 2:
            return
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # a rough fit will do
            self.linear = LogisticRegression().fit(view.scaled, labels, sample_weight=weights)
        if len(labels) >= 4 * LEAF_ROWS and len(log_rates) <= MOST_CLASSES:
            self.trees = HistGradientBoostingClassifier(
                min_samples_leaf=LEAF_ROWS, early_stopping=False, **BOOSTING
            )
            self.trees.fit(np.hstack([view.features, self._linear(view)]), labels, sample_weight=weights)

    def scores(self, view: View, rows: Ints, boosted: bool) -> Floats:
        """Classes by rows: log odds beyond the base rates, which are all that is known of a class never seen."""
        scores = np.zeros((len(self.log_rates), len(rows)))
        if len(self.classes) < 2 or not len(rows):
            return scores
        raw = self._linear(view)[rows]
        if boosted and self.trees is not None:
            raw = self.trees.decision_function(np.hstack([view.features[rows], raw])).reshape(len(rows), -1)
        raw, usual = np.hstack([-raw, raw]) / 2 if raw.shape[1] == 1 else raw, self.log_rates[self.classes]
        scores[self.classes] = (raw - usual + usual.mean()).T
        return scores

    def _linear(self, view: View) -> Floats:
        return view.scaled @ self.linear.coef_.T + self.linear.intercept_


@dataclass(frozen=True)
class Reference:
    """Two learners, each fitted to half of the rows, so that no row is judged by a model that has seen it."""

    learners: list[_Learner]
    log_rates: Floats
    boosted: bool
    temperature: float

    @classmethod
    def fit(cls, view: View, labels: Ints, n_classes: int, weights: Floats) -> Self:
        """The trees and the temperature are chosen by how well each half predicts the other."""
        rates = np.bincount(labels, weights, n_classes) + 0.5
        log_rates, options = np.log(rates / rates.sum()), []
        learners = [
            _Learner(view.take(rows), labels[rows], weights[rows], log_rates) for rows in _halves(view)
        ]
        for boosted in (False, True):
            scores = _crossed(learners, view, boosted)
            for temperature in TEMPERATURES:
                logs = log_softmax(log_rates[:, None] + temperature * scores, axis=0)
                options.append((-weights @ logs[labels, np.arange(len(labels))], boosted, temperature))
        return cls(learners, log_rates, *min(options)[1:])

    def forecast(self, view: View) -> Forecast:
        scores = self.temperature * _crossed(self.learners, view, self.boosted)
        chances = (1 - LEAST_CHANCE) * softmax(self.log_rates[:, None] + scores, axis=0)
        return Forecast(chances + LEAST_CHANCE / len(chances), view.features, view.region, view.region_names)


def _halves(view: View) -> list[Ints]:
    return [np.flatnonzero(view.half), np.flatnonzero(~view.half)]


def _crossed(learners: list[_Learner], view: View, boosted: bool) -> Floats:
    scores = np.empty((len(learners[0].log_rates), len(view.half)))
    for learner, rows in zip(learners, reversed(_halves(view)), strict=True):
        scores[:, rows] = learner.scores(view, rows, boosted)
    return scores
