"""Marks of forgery: far-out inputs, and too little noise. They count only beside a line that differs."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.special import chdtr, chdtri

from tamis._core.arrays import Floats, Mask, median, quantiles, ratio
from tamis._core.evidence import FALSE_ALARMS
from tamis._core.finding import Finding
from tamis._core.variation import Variation
from tamis._methods.lines.noise import BEYOND_CHANCE, UNUSUAL, one_sided, spread_finding
from tamis._methods.lines.one.consensus import Consensus
from tamis._methods.lines.one.wording import Wording

# Inputs whose variances are within a half of each other are alike, however many rows show the gap.
ALIKE = 0.5
# A group's line lies outside honest variation from this many of its standard deviations on.
OUTSIDE = 2.5
# A bloc's direction stands well clear of the others, so rough searches find it.
CONCENTRATIONS = 2
ROUGHLY = 0.05
# Under this many rows, chance makes a source's input moments about as uneven as a bloc's.
FEW_ROWS = 5
# With this share of the quiet sources flat, the rest are taken to be those whose events were small.
UNEVENTFUL = 0.25


def remote_inputs(consensus: Consensus, wording: Wording) -> Iterator[Finding]:
    """A bloc with far-out inputs can hold the line so firmly that honest sources barely seem to object."""
    small = quantiles(consensus.design.sizes, consensus.trust, [0.25])[0] < FEW_ROWS
    for search in (_most_uneven, _most_overruled) if small else (_most_uneven,):
        direction = search(consensus)
        ratios = _spreads(consensus, direction)
        words = wording.inputs(consensus.white @ direction, ratios)
        finding = spread_finding(*words, ratios, consensus.design.sizes, ALIKE)
        remote = finding.deviation > BEYOND_CHANCE * finding.error
        if consensus.trust @ remote and _has_own_line(consensus, ratios > UNUSUAL):
            yield one_sided(finding, consensus.trust)


def too_quiet(consensus: Consensus, wording: Wording, flat: Mask) -> Iterator[Finding]:
    """Forged rows tend to lie closer to their line than honest noise would let them.

    So do those of an honest source that saw no event, which shows in a ``flat`` target, or that
    drew nothing from the long tail of skewed noise.
    """
    noise, trust = consensus.noise, consensus.trust * (consensus.noise.rows > 0)
    quiet = noise.ratios < 1 / UNUSUAL
    expected = trust @ chdtr(noise.rows + (trust == 0), noise.rows / UNUSUAL)
    if consensus.is_skewed or trust @ (quiet & flat) > UNEVENTFUL * (trust @ quiet):
        return
    if trust @ quiet > expected + BEYOND_CHANCE * np.sqrt(expected) and _has_own_line(consensus, quiet):
        yield spread_finding(*wording.noise(noise), noise.ratios, noise.rows)


def _spreads(consensus: Consensus, direction: Floats) -> Floats:
    """Each source's mean square input along a direction, over the median source's."""
    design = consensus.design
    spread = ratio(design.totals(np.square(design.fitted(direction))), design.sizes)
    return spread / max(median(spread, consensus.trust * (design.sizes > 0)), np.finfo(float).eps)


def _most_uneven(consensus: Consensus) -> Floats:
    """The direction in which the sources' input moments have the largest mean square."""
    design, width = consensus.design, consensus.design.width
    if width == 1:
        return np.ones(1)
    voice = consensus.trust * np.minimum(design.sizes, consensus.typical)
    weights = ratio(voice, design.sizes**2)[design.source] * design.repeats

    def times(direction: Floats) -> Floats:
        moments = design.gradients(design.fitted(direction.ravel()))
        return (weights * design.own_fitted(moments)) @ design.inputs

    operator = LinearOperator((width, width), times, dtype=float)
    return eigsh(operator, 1, v0=np.ones(width), ncv=min(width, 8), tol=ROUGHLY)[1][:, 0]


def _most_overruled(consensus: Consensus) -> Floats:
    """The direction in which the sources with large residuals have least to say.

    This finds blocs whose sources are too small for their moments to stand out. Rousseeuw and Van
    Driessen's concentration steps then turn it to where half of the sources vary least.
    """
    weights = consensus.weights * consensus.noise.ratios
    for _ in range(CONCENTRATIONS + 1):
        direction = np.linalg.eigh(consensus.design.gram(weights))[1][:, 0]
        weights = consensus.weights * (_spreads(consensus, direction) <= 1)
    return direction


def _has_own_line(consensus: Consensus, members: Mask) -> bool:
    """Whether these sources' line differs from the others' beyond chance and honest variation.

    Precise instruments and wide-ranging inputs are assets otherwise, and must keep their weight.
    """
    sides = consensus.trust * np.array([members, ~members])
    if not (sides[0] @ consensus.design.sizes and sides[1].sum() >= 2):
        return False
    # They are measured along the way in which they move the common line.
    others = consensus.towards(sides[1])[0]
    direction = consensus.towards(consensus.trust)[0] - others
    if not (length := np.linalg.norm(direction)):
        return False
    residuals = consensus.design.target - consensus.design.fitted(others)
    direction = direction / length
    deviation, error, _ = consensus.along(direction, consensus.design.fitted(direction), residuals)
    # Other attackers can inflate the variation on either side, so the smaller one stands for it,
    # on top of what the other directions show.
    by_side = (Variation.of(deviation, error, side) for side in sides)
    variation = min((side.excess for side in by_side if side), default=np.inf)
    variation += consensus.spectrum.excess * consensus.noise.usual
    pulls = sides / (error**2 + variation)
    precisions = pulls.sum(axis=1)
    gap = np.ptp(ratio(pulls @ deviation, precisions)) - OUTSIDE * np.sqrt(variation)
    chance = float(chdtri(np.array(len(others), dtype=float), FALSE_ALARMS / 10))
    return bool(gap > 0 and gap**2 * precisions.prod() > chance * precisions.sum())
