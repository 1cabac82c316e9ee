"""Names and numbers as people should read them."""

import math
import re
from collections.abc import Callable, Sequence

# Control codes, line breaks and the marks that reorder text: each can make a display say something else.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_PLAIN_RANGE = 1e-5, 1e13  # outside it, exponents are shorter than zeros
_MOST_FIGURES = 12


def visible(text: object, most: int = 2000) -> str:
    """The text with control codes spelt out, and its middle left out if it is too long."""
    shown = _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text))
    return shown if len(shown) <= most else f"{shown[: most // 2]}…{shown[len(shown) - (most - 1) // 2 :]}"


def numbers_to_within(error: float) -> Callable[[float], str]:
    """Writes numbers down to the second figure of the error."""
    last = math.floor(math.log10(error)) - 1

    def write(value: float) -> str:
        if not math.isfinite(value):
            return "unbounded"
        size = max(abs(value), error)
        if _PLAIN_RANGE[0] <= size < _PLAIN_RANGE[1]:
            return f"{value:z,.{min(max(-last, 0), _MOST_FIGURES)}f}"
        return f"{value:z.{min(math.floor(math.log10(size)) - last, _MOST_FIGURES // 2)}e}"

    return write


def number(value: float) -> str:
    """Two significant figures, or all of a large number's whole ones."""
    return numbers_to_within(abs(value) if math.isfinite(value) else 1)(value) if value else "0"


def percentages_to_within(error: float) -> Callable[[float], str]:
    """Writes shares with the digits that one figure of the error calls for."""
    digits = min(max(-math.floor(math.log10(100 * error)), 1), 6)
    return lambda share: f"{share:z.{digits}%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Sequence[object], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(visible(name, 200) for name in names[:most]) + more
