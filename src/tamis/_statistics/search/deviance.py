"""Residuals of shares that stay close to normal for rare categories and for sources that honestly differ."""

import numpy as np
from scipy import sparse
from scipy.special import gammaln, xlogy

from tamis._model.arrays import Floats, row_blocks

SIZE_STEPS = 4  # per doubling, in the table of expected deviances


def deviance_residuals(own: Floats, expected: Floats, noise: Floats, tau2: float) -> Floats:
    """Signed roots of the Dirichlet-multinomial deviance, scaled to a variance of ``noise + tau2``.

    They are written over ``own``, which may be very large.
    """
    parts = np.clip(tau2 / (noise + tau2), 1e-6, 1 - 1e-6)[:, None]  # of the gap that is the source's own
    for rows in row_blocks(*own.shape):
        seen, part, usual = own[rows], parts[rows], expected if len(expected) == 1 else expected[rows]
        gap = seen - usual
        shrunk = np.log(usual + part * gap)
        deviance = (np.log(seen + 1e-300) - shrunk) * seen * (2 / (1 - part))
        deviance += (np.log(usual) - shrunk) * usual * (2 / part)
        np.copysign(np.sqrt(np.maximum(deviance, 0)), gap, out=seen)
    return own


def expected_deviance(chances: Floats, strata: Floats | sparse.csr_array, rows: Floats) -> Floats:
    """Per source, the mean deviance of so many honest rows, which nears the degrees of freedom from below.

    ``chances`` has a row per stratum, and ``strata`` gives each source's mix of them.
    """
    steps, step = np.unique(np.rint(SIZE_STEPS * np.log2(rows)), return_inverse=True)
    logs = np.log(chances)
    table = np.array([np.interp(logs + s * np.log(2) / SIZE_STEPS, *_POISSON).sum(axis=1) for s in steps])
    entries = sparse.coo_array(strata)
    total = np.bincount(entries.row, entries.data * table[step[entries.row], entries.col], len(rows))
    return total * (1 - 1 / chances.shape[1])


def _poisson_deviance() -> tuple[Floats, Floats]:
    """The mean deviance of a Poisson count, against the log of its mean."""
    means, counts = np.geomspace(1e-6, 100, 120)[:, None], np.arange(200)
    chances = np.exp(counts * np.log(means) - means - gammaln(counts + 1))
    return np.log(means[:, 0]), 2 * np.sum(chances * xlogy(counts, counts / means), axis=1)


_POISSON = _poisson_deviance()
