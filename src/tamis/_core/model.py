"""Random effects with contamination: who is bad, judged on one statistic. docs/model.md states the model.

A source is honest, or in one normal cluster, or a diffuse outlier. EM fits that mixture from several starts
under each honest law. No fit is chosen: all are averaged by likelihood times prior.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import erf, expit, log_ndtr, softmax

from tamis._core import prior
from tamis._core.arrays import Floats, ratio
from tamis._core.finding import Finding
from tamis._core.honest import Honest, linear, random_effects, tempering
from tamis._core.sample import Sample

# Ranges of ranks where the majority starts, and the cluster.
STARTS = np.array(
    [
        [0, 1, 0, 0],
        [0, 0.97, 0.97, 1],
        [0.03, 1, 0, 0.03],
        [0, 0.85, 0.85, 1],
        [0.15, 1, 0, 0.15],
        [0, 0.6, 0.6, 1],
        [0.4, 1, 0, 0.4],
        [0.2, 0.8, 0.8, 1],
        [0.2, 0.8, 0, 0.2],
    ]
)
OUTLIERS = 0.2  # their expected number, before any is seen
HOLE = 3.5  # honest deviations within which there are no outliers; else they would nibble at every tail
VALLEY = 0.12  # its half-width, as a share of the way from the majority to the cluster
VETO = 4
SETTLED = 0.15
STEPS, MORE_STEPS, FINALISTS = 3, 40, 24  # of EM: for all the fits, and then for the likeliest few


@dataclass(frozen=True)
class Mixtures:
    """Fits side by side. Arrays have a row for each."""

    honest: Honest
    shares: Floats  # of the cluster, and of the outliers
    centre: Floats  # of the cluster
    tau2: Floats

    @classmethod
    def start(cls, sample: Sample, starts: Floats, identical: bool) -> Self:
        honest = Honest.over(sample, starts[:, :2], identical)
        first, last, low, high = np.repeat(starts, len(honest.skew) // len(starts), axis=0).T[..., None]
        left, centre, right = sample.quantiles(low + (high - low) * np.array([0.16, 0.5, 0.84])).T[..., None]
        shares = np.hstack(
            [high - low, np.maximum(1 - (last - first) - (high - low), OUTLIERS / sample.size)]
        )
        return cls(
            honest, shares, centre, np.maximum(np.minimum(centre - left, right - centre) ** 2, honest.tau2)
        )

    def take(self, rows: Floats) -> Self:
        return type(self)(self.honest.take(rows), self.shares[rows], self.centre[rows], self.tau2[rows])

    def expect(self, sample: Sample) -> tuple[Floats, Floats, Floats]:
        """Each bin's membership of the three parts, its squared honest score, and the log-likelihood."""
        cluster, outliers = self.shares.T[..., None]
        # Densities are relative to that of the outliers, whose log-Cauchy tails no value can escape.
        far = np.maximum(np.abs(sample.x), HOLE)
        base = -np.log(4 * far * (1 + np.log(far / HOLE)) ** 2)
        variance, own = self.honest.tau2 + sample.variance, self.tau2 + sample.variance
        squares = self.honest.squares(variance)
        beyond = np.square(np.square(np.minimum(_apart(self.honest, squares, sample) / HOLE**2, 1e3)))
        parts = np.array(
            [
                np.maximum(1 - cluster - outliers, 0)
                * np.exp(np.maximum(self.honest.log_density(squares, variance) - base, -300)),
                cluster
                / np.sqrt(2 * np.pi * own)
                * np.exp(np.maximum(((sample.x - self.centre) ** 2 + sample.blur) / (-2 * own) - base, -300)),
                outliers * beyond / (1 + beyond) + 1e-100,
            ]
        )
        total = parts.sum(axis=0)
        return parts / total, squares, np.log(total) @ sample.count

    def maximise(self, sample: Sample, parts: Floats, squares: Floats) -> Self:
        mass = parts * sample.count
        honest, (cluster, outliers) = self.honest.refitted(mass[0], squares, sample), mass[1:].sum(axis=2)
        centre, tau2 = random_effects(sample.x, sample.variance, self.tau2, mass[1], blur=sample.blur)
        # A cluster of few sources borrows the majority's spread, and an outlier does not vouch for itself.
        spare = np.maximum(cluster - 1, 0)[:, None]
        tau2 = (spare * tau2 + honest.tau2) / (spare + 1)
        shares = np.column_stack([cluster, np.maximum(outliers - 1, OUTLIERS)]) / sample.size
        return type(self)(honest, shares, centre, tau2)


