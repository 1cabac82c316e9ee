"""The two shapes that an answer takes: named entries, or several lines."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tamis._core.arrays import Floats, Ints
from tamis._core.audit import Audit


@dataclass(frozen=True)
class Curves:
    """A density and its pooled counterpart, on a grid."""

    x: Floats
    estimate: Floats
    pooled: Floats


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
    scales: Floats | None = None  # of the noise, per line
    assignment: Ints | None = None  # per source, its line


Answer = Entries | Lines
