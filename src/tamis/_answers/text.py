"""Names and numbers as people should read them."""

import math
import re
from collections.abc import Callable

# Control codes, line breaks and the marks that reorder text: each can make a display say something else.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_PLAIN_RANGE = 1e-5, 1e13  # outside it, exponents are shorter than zeros


def visible(text: object, most: int = 2000) -> str:
    """The text with control codes spelt out, and its middle left out if it is too long."""
    shown = _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text))
    return shown if len(shown) <= most else f"{shown[: most // 2]}…{shown[len(shown) - (most - 1) // 2 :]}"


def numbers_to_within(error: float, size: float) -> Callable[[float], str]:
    """Writes numbers of about this size with the digits that two figures of the error call for."""
    size = abs(size) if math.isfinite(size) and size else 1.0
    error = error if size * 1e-13 < error < math.inf else size / 100
    last = math.floor(math.log10(error)) - 1

    def write(value: float) -> str:
        if not math.isfinite(value):
            return "unbounded"
        if not value or _PLAIN_RANGE[0] <= max(abs(value), error) < _PLAIN_RANGE[1]:
            return f"{value:z,.{max(-last, 0) if last > -16 else 0}f}"
        return f"{value:.{min(max(math.floor(math.log10(abs(value))) - last, 1), 6)}e}"

    return write


def number(value: float) -> str:
    """Two significant figures, or all of a large number's whole ones."""
    return numbers_to_within(abs(value), value)(value)


def percentages_to_within(error: float) -> Callable[[float], str]:
    """Writes shares with the digits that one figure of the error calls for."""
    digits = min(max(-math.floor(math.log10(100 * error)), 1), 6) if 0 < error < 1 else 1
    return lambda share: f"{share:z.{digits}%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
