"""Turns rows into points that are free of units, in no more coordinates than there are rows."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from tamis._model.arrays import BLOCK_ENTRIES, Floats, Ints, Mask
from tamis._model.statistic import Describe, Reason

FARTHEST = 1e30  # spreads; entries are cut off here, where their eighth powers are still finite
PART = 4 * BLOCK_ENTRIES  # entries at a time; with fewer, the sorting threads wait on the interpreter
SORTERS = 2  # threads; sorting the columns is half the work on a wide table, and BLAS cannot share it
COMMON = 1 / 20  # a value that holds this share of a column is a level, not a measurement
IMPUTED = 1e-2  # squared spreads: how closely imputed entries can be relied on to follow an exact relation


@dataclass(frozen=True)
class Points:
    """A point per source. One unit along any axis is about one typical deviation of a column."""

    coordinates: Floats
    reference: Mask  # the points that set the centre, the units and every cut
    smooth: Mask  # the coordinates that are not a handful of levels
    steps: Floats  # for the others, the deviation under which they tell nothing
    detail: Callable[[Ints], list[str]]  # for these points, the second clause of a reason
    columns: Sequence[str] = ()  # their names, if the coordinates are still the table's columns
    finest: float = 0  # a direction with less variance than this tells nothing

    @classmethod
    def of_rows(
        cls,
        rows: Floats,
        reference: Mask,
        name: Callable[[int], str],
        least: float = 0,
        imputed: Mask | None = None,
    ) -> "Points":
        """Standardises the columns by the reference. Of a wide table, forms only the Gram matrix.

        No reason quotes an entry that was ``imputed``.
        """
        centre, spread = _units(rows, reference)
        spread = np.maximum(spread, least)

        def detail(points: Ints) -> list[str]:
            distances = np.abs(standardise(rows[points], centre, spread))
            worst = (distances if imputed is None else np.where(imputed[points], -1, distances)).argmax(
                axis=1
            )
            return [
                f"farthest out is {name(j)}, at {rows[i, j]:.6g} against a median of {centre[j]:.6g}"
                for i, j in zip(points.tolist(), worst.tolist(), strict=True)
            ]

        if rows.shape[1] > reference.sum():
            blocks = (standardise(rows[:, part], centre[part], spread[part]) for part in parts(*rows.shape))
            gram = sum((block @ block.T for block in blocks), np.zeros((len(rows),) * 2))
            return cls.of_gram(gram, reference, detail)
        smooth = np.array([not has_levels(column[reference]) for column in rows.T]) & (spread > least)
        names = [name(j) for j in range(len(smooth))]
        finest = 0 if imputed is None else IMPUTED
        return cls(standardise(rows, centre, spread), reference, smooth, 1.0 * ~smooth, detail, names, finest)

    @classmethod
    def of_gram(cls, gram: Floats, reference: Mask, detail: Callable[[Ints], list[str]]) -> "Points":
        """Points with these inner products."""
        # Factoring the cosines keeps an ordinary point accurate beside an enormous one.
        lengths = np.sqrt(np.diag(gram))
        divisors = np.where(lengths > 0, lengths, 1)
        values, axes = np.linalg.eigh(gram / np.outer(divisors, divisors))
        coordinates = lengths[:, None] * axes * np.sqrt(np.maximum(values, 0))
        return cls(coordinates, reference, np.zeros(len(gram), dtype=bool), np.zeros(len(gram)), detail)

    def describer(self, label: str, scores: Floats) -> Describe:
        """Sentences about points that have these standard scores."""

        def reason(z: float, clause: str) -> Reason:
            side = "above" if z > 0 else "below"
            return Reason(f"{label} is {abs(z):.3g} standard deviations {side} the others'", clause)

        return lambda points: list(map(reason, scores[points], self.detail(points)))


def parts(n_rows: int, n_columns: int) -> list[slice]:
    """Blocks of columns. Those of a wide table are at least square, which keeps their products efficient."""
    step = max(PART // n_rows, n_rows if n_columns > n_rows else 1)
    return [slice(start, start + step) for start in range(0, n_columns, step)]


def _units(rows: Floats, reference: Mask) -> Floats:
    own = slice(None) if reference.all() else reference
    with ThreadPoolExecutor(SORTERS) as pool:
        return np.hstack(list(pool.map(lambda part: centre_and_spread(rows[own, part]), parts(*rows.shape))))


def centre_and_spread(rows: Floats) -> tuple[Floats, Floats]:
    """Each column's median, and half the length of its shortest half. No minority can inflate either.

    Where that half is heaped on one value, the spread is the typical step to the other values, so that a rare
    "yes" lies one spread out and not infinitely many. A constant column has an infinite spread.
    """
    ranked, n, columns = rows.T.copy(), len(rows), np.arange(rows.shape[1])
    ranked.sort(axis=1)
    centre = ranked[:, (n - 1) // 2] / 2 + ranked[:, n // 2] / 2
    with np.errstate(over="ignore"):
        lengths = ranked[:, n // 2 :] - ranked[:, : n - n // 2]
        start = lengths.argmin(axis=1)
        spread, mode = lengths[columns, start] / 2, ranked[columns, start + n // 4]
        # Counting is slow, so only where a long run is possible: it reaches half its length to one side.
        beside = ranked[columns[:, None], start[:, None] + n // 4 + [-(n // 16), n // 16]]
        tied = np.flatnonzero((beside == mode[:, None]).any(axis=1))
        tied = tied[(ranked[tied] == mode[tied, None]).sum(axis=1) > max(n / 8, min(n - 1, 1))]
        if len(tied):
            spread[tied] = np.maximum(spread[tied], _typical_step(np.abs(ranked[tied] - mode[tied, None])))
    return centre, spread


def standardise(rows: Floats, centre: Floats, spread: Floats) -> Floats:
    """Deviations from the centre, in spreads."""
    with np.errstate(over="ignore"):
        scores = rows - centre
        scores /= spread
    return scores.clip(-FARTHEST, FARTHEST, out=scores)


def _typical_step(gaps: Floats) -> Floats:
    """Per row, a median of the positive entries that neither a common code nor a rare one can raise."""
    gaps.sort(axis=1)
    distinct = np.sort(gaps * (np.diff(gaps, prepend=0) > 0), axis=1)
    return np.minimum(_lower_median(gaps), _lower_median(distinct))


def _lower_median(gaps: Floats) -> Floats:
    """Per rising row, of its positive entries. Infinite if there are none."""
    zeros = np.sum(gaps == 0, axis=1)
    steps = gaps[np.arange(len(gaps)), (zeros + gaps.shape[1] - 1) // 2]
    return np.where(steps > 0, steps, np.inf)


def has_levels(column: Floats) -> bool:
    """Whether most rows hold a common value, which a minority of copies cannot bring about."""
    counts = np.unique(column, return_counts=True)[1]
    return bool(counts[counts > max(COMMON * len(column), 1)].sum() > len(column) / 2)
