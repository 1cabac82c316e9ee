"""From a fitted estimator to its answer."""

from collections.abc import Callable, Sequence
from typing import Any

from tamis._answers import kinds
from tamis._answers.records import Answer, Entries, Lines
from tamis._core.audit import Audit
from tamis._core.errors import InputError

# By class name, since importing the classes would import scikit-learn.
_READERS: dict[str, Callable[[Any, Sequence[str] | None], Answer]] = {
    "RobustDistribution": lambda model, _: kinds.shares(model._fit, model.categories_, "Distribution"),
}


def answer_of(model: Any, names: Sequence[str] | None = None) -> Answer:
    """``names`` are those of the columns that the model was fitted on."""
    if isinstance(model, Entries | Lines):
        return model
    model = fitted(model)
    return next(_READERS[kind.__name__] for kind in type(model).__mro__ if kind.__name__ in _READERS)(
        model, names
    )


def audit_of(model: Any) -> Audit:
    return model if isinstance(model, Audit) else fitted(model).audit_


def fitted(model: Any) -> Any:
    """The estimator itself, or the one at the end of a pipeline or inside a search."""
    if hasattr(model, "best_estimator_"):
        return fitted(model.best_estimator_)
    if hasattr(model, "named_steps"):
        return fitted(model[-1])
    if not hasattr(model, "audit_"):
        raise InputError(f"This {type(model).__name__} has no audit. Pass a tamis estimator, after its fit.")
    return model
