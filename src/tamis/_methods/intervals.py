"""The multi-scale interval filter, for count tables whose columns are in order."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from scipy import sparse

from tamis._core.arrays import Floats, Ints
from tamis._core.cells import membership
from tamis._core.finding import Finder, Finding
from tamis._core.peers import ratio
from tamis._core.shares import Shares
from tamis._core.spectrum import DENSE
from tamis._core.tables import Counts

# Any interval is within a factor of two of a run's mass at one of these scales, up to a quarter of the rows.
SCALES = (DENSE // 16, DENSE // 4, DENSE)
MOST_ENTRIES = 20_000_000  # in one table of cells by bins: 160 MB
MOST_NAMED = 3  # intervals that a reason spells out

RangeNaming = Callable[[int, int], str]  # completes "82% of rows are ...", for columns start to stop - 1


def interval_finder(counts: Counts, name: RangeNaming | None = None, trust: Floats | None = None) -> Finder:
    """Searches unions of intervals, from a few wide ones to many narrow ones.

    The sources needed then follow the number of intervals on which they disagree, not the number of
    columns. Intervals have equal mass, with large sources scaled down; if ``trust`` is given, only
    trusted sources shape them.

    This is Algorithm 5 of Jain and Orlitsky, "Robust density estimation from batches" (ICML 2021). At
    each scale an eigenvector stands in for their semidefinite program, so the number of intervals need
    not be given, and the shared loop stands in for their random deletion (Algorithm 6).
    """
    cells, name = counts.cells, name or _between(counts)
    mass = cells.share_out(cells.voice * (1 if trust is None else trust)) / cells.sizes @ counts.table
    scales: list[Shares] = []
    starts = np.arange(len(mass))
    # Finest first, so that each table is merged from the one before, which is smaller than the first.
    for n_runs in reversed(SCALES):
        if n_runs > SCALES[0] and n_runs * len(cells.sizes) > MOST_ENTRIES:
            continue
        run = runs(np.add.reduceat(mass, starts), n_runs)
        if not scales or run[-1] + 1 < len(run):
            counts, starts = merged(counts, run), starts[np.unique(run, return_index=True)[1]]
            scales.insert(0, Shares(counts, _unions(name, np.r_[starts, len(mass)])))

    def find(trust: Floats, suspects: Floats | None) -> Iterator[Finding]:
        if suspects is not None:
            yield from sharpest((f for scale in scales for f in scale(trust, suspects)), trust, suspects)
            return
        for scale in scales:
            yield from scale(trust, None)

    return find


def sharpest(findings: Iterable[Finding], trust: Floats, suspects: Floats) -> list[Finding]:
    """The one finding, if there is any, along which the suspects lie farthest out of the trusted sources' spread."""

    def separation(finding: Finding) -> float:
        z = finding.deviation / finding.error
        return float(ratio(suspects @ z, np.sqrt(trust @ z**2)))

    return sorted(findings, key=separation, reverse=True)[:1]


def runs(mass: Floats, n_runs: int) -> Ints:
    """For each column, which of about ``n_runs`` stretches of equal mass it belongs to."""
    if len(mass) <= n_runs:
        return np.arange(len(mass))
    middles = (np.cumsum(mass) - mass / 2) / mass.sum()
    # The nudge keeps rounding from deciding where a column that sits on a boundary goes.
    return np.unique(np.minimum(np.floor(middles * n_runs + 1e-9), n_runs - 1), return_inverse=True)[1]


def merged(counts: Counts, group: Ints) -> Counts:
    """The counts with the columns of each group added up."""
    n_groups = int(group.max()) + 1
    return Counts(
        counts.cells, np.arange(n_groups), sparse.csr_array(counts.table @ membership(group, n_groups).T)
    )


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
        first, last = counts.categories[[start, stop - 1]].tolist()
        first, last = (f"{end:.15g}" if isinstance(end, float) else str(end) for end in (first, last))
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
