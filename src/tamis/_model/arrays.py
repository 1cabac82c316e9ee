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
_HALVES = np.array([0.5, 0.5 + 1e-9])
_SORTED = 8192  # values; of more, a quantile sorts only those that may be near it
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
    if len(values) > _SORTED:
        values, weights = _narrowed(values, weights, min(levels), max(levels))
    order = values.argsort()
    below = weights[order].cumsum()
    # The nudge keeps rounding in the running sum, which depends on row order, from deciding ties.
    return values[order[below.searchsorted(np.multiply(levels, below[-1] * (1 - 1e-10)))]]


def median(values: Floats, weights: Floats) -> float:
    """The weighted median, which mirrors exactly when the values change sign."""
    low, high = quantiles(values, weights, _HALVES).tolist()
    return low / 2 + high / 2


def excess_variance(values: Floats, sampling: Floats, weights: Floats) -> float:
    """The variance beyond sampling's, from medians, so that a minority cannot raise it much. At least 0."""
    squares = (values - median(values, weights)) ** 2
    return max(median(squares / QUARTILE**2 - sampling, weights), 0)


def _narrowed(values: Floats, weights: Floats, first: float, last: float) -> tuple[Floats, Floats]:
    """Fewer values with the same quantiles between two levels, if a glance at a few finds where those lie.

    Each tail becomes one value.
    """
    step, whole = max(len(values) // _SORTED + 1, 16), weights.sum()
    margin = 2 / np.sqrt(len(values) / step)  # four standard errors
    if first < margin or last > 1 - margin:
        return values, weights
    low, high = quantiles(values[::step], weights[::step], [first - margin, last + margin])
    under, over = values < low, ~(values <= high)
    tails = [weights @ under, weights @ over]
    if not (tails[0] < (first - 1e-3) * whole and tails[1] < (1 - last - 1e-3) * whole):
        return values, weights
    if low == high:  # as when all sources are of one size
        return np.array([low]), np.ones(1)
    inside = np.flatnonzero(~(under | over))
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
