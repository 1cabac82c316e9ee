"""A piecewise-polynomial density that picks its own pieces, from counts in fine bins."""

from dataclasses import dataclass
from functools import cached_property
from math import factorial

import numpy as np
from scipy.interpolate import BSpline, PPoly
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls
from scipy.special import xlogy

from tamis._model.arrays import Floats, Ints

COEFFICIENT_PENALTY = 2.0  # in deviance: Akaike's criterion
# A knot's position is chosen by search, and counts twice (Friedman and Silverman's three degrees of freedom).
KNOT_PENALTY = 3 * COEFFICIENT_PENALTY
# Flat or straight pieces need many knots to follow a curve. This share of the penalty suits them best.
STIFF_DISCOUNT = 0.5
# Searches that end within three knots' penalty of the best are too close to call, and are averaged.
CLOSE_CALL = 3 * KNOT_PENALTY
# Work limits: every knot of a spline costs several refits.
MAX_KNOTS, MAX_JUMPS = 48, 12
PATIENCE = 6  # jumps that may be tried in vain
# The half row of the usual continuity correction, which keeps the weights of empty bins finite.
HALF_ROW = 0.5
# Far below any real curvature, far above rounding: settles splines that the bins cannot tell apart.
RIDGE = 1e-9


def fit_pieces(edges: Floats, counts: Floats, degree: int) -> PPoly:
    """The density, in pieces of at most this degree, that best explains the counts between the edges.

    A histogram that picks its own steps proposes the knots. A mixture of B-splines on them is fitted
    by maximum likelihood, so it is non-negative and has area 1. Knots are then repeated where the
    density jumps, dropped where they do not earn their penalty, and slid to where they help most.
    Averaging three such searches takes out much of the luck of any one. The histogram itself is
    returned if it does better, as it does on steps and heaped values.

    Jain and Orlitsky (2021) use SURF for this step. Stepwise knot deletion follows Kooperberg and
    Stone, here on the density and not its logarithm. SURF's error bound does not carry over.
    """
    bins = _Bins(edges, counts)
    degree = min(degree, len(counts) - 1)
    step_penalty = bins.search_penalty + COEFFICIENT_PENALTY  # for its place, and its height
    penalty = step_penalty if degree > 1 else STIFF_DISCOUNT * step_penalty
    knots = bins.steps(penalty)
    if degree == 0:
        return bins.fit(knots, 0, counts).pieces()
    histogram = bins.fit(bins.steps(step_penalty), 0, counts)
    # A spline is the best of several searches, so it must beat the histogram by one more knot's penalty.
    to_beat = histogram.deviance + step_penalty * len(histogram.knots) - KNOT_PENALTY
    while len(knots) > MAX_KNOTS:
        penalty *= 2
        knots = bins.steps(penalty)
    splines: list[_Spline] = []
    for start in (knots, knots[::2], knots[1::2]):
        splines.append(bins.search(start, degree, min([to_beat, *(spline.cost for spline in splines)])))
    cost = min(spline.cost for spline in splines)
    if to_beat <= cost:
        return histogram.pieces()
    return _average([spline.pieces() for spline in splines if spline.cost < cost + CLOSE_CALL])


def _average(densities: list[PPoly]) -> PPoly:
    breaks = np.unique(np.concatenate([density.x for density in densities]))
    powers = reversed(range(len(densities[0].c)))
    taylor = [np.mean([f(breaks[:-1], nu=k) for f in densities], axis=0) / factorial(k) for k in powers]
    return PPoly(np.array(taylor), breaks, extrapolate=False)


@dataclass(frozen=True)
class _Spline:
    knots: Ints  # Positions among the edges; each repeat allows a jump in one more derivative.
    degree: int
    sequence: Floats  # The knots' values, with both ends repeated.
    rows: Floats  # How many rows each B-spline, scaled to area 1, accounts for.
    root: Floats  # Cholesky factor of the information about `rows`.
    expected: Floats
    deviance: float

    @property
    def cost(self) -> float:
        return self.deviance + KNOT_PENALTY * len(self.knots) + COEFFICIENT_PENALTY * self.degree

    def pieces(self) -> PPoly:
        order, sequence = self.degree + 1, self.sequence
        heights = self.rows / self.rows.sum() * order / (sequence[order:] - sequence[:-order])
        pieces = PPoly.from_spline((sequence.astype(np.float64), heights.astype(np.float64), self.degree))
        return PPoly(pieces.c[:, np.diff(pieces.x) > 0], np.unique(pieces.x), extrapolate=False)

    def knot_values(self) -> Floats:
        """Wald's estimate of the deviance that dropping each knot would add."""
        order, sequence = self.degree + 1, self.sequence
        spans = np.lib.stride_tricks.sliding_window_view(sequence, order + 1)
        knots, columns = sequence[order:-order], np.arange(len(self.knots))
        first, last = np.searchsorted(sequence, knots), np.searchsorted(sequence, knots, side="right") - 1
        # Only B-splines that hold every copy of a knot jump in its roughest derivative.
        holders = first - np.arange(order + 1)[:, None]
        distances = knots[:, None] - spans[holders]
        sizes = np.log(np.abs(np.where(distances == 0, 1, distances))).sum(axis=2)
        sizes[holders < last - order] = np.inf
        jumps = np.zeros((len(self.rows), len(knots)))
        jumps[holders, columns] = (-1) ** (distances < 0).sum(axis=2) * np.exp(sizes.min(axis=0) - sizes)
        noise = np.linalg.solve(self.root, jumps)  # SciPy's would wake a second pool of threads
        return (self.rows @ jumps) ** 2 / (noise**2).sum(axis=0)


