"""The multi-scale interval filter, for count tables whose columns are in order."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
from scipy import sparse

from tamis._model.arrays import Floats, Ints, ratio, sums_by
from tamis._model.cells import membership
from tamis._model.statistic import Statistic
from tamis._statistics.intervals.levels import Curve, Levels, level_scores
from tamis._statistics.intervals.spreads import spread_statistics
from tamis._statistics.search.eigen import DENSE
from tamis._statistics.search.latest import Latest
from tamis._statistics.search.share_words import value_list
from tamis._statistics.search.shares import Comparison, Shares
from tamis._tables.table import Counts

# Runs of equal mass. An interval of up to a quarter of the rows is within a factor of two of one of them.
SCALES = (DENSE // 16, DENSE // 4, DENSE)
MOST_ENTRIES = 20_000_000  # in one table of cells by bins: 160 MB
MOST_NAMED = 3  # intervals that a reason spells out

RangeNaming = Callable[[int, int], str]  # completes "82% of rows are ...", for columns start to stop - 1


def interval_finder(
    counts: Counts, name: RangeNaming | None = None, trust: Floats | None = None, identical: bool = False
) -> "Intervals":
    """Searches unions of intervals, from a few wide ones to many narrow ones.

    The sources needed then follow the number of intervals on which they disagree, not the number of
    columns. Intervals have equal mass, with large sources scaled down; if ``trust`` is given, only
    trusted sources shape them. ``identical`` says that good sources differ by sampling alone.

    This is Algorithm 5 of Jain and Orlitsky, "Robust density estimation from batches" (ICML 2021). At
    each scale an eigenvector stands in for their semidefinite program, so the number of intervals need
    not be given, and the shared loop stands in for their random deletion (Algorithm 6). What allows for
    honest differences in level is added: see `levels`.
    """
    name = name or _between(counts)
    mass = column_mass(counts, counts.cells.search_size * (1 if trust is None else trust))
    positions = counts.categories if counts.categories.dtype.kind in "iuf" else np.arange(len(mass))
    scores, starts, step = np.unique(
        level_scores(1.0 * positions, mass), return_index=True, return_inverse=True
    )
    scored = Shares(replace(merged(counts, step), categories=scores), _unions(name, np.r_[starts, len(mass)]))
    return Intervals(_scales(counts, mass, name), Levels(scored), identical)


def binned_finder(counts: Counts, edges: Floats, trust: Floats, identical: bool) -> "Intervals":
    """The interval finder for counts from `Table.binned`."""
    return interval_finder(replace(counts, categories=middles(edges)), between_edges(edges), trust, identical)


def binned_scale(counts: Counts, edges: Floats, trust: Floats, n_runs: int) -> Shares:
    """A single scale of that finder, with any number of runs."""
    run = runs(column_mass(counts, counts.cells.search_size * trust), n_runs)
    bounds = np.r_[np.unique(run, return_index=True)[1], len(run)]
    return Shares(merged(counts, run), _unions(between_edges(edges), bounds))


def misses(n_runs: int, scale: Shares, trust: Floats) -> bool:
    """Whether a finer scale has an overdispersed axis of which so many runs would show under half."""
    if not (comparison := scale.compare(trust)):
        return False
    axes, mass = comparison.spectrum.axes[:, : comparison.spectrum.n_spikes], comparison.pooled
    run = runs(mass, n_runs)
    merge = membership(run, run.max() + 1, np.sqrt(ratio(mass, sums_by(run, mass)[run])))
    return bool((np.square(merge @ axes).sum(axis=0) < 0.5).any())


def middles(edges: Floats) -> Floats:
    """A position for each column of `Table.binned`."""
    return np.r_[edges[0], edges[:-1] / 2 + edges[1:] / 2, edges[-1]]


@dataclass(frozen=True)
class Intervals:
    """A finder over one table, merged in several ways."""

    scales: list[Shares]  # from few runs of equal mass to many
    levels: Levels  # in steps of equal width
    identical: bool
    comparisons: Latest[list[Comparison]] = field(default_factory=Latest, init=False)
    curves: Latest[Curve] = field(default_factory=Latest, init=False)

    def __call__(self, trust: Floats, suspects: Floats | None) -> Iterator[Statistic]:
        levels, shares = self.levels(trust, suspects), self._at_every_scale(trust, suspects)
        if suspects is None:
            yield from chain(levels, shares, spread_statistics(self.levels.scored, trust))
        else:
            yield from sharpest(chain(levels, shares), trust, suspects)

    def curve(self, trust: Floats, suspects: Floats | None = None) -> Curve:
        """The allowance for honest levels that any other test on these columns' shares should make."""
        # Suspects may be the honest tail, without which the others would look more alike than they are.
        everyone = trust if suspects is None else trust + suspects
        return self.curves.at(everyone, self._curve)

    def plus(self, scale: Shares) -> "Intervals":
        """With one more scale, finer than the others."""
        return replace(self, scales=[*self.scales, scale])

    def _curve(self, trust: Floats) -> Curve:
        if self.identical or not (coarse := self.scales[0].compare(trust)):
            return Curve()
        return Curve.of(coarse, self.levels.measure(trust))

    def _compare(self, trust: Floats) -> list[Comparison]:
        return [comparison for scale in self.scales if (comparison := scale.compare(trust))]

    def _at_every_scale(self, trust: Floats, suspects: Floats | None) -> Iterator[Statistic]:
        curve = self.curve(trust, suspects)
        for comparison in self.comparisons.at(trust, self._compare):
            # Among so many runs, the top axis of noise sets single sources far out. Coarser scales see those.
            if len(comparison.pooled) > SCALES[-1] and suspects is None and not comparison.spectrum.n_spikes:
                continue
            yield from map(curve.allow_for, comparison.directions(suspects))
            # Over a few runs of equal mass, honest sources too often lie at a distance of exactly 0.
            is_fine = SCALES[0] < len(comparison.pooled) <= SCALES[-1] or len(self.scales) == 1
            if suspects is None and curve.is_slight and is_fine:
                yield from comparison.distances()


