"""Honest variation: along any direction, a source has its own sampling variance plus a shared excess."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import fdtrc

from tamis._core.arrays import QUARTILE, Floats, Mask, median
from tamis._core.finding import Finding
from tamis._core.skew import Skew, find_skew

TRACY_WIDOM_99 = 2.02  # the 99th percentile of the top eigenvalue of noise, in its own scale
UNREMARKABLE = 2.5  # no test here rejects under this many deviations, so such p-values are not worked out
LENIENCE = 2  # degrees of freedom lent to the band for weighing, never flagging: else a few can expel nobody
PURE = 0.1  # honest variance under this share of sampling's counts as none
FEW_DIMENSIONS = 2.5  # under three, the other directions are too few to say what is usual
FAR = 1e60  # deviations are cut off here, where their fourth powers are still finite


def noise_edge(dimensions: float, n_sources: float) -> float:
    """The variance, over sampling's, that the loudest of so many directions stays under by chance.

    The Marchenko-Pastur edge plus a Tracy-Widom margin, in Johnstone's scaling.
    """
    rows, columns = np.sqrt(max(n_sources, 1)), np.sqrt(max(dimensions, 1))
    margin = TRACY_WIDOM_99 * (rows + columns) * np.cbrt(1 / rows + 1 / columns)
    return float(((rows + columns) ** 2 + margin) / rows**2)


def effective_count(trust: Floats, pull: Floats) -> float:
    """How many sources of equal pull would give a weighted mean as steady."""
    return float((trust @ pull) ** 2 / (trust @ pull**2))


@dataclass(frozen=True)
class Band:
    """Where honest sources lie along a finding, in the reading's unit."""

    centre: float
    excess: float  # variance between honest sources, beyond sampling
    weights: Floats  # of the sources that it was fitted to


