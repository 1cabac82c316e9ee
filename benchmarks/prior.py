"""Fits the model's prior, and writes it into the package: `python -m benchmarks.prior [rounds]`.

EM's fits do not depend on the prior. So each round runs the filter once on every case, records what each
candidate fit would remove, and then searches the prior on those records alone. The next round records again,
since a new prior leads the filter along other directions.
"""

import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
from scipy.optimize import minimize
from scipy.special import erf, expit, log_ndtr, softmax

from benchmarks.cases import cases
from tamis._core import model, prior
from tamis._core.honest import tempering

CAUTION = 0.05
RIDGE = 3e-5  # keeps the curves gentle, so that trust moves smoothly with the data
# What reason requires of a weight, whatever the cases: far enough is always bad, and skew is never a bonus.
LIMITS = {"separation": (3, np.inf), "clarity": (0, np.inf), "pursued": (-np.inf, 0)} | dict.fromkeys(
    [name for name in prior.PLAUSIBILITY if "skew" in name] + ["tightness", "among", "searched"], (-np.inf, 0)
)
NAMES = [*prior.PLAUSIBILITY], [*prior.BADNESS]


def record(case):
    """For each statistic that the model judged: a key for its round, and an array of fits by quantities."""
    looks, original = [], model.candidates

    def spy(sample, finding, identical):
        fits = original(sample, finding, identical)
        if not finding.is_mark:
            looks.append((round(sample.size, 3), _summary(fits, sample, finding, case.bad)))
        return fits

    with mock.patch.object(model, "candidates", spy):
        case.fit()
    return case.harm, case.miss, looks


def _summary(fits, sample, finding, bad):
    present = sample.count / np.bincount(sample.bin)
    counted = (fits.scores > 0) | (not finding.one_sided)
    ones, removed = np.ones_like(fits.lead), []
    for side in (~bad, bad):
        share = present * np.bincount(sample.bin, side[sample.known]) / max(side.sum(), 1)
        share = share * erf(np.maximum(fits.lead, 0) / np.sqrt(2))
        outliers = fits.parts[2] * counted * share
        mass = outliers.sum(axis=1, keepdims=True)
        logs = np.sum(outliers * np.minimum(fits.outlier["separation"], 4), axis=1, keepdims=True)
        removed += [fits.side * np.sum(fits.parts[1] * share, axis=1, keepdims=True), mass, logs / (mass + 1e-12)]
    fixed = tempering(sample.size) * fits.evidence + log_ndtr(model.VETO * fits.lead)
    terms = [fits.plausibility[name] * ones for name in NAMES[0]]
    terms += [fits.cluster.get(name, 0) * ones for name in NAMES[1]]
    table = np.hstack([fixed - fixed.max(), *removed, *terms])[: model.FINALISTS]
    table = np.pad(table, [(0, model.FINALISTS - len(table)), (0, 0)], mode="edge")
    return table.astype(np.float32)


class Objective:
    """Honest trust lost plus bad trust left, each by its case's weight."""

    def __init__(self, records):
        keys = [(i, size) for i, (*_, looks) in enumerate(records) for size, _ in looks]
        self.rounds = np.flatnonzero([a != b for a, b in zip(keys, [None, *keys], strict=False)])
        self.case = np.array([case for case, _ in keys])[self.rounds]
        self.round = np.searchsorted(self.rounds, np.arange(len(keys)), side="right") - 1
        self.harm, self.miss = np.array([weights for *weights, _ in records]).T
        table = np.array([look for *_, looks in records for _, look in looks])
        self.fixed, *self.removed = np.ascontiguousarray(np.moveaxis(table[..., :7], -1, 0))
        self.plausibility, self.badness = map(np.ascontiguousarray, np.split(table[..., 7:], [len(NAMES[0])], axis=-1))

    def __call__(self, weights):
        """The loss and its gradient."""
        first, second = np.split(weights.astype(np.float32), [len(NAMES[0])])
        shared, (outlier, separation) = np.isin(NAMES[1], model.SHARED), map(NAMES[1].index, ["outlier", "separation"])
        chances = softmax(self.fixed + self.plausibility @ first, axis=1)
        odds, base = self.badness @ second, second[outlier] + self.badness @ (second * shared)
        loss, slopes = self.miss.sum(), np.zeros((4, *chances.shape), np.float32)
        for (cluster, outliers, logs), costs, caution in [(self.removed[:3], self.harm, CAUTION), (self.removed[3:], -self.miss, 0)]:
            (apart, apart_slope), (out, out_slope) = (_cost(x, caution) for x in (odds, base + second[separation] * logs))
            by_fit = apart * cluster + out * outliers
            by_look = np.sum(chances * by_fit, axis=1, dtype=float)
            # Looks within a round see the same sources, so the one that removes most counts.
            by_round = np.maximum.reduceat(by_look, self.rounds)
            lost = np.bincount(self.case, by_round, len(costs))
            loss += costs @ np.minimum(lost, 1)
            pull = ((costs * (lost < 1))[self.case][self.round] * (by_look == by_round[self.round]))[:, None] * chances
            slopes += pull * [by_fit - by_look[:, None], apart_slope * cluster, out_slope * outliers, out_slope * outliers * logs]
        plausibility, badness = np.tensordot(slopes[0], self.plausibility), np.tensordot(slopes[1], self.badness)
        badness += shared * np.tensordot(slopes[2], self.badness)
        badness[[outlier, separation]] += slopes[2:].sum(axis=(1, 2))
        total = self.miss.sum()
        return loss / total + RIDGE * weights @ weights, np.r_[plausibility, badness] / total + 2 * RIDGE * weights


def _cost(odds, caution):
    """Of removing a source at these log odds, and its slope. Being sure of a wrong removal costs more."""
    chance = expit(odds)
    return chance + caution * np.logaddexp(0, odds), chance * (1 - chance + caution)


def records_of(every):
    with ProcessPoolExecutor() as pool:
        return list(pool.map(record, every, chunksize=8))


def refit(records):
    objective = Objective(records)
    start = np.array([*prior.PLAUSIBILITY.values(), *prior.BADNESS.values()])
    # The records hold only near the prior that made them.
    limits = [LIMITS.get(name, (-np.inf, np.inf)) for name in [*NAMES[0], *NAMES[1]]]
    bounds = np.clip(start[:, None] + [-3, 3], *np.transpose(limits)[..., None])
    best = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 80})
    print(f"loss {objective(start)[0]:.4f} to {best.fun:.4f}", file=sys.stderr)
    weights = iter(best.x.round(1).tolist())
    for table in (prior.PLAUSIBILITY, prior.BADNESS):
        table.update({name: next(weights) for name in table})


def write():
    path, weights = Path(prior.__file__), iter([*prior.PLAUSIBILITY.values(), *prior.BADNESS.values()])
    path.write_text(re.sub(r'(?<=": )-?[\d.]+', lambda _: f"{next(weights):z}", path.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    every = list(cases())
    for _ in range(int(sys.argv[1]) if sys.argv[1:] else 2):
        refit(records_of(every))
        write()
