"""Finds the spells of one column."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from tamis._model.arrays import Floats, Ints, Mask, quantiles, ratio
from tamis._statistics.spells.dating import Shift
from tamis._statistics.spells.fleet import FittedGaps, Fleet, Gaps
from tamis._statistics.spells.groups import ROUNDING, covered, spread_of, typical
from tamis._statistics.spells.habits import surprises
from tamis._statistics.spells.panel import Panel
from tamis._statistics.spells.readings import Readings
from tamis._statistics.spells.runs import Runs
from tamis._statistics.spells.standing_out import Hits, Null, Tests
from tamis._statistics.spells.windows import Signal, Windows

COHORT_SOURCES, COHORT_READINGS = 60, 250_000  # at the least, if a fleet is divided
SUSPICION = 3  # nats less than it takes to be flagged
MOST_ROUNDS = 6  # each finds a series' spells of one sign and about one size


class Kind(IntEnum):
    """What showed a stretch: one of the two `Signal`s, a run, or the gain of a whole series."""

    LEVEL, NOISE, STILL, GAIN = range(4)


class Found(NamedTuple):
    """A stretch of one series' readings."""

    start: int
    stop: int
    surprise: float  # minus the log of the chance that an honest series has any as odd
    kind: Kind

    def among(self, places: Ints) -> "Found":
        """From a stretch of the readings at these places, to one of all."""
        return self._replace(start=places[self.start], stop=places[self.stop - 1] + 1)


@dataclass(frozen=True)
class Search:
    readings: Readings
    fleet: Fleet
    residual: Floats
    found: list[Found]


def search(readings: Readings, trusted: Mask, bar: float) -> Search:
    """The stretches whose surprise is above the bar. ``trusted`` series have none.

    Spells blur the fleet, their own series' habits and the tails alike. So a first pass only names suspects,
    and the second fits all three without them, and judges every stretch afresh.
    """
    lengths, (first, *others) = readings.panel.lengths, _cohorts(readings)
    bars, own = np.where(trusted, np.inf, bar + np.log(len(Kind))), readings.take(first)
    sound, tests = np.ones(len(own.values), dtype=bool), Tests(lengths, bars, final=True)
    fleet = Fleet.of(own, sound)
    gaps, found = _one_pass(own, fleet, sound, Tests(lengths, bars - SUSPICION, final=False))
    if found or others:
        sound = ~readings_in(found, len(sound))
        fleet = Fleet.of(own, sound)
        gaps, found = _one_pass(own, fleet, sound, tests)
    residual, everything, habits = np.empty(len(first)), [], gaps.habits
    for cohort in [first, *others]:
        if cohort is not first:
            own = readings.take(cohort)
            gaps, found = _one_pass(own, fleet, np.ones(len(own.values), dtype=bool), tests)
        places = np.flatnonzero(cohort)
        residual[places] = gaps.residual
        everything += [stretch.among(places) for stretch in found]
        habits = np.where(own.panel.lengths > 0, gaps.habits, habits)
    everything += _throughout(readings.panel, habits, bars, everything)
    charged = [stretch._replace(surprise=stretch.surprise - np.log(len(Kind))) for stretch in everything]
    return Search(readings, fleet, residual, charged)


def _throughout(panel: Panel, habits: Floats, bars: Floats, found: list[Found]) -> list[Found]:
    """Whole series, which no window can show. One that has a spell is passed over: that blurs its habits."""
    bars, whole = bars.copy(), []
    bars[panel.series[[stretch.start for stretch in found]]] = np.inf
    for kind, (habit, variance) in zip((Kind.GAIN, Kind.NOISE), habits, strict=True):
        surprise = surprises(habit, variance, one_sided=kind is Kind.NOISE)
        for j in np.flatnonzero(surprise > bars):
            whole.append(Found(panel.starts[j], panel.starts[j] + panel.lengths[j], surprise[j], kind))
    return whole


