"""Numbers written as text: with either decimal mark, grouped digits, a unit, or as Yes and No.

`split` gives each cell a value, if it is a plain number, and a form. The forms are few, so `parse` can look
at them all, settle the decimal mark and the unit, and refuse what is still in doubt.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from duckdb import DuckDBPyRelation

from tamis._model.errors import InputError
from tamis._model.text import BLANKS
from tamis._tables.files.cells import NO, STORED, YES, Column, number_of, quoted, text_of
from tamis._tables.files.database import sql
from tamis._tables.files.options import Options

INTEGERS = {sign + size for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint")}
NUMBERS = {*INTEGERS, "decimal", "float", "double"}  # DuckDB's types
_BLANKS = (*BLANKS, "none", "-nan", "inf", "+inf", "-inf", "infinity", "-infinity")
_TYPESET, _PLAIN = (
    "−–\u00a0\u202f\u2009\u3000\t\r\n\f－＋．％０１２３４５６７８９’",
    "--        -+.%0123456789'",
)
_NUMERIC = ("number", "feature")  # kinds of column
_MOST_KINDS = 1_000  # more than one unit can be written in, so a column with more has a fault among these
_LONGEST_FRAME = 100  # enough to tell prose from a number with a unit
_MARKS, _OTHER = {".": "point", ",": "comma"}, {".": ",", ",": "."}
_DIGITS = r"[.,]?\d(?:[\d.,'' ]*\d)?[.,]?(?:[eE][+-]?\d+)?"
_CURRENCY = (
    r"[A-Z]{0,3}[$¢-¥₠-₿฿%]|(?:kr|Kr|Rs|Rp|Fr|Ksh|KSh)\.?|RM|R(?= )|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD"
    r"|SEK|NOK|DKK|PLN|CZK|HUF|RON|RUB|TRY|ILS|AED|SAR|EGP|ZAR|NGN|KES|HKD|SGD|KRW|THB|IDR|MYR|PHP|BRL|MXN"
)
_POINT_MONEY = ("$#", "£#", "¥#", "₹#")  # where these lead an amount, a comma groups its thousands
# What may stand around the digits, which are shown as #. Accountants put a negative amount in brackets.
_FRAME = re.compile(
    rf"(?:[+-]?(?P<before>{_CURRENCY})?|(?P<first>{_CURRENCY}) ?[+-]) ?# ?"
    rf"(?P<after>(?:{_CURRENCY}|[^\W\d_]|[‰°℃℉/\"])[\w°/%·^.-]{{0,15}}(?: [a-zA-Z]{{1,15}})?)?"
)
_BRACKETS = re.compile(rf"(?=.*(?:{_CURRENCY}))(.*)\((.*#.*)\)")
Where = Callable[[int], str]  # says, for a message, where the row with some `place` is


def split(cells: DuckDBPyRelation, columns: Sequence[Column]) -> DuckDBPyRelation:
    """Turn each text column `x` that may hold numbers into `x_value` and `x_form`.

    The form of a plain number is a stand-in, such as 0,0. That of any other cell is its text.
    """
    types = dict(zip(cells.columns, cells.types, strict=True))
    written = [column for column in columns if column.kind != "text" and types[column.alias] == "VARCHAR"]
    casts, forms = [], []
    for x in (column.alias for column in written):
        # DuckDB would also take 1_0 and +-3. Looking for a comma is quicker than replacing none.
        casts.append(f"""CASE WHEN NOT contains({x}, '_') AND NOT contains({x}, '+-')
            THEN TRY_CAST(if(contains({x}, ','), replace({x}, ',', '.'), {x}) AS DOUBLE) END AS {x}_value""")
        # 1.234 could be a thousand and more; 0.234 and 1.23 could not. The first test only saves time.
        grouped = rf"""(strlen({x}) <= 8 OR contains({x}, ' ')) AND abs({x}_value) >= 1
            AND regexp_full_match({x}, '\s*[+-]?[1-9]\d?\d?[.,]\d\d\d\s*')"""
        forms.append(f"""CASE WHEN {x}_value IS NULL OR NOT isfinite({x}_value) THEN {x}
            WHEN ends_with({x}, {sql(STORED)}) THEN '0e0'
            WHEN contains({x}, '.') THEN CASE WHEN {grouped} THEN '1.000' ELSE '0.0' END
            WHEN contains({x}, ',') THEN CASE WHEN {grouped} THEN '1,000' ELSE '0,0' END
            ELSE '0' END AS {x}_form""")
    known = ", ".join(column.alias for column in written if column.kind == "number")
    kept = f"* EXCLUDE ({known})" if known else "*"
    return cells.project(", ".join(["*", *casts])).project(", ".join([kept, *forms]))


class _Example(NamedTuple):
    """The first cell of a kind."""

    text: str
    cell: str  # for a message
    frame: str  # the text with # for its digits
    marks: str  # the decimal marks under which those are a number
    is_marked: bool  # whether they hold a point or a comma
    is_plain: bool  # whether `split` found their values, and no mark could change those
    is_whole: bool  # whether they are digits alone
    is_binary: bool  # whether all such cells are 0 or 1
    is_long: bool  # whether any has more digits than a double holds, as an id may

    @property
    def is_answer(self) -> bool:
        return self.frame.lower() in YES + NO

    @property
    def unit(self) -> str | None:
        """None if the cell is no number."""
        found = _FRAME.fullmatch(_BRACKETS.sub(r"\1\2", self.frame))
        return "".join(found.groups("")) if found and self.marks else None


def parse(
    cells: DuckDBPyRelation, columns: Sequence[Column], options: Options, delimiter: str | None, where: Where
) -> tuple[dict[str, str], dict[str, Any]]:
    """SQL for each column of numbers, by alias, and the decimal mark and units of any that were text."""
    numbers, found, units = dict[str, str](), dict[Column, list[_Example]](), dict[str, str]()
    types = {name: kind.id for name, kind in zip(cells.columns, cells.types, strict=True)}
    written = [column for column in columns if f"{column.alias}_form" in types]
    seen = _examples(cells, written, options.blank, where) if written else {}
    for column in columns:
        if (examples := seen.get(column)) is not None:
            if (fault := _fault(examples)) and column.kind == "number":
                raise InputError(fault)
            if not (fault or _names_levels(column, examples)):
                found[column] = examples
        elif column.kind in _NUMERIC or (column.kind == "any" and types[column.alias] in NUMBERS):
            numbers[column.alias] = _unless_code(column.alias, options.blank, types[column.alias])
    mark = options.decimal or _decimal_mark(found, delimiter)
    for column, examples in found.items():
        if not (wrong := [example for example in examples if example.marks and mark not in example.marks]):
            x, is_plain = column.alias, all(example.is_plain for example in examples)
            number = (
                f"if(isfinite({x}_value), {x}_value, NULL)" if is_plain else _number(x, mark, options.blank)
            )
            numbers[column.alias] = _unless_code(number, options.blank)
            units.update((column.name, unit) for example in examples if (unit := example.unit))
        elif column.kind in _NUMERIC:
            remedy = "Write all numbers in one way, and give --decimal if need be."
            raise InputError(f"{wrong[0].cell} is not a number with a decimal {_MARKS[mark]}. {remedy}")
    return numbers, ({"decimal": mark} if found else {}) | ({"units": units} if units else {})


def _examples(
    cells: DuckDBPyRelation, columns: Sequence[Column], blanks: Sequence[str], where: Where
) -> dict[Column, list[_Example]]:
    """A cell of each kind that each column holds, in the file's order. Rows without a source do not count."""
    values, texts = (", ".join(f"{column.alias}_{part}" for column in columns) for part in ("value", "form"))
    own = cells.project(f"""source, place, unnest({list(range(len(columns)))}) AS j,
        unnest([{values}]) AS x, unnest([{texts}]) AS form""")
    own = own.filter(f"""(x IS NULL) = ({_unless_code("x", blanks)} IS NULL)
        AND if(x IS NULL, trim(source::VARCHAR) <> '', source IS NOT NULL)""")
    forms = own.aggregate("""j, form, min(place) AS first, arg_min(x, place) AS value, max(abs(x)) AS largest,
        bool_and(x IN (0, 1)) AS is_binary""")
    forms = forms.project(f"*, {_tidy('form')} AS text, regexp_extract(text, '{_DIGITS}') AS digits")
    marks = (f"CASE WHEN regexp_full_match(digits, '{_pattern(m)}') THEN '{m}' ELSE '' END" for m in _MARKS)
    forms = forms.filter(f"NOT {_is_blank('text', blanks)}")
    frame = f"left(regexp_replace(replace(text, '#', '##'), '{_DIGITS}', '#'), {_LONGEST_FRAME})"
    kinds = forms.aggregate(f"""j, min(first) AS place, arg_min(form, first), arg_min(value, first), {frame},
        {" || ".join(marks)}, regexp_matches(digits, '[.,]'), form IN ('0', '0.0', '0,0', '0e0'), form = '0',
        bool_and(is_binary IS TRUE), bool_or(form = '0' AND largest >= 2 ** 53)""")
    kinds = kinds.project("*, row_number() OVER (PARTITION BY j ORDER BY place) AS nth")
    examples: dict[Column, list[_Example]] = {column: [] for column in columns}
    for j, place, form, number, *rest, _ in kinds.filter(f"nth <= {_MOST_KINDS}").order("nth").fetchall():
        text = text_of(form if number is None else f"{number:.3f}" if form[0] == "1" else number)
        text = text.replace(".", ",") if number is not None and "," in form else text
        cell = f"{quoted(text)} in column {quoted(columns[j].name)}, {where(place)},"
        examples[columns[j]].append(_Example(text, cell, *rest))
    return examples


