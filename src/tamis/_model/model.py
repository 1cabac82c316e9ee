"""Random effects with contamination: who is bad, judged on one statistic. docs/filter.md states it in full.

A source's statistic x, of sampling variance v, comes from one of three parts:

    the majority   g(x) ~ Student(centre, tau2 + v), for a plain or shifted-log scale g     (`honest`)
    a cluster      h(x) ~ Normal(centre', tau2' + v), for a scale h that is logarithmic far out  (`mixture`)
                   on one side of the median, or mirrored on both
    the outliers   log-Cauchy tails, with no mass near the majority

The majority is good. A source outside it is bad if it is far out, or if its cluster stands apart. Both
chances are logistic in a few terms (`terms`), with weights that are fitted to real tables (`prior`).
Many such mixtures are fitted, and none is chosen: they are averaged by likelihood times prior.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from tamis._model import prior
from tamis._model.arrays import Floats
from tamis._model.mixture import Candidates, candidates
from tamis._model.sample import Sample
from tamis._model.statistic import Statistic
from tamis._model.terms import Separation, plausibility


@dataclass(frozen=True)
class Posterior:
    """Arrays have an entry for every source."""

    bad: Floats  # the chance that it is
    scores: Floats  # its signed distance from the majority, under the likeliest fit
    cluster: Floats  # its membership of the likeliest cluster, whether bad or not
    clustered: float  # the chance that there is a cluster
    gap: float  # between that one and the majority
    tied: float  # the chance that it stands apart, but is as large as the majority
    is_overdispersed: bool = True  # whether the sources vary more than sampling and the search explain


def posterior(sample: Sample, statistic: Statistic, identical: bool) -> Posterior:
    """Each source's chance of being bad. ``identical`` says that good ones differ by sampling alone."""

    def log_prior(fits: Candidates) -> Floats:
        return prior.weigh(prior.PLAUSIBILITY, plausibility(fits, sample, statistic))

    fits = candidates(sample, identical, log_prior)
    terms = Separation.of(fits, sample, statistic)
    log_posterior = fits.evidence + log_prior(fits)
    chances = softmax(log_posterior)
    apart = expit(prior.weigh(prior.BADNESS, terms.cluster | terms.context)) * terms.cluster_counts
    far = expit(prior.weigh(prior.BADNESS, terms.source | terms.context)) * terms.source_counts
    _, cluster, outlier = fits.parts
    bad_by_fit = fits.sureness[0] * cluster * (far + (1 - far) * apart) + fits.sureness[1] * outlier * far
    bad = np.minimum(np.sum(chances * bad_by_fit, axis=0), 1)  # rounding can pass it

    has_cluster = fits.mixtures.has_cluster * terms.cluster_counts
    best, clearest = np.argmax(chances), np.argmax(np.where(has_cluster, log_posterior, -np.inf))
    # Only one side of the majority can give a direction, or be its rival.
    is_single, above = fits.mixtures.sides == 1, sample.x > 0
    side = is_single[clearest] | (above == (sample.count @ (cluster[clearest] * np.sign(sample.x)) > 0))
    return Posterior(
        bad=sample.per_source(bad[sample.bin]),
        scores=sample.per_source(fits.scores[best, sample.bin]),
        cluster=sample.per_source((side * cluster[clearest])[sample.bin]),
        clustered=float(np.sum(chances * has_cluster)),
        gap=float(np.expm1(terms.cluster["gap"][clearest, 0])),
        tied=float(np.sum(chances * apart * is_single * (1 - fits.sureness[0]))),
    )
