"""Tells honest variation from a bloc of sources, along one direction.

Variance alone cannot, but shape can. A minority is set apart when a valley lies between it and the
majority, or when the majority without it is as quiet as the sources are in every other direction.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import erf

from tamis._core.arrays import Floats, Mask
from tamis._core.band import Reading, effective_count
from tamis._core.mixture import PRICE, Mixture, Shape, fit_mixtures

STRONG = 10  # evidence, beyond the parameters' price, that one normal law reaches under once in 1,000 fits
VALLEY = 0.6  # a valley's height over the minority's peak, as for a third of the sources 3.3 deviations away
PURE = 0.1  # honest variance under this share of sampling's counts as none
CLEAR_LEAD = 2  # standard errors by which the larger camp must lead for the smaller to lose all weight

_SINGLE = Shape(("free",))
_OPEN = [Shape(("tied",) * 2), Shape(("free",) * 2), Shape(("tied",) * 3), Shape(("free",) * 3)]
_BLOC, _COPIES, _SMEAR = (Shape(("quiet", minority)) for minority in ("quiet", "copies", "free"))


@dataclass(frozen=True)
class Camps:
    """Each known source's membership of the groups outside the majority."""

    minorities: Floats  # groups by sources
    apart: bool  # if not, the one group is only a lead: the sources that are farthest out
    sureness: float = 1  # of which camp is the majority: 0 for a toss-up


def find_camps(reading: Reading, trust: Floats, trusted: Mask) -> Camps | None:
    """The camps along a loud direction, or None if one normal law describes the sources."""
    x, noise = reading.straighten(reading.deviation), reading.noise
    quiet, shapes = _quiet_shapes(reading, trust)
    mixtures = fit_mixtures(x, noise, trust, [_SINGLE, *_OPEN, *shapes], quiet)
    best = mixtures[0]
    for mixture in mixtures:
        needed = shapes.get(mixture.shape, STRONG)
        if mixture.evidence > needed and mixture.evidence >= best.evidence - PRICE * mixture.shape.quiet:
            membership = mixture.membership(x, noise)
            camps = _divide(
                mixture, membership, trust, trusted, float(np.average(noise, weights=trust / noise))
            )
            if camps:
                return camps
    if best.evidence <= 0:
        return None
    farthest = np.argmax(np.abs(best.means - best.means[np.argmax(best.shares)]))
    return Camps(best.membership(x, noise)[[farthest]], apart=False)


def _quiet_shapes(reading: Reading, trust: Floats) -> tuple[float, dict[Shape, float]]:
    """The excess variance of a quiet majority, and the evidence that each shape with one needs.

    The quieter the other directions, the less likely it is that honest sources differ along this one alone.
    """
    finding, noise, background = reading.finding, reading.typical_noise, reading.background
    if finding.background is None and not reading.identical:
        few_others = reading.searched < 2.5 and not finding.rough
        return 0.0, dict.fromkeys([_BLOC, _SMEAR] if few_others else [], STRONG)
    # Each source pulls a searched direction towards itself, which stretches the honest ones along it too.
    pulled = max(finding.dimensions - 1, 0) / effective_count(trust, reading.pull * reading.noise)
    stretch = (1 - min(pulled * (1 + background / noise) / reading.loudness(trust), 0.3)) ** -2
    pure = background < PURE * noise
    shapes = dict.fromkeys([_BLOC, _COPIES, _SMEAR], 0.0) if pure else dict.fromkeys([_BLOC, _COPIES], STRONG)
    return stretch * (background + noise) - noise, shapes


def _divide(mixture: Mixture, membership: Floats, trust: Floats, trusted: Mask, noise: float) -> Camps | None:
    """The smallest set of components that can be the majority and that all the others stand apart from."""
    sizes, everyone = membership @ trust, range(len(mixture.shares))
    votes = membership @ (trust * trusted) if trust @ trusted else sizes
    options = [list(camp) for size in everyone[1:] for camp in combinations(everyone, size)]
    # A camp of under half comes last: it is all that is left when no side has a majority.
    options.sort(key=lambda camp: (votes[camp].sum() < votes.sum() / 2, len(camp), -votes[camp].sum()))
    for camp in options:
        rest = [j for j in everyone if j not in camp and sizes[j] > 0.5]
        leads = votes[camp].sum() >= votes[rest].max(initial=0)
        if rest and leads and all(_apart(mixture, camp, j, noise) for j in rest):
            own = membership[camp].sum(axis=0)
            return Camps(membership[rest], True, 1 if trust @ trusted else _sureness(own, trust))
    return None


def _apart(mixture: Mixture, camp: list[int], other: int, noise: float) -> bool:
    if mixture.shape.quiet and len(camp) == 1 and mixture.shape.spreads[camp[0]] == "quiet":
        return True
    centre = np.average(mixture.means[camp], weights=mixture.shares[camp] + 1e-300)
    nearest = mixture.means[camp][np.argmin(np.abs(mixture.means[camp] - mixture.means[other]))]
    for start in (centre, nearest):
        density = np.exp(mixture.log_densities(np.linspace(start, mixture.means[other], 32), noise)).sum(
            axis=0
        )
        if density.min() > VALLEY * min(density[0], density[-1]):
            return False
    return True


def _sureness(own: Floats, trust: Floats) -> float:
    """The chance that the camp holds most of these very sources, less the chance that it does not."""
    total, size, doubt = trust.sum(), trust @ own, trust @ (own * (1 - own))
    known = 1 - doubt / max(size * (1 - size / total), 1e-12)  # the share of information that is not missing
    lead = max(size - total / 2 - 0.25, 0) * known / np.sqrt(doubt + 1e-12)
    return 1.0 if lead > CLEAR_LEAD else float(erf(lead / np.sqrt(2)))
