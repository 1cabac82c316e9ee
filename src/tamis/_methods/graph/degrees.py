"""Tells degrees that vary smoothly, as in real networks, from those of a random graph under attack."""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import betaincc, expit, gammaln, log_ndtr, logit, ndtr, ndtri, ndtri_exp, pdtr

from tamis._core.arrays import Floats, Ints, Mask, ratio
from tamis._core.camps import STRONG
from tamis._core.evidence import FALSE_ALARMS
from tamis._core.finding import Finding
from tamis._core.mixture import ENOUGH_SOURCES
from tamis._methods.graph.links import Subgraph

TAIL_NODES = 30  # the fewest nodes below a gap that give the tail's scale to within a fifth


def gap_finding(graph: Subgraph) -> Finding:
    """Sets apart only nodes beyond a gap that even a power-law tail would not leave. Hubs stay.

    Under a power law, the gap below the k largest log degrees is exponential with a mean proportional to 1/k
    (Rényi's law of spacings), and the gaps further down give that mean (Hill's estimate). Lighter tails
    leave smaller gaps. Other nodes get the normal score of their rank, so none of them can stand out.
    """
    size, counts = graph.trust.sum(), _rarer(graph)
    ranked = np.sort(counts[graph.trust > 0])
    rank = (np.searchsorted(ranked, counts) + np.searchsorted(ranked, counts, side="right")) / 2
    scores = ndtri((rank + 0.5) / (len(ranked) + 1))
    edge = _last_before_gap(ranked, size)
    beyond = np.flatnonzero(counts > ranked[edge])
    beyond = beyond[np.argsort(counts[beyond])]
    surprise = _surprise(ranked, np.array([edge]), counts[beyond], np.arange(len(beyond), 0, -1), size)
    scores[beyond] = np.maximum(scores[beyond], -ndtri_exp(-np.maximum.accumulate(surprise.clip(0))))
    label = "the gap between a node's degree and the rest"
    minority = 1.0 * (counts > ranked[edge])
    return Finding(label, scores, np.ones(len(scores)), graph.describe, scored=True, minority=minority)


def short_of_gaps(graph: Subgraph, among: Mask) -> Mask:
    """Those of these nodes that no such gap parts from the rest."""
    counts = _rarer(graph)
    ranked = np.sort(counts[among])
    while (edge := _last_before_gap(ranked, graph.trust.sum())) < len(ranked) - 1:
        ranked = ranked[: edge + 1]
    return among & (counts <= ranked[-1])


def _rarer(graph: Subgraph) -> Floats:
    """Each node's links, or in a dense graph its missing links."""
    return graph.degrees if graph.density <= 0.5 else np.maximum(graph.partners - graph.degrees, 0)


