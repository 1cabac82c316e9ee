"""Eigenvectors of a symmetric matrix that is known only by its products."""

from collections.abc import Callable

import numpy as np

from tamis._model.arrays import Floats

DENSE = 128  # up to this many columns every axis is found; beyond, Lanczos iteration is cheaper
LANCZOS_STEPS = 32
CONVERGED = LANCZOS_STEPS // 3  # Ritz pairs at each end of the spectrum that are accurate by then


def top_axes(times: Callable[[Floats], Floats], size: int) -> tuple[Floats, Floats]:
    """Leading eigenvalues and eigenvectors of a symmetric matrix, given its product with columns."""
    values, axes = eigenpairs(times, size)
    if size > DENSE:
        values, axes = values[:CONVERGED], axes[:, :CONVERGED]
    # A fixed, irregular probe settles each sign, even where two loadings are equal and opposite.
    return values, axes * np.where(np.sqrt(np.arange(size) + 2) @ axes < 0, -1, 1)


def eigenpairs(times: Callable[[Floats], Floats], size: int) -> tuple[Floats, Floats]:
    """Eigenvalues, largest first, and their axes. Of a large matrix, only the few at either end."""
    if size <= DENSE:
        values, axes = np.linalg.eigh(times(np.eye(size)))
        return values[::-1], axes[:, ::-1]
    values, axes = lanczos(lambda vector: times(vector[:, None])[:, 0], size, LANCZOS_STEPS)
    order = np.arange(len(values))[::-1]
    ends = order[np.minimum(order, order[::-1]) < CONVERGED]
    return values[ends], axes[:, ends]


def lanczos(times: Callable[[Floats], Floats], size: int, steps: int) -> tuple[Floats, Floats]:
    """Ritz values, rising, and their axes, given the product with one vector.

    A fixed number of steps from a fixed start: the spikes converge, and the cost stays linear.
    """
    basis, projected = np.zeros((steps, size)), np.zeros((steps, steps))
    vector = np.random.default_rng(0).normal(size=size)
    for step in range(steps):
        basis[step] = vector / np.linalg.norm(vector)
        vector = times(basis[step])
        before = np.linalg.norm(vector)
        # In exact arithmetic the last two columns are enough. A pass over all then takes out the rounding.
        for earlier in (slice(max(step - 1, 0), step + 1), slice(step + 1)):
            overlaps = basis[earlier] @ vector
            projected[step, earlier] += overlaps
            vector = vector - overlaps @ basis[earlier]
        if np.linalg.norm(vector) <= 1e-9 * before:
            break
    values, vectors = np.linalg.eigh(projected[: step + 1, : step + 1])  # which reads the lower triangle
    return values, basis[: step + 1].T @ vectors
