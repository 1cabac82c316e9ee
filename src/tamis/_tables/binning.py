"""Fast paths for counting millions of rows."""

import numpy as np
from scipy import sparse

from tamis._model.arrays import Floats, Ints

BUCKETS = 2**16  # a lookup table that stays in the cache


def bin_of(values: Floats, edges: Floats) -> Ints:
    """``searchsorted(edges, values, "right")``, by table lookup wherever no edge is near."""
    if len(values) < BUCKETS or len(edges) < 8:
        return np.searchsorted(edges, values, side="right")
    low, high = np.quantile(values[:: len(values) // 1000], [0.005, 0.995], method="nearest")

    def bucket(x: Floats) -> Ints:  # never decreasing, so a bucket without an edge lies within one bin
        with np.errstate(over="ignore"):
            return ((x / 2 - low / 2) / (high / 2 - low / 2 or 1) * BUCKETS).clip(0, BUCKETS).astype(np.intp)

    held = np.bincount(bucket(edges), minlength=BUCKETS + 1)
    table = np.where(held, -1, np.cumsum(held))
    bins = np.concatenate([table[bucket(values[i : i + BUCKETS])] for i in range(0, len(values), BUCKETS)])
    unsure = np.flatnonzero(bins < 0)
    bins[unsure] = np.searchsorted(edges, values[unsure], side="right")
    return bins


def tally(flat: Ints, repeats: Floats | None, shape: tuple[int, int]) -> sparse.csr_array:
    """How often each entry of a table occurs, given as a place in the flattened table."""
    size = shape[0] * shape[1]
    if size <= 2 * len(flat):
        return compress(np.bincount(flat, repeats, size), shape)
    if repeats is not None:
        return sparse.csr_array((repeats, np.divmod(flat, shape[1])), shape)
    # One sort of small integers is several times quicker than SciPy's scatter into rows and sort of each.
    return _table(*np.unique(flat.astype(_index_type(size)), return_counts=True), shape)


def compress(flat: Floats | Ints, shape: tuple[int, int]) -> sparse.csr_array:
    """csr_array(flat.reshape(shape)), without its detour through coordinates."""
    places = np.flatnonzero(flat != 0)
    return _table(places.astype(_index_type(flat.size)), flat.take(places), shape)


def _table(places: Ints, entries: Floats | Ints, shape: tuple[int, int]) -> sparse.csr_array:
    """From rising places in the flattened table."""
    starts = np.searchsorted(places, np.arange(shape[0] + 1, dtype=places.dtype) * shape[1])
    columns = places - places // shape[1] * shape[1]  # NumPy's remainder is several times slower
    return sparse.csr_array((entries.astype(float, copy=False), columns, starts.astype(places.dtype)), shape)


def _index_type(size: int) -> type[np.integer]:
    return np.int32 if size < 2**31 else np.int64
