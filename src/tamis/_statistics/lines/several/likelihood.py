"""The likelihood stage: every source follows one of several lines, or none."""

from dataclasses import dataclass, replace
from math import lgamma, log, pi

import numpy as np

from tamis._model.arrays import Floats, Ints, ratio, row_blocks
from tamis._statistics.lines.design import Design
from tamis._statistics.search.whitening import gram, whitener

# Degrees of freedom tried for the Student t noise, from no variance to nearly normal.
TAILS = (2.0, 3.0, 5.0, 10.0, 30.0, 100.0)
# Residuals that settle the degrees of freedom, to about one step of that grid.
TAIL_SAMPLE = 5000
# Rounds stop once they gain this little per coefficient; sampling error alone is worth 0.5.
TOLERANCE = 0.005
# Or this little per row of the rarest line: a move of under 1% of the noise. Slices of a cloud creep on.
ROW_TOLERANCE = 2e-5
MAX_ROUNDS = 60
# A step of any length under twice the best still raises the likelihood.
LONGEST_STRIDE = 1.8
# Rounds given to a trial, such as two lines in place of one.
TRIAL_ROUNDS = 20
# Up to this many multiplications a round solves the normal equations; beyond, it takes a gradient step.
EXACT_STEP_BUDGET = 5e8
# Log odds below this are raised to it: smaller numbers change nothing and slow the processor down.
LOWEST_LOG_ODDS = -40.0


@dataclass(frozen=True)
class LineMixture:
    """Lines with their noise. `shares` has one more entry, last, for the sources that follow none.

    Those are diffuse contamination: Cauchy residuals from the reference line, with the scale `diffuse_scale`.
    """

    lines: Floats
    scales: Floats
    shares: Floats
    diffuse_scale: float
    tail: float = 10.0

    def __len__(self) -> int:
        return len(self.lines)

    def keep(self, kept: Ints) -> "LineMixture":
        shares = self.shares[np.append(kept, -1)]
        return replace(self, lines=self.lines[kept], scales=self.scales[kept], shares=shares / shares.sum())

    def plus(self, new: "LineMixture", share: float) -> "LineMixture":
        """These lines, then the new ones, which divide ``share`` between them."""
        shares = np.insert(self.shares, -1, share * new.shares[:-1])
        lines, scales = np.concatenate([self.lines, new.lines]), np.append(self.scales, new.scales)
        return replace(self, lines=lines, scales=scales, shares=shares / shares.sum())


def even_mixture(lines: Floats, scales: Floats, diffuse_scale: float) -> LineMixture:
    return LineMixture(lines, scales, np.full(len(lines) + 1, 1 / (len(lines) + 1)), diffuse_scale)


def penalty(design: Design) -> float:
    """The log likelihood that one more line must bring: Schwarz's criterion, counting sources."""
    return (design.width + 2) / 2 * np.log(max(design.n_sources, 2))


def evidence(design: Design, mixture: LineMixture) -> Floats:
    """The log likelihood of each source under each line, and last as diffuse contamination."""
    surprise = _surprise(design.residuals(mixture.lines), mixture)
    return _evidence(design, mixture, surprise, _as_diffuse(design, mixture))


def chances(design: Design, mixture: LineMixture) -> Floats:
    """Each source's probability of each line, and last of following none."""
    return posterior(evidence(design, mixture), mixture.shares)[0]


def log_likelihood(design: Design, mixture: LineMixture) -> float:
    return posterior(evidence(design, mixture), mixture.shares)[1]


def nearest(design: Design, mixture: LineMixture) -> tuple[Ints, Floats]:
    """Each source's likeliest line, and each row's squared residual from it, in that line's noise."""
    residuals = design.residuals(mixture.lines)
    logs = _evidence(design, mixture, _surprise(residuals, mixture), np.zeros(design.n_sources))
    line = np.argmax(logs[:, :-1] + np.log(mixture.shares[:-1]), axis=1)
    own = line[design.source]
    gaps = np.maximum(np.abs(residuals[np.arange(len(own)), own]), design.resolution)
    return line, np.square(gaps / mixture.scales[own])


def posterior(logs: Floats, shares: Floats) -> tuple[Floats, float]:
    """From the evidence: the sources' chances, and their log likelihood."""
    odds = logs + np.log(shares).astype(logs.dtype)
    best = odds.max(axis=1, keepdims=True)
    odds -= best
    np.exp(np.maximum(odds, LOWEST_LOG_ODDS, out=odds), out=odds)
    total = odds.sum(axis=1, keepdims=True)
    odds /= total
    return odds, float(np.sum(best + np.log(total), dtype=np.float64))