def _scales(counts: Counts, mass: Floats, name: RangeNaming) -> list[Shares]:
    """The table with its columns merged into few runs, then more and more."""
    scales, starts = [], np.arange(len(mass))
    # Each table is merged from the next finer one, which is much smaller than the first.
    for n_runs in reversed(SCALES):
        run = runs(np.add.reduceat(mass, starts), n_runs)
        affordable = n_runs == SCALES[0] or n_runs * len(counts.cells.sizes) <= MOST_ENTRIES
        if affordable and (not scales or run[-1] + 1 < len(run)):
            counts, starts = merged(counts, run), starts[np.unique(run, return_index=True)[1]]
            scales.insert(0, Shares(counts, _unions(name, np.r_[starts, len(mass)])))
    return scales


def column_mass(counts: Counts, weights: Floats) -> Floats:
    """Each column's part of the sources' weights."""
    return counts.cells.share_out(weights) / counts.cells.sizes @ counts.table


def sharpest(statistics: Iterable[Statistic], trust: Floats, suspects: Floats) -> list[Statistic]:
    """The one statistic, if any, along which the suspects lie farthest beyond the trusted sources' spread."""

    def separation(statistic: Statistic) -> float:
        z = statistic.deviation / statistic.error
        return float(ratio(suspects @ z, np.sqrt(max(trust @ z**2, trust.sum()))))

    return sorted(statistics, key=separation, reverse=True)[:1]


def runs(mass: Floats, n_runs: int) -> Ints:
    """For each column, which of about ``n_runs`` stretches of equal mass it belongs to."""
    if len(mass) <= n_runs:
        return np.arange(len(mass))
    ranks = (np.cumsum(mass) - mass / 2) / mass.sum()
    # The nudge keeps rounding from deciding where a column that sits on a boundary goes.
    return np.unique(np.minimum(np.floor(ranks * n_runs + 1e-9), n_runs - 1), return_inverse=True)[1]


def merged(counts: Counts, group: Ints) -> Counts:
    """The counts with the columns of each group added up."""
    table, n_groups = counts.table, int(group.max()) + 1
    parts = table.data.copy(), group.astype(table.indices.dtype)[table.indices], table.indptr.copy()
    table = sparse.csr_array(parts, (table.shape[0], n_groups))
    table.sum_duplicates()
    return Counts(counts.cells, np.arange(n_groups), table)


def between_edges(edges: Floats) -> RangeNaming:
    """Words for the columns of `Table.binned`, in as few digits as tell an interval's ends apart."""

    def name(start: int, stop: int) -> str:
        if start == 0:
            return "any value" if stop > len(edges) else f"below {spell(edges, stop - 1)}"
        if stop > len(edges):
            return f"{spell(edges, start - 1)} or more"
        return f"from {spell(edges, start - 1)} to {spell(edges, stop - 1)}"

    return name


def spell(edges: Floats, place: int) -> str:
    """An edge, with enough digits to keep it between its neighbours."""
    edge, room = edges[place], np.diff(edges[max(place - 1, 0) : place + 2]).min(initial=np.inf)
    digits = np.clip(np.log10(max(abs(edge) / room, 1)) + 2, 3, 17)
    return f"{float(f'{edge:.{int(digits)}g}'):.15g}"


def _between(counts: Counts) -> RangeNaming:
    def name(start: int, stop: int) -> str:
        first, last = (value_list(counts.categories, np.array([end])) for end in (start, stop - 1))
        return first if stop - start == 1 else f"from {first} to {last}"

    return name


def _unions(name: RangeNaming, bounds: Ints) -> Callable[[Ints], str]:
    return lambda chosen: name_union(name, bounds, chosen)


def name_union(name: RangeNaming, bounds: Ints, chosen: Ints) -> str:
    """Words for some of the runs between these bounds, with neighbours joined."""
    stretches = np.split(np.sort(chosen), np.flatnonzero(np.diff(np.sort(chosen)) > 1) + 1)
    longest = sorted(sorted(stretches, key=len, reverse=True)[:MOST_NAMED], key=min)
    names = [name(int(bounds[stretch[0]]), int(bounds[stretch[-1] + 1])) for stretch in longest]
    more = len(stretches) - len(longest)
    return ", or ".join(names + [f"in {more} more interval{'s' * (more > 1)}"] * (more > 0))
