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


def filtered(model: Any, features: Sequence[str], X: Any) -> Entries:
    """What the two models predict for ``X``; without it, a logistic model's coefficients."""
    if X is not None:
        return _predictions(model, X)
    if model._fit is None or not all(
        type(step).__name__ == "StandardScaler" for step in _steps(model.estimator_)
    ):
        raise InputError(
            "This classifier has no coefficients to show. Pass X=, some rows to compare predictions on."
        )
    return logistic(model, features, "Logistic model")


def logistic(model: Any, features: Sequence[str], title: str) -> Entries:
    """Coefficients per unit of the columns as they were given, whatever scaling came before the model."""
    fit, ours, pooled = (
        model._fitted(),
        _unscaling(model.estimator_, features),
        _unscaling(model.pooled_, features),
    )
    classes, width = [str(label) for label in model.classes_.tolist()], len(features) + 1
    influence = (fit.influence.reshape(-1, width) @ ours).reshape(len(fit.audit), -1)
    pooled_lines = fit.pooled @ pooled
    if not np.array_equal(model.estimator_.classes_, model.pooled_.classes_):
        pooled_lines = _for_classes(
            pooled_lines, np.searchsorted(model.pooled_.classes_, model.estimator_.classes_)
        )
    answer = kinds.line(Fit(fit.estimate @ ours, pooled_lines, fit.audit, influence), features, title)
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
    """What comes before the classifier itself."""
    return [step for _, step in getattr(estimator, "steps", [])[:-1]]


def _unscaling(estimator: Any, features: Sequence[str]) -> Floats:
    """The matrix from coefficients and an intercept on scaled columns to those on the raw ones."""
    matrix = np.eye(len(features) + 1)
    for scaler in reversed(_steps(estimator)):
        matrix[:, :-1] /= scaler.scale_ if scaler.with_std else 1
        matrix[:, -1] -= matrix[:, :-1] @ scaler.mean_ if scaler.with_mean else 0
    return matrix


def _for_classes(lines: Floats, kept: Any) -> Floats:
    """The pooled model without the classes that only flagged sources report, in the estimate's form."""
    return np.diff(lines[kept], axis=0) if len(kept) == 2 else lines[kept] - lines[kept].mean(axis=0)
