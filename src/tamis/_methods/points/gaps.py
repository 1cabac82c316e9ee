"""Finds where a tail breaks off from the bulk, assuming nothing of the honest law but a finite variance."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, ndtri

from tamis._core.arrays import QUARTILE, Floats, Ints, Mask
from tamis._core.finding import Finding
from tamis._methods.points.geometry import Points

HEAVIEST_TAIL = 2  # the Pareto index at which the variance stops being finite
OFFSET = 5.8  # that Pareto law's origin lies this many half-lengths before the middle of its shortest half
NARROWEST = 2.5  # a gap's far edge over its near one: 20% of normal rows reach it from 7 deviations out
FLATTEST = 0.15  # the Pareto index across a gap; a log-normal tail is steeper until its sigma passes 5
STRAYS = (0, 1 / 32, 1 / 8, 1 / 2, 2)  # points inside a gap for each one beyond it, as tried
# Losing an honest extreme costs about a standard error, so weighing may err this much more often.
LENIENCE = 10
ABOVE, BELOW = (False, True), (True, False)


@dataclass(frozen=True)
class Limits:
    """Where honest points lie along one direction. Each pair is a low end and a high end."""

    doubt: tuple[float, float]  # beyond these a point loses its weight
    proof: tuple[float, float]  # and beyond these it may be flagged

    def doubts(self, x: Floats) -> Mask:
        return (x < self.doubt[0]) | (x > self.doubt[1])

    def proves(self, x: Floats) -> Mask:
        return (x < self.proof[0]) | (x > self.proof[1])


def honest_range(x: Floats, level: float, sides: tuple[bool, bool] = (True, True)) -> Limits:
    """The limits, below and above, beyond which a point or a minority is cut off from the bulk by a gap.

    A gap is a stretch that far more points get across than any honest tail would let. Gaps appear by
    chance with probability about ``level``. Distances under 1 count as 1, so ties at the centre make none.
    """
    ranked, half = np.sort(x), len(x) // 2
    lengths = ranked[half:] - ranked[: len(x) - half]
    shortest = lengths <= lengths.min() * (1 + 1e-9)
    centre, spread = float(np.mean(ranked[half:][shortest] - lengths[shortest] / 2)), lengths.min() / 2
    floor, gaps = max(spread, 1), ranked - centre
    tails = [
        _Tail(np.maximum(falling / floor, 1), OFFSET * spread / floor) for falling in (-gaps, gaps[::-1])
    ]

    def ends(level: float) -> tuple[float, float]:
        below, above = (
            tail.cut(level / sum(sides)) if side else np.inf for tail, side in zip(tails, sides, strict=True)
        )
        return centre - floor * below, centre + floor * above

    return Limits(ends(LENIENCE * level), ends(level))


@dataclass(frozen=True)
class _Tail:
    distances: Floats  # from the bulk's centre, falling, and at least 1
    offset: float

    def cut(self, level: float) -> float:
        """The innermost cut; with no gap, where one more point would make one."""
        tail, room, cut = self, len(self.distances) // 2, np.inf
        while room > 0 and (gap := tail._clearest_gap(room, level)):
            cut, room = gap, room - int(np.sum(tail.distances > gap))
            tail = _Tail(tail.distances[tail.distances <= gap], self.offset)
        reaches = tail.distances[0] * NARROWEST * 1.1 ** np.arange(100)
        alone = tail._survival(np.zeros(1, dtype=np.intp), reaches, 1) <= level / 2
        return float(min(cut, reaches[alone].min(initial=np.inf)))

    def _clearest_gap(self, room: int, level: float) -> float | None:
        """The middle of a gap that has at most ``room`` points beyond it."""
        distances = self.distances
        if not (room := min(room, int(np.count_nonzero(distances >= NARROWEST)))):
            return None
        widest = distances[np.minimum(np.arange(1, room + 1) * (1 + int(STRAYS[-1])), len(distances) - 1)]
        if (distances[:room] < NARROWEST * widest).all():  # as on nearly every honest tail
            return None
        beyond = np.tile(np.arange(1, room + 1), len(STRAYS))
        edge = np.minimum(beyond + (beyond * np.repeat(STRAYS, room)).astype(np.intp), len(distances) - 1)
        width = np.log(distances[beyond - 1] / distances[edge])
        clear = (width >= np.log(NARROWEST)) & (np.log(edge / beyond) <= FLATTEST * width)
        if not clear.any():
            return None
        beyond, edge, width = beyond[clear], edge[clear], width[clear]
        chance = betainc(beyond, edge - beyond + 1, self._survival(edge, distances[beyond - 1], beyond))
        # The shares 1 / (k (k + 1)) of the level add up to 1 over all sizes k of the minority.
        if not (real := chance * beyond * (beyond + 1) < level).any():
            return None
        best = np.argmax(real * beyond * width / (edge - beyond + 1))
        return float(distances[edge[best]] * np.exp(width[best] / 2))

    def _survival(self, edge: Ints, reach: Floats, n_points: Ints | int) -> Floats:
        """At most this share of the honest points beyond the edge also get beyond the reach.

        The bound is the heaviest Pareto tail's, unless the points inside the edge show a lighter one. That
        is Hill's estimate, whose error, shared by the ``n_points``, is allowed for by its exact F law.
        """
        most = int(2 * np.sqrt(len(self.distances)))
        near, top = self.distances[edge], self.distances[: edge.max() + most + 1]
        logs = np.log(top[top > 1])
        heaviest = ((near + self.offset) / (reach + self.offset)) ** HEAVIEST_TAIL
        count = np.clip(len(logs) - 1 - edge, 0, most)
        sums, first = np.append(0, np.cumsum(logs)), np.minimum(edge, len(logs))
        excess = sums[first + count] - sums[first] - count * np.append(logs, 0)[first + count]
        # Ties would pass for a tail that ends; no tail is taken to be lighter than a normal one's.
        excess = np.maximum(excess, count / (2 * np.log(len(self.distances) + 1))) + 1e-12
        return np.minimum(heaviest, (1 + n_points * np.log(reach / near) / excess) ** (-count / n_points))


def tamed(
    points: Points,
    label: str,
    x: Floats,
    honest: Floats,
    limits: Limits,
    dimensions: float = 0,
    scales: Floats | float = 1.0,
) -> Finding:
    """A finding on which the honest points, weighed by ``honest``, are normal whatever their own law.

    Within the limits of proof a point gets the normal score of its rank, which accuses nobody. Beyond them
    it gets its distance in honest standard deviations. ``x`` is in units of each point's ``scales``.
    """
    inside = ~limits.proves(x)
    weights = honest * inside if honest @ inside >= honest.sum() / 2 else honest
    # Rounding joins ties that arithmetic has parted, which would otherwise be ranked by row order.
    values, place = np.unique(np.round(x, 8), return_inverse=True)
    mass = np.bincount(place, weights)
    ranks = (np.cumsum(mass) - mass / 2 + 0.5) / (mass.sum() + 1)
    low, centre, high = np.interp([0.25, 0.5, 0.75], ranks[mass > 0], values[mass > 0])
    plain = (x - centre) / ((high - low) / (2 * QUARTILE) or 1)
    scores = ndtri(ranks)[place]
    scores = np.where(inside, scores, np.sign(plain) * np.maximum(np.abs(plain), np.abs(scores)))
    error = np.broadcast_to(scales, x.shape)
    return Finding(
        label,
        scores * error,
        error,
        points.describer(label, plain),
        dimensions,
        scored=True,
        minority=1.0 * limits.doubts(x),
    )
