"""What a reading should have been, from the other sources at that time and from its own source's habits.

    reading = expected + offset + gain * (expected - its mean) + own spread * the slot's spread * noise

The expected value is the fleet's at that time. Offset, gain and own spread belong to the series, and are
fitted by medians and redescending weights, so no stretch is taken to be sound. The noise may be slow.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from tamis._model.arrays import Floats, Mask, ratio, sums_by
from tamis._model.verdict import FEWEST_SOURCES
from tamis._statistics.spells.groups import (
    ROUNDING,
    filled,
    medians_by,
    spread_of,
    spreads_by,
    steadiness,
    typical,
)
from tamis._statistics.spells.panel import Panel
from tamis._statistics.spells.readings import Readings

QUORUM = 0.2  # of the sources in a slot: so many that move can speak against the rest, who stand still
POOLED = 20  # readings, from neighbouring slots if need be, behind each estimate of the fleet's spread
CALMEST = 0.5  # of the typical spread; no slot or series is taken to be steadier
LAG = 1 / 16  # of a series: changes over so long show its slow noise, and are little affected by a spell
WILD, TRIM = 4, 3  # deviations: from a series' own median, and from the fleet
MAD_VARIANCE = 1.4  # of the log of a median gap, times the number of gaps
PRIOR_READINGS = 10  # for which the fleet's spread counts in that of a series


@dataclass(frozen=True)
class Gaps:
    """How far each reading lies from what it should have been."""

    residual: Floats
    spread: Floats  # of an honest residual
    offset: Floats  # per series, its usual gap from the fleet

    @cached_property
    def z(self) -> Floats:
        return self.residual / self.spread

    def take(self, chosen: Mask) -> Self:
        return (
            self
            if chosen.all()
            else replace(self, residual=self.residual[chosen], spread=self.spread[chosen])
        )


@dataclass(frozen=True)
class FittedGaps(Gaps):
    """With the habits that were fitted to find them."""

    habits: Floats  # the gain and the log spread, by estimate and variance, by series


@dataclass(frozen=True)
class Fleet:
    """Arrays have an entry per slot."""

    curve: Floats  # the common part of the readings, beyond the line if there is one
    spread: Floats  # of a typical series about its own expected value
    step_spread: Floats  # of a residual's change from the reading before
    compared: Mask  # whether there are sources enough for a majority
    moving: Mask  # whether enough of them move to speak for the fleet
    idle: Mask  # whether nearly all rest at one value, as at night, which shows nothing of how they differ
    resting: Floats  # that value

    @classmethod
    def of(cls, readings: Readings, sound: Mask) -> Self:
        """From the ``sound`` readings: a median polish, and then a step of reweighted least squares."""
        panel, still = readings.panel, readings.still
        moving = _has_quorum(panel, sound & ~still)
        values = readings.values if readings.line is None else readings.values - readings.line
        blank = np.zeros(panel.n_slots)
        resting = medians_by(panel.slot, readings.values, panel.n_slots, still)
        idle = ~_has_quorum(panel, ~(still & (np.abs(readings.values - resting[panel.slot]) < ROUNDING)))
        fleet = cls(blank, blank + 1, blank + 1, panel.occupancy >= FEWEST_SOURCES, moving, idle, resting)
        witness = fleet.witnesses(readings) & sound

        offset = np.nan_to_num(medians_by(panel.series, values, panel.n_series, witness))
        first = _first_witnesses(panel, values - offset[panel.series], witness)
        curve = filled(medians_by(panel.slot, values - offset[panel.series], panel.n_slots, first), 0)
        gaps = values - panel.at_readings(curve)
        gaps -= np.nan_to_num(medians_by(panel.series, gaps, panel.n_series, first))[panel.series]
        change = np.nan_to_num(medians_by(panel.slot, gaps, panel.n_slots, first))
        gaps -= change[panel.slot]  # a gap of 0 is now that of the median itself, and says nothing
        spread = slot_spreads(panel, gaps, first & (np.abs(gaps) > ROUNDING), nearer_side=True)
        fleet = replace(fleet, curve=curve + change, spread=spread)._refitted(readings, witness)
        if readings.line is None:
            return fleet
        # Where the whole fleet stands still, the line alone says what to expect, and less surely.
        unconditional = spread_of(values[witness])
        spread = np.where(moving, fleet.spread, np.maximum(fleet.spread, unconditional))
        return replace(fleet, curve=np.where(moving, fleet.curve, 0), spread=spread)

    def _refitted(self, readings: Readings, witness: Mask) -> Self:
        panel, gaps = readings.panel, self.gaps(readings, witness)
        own_spread = np.maximum(gaps.spread / self.spread[panel.slot], 1)
        weights = witness * steadiness(gaps.z) / own_spread**2
        change = ratio(panel.per_slot(weights * gaps.residual), panel.per_slot(weights))
        residual = (gaps.residual - change[panel.slot]) / own_spread
        spread = slot_spreads(panel, residual, witness & (np.abs(residual) < TRIM * self.spread[panel.slot]))
        step_spread = slot_spreads(
            panel, panel.steps(gaps.residual - change[panel.slot]), witness & panel.follows
        )
        return replace(self, curve=self.curve + change, spread=spread, step_spread=step_spread)

    def witnesses(self, readings: Readings) -> Mask:
        """The readings that say what is usual. One that stands still while others move says nothing."""
        slot = readings.panel.slot
        return (self.compared & ~self.idle)[slot] & (readings.still != self.moving[slot])

    def astray(self, readings: Readings) -> Floats:
        """How far a reading lies from where an idle fleet rests, and 0 at other times."""
        slot = readings.panel.slot
        return np.nan_to_num(readings.values - self.resting[slot]) * self.idle[slot]

    def expected(self, readings: Readings) -> Floats:
        curve = readings.panel.at_readings(self.curve)
        return curve if readings.line is None else curve + readings.line

    def gaps(self, readings: Readings, witness: Mask) -> FittedGaps:
        """Fits each series' habits to its witnesses, or if it has none to all its readings."""
        panel, series, n = readings.panel, readings.panel.series, readings.panel.n_series
        expected, spread = self.expected(readings), self.spread[panel.slot]
        gap, witness = readings.values - expected, witness | (panel.per_series(witness) == 0)[series]
        residual = gap - np.nan_to_num(medians_by(series, gap, n, witness))[series]
        z = residual / spread
        rough = np.fmax(spreads_by(series, z, n, witness), CALMEST)
        weights = witness * steadiness(z / rough[series]) / spread**2
        total = panel.per_series(weights)
        expected = expected - ratio(panel.per_series(weights * expected), total)[series]
        lever = weights * expected
        precision = panel.per_series(lever * expected) + 1  # with a prior, for a fleet that hardly moves
        gain = panel.per_series(lever * residual) / precision
        gap -= gain[series] * expected
        offset = np.nan_to_num(medians_by(series, gap, n, witness))
        residual = gap - offset[series]
        own, counts = _own_spreads(panel, residual / spread, witness)
        with np.errstate(divide="ignore"):
            habits = np.array([[gain, own**2 / (precision - 1)], [np.log(own), MAD_VARIANCE / counts]])
        coarseness = ratio(
            panel.per_series(witness * readings.resolution / spread), panel.per_series(witness)
        )
        habits[:, 1] += coarseness**2  # medians of rounded readings jump
        return FittedGaps(residual, np.maximum(spread * own[series], readings.resolution), offset, habits)