def _fault(examples: list[_Example]) -> str | None:
    """Why the cells are not numbers in one unit. Yes and No may stand beside 0 and 1 only."""
    numbers = [example for example in examples if example.unit is not None]
    for example in examples:
        if example.unit is None and not (example.is_answer and all(other.is_binary for other in numbers)):
            remedy = f"Correct it, or leave such cells out with --blank={quoted(example.text)}."
            if not (numbers or any(other.is_answer for other in examples)):
                remedy = "Nor is any other cell there. Name another column, or code this one as numbers."
            return f"{example.cell} is not a number. {remedy}"
        if example.unit is not None and _stem(example.unit) != _stem(numbers[0].unit or ""):
            return f"{example.cell} is not in the same unit as {quoted(numbers[0].text)}. Give all cells one."
    return None


def _names_levels(column: Column, examples: list[_Example]) -> bool:
    """Whether cells that could be read as numbers are better kept as text."""
    if column.kind == "feature":
        return bool(examples) and all(example.is_answer for example in examples)
    return column.kind == "any" and any(example.is_answer or example.is_long for example in examples)


def _stem(unit: str) -> str:
    """The same for inch and inches, and for the two ways to encode µ."""
    return re.sub(r"(?<=[a-z]{2})e?s?$", "", unicodedata.normalize("NFKC", unit), count=1)


