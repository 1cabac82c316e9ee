"""Names for the array types in signatures, and small operations on arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Labels = NDArray[Any]

QUARTILE = 0.6745  # of the standard normal distribution, and so its median absolute deviation
FAR = 1e50  # standardised values are cut off here, where their fourth powers are still finite
_HALVES = np.array([0.5 - 1e-10, 0.5 + 1e-9])
_GLANCE = 1024  # values, which place a median to within 0.05 of the weight
BLOCK_ENTRIES = 2**16  # half a megabyte, which stays in the processor's cache


def ratio(top: Any, bottom: Any) -> Floats:
    """The quotient, or 0 where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.inf)


def dense(matrix: Any) -> Floats:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def with_entries(table: sparse.csr_array, entries: Floats) -> sparse.csr_array:
    """Other values in the same places. SciPy's own operations would copy the places too."""
    return sparse.csr_array((entries, table.indices, table.indptr), table.shape)


def scale_rows(table: sparse.csr_array, factors: Floats) -> sparse.csr_array:
    table.sum_duplicates()  # or SciPy might later sort the places that the two share
    entries = np.repeat(factors, np.diff(table.indptr))
    return with_entries(table, np.multiply(entries, table.data, out=entries))


def mostly_trusted(trust: Floats) -> Mask:
    """The sources to use where a statistic cannot take weights."""
    return trust >= trust.max() / 2


def row_blocks(n_rows: int, width: int) -> list[slice]:
    """Slices whose temporaries stay in the cache, so that a million sources cost ten times 100,000."""
    step = max(BLOCK_ENTRIES // max(width, 1), 1)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def sums_by(group: Ints, values: Floats, n_groups: int = 0) -> Floats:
    """The sum of the values in each group."""
    return np.bincount(group, values, n_groups).astype(float, copy=False)


def quantiles(values: Floats, weights: Floats, levels: Floats | list[float]) -> Floats:
    """The smallest values with at least these shares of the weight at or below them."""
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    # The nudge keeps rounding in the running sum, which depends on row order, from deciding ties.
    return values[order[np.searchsorted(below, np.asarray(levels) * below[-1] * (1 - 1e-10))]]


def median(values: Floats, weights: Floats) -> float:
    """The weighted median, which mirrors exactly when the values change sign."""
    if len(values) > 8 * _GLANCE:
        values, weights = _middle(values, weights)
    order = values.argsort()
    below = weights[order].cumsum()
    low, high = values[order[below.searchsorted(below[-1] * _HALVES)]].tolist()
    return low / 2 + high / 2


def _middle(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Fewer values with the same median: each tail becomes one value, if a glance at a few finds them."""
    step = len(values) // _GLANCE
    low, high = quantiles(values[::step], weights[::step], [0.44, 0.56])
    under, over = values < low, ~(values <= high)
    tails, inside = [weights @ under, weights @ over], np.flatnonzero(~(under | over))
    if not max(tails) < 0.499 * weights.sum():
        return values, weights
    return np.append(values[inside], [low, high]), np.append(weights[inside], tails)


def nearest(levels: Floats, values: Floats) -> Floats:
    """For each value, the closest of these rising levels."""
    return levels[np.searchsorted(levels[:-1] / 2 + levels[1:] / 2, values)]


def typical_gaps(gaps: Floats) -> Floats:
    """Each column's median among its entries above 0, which in an indicator are few. Infinite if none is."""
    count = np.count_nonzero(gaps, axis=0)
    falling = np.sort(gaps, axis=0)[::-1]
    middle = np.take_along_axis(falling, np.array([(count - 1) // 2, count // 2]), axis=0)
    return np.where(count > 0, middle[0] / 2 + middle[1] / 2, np.inf)
