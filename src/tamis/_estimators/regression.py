"""The estimator of one line, and what every regressor shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import column_or_1d

from tamis._core.arrays import Floats
from tamis._core.audit import Audit
from tamis._core.errors import InputError
from tamis._core.tables import Table, as_numbers
from tamis._estimators.base import SourceEstimator, frame_table, per_row
from tamis._methods.lines.one.fit import robust_line


class SourceRegressor(RegressorMixin, SourceEstimator):
    """Takes features and a target."""

    def _with_target(self, X: Any, y: Any, *, reset: bool) -> Floats:
        """The features, then the target, as one matrix."""
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        features, target = self._features(X, reset=reset), as_numbers(y, "y")
        if target.shape == (len(features), 1):
            target = column_or_1d(target, warn=True)
        return np.column_stack([features, per_row(target, "y", len(features))])

    def _frame(
        self,
        frame: Any,
        source: str,
        features: str | Sequence[str],
        target: str,
        count: str | None,
        strata: str | None,
    ) -> Table:
        names = [features] if isinstance(features, str) else list(features)
        self.n_features_in_, self.feature_names_in_ = len(names), np.array(names, dtype=object)
        return frame_table(frame, source, [*names, target], count, strata)

    def _names(self) -> list[str] | None:
        return self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@dataclass(eq=False, repr=False)
class RobustRegressor(SourceRegressor):
    """The least-squares line that the good sources alone would give, when most sources are good.

    Parameters
    ----------
    fit_intercept : whether the line has an intercept.
    max_bad_share : the most trust that may be removed, as a share of the sources. A bound, never a quota.
    heterogeneity : ``"auto"`` learns how much good sources' lines differ; 0 says that they share one.
    trusted, exclude : ids of sources that are known to be good, and of sources to leave out.

    Attributes
    ----------
    coef_, intercept_ : least squares, with each source's rows weighted by its trust.
    pooled_ : least squares on every row: the coefficients, then the intercept. Intervals and
        ``hidden_bias`` have the same layout.
    audit_ : the `Audit` of the sources.

    Examples
    --------
    >>> x, sources = np.tile(np.arange(5.0), 6), np.repeat(list("abcdef"), 5)
    >>> y = np.where(sources == "f", 50, 3 * x + 2)
    >>> model = RobustRegressor().fit(x[:, None], y, sources=sources)
    >>> model.coef_.round(2), model.pooled_.round(2), model.audit_.source[model.audit_.flagged].tolist()
    (array([3.]), array([ 2.5, 10. ]), ['f'])
    """

    fit_intercept: bool = True

    def fit(self, X: Any, y: Any, *, sources: Any = None, counts: Any = None, strata: Any = None) -> Self:
        """``counts`` repeats rows. Sources are compared within ``strata``, but one line is reported."""
        return self._fit_table(self._numbers(self._with_target(X, y, reset=True), sources, counts, strata))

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
        """Fits columns of a pandas, Polars, PyArrow, DuckDB or Spark frame. Only moments leave the engine."""
        return self._fit_table(self._frame(frame, source, features, target, count, strata))

    def predict(self, X: Any) -> Floats:
        """The line's value at each row; NaN where a feature is missing."""
        self._fitted()
        return self._features(X, reset=False) @ self.coef_ + self.intercept_

    def screen(self, X: Any, y: Any, *, sources: Any = None, counts: Any = None, strata: Any = None) -> Audit:
        """Audits new sources against this fit, which stays as it is."""
        fit, values = self._fitted(), self._with_target(X, y, reset=False)
        return fit.screen(self._numbers(values, sources, counts, strata), self._rules())

    def _fit_table(self, table: Table) -> Self:
        self._keep(fit := robust_line(table, self._rules(), self.fit_intercept, self._names()))
        self.coef_, self.intercept_ = fit.estimate[:-1], float(fit.estimate[-1])
        return self
