"""Tells honest variation from a bloc of sources, along one direction.

Variance alone cannot, but shape can. A minority is set apart when a valley lies between it and the
majority, when it forms a far and even shelf, or when the majority without it is as quiet as the sources
are in every other direction.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from scipy.special import erf

from tamis._core.arrays import Floats, Mask, quantiles
from tamis._core.band import FEW_DIMENSIONS, PURE, Reading, effective_count
from tamis._core.mixture import ENOUGH_SOURCES, PRICE, Mixture, Shape, fit_mixtures

STRONG = 10.0  # with two parameters' price, past the 99.9th percentile of chi-squared on two degrees
VALLEY = 0.6  # a valley's height over the minority's peak, as for a third of the sources 3.3 deviations away
DEEP_VALLEY = 0.15  # deeper than three bells leave along a flat law
DIP = 1.5  # in the roots of two counts of sources, whose difference has a standard error of 0.7
PLAIN_GAP = 3  # standard deviations
# A shelf's distance, in the majority's deviations and in its own. An even spread has √3 of its own. Fitted
# the same way, exponential and log-normal tails fall short of one or the other.
SHELF_GAPS = (4, 1.5)
SHELF_MAJORITY = 0.6  # more than a tight bloc gathers, even with the honest sources that it overlaps
TAIL = 0.05  # of the sources: few enough to lie within one bloc that matters
MOST_PULLED = 0.3  # doubles the variance; beyond it the first-order allowance for a search fails
CLEAR_LEAD = 2  # standard errors by which the larger camp must lead for the smaller to lose all weight

_SINGLE, _FREE = Shape(("free",)), Shape(("free", "free"))
_OPEN = [Shape(("tied",) * 2), _FREE, Shape(("tied",) * 3), Shape(("free",) * 3)]
_BLOC, _COPIES, _SMEAR = (Shape(("quiet", minority)) for minority in ("quiet", "copies", "free"))


@dataclass(frozen=True)
class Camps:
    """Each known source's membership of the groups outside the majority."""

    minorities: Floats  # groups by sources
    apart: bool  # if not, the one group is only a lead: the sources that are farthest out
    sureness: float = 1  # of which camp is the majority: 0 for a toss-up


def find_camps(reading: Reading, trust: Floats, trusted: Mask, pursued: bool) -> Camps | None:
    """The camps along a loud direction, or None if one normal law describes the sources."""
    x, noise = reading.straighten(reading.deviation), reading.noise
    louder_than_others = reading.is_loud(trust, reading.background)
    quiet, shapes = _quiet_shapes(reading, trust) if louder_than_others else (0, {})
    mixtures = fit_mixtures(x, noise, trust, [_SINGLE, *_OPEN, *shapes], quiet)
    # A direction that follows a lead was chosen to look divided, the more so among many directions.
    best, caution = mixtures[0], 1 + pursued * min(reading.searched / trust.sum(), 2)
    profile = _Profile.of(x, reading, trust)
    excused = _evidence_of_skew(reading, trust, profile)
    for mixture in mixtures:
        needed = excused + caution * shapes.get(mixture.shape, STRONG)
        if mixture.evidence > needed and mixture.evidence >= best.evidence - PRICE * mixture.shape.quiet:
            membership = mixture.membership(x, noise)
            camps = _divide(mixture, membership, trust, trusted, profile)
            if camps:
                return camps
    for mixture in mixtures:
        if (
            mixture.shape == _FREE
            and mixture.evidence > excused + caution * STRONG
            and _is_shelf(mixture, profile.noise)
        ):
            own, shelf = mixture.membership(x, noise)[np.argsort(-mixture.shares)]
            if trusted @ (trust * (own - shelf)) >= 0:
                return Camps(shelf[None], apart=True)
    if best.evidence > (0 if louder_than_others else STRONG):
        farthest = np.argmax(np.abs(best.means - best.means[np.argmax(best.shares)]))
        return Camps(best.membership(x, noise)[[farthest]], apart=False)
    if reading.sharpened or reading.finding.background is not None:
        return None
    # Several blocs share the loud axes out among them, and may blur into one bell on each. A tail is purer.
    scores = (x - best.means[0]) / np.sqrt(noise + best.excess[0])
    scores *= np.sign(trust @ scores**3)
    return Camps(1.0 * (scores >= quantiles(scores, trust, [1 - TAIL]))[None], apart=False)


def _quiet_shapes(reading: Reading, trust: Floats) -> tuple[float, dict[Shape, float]]:
    """The excess variance of a quiet majority, and the evidence that each shape with one needs.

    The quieter the other directions, the less likely it is that honest sources differ along this one alone.
    """
    finding, noise, background = reading.finding, reading.typical_noise, reading.background
    if finding.background is None and not reading.identical:
        few_others = reading.searched < FEW_DIMENSIONS and not finding.rough
        return 0.0, dict.fromkeys([_BLOC, _SMEAR] if few_others else [], STRONG)
    # Each source pulls a searched direction towards itself, which stretches the honest ones along it too.
    pulled = max(finding.dimensions - 1, 0) / effective_count(trust, reading.pull * reading.noise)
    stretch = (1 - min(pulled * (1 + background / noise) / reading.loudness(trust), MOST_PULLED)) ** -2
    # Where honest sources differ, a bloc that does not skews the whole, and their far side would pass for it.
    shapes = dict.fromkeys([_BLOC, _COPIES, _SMEAR], 0.0) if reading.is_pure else {_COPIES: STRONG}
    return stretch * (background + noise) - noise, shapes


