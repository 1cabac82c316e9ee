"""The estimator of the mean of vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from tamis._core.audit import Audit
from tamis._core.errors import InputError
from tamis._core.tables import Rows, Table
from tamis._estimators.base import SourceEstimator, frame_table
from tamis._methods.mean import Method, robust_mean

MOST_ENTRIES = 2**26  # of a tally written out in full: half a gigabyte


class VectorEstimator(SourceEstimator):
    """The ways in for a table of numbers. A subclass fits a table, and screens rows."""

    _rows_are_usual_sources = True

    def fit(
        self, X: Any, y: None = None, *, sources: Any = None, counts: Any = None, strata: Any = None
    ) -> Self:
        """Fits rows of numbers. ``counts`` repeats rows; sources are compared within ``strata``.

        Without ``sources`` each row is one, numbered from 0, and so is each repeat of a row.
        """
        return self._fit_table(self._rows(X, sources, counts, strata, reset=True))

    def fit_frame(
        self,
        frame: Any,
        *,
        source: str,
        value: str | Sequence[str],
        count: str | None = None,
        strata: str | None = None,
    ) -> Self:
        """Fits columns of a pandas, Polars, PyArrow, DuckDB or Spark frame. Only moments leave the engine."""
        columns = [value] if isinstance(value, str) else list(value)
        table = frame_table(frame, source, columns, count, strata)
        self.n_features_in_, self.feature_names_in_ = len(columns), np.array(columns, dtype=object)
        return self._fit_table(table)

    def screen(self, X: Any, *, sources: Any = None, counts: Any = None, strata: Any = None) -> Audit:
        """Audits new sources against this fit, which stays as it is."""
        fit = self._fitted()
        return self._screen(fit, self._rows(X, sources, counts, strata, reset=False))

    def _fit_table(self, table: Table) -> Self:
        raise NotImplementedError

    def _screen(self, fit: Any, rows: Rows) -> Audit:
        raise NotImplementedError

    def _names(self) -> Sequence[str] | None:
        return getattr(self, "feature_names_in_", None)

    def _rows(self, X: Any, sources: Any, counts: Any, strata: Any, *, reset: bool) -> Rows:
        values = self._features(X, reset=reset)
        if sources is not None or counts is None:
            return self._numbers(values, sources, counts, strata)
        # A frequent row is many sources, not one large one whose weight would be capped.
        _, strata, repeats = self._beside(len(values), None, counts, strata)
        missing = ~np.isfinite(repeats := np.asarray(repeats))
        if (repeats := np.where(missing, 1, repeats)).sum() * values.shape[1] > MOST_ENTRIES:
            raise InputError(
                f"Without sources each of the {repeats.sum():,.0f} counted rows is a source, which is too "
                "many to hold. Pass sources, or a sample of the rows."
            )
        taken = np.repeat(np.arange(len(values)), repeats.astype(np.intp))
        counts = np.where(missing[taken], np.nan, 1)
        return self._numbers(values[taken], None, counts, None if strata is None else strata[taken])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@dataclass(eq=False, repr=False)
class RobustMean(VectorEstimator):
    """The mean of each column that the good sources alone would give.

    Parameters
    ----------
    method : ``"filter"`` removes the sources that stand apart in any direction. ``"halving"`` prunes only
        far ones and then halves the dimension; it is quicker, but needs symmetric, roughly round data.
    max_bad_share : the most trust that may be removed, as a share of the sources. A bound, never a quota.
    heterogeneity : ``"auto"`` learns how much good sources differ; 0 says that they are identical.
    trusted, exclude : ids of sources that are known to be good, and of sources to leave out.

    Attributes
    ----------
    location_, pooled_ : the mean, from the trusted sources and from every row.
    audit_ : the `Audit` of the sources.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(5, 1, size=(1000, 3))
    >>> X[:200] += 10
    >>> model = RobustMean().fit(X)
    >>> model.location_.round(), model.pooled_.round(), int(model.audit_.flagged.sum())
    (array([5., 5., 5.]), array([7., 7., 7.]), 200)
    """

    method: Method = "filter"

    def _fit_table(self, table: Table) -> Self:
        self._keep(fit := robust_mean(table, self._rules(), self.method, self._names()))
        self.location_ = fit.estimate
        return self

    def _screen(self, fit: Any, rows: Rows) -> Audit:
        return fit.screen(rows, self._rules())
