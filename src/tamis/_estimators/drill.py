"""The drill, for an estimator and its arrays."""

from collections.abc import Callable
from typing import Any

from sklearn.base import clone

from tamis._core.errors import InputError
from tamis._estimators.distribution import RobustDistribution
from tamis._estimators.mean import RobustMean
from tamis._estimators.regression import RobustRegressor
from tamis._methods import attacks
from tamis._methods.drill import Drill, run_drill


def drill(
    model: RobustDistribution | RobustMean | RobustRegressor,
    X: Any,
    y: Any = None,
    *,
    sources: Any,
    counts: Any = None,
    strata: Any = None,
    share: float = 0.2,
) -> Drill:
    """Plants attacks of rising strength in a copy of the data, and records what the model makes of them.

    The model lends its settings and is left as it was. ``share`` is the share of the sources that attack.

    Examples
    --------
    >>> from tamis import simulate
    >>> data = simulate.categories(60)
    >>> result = drill(RobustDistribution(), data.X, sources=data.sources, counts=data.counts)
    >>> strongest = [trial for trial in result.trials if trial.attack == "promote"][-1]
    >>> strongest.caught, strongest.bias < strongest.pooled_bias / 10
    (1.0, True)
    """
    table, refit, planner = _parts(model, X, y, (sources, counts, strata))
    return run_drill(table, refit(table), refit, planner, share)


def _parts(model: Any, X: Any, y: Any, beside: tuple[Any, Any, Any]) -> tuple[Any, Callable, Callable]:
    """The data as a table, the way from a table to a fit, and the attacks that suit it."""
    if not isinstance(model, RobustDistribution | RobustMean | RobustRegressor):
        raise InputError(
            f"Drill a RobustDistribution, RobustMean or RobustRegressor, not a {type(model).__name__}."
        )
    copy = clone(model)
    if isinstance(copy, RobustDistribution):
        counts = copy._categories(copy._column(X, reset=True), *beside).counts()
        return counts, lambda table: copy._fit_counts(table, copy.ordered)._fit, attacks.on_categories
    if isinstance(copy, RobustMean):
        values, planner = copy._features(X, reset=True), attacks.on_numbers
    else:
        values, planner = copy._with_target(X, y, reset=True), attacks.on_lines
    return copy._numbers(values, *beside), lambda table: copy._fit_table(table)._fit, planner