@dataclass(frozen=True)
class _Bins:
    edges: Floats
    counts: Floats

    @property
    def search_penalty(self) -> float:
        """About the most deviance that a jump at any one of the bins saves by chance."""
        return 2 * np.log(len(self.counts))

    def steps(self, penalty: float) -> Ints:
        """The steps of the best histogram at this penalty for each, by dynamic programming."""
        worth = np.zeros(len(self.edges))  # of the best histogram up to each edge
        start = np.zeros(len(self.edges), dtype=np.intp)  # of its last piece
        for stop, fits in enumerate(self._flat_fits, 1):
            options = worth[:stop] + fits
            start[stop] = options.argmax()
            worth[stop] = options[start[stop]] - penalty
        steps = [start[-1]]
        while steps[-1]:
            steps.append(start[steps[-1]])
        return np.array(steps[-2::-1], dtype=np.intp)

    @cached_property
    def _flat_fits(self) -> list[Floats]:
        """For each edge but the first, twice the log likelihood of one flat piece from each earlier edge."""
        below = np.r_[0, np.cumsum(self.counts)]
        fits = []
        for stop in range(1, len(below)):
            rows = below[stop] - below[:stop]
            fits.append(2 * xlogy(rows, rows / (self.edges[stop] - self.edges[:stop])))
        return fits

    def fit(self, knots: Ints, degree: int, expected: Floats, rounds: int = 1) -> _Spline:
        """Fisher scoring under non-negativity, from the expected counts of a nearby fit."""
        counts, edges = self.counts, self.edges
        sequence = edges[np.concatenate([[0] * (degree + 2), knots, [-1] * (degree + 2)])]
        # The integral of a B-spline of area 1 is the sum of the later ones of the next degree.
        later = np.tri(len(knots) + degree + 2, len(knots) + degree + 1, k=-1)
        integrals = BSpline.construct_fast(sequence, later, degree + 1)(edges)
        areas = np.maximum(integrals[1:] - integrals[:-1], 0)
        for _ in range(rounds):
            weighted = areas.T / (expected + HALF_ROW)
            information = weighted @ areas
            information.flat[:: len(information) + 1] *= 1 + RIDGE
            root = cholesky(information, lower=True, check_finite=False)
            rows = nnls(root.T, solve_triangular(root, weighted @ counts, lower=True, check_finite=False))[0]
            expected = areas @ rows
        # Steps of EM give every occupied bin some mass, and make the total exact.
        rows += HALF_ROW / len(rows)
        for _ in range(2):
            rows *= _surprise(counts, areas @ rows) @ areas
        expected = areas @ rows
        deviance = 2 * xlogy(counts, _surprise(counts, expected)).sum()
        return _Spline(knots, degree, sequence[1:-1], rows, root, expected, deviance)

    def search(self, knots: Ints, degree: int, rival: float) -> _Spline:
        """The best spline found from these knots, unless it is plain that it will not beat a rival's cost."""
        spline = self.add_jumps(self.fit(knots, degree, self.counts, rounds=3))
        if spline.deviance > 2 * rival:
            return spline
        spline = self.prune(spline)
        for fraction in (1 / 3, 1 / 6):
            if spline.cost < 2 * rival:
                spline = self.prune(self.slide(spline, fraction))
        return spline

    def refit(self, spline: _Spline, knots: Ints) -> _Spline:
        return self.fit(np.sort(knots), spline.degree, spline.expected)

    def add_jumps(self, spline: _Spline) -> _Spline:
        """Repeat the knots at which a free jump earns its penalty, trying the sharpest changes first."""
        counts = self.counts + HALF_ROW
        change = np.diff(np.log(counts) - np.log(np.diff(self.edges)))
        sharpness = (change**2 / (1 / counts[1:] + 1 / counts[:-1]))[spline.knots - 1]
        failures = 0
        for knot in spline.knots[np.argsort(-sharpness, kind="stable")[:MAX_JUMPS]]:
            trial = self.refit(spline, np.r_[spline.knots, [knot] * spline.degree])
            if trial.cost + self.search_penalty < spline.cost:
                spline = trial
            elif (failures := failures + 1) == PATIENCE:
                break
        return spline

    def prune(self, spline: _Spline) -> _Spline:
        """Drop the least useful knot again and again, and keep the cheapest spline on the way."""
        best = spline
        # Once the deviance alone exceeds the best cost, no smaller spline can win.
        while len(spline.knots) and spline.deviance < best.cost:
            spline = self.refit(spline, np.delete(spline.knots, spline.knot_values().argmin()))
            best = min(best, spline, key=lambda fit: fit.cost)
        return best

    def slide(self, spline: _Spline, fraction: float) -> _Spline:
        """Move each knot by this fraction of the way to a neighbour, for as long as the fit gains."""
        for place in range(1, len(np.unique(spline.knots)) + 1):
            for side in (-1, 1):
                start = spline
                while (trial := self._moved(spline, place, side, fraction)).cost < spline.cost:
                    spline = trial
                if spline is not start:
                    break
        return spline

    def _moved(self, spline: _Spline, place: int, side: int, fraction: float) -> _Spline:
        places = sorted({0, *spline.knots.tolist(), len(self.counts)})
        step = round(fraction * (places[place + side] - places[place]))
        if step == 0:
            return spline
        return self.refit(spline, spline.knots + step * (spline.knots == places[place]))


def _surprise(counts: Floats, expected: Floats) -> Floats:
    """Seen over expected. Rows in a bin whose area rounds to 0 must count as vastly unlikely."""
    return counts / np.maximum(expected, np.sqrt(np.finfo(float).tiny))
