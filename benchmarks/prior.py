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

RIDGE = 2e-4  # keeps the curves gentle, so that trust moves smoothly with the data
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
    fixed = tempering(sample.size) * fits.evidence + log_ndtr(fits.lead)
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
        self.harm, self.miss = np.array([weights for *weights, _ in records]).T
        table = np.array([look for *_, looks in records for _, look in looks])
        self.fixed, *self.removed = np.ascontiguousarray(np.moveaxis(table[..., :7], -1, 0))
        self.plausibility, self.badness = map(np.ascontiguousarray, np.split(table[..., 7:], [len(NAMES[0])], axis=-1))

    def __call__(self, weights):
        first, second = np.split(weights.astype(np.float32), [len(NAMES[0])])
        named = dict(zip(NAMES[1], second, strict=True))
        chances, apart = softmax(self.fixed + self.plausibility @ first, axis=1), expit(self.badness @ second)
        shared = named["outlier"] + self.badness @ (second * np.isin(NAMES[1], model.SHARED))
        lost = []
        for cluster, outliers, separation in (self.removed[:3], self.removed[3:]):
            by_fit = apart * cluster + expit(shared + named["separation"] * separation) * outliers
            by_look = np.sum(chances * by_fit, axis=1, dtype=float)
            # Looks within a round see the same sources, so the one that removes most counts.
            by_round = np.maximum.reduceat(by_look, self.rounds)
            lost.append(np.minimum(np.bincount(self.case, by_round, len(self.harm)), 1))
        return (self.harm @ lost[0] + self.miss @ (1 - lost[1])) / self.miss.sum() + RIDGE * weights @ weights / 10


def refit(every):
    with ProcessPoolExecutor() as pool:
        objective = Objective(list(pool.map(record, every, chunksize=8)))
    start = np.array([*prior.PLAUSIBILITY.values(), *prior.BADNESS.values()])
    options = {"maxiter": 30, "eps": 1e-2}
    bounds = [(weight - 3, weight + 3) for weight in start]  # the records hold only near the prior that made them
    best = minimize(objective, start, method="L-BFGS-B", bounds=bounds, options=options)
    print(f"loss {objective(start):.4f} to {best.fun:.4f}", file=sys.stderr)
    weights = iter(best.x.round(1).tolist())
    for table in (prior.PLAUSIBILITY, prior.BADNESS):
        table.update({name: next(weights) for name in table})


def write():
    path, weights = Path(prior.__file__), iter([*prior.PLAUSIBILITY.values(), *prior.BADNESS.values()])
    path.write_text(re.sub(r'(?<=": )-?[\d.]+', lambda _: f"{next(weights):z}", path.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    every = list(cases())
    for _ in range(int(sys.argv[1]) if sys.argv[1:] else 2):
        refit(every)
        write()