def _decimal_mark(found: dict[Column, list[_Example]], delimiter: str | None) -> str:
    """The mark that most columns show, unless a column that must hold numbers shows one."""
    shown = {(c, e.marks) for c, examples in found.items() for e in examples if len(e.marks) == 1}
    if votes := [mark for c, mark in shown if c.kind in _NUMERIC] or [mark for _, mark in shown]:
        return max(",." if delimiter == ";" else ".,", key=votes.count)
    for examples in found.values():
        # A point is taken as decimal unless something suggests otherwise: semicolons, which go with
        # decimal commas, or whole numbers in the same column, with a unit or where commas separate nothing.
        wholes = (not e.is_marked if e.unit else e.is_whole and delimiter != "," for e in examples)
        odd_point = delimiter == ";" or any(wholes)
        for example in examples:
            odd_comma = delimiter == ";" or not example.frame.endswith(_POINT_MONEY)
            if example.is_marked and (odd_comma if "," in example.text else odd_point):
                remedy = "Give the decimal mark: --decimal . or --decimal ,"
                raise InputError(f"{example.cell} could have decimals or thousands. {remedy}")
    return "."


def _number(x: str, mark: str, blanks: Sequence[str]) -> str:
    """SQL for the value of any cell of a column that has passed."""
    text, other = _tidy(f"{x}_form"), _OTHER[mark]
    digits = f"translate(regexp_extract({text}, '{_DIGITS}'), '{mark}{other} ''', '.')"
    sign = rf"CASE WHEN regexp_matches({x}_form, '^\D*[-−–－(].*[\d０-９]') THEN -1 ELSE 1 END"
    plain = _unless_code(f"{x}_value", blanks)
    return f"""CASE WHEN {x}_form = '1{other}000' THEN round(1000 * {plain})
        WHEN isfinite({x}_value) OR {x}_form IS NULL THEN {plain}
        WHEN {_is_blank(text, blanks)} THEN NULL
        WHEN lower({text}) IN {YES} THEN 1 WHEN lower({text}) IN {NO} THEN 0
        ELSE {sign} * TRY_CAST({digits} AS DOUBLE) END"""


def _unless_code(number: str, blanks: Sequence[str], kind: str = "double") -> str:
    """A code for "missing" is matched by value. In 32 bits, -99.9 is another number than in 64."""
    precision = "FLOAT" if kind == "float" else "DOUBLE"
    codes = sql(word.replace(",", ".") for word in blanks if number_of(word) is not None)
    is_code = f"list_contains(TRY_CAST({codes} AS {precision}[]), ({number})::{precision})"
    return f"CASE WHEN {is_code} THEN NULL ELSE {number} END" if blanks else number


def _is_blank(text: str, blanks: Sequence[str]) -> str:
    words = ", ".join(f"lower({_tidy(sql(word))})" for word in blanks)
    return f"list_contains({sql(_BLANKS)} || [{words}], lower({text}))"


def _tidy(text: str) -> str:
    return f"trim(translate({text}, {sql(_TYPESET + chr(0))}, {sql(_PLAIN)}))"


def _pattern(mark: str) -> str:
    """Digits may be grouped in threes, or as in India, by a space, an apostrophe or the other mark."""
    gap = f"[ ''{_OTHER[mark]}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({gap}\d{{3}})+|[1-9]\d?({gap}\d\d)+{gap}\d{{3}})"
    return rf"(?i)({whole}([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?"