def _last_before_gap(ranked: Floats, size: float) -> int:
    """Where the most surprising gap in the upper half begins, or the last place if all could be chance."""
    places = np.arange(len(ranked) // 2, len(ranked))
    surprise = _surprise(ranked, places[:-1], ranked[places[1:]], len(ranked) - places[1:], size)
    return int(places[np.argmax(np.r_[surprise, np.log(len(ranked) / FALSE_ALARMS)])])


def _surprise(ranked: Floats, edge: Ints, counts: Floats, how_many: Ints, size: float) -> Floats:
    """Minus the log chance that so many nodes reach these counts, if the tail up to ``edge`` went on.

    The chances are weighted for a search over all gaps (a weighted Bonferroni bound): the one below
    k nodes gets a share of the false alarms in proportion to 1/k, since a few spammers leave little evidence.
    The gap up to nodes that link to most others is one test, fixed in advance, and gets a whole allowance.
    """

    def level(counts: Floats) -> Floats:
        return logit((np.clip(counts, 0, size) + 0.5) / (size + 1))

    top, levels = ranked[edge], level(ranked)
    depth = np.minimum(np.maximum(2 * how_many, TAIL_NODES), np.maximum(edge - len(ranked) // 4, 1))
    sums, floor = np.r_[0, np.cumsum(levels)], levels[edge - depth]
    spread = sums[edge + 1] - sums[edge + 1 - depth] - depth * floor + how_many * (levels[edge] - floor)
    # Counts are whole numbers: they leave gaps of 1, and ties that show no tail at all.
    gap, step = np.maximum(level(counts) - level(top + 1), 0), level(top + 1) - levels[edge]
    surprise = depth * np.log1p(how_many * gap / (spread + (how_many + depth) * step + 1e-12))
    share = np.where((top <= size / 2) & (counts > size / 2), 1, 1 / (how_many * np.log(len(ranked) + 1)))
    return surprise + np.log(share * len(ranked))


def has_floor(graph: Subgraph, among: Mask) -> bool:
    """Whether the trusted nodes lack the low degrees that independent links to these nodes would leave.

    Networks that grow by adding nodes with a few links each, or that were cut at some degree, have such a
    floor.
    """
    chances = among * np.clip(ratio(graph.degrees, graph.partners), 0, 1)
    mean, squares = chances.sum(), chances @ chances
    if not 0 < squares < mean:
        return False
    counts, place = np.unique(graph.sum_over_links(1.0 * among), return_inverse=True)
    at = np.bincount(place, graph.trust)
    fewer = np.cumsum(at) - at
    low = (counts > 0) & (counts < mean + 1)
    # The binomial law with the mean and variance of these links gives the chance of fewer than each count.
    rest = np.maximum(mean**2 / squares - counts[low] + 1, 1e-9)
    expected = graph.trust.sum() * betaincc(counts[low], rest, squares / mean)
    # Selecting nodes by degree thins the tail too, but does not take three quarters of it.
    return bool(np.any(pdtr(fewer[low], expected / 4) < FALSE_ALARMS))


def has_spike(graph: Subgraph, among: Mask) -> bool:
    """Whether most of these nodes share one chance of an edge, rather than being part of a smooth range.

    Compares the likelihood of their degrees under a smooth law of the log odds (a normal plus an exponential,
    which covers log-normal and power-law networks) with that of a majority at one point beside such a law.
    """
    counts, nodes = np.unique(np.rint(graph.degrees[among]), return_counts=True)
    law = _DegreeLaw(counts, nodes * min(1, ENOUGH_SOURCES / nodes.sum()), max(graph.trust.sum(), counts[-1]))
    centre, width = np.log(graph.chance / (1 - graph.chance)), 1 / np.sqrt(law.size * graph.variance)
    smooth = [[0, 0, side] for side in (1, -1)]
    spiked = [[3 * side, spread, side / 2, 0, 0] for side in (1, -1) for spread in (0, 1.5)]
    best = [
        min(law.fit(np.array(start, dtype=float), centre, width) for start in starts)
        for starts in (smooth, spiked)
    ]
    return best[0] - best[1] > STRONG


class _DegreeLaw:
    """Binomial degrees whose log odds are mixed over a grid."""

    def __init__(self, counts: Floats, nodes: Floats, size: float) -> None:
        self.counts, self.nodes, self.size = counts, nodes, size
        # On the arcsine scale the binomial's deviation is constant; the grid takes four steps to each.
        deviation = 0.5 / np.sqrt(size)
        low, high = np.arcsin(np.sqrt(counts[[0, -1]] / size)) + np.array([-3, 3]) * deviation
        low, high = max(low, deviation / 8), min(high, np.pi / 2 - deviation / 8)
        self.grid = logit(np.sin(np.linspace(low, high, int(4 * (high - low) / deviation) + 2)) ** 2)
        self.chances = self._binomial(self.grid)

    def fit(self, start: Floats, centre: float, width: float) -> float:
        """The least deviance from this start. Parameters are in binomial deviations from ``centre``."""

        def deviance(parameters: Floats) -> float:
            middle, log_spread, tail, *spike = parameters
            spread = width * (np.exp(np.clip(log_spread, -9, 9)) + 0.1)  # no narrower than the grid
            chances = self.chances @ self._smooth(centre + width * middle, spread, width * tail)
            if spike:
                minority = expit(spike[1]) / 2
                point = self._binomial(np.array([centre + width * spike[0]]))[:, 0]
                chances = minority * chances + (1 - minority) * point
            return -2 * self.nodes @ np.log(chances + 1e-300)

        simplex = np.vstack([start, start + np.eye(len(start))])
        options: Any = {"initial_simplex": simplex, "xatol": 1, "fatol": 0.02}
        return float(minimize(deviance, start, method="Nelder-Mead", options=options).fun)

    def _binomial(self, odds: Floats) -> Floats:
        k, n = self.counts[:, None].astype(np.float64), np.float64(self.size)
        log_choices = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
        return np.exp(log_choices + k * odds - n * np.logaddexp(0, odds))

    def _smooth(self, middle: float, spread: float, tail: float) -> Floats:
        """The mass at each point of the grid, of a normal plus ``tail`` times an exponential."""
        side, rate = np.copysign(1, tail), spread / max(abs(tail), spread / 100)
        z = side * ((self.grid[1:] + self.grid[:-1]) / 2 - middle) / spread
        below = ndtr(z) - np.exp(rate**2 / 2 - z * rate + log_ndtr(z - rate))
        return np.maximum(np.diff(below if side > 0 else 1 - below, prepend=0, append=1), 0)
