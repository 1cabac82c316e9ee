"""Every source's residuals from the line of its trusted peers."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from tamis._model.arrays import QUARTILE, Floats, Ints, median, ratio
from tamis._model.cells import SEARCH_CAP, Cells
from tamis._model.honest import HEAVY
from tamis._statistics.lines.design import Design
from tamis._statistics.lines.noise import Noise
from tamis._statistics.lines.strata import within_strata
from tamis._statistics.search.spectrum import Spectrum
from tamis._statistics.search.whitening import RANK_TOLERANCE, whitener

# A source's influence on the reference falls once its mean square is this many times the median source's.
STEADY_NOISE = 2
STEADY_INPUTS = 16
# Reweighting stops once the weights change by this share on average.
SETTLED = 0.02
MAX_REWEIGHTINGS = 20
# Rows' worth of doubt about a group's line, for the directions in which its inputs do not vary.
RIDGE = 1.0
# Honest deviations of a source's line, beyond which a long tail excuses nothing more.
TAIL_END = 16


class Positions(NamedTuple):
    """Where the sources lie along a direction."""

    deviation: Floats
    error: Floats


@dataclass(frozen=True)
class Consensus:
    """Directions are changes of line, in coordinates where the trusted sources' inputs are white."""

    design: Design  # its target is the residual, and rows count as far as they have peers
    white: Floats  # from directions to the basis's coordinates
    weights: Floats  # per source, of its rows in the reference line
    trust: Floats
    noise: Noise
    typical: float  # rows of the median source

    @classmethod
    def of(cls, design: Design, cells: Cells, cell: Ints, trust: Floats) -> Self | None:
        """Refits the reference until sources with large residuals or remote inputs no longer hold it."""
        search_size = trust * ratio(cells.search_size, cells.capped)
        search_size *= _damping(design, design.totals(design.lengths), trust, STEADY_INPUTS)
        # Least squares would start half-way to a large, far bloc, where all residuals look alike.
        weights = search_size * _damping(
            design, design.totals(np.square(design.target)), trust, STEADY_INPUTS
        )
        for _ in range(MAX_REWEIGHTINGS):
            line, white = design.solution(weights[design.source])
            compared = replace(design, target=design.residuals(line))
            if cells.strata is not None:
                compared = within_strata(compared, cells, cell, weights)
            if not trust @ compared.sizes:
                return None
            squares = compared.totals(np.square(compared.target))
            before, weights = weights, search_size * _damping(compared, squares, trust, STEADY_NOISE)
            if trust @ np.abs(ratio(before, weights) - 1) < SETTLED * trust.sum():
                break
        noise = Noise.among(squares, compared.sizes, trust, design.resolution**2)
        if cells.strata is not None:
            white = whitener(compared.gram(before))
        white = white * np.sqrt(before @ compared.sizes)
        compared = replace(compared, inputs=compared.inputs @ white)
        return cls(compared, white, before, trust, noise, cells.typical)

    @cached_property
    def gradients(self) -> Floats:
        return self.design.gradients(self.design.target)

    @cached_property
    def held_out(self) -> Floats:
        """Residuals from the line that the other sources give, to first order."""
        influences = self.weights[:, None] * self.gradients / (self.weights @ self.design.sizes)
        return self.design.target + self.design.own_fitted(influences)

    @cached_property
    def reach(self) -> Floats:
        """Each source's information in an average direction, in rows."""
        return self.design.totals(self.design.lengths) / self.design.width

    @cached_property
    def spectrum(self) -> Spectrum:
        """Of the sources' gradients, each over its information, in units of the usual noise."""
        reach, width = self.reach, self.design.width
        cloud = ratio(self.gradients, reach[:, None]) / np.sqrt(self.noise.usual)
        variances = self.noise.variances() / self.noise.usual
        noise = np.where(reach > 0, ratio(variances, reach), np.inf)
        search_size = np.minimum(reach, SEARCH_CAP * self.typical) / variances
        return Spectrum(cloud, np.square(cloud).sum(axis=1), noise, width, self.trust, search_size)

    def misfit(self, to_terms: Floats) -> Floats:
        """Each source's mean square, over the usual one, with honest variation in lines taken as long-tailed.

        A source's own line would count by its square, whose tail no honest shape reaches. So that part of the
        mean square counts by Student's deviance, term by term: a long tail seldom strikes all terms at once.
        ``to_terms`` takes a direction to the change in each term of the user's line.
        """
        noise, width = self.noise, self.design.width
        own = self._own_lines()
        explained, weights = ratio(self._explained(own), noise.rows), self.trust * (noise.rows > 0)
        typical = median(explained, weights)
        knee, explained = HEAVY * typical, np.minimum(explained, typical * (TAIL_END / QUARTILE) ** 2)
        misfit = np.maximum(ratio(noise.squares, noise.rows) - explained, 0)
        terms = np.square(own @ to_terms.T)
        misfit += knee * np.log1p(terms * ratio(explained, knee * terms.sum(axis=1))[:, None]).sum(axis=1)
        # One step falls short of a source's own line, as far as chance keeps its inputs from being white.
        usual, shortfall = median(misfit, weights), explained * width / (noise.rows + width)
        return ratio(np.maximum(misfit - shortfall, np.minimum(misfit, usual)), usual)

    def _own_lines(self) -> Floats:
        """The change to each source's own line, shrunk as a random effect."""
        spectrum, reach = self.spectrum, self.reach[:, None]
        axes, spiked = spectrum.axes[:, : spectrum.n_spikes], spectrum.values - spectrum.sampling
        bulk = spectrum.tau2 / (1 + spectrum.tau2 * reach)
        return (
            bulk * self.gradients + (spiked / (1 + spiked * reach) - bulk) * (self.gradients @ axes) @ axes.T
        )

    def _explained(self, own: Floats) -> Floats:
        """The squares that each source saves by a step towards its own line."""
        design = self.design
        gain, cost = np.vecdot(own, self.gradients), design.totals(np.square(design.own_fitted(own)))
        step = np.minimum(ratio(gain, cost), 1)
        return step * (2 * gain - step * cost)

    def along(self, direction: Floats, changes: Floats, residuals: Floats) -> Positions:
        """Each source's own slope of residuals on the per-row changes of a unit direction, and its error.

        A source whose inputs are not white, such as one with a single x, mistakes honest variation in
        other directions for this one. Its error allows for that.
        """
        information = self.design.totals(np.square(changes))
        information[information <= RANK_TOLERANCE * self.design.sizes] = 0
        deviation = ratio(self.design.totals(changes * residuals), information)
        leaks = ratio(self.design.gradients(changes), information[:, None])
        leaks -= np.outer(leaks @ direction, direction)
        spectrum = self.spectrum
        spiked = np.square(leaks @ spectrum.axes[:, : spectrum.n_spikes])
        leaked = spectrum.tau2 * np.square(leaks).sum(axis=1)
        leaked += spiked @ np.maximum(spectrum.values - spectrum.sampling - spectrum.tau2, 0)
        sampling, leaked = self.noise.errors(deviation, information) ** 2, self.noise.usual * leaked
        return Positions(deviation, np.sqrt(sampling + leaked))

    def towards(self, group: Floats) -> tuple[Floats, Floats]:
        """The change from the reference to this group's line, and each source's own part in it."""
        search_size = np.minimum(1, ratio(SEARCH_CAP * self.typical, self.design.sizes))
        weights = group * search_size * self.noise.usual / self.noise.variances()
        curvature = self.design.gram(weights)
        # The ridge is lost in rounding where the group has inputs that the trusted all but lack.
        white = whitener(curvature + RIDGE * weights.max() * np.eye(len(curvature)))
        inverse = white @ white.T
        change = inverse @ (weights @ self.gradients)
        left = self.design.gradients(self.design.target - self.design.fitted(change))
        return change, weights[:, None] * left @ inverse


def _damping(design: Design, squares: Floats, trust: Floats, limit: float) -> Floats:
    own = np.maximum(ratio(squares, design.sizes), design.resolution**2)
    return np.minimum(1, limit * median(own, trust * (design.sizes > 0)) / own)
