"""What the two classifiers share: the way in for rows with a label."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted, column_or_1d

from tamis._core.arrays import Floats, Ints, Labels
from tamis._core.audit import Audit
from tamis._core.cells import group
from tamis._core.errors import InputError
from tamis._core.labels import MISSING, as_labels, encode, locate
from tamis._core.rules import listed
from tamis._core.tables import Rows
from tamis._estimators.base import SourceEstimator, per_row
from tamis._estimators.labels.inputs import has_gaps
from tamis._estimators.labels.training import unless_gaps_are_refused


class SourceClassifier(ClassifierMixin, SourceEstimator):
    """Rows hold codes into their ``categories``; the features travel beside them, as they may be sparse."""

    _filter: Any
    _may_keep_gaps = _keeps_gaps = False  # rows with missing features: in any fit, and in this one

    def fit(self, X: Any, y: Any, *, sources: Any = None, counts: Any = None, strata: Any = None) -> Self:
        """Fits labels of any kind. ``counts`` repeats rows; sources are compared within ``strata``."""
        numbers = self._matrix(X, reset=True)
        self._keeps_gaps = self._may_keep_gaps and has_gaps(numbers)
        if self._keeps_gaps:
            with unless_gaps_are_refused():
                return self._fit_usable(X, numbers, *self._labelled(numbers, y, sources, counts, strata))
            self._keeps_gaps = False
        return self._fit_usable(X, numbers, *self._labelled(numbers, y, sources, counts, strata))

    def _fit_usable(self, X: Any, numbers: Any, rows: Rows, usable: Ints | slice) -> Self:
        named = X if hasattr(self, "feature_names_in_") else None
        if not isinstance(usable, slice):
            numbers, named = numbers[usable], None if named is None else _safe_indexing(named, usable)
        return self._fit_rows(numbers, self._rules().sized(rows), named)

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
        """Fits named columns of a pandas, Polars, PyArrow, DuckDB or Spark frame, read into memory."""
        from tamis._frames import Frame

        features = [features] if isinstance(features, str) else list(features)
        columns = [*features, target]
        rows = Frame(frame, source=source, columns=columns, count=count, strata=strata, label=True).rows()
        return self._fit_table(rows, features)

    def _fit_table(self, rows: Rows, features: Sequence[str]) -> Self:
        """From rows of features with the label's code last."""
        X = self._matrix(rows.values[:, :-1], reset=True)
        self.feature_names_in_, self._keeps_gaps = np.array(features, dtype=object), False
        labels = replace(rows, values=rows.values[:, -1:].astype(np.intp))
        return self._fit_rows(X, self._rules().sized(labels))

    def screen(self, X: Any, y: Any, *, sources: Any = None, counts: Any = None, strata: Any = None) -> Audit:
        """Audits new sources against this fit, which stays as it is."""
        check_is_fitted(self)
        X = self._matrix(X, reset=False)
        rows, usable = self._labelled(X, y, sources, counts, strata)
        return self._filter.screen(X[usable], _recoded(rows, self._filter.classes), self._rules())

    def _fit_rows(self, X: Any, rows: Rows, named: Any = None) -> Self:
        """Sets ``_filter``. ``named`` is ``X`` as a frame, if it came as one."""
        raise NotImplementedError

    def _matrix(self, X: Any, *, reset: bool) -> Any:
        X = self._features(X, reset=reset, accept_sparse="csr")
        return sparse.csr_array(X) if sparse.issparse(X) else X

    def _labelled(self, X: Any, y: Any, sources: Any, counts: Any, strata: Any) -> tuple[Rows, Ints | slice]:
        """The usable rows' labels, and where those rows are in ``X``."""
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if getattr(y, "ndim", 1) == 2 and y.shape[1] == 1:
            y = column_or_1d(y, warn=True)
        classes, codes = encode(per_row(as_labels(y, "y"), "y", X.shape[0]))
        faults = {"no value": _unusable(X, self._keeps_gaps), "no label": codes == MISSING}
        sources, strata, repeats = self._beside(X.shape[0], sources, counts, strata)
        cells, cell, usable = group(sources, strata, repeats, faults)
        left, codes = encode(codes[usable])
        rows = Rows(cells, cell, codes[:, None], None if repeats is None else repeats[usable], classes[left])
        return rows, usable if isinstance(usable, slice) else np.flatnonzero(usable)

    def _feature_names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)]))


def classes_of(rows: Rows) -> Labels:
    """The classes to fit, in a type that scikit-learn takes for labels."""
    assert rows.categories is not None
    classes = rows.categories
    if len(classes) < 2:
        raise InputError(
            f"Every label is {listed(classes)}, so there is only one class. Check the column of labels."
        )
    kinds = set(map(type, classes.tolist()))
    if classes.dtype == object and (kinds <= {int, float} or kinds == {bool}):
        classes = np.array(classes.tolist())
    if classes.dtype.kind == "f" and (classes != np.floor(classes)).any():
        raise InputError(
            f"The labels are continuous, such as {listed(classes[classes != np.floor(classes)][:2])}. "
            "Use RobustRegressor, or pass them as text if they are classes."
        )
    return classes


def check_two_classes(rows: Rows, weights: Floats) -> None:
    """Stops unless the rows that have weight hold two classes or more."""
    assert rows.categories is not None
    if len(left := rows.categories[np.flatnonzero(np.bincount(rows.values[:, -1], weights))]) < 2:
        raise InputError(
            f"The sources that are neither flagged nor excluded give one class only, {listed(left)}. "
            "If a source that gives another is sound, name it as trusted."
        )


def _recoded(rows: Rows, classes: Labels) -> Rows:
    """New rows, with codes into the classes of a fit."""
    assert rows.categories is not None
    places = locate(rows.categories, classes)
    if (unknown := rows.categories[places == MISSING]).size:
        raise InputError(
            f"The fit has never seen the label {listed(unknown)}. Leave those rows out, or refit."
        )
    return replace(rows, values=places[rows.values], categories=classes)


def _unusable(X: Any, keeps_gaps: bool) -> Any:
    entries = X.data if sparse.issparse(X) else X
    faults = np.flatnonzero(np.isinf(entries) if keeps_gaps else ~np.isfinite(entries))
    rows = np.searchsorted(X.indptr, faults, side="right") - 1 if sparse.issparse(X) else faults // X.shape[1]
    return np.bincount(rows, minlength=X.shape[0]) > 0
