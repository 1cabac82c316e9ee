"""The two shapes that an answer takes: named entries, or several lines."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tamis._answers.text import numbers_to_within, percentages_to_within
from tamis._core.arrays import Floats, Ints
from tamis._core.audit import Audit

UNREMARKABLE = 0.02  # the grid always leaves out about this much of the two tails


@dataclass(frozen=True)
class Curves:
    """A density and its pooled counterpart, on a grid."""

    x: Floats
    estimate: Floats
    pooled: Floats
    beyond: float  # the share of the pooled rows that lies off the grid

    @property
    def caption(self) -> str:
        return f"{self.beyond:.0%} of all rows lie beyond this range" if self.beyond > UNREMARKABLE else ""


@dataclass(frozen=True, kw_only=True)
class Entries:
    """Named numbers, each beside its pooled counterpart."""

    title: str
    heading: str  # what the names are names of
    names: Sequence[str]
    estimate: Floats
    pooled: Floats
    audit: Audit
    nest: Callable[[list[Any]], Any]  # from a value per entry to their arrangement in JSON
    interval: Callable[[float], tuple[Floats, Floats]] | None = None  # from a level
    hidden_bias: Callable[[float], Any] | None = None  # from a share: per entry, or one total variation
    are_shares: bool = False
    curves: Curves | None = None
    facts: Mapping[str, Any] = field(default_factory=dict)  # further keys for the JSON
    remarks: Sequence[str] = ()  # the same for people

    def leading(self, most: int) -> Ints:
        """The entries to show when there is room for only so many, in their own order."""
        size = np.maximum(self.estimate, self.pooled) if self.are_shares else np.zeros(len(self.names))
        return np.sort(np.argsort(-size, kind="stable")[:most])

    def errors(self, interval: tuple[Floats, Floats] | None) -> Floats:
        """For each entry, the size of a change that would matter. Entries in one unit share one."""
        low, high = interval or (-np.inf, np.inf)
        errors = _or_hundredth(np.minimum(high - self.estimate, self.estimate - low), self.estimate)
        if self.are_shares:
            return np.full_like(errors, errors[self.leading(1)[0]])
        return np.full_like(errors, np.median(errors)) if self.curves else errors

    def writer(self, error: float) -> Callable[[float], str]:
        return percentages_to_within(error) if self.are_shares else numbers_to_within(error)


@dataclass(frozen=True, kw_only=True)
class Lines:
    """Several regression lines, beside the one that pooling gives."""

    title: str
    names: Sequence[str]  # of the features, then of the intercept
    estimate: Floats  # lines by names
    pooled: Floats
    audit: Audit
    nest: Callable[[list[Any]], Any]
    shares: Floats  # of the sources, per line
    scales: Floats  # of the noise, per line
    assignment: Ints  # per source, its line, or -1

    def errors(self) -> Floats:
        """For each name, a change that is small beside the gaps between the lines."""
        return _or_hundredth(np.ptp([*self.estimate, self.pooled], axis=0) / 10, self.pooled)


Answer = Entries | Lines


def _or_hundredth(errors: Floats, values: Floats) -> Floats:
    """A hundredth of the value stands in for an error that is unbounded, or mere rounding."""
    sizes = np.where(values == 0, 1, np.abs(values))
    return np.where(np.isfinite(errors) & (errors > 1e-13 * sizes), errors, sizes / 100)
