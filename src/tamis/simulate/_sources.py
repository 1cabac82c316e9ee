"""What every family of simulations shares."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from tamis._core.arrays import Ints, Mask
from tamis._core.errors import InputError

Seed = int | np.random.Generator | None
Attack = TypeVar("Attack")


@dataclass(frozen=True)
class Simulation:
    """Rows to fit, and what an estimator should find."""

    X: Any
    sources: Ints  # per row, numbered from 0
    bad: Mask  # per source
    truth: Any
    y: Any = None
    counts: Ints | None = None  # how many rows each row stands for, where rows are tallied

    @property
    def good_rows(self) -> Mask:
        """The rows that an oracle would use."""
        return ~self.bad[self.sources]


def draw_sources(
    rng: np.random.Generator, n_sources: int, n_rows: int, size_spread: float, bad_share: float
) -> tuple[Ints, Mask]:
    """Log-normal sizes with median ``n_rows``, and which sources are bad."""
    if not 0 <= bad_share <= 1:
        raise InputError(f"bad_share must be between 0 and 1, not {bad_share!r}.")
    sizes = np.maximum(1, np.rint(n_rows * rng.lognormal(0, size_spread, n_sources))).astype(np.int64)
    return sizes, rng.permutation(n_sources) < round(bad_share * n_sources)


def choose(attack: str, attacks: Mapping[str, Attack]) -> Attack:
    """The attack of that name."""
    if attack not in attacks:
        raise InputError(f"There is no attack {attack!r}. Choose from {', '.join(attacks)}.")
    return attacks[attack]
