"""What the estimators share: settings, the way in for arrays and frames, and questions after a fit."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from tamis._core.arrays import Floats, Labels
from tamis._core.errors import InputError
from tamis._core.fit import Fit
from tamis._core.labels import as_labels
from tamis._core.rules import Heterogeneity, Ids, Rules
from tamis._core.tables import Rows, Table, as_numbers, check_counts


@dataclass(eq=False, repr=False, kw_only=True)
class SourceEstimator(BaseEstimator):
    """A subclass makes a table of its input, calls one method with ``_rules()`` and keeps the fit."""

    __metadata_request__fit: ClassVar = {"sources": True, "counts": True, "strata": True}
    _rows_are_usual_sources = False

    max_bad_share: float = 0.5
    heterogeneity: Heterogeneity = "auto"
    trusted: Ids = None
    exclude: Ids = None

    def confidence_interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Low and high ends, shaped like the result. Sources, not rows, are the independent units."""
        return self._fitted().confidence_interval(level)

    def hidden_bias(self, share: float) -> Any:
        """How far this share of undetected bad sources could have moved the estimate.

        In total variation for a distribution, else in the estimate's units.
        """
        return self._fitted().hidden_bias(share)

    def _rules(self) -> Rules:
        return Rules(self.max_bad_share, self.heterogeneity, self.trusted, self.exclude)

    def _keep(self, fit: Fit) -> None:
        self._fit, self.audit_, self.pooled_ = fit, fit.audit, fit.pooled

    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self._fit

    def _features(self, X: Any, *, reset: bool, **checks: Any) -> Any:
        """A matrix of floats, whose missing entries are left for the rows to count."""
        try:
            return validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=False, **checks)
        except ValueError as error:
            raise InputError(f"X must be a table of numbers with a row per observation: {error}") from None

    def _column(self, values: Any, *, reset: bool) -> Labels:
        """The one column that this estimator takes, given as ``(n,)`` or ``(n, 1)``."""
        if sparse.issparse(values):
            raise InputError("The values must be one dense column, not sparse. For counts, use fit_counts.")
        if reset:
            self.n_features_in_ = 1
        if np.iscomplexobj(column := as_labels(values, "The values")):
            raise InputError("Complex data not supported. Pass the real part, or the values as text.")
        return column

    def _numbers(self, values: Floats, sources: Any, counts: Any, strata: Any) -> Rows:
        return Rows.of_numbers(values, *self._beside(len(values), sources, counts, strata))

    def _categories(self, values: Labels, sources: Any, counts: Any, strata: Any) -> Rows:
        return Rows.of_categories(values, *self._beside(len(values), sources, counts, strata))

    def _beside(
        self, n: int, sources: Any, counts: Any, strata: Any
    ) -> tuple[Labels, Labels | None, Floats | None]:
        """The sources, strata and repeats of ``n`` rows."""
        if sources is None and not self._rows_are_usual_sources:
            warnings.warn("No sources were given, so each row is its own source.", UserWarning, stacklevel=4)
        return (
            np.arange(n) if sources is None else per_row(sources, "sources", n),
            None if strata is None else per_row(strata, "strata", n),
            None if counts is None else check_counts(as_numbers(per_row(counts, "counts", n), "counts")),
        )


def per_row(column: Any, name: str, n: int) -> Labels:
    """The column, if it has one entry for each of ``n`` rows."""
    labels = as_labels(column, name)
    if len(labels) != n:
        raise InputError(
            f"{name} has length {len(labels):,}, but there are {n:,} rows. Pass one entry per row."
        )
    return labels


def frame_table(
    frame: Any, source: str, columns: Sequence[str], count: str | None, strata: str | None
) -> Table:
    """Named columns of a data frame, summarised inside its own engine."""
    from tamis._frames import Frame

    return Frame(frame, source=source, columns=list(columns), count=count, strata=strata)
