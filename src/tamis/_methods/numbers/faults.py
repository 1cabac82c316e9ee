"""Faults of instruments that show however much honest sources differ: error codes and stuck readings."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from tamis._core.arrays import Floats, Ints, median, ratio
from tamis._core.finding import Finding
from tamis._core.peers import Peers
from tamis._core.share_words import percent
from tamis._core.shares import Shares
from tamis._core.tables import Counts
from tamis._methods.intervals.bins import VOID
from tamis._methods.intervals.finder import between_edges, column_mass, merged, middles, name_union

CERTAIN = 1e-3  # the standard error of a fact, which must be positive
# The least spread that honest sources are allowed in the share of their commonest value. It takes some
# five of these to stand out, so a source is stuck only if about half of its rows more than usual repeat.
REPEATS_VARY = 0.1


def strays(counts: Counts) -> Floats:
    """Per source, its rows in the two open bins, which lie beyond the fence."""
    return counts.cells.total(counts.table @ np.r_[1.0, np.zeros(len(counts.categories) - 2), 1.0])


class Faults:
    """Fixed tests on fine bins that run from fence to fence."""

    def __init__(self, counts: Counts, edges: Floats, trust: Floats) -> None:
        self.counts, self.cells, self.edges, self.strays = counts, counts.cells, edges, strays(counts)
        sizes = self.cells.sizes
        # The root of the chance that two of a cell's rows share a bin; about the share of a dominant value.
        self.sameness = np.sqrt(ratio(counts.table.power(2).sum(axis=1) - sizes, sizes * (sizes - 1)))
        bounds = _voids(middles(edges), column_mass(counts, self.cells.voice * trust))
        side = np.repeat(np.arange(3), np.diff(bounds))
        self.sides = Shares(merged(counts, side), partial(name_union, between_edges(edges), bounds))

    def __call__(self, trust: Floats) -> Iterator[Finding]:
        for test in (self.impossible, self.remote, self.stuck):
            yield from test(trust)

    def impossible(self, trust: Floats) -> Iterator[Finding]:
        """Having any row beyond the fence, unless most sources do."""
        if self.strays.any() and trust @ (self.strays > 0) < trust.sum() / 2:
            error = np.where(self.cells.n_rows > 0, CERTAIN, np.inf)
            yield Finding(
                "having impossibly far values",
                1.0 * (self.strays > 0),
                error,
                self._describe_strays,
                scored=True,
            )

    def remote(self, trust: Floats) -> Iterator[Finding]:
        """The share of rows beyond a void, such as codes of 9999. No honest spread of levels reaches them."""
        for side in (0, 2):
            beyond = 1.0 * (self.sides.categories == side)
            if (self.sides.by_source @ beyond).any() and (comparison := self.sides.compare(trust)):
                yield comparison.along(beyond)

    def stuck(self, trust: Floats) -> Iterator[Finding]:
        """Repeating values more than peers do. Repeating them less is no fault."""
        peers = Peers.weighed(self.cells, trust)
        deviation = peers.gaps(self.sameness[:, None])[:, 0]
        # From the median source, since a large stuck bloc would raise the mean half-way to itself.
        deviation = (deviation - median(deviation, trust)).clip(0)
        # A share's standard error is at most half of one row's.
        error = REPEATS_VARY + np.sqrt(peers.noise) / 2
        yield Finding(
            "the repetition of one value", deviation, error, self._describe_repeats, rough=True, scored=True
        )

    def _describe_strays(self, sources: Ints) -> list[str]:
        return [
            f"{self.strays[i]:,.0f} of {self.cells.n_rows[i]:,.0f} rows are impossibly far from the other "
            f"sources' values, outside {self.edges[0]:.3g} to {self.edges[-1]:.3g}"
            for i in sources
        ]

    def _describe_repeats(self, sources: Ints) -> list[str]:
        table, n_rows = self.cells.total(self.counts.table), self.cells.n_rows
        name = between_edges(self.edges)
        shares = ratio(table.max(axis=1).toarray(), n_rows)
        usual = percent(float(np.median(shares[n_rows > 0])))
        return [
            f"{percent(shares[i])} of {n_rows[i]:,.0f} rows are {name(column, column + 1)}; "
            f"the median source has {usual} in its fullest bin"
            for i, column in zip(sources, table[sources].argmax(axis=1).tolist(), strict=True)
        ]


def _voids(positions: Floats, mass: Floats) -> Ints:
    """Bounds of three runs of columns: those below a void, the bulk, and those above a void.

    Across a void the distance from the median grows `VOID` times. Even Cauchy's tails leave k rows
    beyond one with a chance of only 1 / VOID^k (Rényi's law of spacings).
    """
    distances = positions / 2 - median(positions, mass) / 2
    typical = median(np.abs(distances), mass * (distances != 0))
    low, high = (_first_beyond(side * distances[::side], mass[::side], typical) for side in (-1, 1))
    return np.array([0, len(mass) - low, high, len(mass)])


def _first_beyond(distances: Floats, mass: Floats, typical: float) -> int:
    """The column just past the bulk's last one, on the side where these rising distances are positive."""
    occupied = np.flatnonzero(mass)
    is_void = distances[occupied[1:]] / VOID > np.maximum(distances[occupied[:-1]], typical)
    return int(occupied[is_void.argmax()] + 1) if is_void.any() else len(mass)
