"""A distribution over categories, from sources of which some are bad."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from numbers import Real
from typing import Literal

import numpy as np

from tamis._model.account import screen
from tamis._model.arrays import Floats, Labels, dense
from tamis._model.audit import Audit
from tamis._model.cells import membership
from tamis._model.loop import sift
from tamis._model.rules import Rules, check_choice
from tamis._model.statistic import Finder, Statistic
from tamis._statistics.categories.subsets import worst_subset
from tamis._statistics.inference.share_fit import ShareFit
from tamis._statistics.intervals.finder import interval_finder, sharpest
from tamis._statistics.search.eigen import DENSE
from tamis._statistics.search.shares import Comparison, Shares
from tamis._statistics.search.whitening import gram
from tamis._tables.table import Counts, Table

Ordered = bool | Literal["auto"]

MANY_LEVELS = 30  # with fewer, searching every subset costs next to no power beside searching intervals


@dataclass(frozen=True)
class DistributionFit(ShareFit):
    ordered: bool = False  # whether intervals were searched

    def screen(self, new: Table, rules: Rules) -> Audit:
        """Audits new sources against this fit."""
        counts = new.counts()
        return screen(_finder(self.counts.join(counts), rules, self.ordered), self.audit, counts.cells, rules)


def robust_distribution(counts: Counts, rules: Rules, ordered: Ordered) -> DistributionFit:
    """Filters on the sources' shares of each category, and averages the rest.

    Assumes that most sources are good and that rows are independent within a source. After Jain and
    Orlitsky, "Optimal robust learning of discrete distributions from batches" (ICML 2020). It departs
    from them in allowing unequal sizes and honest variation, and in trying the top eigenvectors before
    the worst subset: once categories are scaled, the top eigenvalue bounds every subset's excess at once.
    """
    counts, in_order = rules.sized(counts), is_ordered(counts.categories, ordered)
    audit = sift(_finder(counts, rules, in_order), counts.cells, rules)
    return replace(DistributionFit.weighed(counts, audit), ordered=in_order)


def is_ordered(categories: Labels, ordered: Ordered) -> bool:
    """Whether to search intervals of these categories."""
    check_choice("ordered", ordered, ["auto", True, False])
    if ordered != "auto":
        return bool(ordered)
    numbers = categories.dtype.kind in "iuf" or all(isinstance(value, Real) for value in categories)
    return numbers and len(categories) > MANY_LEVELS


def _finder(counts: Counts, rules: Rules, ordered: bool) -> Finder:
    shares = Shares(counts)
    if not ordered:
        return partial(_subset_statistics, shares)
    intervals = interval_finder(counts, identical=rules.identical)

    def find(trust: Floats, suspects: Floats | None) -> Iterable[Statistic]:
        curve = intervals.curve(trust)
        subsets = map(curve.allow_for, _subset_statistics(shares, trust, suspects, distances=False))
        statistics = chain(intervals(trust, suspects), subsets)
        return statistics if suspects is None else sharpest(statistics, trust, suspects)

    return find


def _subset_statistics(
    shares: Shares, trust: Floats, suspects: Floats | None, distances: bool = True
) -> Iterator[Statistic]:
    if comparison := shares.compare(trust):
        yield from comparison.directions(suspects)
        # The top eigenvalue bounds every subset's variance, but among many categories its noise is vast.
        n_categories = len(shares.categories)
        if suspects is None and n_categories > 2 and (comparison.spectrum.n_spikes or n_categories > DENSE):
            yield subset_statistic(comparison)
        if suspects is None and distances:
            yield from comparison.distances()


def subset_statistic(comparison: Comparison) -> Statistic:
    """Along the subset whose variance between sources most exceeds the multinomial one.

    Eigenvectors weigh every category alike, so rare ones can drown or capture them. A subset weighs each by
    its probability. All but the commonest go in or out together, or they would be picked to fit noise.
    """
    pooled, spectrum = comparison.pooled, comparison.spectrum
    is_common = pooled > (np.sort(pooled)[-DENSE - 1] if len(pooled) > DENSE else 0)
    group = np.cumsum(is_common) * is_common
    merge = membership(group, group.max() + 1).T
    p, gaps = pooled @ merge, comparison.peers.gaps(dense(comparison.shares.frequencies @ merge))
    between = gram(gaps, spectrum.weights)
    subset = worst_subset(between + spectrum.sampling * np.outer(p, p))
    smaller = subset if p @ subset <= 0.5 else ~subset
    dimensions = min(np.sqrt(p).sum() ** 2, spectrum.dimensions)
    return comparison.along(1.0 * smaller[group], dimensions)
