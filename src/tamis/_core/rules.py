"""What the user has told the filter."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Literal

import numpy as np

from tamis._core.arrays import Labels, Mask
from tamis._core.errors import InputError
from tamis._core.labels import MISSING, as_labels, locate

Heterogeneity = Literal["auto"] | float
Ids = Collection[Hashable] | None


@dataclass(frozen=True)
class Rules:
    """The settings that every estimator shares."""

    max_bad_share: float = 0.5
    heterogeneity: Heterogeneity = "auto"
    trusted: Ids = None
    exclude: Ids = None

    def __post_init__(self) -> None:
        if not (isinstance(self.max_bad_share, Real) and 0 <= self.max_bad_share <= 0.5):
            raise InputError(
                f"max_bad_share must be between 0 and 0.5, not {self.max_bad_share!r}. "
                "If most sources may be bad, name a few good ones as trusted."
            )
        if self.heterogeneity not in ("auto", 0):
            raise InputError(
                f"heterogeneity must be 'auto', or 0 for identical sources, not {self.heterogeneity!r}."
            )

    @property
    def identical(self) -> bool:
        """Whether good sources differ by sampling noise alone."""
        return self.heterogeneity == 0

    def overrides(self, ids: Labels) -> tuple[Mask, Mask]:
        """Which sources are trusted, and which excluded."""
        trusted, excluded = _named(self.trusted, ids, "trusted"), _named(self.exclude, ids, "exclude")
        if (both := ids[trusted & excluded]).size:
            raise InputError(f"Source {listed(both)} is both trusted and excluded. Take it out of one list.")
        return trusted, excluded


def _named(names: Ids, ids: Labels, setting: str) -> Mask:
    mask = np.zeros(len(ids), dtype=bool)
    if names is None:
        return mask
    labels = as_labels([names] if np.isscalar(names) else names, setting)
    places = locate(labels, ids)
    if (unknown := labels[places == MISSING]).size:
        raise InputError(
            f"{setting} names the unknown source {listed(unknown)}. "
            f"Use ids as in the data, such as {listed(ids[:3])}."
        )
    mask[places] = True
    return mask


def listed(labels: Labels, most: int = 5) -> str:
    """A few labels, for a message."""
    more = f" and {len(labels) - most:,} more" if len(labels) > most else ""
    return ", ".join(map(repr, labels[:most].tolist())) + more
