"""How the columns go together: the relations that are worth testing, and the tests that echo others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tamis._model.arrays import Floats, Ints, ratio, sums_by
from tamis._tables.export.terms import Feature

MOST_PAIRS = 40
MOST_FEATURES = 500  # to choose among; the work grows with their square
WEAKEST = 0.2  # correlation; no source of a usual size could show that a weaker one is missing
RAREST = 0.04  # level, as a share of the rows; for numbers, one over their kurtosis
ECHO = 0.5  # a weaker correlation does not make one test an echo of another
BEYOND_CHANCE = 5  # standard errors


@dataclass(frozen=True)
class Pair:
    a: Feature
    b: Feature
    variance: float  # of a row's part in their correlation, over the square of its shortfall from 1


def strongest_pairs(features: Sequence[Feature], values: Floats, source: Ints) -> list[Pair]:
    """By their correlation within sources, one for any two columns. ``values`` has a row for each feature."""
    filled = ~np.isnan(values)
    has, centred = 1.0 * filled, np.where(filled, values, 0)
    for x, counted in zip(centred, has, strict=True):
        x -= ratio(sums_by(source, x), sums_by(source, counted))[source] * counted
    squared = centred * centred
    squares, rows = squared @ has.T, has @ has.T
    correlations = ratio(centred @ centred.T, np.sqrt(squares * squares.T))
    strength = np.abs(correlations).round(9)  # so that the order of summing breaks no tie
    is_clear = (strength > WEAKEST) & (strength * np.sqrt(rows) > BEYOND_CHANCE) & (strength < 1)
    # A few rows, as of a rare level, can make a correlation all by themselves.
    is_steady = ratio(np.diag(squares) ** 2, np.vecdot(squared, squared)) > RAREST * np.diag(rows)
    is_clear &= np.outer(is_steady, is_steady)
    first, second = np.nonzero(np.triu(is_clear, 1))
    pairs: dict[tuple[int, int], Pair] = {}
    for place in np.argsort(-(strength * np.sqrt(rows))[first, second], kind="stable"):
        i, j = first[place], second[place]
        columns = features[i].column, features[j].column
        if columns[0] != columns[1] and columns not in pairs:
            variance = _variance(*centred[[i, j]][:, filled[i] & filled[j]], correlations[i, j])
            pairs[columns] = Pair(features[i], features[j], variance)
            if len(pairs) == MOST_PAIRS:
                break
    return [pairs[columns] for columns in sorted(pairs)]


def echoes(indicators: Floats) -> Floats:
    """For each row of 0 and 1, the sum of its squared correlations with all, itself included.

    A form that was never returned is blank in thirty columns, and is still one event.
    """
    centred = indicators - indicators.mean(axis=1, keepdims=True)
    centred = ratio(centred, np.linalg.norm(centred, axis=1, keepdims=True))
    squares = (centred @ centred.T) ** 2
    return np.sum(squares, axis=1, where=squares > ECHO**2).clip(1)


def _variance(a: Floats, b: Floats, correlation: float) -> float:
    """From its influence function, since columns are seldom normal."""
    a, b = a / np.sqrt(np.mean(a * a)), b / np.sqrt(np.mean(b * b))
    return float(np.var(a * b - correlation * (a * a + b * b) / 2) / (1 - abs(correlation)) ** 2)
