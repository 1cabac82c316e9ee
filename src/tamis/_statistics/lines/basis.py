"""The change between the user's units and the white coordinates in which lines are fitted."""

from dataclasses import dataclass, replace

import numpy as np

from tamis._model.arrays import QUARTILE, Floats, ratio, row_blocks, typical_gaps
from tamis._model.errors import InputError
from tamis._statistics.lines.design import REACH, Design
from tamis._statistics.lines.gradients import clipped_line
from tamis._statistics.search.whitening import gram, whitener
from tamis._tables.table import Rows

# Rows that settle the centre, the units and the reference line, none of which needs precision.
GLANCE = 2000
# Whitened values beyond these are cut back, so that their squares and products stay finite.
CUT_OFF: dict[type, float] = {np.float32: 1e6, np.float64: 1e50}
# Residuals below this share of the target's spread are rounding, after sums over many rows and columns.
RESOLUTION: dict[type, float] = {np.float32: 1e-5, np.float64: 1e-7}
# Gaps below this share of a column's size are rounding in a mean.
ROUNDING = 1e-12
# Under this spread, and over its inverse, the squares of values up to the cut-off stay in range.
WIDEST = 1e100

Precision = type[np.float32] | type[np.float64]


@dataclass(frozen=True)
class Basis:
    """Inputs become `[x - centre, 1] @ rotation`, and the target its gap to a reference line."""

    centre: Floats
    spreads: Floats  # of the features; infinite for one that looks constant
    rotation: Floats
    reference: Floats
    unit: float
    resolution: float
    precision: Precision

    def design(self, rows: Rows) -> Design:
        """The rows in these coordinates. Those of a giant source count for less, by the cap on sizes."""
        cells, source = rows.cells, rows.source
        repeats = (rows.multiplicity * ratio(cells.capped, cells.n_rows)[source]).astype(self.precision)
        inputs, target = self._transform(rows.values)
        return Design(inputs, target, repeats, source, cells.n_sources, self.resolution)

    @property
    def to_terms(self) -> Floats:
        """From a change of line to that of each feature's term over a typical gap, and then of the level."""
        return np.append(np.nan_to_num(self.spreads, posinf=0) / QUARTILE, 1)[:, None] * self.rotation

    def restore(self, lines: Floats) -> Floats:
        """Lines in the user's units: the coefficients, then the intercept."""
        restored = self.change(lines + self.reference)
        restored[..., -1] += self.centre[-1]
        return restored

    def change(self, changes: Floats) -> Floats:
        """Differences between lines, in the user's units."""
        restored = changes @ (self.unit * self.rotation.T).astype(changes.dtype)
        restored[..., -1] -= restored[..., :-1] @ self.centre[:-1]
        return restored

    def _transform(self, values: Floats) -> tuple[Floats, Floats]:
        inputs = np.empty((len(values), self.rotation.shape[1]), self.precision)
        target, largest = np.empty(len(values), self.precision), CUT_OFF[self.precision]
        for rows in row_blocks(*values.shape):
            centred = _centred(values[rows], self.centre, np.append(self.spreads, self.unit))
            level, centred[:, -1] = centred[:, -1] / self.unit, 1
            white = centred @ self.rotation
            np.clip(white, -largest, largest, out=inputs[rows])
            target[rows] = np.clip(level - white @ self.reference, -largest, largest)
        return inputs, target


def basis_of(rows: Rows, fit_intercept: bool, precision: Precision) -> Basis:
    """Coordinates that a few wild rows cannot spoil. The target is the last column."""
    values, weights = rows.values, rows.weights(rows.cells.search_size)
    # Evenly spaced in the target's order, so that the order of the rows makes no difference.
    order = np.argsort(values[:, -1])
    below = np.cumsum(weights[order])
    glance = values[order[np.searchsorted(below, (np.arange(GLANCE) + 0.5) / GLANCE * below[-1])]]
    centre = np.median(glance, axis=0) * fit_intercept
    spreads = _spreads(rows, glance, centre)
    rotation = _rotation(values, weights, centre, spreads, fit_intercept)
    if not rotation.size:
        raise InputError(
            "Every feature is 0, so there is no line to fit. Check the columns, or fit an intercept."
        )
    unit = float(spreads[-1]) if np.isfinite(spreads[-1]) else 1.0
    resolution = RESOLUTION[precision] + ROUNDING * abs(centre[-1]) / unit
    flat = Basis(centre, spreads[:-1], rotation, np.zeros(rotation.shape[1]), unit, resolution, np.float64)
    glanced = Design(*flat._transform(glance), np.ones(GLANCE), np.arange(GLANCE), GLANCE, resolution)
    # A large, far bloc drags the clipped line away, but not the flat one through the median.
    lines = clipped_line(glanced), flat.reference
    reference = min(lines, key=lambda line: np.median(np.abs(glanced.residuals(line))))
    return replace(flat, reference=reference, precision=precision)


def _spreads(rows: Rows, glance: Floats, centre: Floats) -> Floats:
    """Each column's typical gap from the centre."""
    gaps = np.abs(glance - centre)
    usual, largest = np.median(np.abs(glance), axis=0), gaps.max(axis=0)
    if (usual > WIDEST).any() or ((largest > 0) & (largest < 1 / WIDEST)).any():
        raise InputError(
            f"A column is mostly beyond {WIDEST:g} or varies by under {1 / WIDEST:g}, which floating point "
            "cannot square safely. Multiply it by a constant."
        )
    smallest = gaps.min(axis=0, where=gaps > 0, initial=np.inf)
    spreads = _typical(gaps)
    # In a feature that is mostly one value, wild rows or rounding residue can outnumber the real entries.
    # So if its entries are of unlike sizes, each source has one vote, and those of everyday size come first.
    is_contested = (np.median(gaps, axis=0) == 0) & (smallest < largest / CUT_OFF[np.float32])
    for j in np.flatnonzero(is_contested[:-1]):
        reach = np.zeros(rows.cells.n_sources)
        np.maximum.at(reach, rows.source, np.abs(rows.values[:, j] - centre[j]))
        everyday = reach * ((reach > ROUNDING) & (reach < 1 / ROUNDING))
        spreads[j] = _typical((everyday if everyday.any() else reach)[:, None])[0]
    return spreads


def _typical(gaps: Floats) -> Floats:
    return typical_gaps(np.minimum(gaps, WIDEST) * (gaps >= 1 / WIDEST))


def _centred(values: Floats, centre: Floats, spreads: Floats) -> Floats:
    farthest = CUT_OFF[np.float64] * np.where(np.isfinite(spreads), spreads, 1)
    gaps = values - centre
    # Clipping each column to its own bound is slow, and seldom needed.
    return gaps if max(gaps.max(), -gaps.min()) < farthest.min() else np.clip(gaps, -farthest, farthest)


def _rotation(
    values: Floats, repeats: Floats, centre: Floats, spreads: Floats, fit_intercept: bool
) -> Floats:
    total, mass = np.zeros((len(centre),) * 2), 0.0
    for rows in row_blocks(*values.shape):
        block = _centred(values[rows], centre, spreads)
        block[:, -1] = fit_intercept
        remoteness = np.square(block[:, :-1]) @ spreads[:-1] ** -2.0 / (REACH**2 * len(centre))
        weights = repeats[rows] / np.maximum(remoteness, 1) ** 2
        total, mass = total + gram(block, weights), mass + weights.sum()
    varies = np.sqrt(np.diag(total) / mass) > np.append(ROUNDING * np.abs(centre[:-1]), 0)
    return whitener(total / mass * np.outer(varies, varies))
