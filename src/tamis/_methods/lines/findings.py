"""What the filtering loop is told about sources that should share one line."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.special import chdtri

from tamis._core.arrays import Floats, Mask, median
from tamis._core.band import Reading
from tamis._core.camps import PURE
from tamis._core.evidence import FALSE_ALARMS
from tamis._core.finding import Finding
from tamis._core.peers import ratio
from tamis._methods.lines.comparison import Comparison
from tamis._methods.lines.noise import one_sided, spread_finding
from tamis._methods.lines.wording import Wording

# Inputs or residuals are unusual at twice, or half, the median source's standard deviation.
UNUSUAL = 4
# A group's line lies outside honest variation from this many of its standard deviations on.
OUTSIDE = 2.5
# Spreads within this log of a variance ratio (a quarter, in deviations) are alike, however many rows show it.
ALIKE = 0.5


def line_findings(comparison: Comparison, suspects: Floats | None, wording: Wording) -> Iterator[Finding]:
    """Marks of forgery come first, since they tell apart sources whose lines are too close to."""
    if suspects is not None:
        yield from _contrast(comparison, suspects, wording)
        return
    yield from _remote_inputs(comparison, wording)
    yield from _too_quiet(comparison, wording)
    yield comparison.noise.accusation(*wording.noise(comparison.noise), comparison.trust)
    yield from _axes(comparison, wording)
    yield _noisy(comparison, wording)


def _axes(comparison: Comparison, wording: Wording) -> Iterator[Finding]:
    """The loudest axes of the gradients, then one more if honest sources vary enough to mask a bloc there."""
    spectrum, usual = comparison.spectrum, comparison.noise.usual
    axes = [(axis.vector, axis.background) for axis in spectrum.directions(None)]
    if spectrum.excess > PURE * spectrum.sampling:
        axes += [(vector, None) for vector in spectrum.axes.T[len(axes) :][:1]]
    for direction, background in axes:
        positions = comparison.along(direction, comparison.fitted(direction), comparison.design.target)
        finding = wording.along(comparison.white @ direction, positions, spectrum.dimensions)
        # Honest sources often differ in level alone, so quiet slopes are no evidence about it.
        if background is None or positions.rough or _mostly_level(comparison, direction):
            yield finding
        else:
            yield replace(finding, background=background * usual * wording.basis.unit**2)


def _contrast(comparison: Comparison, suspects: Floats, wording: Wording) -> Iterator[Finding]:
    """From the trusted sources' line to the suspects', both fitted without the source that is measured."""
    if not suspects @ comparison.design.sizes:
        return
    change, own = comparison.towards(suspects)
    if length := np.linalg.norm(change):
        residuals = comparison.held_out
        changes = (
            comparison.fitted(change) - comparison.own_fitted(own) + residuals - comparison.design.target
        )
        positions = comparison.along(change / length, changes / length, residuals)
        yield wording.along(comparison.white @ change / length, positions, dimensions=1)


def _mostly_level(comparison: Comparison, direction: Floats) -> bool:
    design, weights = comparison.design, comparison.weights
    return bool((weights @ design.totals(comparison.fitted(direction)) / (weights @ design.sizes)) ** 2 > 0.5)


def _remote_inputs(comparison: Comparison, wording: Wording) -> Iterator[Finding]:
    """A bloc with far-out inputs can hold the line so firmly that honest sources barely seem to object."""
    design, direction = comparison.design, _most_uneven(comparison)
    spread = ratio(design.totals(np.square(comparison.fitted(direction))), design.sizes)
    ratios = ratio(spread, np.float64(median(spread, comparison.trust * (design.sizes > 0))))
    if _has_own_line(comparison, ratios > UNUSUAL):
        words = wording.inputs(comparison.white @ direction, ratios)
        yield one_sided(spread_finding(*words, ratios, design.sizes, ALIKE), comparison.trust)


def _most_uneven(comparison: Comparison) -> Floats:
    """The direction in which the sources' input moments have the largest mean square."""
    design, width = comparison.design, comparison.white.shape[1]
    if width == 1:
        return np.ones(1)
    weights = ratio(comparison.trust * np.minimum(design.sizes, np.median(design.sizes)), design.sizes**2)

    def times(direction: Floats) -> Floats:
        moments = design.gradients(comparison.fitted(direction.ravel())) @ comparison.white
        return (
            (weights[design.source] * design.repeats * comparison.own_fitted(moments))
            @ design.inputs
            @ comparison.white
        )

    return eigsh(
        LinearOperator((width, width), times, dtype=float), 1, v0=np.ones(width), ncv=min(width, 8), tol=1e-3
    )[1][:, 0]


def _too_quiet(comparison: Comparison, wording: Wording) -> Iterator[Finding]:
    noise = comparison.noise
    if _has_own_line(comparison, noise.ratios < 1 / UNUSUAL):
        yield spread_finding(*wording.noise(noise), noise.ratios, noise.rows)


def _has_own_line(comparison: Comparison, members: Mask) -> bool:
    """Whether these sources' line differs from the others' beyond chance and honest variation.

    Precise instruments and wide-ranging inputs are assets otherwise, and must keep their weight.
    """
    group, rest = comparison.trust * members, comparison.trust * ~members
    if not (group @ comparison.design.sizes and rest.sum() >= 2):
        return False
    # Along the way in which the group moves the common line.
    others = comparison.towards(rest)[0]
    direction = comparison.towards(comparison.trust)[0] - others
    if not (length := np.linalg.norm(direction)):
        return False
    residuals = comparison.design.target - comparison.fitted(others)
    deviation, error, _ = comparison.along(
        direction / length, comparison.fitted(direction / length), residuals
    )
    # Other attackers can inflate the variation on either side, so the smaller one stands for it,
    # on top of what the other directions show.
    readings = [Reading(Finding("", deviation, error, list), side, identical=False) for side in (group, rest)]
    variation = min((_variation(reading) for reading in readings if reading.usable), default=np.inf)
    variation += comparison.spectrum.excess * comparison.noise.usual
    pulls = np.array([group, rest]) / (error**2 + variation)
    precisions = pulls.sum(axis=1)
    gap = np.ptp(ratio(pulls @ deviation, precisions)) - OUTSIDE * np.sqrt(variation)
    return bool(
        gap > 0 and gap**2 * precisions.prod() > chdtri(len(others), FALSE_ALARMS / 10) * precisions.sum()
    )


def _variation(reading: Reading) -> float:
    _, band = reading.outliers(FALSE_ALARMS / reading.trust.sum(), np.zeros_like(reading.known))
    return band.excess * reading.unit**2


def _noisy(comparison: Comparison, wording: Wording) -> Finding:
    """Even an honest source harms least squares with a wild row, so this costs trust without a flag."""
    noise = comparison.noise
    return one_sided(spread_finding(*wording.noise(noise), noise.ratios, noise.rows, ALIKE), comparison.trust)
