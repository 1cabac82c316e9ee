"""Sources whose numbers run higher or lower than others': honestly, or too far to be.

Honest sources most often differ in level. Their shares of intervals then move along a curve, so that a
normal spread of levels looks, along most straight directions, like a calm majority with a long tail.
Level therefore gets a test of its own, and the tests on shares allow for the curve.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tamis._core.arrays import Floats, Ints, Mask, median
from tamis._core.band import MEDIAN_SQUARE
from tamis._core.finding import Finding
from tamis._core.shares import Comparison, Shares, percent
from tamis._core.spectrum import DENSE

END = 1e-3  # the share of the rows beyond what counts as each end of the values
STEPS = 4  # score steps per median deviation; rounding to them adds a fifth of a percent of variance
# Levels of variance t² bend a source that is 3.5 deviations out by 3.5² t² / √2. A spread of this many t²
# keeps that source within 3.5 deviations.
BEND = 3.5 / 2**0.5
SLIGHT = 1.25  # a widening of the variance that the test of overall distance, being rough, absorbs
SKEWED = 0.02  # from levels of this variance on, simulations of 500 sources show the skew as a second camp


def level_scores(positions: Floats, mass: Floats) -> Ints:
    """A score for each position: its distance from the median, made logarithmic on the side of a long tail.

    The logarithm is shifted so that both ends of the values score alike. Sources that differ by a factor
    then differ evenly in score, while a source far beyond the others still stands out.
    """
    low, middle, high = np.searchsorted(np.cumsum(mass) / mass.sum(), [END, 0.5 - 1e-10, 1 - END])
    gap = positions / 2 - positions[middle] / 2
    ends = gap[[max(min(low, middle - 1), 0), min(max(high, middle + 1), len(gap) - 1)]]
    short, long = ends[np.argsort(np.abs(ends))]
    with np.errstate(over="ignore"):
        if 0 < abs(short) < abs(long):
            origin = np.sign(long) * abs(short) / (1 - abs(short / long))  # of the logarithm, mirrored
            gap = np.where(np.sign(gap) == np.sign(long), origin * np.log1p(np.abs(gap / origin)), gap)
        unit = median(np.abs(gap), mass * (gap != 0)) or 1
        return np.rint(np.clip(gap / unit * STEPS, 1 - DENSE // 2, DENSE // 2 - 1)).astype(np.intp)


def level_findings(scored: Shares, trust: Floats, suspects: Floats | None) -> Iterator[Finding]:
    """Along each source's mean score, for a table whose categories are the scores."""
    if not (comparison := scored.compare(trust)):
        return
    finding = comparison.along(1.0 * scored.categories)
    # Honest levels are about normal on this scale, so only the skew of sampling has to be taken out.
    level = finding.straighten(finding.deviation)
    deviation = -level if suspects is not None and suspects @ level < 0 else level
    # The error is rough, as it takes the variance of all rows for the variance within one source.
    yield Finding(
        "the level of the values",
        deviation,
        finding.error,
        lambda sources: _describe(comparison, sources, level[sources] > 0),
        dimensions=1,
        rough=True,
    )


def _describe(comparison: Comparison, sources: Ints, high: Mask) -> list[str]:
    """Names the tail of the values in which each source differs most from its peers."""
    cells, shares = comparison.cells, comparison.shares
    own = cells.total(cells.sizes[:, None] * shares.frequencies)[sources] / cells.n_rows[sources, None]
    usual = comparison.strata[sources] @ comparison.profiles
    steps, sentences = np.arange(own.shape[1]), []
    for n_rows, is_high, mine, theirs in zip(cells.n_rows[sources], high, own, usual, strict=True):
        order = steps[::-1] if is_high else steps
        tail = order[: np.argmax(np.cumsum((mine - theirs)[order]).round(9)) + 1]
        sentences.append(
            f"{percent(mine[tail].sum())} of {n_rows:,.0f} rows are {shares.name(tail)}; "
            f"{'others' if cells.strata is None else 'its peers'} give {percent(theirs[tail].sum())}"
        )
    return sentences


@dataclass(frozen=True)
class Curve:
    """How far honest differences between sources can carry one off a straight line."""

    widening: Floats | float = 1.0  # per source, the factor on its standard error
    is_slight: bool = True  # whether a typical source's error hardly widens
    is_skewed: bool = False  # whether sources differ enough to look skewed along a line

    @classmethod
    def of(cls, coarse: Comparison, level: Finding | None) -> Self:
        """From how much the median source differs, in level or on a few wide intervals, beyond sampling."""
        noise, spectrum = coarse.peers.noise, coarse.spectrum
        weights = (
            coarse.trust * np.isfinite(noise) * np.maximum(coarse.cells.voice - 1, 0)
        )  # one row shows none
        if not weights.any():
            return cls()
        variance = max(_divergence(coarse, weights), _level_variance(level, weights) if level else 0, 0)
        widening = 1 + (BEND * variance) ** 2 / noise
        is_skewed = spectrum.values.max(initial=0) - spectrum.sampling > SKEWED
        return cls(np.sqrt(widening), median(widening, weights) < SLIGHT, bool(is_skewed))

    def allow_for(self, finding: Finding) -> Finding:
        """The finding with wider errors. On a curve, a calm majority is no evidence of a bloc beside it."""
        finding = replace(finding, error=finding.error * self.widening)
        return (
            finding
            if self.is_slight and not self.is_skewed
            else replace(finding, background=None, rough=True)
        )


def _level_variance(level: Finding, weights: Floats) -> float:
    squares = (level.deviation - median(level.deviation, weights)) ** 2
    return median(squares / MEDIAN_SQUARE - level.error**2, weights)


def _divergence(coarse: Comparison, weights: Floats) -> float:
    """The variance of levels that would give the median source its chi-squared divergence."""
    gaps, noise = coarse.peers.gaps(coarse.shares.frequencies) * coarse.scale, coarse.peers.noise
    # A deviation more than sampling's mean, since beside bad sources the median is a high honest one.
    freedom = gaps.shape[1] - 1
    sampling, nearer = (freedom + np.sqrt(2 * freedom)) * np.where(np.isfinite(noise), noise, 0), weights
    for _ in range(3):  # the centre of the nearer half, which a bloc cannot drag away
        excess = np.sum((gaps - nearer @ gaps / nearer.sum()) ** 2, axis=1) - sampling
        middle = median(excess, weights)
        nearer = weights * (excess <= middle + 1e-12)
    return middle / MEDIAN_SQUARE
