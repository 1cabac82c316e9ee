"""Fits the model's prior, and writes it into the package: `python -m benchmarks.prior [rounds]`.

EM's fits do not depend on the prior. So each round runs the filter once on every case, and then searches the
prior on the records alone. The next round records again, since a new prior leads the filter along other
directions.
"""

import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from benchmarks import tails
from benchmarks.cases import MOST_ROWS, public
from benchmarks.real import public_fits
from benchmarks.replay import NAMES, Replay, record
from benchmarks.simulated import FAMILIES
from tamis._model import prior

RIDGE = 1.5e-5  # keeps the curves gentle, so that trust moves smoothly with the data
# What reason requires of a weight, whatever the cases: far enough is always bad, and skew is no bonus, but
# plausible enough to leave the doubt that widens an interval. A cluster on both sides can mimic heavy tails,
# so it is no likelier than they are.
LIMITS = {
    "distance": (3, np.inf),
    "skewed": (-7.5, 0),
    "skewed alone": (-np.inf, 0),
    "both sides": (-np.inf, -6),
}


def cases():
    """Two thirds of the public tables, attacks planted in them, and simulations."""
    rng = np.random.default_rng(0)
    for question, values, sources, held_out in public_fits():
        if not held_out and len(values) <= MOST_ROWS:
            yield from public(question, values, sources, rng)
    for family in FAMILIES.values():
        yield from family(rng)


def current():
    return np.array([*prior.PLAUSIBILITY.values(), *prior.BADNESS.values()])


def refitted(replay, harm, miss):
    """The weights that minimise honest trust lost plus bad trust left, each by its case's cost."""
    costs = np.array([harm, -miss]) / miss.sum()

    def loss(weights):
        shares, gradient = replay.removed(weights, costs)
        return 1 + np.sum(costs * shares) + RIDGE * weights @ weights, gradient + 2 * RIDGE * weights

    # The records hold only near the prior that made them.
    limits = np.transpose([LIMITS.get(name, (-np.inf, np.inf)) for _, name in NAMES])
    bounds = np.clip(current()[:, None] + [-4, 4], *limits[..., None])
    best = minimize(loss, current(), jac=True, bounds=bounds, options={"maxfun": 150, "maxcor": 30})
    print(f"loss {loss(current())[0]:.4f} to {best.fun:.4f}", file=sys.stderr)
    return best.x.round(1)


def write(weights, *tables):
    """Sets these tables to the weights, in the running package and in its source."""
    names = [(table, name) for table in tables for name in table]
    for (table, name), weight in zip(names, weights.tolist(), strict=True):
        table[name] = weight
    path, every = Path(prior.__file__), iter([*current(), *prior.TAILS.values()])
    text = re.sub(r'(?<=": )-?[\d.]+', lambda _: f"{next(every):z}", path.read_text("utf-8"))
    path.write_text(text, "utf-8")


if __name__ == "__main__":
    every = list(cases())
    costs = np.array([(case.harm, case.miss) for case in every]).T
    for _ in range(int(sys.argv[1]) if sys.argv[1:] else 2):
        with ProcessPoolExecutor() as pool:
            records = list(pool.map(record, every, chunksize=8))
        write(refitted(Replay(records), *costs), prior.PLAUSIBILITY, prior.BADNESS)
    write(tails.refitted(), prior.TAILS)
