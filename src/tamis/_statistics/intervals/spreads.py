"""Sources whose numbers scatter far more widely than others', or far less.

Where honest levels differ, the tests on shares are blind to this: to them it is the curve of `levels`.
"""

from collections.abc import Iterator

import numpy as np

from tamis._model.arrays import Floats, Ints, median, ratio
from tamis._model.statistic import Reason, Statistic
from tamis._statistics.intervals.levels import STEPS, Levels
from tamis._statistics.search.peers import Peers
from tamis._statistics.search.spread import ALIKE, cube_roots

ROUNDING = 1 / 12  # the variance that rounding to whole scores hides


def spread_statistics(levels: Levels, trust: Floats) -> Iterator[Statistic]:
    """The variance of each source's scores, which counts as far as it shows beside that between sources."""
    cells = levels.scored.cells
    freedom, weights = cells.sizes - 1, trust[cells.source] * (cells.sizes > 1)
    if not weights.any():
        return
    own, peers = ratio(cells.sizes * levels.variances, freedom), Peers.weighed(cells, trust)
    usual = median(own, weights)
    between = max(STEPS**2 - usual, 1)
    dilution = (usual / (usual + between)) ** 2  # of the sampling variance
    deviation, _ = cube_roots((own + between) / (usual + between), ratio(freedom, dilution))
    deviation = peers.gaps((deviation * (freedom > 0))[:, None])[:, 0]
    spare = ratio(cells.total(freedom), cells.n_rows)  # the share of the rows that show a spread
    known = np.isfinite(peers.noise) & (spare > 0)
    variance = 2 * dilution * ratio(np.where(known, peers.noise, 0), spare)

    def describe(sources: Ints) -> list[Reason]:
        theirs = ratio(peers.centres(freedom * own), peers.centres(freedom))
        times = np.sqrt(ratio(*(cells.total(freedom * (x + ROUNDING)) for x in (own, theirs))))
        return [
            Reason(f"its {n:,.0f} rows are spread about {factor:.2g} times as widely as others'")
            for n, factor in zip(cells.n_rows[sources].tolist(), times[sources].tolist(), strict=True)
        ]

    error = np.where(known, np.sqrt(variance + ALIKE**2), np.inf)
    yield Statistic("the spread of the values", deviation, error, describe, rough=True)
