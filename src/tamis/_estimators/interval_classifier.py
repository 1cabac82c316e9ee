"""The best union of intervals on one feature, from the sources whose labels agree."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import check_is_fitted

from tamis._core.arrays import Floats, Labels, ratio
from tamis._core.errors import InputError
from tamis._core.fit import Fit
from tamis._core.rules import listed
from tamis._core.tables import Rows
from tamis._estimators.labelled import SourceClassifier, classes_of
from tamis._estimators.labels.filter import LabelFilter
from tamis._methods.labelling.best_intervals import best_intervals, inside
from tamis._methods.labelling.joint import JointFilter


@dataclass(eq=False, repr=False)
class IntervalClassifier(SourceClassifier):
    """Predicts the second of two classes inside a few intervals of one feature, and the first outside them.

    The intervals have the least trust-weighted error of all, exactly.

    Parameters
    ----------
    n_intervals : the most intervals to use. Fewer are returned if more would not lower the error.
    max_bad_share : the most trust that may be removed, as a share of the sources. A bound, never a quota.
    heterogeneity : ``"auto"`` lets good sources differ in their inputs and base rates, and judges their
        labels given the feature. 0 says that they are identical, and filters on the joint distribution.
    trusted, exclude : ids of sources that are known to be good, and of sources to leave out.

    Attributes
    ----------
    intervals_, pooled_ : rows of (low, high), for ``low < x <= high``, from the trusted and from all rows.
    classes_ : the two labels, sorted.
    error_ : the share of the trusted rows that the intervals get wrong. `confidence_interval` and
        `hidden_bias` are about this figure.
    audit_ : the `Audit` of the sources.

    Examples
    --------
    >>> x, sources = np.tile(np.arange(100), 10), np.repeat(np.arange(10), 100)
    >>> y = ((20 <= x) & (x < 60)) ^ (sources < 3)
    >>> model = IntervalClassifier().fit(x, y, sources=sources)
    >>> model.intervals_.tolist(), model.audit_.source[model.audit_.flagged].tolist()
    ([[19.5, 59.5]], [0, 1, 2])
    """

    n_intervals: int = 1

    def predict(self, X: Any) -> Labels:
        """``classes_[1]`` inside the intervals, and ``classes_[0]`` outside."""
        check_is_fitted(self)
        x = self._matrix(X, reset=False)[:, 0]
        if not np.isfinite(x).all():
            raise InputError("X holds NaN or infinity, which has no label. Leave those rows out.")
        return self.classes_[inside(self.intervals_, x).astype(np.intp)]

    def _fit_rows(self, X: Floats, rows: Rows, named: Any = None) -> Self:
        if not (isinstance(self.n_intervals, Integral) and self.n_intervals >= 1):
            raise InputError(f"n_intervals must be a whole number, 1 or more, not {self.n_intervals!r}.")
        classes, rules = classes_of(rows), self._rules()
        if len(classes) > 2:
            raise InputError(
                f"Only binary classification is supported. The labels are {listed(classes)}: "
                "merge them into two, or use FilteredClassifier."
            )
        if rules.identical:
            self._filter = JointFilter.fit(X, rows, classes, rules)
        else:
            # Sources with other inputs stand apart jointly too, so that filter only names suspects.
            lead = JointFilter.fit(X, rows, classes, replace(rules, trusted=None)).audit.trust
            self._filter = LabelFilter.fit(X, rows, classes, rules, self._feature_names(), lead)
        audit, x, positive = self._filter.audit, X[:, 0], rows.values[:, -1] == 1
        weights = (audit.trust * ratio(rows.cells.capped, rows.cells.n_rows))[rows.source] * rows.multiplicity
        self.intervals_, self.pooled_ = (
            best_intervals(x, positive, w, self.n_intervals) for w in (weights, rows.multiplicity)
        )
        errors, pooled = (
            ratio(
                np.bincount(rows.source, rows.multiplicity * (inside(found, x) != positive), len(audit)),
                rows.cells.n_rows,
            )
            for found in (self.intervals_, self.pooled_)
        )
        error = audit.weight @ errors
        self._fit = Fit(error, audit.weight @ pooled, audit, (errors - error)[:, None])
        self.classes_, self.audit_, self.error_ = classes, audit, float(error)
        return self

    def _matrix(self, X: Any, *, reset: bool) -> Floats:
        if sparse.issparse(X):
            raise InputError("The feature must be one dense column, not sparse. Pass X.toarray().")
        column = np.asarray(X)
        X = self._features(column[:, None] if column.ndim == 1 else X, reset=reset)
        if X.shape[1] != 1:
            raise InputError(f"X must be one column, but has {X.shape[1]}. For more, use FilteredClassifier.")
        return X

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags
