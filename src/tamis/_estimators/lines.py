"""The estimators of several lines."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.metrics import r2_score
from sklearn.utils.metadata_routing import UNUSED

from tamis._core.arrays import Floats, Ints
from tamis._core.audit import Audit
from tamis._core.errors import InputError
from tamis._core.labels import locate
from tamis._core.rules import Heterogeneity, Ids
from tamis._core.tables import Rows
from tamis._estimators.base import per_row
from tamis._estimators.regression import SourceRegressor
from tamis._methods.lines.several.fit import NO_LINE, LinesFit
from tamis._methods.lines.several.methods import Init, MinShare, list_of_lines, mixture_of_lines


@dataclass(eq=False, repr=False)
class _LinesRegressor(SourceRegressor):
    """What the list and the mixture share. ``min_share`` takes the place of ``max_bad_share``."""

    __metadata_request__fit: ClassVar[dict[str, Any]] = {"strata": UNUSED}

    min_share: MinShare = "auto"
    fit_intercept: bool = True
    max_bad_share: float = field(default=0.5, init=False)  # not a setting here: no majority is assumed

    def fit(self, X: Any, y: Any, *, sources: Any = None, counts: Any = None) -> Self:
        """Finds the lines. ``counts`` repeats rows."""
        return self._fit_rows(self._numbers(self._with_target(X, y, reset=True), sources, counts, None))

    def fit_frame(
        self, frame: Any, *, source: str, features: str | Sequence[str], target: str, count: str | None = None
    ) -> Self:
        """Fits named columns of a frame. Several lines need the rows, so these columns are collected."""
        return self._fit_rows(self._frame(frame, source, features, target, count, None).rows())

    def screen(self, X: Any, y: Any, *, sources: Any = None, counts: Any = None) -> Audit:
        """Flags new sources that follow none of the lines. The fit stays as it is."""
        return self._fitted().screen(self._new_rows(X, y, sources, counts), self._rules())

    def _fit_rows(self, rows: Rows) -> Self:
        fit = self._fit = self._find(rows)
        self.coefs_, self.intercepts_ = fit.estimate[:, :-1], fit.estimate[:, -1]
        self.shares_, self.scales_, self.assignments_ = fit.shares, fit.scales, fit.assigned
        self.audit_, self.pooled_ = fit.audit, fit.pooled
        return self

    def _find(self, rows: Rows) -> LinesFit:
        raise NotImplementedError

    def _new_rows(self, X: Any, y: Any, sources: Any, counts: Any) -> Rows:
        return self._numbers(self._with_target(X, y, reset=False), sources, counts, None)

    def _by_line(self, X: Any) -> Floats:
        self._fitted()
        return self._features(X, reset=False) @ self.coefs_.T + self.intercepts_


class ListRegressor(_LinesRegressor):
    """A short list of lines, one of which is the good sources', when those may be a small minority.

    Parameters
    ----------
    min_share : roughly the least share of the sources that are good; lines down to half of it are kept.
        ``"auto"`` is a tenth, or the least that the data can support.
    fit_intercept : whether the lines have intercepts.
    heterogeneity : ``"auto"`` merges lines that are slices of one cloud of sources; 0 keeps them apart.
    trusted, exclude : ids of sources whose line is kept and listed first, and of sources to leave out.

    Attributes
    ----------
    coefs_, intercepts_ : a row, and an entry, for each line; the most common first.
    shares_, scales_ : each line's share of the sources, and the scale of its Student t noise.
    assignments_ : for each source of ``audit_``, its line, or -1 if it follows none.
    pooled_ : least squares on every row: the coefficients, then the intercept.
    audit_ : the `Audit` of the sources. Following a line does not make a source good.

    Examples
    --------
    >>> x, sources = np.tile(np.arange(5.0), 10), np.repeat(np.arange(10), 5)
    >>> y = np.where(sources < 3, 2 * x, 9 - x)
    >>> model = ListRegressor(min_share=0.3).fit(x[:, None], y, sources=sources)
    >>> model.coefs_.round(2).ravel(), model.select([[1.0], [4.0]], [2.1, 7.9])
    (array([-1.,  2.]), 1)
    """

    def select(self, X: Any, y: Any) -> int:
        """The index of the line that a few trusted rows pick."""
        fit, values = self._fitted(), self._with_target(X, y, reset=False)
        return fit.select(self._numbers(values, np.zeros(len(values), dtype=int), None, None))

    def predict(self, X: Any, *, line: int = 0) -> Floats:
        """One line's value at each row. The first is merely the most common, unless some are trusted."""
        by_line = self._by_line(X)
        if line not in range(by_line.shape[1]):
            raise InputError(f"line must be an index from 0 to {by_line.shape[1] - 1}, not {line!r}.")
        return by_line[:, line]

    def _find(self, rows: Rows) -> LinesFit:
        return list_of_lines(rows, self._rules(), self.min_share, self.fit_intercept)


