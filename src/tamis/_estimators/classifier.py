"""Any scikit-learn classifier, fitted to the sources whose labels agree."""

import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.base import MetaEstimatorMixin, is_regressor
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from tamis._core.arrays import Floats, Labels, ratio
from tamis._core.errors import InputError
from tamis._core.fit import Fit
from tamis._core.tables import Rows
from tamis._estimators.labelled import SourceClassifier, check_two_classes, classes_of
from tamis._estimators.labels.filter import LabelFilter
from tamis._estimators.labels.inputs import has_gaps
from tamis._estimators.labels.training import (
    MOST_COEFFICIENTS,
    Training,
    is_plain_logistic,
    unless_gaps_are_refused,
    weight_keyword,
)


def _inner_has(method: str) -> Callable[["FilteredClassifier"], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


def _is_logistic(self: "FilteredClassifier") -> bool:
    return is_plain_logistic(self.estimator)


@dataclass(eq=False, repr=False)
class FilteredClassifier(MetaEstimatorMixin, SourceClassifier):
    """Fits a classifier without the sources whose labels, given their inputs, disagree with the majority's.

    Sources that only see other inputs, or other base rates, stay.

    Parameters
    ----------
    estimator : any scikit-learn classifier. Trust goes in as ``sample_weight`` if its ``fit`` names that
        (for a pipeline, its last step's), and otherwise as rows left out.
    max_bad_share : the most trust that may be removed, as a share of the sources. A bound, never a quota.
    heterogeneity : ``"auto"`` learns how much good sources' labelling differs; 0 says that it does not.
    trusted, exclude : ids of sources that are known to be good, and of sources to leave out.

    Attributes
    ----------
    estimator_, pooled_ : the classifier fitted to the trusted sources, and to every row.
    classes_ : the labels that the trusted sources give.
    audit_ : the `Audit` of the sources.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from tamis import simulate
    >>> data = simulate.labels(50, bad_share=0.2, attack="flip")
    >>> model = FilteredClassifier(LogisticRegression()).fit(data.X, data.y, sources=data.sources)
    >>> bool((model.audit_.flagged == data.bad).all())
    True
    """

    estimator: Any

    _may_keep_gaps = True

    def predict(self, X: Any) -> Labels:
        """The inner classifier's labels."""
        predicted = self._ask("predict", X)
        return self._filter.classes[predicted] if self._coded else predicted

    @available_if(_inner_has("predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """The inner classifier's probabilities, in the order of ``classes_``."""
        return self._ask("predict_proba", X)

    @available_if(_inner_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> Floats:
        """The inner classifier's log probabilities, in the order of ``classes_``."""
        return self._ask("predict_log_proba", X)

    @available_if(_inner_has("decision_function"))
    def decision_function(self, X: Any) -> Floats:
        """The inner classifier's scores."""
        return self._ask("decision_function", X)

    @available_if(_is_logistic)
    def confidence_interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """For a logistic model: low and high ends, shaped like ``coef_`` with the intercept appended."""
        return super().confidence_interval(level)

    @available_if(_is_logistic)
    def hidden_bias(self, share: float) -> Floats:
        """For a logistic model: how far this share of unseen bad sources could move each coefficient."""
        return super().hidden_bias(share)

    def _fit_rows(self, X: Any, rows: Rows, named: Any = None) -> Self:
        if is_regressor(self.estimator):
            raise InputError(f"{self.estimator!r} is a regressor. Pass a classifier, or use RobustRegressor.")
        classes, codes, cells, rules = classes_of(rows), rows.values[:, -1], rows.cells, self._rules()
        # scikit-learn takes labels that are all text or all whole numbers; others go in as their codes.
        self._coded = classes.dtype.kind not in "biufU" and set(map(type, classes.tolist())) != {str}
        data = Training(X, X if named is None else named, codes if self._coded else classes[codes], rows)
        # First, so that an estimator that cannot take these rows says so before any time goes on filtering.
        self.pooled_ = data.fit(self.estimator, rows.multiplicity)
        self._filter = LabelFilter.fit(X, rows, classes, rules, self._feature_names())
        self.audit_, self._by_name = self._filter.audit, named is not None
        trust = self.audit_.trust if weight_keyword(self.estimator) else np.rint(self.audit_.trust)
        kept = (trust * ratio(cells.capped, cells.n_rows))[rows.source] * rows.multiplicity
        check_two_classes(rows, kept)
        same = np.array_equal(kept, rows.multiplicity)
        self.estimator_ = self.pooled_ if same else data.fit(self.estimator, kept)
        self.classes_ = classes[self.estimator_.classes_] if self._coded else self.estimator_.classes_
        self._fit = data.coefficients(self.estimator_, self.pooled_, self.audit_, kept)
        return self

    def _fitted(self) -> Fit:
        if (fit := super()._fitted()) is None:
            raise InputError(f"Intervals take at most {MOST_COEFFICIENTS} coefficients. Use fewer features.")
        return fit

    def _ask(self, method: str, X: Any) -> Any:
        check_is_fitted(self)
        numbers = self._matrix(X, reset=False)
        ask = getattr(self.estimator_, method)
        with unless_gaps_are_refused() if has_gaps(numbers) else nullcontext():
            return ask(X if self._by_name else numbers)
        warnings.warn("Missing entries of X were taken as their columns' medians.", UserWarning, stacklevel=3)
        return ask(self._filled(X, numbers))

    def _filled(self, X: Any, numbers: Any) -> Any:
        """For an estimator that refuses NaN. Its fit leaves such rows out, but each here needs an answer."""
        medians = self._filter.inputs.centre[: self.n_features_in_]
        if sparse.issparse(numbers):
            filled = numbers.copy()
            filled.data = np.where(np.isnan(filled.data), medians[filled.indices], filled.data)
            return filled
        filled = np.where(np.isnan(numbers), medians, numbers)
        if self._by_name and (frame := nw.from_native(X, eager_only=True, pass_through=True)) is not X:
            return nw.from_numpy(filled, schema=frame.columns, backend=frame.implementation).to_native()
        return filled

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags.sparse, tags.input_tags.allow_nan = inner.input_tags.sparse, True
        if inner.classifier_tags:
            tags.classifier_tags = replace(inner.classifier_tags, multi_label=False)
        return tags
