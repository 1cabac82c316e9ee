"""A piecewise-polynomial density that picks its own pieces, from counts in fine bins."""

import heapq
from dataclasses import dataclass
from math import factorial

import numpy as np
from scipy.interpolate import BSpline, PPoly
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls
from scipy.special import xlogy

from tamis._core.arrays import Floats, Ints

# What a knot must save in deviance: Akaike's 2 for its coefficient, and twice that for its position,
# which is chosen by search (Friedman and Silverman's three degrees of freedom).
KNOT_PRICE = 6.0
# Searches that end within three knots' price of the best are too close to call, and are averaged.
CLOSE_CALL = 3 * KNOT_PRICE
# Work limits. A step costs little; every knot of a spline costs several refits.
MAX_STEPS, MAX_KNOTS, MAX_JUMPS = 256, 48, 12
PATIENCE = 6  # jumps that may be tried in vain
# The half row of the usual continuity correction, which keeps the weights of empty bins finite.
HALF_ROW = 0.5
# Far below any real curvature, far above rounding: settles splines that the bins cannot tell apart.
RIDGE = 1e-9


def fit_pieces(edges: Floats, counts: Floats, degree: int) -> PPoly:
    """The density, in pieces of at most this degree, that best explains the counts between the edges.

    A histogram that picks its own steps proposes the knots. A mixture of B-splines on them is fitted
    by maximum likelihood, so it is non-negative and has area 1. Knots are then repeated where the
    density jumps, dropped where they do not earn their price, and slid to where they help most.
    Averaging three such searches takes out much of the luck of any one. The histogram itself is
    returned if it does better, as it does on steps and heaped values.

    Jain and Orlitsky (2021) use SURF for this step. Stepwise knot deletion follows Kooperberg and
    Stone, here on the density and not its logarithm. SURF's error bound does not carry over.
    """
    bins = _Bins(edges, counts)
    steps = bins.steps()
    histogram = bins.fit(np.sort(steps), 0, counts)
    degree = min(degree, len(counts) - 1)
    if degree == 0:
        return histogram.pieces()
    knots = np.sort(steps[:MAX_KNOTS])
    splines: list[_Spline] = []
    for start in (knots, knots[::2], knots[1::2]):
        splines.append(bins.search(start, degree, min(fit.cost for fit in [histogram, *splines])))
    cost = min(spline.cost for spline in splines)
    if histogram.cost <= cost:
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
        return self.deviance + KNOT_PRICE * len(self.knots) + 2 * self.degree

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
        noise = solve_triangular(self.root, jumps, lower=True, check_finite=False)
        return (self.rows @ jumps) ** 2 / (noise**2).sum(axis=0)


@dataclass(frozen=True)
class _Bins:
    edges: Floats
    counts: Floats

    def steps(self) -> Ints:
        """A histogram's steps by binary segmentation, in the order found."""
        below, edges = np.r_[0, np.cumsum(self.counts)], self.edges
        splits: list[tuple[float, int, int, int]] = []

        def likelihood(start: int | Ints, stop: int | Ints) -> Floats:
            rows = below[stop] - below[start]
            return xlogy(rows, rows) - rows * np.log(edges[stop] - edges[start])

        def propose(start: int, stop: int) -> None:
            inner = np.arange(start + 1, stop)
            gain = 2 * (likelihood(start, inner) + likelihood(inner, stop) - likelihood(start, stop))
            if gain.max(initial=0) > KNOT_PRICE:
                heapq.heappush(splits, (-gain.max(), start, int(inner[gain.argmax()]), stop))

        steps = []
        propose(0, len(self.counts))
        while splits and len(steps) < MAX_STEPS:
            _, start, step, stop = heapq.heappop(splits)
            steps.append(step)
            propose(start, step)
            propose(step, stop)
        return np.array(steps, dtype=np.intp)

    def fit(self, knots: Ints, degree: int, expected: Floats, rounds: int = 1) -> _Spline:
        """Fisher scoring under non-negativity, from the expected counts of a nearby fit."""
        counts, edges = self.counts, self.edges
        sequence = np.r_[[edges[0]] * (degree + 2), edges[knots], [edges[-1]] * (degree + 2)]
        # The integral of a B-spline of area 1 is the sum of the later ones of the next degree.
        later = np.tri(len(knots) + degree + 2, len(knots) + degree + 1, k=-1)
        areas = np.diff(BSpline.construct_fast(sequence, later, degree + 1)(edges), axis=0).clip(0)
        for _ in range(rounds):
            weighted = areas.T / (expected + HALF_ROW)
            information = weighted @ areas
            information += RIDGE * np.diag(np.diag(information))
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
        """Repeat the knots at which a free jump earns its price, trying the sharpest changes first."""
        counts = self.counts + HALF_ROW
        change = np.diff(np.log(counts) - np.log(np.diff(self.edges)))
        sharpness = (change**2 / (1 / counts[1:] + 1 / counts[:-1]))[spline.knots - 1]
        failures = 0
        for knot in spline.knots[np.argsort(-sharpness, kind="stable")[:MAX_JUMPS]]:
            trial = self.refit(spline, np.r_[spline.knots, [knot] * spline.degree])
            # Steps sit where the noise looks most like a jump, so the search over bins is charged too.
            if trial.cost + 2 * np.log(len(counts)) < spline.cost:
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
        places = np.r_[0, np.unique(spline.knots), len(self.counts)]
        step = round(fraction * (places[place + side] - places[place]))
        if step == 0:
            return spline
        return self.refit(spline, spline.knots + step * (spline.knots == places[place]))


def _surprise(counts: Floats, expected: Floats) -> Floats:
    """Seen over expected. Rows in a bin whose area rounds to 0 must count as vastly unlikely."""
    return counts / np.maximum(expected, np.sqrt(np.finfo(float).tiny))