@dataclass(frozen=True)
class _Profile:
    """The sources along the direction, as the larger ones show them, since those carry the estimate."""

    x: Floats
    weights: Floats  # sum to the effective number of sources
    noise: float

    @classmethod
    def of(cls, x: Floats, reading: Reading, trust: Floats) -> Self:
        weights = trust * reading.pull
        noise = float(np.average(reading.noise, weights=trust / reading.noise))
        return cls(x, weights * effective_count(trust, reading.pull) / weights.sum(), noise)

    def count_near(self, place: float, reach: float) -> float:
        return float(self.weights @ (np.abs(self.x - place) <= reach))


def _evidence_of_skew(reading: Reading, trust: Floats, profile: _Profile) -> float:
    """What a mixture gains from honest skew alone, as when a rare event's rate varies but cannot go under 0.

    The skew is read off the bend in the straightener, and its evidence is Jarque and Bera's term.
    """
    spread = np.sqrt(reading.loudness(trust) * profile.noise)
    skew = 3 * reading.straighten(np.array([spread, -spread])).sum() / spread
    return float(min(trust.sum(), ENOUGH_SOURCES) * min(skew**2, 2) / 6)


def _divide(
    mixture: Mixture, membership: Floats, trust: Floats, trusted: Mask, profile: _Profile
) -> Camps | None:
    """The smallest set of components that can be the majority and that all the others stand apart from."""
    sizes, everyone = membership @ trust, range(len(mixture.shares))
    votes = membership @ (trust * trusted) if trust @ trusted else sizes
    options = [list(camp) for size in everyone[1:] for camp in combinations(everyone, size)]
    # A camp of under half comes last: it is all that is left when no side has a majority.
    options.sort(key=lambda camp: (votes[camp].sum() < votes.sum() / 2, len(camp), -votes[camp].sum()))
    for camp in options:
        rest = [j for j in everyone if j not in camp and sizes[j] > 0.5]
        leads = votes[camp].sum() >= votes[rest].max(initial=0)
        if rest and leads and all(_apart(mixture, camp, j, profile) for j in rest):
            own = membership[camp].sum(axis=0)
            return Camps(membership[rest], True, 1 if trust @ trusted else _sureness(own, trust))
    return None


def _apart(mixture: Mixture, camp: list[int], other: int, profile: _Profile) -> bool:
    nearest = camp[np.argmin(np.abs(mixture.means[camp] - mixture.means[other]))]
    gap, excess = mixture.means[other] - mixture.means[nearest], mixture.excess[[nearest, other]]
    if len(camp) == 1 and mixture.shape.spreads[nearest] == "quiet":
        # Nearer than one deviation, a narrow group is more often honest sources that all report a zero.
        return bool(gap**2 > profile.noise + excess[0])
    # A small bloc leaves no valley until it is far out, but beside mere sampling noise it is plain sooner.
    if mixture.shares[nearest] > 0.5 and excess.max() < 2 * PURE * profile.noise:
        return bool(gap**2 > PLAIN_GAP**2 * (profile.noise + excess.max()))
    return _has_valley(mixture, nearest, other, profile)


def _has_valley(mixture: Mixture, nearest: int, other: int, profile: _Profile) -> bool:
    path = np.linspace(mixture.means[nearest], mixture.means[other], 33)
    density = np.exp(mixture.log_densities(path, profile.noise)).sum(axis=0)
    depth = density.min() / max(min(density[0], density[-1]), 1e-300)
    if not DEEP_VALLEY < depth <= VALLEY:
        return bool(depth <= DEEP_VALLEY)
    # Normal bells laid along a flat-topped law leave valleys that the sources do not, so count them too.
    reach = np.sqrt(profile.noise + mixture.excess[[nearest, other]].mean()) / 2
    valley, *peaks = (profile.count_near(place, reach) for place in path[[int(np.argmin(density)), 0, -1]])
    return bool(np.sqrt(min(peaks)) - np.sqrt(valley) > DIP)


def _is_shelf(mixture: Mixture, noise: float) -> bool:
    """Whether a minority lies far and evenly spread beside a clear majority: no valley, yet no tail."""
    order = np.argsort(-mixture.shares)
    gaps = np.ptp(mixture.means) / np.sqrt(noise + mixture.excess[order])
    return bool(mixture.shares.max() > SHELF_MAJORITY and (gaps > SHELF_GAPS).all())


def _sureness(own: Floats, trust: Floats) -> float:
    """The chance that the camp holds most of these very sources, less the chance that it does not."""
    total, size, doubt = trust.sum(), trust @ own, trust @ (own * (1 - own))
    known = 1 - doubt / max(size * (1 - size / total), 1e-12)  # the share of information that is not missing
    lead = max(size - total / 2 - 0.25, 0) * known / np.sqrt(doubt + 1e-12)
    return 1.0 if lead > CLEAR_LEAD else float(erf(lead / np.sqrt(2)))
