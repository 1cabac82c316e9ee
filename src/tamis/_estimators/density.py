"""The estimator of a density."""

from typing import Any

import numpy as np
from scipy.interpolate import PPoly

from tamis._analyses.checks import check_number, generator
from tamis._analyses.density import Density
from tamis._analyses.settings import DensitySettings
from tamis._estimators.docstrings import documented
from tamis._estimators.methods import ValueEstimator
from tamis._model import defaults
from tamis._model.arrays import Floats
from tamis._model.errors import InputError
from tamis._model.labels import unmasked
from tamis._statistics.numbers.density import DensityFit


@documented
class RobustDensity(DensitySettings, ValueEstimator):
    """The density of a column of numbers that the good sources alone would give.

    It is a piecewise polynomial that picks its own pieces, and 0 beyond the trusted sources' values.
    A rounded value stands for the interval that rounds to it: 3 for 2.5 to 3.5.

    Parameters
    ----------
    degree : int, default=5
        The highest degree of a piece, from 0 to 7. Flat pieces are used where they fit better.
    $settings

    Attributes
    ----------
    pieces_ : scipy.interpolate.PPoly
        The density.
    pooled_ : object
        The density of every row, with ``pdf``, ``cdf``, ``quantile`` and ``pieces``.
    grid_ : ndarray of shape (n_points,)
        Points with about equal mass between them, where ``confidence_interval`` is given by default.
    $audit

    References
    ----------
    $thesis, chapter 4.

    Examples
    --------
    >>> import numpy as np
    >>> from tamis import RobustDensity
    >>> values = np.random.default_rng(0).normal(20, 2, (30, 200))
    >>> values[:6] += 15
    >>> model = RobustDensity().fit(values.ravel(), sources=np.repeat(np.arange(30), 200))
    >>> model.quantile([0.5, 0.9]).round(), model.pooled_.quantile([0.5, 0.9]).round()
    (array([20., 23.]), array([21., 35.]))
    """

    _analysis = Density

    @property
    def pieces_(self) -> PPoly:
        """The density, as a piecewise polynomial."""
        return self._fitted().density.pieces

    @documented
    def pdf(self, X: Any) -> Floats:
        """The probability density.

        Parameters
        ----------
        $points

        Returns
        -------
        ndarray of shape (n_points,)
            The density at each value.
        """
        return self._fitted().density.pdf(unmasked(X))

    @documented
    def cdf(self, X: Any) -> Floats:
        """The cumulative distribution function.

        Parameters
        ----------
        $points

        Returns
        -------
        ndarray of shape (n_points,)
            The share at or below each value.
        """
        return self._fitted().density.cdf(unmasked(X))

    def quantile(self, levels: Any) -> Floats:
        """The inverse of the cdf.

        Parameters
        ----------
        levels : array-like of shape (n_levels,)
            Shares from 0 to 1.

        Returns
        -------
        ndarray of shape (n_levels,)
            The value with each of these shares below it.
        """
        return self._fitted().density.quantile(levels)

    @documented
    def score_samples(self, X: Any) -> Floats:
        """The logarithm of the density.

        Parameters
        ----------
        $points

        Returns
        -------
        ndarray of shape (n_points,)
            The log density at each value: minus infinity where the density is 0.
        """
        with np.errstate(divide="ignore"):
            return np.log(self.pdf(X))

    def sample(self, n_samples: int = 1, random_state: int | np.random.Generator | None = 0) -> Floats:
        """Draws from the density.

        Parameters
        ----------
        n_samples : int, default=1
            How many values to draw.
        random_state : int, Generator or None, default=0
            The seed. None gives fresh draws each time.

        Returns
        -------
        ndarray of shape (n_samples,)
            The draws.
        """
        if not (isinstance(n_samples, int | np.integer) and n_samples >= 0):
            raise InputError(f"n_samples must be a whole number, 0 or more, not {n_samples!r}.")
        return self.quantile(generator(random_state).random(n_samples))

    @documented
    def confidence_interval(self, level: float = defaults.LEVEL, *, at: Any = None) -> tuple[Floats, Floats]:
        """A band for the cdf, whose level holds for the whole grid at once.

        Sources, not rows, are the independent units.

        Parameters
        ----------
        $level
        at : array-like of shape (n_points,), default=None
            The values at which to give the band. If None, ``grid_``.

        Returns
        -------
        low, high : ndarray of shape (n_points,)
            The two ends of the band.
        """
        fit = self._fitted()
        check_number(level, "level", defaults.LEVEL)
        return fit.band(fit.grid if at is None else at, level)

    def _publish(self, fit: DensityFit) -> None:
        self.pooled_, self.grid_ = fit.pooled_density, fit.grid
        fit.density.cdf(fit.grid)  # finds the pieces now, so that no later call is slow
