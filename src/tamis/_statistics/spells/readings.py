"""One column of a panel, on a scale on which its noise is about even."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import boxcox, inv_boxcox

from tamis._model.arrays import QUARTILE, Floats, Mask, typical_gaps
from tamis._statistics.spells.groups import medians_by, some_successors, spread_of, steadiness, typical
from tamis._statistics.spells.panel import Panel

EQUAL = 1e-13  # relative; means of equal numbers can differ by so much
FARTHEST = 1e9  # spreads; a wilder value says no more, and its square would swamp a running sum
LARGEST = 1e300  # so that no sum of two overflows
NEGATIVE = 0.1  # a column with a greater share of values under 0 holds no amounts
SHIFT = 0.1  # of the median, added before a power is taken, so that 0 stays within reach
REACH = 0.3  # between the series' quartiles of log level, at which they have half the say in the power
REWEIGHTINGS = 8
LEVERAGE = 5  # spreads of a feature, beyond which a reading has less and less say in the line


@dataclass(frozen=True)
class Scale:
    """A shifted power, and then a unit in which most values are small."""

    power: float
    shift: float
    centre: float = 0
    unit: float = 1

    @classmethod
    def of(cls, values: Floats, power: float) -> Self:
        unitless = cls(power, SHIFT * typical(values[values > 0])) if power < 1 else cls(1, 0)
        values = unitless(values, np.inf)
        centre = typical(values)
        gaps = np.abs(values - centre)
        return replace(unitless, centre=centre, unit=typical(gaps[gaps > 0], QUARTILE) / QUARTILE)

    def __call__(self, values: Floats, bound: float = FARTHEST) -> Floats:
        with np.errstate(over="ignore"):
            if self.power < 1:
                values = np.where(
                    values < 0, values / self.shift, boxcox(1 + np.abs(values) / self.shift, self.power)
                )
            return np.clip((values - self.centre) / self.unit, -bound, bound)

    def slope(self, values: Floats) -> Floats:
        if self.power == 1:
            return np.full(len(values), 1 / self.unit)
        return (1 + np.maximum(values, 0) / self.shift) ** (self.power - 1) / self.shift / self.unit

    def restore(self, scaled: Floats) -> Floats:
        values = self.centre + self.unit * scaled
        if self.power == 1:
            return values
        amounts = np.minimum(inv_boxcox(np.abs(values), self.power) - 1, LARGEST / max(self.shift, 1))
        return self.shift * np.where(values < 0, values, amounts)


@dataclass(frozen=True)
class Readings:
    """Arrays have an entry per reading."""

    panel: Panel
    scale: Scale
    raw: Floats
    values: Floats  # on that scale
    line: Floats | None  # what the features predict, if there are any
    repeats: Mask  # whether each is the same as the one before
    resolution: Floats  # half of the finest step in the column; rounding hides a smaller gap

    @classmethod
    def of(cls, panel: Panel, raw: Floats, features: Floats | None = None) -> Self:
        raw = np.clip(raw, -LARGEST, LARGEST)
        steps = np.abs(panel.steps(raw))
        moves = steps > EQUAL * np.abs(raw)
        scale = Scale.of(raw, _power(panel, raw, moves) if features is None else 1)
        values = scale(raw)
        # A step that few series take may be their fault, and not the rounding.
        finest = steps.min(where=moves, initial=LARGEST) * np.mean(panel.per_series(moves) > 0)
        resolution = scale.slope(raw) * min(finest / 2, FARTHEST * scale.unit * (scale.shift or 1))
        readings = cls(panel, scale, raw, values, None, panel.follows & ~moves, resolution)
        return (
            readings if features is None else replace(readings, line=_line(features, values, ~readings.still))
        )

    @cached_property
    def still(self) -> Mask:
        """The readings that are in a run of equal ones."""
        return self.repeats | np.r_[self.repeats[1:], False]

    def take(self, chosen: Mask) -> Self:
        if chosen.all():
            return self
        line = None if self.line is None else self.line[chosen]
        arrays = {name: getattr(self, name)[chosen] for name in ("raw", "values", "repeats", "resolution")}
        return replace(self, panel=self.panel.take(chosen), line=line, **arrays)


def _power(panel: Panel, raw: Floats, moves: Mask) -> float:
    """Tukey's rule for amounts: if steps grow as the level to the power p, take the power 1 - p.

    A cycle confounds it, since the steps into a trough are long. So whole series decide, as far as their
    levels differ.
    """
    at = some_successors(panel.lengths)[1]
    at = at[moves[at]]
    if len(at) < 2 or np.mean(raw[at] < 0) > NEGATIVE:
        return 1
    steps, levels = np.abs(raw[at] - raw[at - 1]), (raw[at] + raw[at - 1]) / 2
    own = (medians_by(panel.series[at], x / np.abs(raw).max(), panel.n_series) for x in (steps, levels))
    (growth, _), (between, reach) = _growth(steps, levels), _growth(*(x[~np.isnan(x)] for x in own))
    return float(1 - growth - (between - growth) * reach**2 / (reach**2 + REACH**2))


def _growth(steps: Floats, levels: Floats) -> tuple[float, float]:
    """The slope of log step on log level, from 0 to 1, and the distance over which it is measured."""
    low, middle, high = np.quantile(levels, [0.25, 0.5, 0.75])
    if not 0 < low < high:
        return 0, 0
    rise = np.log(typical(steps[levels >= middle]) / typical(steps[levels <= middle]))
    reach = np.log1p((high - low) / (low + SHIFT * middle))
    return np.clip(rise / reach, 0, 1), reach


def _line(features: Floats, values: Floats, moving: Mask) -> Floats:
    """A rough line for all sources, by reweighting: first towards least absolute error, then redescending."""
    with np.errstate(over="ignore"):
        gaps = features - np.median(features, axis=0)
        scores = np.clip(gaps / typical_gaps(np.abs(gaps)), -FARTHEST, FARTHEST)
    design = np.column_stack([scores, np.ones(len(values))])
    reach = np.maximum(np.abs(design).max(axis=1) / LEVERAGE, 1)
    prior, line = np.where(moving, 1, 1e-3) / reach**3, np.zeros(len(values))
    for step in range(REWEIGHTINGS):
        z = (values - line) / spread_of((values - line)[moving])
        weighted = design.T * (
            prior * (1 / np.maximum(np.abs(z), 0.2) if 2 * step < REWEIGHTINGS else steadiness(z))
        )
        line = design @ np.linalg.lstsq(weighted @ design, weighted @ values)[0]
    return np.clip(line, -FARTHEST, FARTHEST)
