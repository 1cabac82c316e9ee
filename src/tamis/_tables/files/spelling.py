"""From what a cell holds to the name of a source, stratum or category."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from duckdb import DuckDBPyRelation

from tamis._model.dates import read_times
from tamis._model.errors import InputError
from tamis._model.text import BLANKS
from tamis._tables.files.cells import NO, YES, Column, folded, number_of, quoted, text_of
from tamis._tables.files.options import Options
from tamis._tables.files.totals import totals_among
from tamis._tables.frames import LeftOut

Name = str | LeftOut | None
# A number as a program writes it. One with zeros in front, such as 007, is a code.
_NUMERAL = re.compile(r"-?(?=[.,]?\d)(0|[1-9]\d*)?([.,]\d*)?([eE][+-]\d\d?)?", re.ASCII)
_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")  # perhaps thousands
_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+(1[1-9]|[2-9]\d)")  # as a spreadsheet saves a long id


class Spelling:
    """Names the distinct values of a key column, so that no check costs a pass over the rows."""

    def __init__(
        self,
        table: DuckDBPyRelation,
        columns: Sequence[Column],
        numbers: list[str],
        options: Options,
        edges: bool,
    ) -> None:
        self._table, self._numbers, self._options, self._edges = table, numbers, options, edges
        self._columns = {column.alias: column.name for column in columns}
        self._levels = {column.alias for column in columns if column.kind in ("feature", "any")}
        self._names: dict[str, dict[str, Name]] = {}
        self._first: dict[tuple[str, str | Decimal], str] = {}
        self._blanks = set(map(_value_of, options.blank))

    def of_column(self, alias: str) -> dict[str, Name]:
        """The name of each value that a column stores, by DuckDB's text for it."""
        stored = self._table.project(alias).distinct().project(f"*, {alias}::VARCHAR").fetchall()
        return dict(
            zip((text for _, text in stored), self(alias, (value for value, _ in stored)), strict=True)
        )

    def __call__(self, alias: str, values: Iterable[Any]) -> list[Any]:
        """The first call for a column must have all its values."""
        if alias == "time":  # which has no names, but numbers or dates
            texts = [
                "" if self._blanks and _value_of(text) in self._blanks else text
                for text in map(text_of, values)
            ]
            return read_times(texts, self._options.date_order)
        if alias == "gold":  # spelt as the labels are; a word for "missing" is that, unless a rater gave it
            texts, given = list(map(text_of, values)), self._names["label"]
            return self("label", ["" if t.lower() in BLANKS and t not in given else t for t in texts])
        texts, names = [text_of(value) for value in values], self._names.setdefault(alias, {})
        # Sorted, so that the spelling which stands for the others does not depend on row order.
        if new := sorted(set(texts) - names.keys()):
            filled = [text for text in new if text.lower() not in BLANKS]
            numeric = bool(filled) and all(number_of(text) is not None for text in filled)
            numeric &= self._options.case != "keep"
            if alias in self._levels and filled and all(text.lower() in YES + NO for text in filled):
                names |= {text: None for text in new if text.lower() in BLANKS}  # NA is no third answer
                new = filled
            totals = (
                () if self._options.totals == "keep" else totals_among(self._table, self._numbers, alias, new)
            )
            names |= {text: self._name(alias, text, numeric, text in totals) for text in new}
        return [names[text] for text in texts]

    def _name(self, alias: str, text: str, numeric: bool, is_total: bool) -> Name:
        is_id = alias == "source" or (self._edges and alias == "label")
        cell = f"{quoted(text)} in column {quoted(self._columns[alias])}"
        if not text or (numeric and text.lower() in BLANKS):
            return "" if is_id and alias == "label" else None
        if (
            not is_id
            and alias not in ("stratum", "item")
            and self._blanks
            and _value_of(text) in self._blanks
        ):
            return None
        if is_total and self._options.totals == "drop":
            return LeftOut("totals row")
        if is_total:
            raise InputError(f"{cell} looks like a row of totals. Use --totals drop, or --totals keep.")
        if self._options.case == "keep":
            return text
        if is_id and _ROUNDED.fullmatch(text):
            raise InputError(
                f"{cell} looks like a long id that was rounded. Save it as text, or --case keep."
            )
        key = folded(text)
        if _NUMERAL.fullmatch(key):
            key = Decimal(key.replace(",", "."))
            if numeric and not is_id and key == int(key) and not _GROUPED.fullmatch(text):
                text = str(int(key))  # 5.0 and 1e+05 are how some programs write whole numbers
        first = self._first.setdefault(("source" if is_id else alias, key), text)
        if first != text and self._options.case is None:
            raise InputError(
                f"{quoted(first)} and {cell} differ only in letter case, width, spacing or notation. Use "
                "--case fold if they are the same, or --case keep if not."
            )
        return first


def _value_of(text: str) -> str | float:
    """What a word for "missing" is matched by, so that -99 covers -99.0."""
    return folded(text) if (number := number_of(text)) is None else number
