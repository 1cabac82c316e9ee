"""Honest skew: sources whose levels vary by factors, as the sizes of towns or firms do, have a long tail.

A normal law would cut that tail off, slice by slice. So the majority may be normal on a scale that is bent
towards a logarithm, if that explains the sources better than a normal majority beside bad sources does.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tamis._core.arrays import QUARTILE, Floats, Mask, median, quantiles, ratio
from tamis._core.mixture import ENOUGH_SOURCES

KNEE = 0.05  # of the sources lie on the short side of the knee, where the scale stays straight
# The logarithm's origin lies so many times as far behind the knee as the median lies ahead of it. These
# straighten log-normal laws with a sigma from 0.15 to 1.35; sharper bends swallow scattered faults too.
ORIGINS = 2.0 ** np.arange(-3, 3)
# In twice the log-likelihood. They are a compromise, measured on public tables, between sparing honest
# tails and finding faults planted beside them: see docs/filter.md. A sharper bend costs more.
BEND_PRICES = 5 + 1.5 * np.log1p(1 / ORIGINS)
BLOC_PRICE, CLEAR_BLOC_PRICE = 14, 6  # one that overlaps the majority is more often a piece of its tail
PRICE_OF_BOTH = 4
FEWEST = 8  # sources; fewer cannot show a shape
SUMMARY = 300  # sources, evenly spaced by rank, that stand in for all
STEPS = 25  # of EM; the choice among bends has settled by then
CORE = 4  # typical distances from the centre, within which a bloc is spread evenly and not by factors
CLEAR = 0.05  # a minority is beyond doubt if it shares no more of its membership with the majority
TIED = 0.01  # standard errors; a majority this close together has no spread to be skewed
LEAST_MAJORITY = 0.45  # a half, less what strays take of the majority's own tails


@dataclass(frozen=True)
class _Bend:
    """Straight on one side of the knee and logarithmic on the other. Fields may hold a row per bend."""

    centre: float  # stays where it is, with slope 1
    knee: Floats
    rate: Floats  # signed towards the long tail; one over the distance from the origin to the knee

    def __call__(self, x: Floats) -> Floats:
        return self.centre + (self._curve(x) - self._curve(self.centre)) * self._stretch(self.centre)

    def slope(self, x: Floats) -> Floats:
        return self._stretch(self.centre) / self._stretch(x)

    def noise(self, x: Floats, noise: Floats, usual: float) -> Floats:
        """Sampling variances on this scale. The usual one grows with the level; what is beyond it shrinks."""
        squeeze = ratio(np.abs(self(x) - self.centre), np.abs(x - self.centre))
        return np.clip(noise * squeeze**2, np.minimum(noise, usual), noise)

    def _stretch(self, x: Floats | float) -> Floats:
        return 1 + np.maximum(self.rate * (x - self.knee), 0)

    def _curve(self, x: Floats | float) -> Floats:
        logarithm = np.log(self._stretch(x))
        return np.where(logarithm > 0, logarithm / np.where(logarithm > 0, self.rate, 1), x - self.knee)


@dataclass(frozen=True)
class Skew:
    """Every source on the scale that makes the majority normal."""

    places: Floats
    noise: Floats
    outside: Floats  # 1 for a source that is beyond doubt no part of the majority


def find_skew(x: Floats, noise: Floats, trust: Floats) -> Skew | None:
    """The majority's skew, or None if it is normal enough as it is."""
    places, variances, weights = _summary(x, noise, trust)
    scale = median(np.abs(places - median(places, weights)), weights)
    stated = float(np.median(variances))
    if weights.sum() < FEWEST or scale < TIED * np.sqrt(stated) or not _looks_skewed(places, weights):
        return None
    # Errors that overstate the bulk's spread would let a bend squeeze any source into the noise.
    usual = min(stated, (scale / QUARTILE) ** 2)
    noise, variances = noise * usual / stated, variances * usual / stated
    bends = _candidates(places, weights, scale)
    scales = _Scales(places, variances, usual, bends, scale)
    fitness, laws = _fit(scales, weights)
    is_clear = _is_clear(scales.outside(laws), weights)
    worth = fitness - _prices(is_clear)
    start, best = np.unravel_index(np.argmax(worth), worth.shape)
    if not best:
        return None
    bend = _Bend(bends.centre, bends.knee[best], bends.rate[best])
    chosen = _Laws(*(part[:, start, best, None, None] for part in laws))
    outside = _Scales(x, noise, usual, bend, scale).outside(chosen)[0, 0]
    return Skew(bend(x), bend.noise(x, noise, usual), np.rint(outside) * is_clear[start, best])


def _is_clear(outside: Floats, weights: Floats) -> Mask:
    """Whether a gap leaves no doubt about who is outside the majority."""
    return (outside * (1 - outside)) @ weights < CLEAR * (outside @ weights)


def _prices(is_clear: Mask) -> Floats:
    """By starts and bends. The first start has no bloc, and the first bend is none."""
    bends = np.r_[0, BEND_PRICES, BEND_PRICES]
    blocs = np.where(is_clear, CLEAR_BLOC_PRICE, BLOC_PRICE) + PRICE_OF_BOTH * (bends > 0)
    blocs[0] = 0
    return bends + blocs


