"""The estimator of the most frequent items."""

from dataclasses import dataclass
from typing import Any, Self

from sklearn.utils import Tags

from tamis._core.audit import Audit
from tamis._core.tables import Counts
from tamis._estimators.base import SourceEstimator, frame_table
from tamis._methods.top import robust_top


@dataclass(eq=False, repr=False)
class RobustTopK(SourceEstimator):
    """The items that the good sources alone report most often, out of any number of distinct ones.

    Parameters
    ----------
    k : how many items to return. If the trusted sources report fewer, all of theirs are returned.
    max_bad_share, heterogeneity, trusted, exclude : as for `RobustDistribution`.

    Attributes
    ----------
    items_ : the items, most frequent first.
    probabilities_, pooled_ : their shares of all rows, from the trusted sources and from every row.
    pooled_items_ : the items that would lead without filtering.
    audit_ : the `Audit` of the sources.

    Examples
    --------
    >>> honest = [[50, 30, 20, 0], [47, 35, 17, 1], [54, 26, 20, 0], [45, 31, 23, 1], [52, 27, 21, 0]]
    >>> model = RobustTopK(k=2).fit_counts([*honest, [0, 0, 0, 400]])
    >>> model.items_, model.pooled_items_
    (array([0, 1]), array([3, 0]))
    """

    k: int = 10

    def fit(
        self, X: Any, y: None = None, *, sources: Any = None, counts: Any = None, strata: Any = None
    ) -> Self:
        """Fits one column of hashable values. ``counts`` repeats rows; ``strata`` names the peers."""
        return self._fit_counts(
            self._categories(self._column(X, reset=True), sources, counts, strata).counts()
        )

    def fit_counts(self, matrix: Any) -> Self:
        """Fits a dense or sparse matrix with a row per source and a column per item, both numbered from 0."""
        return self._fit_counts(Counts.from_matrix(matrix))

    def fit_frame(
        self, frame: Any, *, source: str, value: str, count: str | None = None, strata: str | None = None
    ) -> Self:
        """Fits named columns of a pandas, Polars, PyArrow, DuckDB or Spark frame, counted in its engine."""
        return self._fit_counts(frame_table(frame, source, [value], count, strata).counts())

    def screen(self, X: Any, *, sources: Any = None, counts: Any = None, strata: Any = None) -> Audit:
        """Audits new sources against this fit, which stays as it is."""
        fit, rows = self._fitted(), self._categories(self._column(X, reset=False), sources, counts, strata)
        return fit.screen(rows, self._rules())

    def _fit_counts(self, counts: Counts) -> Self:
        self._keep(fit := robust_top(counts, self._rules(), self.k))
        self.items_, self.probabilities_, self.pooled_items_ = fit.items, fit.estimate, fit.pooled_items
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags
