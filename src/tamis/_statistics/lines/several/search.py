"""How many lines there are: dropping, splitting and merging them around the likelihood stage."""

from dataclasses import replace
from functools import partial
from operator import itemgetter

import numpy as np

from tamis._model.arrays import Floats
from tamis._statistics.lines.design import Design
from tamis._statistics.lines.gradients import OVERDISPERSED, clipped, clipped_line, disagreement, noise_level
from tamis._statistics.lines.several.likelihood import (
    TRIAL_ROUNDS,
    LineMixture,
    chances,
    evidence,
    log_likelihood,
    nearest,
    penalty,
    posterior,
    settle,
    with_best_tail,
)
from tamis._statistics.lines.several.merging import merged, needless, one_cloud
from tamis._statistics.search.whitening import gram

# Each pass can double the number of lines.
MAX_PASSES = 5
# Multiplications in one round of a trial, up to which it costs little more than the calls themselves.
CHEAP_TRIAL = 1e5
# What a sample must leave a line of the least share: sources, and rows for each coefficient.
SAMPLED_SOURCES, SAMPLED_ROWS = 100, 100


def search(design: Design, start: LineMixture, min_share: float, identical: bool) -> LineMixture:
    """Splits lines for as long as that brings distinct ones that are worth their penalty.

    Unless sources are ``identical``, slices of one cloud fit better and better, but count as one line.
    """

    def distinct(mixture: LineMixture) -> LineMixture:
        return mixture if identical else merged(design, mixture, one_cloud)

    mixture, worth = _tidy(design, _rehearsed(design, start, min_share))
    lines = distinct(mixture)
    for _ in range(MAX_PASSES):
        grown = _adopt(design, _split(design, mixture, min_share), min_share)
        if len(grown) == len(mixture):
            break
        grown, new_worth = _tidy(design, grown)
        if new_worth < worth + penalty(design):
            break
        n_before = len(lines)
        mixture, worth, lines = grown, new_worth, distinct(grown)
        if len(lines) <= n_before:
            break
    return mixture if len(lines) == len(mixture) else settle(design, lines)[0]


def _rehearsed(design: Design, start: LineMixture, min_share: float) -> LineMixture:
    """On a large table, a sample does the slow first rounds. Lines that it blends are split later."""
    spare_rows = np.maximum(design.sizes - 1, 0).sum()  # a source's first row is spent on choosing its line
    step = int(
        min_share * min(design.n_sources / SAMPLED_SOURCES, spare_rows / (SAMPLED_ROWS * design.width))
    )
    if step < 3:
        return start
    return _tidy(design.only(np.argsort(design.ranked()) % step == step // 2), start)[0]


def _tidy(design: Design, mixture: LineMixture) -> tuple[LineMixture, float]:
    """Settled lines without the needless ones, and their log likelihood less their penalty."""
    mixture = _pruned(design, settle(design, mixture)[0])
    mixture = merged(design, mixture, partial(needless, cost=penalty(design)))
    mixture, likelihood = settle(design, with_best_tail(design, mixture), TRIAL_ROUNDS)
    return mixture, likelihood - len(mixture) * penalty(design)


def _pruned(design: Design, mixture: LineMixture) -> LineMixture:
    """Drops the least needed line, while the others explain its sources nearly as well."""
    logs = evidence(design, mixture)
    member, likelihood = posterior(logs, mixture.shares)
    while len(mixture) > 1:
        least = int(np.argmin(_losses(logs, member, mixture.shares)))
        rest = np.delete(np.arange(len(mixture) + 1), least)
        logs = logs[:, rest]
        heirs = member[:, least] @ posterior(logs, mixture.shares[rest])[0]
        shares = mixture.shares[rest] + mixture.shares[least] * heirs / heirs.sum()
        before, (member, likelihood) = likelihood, posterior(logs, shares)
        if before - likelihood > penalty(design):
            break
        mixture = replace(mixture.keep(rest[:-1]), shares=shares)
    return mixture


def _losses(logs: Floats, member: Floats, shares: Floats) -> Floats:
    """About how much log likelihood would go with each line."""
    joint = logs + np.log(shares)
    runner_up, best = np.partition(joint, -2, axis=1)[:, -2:].T
    return np.bincount(member.argmax(axis=1), best - runner_up, len(shares))[:-1].astype(np.float64)


def _split(design: Design, mixture: LineMixture, min_share: float) -> LineMixture:
    """Tries two lines in place of each whose sources are enough to hide another."""
    line_of = chances(design, mixture).argmax(axis=1)
    sizes = np.bincount(line_of, minlength=len(mixture))[: len(mixture)]
    for k in np.flatnonzero(sizes >= max(min_share / 2 * design.n_sources, 2))[::-1]:
        part = design.only(line_of == k)
        if pair := _better_pair(part, mixture.keep(np.array([k])), penalty(design)):
            grown = mixture.plus(pair, mixture.shares[k])
            mixture = grown.keep(np.delete(np.arange(len(grown)), k))
    return mixture


def _better_pair(part: Design, one: LineMixture, cost: float) -> LineMixture | None:
    """Two lines that are worth more than this one to its sources, if any are found."""
    halves, dispersion = _halves(part, one.lines[0], one)
    # Sources of a row or two show no disagreement, so cheap trials are made without waiting for any.
    if len(part.target) * part.width**2 <= CHEAP_TRIAL:
        starts = [halves, replace(halves, lines=_ends(part))]
    elif dispersion > OVERDISPERSED:
        starts = [halves]
    else:
        return None
    pair, likelihood = max((settle(part, start, TRIAL_ROUNDS) for start in starts), key=itemgetter(1))
    return pair if likelihood > settle(part, one, TRIAL_ROUNDS)[1] + cost else None


def _ends(part: Design) -> Floats:
    """A line for each end of the inputs' longest axis, as one line may bridge two groups that lie apart."""
    centred = part.inputs - np.average(part.inputs, axis=0, weights=part.repeats)
    along = centred @ np.linalg.eigh(gram(centred, part.repeats))[1][:, -1]
    return np.array([part.least_squares(1.0 * (side * along >= 0)) for side in (-1, 1)])


def _adopt(design: Design, mixture: LineMixture, min_share: float) -> LineMixture:
    """Tries new lines for the worst-fitted sources, who may be scattered over all lines."""
    misfit = (design.totals(nearest(design, mixture)[1]) - design.sizes) / np.sqrt(design.sizes)
    part = design.only(misfit >= np.quantile(misfit, 1 - min_share))
    halves, _ = _halves(part, clipped_line(part), mixture)
    grown = mixture.plus(settle(part, halves, TRIAL_ROUNDS)[0], min_share)
    # The bar is low, since most of a scattered group lies outside the part. The full fit judges afterwards.
    return grown if log_likelihood(part, grown) > log_likelihood(part, mixture) else mixture


def _halves(part: Design, line: Floats, mixture: LineMixture) -> tuple[LineMixture, float]:
    residuals = part.residuals(line)
    scale = noise_level(part, residuals)
    direction, dispersion = disagreement(part, clipped(part, residuals))
    lines = line + np.outer([-scale / 2, scale / 2], direction)
    return replace(mixture, lines=lines, scales=np.full(2, scale), shares=np.full(3, 1 / 3)), dispersion
