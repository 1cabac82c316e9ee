"""Fits the model's mixture by EM, from several starts under each honest distribution, all in one array."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import erf, log_ndtr

from tamis._model import prior
from tamis._model.arrays import Floats, Ints, ratio
from tamis._model.honest import Honest, random_effects
from tamis._model.sample import Sample, compress, squeeze_at

# Ranges of ranks where the majority starts, and then the cluster; and on how many sides of the median the
# cluster lies. The outliers start with what is left.
STARTS = np.array(
    [
        [0, 1, 0, 0, 1],
        [0, 0.85, 0.85, 1, 1],
        [0.15, 1, 0, 0.15, 1],
        [0, 0.6, 0.6, 1, 1],
        [0.4, 1, 0, 0.4, 1],
        [0.2, 0.8, 0.8, 1, 1],
        [0.2, 0.8, 0, 0.2, 1],
        [0.12, 0.88, 0.88, 1, 2],
        [0, 0.97, 0.97, 1, 1],
        [0.03, 1, 0, 0.03, 1],
    ]
)
FINALISTS, MOST_STEPS = 24, 40  # every fit takes one step of EM, and only the likeliest go on
SETTLED = 0.15  # a gain in log-likelihood, summed over the fits that matter
ALIKE = 0.05  # fits that differ on about this share of the sources outside their majorities are one
VETO = 4  # on the lead: a majority that is in truth a minority may fit far better, and must still lose
MISFIT = 0.15  # the share of the ambiguous sources that a slightly wrong shape could put on the other side


class Expectation(NamedTuple):
    """The E step. Arrays have a row for each fit."""

    parts: Floats  # each bin's membership of the majority, of the cluster and of the outliers
    squares: Floats  # of each bin's honest score
    likelihood: Floats  # as a logarithm

    def take(self, rows: Ints) -> Self:
        return type(self)(self.parts[:, rows], self.squares[rows], self.likelihood[rows])


@dataclass(frozen=True)
class Mixtures:
    """Fits side by side. Arrays have a row for each."""

    honest: Honest
    shares: Floats  # of the cluster, and of the outliers
    centre: Floats  # of the cluster, on the compressed scale
    tau2: Floats
    sides: Floats  # 2 if the cluster has a mirror image across the median, and else 1
    place: Floats  # each bin's, on the compressed scale, which is then folded at the median

    @classmethod
    def start(cls, sample: Sample, starts: Floats, identical: bool) -> Self:
        honest = Honest.over(sample, starts[:, :2], identical)
        n_shapes = len(honest.skew) // len(starts)
        first, last, low, high, sides = np.repeat(starts, n_shapes, axis=0).T[..., None]
        levels = low + (high - low) * np.array([0.16, 0.5, 0.84])
        marks = sample.quantiles(levels)
        marks = np.where(sides > 1, (marks - sample.quantiles(1 - levels)) / 2, marks)
        left, centre, right = compress(marks)[0].T[..., None]
        cluster = sides * (high - low)
        outliers = np.maximum(1 - (last - first) - cluster, prior.OUTLIERS / sample.size)
        tau2 = np.maximum(np.minimum(centre - left, right - centre) ** 2, honest.tau2 * squeeze_at(centre))
        place = np.where(sides > 1, np.abs(sample.compressed[0]), sample.compressed[0])
        return cls(honest, np.concatenate([cluster, outliers], axis=1), centre, tau2, sides, place)

    @property
    def has_cluster(self) -> Floats:
        return 1.0 * (self.shares[:, :1] > 0)

    def take(self, rows: Ints) -> Self:
        cluster = self.centre[rows], self.tau2[rows], self.sides[rows], self.place[rows]
        return type(self)(self.honest.take(rows), self.shares[rows], *cluster)

    def expect(self, sample: Sample) -> Expectation:
        honest, (cluster, outliers), squeeze = self.honest, self.shares.T[..., None], sample.compressed[1]
        variance, own = honest.tau2 + sample.variance, self.tau2 + sample.variance * squeeze
        squares = honest.squares(variance)
        own_squares = ((self.place - self.centre) ** 2 + sample.blur * squeeze) / own
        # Densities are relative to that of the outliers, whose tails no value can escape.
        in_majority = _exp(honest.log_density(squares, variance) + sample.rarity)
        in_cluster = _exp(sample.rarity - own_squares / 2) * np.sqrt(squeeze / (2 * np.pi) / own)
        # A skewed scale stretches its short side, but no source is farther out than its own error says.
        apart = np.minimum(squares, (sample.x - honest.centre) ** 2 / sample.variance)
        beyond = np.square(np.square(np.minimum(apart / prior.HOLE**2, 1e3)))
        parts = np.array(
            [
                np.maximum(1 - cluster - outliers, 0) * in_majority,
                cluster / self.sides * in_cluster,
                outliers * beyond / (1 + beyond) + 1e-100,
            ]
        )
        total = parts.sum(axis=0)
        parts /= total
        return Expectation(parts, squares, np.log(total) @ sample.count)

    def maximise(self, sample: Sample, expected: Expectation) -> Self:
        mass, squeeze = expected.parts[:2] * sample.count, sample.compressed[1]
        honest = self.honest.refitted(mass[0], expected.squares, sample)
        centre, tau2 = random_effects(
            self.place, sample.variance * squeeze, self.tau2, mass[1], 1, sample.blur * squeeze
        )
        # A cluster of few sources borrows the majority's spread, and an outlier does not vouch for itself.
        cluster, outliers = (expected.parts[1:] @ sample.count)[..., None]
        spare = np.maximum(cluster - 1, 0)
        shares = np.concatenate([cluster, np.maximum(outliers - 1, prior.OUTLIERS)], axis=1) / sample.size
        tau2 = (spare * tau2 + honest.tau2 * squeeze_at(centre)) / (spare + 1)
        return type(self)(honest, shares, centre, tau2, self.sides, self.place)


@dataclass(frozen=True)
class Candidates:
    """What each fit says. Arrays have a row for each."""

    mixtures: Mixtures
    parts: Floats  # per bin, its membership of the majority, of the cluster and of the outliers
    sizes: Floats  # of the three parts, in sources
    scores: Floats  # per bin, its signed distance from the majority in honest deviations
    evidence: Floats  # the log marginal likelihood, and the log chance that its majority is one
    sureness: Floats  # that chance less its opposite; then the same for majority and cluster together

    @classmethod
    def of(cls, fits: Mixtures, expected: Expectation, sample: Sample) -> Self:
        parts, squares, likelihood = expected
        honest, noise, sizes = fits.honest, sample.typical_variance, (parts @ sample.count)[..., None]
        lead = _lead(np.array([parts[0], parts[0] + parts[1]]), sample.votes)
        # By Laplace's method, each centre costs its prior range over its standard error.
        width = fits.tau2 + noise * squeeze_at(fits.centre)
        span = (fits.centre - compress(honest.centre)[0]) ** 2 + width
        occam = np.log((honest.tau2 + noise) / (sizes[0] + 1))
        occam += fits.has_cluster * np.log(width / (span * (sizes[1] + 1)))
        return cls(
            fits,
            parts,
            sizes,
            scores=np.copysign(np.sqrt(squares), honest.place - honest.centre),
            evidence=prior.tempering(sample.size) * (likelihood[:, None] + occam / 2)
            + log_ndtr(VETO * lead[0]),
            sureness=erf(np.maximum(lead, 0) / np.sqrt(2)),
        )


def candidates(sample: Sample, identical: bool, log_prior: Callable[[Candidates], Floats]) -> Candidates:
    """The likeliest fits, once those that matter have settled."""
    fits = Mixtures.start(sample, _starts(sample), identical)
    fits = fits.maximise(sample, fits.expect(sample))
    first = Candidates.of(fits, expected := fits.expect(sample), sample)
    standing = (first.evidence + log_prior(first))[:, 0]
    finalists = np.flatnonzero(standing >= np.sort(standing)[-FINALISTS:][0] - 1e-9)
    fits, expected, standing = fits.take(finalists), expected.take(finalists), standing[finalists]
    for _ in range(MOST_STEPS):
        fits = fits.maximise(sample, before := expected)
        gain = (expected := fits.expect(sample)).likelihood - before.likelihood
        standing += prior.tempering(sample.size) * gain
        if np.exp((standing - standing.max()) / 2) @ np.abs(gain) < SETTLED:
            break
    last = Candidates.of(fits, expected, sample)
    return replace(last, evidence=last.evidence - np.log(_copies(last, sample)))


def _exp(logs: Floats) -> Floats:
    """With a floor, since numbers near underflow are very slow."""
    return np.exp(np.maximum(logs, -300, out=logs), out=logs)


def _copies(fits: Candidates, sample: Sample) -> Floats:
    """How many starts ended at each fit. It counts once, or trust would jump when one more start found it."""
    honest, outside = fits.mixtures.honest, np.hstack(list(fits.parts[1:] * np.sqrt(sample.count)))
    kind = np.hstack([honest.skew, honest.freedom, fits.mixtures.has_cluster * fits.mixtures.sides])
    shared = outside @ outside.T
    both = np.add.outer(np.diag(shared), np.diag(shared))
    alike = np.exp(-(both - 2 * shared) / (ALIKE * (both + 2)))
    return np.sum(alike * (kind[:, None] == kind).all(axis=2), axis=1, keepdims=True)


def _starts(sample: Sample) -> Floats:
    """Trusted sources may be on any side, however small, so the majority also starts around them."""
    starts = STARTS if STARTS[-1, 3] * sample.size > 2 else STARTS[:-2]
    if sample.one_sided:
        starts = starts[starts[:, -1] == 1]
    if np.array_equal(sample.votes, sample.count):
        return starts
    rank = sample.votes @ (np.cumsum(sample.count) - sample.count / 2) / sample.votes.sum() / sample.size
    ends = np.clip(rank + np.outer([0.01, 0.1, 0.25], [-1, 1]), 0, 1)
    around = [[low, high, *rest, 1] for low, high in ends for rest in ([0, low], [high, 1])]
    return np.vstack([starts, around])


def _lead(member: Floats, votes: Floats) -> Floats:
    """Of the majority over all the rest, in standard errors.

    Uncertain membership also blurs the share itself, by Louis's fraction of missing information.
    """
    total, size, doubt = votes.sum(), member @ votes, (member * (1 - member)) @ votes
    known = np.maximum(1 - ratio(doubt, size * (1 - size / total) + 1), 0)
    return ((size - total / 2) * known / np.sqrt(doubt + (MISFIT * doubt) ** 2 + 0.01))[..., None]
