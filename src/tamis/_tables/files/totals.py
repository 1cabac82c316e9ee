"""Rows of totals, which would count the data twice. Some names say enough; others need the numbers too."""

import re
from collections.abc import Sequence
from statistics import median

from duckdb import DuckDBPyRelation

from tamis._tables.files.database import sql, trimmed

_TOTAL = (
    r"(sub-?)?tota(ls?|le|al)|sum|summe|gesamt(ergebnis|summe)?|insgesamt|overall|合[計计]|итого|всего"
    r"|average|mean|median|moyenne|mittelwert|durchschnitt|promedio|std\.? ?dev\.?|standard deviation"
)
_TAIL = r" g[eé]n[eé]ral| \(.*\)|(:| -| for| of| across| all) .+"
_SURE = re.compile(rf"(?i)(.+ (totals?|average)|(grand |overall )?({_TOTAL}))({_TAIL})?:?")
_LIKELY = re.compile(rf"(?i)\b({_TOTAL}|all|combined|avg)(\b|_)")
_TOLERANCE = 0.01  # for totals of rounded numbers
_MANY = 4  # beside sources with so many rows, one of a single row stands out


def totals_among(table: DuckDBPyRelation, numbers: Sequence[str], alias: str, texts: list[str]) -> set[str]:
    """Which values of a key column name totals. ``numbers`` are the aliases of the columns of numbers."""
    if alias != "source" and (alias != "label" or "count" not in numbers):
        return set()
    found = {text for text in texts if alias == "source" and _SURE.fullmatch(text)}
    if not (likely := set(filter(_LIKELY.search, texts)) - found):
        return found
    rows = table.project(f"*, {trimmed(alias + '::VARCHAR')} AS name")
    rows, within = rows.filter(f"name <> '' AND name NOT IN {sql(found)}"), "source"
    if alias == "source":
        sizes, within = dict(rows.aggregate("name, count(*)").fetchall()), "label" * ("label" in rows.columns)
        found |= {text for text in likely if sizes.get(text) == 1 and median(sizes.values()) >= _MANY}
    # Subtotals add up together. A grand total does so alone, beside an "All Saints" or an "All other".
    for names in [likely, *({text} for text in likely if 1 < len(likely) <= _MANY)]:
        own = f"name IN {sql(names)}"
        gaps = "".join(f"abs(sum({x}) FILTER ({own}) / sum({x}) FILTER (NOT {own}) - 1), " for x in numbers)
        is_sum = f"least({gaps}1) < {_TOLERANCE} AND count(*) FILTER (NOT {own}) > 1"
        groups = rows.aggregate(f"bool_or({own}) AS has, {is_sum} AS is_sum", within).filter("has")
        found |= names if groups.aggregate("avg(is_sum::INTEGER) > 0.5").fetchall()[0][0] else set()
    return found
