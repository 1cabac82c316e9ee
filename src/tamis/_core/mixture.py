"""Fits small normal mixtures to sources of unequal precision along one direction."""

from dataclasses import dataclass

import numpy as np

from tamis._core.arrays import Floats, quantiles, sums_by

PRICE = 4  # of a parameter, in twice the log-likelihood: a two-sigma test
ENOUGH_SOURCES = 3000  # evidence is capped here; beyond it, any slight misfit of the normal law would count
COPY_NOISE = 0.15  # the share of sampling variance left to forged copies, for rounding and unequal sizes
SIDE_SHARES = (0.03, 0.15, 0.35)  # where the starts cut a tail off


@dataclass(frozen=True)
class Shape:
    """A family of mixtures. The first component starts as the largest."""

    spreads: tuple[str, ...]  # per component: "free", "tied" to the others, the "quiet" level, or "copies"

    @property
    def quiet(self) -> bool:
        return self.spreads[0] == "quiet"

    @property
    def n_parameters(self) -> int:
        return 2 * len(self.spreads) - 1 + self.spreads.count("free") + ("tied" in self.spreads)


@dataclass(frozen=True)
class Mixture:
    shape: Shape
    evidence: float  # twice the log-likelihood, less the price of the parameters, over the first shape's
    shares: Floats
    means: Floats
    excess: Floats  # variance beyond sampling
    noise_share: Floats

    def log_densities(self, x: Floats, noise: Floats | float) -> Floats:
        """Components by points, each times its share."""
        columns = (self.shares, self.means, self.excess, self.noise_share)
        shares, means, excess, noise_share = (column[:, None] for column in columns)
        return _log_densities(x, shares, means, excess + noise_share * noise)

    def membership(self, x: Floats, noise: Floats) -> Floats:
        """Components by points: the posterior."""
        logs = self.log_densities(x, noise)
        odds = np.exp(logs - logs.max(axis=0))
        return odds / odds.sum(axis=0)


def fit_mixtures(
    x: Floats, noise: Floats, weights: Floats, shapes: list[Shape], quiet: float
) -> list[Mixture]:
    """The best mixture of each shape, best first. ``quiet`` is the excess variance of a quiet component."""
    kept = weights > 1e-6
    x, noise, weights = x[kept], noise[kept], weights[kept]
    variance = np.cov(x, aweights=weights / np.maximum(noise, np.median(noise)), ddof=0) + 1e-24
    x, noise, weights = _binned(x, noise, weights * min(1, ENOUGH_SOURCES / weights.sum()), variance)
    starts = [(shape, *start) for shape in shapes for start in _starts(x, weights, len(shape.spreads))]
    runs = _Runs(x, noise, weights, starts, quiet, floor=variance / 32**2)
    runs.iterate(12)
    owner = np.array([shapes.index(shape) for shape in runs.shapes])
    runs.keep([int(np.argmax(np.where(owner == i, runs.fitness, -np.inf))) for i in range(len(shapes))])
    runs.iterate(80)
    return sorted(runs.mixtures(), key=lambda mixture: -mixture.evidence)


def _log_densities(x: Floats, shares: Floats, means: Floats, variance: Floats) -> Floats:
    return np.log(shares / np.sqrt(variance) + 1e-300) - (x - means) ** 2 / (2 * variance)


def _binned(x: Floats, noise: Floats, weights: Floats, variance: Floats) -> tuple[Floats, Floats, Floats]:
    """Merges sources of like position and precision, so that the cost does not grow with their number."""
    level = np.rint(np.log2(noise + variance / 64))
    place = np.rint(x / (0.3 * 2 ** (level / 2)))
    _, bins = np.unique(place * 4096 + level, return_inverse=True)
    total = sums_by(bins, weights)
    return sums_by(bins, weights * x) / total, sums_by(bins, weights * noise) / total, total


def _starts(x: Floats, weights: Floats, n_components: int) -> list[tuple[float, float]]:
    """Pairs of cuts: the first component starts between them, the second and third beyond."""
    if n_components == 1:
        return [(-np.inf, np.inf)]
    low, high = quantiles(x, weights, list(SIDE_SHARES)), -quantiles(-x, weights, list(SIDE_SHARES))
    if n_components == 2:
        return [(cut, np.inf) for cut in low] + [(-np.inf, cut) for cut in high]
    return [(low[i], high[j]) for i, j in [(0, 0), (1, 1), (2, 2), (0, 2), (2, 0)]]


class _Runs:
    """Many runs of EM side by side. Arrays are runs by components by points."""

    def __init__(
        self,
        x: Floats,
        noise: Floats,
        weights: Floats,
        starts: list[tuple[Shape, float, float]],
        quiet: float,
        floor: Floats,
    ) -> None:
        self.x, self.noise, self.weights, self.quiet, self.floor = x, noise, weights, quiet, floor
        self.shapes = [shape for shape, _, _ in starts]
        self.spreads = np.array([(*shape.spreads, "", "")[:3] for shape in self.shapes])[..., None]
        component = np.array([(x <= low) + (x >= high) * (len(s.spreads) - 1) for s, low, high in starts])
        self.mass = weights * (component[:, None] == np.arange(3)[:, None]) * (self.spreads != "")
        self.excess = np.full(self.spreads.shape, floor * 32**2)
        self.fitness = np.zeros(len(starts))

    def keep(self, runs: list[int]) -> None:
        self.shapes = [self.shapes[run] for run in runs]
        self.spreads, self.mass, self.excess = self.spreads[runs], self.mass[runs], self.excess[runs]
        self.fitness = self.fitness[runs]

    def iterate(self, most: int) -> None:
        tied, free, copies = (self.spreads == kind for kind in ("tied", "free", "copies"))
        self.noise_share, fixed = np.where(copies, COPY_NOISE, 1), np.where(copies, 0, self.quiet)
        noise, estimated = self.noise_share * self.noise, tied | free
        for _ in range(most):
            precision = 1 / (self.excess + noise)
            pull = self.mass * precision
            self.shares = self.mass.sum(2, keepdims=True) / self.weights.sum()
            self.means = (pull @ self.x)[..., None] / (pull.sum(2, keepdims=True) + 1e-300)
            pull *= precision
            top = (pull * ((self.x - self.means) ** 2 - noise)).sum(2, keepdims=True)
            bottom = pull.sum(2, keepdims=True) + 1e-300
            excess = np.where(tied, top.sum(1, keepdims=True) / bottom.sum(1, keepdims=True), top / bottom)
            self.excess = np.where(estimated, np.maximum(excess, self.floor), fixed)
            logs = _log_densities(self.x, self.shares, self.means, self.excess + noise)
            peak = logs.max(1, keepdims=True)
            odds = np.exp(np.maximum(logs - peak, -200)) * (self.shares > 0)
            total = odds.sum(1, keepdims=True) + 1e-300
            self.mass = odds * (self.weights / total)
            before, self.fitness = self.fitness, 2 * (np.log(total) + peak)[:, 0] @ self.weights
            if np.abs(self.fitness - before).max() < 0.01:
                break

    def mixtures(self) -> list[Mixture]:
        worth = self.fitness - PRICE * np.array([shape.n_parameters for shape in self.shapes])
        columns = (self.shares, self.means, self.excess, self.noise_share)
        return [
            Mixture(shape, worth[i] - worth[0], *(column[i, : len(shape.spreads), 0] for column in columns))
            for i, shape in enumerate(self.shapes)
        ]
