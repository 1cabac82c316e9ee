"""Turns rows into points that are free of units, in no more coordinates than there are rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tamis._core.arrays import Floats, Ints, Mask

FARTHEST = 1e30  # spreads; entries are cut off here, where their eighth powers are still finite
BLOCK = 2**16  # entries standardised at a time, few enough to stay in the processor's cache
DWARFS = 30  # lower deciles; nine in ten exponential steps are smaller
COMMON = 1 / 20  # a value that holds this share of a column is a level, not a measurement


@dataclass(frozen=True)
class Points:
    """A point per source. One unit along any axis is about one typical deviation of a column."""

    coordinates: Floats
    reference: Mask  # the points that set the centre, the units and every cut
    smooth: Mask  # the coordinates that are not a handful of levels
    detail: Callable[[Ints], list[str]]  # for these points, a clause to end a reason with
    columns: Sequence[str] = ()  # their names, if the coordinates are still the table's columns

    @classmethod
    def of_rows(cls, rows: Floats, reference: Mask, name: Callable[[int], str]) -> "Points":
        """Standardises the columns. With more of them than rows, only the Gram matrix is formed."""
        (n, d), own = rows.shape, slice(None) if reference.all() else reference
        wide, step = d > reference.sum(), max(BLOCK // n, n if d > n else 1)
        centre, spread, gram, blocks = np.empty(d), np.empty(d), np.zeros((n, n) if wide else 0), []
        for start in range(0, d, step):
            part = slice(start, start + step)
            centre[part], spread[part] = centre_and_spread(rows[own, part])
            block = standardise(rows[:, part], centre[part], spread[part])
            if wide:
                gram += block @ block.T
            else:
                blocks.append(block)

        def detail(points: Ints) -> list[str]:
            worst = np.abs(standardise(rows[points], centre, spread)).argmax(axis=1)
            return [
                f"; farthest out is {name(j)}, at {rows[i, j]:.6g} against a median of {centre[j]:.6g}"
                for i, j in zip(points.tolist(), worst.tolist(), strict=True)
            ]

        if wide:
            return cls.of_gram(gram, reference, detail)
        smooth = np.array([not _has_levels(column) for column in rows[own].T])
        return cls(np.hstack(blocks), reference, smooth, detail, [name(j) for j in range(d)])

    @classmethod
    def of_gram(cls, gram: Floats, reference: Mask, detail: Callable[[Ints], list[str]]) -> "Points":
        """Points with these inner products."""
        # Factoring the cosines keeps an ordinary point accurate beside an enormous one.
        lengths = np.sqrt(np.diag(gram))
        divisors = np.where(lengths > 0, lengths, 1)
        values, axes = np.linalg.eigh(gram / np.outer(divisors, divisors))
        coordinates = lengths[:, None] * axes * np.sqrt(np.maximum(values, 0))
        return cls(coordinates, reference, np.zeros(len(gram), dtype=bool), detail)

    def describer(self, label: str, scores: Floats) -> Callable[[Ints], list[str]]:
        """Sentences about points that have these standard scores."""
        return lambda points: [
            f"{label} is {abs(z):.3g} standard deviations {'above' if z > 0 else 'below'} the others'{clause}"
            for z, clause in zip(scores[points], self.detail(points), strict=True)
        ]


def centre_and_spread(rows: Floats) -> tuple[Floats, Floats]:
    """Each column's median, and half the length of its shortest half. No minority can inflate either.

    Where that half is mostly one value, the spread is the typical step to the other values, so that a rare
    "yes" lies one spread out and not infinitely many. A constant column has an infinite spread.
    """
    ranked, n, columns = rows.T.copy(), len(rows), np.arange(rows.shape[1])
    ranked.sort(axis=1)
    centre = ranked[:, (n - 1) // 2] / 2 + ranked[:, n // 2] / 2
    with np.errstate(over="ignore"):
        lengths = ranked[:, n // 2 :] - ranked[:, : n - n // 2]
        start = lengths.argmin(axis=1)
        spread, mode = lengths[columns, start] / 2, ranked[columns, start + n // 4]
        tied = np.flatnonzero(
            (mode == ranked[columns, start + n // 8]) | (mode == ranked[columns, start + 3 * n // 8])
        )
        tied = tied[(ranked[tied] == mode[tied, None]).sum(axis=1) > max(n / 4, min(n - 1, 1))]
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
    """Per row, the lower median of the positive entries, leaving out those that dwarf the smaller ones."""
    gaps[gaps == 0] = np.inf
    gaps.sort(axis=1)
    rows = np.arange(len(gaps))
    small = gaps[rows, np.isfinite(gaps).sum(axis=1) // 10]
    return gaps[rows, ((gaps <= DWARFS * small[:, None]).sum(axis=1) - 1) // 2]


def _has_levels(column: Floats) -> bool:
    """Whether most rows hold a common value, which a minority of copies cannot bring about."""
    counts = np.unique(column, return_counts=True)[1]
    return bool(counts[counts > max(COMMON * len(column), 1)].sum() > len(column) / 2)
