"""Fits the model's mixture by EM, from several starts under each honest distribution, all in one array."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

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
STEPS, FINALISTS, MORE_STEPS = 3, 24, 40  # of EM: a few for all the fits, and more for the likeliest
SETTLED = 0.15  # a gain in log-likelihood, summed over the fits that matter
ALIKE = 0.05  # fits that differ on about this share of the sources outside their majorities are one
VETO = 4  # on the lead: a majority that is in truth a minority may fit far better, and must still lose
MISFIT = 0.15  # the share of the ambiguous sources that a slightly wrong shape could put on the other side


@dataclass(frozen=True)
class Mixtures:
    """Fits side by side. Arrays have a row for each."""

    honest: Honest
    shares: Floats  # of the cluster, and of the outliers
    centre: Floats  # of the cluster, on the compressed scale
    tau2: Floats
    sides: Floats  # 2 if the cluster has a mirror image across the median, and else 1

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
        return cls(honest, np.hstack([cluster, outliers]), centre, tau2, sides)

    @property
    def has_cluster(self) -> Floats:
        return 1.0 * (self.shares[:, :1] > 0)

    def take(self, rows: Ints) -> Self:
        cluster = self.centre[rows], self.tau2[rows], self.sides[rows]
        return type(self)(self.honest.take(rows), self.shares[rows], *cluster)

    def places(self, sample: Sample) -> tuple[Floats, Floats]:
        """As `Sample.compressed`, but folded at the median for a cluster on both sides."""
        place, squeeze = sample.compressed
        return np.where(self.sides > 1, np.abs(place), place), squeeze

    def expect(self, sample: Sample) -> tuple[Floats, Floats, Floats]:
        """Each bin's membership of the three parts, its squared honest score, and the log-likelihood."""
        honest, (cluster, outliers) = self.honest, self.shares.T[..., None]
        place, squeeze = self.places(sample)
        variance, own = honest.tau2 + sample.variance, self.tau2 / squeeze + sample.variance
        squares, own_squares = (
            honest.squares(variance),
            ((place - self.centre) ** 2 / squeeze + sample.blur) / own,
        )
        logs = np.array([honest.log_density(squares, variance), (own_squares + np.log(2 * np.pi * own)) / -2])
        # Densities are relative to that of the outliers, whose tails no value can escape.
        far = np.maximum(np.abs(sample.x), prior.HOLE)
        logs += np.log(4 * far * (1 + np.log(far / prior.HOLE)) ** 2)
        in_majority, in_cluster = np.exp(np.maximum(logs, -300, out=logs), out=logs)
        # A skewed scale stretches its short side, but no source is farther out than its own error says.
        apart = np.minimum(squares, (sample.x - honest.centre) ** 2 / sample.variance)
        beyond = np.square(np.square(np.minimum(apart / prior.HOLE**2, 1e3)))
        majority = np.maximum(1 - cluster - outliers, 0)
        parts = np.array(
            [
                majority * in_majority,
                cluster / self.sides * in_cluster,
                outliers * beyond / (1 + beyond) + 1e-100,
            ]
        )
        total = parts.sum(axis=0)
        return parts / total, squares, np.log(total) @ sample.count

    def maximise(self, sample: Sample, parts: Floats, squares: Floats) -> Self:
        mass = parts * sample.count
        honest, (cluster, outliers) = self.honest.refitted(mass[0], squares, sample), mass[1:].sum(axis=2)
        place, squeeze = self.places(sample)
        centre, tau2 = random_effects(
            place, sample.variance * squeeze, self.tau2, mass[1], 1, sample.blur * squeeze
        )
        # A cluster of few sources borrows the majority's spread, and an outlier does not vouch for itself.
        spare = np.maximum(cluster - 1, 0)[:, None]
        shares = np.column_stack([cluster, np.maximum(outliers - 1, prior.OUTLIERS)]) / sample.size
        tau2 = (spare * tau2 + honest.tau2 * squeeze_at(centre)) / (spare + 1)
        return type(self)(honest, shares, centre, tau2, self.sides)

    def climbed(self, sample: Sample, steps: int, standing: Floats | None = None) -> Self:
        """EM. Given the fits' log posteriors, it stops once those that matter have settled."""
        fits, before = self, None
        for _ in range(steps):
            parts, squares, likelihood = fits.expect(sample)
            if standing is not None and before is not None:
                standing = standing + prior.tempering(sample.size) * (likelihood - before)
                if np.exp((standing - standing.max()) / 2) @ np.abs(likelihood - before) < SETTLED:
                    break
            fits, before = fits.maximise(sample, parts, squares), likelihood
        return fits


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
    def of(cls, fits: Mixtures, sample: Sample) -> Self:
        parts, squares, likelihood = fits.expect(sample)
        honest, noise, sizes = fits.honest, sample.typical_variance, (parts @ sample.count)[..., None]
        lead = _lead(np.cumsum(parts[:2], axis=0), sample.votes)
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
    """The likeliest fits, taken to convergence."""
    first = Candidates.of(Mixtures.start(sample, _starts(sample), identical).climbed(sample, STEPS), sample)
    logs = (first.evidence + log_prior(first))[:, 0]
    finalists = np.flatnonzero(logs >= np.sort(logs)[-FINALISTS:][0] - 1e-9)
    fits = Candidates.of(first.mixtures.take(finalists).climbed(sample, MORE_STEPS, logs[finalists]), sample)
    return replace(fits, evidence=fits.evidence - np.log(_copies(fits, sample)))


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
