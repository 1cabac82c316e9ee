"""How far each source moves the coefficients of a logistic model."""

import numpy as np

from tamis._core.arrays import Floats, Ints, ratio, row_blocks
from tamis._core.cells import membership
from tamis._core.whitening import whitener


def logistic_influence(
    X: Floats,
    residuals: Floats,
    chances: Floats,
    weights: Floats,
    penalty: Floats,
    source: Ints,
    n_sources: int,
) -> Floats:
    """Sources by coefficients: one Newton step along each source's gradient, per unit of its weight.

    ``X`` ends in the intercept's column, ``chances`` and ``residuals`` have a column for each row of
    coefficients, ``weights`` are the rows' in the fit, and ``penalty`` is the curvature that the penalty adds
    for each column.
    """
    k, d = chances.shape[1], X.shape[1]
    hessian = np.zeros((k, d, k, d))
    for a, b in zip(*np.triu_indices(k), strict=True):
        curvature = weights * chances[:, a] * ((a == b) - chances[:, b])
        blocks = ((X[rows].T * curvature[rows]) @ X[rows] for rows in row_blocks(*X.shape))
        hessian[a, :, b] = hessian[b, :, a] = sum(blocks)
    hessian = hessian.reshape(k * d, -1) + np.diag(np.tile(penalty, k))
    sums = np.hstack([membership(source, n_sources, weights * r) @ X for r in residuals.T])
    share = np.bincount(source, weights, n_sources)[:, None] / weights.sum()
    white = whitener(hessian)
    influence = (ratio(sums - share * sums.sum(axis=0), share) @ white @ white.T).reshape(-1, k, d)
    # Adding one vector to every class changes no prediction; scikit-learn's coefficients sum to 0.
    return (influence - influence.mean(axis=1, keepdims=True) * (k > 1)).reshape(-1, k * d)
