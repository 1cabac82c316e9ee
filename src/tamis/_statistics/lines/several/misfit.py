"""How far each source lies from the nearest of several lines, beside the noise of its strata."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from tamis._model.arrays import Floats, Ints, Mask, quantiles, sums_by
from tamis._model.cells import Cells
from tamis._model.statistic import Reason, Statistic
from tamis._statistics.lines.noise import Noise
from tamis._statistics.lines.strata import PRIOR_ROWS
from tamis._statistics.search.spread import spread_statistic

LEAST_MISFIT = 1e-16  # residuals under 1e-8 of a line's noise are rounding


@dataclass(frozen=True)
class Misfit:
    """A finder. No majority is assumed, so a stratum's noise is read from its better-fitting sources."""

    cells: Cells
    squares: Floats  # per cell, the mean squared residual from its source's line, in that line's noise
    peers: Mask  # the sources that set their strata's noise
    following: float  # the share of them that follow a line

    def __call__(self, trust: Floats, suspects: Floats | None) -> Iterator[Statistic]:
        noise = self.noise(trust)
        yield spread_statistic("the distance from the nearest line", self._describe, noise.ratios, noise.rows)

    def noise(self, trust: Floats) -> Noise:
        return Noise.among(self._totals, self.cells.capped, trust, LEAST_MISFIT)

    def join(self, cells: Cells, squares: Floats) -> Self:
        """These sources, then newcomers, who have no say in any stratum's noise."""
        peers = np.pad(self.peers, (0, cells.n_sources))
        return type(self)(self.cells.join(cells), np.append(self.squares, squares), peers, self.following)

    @cached_property
    def _totals(self) -> Floats:
        cells = self.cells
        levels = 1.0 if cells.strata is None else self._levels(len(cells.strata))[cells.stratum]
        return cells.total(cells.share_out(cells.capped) * self.squares / levels)

    def _levels(self, n_strata: int) -> Floats:
        """Each stratum's variance over the overall one, at the rank of the median source with a line."""
        heard = self.peers[self.cells.source]
        stratum, squares = self.cells.stratum[heard], self.squares[heard]
        rank = self.following / 2
        overall = max(quantiles(squares, np.ones(len(squares)), [rank])[0], LEAST_MISFIT)
        counts = np.bincount(stratum, minlength=n_strata)
        places = np.cumsum(counts) - counts + (rank * counts).astype(np.intp)
        own = squares[np.lexsort((squares, stratum))].take(places, mode="clip")
        rows = sums_by(stratum, self.cells.share_out(self.cells.search_size)[heard], n_strata)
        return (rows * own / overall + PRIOR_ROWS) / (rows + PRIOR_ROWS)

    def _describe(self, sources: Ints) -> list[Reason]:
        level = "the noise level" if self.cells.strata is None else "its strata's noise level"
        distances = np.sqrt(self._totals[sources] / self.cells.capped[sources])
        return [
            Reason(f"its rows lie {times:.3g} times {level} from the nearest line") for times in distances
        ]
