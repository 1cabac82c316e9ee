"""Covariances, and coordinates in which one is the identity, whatever the columns' units."""

import numpy as np

from tamis._model.arrays import Floats, row_blocks

RANK_TOLERANCE = 1e-12  # eigenvalues below this share of the largest are rounding, as between equal columns


def gram(vectors: Floats, weights: Floats) -> Floats:
    """The weighted sum of outer products, added up in double precision."""
    total, rows = np.zeros((vectors.shape[1],) * 2), np.flatnonzero(weights != 0)
    roots = np.sqrt(weights[rows, None]).astype(vectors.dtype)
    for part in row_blocks(len(rows), min(vectors.shape[1], 32)):  # BLAS slows down on short, wide blocks
        block = vectors.take(rows[part], axis=0)
        block *= roots[part]
        total += block.T @ block
    return total


def correlation_axes(matrix: Floats, least_variance: float = 0) -> tuple[Floats, Floats]:
    """The eigenvalues of the correlations, and for each the weights that give its axis from the columns."""
    scales = np.sqrt(np.maximum(np.diag(matrix), least_variance))
    scales = np.where(scales > 0, scales, np.inf)[:, None]
    values, vectors = np.linalg.eigh(matrix / scales / scales.T)
    return values, vectors / scales


def whitener(matrix: Floats) -> Floats:
    """Columns that turn ``matrix`` into the identity, one for each direction in which it is not zero."""
    values, axes = correlation_axes(matrix)
    kept = values > RANK_TOLERANCE * values.max(initial=0)
    return axes[:, kept] / np.sqrt(values[kept])
