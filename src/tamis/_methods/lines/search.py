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
        grown = _split(design, camps, min_share)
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
    camps = merged(design, camps, partial(needless, price=price(design)))
    member, _ = posterior(evidence(design, camps), camps.shares)
    camps, likelihood = settle(design, with_best_tail(design, camps, member), TRIAL_ROUNDS)
    return camps, likelihood - len(camps) * price(design)


def _pruned(design: Design, camps: Camps) -> Camps:
    """Drops the least needed line, while the others explain its sources nearly as well."""
    logs = evidence(design, camps)
    while len(camps) > 1:
        member, _ = posterior(logs, camps.shares)
        least = int(np.argmin(_losses(logs, member, camps.shares)))
        rest = np.delete(np.arange(len(camps) + 1), least)
        heirs = member[:, least] @ posterior(logs[:, rest], camps.shares[rest])[0]
        shares = camps.shares[rest] + camps.shares[least] * heirs / heirs.sum()
        loss = posterior(logs, camps.shares)[1] - posterior(logs[:, rest], shares)[1]
        if loss > price(design):
            break
        camps, logs = replace(camps.keep(rest[:-1]), shares=shares), logs[:, rest]
    return camps


def _losses(logs: Floats, member: Floats, shares: Floats) -> Floats:
    """About how much log likelihood would go with each line."""
    joint = logs + np.log(shares)
    runner_up, best = np.partition(joint, -2, axis=1)[:, -2:].T
    return np.bincount(member.argmax(axis=1), best - runner_up, len(shares))[:-1].astype(np.float64)


def _split(design: Design, camps: Camps, min_share: float) -> Camps:
    """Tries two lines in place of each camp large enough to hide one, and a new line among the strays."""
    logs = evidence(design, camps)
    camp_of = posterior(logs, camps.shares)[0].argmax(axis=1)
    kept = [(camps.lines[[k]], camps.scales[[k]], camps.shares[[k]]) for k in range(len(camps))]
    kept.append((camps.lines[:0], camps.scales[:0], camps.shares[:0]))
    for k in np.flatnonzero(np.bincount(camp_of) >= max(min_share / 2 * design.n_sources, 2)):
        part = design.only(camp_of == k)
        stray = k == len(camps)
        line = clipped_line(part) if stray else camps.lines[k]
        halves, excess = _halves(part, line, camps)
        if excess <= EXCESS and not stray:
            continue
        halves, after = settle(part, halves, TRIAL_ROUNDS)
        before = logs[camp_of == k, k].sum() if stray else settle(part, camps.keep(np.array([k])), 5)[1]
        if after > before + price(design):
            kept[k] = halves.lines, halves.scales, camps.shares[k] * halves.shares[:-1]
    lines, scales, shares = (np.concatenate(column) for column in zip(*kept, strict=True))
    shares = np.append(shares, camps.shares[-1])
    return replace(camps, lines=lines, scales=scales, shares=shares / shares.sum())


def _halves(part: Design, line: Floats, camps: Camps) -> tuple[Camps, float]:
    residuals = part.residuals(line)
    scale = noise_level(part, residuals)
    direction, excess = disagreement(part, clipped(part, residuals))
    lines = line + np.outer([-scale / 2, scale / 2], direction)
    return replace(camps, lines=lines, scales=np.full(2, scale), shares=np.full(3, 1 / 3)), excess
