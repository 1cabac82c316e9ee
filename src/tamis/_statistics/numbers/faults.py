"""Faults of instruments that show however much honest sources differ: error codes and stuck readings."""

from collections.abc import Iterator

import numpy as np

from tamis._model.arrays import Floats, Ints, Mask, median, quantiles, ratio, with_entries
from tamis._model.sample import STRAIGHT
from tamis._model.statistic import Reason, Statistic
from tamis._statistics.intervals.finder import between_edges, column_mass, middles
from tamis._statistics.search.peers import Peers
from tamis._statistics.search.share_words import percent
from tamis._tables.table import Counts

# Differences that are of no interest, which stand in for standard errors: in the log of the distance of a
# source's farthest row, and in the share of its commonest value.
REACH_VARIES, REPEATS_VARY = 0.4, 0.1
TAIL = np.array([0.1, 0.01])  # shares of the rows, between which the tail's length is measured
VOIDS_VARY = 1.25  # mean voids; the four errors that it takes to be flagged then come once in 150 tails
WIDEST_VOID = 25  # errors; a wider one says no more


def beyond_fence(counts: Counts) -> Floats:
    """Per source, its rows in the two open bins, which lie beyond the fence."""
    return counts.cells.total(counts.table @ np.r_[1.0, np.zeros(len(counts.categories) - 2), 1.0])


class Faults:
    """Fixed statistics of fine bins that run from fence to fence."""

    def __init__(self, counts: Counts, edges: Floats, trust: Floats) -> None:
        self.counts, self.cells, self.edges = counts, counts.cells, edges
        sizes, squares = self.cells.sizes, with_entries(counts.table, counts.table.data**2).sum(axis=1)
        # The root of the chance that two of a cell's rows share a bin; about the share of a dominant value.
        self.sameness = np.sqrt(ratio(squares - sizes, sizes * (sizes - 1)))
        positions, mass = middles(edges), column_mass(counts, self.cells.search_size * trust)
        gaps = positions / 2 - median(positions, mass) / 2
        self.distances = np.arcsinh(gaps / (median(np.abs(gaps), mass * (gaps != 0)) or 1))
        self.occupied = mass > 0
        self.table = self.cells.total(counts.table)
        self.table.sort_indices()

    def __call__(self, trust: Floats) -> Iterator[Statistic]:
        mass = column_mass(self.counts, self.cells.search_size * trust)
        yield self.reach(1, mass)
        yield self.reach(-1, mass)
        yield from self.stuck(trust)

    def reach(self, side: int, mass: Floats) -> Statistic:
        """The widest void between the centre and a source's highest or lowest row: codes like 9999 show."""
        table, n_rows = self.table, self.cells.n_rows
        farthest = table.indices.take(table.indptr[1:] - 1 if side > 0 else table.indptr[:-1], mode="clip")
        name = between_edges(self.edges)

        def describe(sources: Ints) -> list[Reason]:
            usual = int(np.median(farthest[n_rows > 0]))
            return [
                Reason(
                    f"{table[i, j]:,.0f} of {n_rows[i]:,.0f} rows are {name(j, j + 1)}",
                    f"the median source's {'highest' if side > 0 else 'lowest'} is {name(usual, usual + 1)}",
                )
                for i, j in zip(sources.tolist(), farthest[sources].tolist(), strict=True)
            ]

        label, error = (
            f"the {'highest' if side > 0 else 'lowest'} value",
            np.where(n_rows > 0, 1, np.inf),
        )
        voids = _voids(side * self.distances[::side], self.occupied[::side], mass[::side])[::side]
        return Statistic(label, voids[farthest], error, describe, rough=True, one_sided=True)

    def stuck(self, trust: Floats) -> Iterator[Statistic]:
        """Repeating values more than peers do. Repeating them less is no fault."""
        peers = Peers.weighed(self.cells, trust)
        # On the angular scale, the standard error of any share is half of one row's.
        deviation = peers.gaps(np.arcsin(self.sameness.clip(0, 1))[:, None])[:, 0]
        error = REPEATS_VARY + np.sqrt(peers.noise) / 2
        yield Statistic(
            "the repetition of one value",
            deviation,
            error,
            self._describe_repeats,
            rough=True,
            one_sided=True,
        )

    def _describe_repeats(self, sources: Ints) -> list[Reason]:
        table, n_rows = self.table, self.cells.n_rows
        name = between_edges(self.edges)
        shares = ratio(table.max(axis=1).toarray(), n_rows)
        usual = percent(float(np.median(shares[n_rows > 0])))
        return [
            Reason(
                f"{percent(shares[i])} of {n_rows[i]:,.0f} rows are {name(column, column + 1)}",
                f"the median source has {usual} in its fullest bin",
            )
            for i, column in zip(sources, table[sources].argmax(axis=1).tolist(), strict=True)
        ]


def _voids(distances: Floats, occupied: Mask, mass: Floats) -> Floats:
    """For each of these rising log distances, the widest unoccupied stretch below it, in standard errors.

    A long honest tail leaves voids too. They are exponential, with the mean that Hill's estimator gives for
    the trusted sources' ``mass``.
    """
    distances = np.maximum(distances, 0)
    last = np.maximum.accumulate(np.r_[0, (distances * occupied)[:-1]])
    voids = np.maximum.accumulate(distances - np.maximum(last, 1)).clip(0)  # one typical gap is no void
    length = np.ptp(quantiles(distances - voids, mass, 1 - TAIL)) / np.ptp(np.log(TAIL))
    scores = np.minimum(voids / max(REACH_VARIES, VOIDS_VARY * length), WIDEST_VOID)
    # Far out the logarithm is undone, or any code would be within reach of the model's own long tails.
    return STRAIGHT * np.sinh(scores / STRAIGHT)
