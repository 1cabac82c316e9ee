"""Sources whose numbers scatter far more widely than others', or far less.

Where honest levels differ, the tests on shares are blind to this: to them it is the curve of `levels`.
"""

from collections.abc import Iterator

import numpy as np

from tamis._model.arrays import Floats, Ints, ratio
from tamis._model.statistic import Reason, Statistic
from tamis._statistics.intervals.levels import END, normal_scores
from tamis._statistics.search.shares import Shares
from tamis._statistics.search.spread import cube_roots

ALIKE = 0.17  # variances that differ by this share of the stratum's are alike, however many rows show it


def spread_statistics(scored: Shares, trust: Floats) -> Iterator[Statistic]:
    """The variance of each source's normal scores, which counts as far as it shapes its stratum's.

    Normal scores close the gap to a far mode, or sources that drew one of its rows would form a cluster.
    """
    cells, freedom = scored.cells, scored.cells.sizes - 1
    if not (freedom.any() and (comparison := scored.compare(trust))):
        return
    peers, mass = comparison.peers, comparison.pooled
    scores = normal_scores(mass)
    moments = scored.frequencies @ scores[:, None] ** np.arange(1, 5)
    own = ratio(cells.sizes * (moments[:, 1] - moments[:, 0] ** 2).clip(0), freedom)
    within = ratio(peers.centres(own), peers.centres(1.0 * (freedom > 0)))
    mean, square, cube, fourth = peers.centres(moments).T
    # Ties hide some of the variance. Without it, sources whose few rows happen to agree would form a cluster.
    total = np.maximum(square - mean**2, within) + max(1 - mass @ scores**2, END)
    kurtosis = np.maximum((fourth - 4 * mean * cube + 6 * mean**2 * square - 3 * mean**4) / total**2, 3)

    # So many normal rows would give as steady a ratio.
    rows = ratio(2 * freedom, (kurtosis - 1) * (within / total) ** 2)
    deviation, variance = cube_roots(1 + (own - within) / total * (freedom > 0), rows)
    known = np.isfinite(peers.noise) & (cells.total(freedom) > 0)
    error = np.sqrt(cells.total(peers.blend**2 * peers.reach * variance) + ALIKE**2)

    def describe(sources: Ints) -> list[Reason]:
        sds = (np.sqrt(ratio(cells.total(freedom * x), cells.total(freedom)))[sources] for x in (own, within))
        return [
            Reason(
                f"its {n:,.0f} rows are {'widely' if sd > usual else 'narrowly'} spread, with a standard "
                f"deviation of {sd:.2f} in normal scores",
                f"others have {usual:.2f}",
            )
            for n, sd, usual in zip(cells.n_rows[sources], *sds, strict=True)
        ]

    gaps, error = peers.gaps(deviation[:, None])[:, 0], np.where(known, error, np.inf)
    yield Statistic("the spread of the values", gaps, error, describe, rough=True)
