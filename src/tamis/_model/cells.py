"""Who the rows of a summary belong to, and how much say each source's size buys."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from tamis._model.arrays import Floats, Ints, Labels, Mask, sums_by
from tamis._model.errors import InputError
from tamis._model.labels import MISSING, Coded, encode, locate, union

# Both are multiples of the median source's size. A giant that is one standard error off cannot be
# detected, so only a cap keeps it from owning the estimate. The search is held tighter, so that a
# few large sources cannot choose where it looks.
WEIGHT_CAP = 10
SEARCH_CAP = 2


@dataclass(frozen=True)
class Cells:
    """A cell holds one source's rows within one stratum. No cell is empty, but a source may have none."""

    ids: Labels  # of the sources, sorted
    source: Ints  # per cell, its place in `ids`; never decreasing
    stratum: Ints  # per cell, its place in `strata`; 0 without strata
    sizes: Floats  # per cell, its rows
    typical: float  # rows of the median source
    strata: Labels | None = None
    dropped: Mapping[str, int] = field(default_factory=dict)  # rows left out, by cause

    @classmethod
    def from_sizes(cls, sizes: Floats | Ints, ids: Labels | None = None) -> Self:
        """One cell for each source that has rows. Sources are numbered from 0 unless ``ids`` names them."""
        source = np.flatnonzero(sizes)
        if not len(source):
            raise InputError("There are no usable rows. Pass at least one source with a positive count.")
        ids, filled = np.arange(len(sizes)) if ids is None else ids, sizes[source].astype(float)
        return cls(ids, source, np.zeros_like(source), filled, float(np.median(filled)))

    @property
    def n_sources(self) -> int:
        return len(self.ids)

    @cached_property
    def n_rows(self) -> Floats:
        """Rows per source."""
        return sums_by(self.source, self.sizes, self.n_sources)

    @cached_property
    def capped(self) -> Floats:
        """Per source, the rows that count in the estimate and in its own standard error."""
        return np.minimum(self.n_rows, WEIGHT_CAP * self.typical)

    @cached_property
    def search_size(self) -> Floats:
        """Per source, the rows that count while searching for a direction."""
        return np.minimum(self.n_rows, SEARCH_CAP * self.typical)

    @cached_property
    def by_source(self) -> sparse.csr_array:
        """The matrix that adds cells up by source."""
        return membership(self.source, self.n_sources)

    @cached_property
    def by_stratum(self) -> sparse.csr_array:
        """The matrix that adds cells up by stratum."""
        return membership(self.stratum, 1 if self.strata is None else len(self.strata))

    def has_peers(self, among: Mask) -> Mask:
        """Per source, whether it shares a stratum with another of these."""
        present = 1.0 * among[self.source]
        return self.total((self.by_stratum @ present)[self.stratum] - present) > 0

    def total(self, values: Any) -> Any:
        """Per-source sums of per-cell values, dense or sparse."""
        if self.strata is None and self.n_sources == len(self.source):
            return values
        return self.by_source @ values

    def share_out(self, weights: Floats) -> Floats:
        """Divides each source's weight among its cells, by their rows."""
        return weights.take(self.source) * self._parts

    @cached_property
    def _parts(self) -> Floats:
        return self.sizes / self.n_rows[self.source]

    def local_share(self, part: Floats, whole: Floats) -> Floats:
        """Per source, the share of its strata's sources that ``part`` makes of ``whole``."""
        top, bottom = (self.by_stratum @ weights[self.source] for weights in (part, whole))
        shares = (top / np.maximum(bottom, 1e-300))[self.stratum]
        return self.total(self.share_out(np.ones(self.n_sources)) * shares)

    def weights(self, trust: Floats) -> Floats:
        """Each source's share of the estimate."""
        weights = trust * self.capped
        return weights / weights.sum()

    def join(self, new: "Cells") -> "Cells":
        """These cells, then those of newcomers, who have no say in what size is typical."""
        if (self.strata is None) != (new.strata is None):
            raise InputError("Pass strata to screen if, and only if, they were passed to fit.")
        strata, stratum = None, [self.stratum, new.stratum]
        if self.strata is not None and new.strata is not None:
            strata = union(self.strata, new.strata)
            stratum = [locate(self.strata, strata)[self.stratum], locate(new.strata, strata)[new.stratum]]
        source = np.concatenate([self.source, new.source + self.n_sources])
        sizes = np.concatenate([self.sizes, new.sizes])
        ids = np.arange(self.n_sources + new.n_sources)
        return Cells(ids, source, np.concatenate(stratum), sizes, self.typical, strata)


def membership(group: Ints, n_groups: int, weights: Floats | None = None) -> sparse.csr_array:
    """The matrix that takes (weighted) sums by group."""
    return adder(group, n_groups, weights).tocsr()


def adder(group: Ints, n_groups: int, weights: Floats | None = None) -> sparse.csc_array:
    """The same without the sort by group, which costs more than a few products with dense rows."""
    entries = np.ones(len(group)) if weights is None else weights
    index = np.int32 if max(n_groups, len(group)) < 2**31 - 1 else np.intp  # sorts in half the time
    starts = np.arange(len(group) + 1, dtype=index)
    return sparse.csc_array((entries, group.astype(index), starts), (n_groups, len(group)))


def group(
    sources: Labels | Coded, strata: Labels | None, repeats: Floats | None, unusable: Mapping[str, Mask]
) -> tuple[Cells, Ints, Mask | slice]:
    """Sorts rows into cells. Returns those, the cell of each usable row, and which rows are usable.

    ``repeats`` is how many rows each row stands for, and ``unusable`` marks rows to leave out, by cause.
    """
    ids, key = encode(sources)
    faults, names, width = {"no source": key == MISSING, **unusable}, None, 1
    if strata is not None:
        names, stratum = encode(strata)
        faults["no stratum"], width = stratum == MISSING, max(len(names), 1)
        key = key * width + stratum
    usable, dropped = usable_rows(faults, repeats, len(key))
    is_coded = strata is None and isinstance(usable, slice)
    keys, cell = (np.arange(len(ids)), key) if is_coded else encode(key[usable])
    sizes = np.bincount(cell, None if repeats is None else repeats[usable]).astype(float)
    source, stratum = np.divmod(keys, width)
    return Cells(ids, source, stratum, sizes, median_size(source, sizes), names, dropped), cell, usable


def median_size(source: Ints, sizes: Floats) -> float:
    """Rows of the median source, among those that have any."""
    n_rows = np.bincount(source, sizes)
    return float(np.median(n_rows[n_rows > 0]))


def usable_rows(
    faults: Mapping[str, Mask], repeats: Floats | None, n: int
) -> tuple[Mask | slice, dict[str, int]]:
    usable, dropped = np.ones(n, dtype=bool), {}
    if repeats is not None:
        faults, usable = {"no count": ~np.isfinite(repeats), **faults}, repeats != 0
    for cause, fault in faults.items():
        if (lost := fault & usable).any():
            rows = lost if repeats is None else np.nan_to_num(repeats[lost], nan=1, posinf=1, neginf=1)
            dropped[cause] = int(rows.sum())
            usable &= ~lost
    if not usable.any():
        causes = ", ".join(f"{count} with {cause}" for cause, count in dropped.items()) or "none were given"
        raise InputError(f"There are no usable rows ({causes}). Check that the right columns were passed.")
    return slice(None) if usable.all() else usable, dropped
