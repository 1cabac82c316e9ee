"""Works out from its values what each column of a table is."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import filterfalse
from numbers import Number
from typing import Any

import numpy as np

from tamis._model.arrays import QUARTILE, Floats, Ints, Labels, ratio, sums_by
from tamis._model.labels import MISSING, encode
from tamis._model.text import visible

MOST_LEVELS = 12  # of one column of categories, the commonest
MANY_VALUES = 20  # with fewer distinct ones, a column is neither an id nor free text
NEARLY_ALL = 0.9
FIXED = 0.05  # how often two rows of one source differ, over how often any two do
FENCES = 0.01, 0.99  # the quantiles beyond which a value is extreme
FIGURES = 6  # of a column's spread; digits beyond them are taken as noise of the arithmetic
OFF_GRID = 0.02  # of a step, which allows for numbers that were stored in 32 bits
DATES, UNREADABLE = "dates or times", "neither numbers nor text"
_MONTH = r"[^\W\d]{3,9}\.?"
_DAY = rf"\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}|\d\d?[- ]?{_MONTH}[- ]?\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
_DATE = re.compile(rf"(?:{_DAY})(?:[ T,].*)?|(?:19|20)\d\d-\d\d|\d\d?:\d\d.*")
PLAIN_NUMBER = r"^[+-]?[0-9]{0,100}\.?[0-9]{1,100}([eE][+-]?[0-9]{1,2})?$"  # as every engine can read it
_THOUSANDS = re.compile(r"[+-]?\d{1,3}(\.\d{3})?")
_NUMERAL = re.compile(r"[+-]?[\d.,]*\d([eE][+-]?\d+)?")


@dataclass(frozen=True)
class Scale:
    """Where a column's numbers lie, and how finely they are written."""

    centre: float
    below: float  # the robust standard deviation on each side, so that skewed columns come out symmetric
    above: float
    low: float  # the fences
    high: float
    step: float  # the power of ten to which nearly all are rounded
    n_places: int  # how many digits, from that one up, say next to nothing of a value's size


@dataclass(frozen=True)
class Variable:
    """A column of numbers if it has a scale, and of categories if it has levels. Else only blanks count."""

    name: str
    scale: Scale | None = None
    levels: tuple[Any, ...] = ()
    skipped: str = ""  # why its values are not tested
    has_blanks: bool = True  # whether its blanks are tested
    of_source: Labels | None = None  # if it is fixed within sources, each one's level or None
    stray: str = ""  # if it is text that was read as numbers, what was not

    @property
    def has_repeats(self) -> bool:
        """Whether they are tested. Among categories, they show a level that is too rare overall to be."""
        return self.scale is not None or len(self.levels) == MOST_LEVELS