def _summary(x: Floats, noise: Floats, trust: Floats) -> tuple[Floats, Floats, Floats]:
    if np.count_nonzero(kept := trust > 0) <= SUMMARY:
        return x[kept], noise[kept], trust[kept]
    order = np.lexsort((noise, x.round(9)))  # so that ties do not go by the sources' names
    below = np.cumsum(trust[order])
    taken = order[np.searchsorted(below, (np.arange(SUMMARY) + 1 / np.e) / SUMMARY * below[-1])]
    return x[taken], noise[taken], np.full(SUMMARY, min(below[-1], ENOUGH_SOURCES) / SUMMARY)


def _looks_skewed(x: Floats, weights: Floats) -> bool:
    """Jarque and Bera's term, which is about what a bend can gain. One far source makes no tail."""
    x = np.clip(x, *np.sort(x)[[1, -2]])
    gaps = x - np.average(x, weights=weights)
    gaps /= np.sqrt(np.average(gaps**2, weights=weights)) or 1
    return bool((weights @ gaps**3) ** 2 / weights.sum() / 6 > BEND_PRICES.min() / 2)


def _candidates(x: Floats, weights: Floats, scale: float) -> _Bend:
    """No bend at all, then those for a long upper tail, then their mirror images."""
    centre = median(x, weights)
    ends = quantiles(x, weights, [KNEE])[0], -quantiles(-x, weights, [KNEE])[0]
    knees = np.repeat(ends, len(ORIGINS))
    rates = np.r_[1 / ORIGINS, -1 / ORIGINS] / np.maximum(np.abs(centre - knees), scale / 2)
    return _Bend(centre, np.r_[centre, knees][:, None], np.r_[0, rates][:, None])


class _Laws(NamedTuple):
    """Of the majority, a bloc and strays, who have only a share. Arrays are those by starts by bends."""

    shares: Floats
    means: Floats
    excess: Floats


class _Scales:
    """The sources on the majority's scale under each bend, and on a bloc's.

    No bend changes the laws of the bloc and the strays, so none gains by suiting bad sources.
    """

    def __init__(self, x: Floats, noise: Floats, usual: float, bend: _Bend, scale: float) -> None:
        def both(majority: Floats, bloc: Floats) -> Floats:
            return np.array(np.broadcast_arrays(np.atleast_2d(majority), bloc))[:, None]

        self.x, self.scale, gaps = x, scale, (x - bend.centre) / scale
        bloc_slope = 1 / np.hypot(1, gaps / CORE)
        self.places = both(bend(x) - bend.centre, CORE * scale * np.arcsinh(gaps / CORE))
        self.slopes = both(bend.slope(x), bloc_slope) / np.sqrt(2 * np.pi)
        self.noise = both(noise, noise * bloc_slope**2)
        # A density under which any order of magnitude is nearly as likely as the next.
        self.strays = 1 / (2 * scale * (1 + np.abs(gaps)) * (1 + np.log1p(np.abs(gaps))) ** 2)

    def joint(self, laws: _Laws) -> Floats:
        """Each law's density at each source, times its share."""
        variance = self.noise + laws.excess
        bells = np.exp(-np.minimum((self.places - laws.means) ** 2 / variance, 1000) / 2)
        bells *= self.slopes / np.sqrt(variance)
        return laws.shares * np.array([*bells, np.broadcast_to(self.strays, bells[0].shape)]) + 1e-300

    def outside(self, laws: _Laws) -> Floats:
        """Each source's chance of being no part of the majority."""
        joint = self.joint(laws)
        return 1 - joint[0] / joint.sum(axis=0)


def _fit(scales: _Scales, weights: Floats) -> tuple[Floats, _Laws]:
    """EM from every start under every bend at once. Also gives twice the log-likelihood of each."""

    def average(values: Floats, pull: Floats) -> Floats:
        return np.sum(pull * values, axis=-1, keepdims=True) / (pull.sum(axis=-1, keepdims=True) + 1e-300)

    mass, excess = weights * _starts(scales, weights), scales.scale**2
    for _ in range(STEPS):
        precision = 1 / (scales.noise + excess)
        means = average(scales.places, mass[:2] * precision)
        excess = average((scales.places - means) ** 2 - scales.noise, mass[:2] * precision**2)
        excess = np.maximum(excess, (scales.scale / 8) ** 2)  # or a few ties would make a spike
        laws = _Laws(mass.sum(axis=-1, keepdims=True) / weights.sum(), means, excess)
        mass = scales.joint(laws)
        density = mass.sum(axis=0)
        mass *= weights / density
    return np.where(laws.shares[0, ..., 0] >= LEAST_MAJORITY, 2 * np.log(density) @ weights, -np.inf), laws


def _starts(scales: _Scales, weights: Floats) -> Floats:
    """Memberships with no bloc, with the lowest quarter as one, and with the highest."""
    x, distances = scales.x.round(9), np.abs(scales.places[0, 0])  # or rounding would part tied sources
    low, high = quantiles(x, weights, [0.25])[0], -quantiles(-x, weights, [0.25])[0]
    bloc = 1.0 * np.array([np.zeros(len(x)), x < low, x > high])[:, None]
    usual = np.maximum(np.median(distances, axis=1, keepdims=True), np.sqrt(scales.noise[0, 0]))
    # Strays begin at four usual distances. A law with no share at the start would never gain one.
    stray = np.clip(distances / usual / 4 - 1, 0.02, 1) * (1 - 0.9 * bloc)
    return np.array([(1 - bloc) * (1 - stray), bloc * (1 - stray), stray])
