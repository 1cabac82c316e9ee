"""How many lines there are: dropping, splitting and merging camps around the likelihood stage."""

from dataclasses import replace
from functools import partial

import numpy as np

from tamis._core.arrays import Floats
from tamis._methods.lines.design import Design
from tamis._methods.lines.gradients import EXCESS, clipped, clipped_line, disagreement, noise_level
from tamis._methods.lines.likelihood import (
    TRIAL_ROUNDS,
    Camps,
    evidence,
    nearest,
    posterior,
    price,
    settle,
    with_best_tail,
)
from tamis._methods.lines.merging import merged, needless, one_cloud

# Each pass can double the number of lines.
MAX_PASSES = 5


def search(design: Design, start: Camps, min_share: float, identical: bool) -> Camps:
    """Splits camps for as long as that brings distinct lines that are worth their price.

    Unless sources are ``identical``, slices of one cloud fit better and better, but count as one line.
    """

    def distinct(camps: Camps) -> Camps:
        return camps if identical else merged(design, camps, one_cloud)

    camps, worth = _tidy(design, start)
    lines = distinct(camps)
    for _ in range(MAX_PASSES):
        grown = _adopt(design, _split(design, camps, min_share), min_share)
        if len(grown) == len(camps):
            break
        grown, new_worth = _tidy(design, grown)
        if new_worth < worth + price(design):
            break
        camps, worth, before, lines = grown, new_worth, lines, distinct(grown)
        if len(lines) <= len(before):
            break
    return camps if len(lines) == len(camps) else settle(design, lines)[0]


def _tidy(design: Design, camps: Camps) -> tuple[Camps, float]:
    """Settled camps without the needless ones, and their log likelihood less their price."""
    camps = _pruned(design, settle(design, camps)[0])
    camps = merged(design, camps, partial(needless, cost=price(design)))
    member, _ = posterior(evidence(design, camps), camps.shares)
    camps, likelihood = settle(design, with_best_tail(design, camps, member), TRIAL_ROUNDS)
    return camps, likelihood - len(camps) * price(design)


def _pruned(design: Design, camps: Camps) -> Camps:
    """Drops the least needed line, while the others explain its sources nearly as well."""
    logs = evidence(design, camps)
    member, likelihood = posterior(logs, camps.shares)
    while len(camps) > 1:
        least = int(np.argmin(_losses(logs, member, camps.shares)))
        rest = np.delete(np.arange(len(camps) + 1), least)
        logs = logs[:, rest]
        heirs = member[:, least] @ posterior(logs, camps.shares[rest])[0]
        shares = camps.shares[rest] + camps.shares[least] * heirs / heirs.sum()
        before, (member, likelihood) = likelihood, posterior(logs, shares)
        if before - likelihood > price(design):
            break
        camps = replace(camps.keep(rest[:-1]), shares=shares)
    return camps


def _losses(logs: Floats, member: Floats, shares: Floats) -> Floats:
    """About how much log likelihood would go with each line."""
    joint = logs + np.log(shares)
    runner_up, best = np.partition(joint, -2, axis=1)[:, -2:].T
    return np.bincount(member.argmax(axis=1), best - runner_up, len(shares))[:-1].astype(np.float64)


def _split(design: Design, camps: Camps, min_share: float) -> Camps:
    """Tries two lines in place of each camp that is large enough to hide one."""
    camp_of = posterior(evidence(design, camps), camps.shares)[0].argmax(axis=1)
    sizes = np.bincount(camp_of, minlength=len(camps))[: len(camps)]
    for k in np.flatnonzero(sizes >= max(min_share / 2 * design.n_sources, 2))[::-1]:
        part = design.only(camp_of == k)
        halves, excess = _halves(part, camps.lines[k], camps)
        if excess > EXCESS:
            halves, after = settle(part, halves, TRIAL_ROUNDS)
            if after > settle(part, camps.keep(np.array([k])), TRIAL_ROUNDS)[1] + price(design):
                camps = camps.plus(halves, camps.shares[k]).keep(np.delete(np.arange(len(camps) + 2), k))
    return camps


def _adopt(design: Design, camps: Camps, min_share: float) -> Camps:
    """Tries new lines for the worst-fitted sources, who may be scattered over all camps."""
    excess = (design.totals(nearest(design, camps)[1]) - design.sizes) / np.sqrt(design.sizes)
    part = design.only(excess >= np.quantile(excess, 1 - min_share))
    grown = camps.plus(settle(part, _halves(part, clipped_line(part), camps)[0], TRIAL_ROUNDS)[0], min_share)
    before, after = (posterior(evidence(part, option), option.shares)[1] for option in (camps, grown))
    # The bar is low, since most of a scattered camp lies outside the part. The full fit judges afterwards.
    return grown if after > before else camps


def _halves(part: Design, line: Floats, camps: Camps) -> tuple[Camps, float]:
    residuals = part.residuals(line)
    scale = noise_level(part, residuals)
    direction, excess = disagreement(part, clipped(part, residuals))
    lines = line + np.outer([-scale / 2, scale / 2], direction)
    return replace(camps, lines=lines, scales=np.full(2, scale), shares=np.full(3, 1 / 3)), excess
