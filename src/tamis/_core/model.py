"""Random effects with contamination: who is bad, judged on one statistic. docs/model.md states the model.

A source is honest, or in one normal cluster, or a diffuse outlier. EM fits that mixture from several starts
under each honest law. No fit is chosen: all are averaged by likelihood times prior.
"""

from dataclasses import dataclass
from typing import Self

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
VETO = 4
SETTLED = 0.15
SHARED = ("tightness", "among", "one-sided", "heterogeneity", "regularity", "searched")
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
        shares = np.hstack([high - low, np.maximum(1 - (last - first) - (high - low), OUTLIERS / sample.size)])
        return cls(honest, shares, centre, np.maximum(np.minimum(centre - left, right - centre) ** 2, honest.tau2))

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
                np.maximum(1 - cluster - outliers, 0) * np.exp(np.maximum(self.honest.log_density(squares, variance) - base, -300)),
                cluster / np.sqrt(2 * np.pi * own) * np.exp(np.maximum(((sample.x - self.centre) ** 2 + sample.blur) / (-2 * own) - base, -300)),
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

    parts: Floats
    scores: Floats  # per bin, its distance from the majority in honest deviations
    evidence: Floats  # the log marginal likelihood, by Laplace's method
    lead: Floats  # of the majority over all the rest, in standard errors
    plausibility: dict[str, Floats]
    cluster: dict[str, Floats]
    outlier: dict[str, Floats]
    side: Floats  # 0 where the cluster lies on a side that is no fault

    @classmethod
    def of(cls, fits: Mixtures, sample: Sample, finding: Finding) -> Self:
        parts, squares, likelihood = fits.expect(sample)
        honest, mass, noise = fits.honest, parts * sample.count, sample.typical_variance
        sizes = mass.sum(axis=2, keepdims=True)
        apart = _apart(honest, squares, sample)
        distances = np.sqrt(apart)
        scores = np.copysign(distances, honest.place - honest.centre)

        def in_cluster(values: Floats) -> Floats:
            return ratio(np.vecdot(mass[1], values)[:, None], sizes[1])

        has_cluster, heterogeneity = 1.0 * (fits.shares[:, :1] > 0), honest.tau2 / (honest.tau2 + noise)
        # Each centre costs its prior range over its standard error.
        range2 = (fits.centre - honest.centre) ** 2 + fits.tau2 + noise
        occam = np.log((honest.tau2 + noise) / (sizes[0] + 1))
        occam += has_cluster * np.log((fits.tau2 + noise) / (range2 * (sizes[1] + 1)))
        plausibility = honest.terms(finding.regularity) | {
            "cluster": has_cluster,
            "outliers": np.log1p(sizes[2]),
            "pursued": np.maximum(has_cluster, honest.skew != 0) * min(finding.pursued, sample.size) * tempering(sample.size),
        }
        searched = (1 - 1 / max(finding.dimensions, finding.pursued, 1)) * (1 - finding.regularity)
        shared = {"heterogeneity": heterogeneity, "regularity": finding.regularity, "searched": searched}
        shared |= {"among": (1 - 1 / finding.among) * (1 - finding.regularity), "one-sided": 1.0 * finding.one_sided}
        shared["tightness"] = -np.log(np.clip(ratio(np.vecdot(mass[0], squares)[:, None], sizes[0]), 0.1, 1))
        # A search can set any k sources apart by the root of its dimensions over k.
        by_chance = max(finding.dimensions - 1, finding.pursued - 1, 0) / np.maximum(sizes[1:], 1)
        member = ratio(parts[1], parts[1] + parts[2])
        logs = np.log(np.maximum(apart - member * by_chance[0] - (1 - member) * by_chance[1], 0.01)) / 2
        weights = mass[0] / (honest.tau2 + sample.variance) + 1e-150
        weights /= weights.sum(axis=1, keepdims=True)
        x = np.clip(sample.x, -1e6, 1e6)
        mean = (weights @ x)[:, None]
        spread2 = np.maximum(np.vecdot(weights, (x - mean) ** 2)[:, None], noise)
        pos = (x - mean) / (fits.centre - mean + 1e-9)
        mid = (np.exp(-np.minimum((pos - .5) ** 2 / (2 * .12**2), 50)) @ sample.count)[:, None]
        cluster = {
            "valley": np.log((mid + 0.5) / (sizes[1] + 0.5)),
            "share": sizes[1] / sample.size,
            "gap": np.minimum(np.log(np.maximum((fits.centre - mean) ** 2 - by_chance[0] * spread2, 0) / (spread2 + fits.tau2 + noise) + 0.01) / 2, 4),
            "cluster": 1,
        }
        outlier = {"outlier": 1, "separation": logs, "member": member}
        side = 1.0 * (in_cluster(np.sign(scores)) > 0) if finding.one_sided else np.ones_like(has_cluster)
        evidence = likelihood[:, None] + occam / 2
        return cls(parts, scores, evidence, _lead(parts[0], sample.votes), plausibility, shared | cluster, shared | outlier, side)

    def log_posterior(self, size: float) -> Floats:
        """A fit whose majority is no majority is ruled out."""
        return tempering(size) * self.evidence + linear(prior.PLAUSIBILITY, self.plausibility) + log_ndtr(VETO * self.lead)