@dataclass(frozen=True)
class Candidates:
    """What each fit says, in the terms that the prior asks about. Arrays have a row for each."""

    mixtures: Mixtures
    parts: Floats  # per bin, its membership of the majority, of the cluster and of the outliers
    scores: Floats  # per bin, its signed distance from the majority in honest deviations
    evidence: Floats  # the log marginal likelihood, by Laplace's method
    lead: Floats  # of the majority over all the rest, in standard errors
    plausibility: dict[str, Floats]

    @classmethod
    def of(cls, fits: Mixtures, sample: Sample) -> Self:
        parts, squares, likelihood = fits.expect(sample)
        honest, noise, sizes = fits.honest, sample.typical_variance, (parts @ sample.count)[..., None]
        has_cluster = 1.0 * (fits.shares[:, :1] > 0)
        # Each centre costs its prior range over its standard error.
        span = (fits.centre - honest.centre) ** 2 + fits.tau2 + noise
        occam = np.log((honest.tau2 + noise) / (sizes[0] + 1))
        occam += has_cluster * np.log((fits.tau2 + noise) / (span * (sizes[1] + 1)))
        plausibility = honest.terms() | {"cluster": has_cluster, "outliers": np.log1p(sizes[2])}
        scores = np.copysign(np.sqrt(squares), honest.place - honest.centre)
        return cls(
            fits, parts, scores, likelihood[:, None] + occam / 2, _lead(parts[0], sample.votes), plausibility
        )

    def log_posterior(self, size: float) -> Floats:
        """A fit whose majority is no majority is ruled out."""
        return (
            tempering(size) * self.evidence
            + linear(prior.PLAUSIBILITY, self.plausibility)
            + log_ndtr(VETO * self.lead)
        )


@dataclass(frozen=True)
class Separation:
    """The terms in the log odds that sources outside a fit's majority are bad. Arrays have a row per fit."""

    cluster: dict[str, Any]  # for the cluster as a whole
    source: dict[str, Any]  # for each bin by itself
    context: dict[str, Any]  # for both
    cluster_counts: Floats  # 0 on a side that is no fault
    source_counts: Floats

    @classmethod
    def of(cls, fits: Candidates, sample: Sample, finding: Finding) -> Self:
        mixtures, noise, x = fits.mixtures, sample.typical_variance, sample.x.clip(-1e9, 1e9)
        honest, mass = mixtures.honest, fits.parts * sample.count
        sizes = mass.sum(axis=2, keepdims=True)
        # The majority on the plain scale, where a skewed one is wider than its tau says.
        weights = mass[0] / (honest.tau2 + sample.variance) + 1e-150
        weights /= weights.sum(axis=1, keepdims=True)
        mean = (weights @ x)[:, None]
        spread2 = np.maximum(np.vecdot(weights, (x - mean) ** 2)[:, None], noise)
        tau2 = np.where(honest.skew == 0, honest.tau2, spread2 - noise)
        # How far the majority departs from its sampling noise: by being wider, narrower, or of another shape.
        usual = np.minimum((np.vecdot(mass[0], fits.scores**2)[:, None] + 10) / (sizes[0] + 10), 1)
        heterogeneity = np.where((honest.skew != 0) | finding.rough, 1, 1 - usual**2 * noise / (tau2 + noise))
        # A large majority that does not is regular in itself.
        irregularity = (1 - finding.regularity) * (1 - (1 - heterogeneity) * sizes[0] / (sizes[0] + 100))
        # A search can set any k sources apart by the root of its dimensions over k.
        by_chance = (finding.searched - 1) / np.maximum(sizes[1:], 1)
        offset, own = mixtures.centre - mean, honest.tau2 + noise
        gap2 = (offset**2 - by_chance[0] * spread2) / (spread2 + mixtures.tau2 + noise)
        # A change of unit makes a cluster that is compact only on the logarithmic scale.
        bent = ratio(np.vecdot(mass[1], honest.place - honest.centre)[:, None], sizes[1])
        width2 = ratio(
            np.vecdot(mass[1], (honest.place - honest.centre - bent) ** 2)[:, None] + own, sizes[1] + 1
        )
        bent2 = (bent**2 - by_chance[0] * own) / (own + np.maximum(width2, own))
        is_bent = (bent2 > gap2) & (bent * honest.skew > 0)
        gap2 = np.where(is_bent, bent2, gap2)
        way = np.where(is_bent, (honest.place - honest.centre) / (bent + 1e-9), (x - mean) / (offset + 1e-9))
        between = np.exp(-np.minimum((way - 0.5) ** 2 * VALLEY**-2 / 2, 50)) @ sample.count
        cluster = {
            "cluster": 1,
            "gap": gap2.clip(0, 1e6) ** 0.25,
            "valley": np.log((between[:, None] + 0.5) / (sizes[1] + 0.5)) * heterogeneity * irregularity,
            "share": sizes[1] / sample.size * irregularity,
        }
        member = ratio(fits.parts[1], fits.parts[1] + fits.parts[2])
        distance2 = np.minimum(fits.scores**2, (x - mean) ** 2 / (tau2 + sample.variance))
        distance2 -= member * by_chance[0] + (1 - member) * by_chance[1]
        source = {"outlier": 1, "member": member, "distance": distance2.clip(0, 1e6) ** 0.25}
        context = {
            "heterogeneity": heterogeneity,
            "regularity": (1 - irregularity) ** 2,
            "searched": (1 - 1 / finding.searched) * irregularity,
            "among": (1 - 1 / finding.among) * irregularity,
            "rough": finding.rough * irregularity,
        }
        return cls(
            cluster,
            source,
            context,
            *(1.0 * ((side > 0) | (not finding.one_sided)) for side in (offset, fits.scores)),
        )


