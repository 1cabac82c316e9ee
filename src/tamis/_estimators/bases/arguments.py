"""The user's arrays, checked and converted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tamis._core.arrays import Floats, Labels
from tamis._core.errors import InputError
from tamis._core.labels import as_labels
from tamis._core.tables import as_numbers, check_counts


@dataclass(frozen=True)
class Provenance:
    """The arguments that say where each row came from, and how many times."""

    sources: Any = None
    counts: Any = None
    strata: Any = None

    def of(self, n: int) -> tuple[Labels, Labels | None, Floats | None]:
        """The sources, strata and repeats of ``n`` rows."""
        sources = np.arange(n) if self.sources is None else per_row(self.sources, "sources", n)
        strata = None if self.strata is None else per_row(self.strata, "strata", n)
        if self.counts is None:
            return sources, strata, None
        return sources, strata, check_counts(as_numbers(per_row(self.counts, "counts", n), "counts"))


def per_row(column: Any, name: str, n: int) -> Labels:
    """The column, if it has one entry for each of ``n`` rows."""
    labels = one_column(column, name)
    if len(labels) != n:
        raise InputError(
            f"{name} has length {len(labels):,}, but there are {n:,} rows. Pass one entry per row."
        )
    return labels


def one_column(column: Any, name: str) -> Labels:
    """Labels or numbers, given as ``(n,)`` or ``(n, 1)``."""
    refuse_sparse(column, name)
    labels = as_labels(column, name)
    if np.iscomplexobj(labels):
        raise InputError(f"Complex data not supported. Pass the real part of {name}.")
    return labels


def refuse_sparse(values: Any, name: str) -> None:
    if sparse.issparse(values):
        raise InputError(f"{name} must be dense, not sparse. Pass {name}.toarray().")


def column_names(names: Any) -> list[Any]:
    """One name of a frame's column, or several, as a list."""
    return [names] if np.ndim(names) == 0 else list(names)