def _cohorts(readings: Readings) -> list[Mask]:
    """A large fleet in like parts. The first shows what is usual, and the others are held to that."""
    panel = readings.panel
    thinnest = quantiles(1.0 * panel.occupancy, 1.0 * panel.occupancy, [0.01])[0]
    if (n := int(min(thinnest // COHORT_SOURCES, len(panel.series) // COHORT_READINGS))) < 2:
        return [np.ones(len(panel.series), dtype=bool)]
    # They are dealt out in order of level, so that their names have no say.
    rank = np.argsort(np.argsort(ratio(panel.per_series(np.arcsinh(readings.values)), panel.lengths)))
    return [np.repeat(rank % n == cohort, panel.lengths) for cohort in range(n)]


def readings_in(found: list[Found], n: int) -> Mask:
    starts, stops = np.array([stretch[:2] for stretch in found], dtype=np.intp).reshape(-1, 2).T
    return covered(starts, stops, n)


def _one_pass(readings: Readings, fleet: Fleet, sound: Mask, tests: Tests) -> tuple[FittedGaps, list[Found]]:
    """Takes out runs, and then windows, again and again in the series that had some."""
    panel = readings.panel
    witness, moving = fleet.witnesses(readings), fleet.moving[panel.slot]
    whole = fleet.gaps(readings, witness & sound)
    # Where most stand still, nothing says what the few that move should show.
    judged = fleet.compared[panel.slot] & (moving | readings.still)
    informative, still_gaps = judged & (moving | (readings.line is not None)), whole
    if readings.line is None and fleet.idle.any():
        astray = fleet.astray(readings)
        informative |= judged & (np.abs(astray) > ROUNDING)
        still_gaps = replace(whole, residual=np.where(fleet.idle[panel.slot], astray, whole.residual))
    found = _runs(readings, still_gaps, witness & sound, informative, tests)
    left = judged & ~fleet.idle[panel.slot] & ~readings_in(found, len(judged))
    offsets = []
    for number in range(MOST_ROUNDS):
        if not left.any():
            break
        part, places = readings.take(left), np.flatnonzero(left)
        gaps = fleet.gaps(part, witness[left]) if number else whole.take(left)
        signals = Signal.both(
            part.panel, gaps, np.maximum(fleet.step_spread[part.panel.slot], 2 * part.resolution)
        )
        offsets = offsets or [_usual_offsets(part.panel, signal) for signal in signals]
        new = [
            stretch.among(places)
            for hits in tests.of_windows(part.panel, signals, (witness & (sound | bool(number)))[left])
            for stretch in _dated(part.panel, hits, signals, offsets, tests)
        ]
        found += new
        again = np.bincount(panel.series[[stretch.start for stretch in new]], minlength=panel.n_series) > 0
        left &= ~readings_in(new, len(left)) & again[panel.series]
    return whole, found


def _runs(readings: Readings, gaps: Gaps, honest: Mask, informative: Mask, tests: Tests) -> list[Found]:
    if not readings.repeats.any():
        return []
    nulls = (Null.of(Windows.single(readings.panel, gaps, among), 1) for among in (honest, honest | True))
    if not (single := next(filter(None, nulls), None)):  # a steady fleet has no witnesses, so all serve
        return []
    runs = Runs.of(readings, gaps.z / single.spread, informative)
    passed, surprise = tests.of_runs(runs, single)
    return [Found(runs.start[j], runs.stop[j], surprise[j], Kind.STILL) for j in np.flatnonzero(passed)]


def _dated(
    panel: Panel, hits: Hits, signals: tuple[Signal, ...], offsets: list[Floats], tests: Tests
) -> list[Found]:
    """The spells of one series that are like its clearest window, and hold a window that stands out."""
    series, _, number, sign, start, length, _ = hits[-1].tolist()
    hits, null = hits[(hits["signal"] == number) & (hits["sign"] == sign)], tests.nulls[number, length]
    assert null is not None
    first, signal = panel.starts[series], signals[number]
    own, window = slice(first, first + panel.lengths[series]), slice(start - first, start - first + length)
    shift = Shift(signal, own, window, sign, dependence=max(length * null.spread**2, 1))
    segments = shift.segments()
    starts, stops = first + segments.T[..., None]
    sureness = np.max(
        ((hits["start"] < stops) & (hits["start"] + hits["length"] > starts)) * hits["surprise"], axis=1
    )
    segments, sureness = segments[sureness > 0], sureness[sureness > 0]
    if not len(segments):
        return []
    centre, spread = offsets[number]
    if (rest := shift.rest_if_odder(segments, centre - signal.gaps.offset[series], spread)) is not None:
        segments, sureness, sign = rest, np.full(len(rest), sureness.max()), -sign
    if signal.one_sided and sign < 0:
        return []
    return [
        Found(*ends, surprise, Kind(number))
        for ends, surprise in zip(first + segments, sureness, strict=True)
    ]


def _usual_offsets(panel: Panel, signal: Signal) -> Floats:
    """The centre and the spread of the series' own offsets."""
    offsets = signal.gaps.offset[panel.lengths > 0]
    return np.array([typical(offsets), spread_of(offsets - typical(offsets))])