class MixtureRegressor(_LinesRegressor):
    """The lines of sources that each follow one of several, with as few as one or two rows to a source.

    Parameters
    ----------
    min_share : roughly the smallest share of the sources that is of interest; lines down to half of it are
        kept. ``"auto"`` is a tenth, or the least that the data can support.
    fit_intercept : whether the lines have intercepts.
    init : how the search starts: ``"gradient"`` descends from the largest sources, ``"random"`` from any.
    heterogeneity : ``"auto"`` merges lines that are slices of one cloud of sources; 0 keeps them apart.
    trusted, exclude : ids of sources whose lines are kept and listed first, and of sources to leave out.
    random_state : seeds the choice of starting sources.

    Attributes
    ----------
    coefs_, intercepts_ : a row, and an entry, for each line; the most common first.
    shares_, scales_ : each line's share of the sources, and the scale of its Student t noise.
    assignments_ : for each source of ``audit_``, its line, or -1 if it follows none.
    pooled_ : least squares on every row: the coefficients, then the intercept.
    audit_ : the `Audit` of the sources, which flags those that clearly follow no line.

    Examples
    --------
    >>> x, sources = np.tile(np.arange(5.0), 10), np.repeat(np.arange(10), 5)
    >>> y = np.where(sources < 3, 2 * x, 9 - x)
    >>> model = MixtureRegressor(min_share=0.3).fit(x[:, None], y, sources=sources)
    >>> model.shares_.round(2), model.predict([[4.0], [4.0]], sources=[0, 9]).round(2)
    (array([0.7, 0.3]), array([8., 5.]))
    """

    __metadata_request__predict: ClassVar = {"sources": True}
    __metadata_request__score: ClassVar = {"sources": True}

    def __init__(
        self,
        min_share: MinShare = "auto",
        fit_intercept: bool = True,
        *,
        init: Init = "gradient",
        heterogeneity: Heterogeneity = "auto",
        trusted: Ids = None,
        exclude: Ids = None,
        random_state: int | None = 0,
    ) -> None:
        super().__init__(
            min_share, fit_intercept, heterogeneity=heterogeneity, trusted=trusted, exclude=exclude
        )
        self.init = init
        self.random_state = random_state

    def assign(self, X: Any, y: Any, *, sources: Any = None, counts: Any = None) -> Ints:
        """The likeliest line of each source, old or new, sorted by id; -1 for one without usable rows."""
        return self._fitted().assign(self._new_rows(X, y, sources, counts))

    def predict(self, X: Any, *, sources: Any = None) -> Floats:
        """Each row's value on its source's line; for a source without one, the lines' mean by share."""
        by_line = self._by_line(X)
        mean = by_line @ self.shares_ / self.shares_.sum()
        if sources is None:
            return mean
        places = locate(per_row(sources, "sources", len(mean)), self.audit_.source)
        line = np.append(self.assignments_, NO_LINE)[places]
        return np.where(line == NO_LINE, mean, by_line[np.arange(len(mean)), line])

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, sources: Any = None) -> float:
        """The R² of ``predict``, by source if ``sources`` are given."""
        return float(r2_score(y, self.predict(X, sources=sources), sample_weight=sample_weight))

    def _find(self, rows: Rows) -> LinesFit:
        settings = self.min_share, self.fit_intercept, self.init, self.random_state
        return mixture_of_lines(rows, self._rules(), *settings)