@dataclass(frozen=True)
class Posterior:
    """Arrays have an entry for every source."""

    bad: Floats  # the chance that it is
    scores: Floats  # under the likeliest fit
    cluster: Floats  # its membership of the likeliest cluster, whether bad or not
    clustered: float  # the chance that there is a cluster
    gap: float  # between that one and the majority, in their joint standard deviation
    tied: float  # the chance that it stands apart, but is as large as the majority


def posterior(sample: Sample, finding: Finding, identical: bool) -> Posterior:
    """Each source's chance of being bad, averaged over the candidate fits."""
    fits = candidates(sample, identical)
    logs, terms = fits.log_posterior(sample.size), Separation.of(fits, sample, finding)
    chances, sureness = softmax(logs), erf(np.maximum(fits.lead, 0) / np.sqrt(2))
    apart = expit(linear(prior.BADNESS, terms.cluster | terms.context)) * terms.cluster_counts
    far = expit(linear(prior.BADNESS, terms.source | terms.context)) * terms.source_counts
    _, cluster, outlier = fits.parts
    bad = np.sum(chances * sureness * ((cluster + outlier) * far + cluster * (1 - far) * apart), axis=0)
    has_cluster = fits.plausibility["cluster"] * terms.cluster_counts
    best, clearest = np.argmax(logs), np.argmax(np.where(has_cluster, logs, -np.inf))
    return Posterior(
        *(sample.per_source(row[sample.bin]) for row in (bad, fits.scores[best], cluster[clearest])),
        clustered=float(np.sum(chances * has_cluster)),
        gap=float(terms.cluster["gap"][clearest, 0] ** 2),
        tied=float(np.sum(chances * apart * (1 - sureness))),
    )


def candidates(sample: Sample, identical: bool) -> Candidates:
    """A few steps of EM from every start, and then the likeliest fits are taken to convergence."""
    fits = _climbed(Mixtures.start(sample, _starts(sample), identical), sample, STEPS)
    logs = Candidates.of(fits, sample).log_posterior(sample.size)[:, 0]
    finalists = np.flatnonzero(logs >= np.sort(logs)[-FINALISTS:][0] - 1e-9)
    return Candidates.of(_climbed(fits.take(finalists), sample, MORE_STEPS, logs[finalists]), sample)


def _starts(sample: Sample) -> Floats:
    """Trusted sources may be in any camp, however small, so the majority also starts around them."""
    starts = STARTS[
        (STARTS[:, 3] == 0)
        | ((STARTS[:, 3] - STARTS[:, 2]) * sample.size > 2)
        | (STARTS[:, 3] - STARTS[:, 2] > 0.1)
    ]
    if np.array_equal(sample.votes, sample.count):
        return starts
    rank = sample.votes @ (np.cumsum(sample.count) - sample.count / 2) / sample.votes.sum() / sample.size
    ends = np.clip(rank + np.outer([0.01, 0.1, 0.25], [-1, 1]), 0, 1)
    around = [[low, high, *rest] for low, high in ends for rest in ([0, low], [high, 1])]
    return np.vstack([starts, around])


def _climbed(fits: Mixtures, sample: Sample, steps: int, logs: Floats | None = None) -> Mixtures:
    """EM. Given the fits' log posteriors, it stops once those that matter have settled."""
    first = before = None
    for _ in range(steps):
        parts, squares, likelihood = fits.expect(sample)
        if before is None:
            first = likelihood
        elif logs is not None:
            standing = logs + tempering(sample.size) * (likelihood - first)
            if np.exp((standing - standing.max()) / 2) @ np.abs(likelihood - before) < SETTLED:
                break
        fits, before = fits.maximise(sample, parts, squares), likelihood
    return fits


def _apart(honest: Honest, squares: Floats, sample: Sample) -> Floats:
    """A skewed scale stretches its short side, but no source is farther out than its sampling error says."""
    return np.minimum(squares, (sample.x - honest.centre) ** 2 / sample.variance)


def _lead(member: Floats, votes: Floats) -> Floats:
    """Uncertain membership also blurs the share itself, by Louis's fraction of missing information."""
    total, size, doubt = votes.sum(), member @ votes, (member * (1 - member)) @ votes
    known = np.maximum(1 - ratio(doubt, size * (1 - size / total) + 1), 0)
    return ((size - total / 2) * known / np.sqrt(doubt + 0.01))[:, None]
