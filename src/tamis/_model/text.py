"""Users' names in a sentence, where they must stay text."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # the command reports errors without loading NumPy
    from tamis._model.arrays import Labels

# Control codes, line breaks and the marks that reorder text: each can make a display say something else.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
LONGEST_NAME = 200  # characters, so that one name cannot crowd out the rest of its sentence

# "Missing", exactly as programs write it. In a column of any text, "Na" and "." may be values.
EXACT_BLANKS = "", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"
BLANKS = (*dict.fromkeys(map(str.lower, EXACT_BLANKS)), ".")  # to match a cell in lower case


def visible(text: object, most: int = 2000) -> str:
    """The text with control codes spelt out, and its middle left out if it is too long."""
    shown = _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text))
    return shown if len(shown) <= most else f"{shown[: most // 2]}…{shown[len(shown) - (most - 1) // 2 :]}"


def some(names: Sequence[Any], most: int = 5, write: Callable[[Any], str] = str) -> str:
    """The first few, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(visible(write(name), LONGEST_NAME) for name in names[:most]) + more


def either(words: Sequence[str]) -> str:
    """As in "a, b or c"."""
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def listed(labels: "Labels") -> str:
    """A few labels as Python writes them, so that a message tells 7 from '7'."""
    return some(labels.tolist(), write=repr)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def trust_share(share: float) -> str:
    """A loss is never written as none."""
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"
