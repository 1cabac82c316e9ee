"""Times that are written as text. One notation must fit a whole column, and nothing is guessed."""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from functools import cache
from typing import Any, Literal

from tamis._model.errors import InputError
from tamis._model.text import BLANKS, visible

DateOrder = Literal["dmy", "mdy", "ymd"]

_BLANKS = {*BLANKS, "nat"}
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_CLOCK = re.compile(
    r"(?:^|[\sT,]+)(\d+):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?\s*(Z|UTC|GMT|[+-]\d\d:?(?:\d\d)?)?$",
    re.IGNORECASE,
)
_MONTHS = [
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
]
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_FIELD = re.compile(r"\d+|[^\W\d]+")
_ORDINAL = re.compile(r"(?<=\d)(st|nd|rd|th)\b")
_CENTURY = 69  # two-digit years from this one on are in the 1900s, as in POSIX


def read_times(texts: Sequence[str], order: DateOrder | None = None) -> list[Any]:
    """A number, date, time or duration for each text, and None for a blank."""
    texts = [text.strip() for text in texts]
    filled = [text for text in texts if text.lower() not in _BLANKS]
    if all(map(_NUMBER.fullmatch, filled)):
        times = _numbers(filled)
    else:
        times = _read_all(filled, _iso)
        times = times if len(times) == len(filled) else _dates(filled, order)
    read = dict(zip(filled, times, strict=True))
    return [read.get(text) for text in texts]


def _numbers(texts: list[str]) -> list[Any]:
    marked = [text for text in texts if not text.lstrip("+-").isdigit()]
    if marked and all(map(_GROUPED.fullmatch, marked)) and ("," in marked[0] or len(marked) < len(texts)):
        raise InputError(
            f"The time {marked[0]!r} could have decimals or thousands. "
            "Write times with no separator of thousands."
        )
    numbers = [int(text) if text.lstrip("+-").isdigit() else float(text.replace(",", ".")) for text in texts]
    return [int(x) for x in numbers] if all(x % 1 == 0 for x in numbers) else numbers


def _dates(texts: list[str], order: DateOrder | None) -> list[Any]:
    """Under the one order of day, month and year that reads them all."""
    orders: list[DateOrder] = [order] if order else ["dmy", "mdy", "ymd"]
    readings = {order: _read_all(texts, _reader(order)) for order in orders}
    complete = {order: times for order, times in readings.items() if len(times) == len(texts)}
    if not complete:
        kind = f"a date in the order {order}" if order else "a date"
        stray = texts[max(map(len, readings.values()))]
        raise InputError(
            f"The time {visible(stray, 60)!r} is not a number or {kind}, or is not written like the others. "
            "Write times as 2025-01-31 or 2025-01-31 14:30."
        )
    # Outside ISO's notation a short year seldom comes first, so that must bring the dates closer together.
    spans = {order: _span(times) for order, times in complete.items() if "ymd" in complete}
    if len(spans) > 1 and "-" not in texts[0][:3] and spans.pop("ymd") >= min(spans.values()):
        del complete["ymd"]
    for text, *times in zip(texts, *complete.values(), strict=True) if len(complete) > 1 else ():
        if len(set(times)) > 1:
            raise InputError(
                f"The date {text!r} could have its day, month and year in several orders. Write dates as "
                f"2025-01-31, or use {' or '.join(f'--date-order {order}' for order in complete)}."
            )
    return next(iter(complete.values()))


def _span(times: list[Any]) -> int:
    days = [moment.toordinal() for moment in times if isinstance(moment, date)]
    return max(days, default=0) - min(days, default=0)


def _read_all(texts: list[str], read: Callable[[str], Any]) -> list[Any]:
    """As many as can be read, from the first."""
    times = []
    for text in texts:
        try:
            times.append(read(text))
        except (ValueError, OverflowError):
            break
    return times


def _iso(text: str) -> date:
    return date.fromisoformat(text) if len(text) <= len("2025-01-31") else datetime.fromisoformat(text)


def _reader(order: DateOrder) -> Callable[[str], Any]:
    @cache  # a day has many readings
    def day_of(text: str) -> date:
        return _date(text, order)

    def read(text: str) -> date | timedelta:
        if not (clock := _CLOCK.search(text)):
            return day_of(text)
        hours, minutes, seconds, half, zone = clock.groups("")
        hours = int(hours) % 12 + 12 * (half.lower() == "p") if half else int(hours)
        since = timedelta(hours=hours, minutes=int(minutes), seconds=float(seconds.replace(",", ".") or 0))
        if not clock.start():
            return since
        midnight = time.fromisoformat("00:00" + ("Z" if zone.isalpha() else zone))
        return datetime.combine(day_of(text[: clock.start()]), midnight) + since

    return read


def _date(text: str, order: DateOrder) -> date:
    """A month's name, or a year of four digits, settles its own place."""
    fields = _FIELD.findall(_ORDINAL.sub("", _WEEKDAY.sub("", text.lower())))
    parts, numbers = {}, [field for field in fields if field.isdigit()]
    if words := [field for field in fields if not field.isdigit() and field not in "年月日"]:
        ((parts["m"],),) = [
            [i + 1 for i, month in enumerate(_MONTHS) if month.startswith(word)] for word in words
        ]
        order = "dmy"
    if numbers and len(numbers[0]) == 4:
        order = "ymd"
    elif order == "ymd" and (not numbers or len(numbers[-1]) > 2):
        raise ValueError(text)
    missing = [part for part in order if part not in parts]
    if len(numbers) == len(missing) - 1 and any(len(number) == 4 for number in numbers):
        parts["d"], missing = 1, [part for part in missing if part != "d"]  # a whole month
    parts |= dict(zip(missing, map(int, numbers), strict=True))
    year = parts["y"] + (0 if parts["y"] >= 100 else 1900 if parts["y"] >= _CENTURY else 2000)
    return date(year, parts["m"], parts["d"])
