"""The estimator of a distribution over categories."""

from dataclasses import dataclass
from typing import Any, Self

from sklearn.utils import Tags

from tamis._core.audit import Audit
from tamis._core.tables import Counts
from tamis._estimators.base import SourceEstimator, frame_table
from tamis._methods.distribution import Ordered, robust_distribution


@dataclass(eq=False, repr=False)
class RobustDistribution(SourceEstimator):
    """The distribution of a column of categories that the good sources alone would give.

    Parameters
    ----------
    ordered : whether to search intervals of values as well as subsets. ``"auto"`` does so when the values
        are numbers with many levels. The columns of ``fit_counts`` have no order unless this is True.
    max_bad_share : the most trust that may be removed, as a share of the sources. A bound, never a quota.
    heterogeneity : ``"auto"`` learns how much good sources differ; 0 says that they are identical.
    trusted, exclude : ids of sources that are known to be good, and of sources to leave out.

    Attributes
    ----------
    categories_ : the distinct values, sorted.
    probabilities_, pooled_ : their probabilities, from the trusted sources and from every row.
    audit_ : the `Audit` of the sources.

    Examples
    --------
    >>> model = RobustDistribution().fit_counts([[48, 52], [55, 45], [47, 53], [50, 50], [52, 48], [1, 99]])
    >>> model.probabilities_.round(2), model.pooled_.round(2)
    (array([0.5, 0.5]), array([0.42, 0.58]))
    """

    ordered: Ordered = "auto"

    def fit(
        self, X: Any, y: None = None, *, sources: Any = None, counts: Any = None, strata: Any = None
    ) -> Self:
        """Fits one column of hashable values. ``counts`` repeats rows; ``strata`` groups like sources."""
        rows = self._categories(self._column(X, reset=True), sources, counts, strata)
        return self._fit_counts(rows.counts(), self.ordered)

    def fit_counts(self, matrix: Any) -> Self:
        """Fits a dense or sparse row per source and column per category, both numbered from 0."""
        return self._fit_counts(Counts.from_matrix(matrix), False if self.ordered == "auto" else self.ordered)

    def fit_frame(
        self, frame: Any, *, source: str, value: str, count: str | None = None, strata: str | None = None
    ) -> Self:
        """Fits columns of a pandas, Polars, PyArrow, DuckDB or Spark frame. Only counts leave the engine."""
        return self._fit_counts(frame_table(frame, source, [value], count, strata).counts(), self.ordered)

    def screen(self, X: Any, *, sources: Any = None, counts: Any = None, strata: Any = None) -> Audit:
        """Audits new sources against this fit, which stays as it is."""
        fit, rows = self._fitted(), self._categories(self._column(X, reset=False), sources, counts, strata)
        return fit.screen(rows, self._rules())

    def _fit_counts(self, counts: Counts, ordered: Ordered) -> Self:
        self._keep(fit := robust_distribution(counts, self._rules(), ordered))
        self.categories_, self.probabilities_ = counts.categories, fit.estimate
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags
