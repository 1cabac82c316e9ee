"""What the filtering loop is told about sources that should share one line."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tamis._core.arrays import Floats, Mask, ratio
from tamis._core.camps import PURE
from tamis._core.finding import Finding
from tamis._core.spectrum import distance_finding
from tamis._methods.lines.noise import one_sided, spread_finding
from tamis._methods.lines.one.consensus import Consensus
from tamis._methods.lines.one.forgery import remote_inputs, too_quiet
from tamis._methods.lines.one.wording import Wording

# On top of sampling error, so that with many rows a source loses trust from about four times the usual noise.
HARMLESS = 1.0
# Scores are held above this, so that nobody stands out for being quiet, and too few tie to look like a camp.
QUIETEST = -2
# An axis is faint if it has passed the spectrum's test, but with under this multiple of sampling's variance.
FAINT = 2
# The search takes every source's inputs to be white, and the finding does not, so it looks quieter. On noise,
# with 10 to 20 rows a source, it is as loud as a search of this share of the dimensions would make it.
OVERFIT = 0.55


def line_findings(
    consensus: Consensus, suspects: Floats | None, wording: Wording, flat: Mask
) -> Iterator[Finding]:
    """Marks of forgery come first, since they tell apart sources whose lines are too close to."""
    if suspects is not None:
        yield from _contrast(consensus, suspects, wording)
        return
    yield from remote_inputs(consensus, wording)
    yield from too_quiet(consensus, wording, flat)
    noise = consensus.noise
    yield noise.accusation(*wording.noise(noise), consensus.trust, consensus.sums, consensus.is_skewed)
    yield _too_noisy(consensus, wording)
    yield from _axes(consensus, wording)
    yield _distance(consensus, wording)


def _axes(consensus: Consensus, wording: Wording) -> Iterator[Finding]:
    """The loudest axes of the gradients, then one more if honest sources vary enough to mask a bloc there."""
    spectrum, usual = consensus.spectrum, consensus.noise.usual
    axes = [(axis.vector, axis.background) for axis in spectrum.directions(None)]
    if spectrum.excess > PURE * spectrum.sampling:
        axes += [(vector, None) for vector in spectrum.axes.T[len(axes) :][:1]]
    faint = spectrum.n_loud == 1 and spectrum.values[0] < FAINT * spectrum.sampling
    dimensions = spectrum.dimensions * (OVERFIT if faint else 1)
    level = _level(consensus)
    for direction, background in axes:
        finding = _along(consensus, direction, dimensions, wording)
        if (level @ direction) ** 2 > 0.5:
            # Honest sources often differ in level alone, so quiet slopes are no evidence about it.
            # On the other hand it needs no search, and a shift is the commonest fault.
            yield finding
            yield _along(consensus, level / np.linalg.norm(level), 1, wording)
        elif background is None or finding.rough:
            yield finding
        else:
            yield replace(finding, background=background * usual * wording.basis.unit**2)


def _along(consensus: Consensus, direction: Floats, dimensions: float, wording: Wording) -> Finding:
    positions = consensus.along(direction, consensus.design.fitted(direction), consensus.design.target)
    return wording.along(consensus.white @ direction, positions, dimensions)


def _contrast(consensus: Consensus, suspects: Floats, wording: Wording) -> Iterator[Finding]:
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


def _distance(consensus: Consensus, wording: Wording) -> Finding:
    """For a source that errs in a direction of its own. Each allowance below can only lower its distance."""
    design, gradients, noise = consensus.design, consensus.gradients, consensus.noise
    lengths = np.linalg.norm(gradients, axis=1)
    # Inputs that are not white lengthen the gradient, and so does noise above the usual.
    information = design.totals(np.square(design.own_fitted(ratio(gradients, lengths[:, None]))))
    allowance = np.minimum(ratio(consensus.reach, information), 1)
    allowance /= np.maximum(noise.ratios * noise.usual / noise.variances(), 1)
    describe = wording.gaps(consensus.white, gradients, ratio(lengths, information))
    freedom = np.where(information > 0, float(design.width), 0)
    finding = distance_finding(allowance * consensus.spectrum.distances(), freedom, describe)
    return replace(finding, deviation=np.maximum(finding.deviation, 0), describe=describe)


def _too_noisy(consensus: Consensus, wording: Wording) -> Finding:
    """Even an honest source harms least squares with a wild row, so that costs it its trust.

    It is no accusation: the finding says nothing about a source whose trust is gone. Trimming skewed or
    uneven noise would bias the line, so there the scale is logarithmic, and only a gap sets sources apart.
    """
    noise, trust = consensus.noise, consensus.trust
    finding = spread_finding(*wording.noise(noise), noise.ratios, noise.rows * (trust > 0), HARMLESS)
    if noise.is_uneven:
        error = np.where(np.isfinite(finding.error), 1.0, np.inf)
        return replace(finding, deviation=np.maximum(noise.scores, QUIETEST), error=error, scored=True)
    if consensus.is_skewed:
        finding = replace(finding, deviation=np.log(np.where(noise.rows > 0, noise.ratios, 1)))
    return one_sided(finding, trust)