class Reading:
    """A finding in a unit of its own, restricted to the sources that it has evidence about."""

    def __init__(self, finding: Finding, trust: Floats, identical: bool, lead: Self | None = None) -> None:
        """``lead`` is the reading that this one sharpens."""
        self.finding, self.identical = finding, identical and not finding.rough
        self.sharpened = bool(lead)
        self.searched: float = lead.searched if lead else finding.dimensions
        self.known = np.isfinite(finding.error) & ~np.isnan(finding.deviation)
        self.trust = trust[self.known]
        deviation, error = finding.deviation[self.known], finding.error[self.known]
        kept = self.trust > 0
        self.usable = bool(self.trust.sum() >= 2)
        sizes = [np.median(np.abs(column[kept])) for column in (deviation, error)] if self.usable else [1]
        self.unit = float(max(sizes)) or 1.0
        with np.errstate(over="ignore"):
            self.deviation = np.clip(deviation / self.unit, -FAR, FAR)
            self.noise = np.clip(error / self.unit, 1e-12, FAR) ** 2

    def spread_out(self, values: Floats, fill: float) -> Floats:
        """One entry for every source, from one for each that is known."""
        out = np.full(len(self.known), fill, dtype=float)
        out[self.known] = values
        return out

    def straighten(self, deviation: Floats) -> Floats:
        return self.finding.straighten(deviation * self.unit) / self.unit

    @cached_property
    def typical_noise(self) -> float:
        return float(np.median(self.noise[self.trust > 0]))

    @property
    def background(self) -> float:
        return 0.0 if self.identical else (self.finding.background or 0) / self.unit / self.unit

    @property
    def is_pure(self) -> bool:
        """Whether the user, or the other directions, say that honest sources differ by sampling alone."""
        known = self.identical or self.finding.background is not None
        return known and self.background < PURE * self.typical_noise

    @property
    def may_be_skewed(self) -> bool:
        return not (self.is_pure or self.finding.scored)

    @cached_property
    def skew(self) -> Skew | None:
        """That of the honest majority, if it has any."""
        if not self.may_be_skewed:
            return None
        return find_skew(self.straighten(self.deviation), self.noise, self.trust)

    def bent(self, skew: Skew) -> "Reading":
        """The same sources on a scale that takes their skew out."""
        finding = Finding(
            label=f"{self.finding.label}, with its skew evened out",
            deviation=self.spread_out(skew.places * self.unit, 0),
            error=self.spread_out(np.sqrt(skew.noise) * self.unit, np.inf),
            describe=self.finding.describe,
            dimensions=self.finding.dimensions,
            background=self.finding.background,
            rough=self.finding.rough,
            scored=True,
        )
        bent = Reading(finding, self.spread_out(self.trust, 0), self.identical)
        bent.searched = self.searched
        return bent

    @cached_property
    def pull(self) -> Floats:
        """Precisions, capped so that a few large sources cannot make a direction loud."""
        return 1 / np.maximum(self.noise, self.typical_noise / 2)

    def loudness(self, trust: Floats) -> float:
        """The sources' variance over what sampling explains."""
        weights = trust * self.pull
        centre = weights @ self.deviation / weights.sum()
        return float(weights @ (self.deviation - centre) ** 2 / (weights @ self.noise))

    def is_loud(self, trust: Floats, background: float = 0) -> bool:
        """Whether the sources vary more than sampling, any ``background`` and the search explain."""
        usual = 1 + background / np.average(self.noise, weights=trust * self.pull)
        count = effective_count(trust, self.pull * self.noise)
        return self.loudness(trust) > usual * noise_edge(self.finding.dimensions, count)

    def band(self, weights: Floats, start: Band | None = None) -> Band:
        """The maximum-likelihood band of these sources, by Fisher scoring."""
        start = start or self._median_band(weights, weights)
        centre, excess = start.centre, start.excess
        for _ in range(1 if self.identical else 4):
            precision = 1 / (self.noise + excess)
            pull = weights * precision
            centre = float(pull @ self.deviation / pull.sum())
            if not self.identical:
                squares = (self.deviation - centre) ** 2 + 1 / pull.sum() - self.noise
                excess = max(float(pull @ (precision * squares) / (pull @ precision)), 0)
        return Band(centre, excess, weights)

    def outliers(self, level: float, trusted: Mask) -> tuple[Mask, Band]:
        """The sources beyond the band of the others, each at this significance level.

        The band grows outwards from the median, so outliers cannot mask one another, and a tight bloc
        at the centre cannot pass for the honest spread.
        """
        anchors = self.trust * trusted[self.known]
        band = self._median_band(anchors if anchors.any() else self.trust, self.trust)
        inside = self.p_values(band, lenience=LENIENCE) >= level
        for _ in range(20):
            if self.trust @ inside < 2:
                return np.zeros_like(inside), self.band(self.trust)
            band = self.band(self.trust * inside, band)
            before, inside = inside, inside | (self.p_values(band, lenience=LENIENCE) >= level)
            if not self.trust @ (inside & ~before):
                break
        return ~inside, band

    def scores(self, band: Band) -> Floats:
        """Signed distances from the band's centre, in honest standard deviations.

        Honest sources are taken to vary by the conjugate law of their rows (for shares, a beta). The
        large-deviation rate of that compound follows from the rows' own, which keeps skewed tails right.
        """
        gap, variance = self.deviation - band.centre, self.noise + band.excess
        own = band.excess / variance
        square = self.straighten(gap) ** 2
        if band.excess:
            # The subtraction would lose all precision for a source whose sampling error is negligible.
            own = np.minimum(own, 1 - 1e-6)
            square = (square - self.straighten(gap * own) ** 2 / own) / (1 - own)
        # Near a bound of the data the rate is too sensitive to the centre, so it may only soften a score.
        square = np.minimum(square, gap**2)
        centre_variance = 1 / np.sum(band.weights / variance)
        return np.sign(gap) * np.sqrt(np.maximum(square, 0) / (variance + centre_variance))

    def p_values(self, band: Band, scores: Floats | None = None, lenience: float = 0) -> Floats:
        """Two-sided, allowing for the band's own uncertainty and for the search for the direction.

        A source that supplied the direction alone must clear the bar for every direction (Scheffé);
        one of a crowd need only clear the bar for one.
        """
        square = (self.scores(band) if scores is None else scores) ** 2
        odd, variance = np.flatnonzero(square > UNREMARKABLE**2), self.noise + band.excess
        information = band.weights @ variance**-2.0 * (1 - 1 / max(band.weights.sum(), 2))
        freedom = np.clip(variance[odd] ** 2 * information, 1, 1e6) + lenience
        influence = self.trust * self.pull * self.deviation**2
        searched = 1 + max(self.searched - 1, 0) * influence[odd] / (influence.sum() or 1)
        p = np.ones(len(square))
        p[odd] = fdtrc(searched, 1e6 if self.identical else freedom, square[odd] / searched)
        return p

    def _median_band(self, anchors: Floats, weights: Floats) -> Band:
        centre = median(self.deviation, anchors)
        excess = median((self.deviation - centre) ** 2 / QUARTILE**2 - self.noise, weights)
        return Band(centre, 0.0 if self.identical else max(excess, 0), weights)
