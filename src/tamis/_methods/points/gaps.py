"""Finds where a tail breaks off from the bulk, assuming nothing of the honest law but a finite variance."""

import numpy as np
from scipy.special import betainc, ndtri

from tamis._core.arrays import Floats, Ints
from tamis._core.finding import Finding
from tamis._methods.points.geometry import Points

HEAVIEST_TAIL = 2  # the Pareto index at which the variance stops being finite
NARROWEST = 2.5  # a gap's far edge over its near one: 20% of normal rows reach it from 7 deviations out
FLATTEST = 0.15  # the Pareto index across a gap; a log-normal tail is steeper until its sigma passes 5
STRAYS = (0, 1 / 32, 1 / 8, 1 / 2, 2)  # points inside a gap for each one beyond it, as tried
QUARTILE = 0.6745  # of the standard normal law


def honest_range(x: Floats, level: float) -> tuple[float, float]:
    """The limits beyond which a point, or a minority, is cut off from the bulk by a gap.

    If the honest tail falls as ``t ** -index``, a point beyond ``r`` is also beyond ``t * r`` with that
    chance, whatever ``r``. A gap is a stretch over which far more points survive. Distances under 1 count
    as 1, so that ties at the centre make no gap. Gaps appear by chance with probability about ``level``.
    """
    ranked, half = np.sort(x), len(x) // 2
    lengths = ranked[half:] - ranked[: len(x) - half]
    shortest = lengths <= lengths.min() * (1 + 1e-9)
    centre = float(np.mean(ranked[half:][shortest] - lengths[shortest] / 2))
    floor, gaps = max(lengths.min() / 2, 1), ranked - centre
    both, below, above = (_cut(y, floor, level / 2) for y in (np.sort(np.abs(gaps)), -gaps[::-1], gaps))
    return centre - min(below, both), centre + min(above, both)


def _cut(distances: Floats, floor: float, level: float) -> float:
    """The innermost cut in these rising distances; with no gap, where one more point would make one."""
    logs, room, cut = np.log(np.maximum(distances[::-1], floor) / floor), len(distances) // 2, np.inf
    while room > 0 and (gap := _clearest_gap(logs, room, level)):
        cut = gap
        room, logs = room - np.count_nonzero(logs > cut), logs[logs <= cut]
    widths = np.linspace(np.log(NARROWEST), np.log(2 / level) / HEAVIEST_TAIL, 32)
    alone = np.exp(-widths * _tail_index(logs, np.zeros(1, dtype=np.intp), widths)) <= level / 2
    return float(floor * np.exp(min(cut, logs[0] + widths[alone].min(initial=widths[-1]))))


def _clearest_gap(logs: Floats, room: int, level: float) -> float | None:
    """The middle of a gap in these falling log distances that has at most ``room`` points beyond it."""
    if not (room := min(room, np.count_nonzero(logs >= np.log(NARROWEST)))):
        return None
    beyond = np.tile(np.arange(1, room + 1), len(STRAYS))
    near = np.minimum(beyond + (beyond * np.repeat(STRAYS, room)).astype(np.intp), len(logs) - 1)
    width = logs[beyond - 1] - logs[near]
    clear = (width >= np.log(NARROWEST)) & (np.log(near / beyond) <= FLATTEST * width)
    beyond, near, width = beyond[clear], near[clear], width[clear]
    chance = betainc(beyond, near - beyond + 1, np.exp(-width * _tail_index(logs, near, beyond * width)))
    # The shares 1 / (k (k + 1)) of the level add up to 1 over all sizes k of the minority.
    if not (real := chance * beyond * (beyond + 1) < level).any():
        return None
    best = np.argmax(real * beyond * width / (near - beyond + 1))
    return float(logs[near[best]] + width[best] / 2)


def _tail_index(logs: Floats, edge: Ints, exposure: Floats) -> Floats:
    """Hill's estimate from the points inside the edge, lowered for its own error by the exact F law."""
    count = np.minimum(int(2 * np.sqrt(len(logs))), (len(logs) - 1 - edge) // 2)
    # Points at the floor say nothing of the tail, so they count as the heaviest one would.
    sums = np.append(0, np.cumsum(logs + (logs == 0) / HEAVIEST_TAIL))
    excess = sums[edge + count] - sums[edge] - count * logs[edge + count]
    return np.maximum(count * np.log1p(exposure / (excess + 1e-9)) / exposure, HEAVIEST_TAIL)


def tamed(
    points: Points,
    label: str,
    x: Floats,
    honest: Floats,
    limits: tuple[float, float],
    dimensions: float = 0,
    scales: Floats | float = 1.0,
) -> Finding:
    """A finding on which the honest points, weighed by ``honest``, are normal whatever their own law.

    Within the limits a point is given the normal score of its rank, which accuses nobody. Beyond them
    it is given its distance in honest standard deviations. ``x`` is in units of each point's ``scales``.
    """
    inside = (x >= limits[0]) & (x <= limits[1])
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
    return Finding(label, scores * error, error, points.describer(label, plain), dimensions)