@dataclass(frozen=True)
class Posterior:
    """Arrays have an entry for every source."""

    bad: Floats  # the chance that it is
    scores: Floats  # under the likeliest fit
    cluster: Floats  # its membership of the likeliest cluster, whether bad or not
    clustered: float  # the chance that there is a cluster
    separation: float  # of that one, in honest deviations
    tied: float  # the chance that it stands apart, but is as large as the majority


def posterior(sample: Sample, finding: Finding, identical: bool) -> Posterior:
    """Each source's chance of being bad, averaged over the candidate fits."""
    fits = candidates(sample, finding, identical)
    logs = fits.log_posterior(sample.size)
    chances, sureness = softmax(logs), erf(np.maximum(fits.lead, 0) / np.sqrt(2))
    apart = expit(linear(prior.BADNESS, fits.cluster)) * fits.side
    outlying = expit(linear(prior.BADNESS, fits.outlier)) * ((fits.scores > 0) | (not finding.one_sided))
    by_fit = (fits.parts[1] + fits.parts[2]) * outlying + fits.parts[1] * (1 - outlying) * apart
    bad = np.sum(chances * sureness * by_fit, axis=0)
    has_cluster = fits.plausibility["cluster"] * fits.side
    best, clearest = np.argmax(logs), np.argmax(np.where(has_cluster, logs, -np.inf))
    columns = (sample.per_source(row[sample.bin]) for row in (bad, fits.scores[best], fits.parts[1, clearest]))
    separation = float(np.exp(fits.cluster["gap"][clearest, 0]))
    return Posterior(*columns, float(np.sum(chances * has_cluster)), separation, float(np.sum(chances * apart * (1 - sureness))))


def candidates(sample: Sample, finding: Finding, identical: bool) -> Candidates:
    """A few steps of EM from every start, and then the likeliest fits are taken to convergence."""
    fits = _climbed(Mixtures.start(sample, _starts(sample), identical), sample, STEPS)
    logs = Candidates.of(fits, sample, finding).log_posterior(sample.size)[:, 0]
    finalists = np.flatnonzero(logs >= np.sort(logs)[-FINALISTS:][0] - 1e-9)
    return Candidates.of(_climbed(fits.take(finalists), sample, MORE_STEPS, logs[finalists]), sample, finding)


def _starts(sample: Sample) -> Floats:
    """Trusted sources may be in any camp, however small, so the majority also starts around them."""
    starts = STARTS[(STARTS[:, 3] == 0) | ((STARTS[:, 3] - STARTS[:, 2]) * sample.size > 2) | (STARTS[:, 3] - STARTS[:, 2] > 0.1)]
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