@dataclass(frozen=True)
class Values:
    """One column in memory."""

    distinct: Labels  # sorted; floats, or else text
    codes: Ints  # per row, its place in `distinct`, or MISSING
    opaque: str = ""  # why nothing but its blanks can be known
    stray: str = ""  # as in `Variable`

    @classmethod
    def of(cls, column: np.ma.MaskedArray[Any, Any], as_text: bool = False, opaque: str = "") -> "Values":
        filled, codes = ~np.ma.getmaskarray(column), np.full(len(column), MISSING)
        if opaque or not all(isinstance(value, Hashable) for value in column.compressed()[:100]):
            return cls(np.ones(1), np.where(filled, 0, MISSING), opaque or UNREADABLE)
        distinct, codes[filled] = encode(column.compressed())
        are_numbers = distinct.dtype.kind in "biuf" or all(isinstance(x, Number | np.bool_) for x in distinct)
        if are_numbers and not as_text:
            names, place = encode(distinct.astype(float))
        else:
            names, place = encode(np.array([str(value) or None for value in distinct], dtype=object))
        values = cls(names, np.append(place, MISSING)[codes])
        return values if as_text or values.are_numbers else values._without_strays()

    def _without_strays(self) -> "Values":
        """Text that is mostly numbers, as those numbers. One cell of "<5" must not cost the whole column."""
        is_number, texts = re.compile(PLAIN_NUMBER).fullmatch, self.distinct.tolist()
        if len(texts) < MANY_VALUES or not any(map(is_number, texts[:: len(texts) // 10])):
            return self
        numerals, words = list(filter(is_number, texts)), list(filterfalse(is_number, texts))
        is_ambiguous = all(map(_THOUSANDS.fullmatch, numerals)) and any("." in text for text in numerals)
        if not 0 < len(words) < len(numerals) or is_ambiguous:
            return self
        numbers, place = encode(np.array([float(text) if is_number(text) else np.nan for text in texts]))
        stray = f"just its text, such as “{visible(words[0], 30)}”, which counts as blank"
        return Values(numbers, np.append(place, MISSING)[self.codes], stray=stray)

    @property
    def are_numbers(self) -> bool:
        return self.distinct.dtype.kind == "f"

    def decoded(self) -> Labels:
        """Each row's value. A blank is NaN."""
        return np.append(self.distinct, np.nan)[self.codes]


def recognise(name: str, values: Values, source: Ints, n_sources: int) -> Variable:
    """``source`` has each row's."""
    return replace(_recognise(name, values, source, n_sources), stray=values.stray)


def _recognise(name: str, values: Values, source: Ints, n_sources: int) -> Variable:
    filled, distinct = values.codes != MISSING, values.distinct
    if not filled.any():
        return Variable(name, skipped="blank throughout", has_blanks=False)
    if values.opaque:
        return Variable(name, skipped=values.opaque)
    seen = _Occurrences.of(values.codes[filled], source[filled], len(distinct), n_sources)
    if len(distinct) == 1:
        return Variable(name, skipped="constant")
    levels = seen.commonest_by_source(distinct)
    sizes = np.bincount(source)
    have_several_rows = np.mean(sizes[sizes > 0] > 1) >= 0.5
    if have_several_rows and seen.is_fixed():
        return Variable(name, skipped="fixed within sources", has_blanks=False, of_source=levels)
    if cause := _why_not_numbers(distinct, seen) if values.are_numbers else _why_not_levels(distinct, seen):
        return Variable(name, skipped=cause)
    if values.are_numbers and len(distinct) > 2:
        return Variable(name, scale=_scale(distinct[values.codes[filled]]))
    # Of two levels, either says all; the rarer makes the better sentence.
    common = np.argsort(-seen.by_value, kind="stable")[int(len(distinct) == 2) : MOST_LEVELS]
    variable = Variable(name, levels=tuple(distinct[np.sort(common)].tolist()))
    return variable if have_several_rows else replace(variable, of_source=levels)


@dataclass(frozen=True)
class _Occurrences:
    """The first three arrays have an entry for each value that each source has."""

    source: Ints
    value: Ints
    count: Floats
    by_source: Floats
    by_value: Floats

    @classmethod
    def of(cls, codes: Ints, source: Ints, n_values: int, n_sources: int) -> "_Occurrences":
        keys, count = np.unique(source * n_values + codes, return_counts=True)
        (owner, value), count = np.divmod(keys, n_values), 1.0 * count
        return cls(owner, value, count, sums_by(owner, count, n_sources), sums_by(value, count, n_values))

    def is_fixed(self) -> bool:
        """Against the whole column, since a rare event too is absent from nearly every source."""
        rows, several = self.by_source, self.by_source > 1
        alike = ratio(sums_by(self.source, self.count * (self.count - 1), len(rows)), rows * (rows - 1))
        shares = sums_by(self.value, self.count / rows[self.source]) / np.count_nonzero(rows)
        return bool(several.sum() > 1 and np.mean(1 - alike[several]) < FIXED * (1 - shares @ shares))

    def are_private(self) -> bool:
        """Whether there are many values, nearly all of which are found in one source alone."""
        owners = np.bincount(self.value)
        return len(owners) >= MANY_VALUES and self.by_value @ (owners == 1) > NEARLY_ALL * self.count.sum()

    def commonest_by_source(self, distinct: Labels) -> Labels:
        levels, order = np.full(len(self.by_source), None), np.argsort(self.count, kind="stable")
        levels[self.source[order]] = distinct[self.value[order]]
        return levels


def _why_not_numbers(distinct: Floats, seen: _Occurrences) -> str:
    """Ids and counters are handed out one by one, over the whole table or within each source."""
    if np.any(distinct % 1):
        return ""
    if seen.are_private() and np.median(np.diff(distinct)) <= 2:
        return "an id"
    steps = np.diff(distinct[seen.value])[np.diff(seen.source) == 0]
    is_counter = len(steps) >= MANY_VALUES and min(np.mean(steps == 1), np.mean(seen.count == 1)) > NEARLY_ALL
    return "a row number" if is_counter else ""


def _why_not_levels(distinct: Labels, seen: _Occurrences) -> str:
    some = distinct[:: len(distinct) // 200 + 1]
    if np.mean([bool(_DATE.fullmatch(text)) for text in some]) > 0.5:
        return DATES
    if len(distinct) < MANY_VALUES:
        return ""
    if np.mean([bool(_NUMERAL.fullmatch(text)) for text in some]) > 0.5:
        if words := [place for place, text in enumerate(distinct) if not _NUMERAL.fullmatch(text)]:
            return f"numbers mixed with text, such as “{visible(distinct[words[0]], 30)}”"
        return "numbers stored as text"
    return "an id or free text" if seen.are_private() or len(distinct) > seen.count.sum() / 2 else ""


def _scale(x: Floats) -> Scale:
    low, high = np.quantile(x / 2, FENCES, method="nearest") * 2
    centre = np.median(x / 2) * 2
    gaps = x / 2 - centre / 2  # halved, so that no difference overflows
    sides = [2 * np.median(side) / QUARTILE for side in (-gaps[gaps < 0], gaps[gaps > 0]) if len(side)]
    below, above = np.minimum([sides[0], sides[-1]], np.finfo(float).max)
    size = int(np.floor(np.log10(below / 2 + above / 2)))
    some = np.sort(x)[:: len(x) // 2000 + 1]
    some = some[(some != 0) & (some >= low) & (some <= high)]  # zero is a multiple of anything
    for power in range(size + 1, size - FIGURES - 1, -1):
        with np.errstate(all="ignore"):
            steps = some / np.float64(10) ** power
            on_grid = (np.abs(steps - np.rint(steps)) < OFF_GRID) & (np.rint(steps) != 0)
        if on_grid.sum() >= NEARLY_ALL * len(some):
            break
    step = float(f"1e{power}")
    return Scale(float(centre), float(below), float(above), float(low), float(high), step, size - power)
