"""The answers of the classifiers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tamis._answers import kinds
from tamis._answers.records import Entries
from tamis._answers.text import some
from tamis._core.arrays import Floats
from tamis._core.errors import InputError
from tamis._core.fit import Fit

_SCALERS = {"StandardScaler", "MaxAbsScaler"}  # those that `_unscaled` can undo


def filtered(model: Any, features: Sequence[str], X: Any) -> Entries:
    """What the two models predict for ``X``; without it, a logistic model's coefficients."""
    if X is not None:
        return _predictions(model, X)
    *scalers, last = (type(step).__name__ for step in _steps(model.estimator_))
    if last != "LogisticRegression" or not _SCALERS.issuperset(scalers):
        raise InputError(
            "This classifier has no coefficients to show. Pass X=, rows to compare predictions on."
        )
    return logistic(model, features, "Logistic model")


def logistic(model: Any, features: Sequence[str], title: str) -> Entries:
    """Coefficients per unit of the columns as they were given, whatever scaling came before the model."""
    classes, width = [str(label) for label in model.classes_.tolist()], len(features) + 1
    ours, pooled = _coefficients(model.estimator_), _coefficients(model.pooled_)
    if len(classes) < len(model.pooled_.classes_):
        pooled = _for_classes(pooled, np.searchsorted(model.pooled_.classes_, model.estimator_.classes_))
    answer = kinds.line(Fit(ours, pooled, model.audit_, _influence(model)), features, title)
    if model._fit is None:
        answer = replace(answer, interval=None, hidden_bias=None)
    if len(classes) == 2:
        remark = f"Log odds of “{some(classes[1:])}” against “{some(classes[:1])}”, per unit of each feature."
        return replace(answer, facts={"classes": classes}, remarks=[remark])
    return replace(
        answer,
        names=[f"{label}: {term}" for label in classes for term in answer.names],
        nest=lambda values: {
            c: answer.nest(values[i * width : (i + 1) * width]) for i, c in enumerate(classes)
        },
        facts={"classes": classes},
        remarks=[
            "The difference between two classes' coefficients is their log odds, per unit of each feature."
        ],
    )


def intervals(model: Any) -> Entries:
    answer = kinds.one_share(model._fit, "Classification by intervals", "rows misclassified")
    where = some([f"{low:g} to {high:g}" for low, high in model.intervals_]) or "no value"
    remark = f"“{some(model.classes_[1:].tolist())}” is predicted for {where}."
    return replace(answer, spans=(model.intervals_, model.pooled_), remarks=[remark])


def _predictions(model: Any, X: Any) -> Entries:
    ours, pooled = model.estimator_.predict(X), model.pooled_.predict(X)
    labels = model.pooled_.classes_
    return Entries(
        title="Predicted classes",
        heading="Class",
        names=[str(label) for label in model._filter.classes.tolist()],
        estimate=(ours[:, None] == labels).mean(axis=0),
        pooled=(pooled[:, None] == labels).mean(axis=0),
        audit=model.audit_,
        nest=list,
        are_shares=True,
        remarks=[f"The two models disagree on {np.mean(ours != pooled):.1%} of the rows given."],
    )


def _steps(estimator: Any) -> list[Any]:
    return [step for _, step in estimator.steps] if hasattr(estimator, "steps") else [estimator]


def _coefficients(estimator: Any) -> Floats:
    last = _steps(estimator)[-1]
    return _unscaled(np.column_stack([last.coef_, last.intercept_]), estimator)


def _influence(model: Any) -> Floats | None:
    if (fit := model._fit) is None:
        return None
    return _unscaled(fit.influence.reshape(-1, fit.estimate.shape[1]), model.estimator_).reshape(
        len(fit.audit), -1
    )


def _unscaled(lines: Floats, estimator: Any) -> Floats:
    """From rows of coefficients and an intercept on the scaled columns, to the same on the raw ones."""
    slopes, intercepts = lines[:, :-1], lines[:, -1]
    for scaler in reversed(_steps(estimator)[:-1]):
        slopes = slopes if scaler.scale_ is None else slopes / scaler.scale_
        intercepts = intercepts - slopes @ scaler.mean_ if getattr(scaler, "with_mean", False) else intercepts
    return np.column_stack([slopes, intercepts])


def _for_classes(lines: Floats, kept: Any) -> Floats:
    """The pooled model without the classes that only flagged sources report, in the estimate's form."""
    return np.diff(lines[kept], axis=0) if len(kept) == 2 else lines[kept] - lines[kept].mean(axis=0)
