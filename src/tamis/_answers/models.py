"""From a fitted estimator to its answer."""

from collections.abc import Callable, Sequence
from typing import Any

from tamis._answers import classifiers, kinds
from tamis._answers.records import Answer, Entries, Lines
from tamis._core.audit import Audit
from tamis._core.errors import InputError

# By class name, since importing the classes would import scikit-learn. Each takes the model and its columns.
_READERS: dict[str, Callable[[Any, Sequence[str]], Answer]] = {
    "RobustDistribution": lambda model, _: kinds.shares(model._fit, model.categories_, "Distribution"),
    "RobustTopK": lambda model, _: kinds.top(model._fit, "Most frequent items"),
    "RobustDensity": lambda model, _: kinds.density(model._fit, "Density"),
    "RobustSelection": lambda model, _: kinds.distances(model._fit),
    "RobustMean": lambda model, names: kinds.means(model._fit, names),
    "RobustCovariance": lambda model, names: kinds.covariances(model._fit, names),
    "RobustRegressor": lambda model, names: kinds.line(model._fit, names, "Regression"),
    "ListRegressor": lambda model, names: kinds.lines(model._fit, names, "Candidate lines"),
    "MixtureRegressor": lambda model, names: kinds.lines(model._fit, names, "Mixture of lines"),
    "IntervalClassifier": lambda model, _: classifiers.intervals(model),
    "RobustEdgeProbability": lambda model, _: kinds.edges(model._fit),
}


def answer_of(model: Any, names: Sequence[str] | None = None, X: Any = None) -> Answer:
    """``names`` are those of the columns that the model was fitted on."""
    if isinstance(model, Entries | Lines):
        return model
    model = fitted(model)
    for kind in type(model).__mro__:
        if kind.__name__ == "FilteredClassifier":
            return classifiers.filtered(model, _columns(model, names), X)
        if reader := _READERS.get(kind.__name__):
            return reader(model, _columns(model, names))
    raise InputError(
        f"A {type(model).__name__} has no estimate to show. Its audit can be drawn by plot.funnel."
    )


def audit_of(model: Any) -> Audit:
    return model if isinstance(model, Audit) else fitted(model).audit_


def fitted(model: Any) -> Any:
    """The estimator itself, or the one at the end of a pipeline or inside a search."""
    if hasattr(model, "audit_"):
        return model
    if hasattr(model, "best_estimator_"):
        return fitted(model.best_estimator_)
    if hasattr(model, "named_steps"):
        return fitted(model[-1])
    raise InputError(f"This {type(model).__name__} has no audit. Pass a tamis estimator, after its fit.")


def _columns(model: Any, names: Sequence[str] | None) -> list[str]:
    width = getattr(model, "n_features_in_", 1)
    given = getattr(model, "feature_names_in_", [f"x{j}" for j in range(width)]) if names is None else names
    if len(given) != width:
        raise InputError(
            f"The model has {width} columns, but {len(given)} names were given. Give one for each."
        )
    return [str(name) for name in given]
