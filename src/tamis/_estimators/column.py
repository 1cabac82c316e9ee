"""The way in for estimators of one column of numbers."""

from abc import ABC, abstractmethod
from typing import Any, Self

from sklearn.utils import Tags

from tamis._core.audit import Audit
from tamis._core.tables import Table, as_numbers
from tamis._estimators.base import SourceEstimator, frame_table


class ColumnEstimator(SourceEstimator, ABC):
    """Hands a subclass the same kind of table, whether it was given arrays or a frame."""

    def fit(
        self, X: Any, y: None = None, *, sources: Any = None, counts: Any = None, strata: Any = None
    ) -> Self:
        """Fits one column of numbers. ``counts`` repeats rows; sources are compared within ``strata``."""
        values = as_numbers(self._column(X, reset=True), "The values")
        return self._fit_table(self._numbers(values[:, None], sources, counts, strata))

    def fit_frame(
        self, frame: Any, *, source: str, value: str, count: str | None = None, strata: str | None = None
    ) -> Self:
        """Fits named columns of a pandas, Polars, PyArrow, DuckDB or Spark frame.

        Only counts in bins leave the engine, and for a density a bounded sample that places the bins.
        """
        return self._fit_table(frame_table(frame, source, [value], count, strata))

    def screen(self, X: Any, *, sources: Any = None, counts: Any = None, strata: Any = None) -> Audit:
        """Audits new sources against this fit, which stays as it is."""
        values = as_numbers(self._column(X, reset=False), "The values")
        return self._screen_table(self._numbers(values[:, None], sources, counts, strata))

    @abstractmethod
    def _fit_table(self, table: Table) -> Self: ...

    @abstractmethod
    def _screen_table(self, table: Table) -> Audit: ...

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
