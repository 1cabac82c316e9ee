"""The named columns, and the text of a cell."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any, Literal

# Besides white space: the padding of fixed-width exports, and marks that take no room.
PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\u200b\ufeff"
YES = ("true", "t", "yes", "y", "oui", "vrai", "ja", "wahr", "sí", "si", "verdadero")
NO = ("false", "f", "no", "n", "non", "faux", "nein", "falsch", "falso")
# Follows a number that the file stores as such, and that the decimal mark therefore leaves alone.
STORED = "\f"
# A row's `place` is its file's index, shifted by this many bits, plus its number in that file.
ROW_BITS = 40
LINE_BYTES = 2**22  # the limit: 128 of Excel's largest cells
NAMES_SHOWN = 20  # of the columns or sheets that a message offers
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
_QUOTED_CHARACTERS = 60


@dataclass(frozen=True)
class Column:
    """A column as the user named it. Queries know it by its alias. "any" is numbers if every cell is one.

    A "feature" is read as a "number" is, but stays text if it has a word, or nothing but Yes and No.
    """

    alias: str
    name: str
    kind: Literal["text", "number", "feature", "any"]


def text_of(value: Any) -> str:
    """A cell as its writer saw it, less surrounding spaces, and with one encoding of each accent."""
    if isinstance(value, str):  # a NUL stands for an empty line
        text = value.strip(PADDING).replace("\r\n", "\n").replace("\n\0", "\n")
        return unicodedata.normalize("NFC", text)
    if isinstance(value, float):
        return "" if value != value else repr(value).removesuffix(".0")
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def number_of(text: str) -> float | None:
    """The value of a plain number, with either decimal mark."""
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


@lru_cache(maxsize=2**15)  # each name of a wide header is compared with every other
def folded(text: str) -> str:
    """What is left of a name when letter case, letter width and runs of spaces do not count."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def quoted(text: str) -> str:
    """A user's text for a message: short, and with control characters spelt out."""
    return repr(text if len(text) <= _QUOTED_CHARACTERS else text[:_QUOTED_CHARACTERS] + "…")