def _first_witnesses(panel: Panel, gaps: Floats, witness: Mask) -> Mask:
    """Where a quorum is within its own usual range, it speaks for the fleet, even against a majority."""
    usual = witness & ~(
        np.abs(gaps) > WILD * spreads_by(panel.series, gaps, panel.n_series, witness)[panel.series]
    )
    return np.where(_has_quorum(panel, usual)[panel.slot], usual, witness)


def _has_quorum(panel: Panel, among: Mask) -> Mask:
    return panel.per_slot(among) >= np.maximum(QUORUM * panel.occupancy, 2)


def slot_spreads(panel: Panel, residual: Floats, among: Mask, *, nearer_side: bool = False) -> Floats:
    """Per slot, the standard deviation of these residuals, shrunk as far as chance explains their changes.

    That of the ``nearer_side`` is rougher, but a bloc on the other side inflates it less.
    """
    counts = panel.per_slot(among)
    peers = typical(counts[counts > 0])
    block = np.arange(panel.n_slots) // int(np.ceil(POOLED / peers))
    side = 2 * block[panel.slot] + (residual > 0) * nearer_side
    spreads = np.fmin(*spreads_by(side, residual, 2 * block[-1] + 2, among).reshape(-1, 2).T)
    logs = np.log(spreads / typical(spreads))
    # Where noise is slow, a source's readings in neighbouring slots count as one.
    chance = MAD_VARIANCE / np.maximum(sums_by(block, counts) / np.bincount(block) - 1, 1)
    known = ~np.isnan(logs)
    real = max(ratio(np.sum(np.minimum(logs**2, 4) - chance, where=known), known.sum()), 0)
    relative = np.maximum(np.exp(filled(logs * real / (real + chance), 0)), CALMEST)
    return typical(spreads) * relative[block]


def _own_spreads(panel: Panel, z: Floats, witness: Mask) -> tuple[Floats, Floats]:
    """Per series, from its changes over a lag; and the number of those."""
    earlier = np.arange(len(z)) - np.ceil(LAG * panel.lengths).astype(np.intp)[panel.series]
    paired = witness & (earlier >= panel.starts[panel.series]) & witness[earlier]
    spreads = spreads_by(panel.series, (z - z[earlier]) / np.sqrt(2), panel.n_series, paired)
    counts = panel.per_series(paired) * ~np.isnan(spreads)
    shrunk = np.nan_to_num(spreads, nan=1) ** (counts / (counts + PRIOR_READINGS))
    return np.maximum(shrunk, CALMEST), counts
