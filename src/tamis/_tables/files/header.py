"""Finding the header: it is the first row that has the columns which the user named."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from tamis._model.errors import InputError
from tamis._model.text import BLANKS, some
from tamis._tables.files.cells import NAMES_SHOWN, Column, folded, quoted, text_of
from tamis._tables.files.database import sql, trimmed
from tamis._tables.files.options import Options

MOST_COLUMNS, MOST_ABOVE = 16_384, 1_000  # Excel's own limit; rows above the header
_MOST_BELOW, ROWS_COMPARED = 3, 100  # rows of a header below its names, and the rows that tell them from data
_UNLIKELY = 0.06  # in each of two columns at least
_NUMBERED = re.compile(r"(.*)#([1-9]\d*)")  # "temp#2" is the second of the columns called "temp"
_QUALTRICS = re.compile(r"""\{['"]ImportId['"]:""")  # the last row of that tool's header
_FIGURE = re.compile(r"\W*\d\S*( \S+){0,2}$")  # a number, an amount or a date, but not a numbered question


@dataclass(frozen=True)
class Header:
    """A row that may be the header. Rows are numbered from 1, as in a spreadsheet."""

    file: str  # as a message names it
    row: int
    names: list[str]
    missing: list[str]

    @property
    def merit(self) -> tuple[int, int, int]:
        """Among rows that lack as many names, the one with most words is the one to show the user."""
        return -len(self.missing), sum(any(map(str.isalpha, name)) for name in self.names), any(self.names)

    def positions(self, wanted: Sequence[str]) -> list[int]:
        """Where each wanted column stands, or a message that says why that cannot be told."""
        found = [_matches(name, self.names) for name in wanted]
        for name, places in zip(wanted, found, strict=True):
            if not places:
                raise InputError(self._unknown(name))
            if len(places) > 1:
                which = f"Say which, as {quoted(name + '#1')} or {quoted(name + '#2')}."
                raise InputError(f"{self.file} has {len(places)} columns called {quoted(name)}. {which}")
        return [place for (place,) in found]

    def others(self, wanted: Sequence[str]) -> list[str]:
        """A name that finds each of the other columns that have one."""
        taken, keys = self.positions(wanted), list(map(folded, self.names))
        nth = [f"#{keys[:i].count(key) + 1}" * (keys.count(key) > 1) for i, key in enumerate(keys)]
        return [name + nth[i] for i, name in enumerate(self.names) if name and i not in taken]

    def last_row(self, rows: Sequence[Sequence[Any]], wanted: Sequence[str], options: Options) -> int:
        """The number of the header's last row: questions or units may stand below the names."""
        source, width = self.positions(wanted)[0], len(self.names)
        if options.header_rows:
            return min(self.row + options.header_rows - 1, len(rows))
        below = [[*map(text_of, row), *[""] * width][:width] for row in rows[self.row :][:ROWS_COMPARED]]
        top, later, blanks = below[:_MOST_BELOW], below[_MOST_BELOW:], {*BLANKS, *map(folded, options.blank)}
        for n, row in enumerate(top, start=1):
            if any(map(_QUALTRICS.match, row)):
                return self.row + n
        columns = [
            [cell for cell in cells if cell.lower() not in blanks] for cells in zip(*later, strict=True)
        ]
        odd = list(takewhile(lambda row: _is_heading(row, columns, source, blanks), top))
        # A row is no data if it has no source, or the source's heading is merged down into it.
        if any(row[source] not in ("", self.names[source]) for row in odd):
            shown = quoted(", ".join(odd[0]))
            raise InputError(
                f"Row {self.row + 1:,} of {self.file} looks like part of the header: {shown}. "
                f"Give --header-rows {len(odd) + 1} if it is, or --header-rows 1 if it is data."
            )
        return self.row + len(odd)

    def select(self, columns: Sequence[Column], stored: Sequence[int]) -> str:
        """SQL for the columns, from among c0, c1…, then for whether the row is not the header again."""
        names = [self.names[i].lower() for i in self.positions([column.name for column in columns])]
        pairs = [(f"c{i}", name) for i, name in zip(stored, names, strict=True) if name]
        # The first test only saves time.
        begin = (f"ascii({cell}) IN (32, {ord(name[0])}, {ord(name.upper()[0])})" for cell, name in pairs)
        same = (f"lower({trimmed(cell)}) = {sql(name)}" for cell, name in pairs)
        cells = ", ".join(f"nullif(c{i}, '') AS {c.alias}" for i, c in zip(stored, columns, strict=True))
        return f"{cells}, CASE WHEN {' AND '.join(begin)} THEN {' AND '.join(same)} END IS NOT TRUE"

    def _unknown(self, name: str) -> str:
        if not (known := {folded(known): known for known in self.names if known}):
            return f"{self.file} is empty. Give a file with a header and rows below it."
        close = difflib.get_close_matches(folded(name), known, n=1)
        hint = f"Did you mean {quoted(known[close[0]])}?" if close else "Name one of those."
        hint += " If they look wrong, give --delimiter or --encoding." * (len(self.missing) > 1)
        columns = some(list(known.values()), NAMES_SHOWN, quoted)
        return f"{self.file} has no column {quoted(name)}. Its columns are {columns}. {hint}"


def find_header(rows: Iterable[Sequence[Any]], wanted: Sequence[str], path: Path) -> Header:
    """The first row with every wanted name, or else the row that comes nearest."""
    best = Header(quoted(path.name), 0, [], list(wanted))
    for number, row in enumerate(islice(rows, MOST_ABOVE + 1), start=1):
        if len(row) > MOST_COLUMNS:
            raise InputError(f"{best.file} has {len(row):,} columns; the limit is {MOST_COLUMNS:,}.")
        names = [text_of(cell) for cell in row]
        present = {folded(name) for name in set(names)}
        unseen = [name for name in wanted if folded(text_of(name)) not in present]
        header = Header(
            best.file, number, names, [n for n in unseen if not ("#" in n and _matches(n, names))]
        )
        if not header.missing:
            return header
        best = max(best, header, key=lambda found: found.merit)
    return best


def _is_heading(row: list[str], columns: list[list[str]], source: int, blanks: set[str]) -> bool:
    """Whether a row with no figure, and no later row's source, is unlike the cells below it.

    It has a question, or a word above figures, or a word of its own in every column whose values repeat.
    """
    if not columns or any(map(_FIGURE.match, row)) or row[source] in columns[source]:
        return False
    pairs = zip(row, columns, strict=True)
    filled = [
        (cell, later) for cell, later in pairs if len(later) > _MOST_BELOW and folded(cell) not in blanks
    ]
    is_new = [cell not in later for cell, later in filled if _chance_of_new(later) < _UNLIKELY]
    return (len(is_new) > 1 and all(is_new)) or any(
        all(map(_FIGURE.match, later)) or (cell.endswith("?") and "?" not in "".join(later))
        for cell, later in filled
    )


def _chance_of_new(cells: list[str]) -> float:
    """That one more cell differs from all of these: the Good–Turing estimate, plus one for a short column."""
    return (1 + list(Counter(cells).values()).count(1)) / len(cells)


def _matches(name: str, names: list[str]) -> list[int]:
    """Letter case counts only where it tells two columns apart."""
    name, keys = text_of(name), list(map(folded, names))
    numbered = None if folded(name) in keys else _NUMBERED.fullmatch(name)
    wanted = folded(numbered[1] if numbered else name)
    alike = [i for i, key in enumerate(keys) if key == wanted]
    return alike[int(numbered[2]) - 1 :][:1] if numbered else [i for i in alike if names[i] == name] or alike
