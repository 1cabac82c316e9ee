"""The public ways in. Each estimator inherits those that suit its analysis."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.metrics import accuracy_score, r2_score

from tamis._analyses.checks import check_number
from tamis._estimators.docstrings import documented
from tamis._estimators.rows import RowEstimator
from tamis._model import defaults
from tamis._model.arrays import Floats, Labels, Mask
from tamis._model.audit import Audit
from tamis._model.errors import InputError
from tamis._model.labels import MISSING, encode, unmasked
from tamis._statistics.drill.trials import Drill
from tamis._tables.arrays import NumberedCounts, number_column, per_row
from tamis._tables.roles import Roles


class ValueEstimator(RowEstimator):
    """Takes values, with no target."""

    @documented
    def fit(
        self, X: Any, y: None = None, *, sources: Any = None, counts: Any = None, strata: Any = None
    ) -> Self:
        """Filters the sources of these rows, and estimates from the rest.

        Parameters
        ----------
        $values
        $no_target
        $sources
        $counts
        $strata

        $fitted
        """
        return self._fit_arrays(X, None, Roles(source=sources, count=counts, strata=strata))

    @documented
    def fit_frame(
        self,
        frame: Any,
        *,
        source: str,
        value: str | Sequence[str],
        count: str | None = None,
        strata: str | None = None,
    ) -> Self:
        """Fits named columns of a frame, inside its own engine.

        Only per-source summaries leave the engine, and for a density a bounded sample that places its bins.

        Parameters
        ----------
        $frame
        value : str or sequence of str
            The column of values, or for a covariance any number of them.
        $frame_options

        $fitted
        """
        return self._fit_columns(frame, value, None, Roles(source=source, count=count, strata=strata))

    @documented
    def screen(self, X: Any, *, sources: Any = None, counts: Any = None, strata: Any = None) -> Audit:
        """Audits new sources against this fit, which stays as it is.

        Parameters
        ----------
        $values
        $sources
        $counts
        $strata

        $screened
        """
        return self._screen_arrays(X, None, Roles(source=sources, count=counts, strata=strata))


class CategoryEstimator(ValueEstimator):
    """Takes categories, which may come already counted."""

    @documented
    def fit_counts(self, matrix: Any) -> Self:
        """Fits a table of counts.

        Parameters
        ----------
        matrix : {array-like, sparse matrix} of shape (n_sources, n_categories)
            How often each source reports each category. Both are numbered from 0.

        $fitted
        """
        with self._afresh():
            return self._learn(NumberedCounts.from_matrix(unmasked(matrix)))


class TargetEstimator(RowEstimator):
    """Takes features, and a target for each row."""

    @documented
    def fit(self, X: Any, y: Any, *, sources: Any = None, counts: Any = None, strata: Any = None) -> Self:
        """Filters the sources of these rows, and fits the model to the rest.

        Rows with a missing, masked or infinite entry are left out and counted.

        Parameters
        ----------
        $features
        $target
        $sources
        $counts
        $strata

        $fitted
        """
        return self._fit_arrays(X, y, Roles(source=sources, count=counts, strata=strata))

    @documented
    def fit_frame(
        self,
        frame: Any,
        *,
        source: str,
        features: str | Sequence[str],
        target: str,
        count: str | None = None,
        strata: str | None = None,
    ) -> Self:
        """Fits named columns of a frame. Those columns are read whole.

        Parameters
        ----------
        $frame
        features : str or sequence of str
            The columns that predict. One of text, or of a categorical type, is coded against its first level
            in sorted order. Other methods then pick these columns by name from any frame.
        target : str
            The column to predict.
        $frame_options

        $fitted
        """
        return self._fit_columns(frame, features, target, Roles(source=source, count=count, strata=strata))

    @documented
    def screen(self, X: Any, y: Any, *, sources: Any = None, counts: Any = None, strata: Any = None) -> Audit:
        """Audits new sources against this fit, which stays as it is.

        Parameters
        ----------
        $features
        $target
        $sources
        $counts
        $strata

        $screened
        """
        return self._screen_arrays(X, y, Roles(source=sources, count=counts, strata=strata))


class SourceRegressor(RegressorMixin, TargetEstimator):
    """Predicts a number, which is NaN where a feature is missing."""

    predict: Any

    @documented
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The R² of ``predict``, on the rows that a fit would use.

        Parameters
        ----------
        $features
        $target
        $sample_weight

        Returns
        -------
        float
            1 is perfect, and 0 is no better than the mean of ``y``.
        """
        return self._r2(self.predict(X), y, sample_weight)

    def _r2(self, predicted: Floats, y: Any, sample_weight: Any) -> float:
        actual = number_column(per_row(y, "y", len(predicted)), "y")
        usable = np.isfinite(predicted) & np.isfinite(actual)
        weights = _scored_weights(usable, sample_weight)
        return float(r2_score(actual[usable], predicted[usable], sample_weight=weights))


class SourceClassifier(ClassifierMixin, TargetEstimator):
    """Predicts a label."""

    predict: Any

    @documented
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of ``predict``, on the rows that have a label and can be given one.

        Parameters
        ----------
        $features
        $target
        $sample_weight

        Returns
        -------
        float
            The share of those rows that it gets right.
        """
        predicted, possible = self._predict_where_possible(X)
        classes, codes = encode(per_row(y, "y", len(predicted)))
        usable = possible & (codes != MISSING)
        actual = np.array(classes.tolist())[codes[usable]]  # in a plain type, now that no label is None
        weights = _scored_weights(usable, sample_weight)
        return float(accuracy_score(actual, predicted[usable], sample_weight=weights))

    def _predict_where_possible(self, X: Any) -> tuple[Labels, Mask]:
        """A label for every row, and the rows for which it means something."""
        predicted = self.predict(X)
        return predicted, np.ones(len(predicted), dtype=bool)


class Drilled(RowEstimator):
    """For an analysis that has attacks to plant."""

    @documented
    def drill(
        self,
        X: Any,
        y: Any = None,
        *,
        sources: Any,
        counts: Any = None,
        strata: Any = None,
        share: float = defaults.DRILL_SHARE,
    ) -> Drill:
        """Plants attacks of rising strength in a copy of the data, and records what a fit makes of them.

        The estimator lends its settings, and stays as it is.

        Parameters
        ----------
        X : array-like of shape (n_rows,) or (n_rows, n_features)
            The values or the features, as for ``fit``.
        y : array-like of shape (n_rows,), default=None
            The target, for a regressor.
        sources : array-like of shape (n_rows,)
            Where each row came from.
        $counts
        $strata
        share : float, default=0.2
            The share of the sources that attack, strictly between 0 and 0.5.

        Returns
        -------
        Drill
            What was caught, and what bias was left, under each attack at each strength.
        """
        check_number(share, "share", defaults.DRILL_SHARE)
        copy, analysis = clone(self), self._question()
        table = copy._read(X, y, Roles(source=sources, count=counts, strata=strata), reset=True)
        return analysis.drill(analysis.summarise(table), copy._names(), share)[1]


def _scored_weights(usable: Mask, sample_weight: Any) -> Floats | None:
    """The weights of the rows that a score can use."""
    if not usable.any():
        raise InputError("There are no rows to score: each lacks a feature or its target. Fill the gaps.")
    if sample_weight is None:
        return None
    return number_column(per_row(sample_weight, "sample_weight", len(usable)), "sample_weight")[usable]
