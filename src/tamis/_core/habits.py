"""Honest sources with strong habits, such as people who are nearly always in a union or nearly never.

Their shares pile up at the ends, and look like camps along any line. One Dirichlet law can explain that.
"""

import numpy as np
from scipy.special import gammaln

from tamis._core.arrays import Floats
from tamis._core.camps import STRONG

CONCENTRATIONS = np.geomspace(0.05, 1e4, 24)[:, None, None]  # from one value a source, to no habits at all
HABITUAL = 10  # a concentration under which sources plainly pile up at the ends
FEWEST = 20  # sources; with fewer, two clear camps fit one such law nearly as well
MOST_ENTRIES = 20_000  # of counts; so much real data refutes any one law, and the test would be slow
STEPS = 6  # of EM, from a division that is already close


def are_habits(counts: Floats, trust: Floats, outside: Floats) -> bool:
    """Whether one Dirichlet law explains the sources about as well as one for each side of this division."""
    if trust.sum() < FEWEST:
        return False
    single, concentration = _best_law(counts, trust)
    if concentration > HABITUAL:
        return False
    for _ in range(STEPS):
        sides = trust * np.array([outside, 1 - outside]) + 1e-12
        logs = [_best_law(counts, side)[0] + np.log(side.sum() / trust.sum()) for side in sides]
        both = np.logaddexp(*logs)
        outside = np.exp(logs[0] - both)
    n_parameters = counts.shape[1] + 1
    return bool(2 * trust @ (both - single) < STRONG + 2 * n_parameters)


def _best_law(counts: Floats, weights: Floats) -> tuple[Floats, float]:
    """Each source's log-likelihood under the law that suits these best, and that law's concentration."""
    n_rows = counts.sum(axis=1)
    mean = np.average(counts / np.maximum(n_rows, 1)[:, None], axis=0, weights=weights) + 1e-6
    prior = CONCENTRATIONS * mean / mean.sum()
    total = CONCENTRATIONS[..., 0]
    logs = np.sum(gammaln(counts + prior) - gammaln(prior), axis=2) - gammaln(n_rows + total) + gammaln(total)
    best = np.argmax(logs @ weights)
    return logs[best], float(total[best, 0])