def settle(design: Design, mixture: LineMixture, rounds: int = MAX_ROUNDS) -> tuple[LineMixture, float]:
    """Expectation-maximisation with whole sources as the units. Also returns the log likelihood."""
    residuals = design.residuals(mixture.lines)
    as_diffuse = _as_diffuse(design, mixture)
    reached, whiteners = -np.inf, None
    is_exact = residuals.size * design.width**2 <= EXACT_STEP_BUDGET
    fewest_rows = len(residuals) * mixture.shares[:-1].min()
    enough = len(mixture) * max(TOLERANCE * (design.width + 2), ROW_TOLERANCE * fewest_rows)
    for done in range(rounds):
        surprise = _surprise(residuals, mixture)
        member, likelihood = posterior(_evidence(design, mixture, surprise, as_diffuse), mixture.shares)
        gain, reached = likelihood - reached, likelihood
        if abs(gain) < enough:
            break
        weights = np.divide(member[:, :-1].take(design.source, axis=0), surprise, out=surprise)
        weights *= design.repeats[:, None]
        # The curvature costs most and settles soonest, so it is renewed after 0, 1, 2, 4, 8… rounds.
        if is_exact and done.bit_count() <= 1:
            whiteners = [whitener(_curvature(design, own)) for own in weights.T]
        lines = mixture.lines + _step(design, weights, residuals, whiteners, _stride(member))
        # Half a source on every line keeps an empty one from becoming impossible.
        counts = member.sum(axis=0, dtype=np.float64) + 0.5
        spare = 1 - design.width / (design.sizes.astype(member.dtype) @ member[:, :-1] + 0.5)
        scales = _scales(design, weights, residuals, spare, mixture.diffuse_scale)
        mixture = replace(mixture, lines=lines, scales=scales, shares=counts / counts.sum())
    return mixture, reached


def with_best_tail(design: Design, mixture: LineMixture) -> LineMixture:
    """Chooses the degrees of freedom from each row's residual to its source's likeliest line."""
    line = chances(design, mixture).argmax(axis=1)[design.source]
    rows = np.flatnonzero(np.append(mixture.scales > design.resolution, False)[line])
    if not len(rows):
        return mixture
    own = design.residuals(mixture.lines)[rows, line[rows]] / mixture.scales[line[rows]]
    squares = np.sort(np.square(own, dtype=np.float64))[:: -(-len(rows) // TAIL_SAMPLE)]
    _, tail, stretch = max(_student_fit(squares, tail) for tail in TAILS)
    return replace(mixture, tail=tail, scales=np.maximum(stretch * mixture.scales, design.resolution))


def _student_fit(squares: Floats, tail: float) -> tuple[float, float, float]:
    variance = 1.0
    for _ in range(5):
        weights = 1 / (tail * variance + squares)
        variance = max(float(weights @ squares / weights.sum()), variance / 2)
    logs = _log_peak(tail) - np.log(variance) / 2 - (tail + 1) / 2 * np.log1p(squares / (tail * variance))
    return float(logs.mean()), tail, float(np.sqrt(variance))


def _log_peak(tail: float) -> float:
    return lgamma((tail + 1) / 2) - lgamma(tail / 2) - log(pi * tail) / 2


def _surprise(residuals: Floats, mixture: LineMixture) -> Floats:
    """The base of the Student t density, whose inverse is also a row's weight in the next fit."""
    surprise = np.square(residuals)
    surprise *= (1 / (mixture.tail * mixture.scales**2)).astype(residuals.dtype)
    surprise += 1
    return surprise


def _as_diffuse(design: Design, mixture: LineMixture) -> Floats:
    logs = np.log1p(np.square(design.target / mixture.diffuse_scale))
    return -design.totals(logs) - design.sizes * np.log(np.pi * mixture.diffuse_scale)


def _evidence(design: Design, mixture: LineMixture, surprise: Floats, as_diffuse: Floats) -> Floats:
    # Stored line by line: NumPy is several times slower across many short rows than along few long ones.
    logs = np.empty((len(mixture) + 1, design.n_sources), surprise.dtype)
    totals, sizes = design.totals(np.log(surprise)), design.sizes.astype(logs.dtype)
    peaks = (_log_peak(mixture.tail) - np.log(mixture.scales)).astype(logs.dtype)
    for part in row_blocks(*totals.shape):
        logs[:-1, part] = np.outer(peaks, sizes[part]) - (mixture.tail + 1) / 2 * totals[part].T
    logs[-1] = as_diffuse
    return logs.T


def _stride(member: Floats) -> float:
    """How far to overshoot. The less sure the sources' lines are, the shorter a plain step falls."""
    return min(1 / float(member.max(axis=1).mean()), LONGEST_STRIDE)


def _step(
    design: Design, weights: Floats, residuals: Floats, whiteners: list[Floats] | None, stride: float
) -> Floats:
    """Moves every line towards its weighted least squares, and updates `residuals` in place."""
    gradients = directions = ((weights * residuals).T @ design.inputs).astype(np.float64)
    if whiteners:
        directions = np.array(
            [white @ (own @ white) for white, own in zip(whiteners, gradients, strict=True)]
        )
    # At unit length, the sums of squares below stay within single precision.
    directions = ratio(directions, np.linalg.norm(directions, axis=1, keepdims=True))
    change = design.fitted(directions)
    curvature = np.einsum("ij,ij,ij->j", weights, change, change)
    lengths = stride * ratio(np.sum(gradients * directions, axis=1), curvature)
    change *= lengths.astype(change.dtype)
    residuals -= change
    return lengths[:, None] * directions


def _curvature(design: Design, weights: Floats) -> Floats:
    """Skips the rows of other lines. The search along the direction makes up for the little they add."""
    return gram(design.inputs, weights * (weights >= 1e-6 * weights.max()))


def _scales(design: Design, weights: Floats, residuals: Floats, spare: Floats, unknown: float) -> Floats:
    """`spare` is the share of a line's rows beyond its coefficients. With none, a close fit means nothing."""
    squares = np.einsum("ij,ij,ij->j", weights, residuals, residuals).astype(np.float64)
    # Dividing by the weights converges faster than by the rows (Kent, Tyler and Vardi's step).
    mass = np.einsum("ij->j", weights) * spare
    variances = np.divide(squares, mass, out=np.full(len(mass), unknown**2), where=mass > 1)
    return np.maximum(np.sqrt(variances), design.resolution)
