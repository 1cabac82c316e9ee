"""One function for each kind of fit, from its arrays to named entries."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tamis._answers.records import Entries
from tamis._core.arrays import Labels
from tamis._core.fit import Fit

INTERCEPT = "(intercept)"


def shares(fit: Fit, categories: Labels, title: str) -> Entries:
    names = [str(category) for category in categories.tolist()]
    return _entries(fit, title, "Value", names, _by_name(names), are_shares=True)


def means(fit: Fit, columns: Sequence[str]) -> Entries:
    title = f"Mean of {', '.join(columns) if len(columns) <= 3 else f'{len(columns):,} columns'}"
    return _entries(fit, title, "Column", columns, _by_name(columns))


def line(fit: Fit, features: Sequence[str], target: str) -> Entries:
    return _entries(fit, f"Regression of {target}", "Term", [*features, INTERCEPT], _as_line(features))


def edges(fit: Fit, **facts: Any) -> Entries:
    names = ["pairs joined by an edge"]
    return _entries(fit, "Edge probability", "Share of", names, _only, are_shares=True, facts=facts)


def _entries(
    fit: Fit, title: str, heading: str, names: Sequence[str], nest: Callable[[list[Any]], Any], **more: Any
) -> Entries:
    def interval(level: float) -> Any:
        return tuple(map(np.ravel, fit.confidence_interval(level)))

    return Entries(
        title=title,
        heading=heading,
        names=names,
        estimate=np.ravel(fit.estimate),
        pooled=np.ravel(fit.pooled),
        audit=fit.audit,
        nest=nest,
        interval=interval,
        hidden_bias=fit.hidden_bias,
        **more,
    )


def _only(values: list[Any]) -> Any:
    return values[0]


def _by_name(names: Sequence[str]) -> Callable[[list[Any]], Any]:
    return lambda values: dict(zip(names, values, strict=True))


def _as_line(features: Sequence[str]) -> Callable[[list[Any]], Any]:
    return lambda values: {"intercept": values[-1], "coefficients": _by_name(features)(values[:-1])}
