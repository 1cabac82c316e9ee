"""How noisy each source is, and how much honest sources differ in that."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tamis._model.arrays import Floats, excess_variance, median, ratio
from tamis._statistics.search.spread import cube_roots

# Rows' worth of evidence behind the common noise level when sources do not differ in it at all.
CERTAIN = 1e4
# Honest deviations above the usual variance from which a source no longer borrows it.
WILD = 3


@dataclass(frozen=True)
class Noise:
    """Each source's variance is drawn from an inverse gamma distribution (Smyth's moderated variance)."""

    squares: Floats  # per source, the sum of squared residuals
    rows: Floats
    usual: float  # the trusted sources' variance
    tau2: float  # the variance of their log variances, beyond what normal rows would give
    scores: Floats  # per source, the distance of its variance from the usual one, in honest deviations

    @classmethod
    def among(cls, squares: Floats, rows: Floats, trust: Floats, floor: float) -> Self:
        own, trust = np.maximum(ratio(squares, rows), floor), trust * (rows > 0)
        deviation, variance = cube_roots(own / median(own, trust), rows)
        tau2 = excess_variance(deviation, variance, trust)
        scores = ratio(deviation - median(deviation, trust), np.sqrt(variance + tau2)) * (rows > 0)
        # The mean of the ordinary ones, which sampling does not bias, less what honest variation adds.
        mean = float(np.average(own, weights=trust * rows * (scores < WILD)))
        return cls(own * rows, rows, mean / np.exp(min(tau2, 2) / 2), tau2, scores)

    @property
    def ratios(self) -> Floats:
        return ratio(self.squares, self.rows) / self.usual

    @property
    def prior_rows(self) -> float:
        return 1 + 2 / max(self.tau2, 2 / CERTAIN)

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
