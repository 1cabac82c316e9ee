"""The scan: the mean of a signal over windows of every length, in every series."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from tamis._model.arrays import Floats, Ints, Mask
from tamis._model.prior import HOLE
from tamis._model.sample import STRAIGHT
from tamis._statistics.spells.fleet import Gaps
from tamis._statistics.spells.groups import medians_by, numbered
from tamis._statistics.spells.panel import Panel

LENGTHS = np.array([1, 2, 4, 8, *sorted(first * 2**k for k in range(30) for first in (16, 24))])
SHORTEST_BLOCK, WINDOWS_PER_BLOCK = 32, 4
FEWEST = 8  # readings in a window that shows noise; and windows at one time, for their median to be taken out
WANDER = 0.1  # honest noise is never taken to be steadier than to within this share
LOG_STEP_SPREAD = 0.45  # the standard deviation of log(|z| + 1/2) for a normal z


@dataclass(frozen=True)
class Signal:
    """Something about each reading that a spell shifts for as long as it lasts."""

    gaps: Gaps
    step_spread: Floats | None  # of an honest change between readings, if a spell may begin with one
    shortest: int = 1  # the fewest readings that can show a shift
    one_sided: bool = False  # whether a shift downwards is no fault
    least_spread: float = 0  # of its mean over any window, however long

    @classmethod
    def both(cls, panel: Panel, gaps: Gaps, step_spread: Floats) -> tuple[Self, Self]:
        """The residuals themselves, and their noise: the log size of each one's step from the last."""
        sizes = np.log(np.abs(panel.steps(gaps.residual)) / step_spread + 0.5)
        offset = np.nan_to_num(medians_by(panel.series, sizes, panel.n_series))
        noise = Gaps(sizes - offset[panel.series], np.full(len(sizes), LOG_STEP_SPREAD), offset)
        return cls(gaps, step_spread), cls(
            noise, None, FEWEST, one_sided=True, least_spread=WANDER / LOG_STEP_SPREAD
        )


@dataclass(frozen=True)
class Windows:
    """Of one length. Each overlaps the next by half."""

    panel: Panel
    length: int
    start: Ints
    value: Floats  # about the mean of its readings' deviations
    is_sound: Mask  # whether at least half of its readings are

    @classmethod
    def single(cls, panel: Panel, gaps: Gaps, sound: Mask) -> Self:
        return cls(panel, 1, np.arange(len(sound)), gaps.z, sound)

    def drag(self) -> Floats | None:
        """Over time, the median of the windows that are near: a bloc drags the fleet's curve a little."""
        if self.length < FEWEST:
            return None
        near, n = self.is_sound & (np.abs(self.value) < HOLE), self.panel.n_slots // (self.length // 2) + 1
        return np.where(
            np.bincount(self._when[near], minlength=n) >= FEWEST,
            medians_by(self._when, self.value, n, near),
            0,
        )

    def less(self, drag: Floats | None) -> Self:
        return self if drag is None else replace(self, value=self.value - drag[self._when])

    @cached_property
    def _when(self) -> Ints:
        return self.panel.slot[self.start + self.length // 2] // (self.length // 2)

    def worst(self, bound: float) -> tuple[Floats, Floats]:
        """Each block's largest size within the bound: of its sound windows, and of all."""
        panel, counts = self.panel, n_blocks(self.panel.lengths, self.length)
        series, rank = numbered(counts)
        room = np.maximum(panel.lengths - self.length + 1, 0)
        edges = np.searchsorted(self.start, panel.starts[series] + rank * room[series] // counts[series])
        edges, sizes = edges[np.diff(edges, append=len(self.start)) > 0], np.abs(self.value)
        sizes[sizes > bound] = -1
        sound, every = (np.maximum.reduceat(x, edges) for x in (np.where(self.is_sound, sizes, -1), sizes))
        return sound[sound >= 0], every[every >= 0]


def n_blocks(lengths: Ints, window: int) -> Ints:
    """In series of these lengths, which they divide evenly."""
    return np.maximum(np.rint(lengths / max(SHORTEST_BLOCK, WINDOWS_PER_BLOCK * window)), 1).astype(np.intp)


def windows(panel: Panel, signal: Signal, sound: Mask) -> Iterator[Windows]:
    """From single readings up to half of a series.

    Readings count by their precision, and on a scale that is logarithmic far out, so that a long window does
    not stand out for one wild reading.
    """
    precision = 1 / signal.gaps.spread
    weighted, weight = np.arcsinh(signal.gaps.z / STRAIGHT) * precision, precision**2
    terms = {"weighted": weighted, "weight": weight, "sound": 1.0 * sound}
    terms |= {"sound weighted": weighted * sound, "sound weight": weight * sound}
    sums = {name: np.cumulative_sum(term, include_initial=True) for name, term in terms.items()}
    for length in LENGTHS[(signal.shortest <= LENGTHS) & (panel.lengths.max() >= 2 * LENGTHS)].tolist():
        yield Windows.single(panel, signal.gaps, sound) if length == 1 else _of_length(panel, sums, length)


def _of_length(panel: Panel, sums: dict[str, Floats], length: int) -> Windows:
    room, stride = panel.lengths - length, length // 2
    series, rank = numbered((-(-room // stride) + 1) * (room >= length))
    start = panel.starts[series] + np.minimum(stride * rank, room[series])
    stop, tiny = start + length, 1e-14 * sums["weight"][-1]

    def inside(name: str) -> Floats:
        return sums[name][stop] - sums[name][start]

    def outside(name: str) -> Floats:
        return (sums[name][panel.starts + panel.lengths] - sums[name][panel.starts])[series] - inside(name)

    weight, is_sound = np.maximum(inside("weight"), tiny), 2 * inside("sound") >= length
    score = inside("weighted") / np.sqrt(weight)
    if length >= FEWEST:
        # It must differ from the series' other sound readings too, whatever say it had in their offset.
        rest = np.maximum(outside("sound weight"), tiny)
        contrast = (inside("weighted") / weight - outside("sound weighted") / rest) / np.sqrt(
            1 / weight + 1 / rest
        )
        score = np.clip(contrast, np.minimum(2 * score, 0), np.maximum(2 * score, 0))
    value = STRAIGHT * np.sinh(np.clip(score / np.sqrt(length), -50, 50))
    return Windows(panel, length, start, value, is_sound)
