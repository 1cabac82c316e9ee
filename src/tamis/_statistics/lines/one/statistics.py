"""What the filtering loop is told about sources that should share one line."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tamis._model.arrays import Floats, Mask, ratio
from tamis._model.statistic import Statistic
from tamis._statistics.lines.one.consensus import Consensus
from tamis._statistics.lines.one.forgery import remote_inputs, too_little_noise
from tamis._statistics.lines.one.wording import Wording
from tamis._statistics.search.spectrum import distance_statistic
from tamis._statistics.search.spread import spread_statistic


def line_statistics(
    consensus: Consensus, suspects: Floats | None, wording: Wording, flat: Mask
) -> Iterator[Statistic]:
    """Noise and marks of forgery come first, since they tell apart sources whose lines are too close to."""
    if suspects is not None:
        yield from _contrast(consensus, suspects, wording)
        return
    noise = consensus.noise
    yield spread_statistic(
        *wording.noise(noise), consensus.misfit(wording.basis.to_terms @ consensus.white), noise.rows
    )
    yield from remote_inputs(consensus, wording)
    yield too_little_noise(consensus, wording, flat)
    yield from _axes(consensus, wording)
    yield _distance(consensus, wording)


def _axes(consensus: Consensus, wording: Wording) -> Iterator[Statistic]:
    """The leading axes of the gradients, and the level, since a shift is the commonest fault."""
    level = _level(consensus)
    for axis in consensus.spectrum.directions(None):
        statistic = _along(consensus, axis.vector, axis.dimensions, wording)
        # Honest sources often differ in level alone, so homogeneous slopes are less evidence about it.
        regularity = axis.regularity * (1 - (level @ axis.vector) ** 2 / 2)
        tau2 = axis.tau2 * consensus.noise.usual * wording.basis.unit**2
        yield replace(statistic, regularity=regularity, tau2=tau2)
    if consensus.design.width > 1 and (length := np.linalg.norm(level)):
        yield replace(_along(consensus, level / length, 1, wording), among=consensus.design.width)


def _along(consensus: Consensus, direction: Floats, dimensions: float, wording: Wording) -> Statistic:
    positions = consensus.along(direction, consensus.design.fitted(direction), consensus.design.target)
    return wording.along(consensus.white @ direction, positions, dimensions)


def _contrast(consensus: Consensus, suspects: Floats, wording: Wording) -> Iterator[Statistic]:
    """From the trusted sources' line to the suspects', both fitted without the source that is measured."""
    if not suspects @ consensus.design.sizes:
        return
    change, own = consensus.towards(suspects)
    if length := np.linalg.norm(change):
        design, residuals = consensus.design, consensus.held_out
        changes = design.fitted(change) - design.own_fitted(own) + residuals - design.target
        positions = consensus.along(change / length, changes / length, residuals)
        yield wording.along(consensus.white @ change / length, positions, dimensions=1)


def _level(consensus: Consensus) -> Floats:
    """The direction nearest to a constant shift. It has length 1 if the line has an intercept."""
    design = consensus.design
    weights = consensus.weights[design.source] * design.repeats
    return weights @ design.inputs / weights.sum()


def _distance(consensus: Consensus, wording: Wording) -> Statistic:
    """For a source that errs in a direction of its own. Each allowance below can only lower its distance."""
    design, gradients, noise = consensus.design, consensus.gradients, consensus.noise
    lengths = np.linalg.norm(gradients, axis=1)
    # Inputs that are not white lengthen the gradient, and so does noise above the usual.
    information = design.totals(np.square(design.own_fitted(ratio(gradients, lengths[:, None]))))
    allowance = np.minimum(ratio(consensus.reach, information), 1)
    allowance /= np.maximum(noise.ratios * noise.usual / noise.variances(), 1)
    describe = wording.gaps(consensus.white, gradients, ratio(lengths, information))
    freedom = np.where(information > 0, float(design.width), 0)
    statistic = distance_statistic(allowance * consensus.spectrum.distances(), freedom, describe)
    return replace(statistic, describe=describe, among=design.width, one_sided=True)
