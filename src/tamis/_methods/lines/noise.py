"""How noisy each source is, and how much honest sources differ in that."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtri, polygamma, stdtr

from tamis._core.arrays import QUARTILE, Floats, Ints, median, quantiles, ratio
from tamis._core.finding import Finding
from tamis._core.variation import Variation

# The heaviest tails of honest noise: Student's, with the fewest whole degrees that have a variance.
HEAVIEST_TAIL = 3
# Rows' worth of evidence behind the common noise level when sources do not differ in it at all.
CERTAIN = 1e4
# Honest deviations above the usual variance from which a source no longer borrows it.
WILD = 3
# Inputs or residuals are unusual at twice, or half, the median source's standard deviation.
UNUSUAL = 4
# Standard errors. A mark that is any fainter could not set a source apart, so it is not looked into.
BEYOND_CHANCE = 3
# A standard deviation of log variances from which their cube roots are plainly skewed.
UNEVEN = 0.7


Describe = Callable[[Ints], list[str]]


def spread_finding(label: str, describe: Describe, ratios: Floats, rows: Floats, blur: float = 0) -> Finding:
    """For mean squares of so many rows, over the usual one. It may lower trust, but it flags nobody.

    Their cube roots are close to normal (Wilson and Hilferty). On a log scale, a smooth run of ever wilder
    sources would pass for honest variation. Differences of about ``blur`` are of no interest.
    """
    return Finding(label, *_cube_roots(ratios, rows, blur), describe, rough=True)


def _cube_roots(ratios: Floats, rows: Floats, blur: float = 0) -> tuple[Floats, Floats]:
    """The deviations and their errors."""
    variance = ratio(2.0, rows)
    deviation = 3 * (np.cbrt(ratios) - 1) + np.minimum(variance, 2) / 3
    return deviation, np.where(rows > 0, np.sqrt(variance + blur**2), np.inf)


def _by_factors(ratios: Floats, rows: Floats, trust: Floats) -> Variation | None:
    """The band of the log variances, if they spread widely on both sides, which no bloc can bring about."""
    logs, weights = np.log(ratios), trust * (rows > 0)
    sampling = polygamma(1, np.maximum(rows, 1) / 2)
    spread = np.diff(quantiles(logs, weights, [0.25, 0.5, 0.75])).min() / QUARTILE
    if spread**2 < UNEVEN**2 + median(sampling, weights):
        return None
    return Variation.of(logs, np.where(rows > 0, np.sqrt(sampling), np.inf), trust)


def one_sided(finding: Finding, trust: Floats) -> Finding:
    """Being small counts against a source only once it has lost its trust on other grounds."""
    least = np.where(trust < 0.5, -np.inf, -finding.error)
    return replace(finding, deviation=np.maximum(finding.deviation, least))


@dataclass(frozen=True)
class Noise:
    """Each source's variance is taken as a draw from an inverse gamma law (Smyth's moderated variance)."""

    squares: Floats  # per source, the sum of squared residuals
    rows: Floats
    usual: float  # the trusted sources' variance
    excess: float  # the variance of their log variances, beyond what normal rows would give
    scores: Floats  # per source, the distance of its variance from the usual one, in honest deviations
    is_uneven: bool = False  # whether honest noise levels differ by factors, so that scores are of their logs

    @classmethod
    def among(cls, squares: Floats, rows: Floats, trust: Floats, floor: float) -> Self:
        own = np.maximum(ratio(squares, rows), floor)
        squares = own * rows
        middle = median(own, trust * (rows > 0))
        variation = Variation.of(*_cube_roots(own / middle, rows), trust)
        if variation is None:
            return cls(squares, rows, middle, 0.0, np.zeros(len(rows)))
        # The mean over the band, which sampling does not bias, less what honest variation adds to a mean.
        mean = float(np.average(own, weights=variation.inside * rows))
        usual = mean / np.exp(min(variation.excess, 2) / 2)
        by_factors = _by_factors(own / middle, rows, trust)
        return cls(squares, rows, usual, variation.excess, (by_factors or variation).scores, bool(by_factors))

    @property
    def ratios(self) -> Floats:
        return ratio(self.squares, self.rows) / self.usual

    @property
    def prior_rows(self) -> float:
        return 1 + 2 / max(self.excess, 2 / CERTAIN)

    def skew(self, deviation: Floats, information: Floats, trust: Floats) -> float:
        """The rank correlation of the sources' deviations with the variance that these leave; 0 if chance.

        Moments hold no skew, but a mean and a variance are independent only if there is none. Sources
        whose noise stands out have no say.
        """
        ordinary = (self.scores < WILD) & (self.ratios > 1 / UNUSUAL)
        heard = ordinary & (trust > 0.5) & (self.rows > 1) & (information > 0)
        left = ratio(self.squares - deviation**2 * information, self.rows - 1)
        ranks = [np.searchsorted(np.sort(values[heard]), values[heard]) for values in (deviation, left)]
        correlation = float(np.ravel(np.corrcoef(ranks))[1]) if np.any(ranks, axis=1).all() else 0.0
        return correlation if abs(correlation) * np.sqrt(heard.sum()) > BEYOND_CHANCE else 0.0

    def variances(self, explained: Floats | float = 0.0, spent: int = 0) -> Floats:
        """Each source's own variance, drawn towards the usual one as far as honest variation warrants.

        One that stands far above the others keeps its own. None is credited with under half the usual
        variance, so that noise-free forgeries gain no say.
        """
        squares, rows = np.maximum(self.squares - explained, 0), np.maximum(self.rows - spent, 0)
        drawn = (self.prior_rows * self.usual + squares) / (self.prior_rows + rows)
        own = ratio(squares, np.maximum(rows, 1))
        return np.maximum(np.where(self.scores > WILD, np.maximum(own, drawn), drawn), self.usual / 2)

    def errors(self, deviation: Floats, information: Floats) -> Floats:
        """Standard errors of deviations, widened so that Student's t reads as a normal score."""
        variance = self.variances(deviation**2 * information, spent=1)
        freedom = np.maximum(self.rows - 1, 0) + self.prior_rows
        share = np.maximum(deviation**2 * information / (variance * freedom), 1e-9)
        widened = variance * freedom / (freedom - 0.5) * share / np.log1p(share)
        return np.where(information > 0, np.sqrt(ratio(widened, information)), np.inf)

    def accusation(
        self, label: str, describe: Describe, trust: Floats, sums: Floats | float = 0.0, skewed: bool = False
    ) -> Finding:
        """The scores, lowered to what they are worth if one wild but honest row may explain them.

        Moments cannot tell such a row from steady noise. But heavy tails make the sources' variances
        differ, and Student's kurtosis, 6 / (tail - 4), turns that into a cautious guess at the tail.
        Of ``skewed`` noise the usual variance shows too little, so Chebyshev's bound is all that is used.
        Where the residuals' ``sums`` show that they are mostly a shift, no single row is the cause.
        """
        kurtosis = self.excess * np.median(self.rows[self.rows > 0])
        tail = max(6 / max(kurtosis, 6 / CERTAIN), HEAVIEST_TAIL)
        surplus = np.maximum(self.squares / self.usual - self.rows, 0)
        one_row = 2 * stdtr(tail, -np.sqrt(surplus * tail / (tail - 2)))
        if skewed:
            one_row = 1 / np.maximum(surplus, 1)
        chance = np.clip(self.rows * one_row, 1e-300, 0.5)
        shift = ratio(np.square(sums), self.squares)
        beyond = np.maximum(-ndtri(chance), np.sqrt(shift) * (shift > self.rows / 2))
        scores, error = np.minimum(self.scores, beyond), np.where(self.rows > 0, 1.0, np.inf)
        return one_sided(Finding(label, scores, error, describe, rough=True, scored=True), trust)
