"""The estimators for raters who judge the same items."""

from typing import Any, ClassVar, Self

import numpy as np

from tamis._analyses.raters import ItemLabels, ItemRatings
from tamis._estimators.docstrings import documented
from tamis._estimators.rows import RowEstimator
from tamis._model import defaults
from tamis._model.arrays import Floats
from tamis._model.audit import Audit
from tamis._model.errors import InputError
from tamis._statistics.raters.labels import LabelsFit
from tamis._statistics.raters.ratings import RatingsFit
from tamis._tables.roles import Roles


class ItemEstimator(RowEstimator):
    """Takes a row for each answer, with its rater and its item."""

    __metadata_request__fit: ClassVar = {"sources": True, "items": True, "gold": True}

    @documented
    def fit(self, X: Any, y: None = None, *, sources: Any, items: Any, gold: Any = None) -> Self:
        """Judges the raters of these answers, and estimates each item's truth from those who remain.

        Parameters
        ----------
        $answers
        $no_target
        $raters

        $fitted
        """
        return self._fit_arrays(X, None, _provenance(sources, items, gold))

    @documented
    def fit_frame(self, frame: Any, *, source: str, item: str, value: str, gold: str | None = None) -> Self:
        """Fits named columns of a frame with a row for each answer. Those columns are read whole.

        Parameters
        ----------
        $frame
        item : str
            The column that says what was judged.
        value : str
            The column of answers.
        gold : str, default=None
            A column of true answers, missing where they are unknown.

        $fitted
        """
        return self._fit_columns(frame, value, None, _provenance(source, item, gold))

    @documented
    def screen(self, X: Any, *, sources: Any, items: Any, gold: Any = None) -> Audit:
        """Audits new raters by their answers to the fitted items, or to gold ones. The fit stays as it is.

        Parameters
        ----------
        $answers
        $raters

        $screened
        """
        return self._screen_arrays(X, None, _provenance(sources, items, gold))

    @documented
    def confidence_interval(self, level: float = defaults.LEVEL) -> tuple[Floats, Floats]:
        """An interval for each class's share of the items, or for each item's rating.

        It takes the raters who remain as given.

        Parameters
        ----------
        $level

        Returns
        -------
        low, high : ndarray
            The two ends, shaped like ``shares_`` or ``ratings_``.
        """
        return super().confidence_interval(level)

    @documented
    def hidden_bias(self, share: float) -> Floats:
        """How far undetected bad raters could have moved the result.

        Parameters
        ----------
        $share

        Returns
        -------
        ndarray
            For each class, a first-order bound on its share. For each rating, a bound if those raters hold
            this share of the item's weight.
        """
        return super().hidden_bias(share)


@documented
class RobustLabels(ItemEstimator):
    """Each item's true label, from raters who differ in skill and may collude.

    The model is Dawid and Skene's: given an item's class, each rater answers by its own confusion matrix,
    independently of the others. Rings of raters whose errors agree are left out, and so are raters who are
    shown to do little better than chance.

    Parameters
    ----------
    $settings

    Attributes
    ----------
    items_ : ndarray of shape (n_items,)
        The items, sorted.
    labels_ : ndarray of shape (n_items,)
        The likeliest class of each.
    classes_ : ndarray of shape (n_classes,)
        The distinct labels, sorted.
    probabilities_ : ndarray of shape (n_items, n_classes)
        Each item's chance of each class.
    shares_ : ndarray of shape (n_classes,)
        The share of the items in each class.
    skill_ : ndarray of shape (n_sources,)
        Per rater of ``audit_``, Cohen's kappa against the truth: 1 is perfect, and 0 is chance or unknown.
    confusion_ : ndarray of shape (n_sources, n_classes, n_classes)
        For each rater and true class, the chance of each label.
    pooled_ : ndarray of shape (n_items,)
        The label that most raters gave, and on a tie the first.
    $audit

    Examples
    --------
    >>> from tamis import RobustLabels, simulate
    >>> data = simulate.answers(bad_share=0.3)
    >>> model = RobustLabels().fit(data.X, sources=data.sources, items=data.items)
    >>> print(f"{(model.labels_ == data.truth).mean():.1f} {(model.pooled_ == data.truth).mean():.1f}")
    0.9 0.8
    """

    _analysis = ItemLabels

    def _publish(self, fit: LabelsFit) -> None:
        self.items_, self.classes_ = fit.answers.items, np.asarray(fit.answers.classes)
        self.labels_, self.pooled_ = self.classes_[fit.labels], self.classes_[fit.majority]
        self.probabilities_, self.shares_ = fit.chances.T, fit.shares
        self.skill_, self.confusion_ = fit.panel.skill, fit.confusion


@documented
class RobustRatings(ItemEstimator):
    """Each item's true rating, from raters who differ in bias and noise and may collude.

    A rating is the item's true one, plus the rater's bias, plus noise with the rater's own variance. Rings of
    raters whose errors agree are left out, and so are raters whose ratings hardly follow the truth.

    Parameters
    ----------
    $settings

    Attributes
    ----------
    items_ : ndarray of shape (n_items,)
        The items, sorted.
    ratings_ : ndarray of shape (n_items,)
        What a rater with no bias would give each on average.
    skill_ : ndarray of shape (n_sources,)
        Per rater of ``audit_``, the correlation with the truth: 1 is perfect, and 0 is chance or unknown.
    bias_ : ndarray of shape (n_sources,)
        How far above the truth each rates.
    pooled_ : ndarray of shape (n_items,)
        The plain mean over each item's raters.
    $audit

    Examples
    --------
    >>> from tamis import RobustRatings, simulate
    >>> data = simulate.ratings(bad_share=0.3)
    >>> model = RobustRatings().fit(data.X, sources=data.sources, items=data.items)
    >>> bool((model.audit_.flagged == data.bad).all())
    True
    """

    _analysis = ItemRatings

    def _publish(self, fit: RatingsFit) -> None:
        self.items_, self.ratings_, self.pooled_ = fit.answers.items, fit.ratings, fit.means
        self.skill_, self.bias_ = fit.panel.skill, fit.bias


def _provenance(source: Any, item: Any, gold: Any) -> Roles:
    if source is None or item is None:
        raise InputError("Each answer needs its rater and its item. Pass both, by keyword.")
    return Roles(source=source, item=item, gold=gold)
