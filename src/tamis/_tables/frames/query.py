"""The named columns under fixed names and types, and the one kind of query that is run on them."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import narwhals.stable.v2 as nw

from tamis._model.arrays import Mask
from tamis._model.errors import InputError
from tamis._tables.frames.engines import Columns, Lazy, as_doubles, collect, floats, pick, wrap
from tamis._tables.roles import KEYS
from tamis._tables.table import check_counts

# The most numbers that one query may bring back: 2 GB of doubles.
MOST_NUMBERS = 2**28
_NO_VALUE, _NO_COUNT = 1, 2  # values of the column `fault`, which is 0 in a usable row


@dataclass(frozen=True)
class Query:
    """A frame whose columns go by the aliases of their `Roles`: `source`, `x0`, `x1` and so on."""

    frame: Lazy
    names: Mapping[str, Any]  # the user's name for each of those

    @classmethod
    def of(cls, native: Any, names: Mapping[str, Any]) -> Self:
        frame = wrap(native, list(names.values()))
        schema = frame.collect_schema()
        for name in names.values():
            check_column(name, schema)
        places = {role: schema.names().index(name) for role, name in names.items()}
        return cls(pick(frame, places), names)

    @property
    def keys(self) -> list[str]:
        return [role for role in KEYS if role in self.names and role != "label"]

    @property
    def counted(self) -> bool:
        return "count" in self.names

    def select(self, numbers: Sequence[str], label: str | None = None, text: Sequence[str] = ()) -> Lazy:
        """The keys, the count and these columns. Numbers become doubles."""
        numbers = [*numbers, "count"] if self.counted else numbers
        schema = self.frame.collect_schema()
        for role in numbers:
            if not (schema[role].is_numeric() or schema[role] == nw.Boolean):
                raise InputError(
                    f"Column {self.names[role]!r} must hold numbers, but its type is {schema[role]}. "
                    "Cast it to a numeric type first."
                )
        labels = [] if label is None else [nw.col(label).alias("label")]
        return as_doubles(self.frame.select(*self.keys, *numbers, *labels, *text), numbers)

    def with_fault(self, frame: Lazy, numbers: Sequence[str], *, blanks: bool = False) -> Lazy:
        """Unusable rows are set apart by a key, so that the pass which summarises also counts them."""
        fault = nw.lit(0, nw.Int8)
        if self.counted:
            # A row of count 0 goes with the rows that have none: its values must not reach a sum.
            fault = nw.when(nw.col("count").is_finite() & (nw.col("count") != 0)).then(fault)
            fault = fault.otherwise(nw.lit(_NO_COUNT, nw.Int8))
        if numbers:
            fault = (
                nw.when(has_values(numbers, blanks=blanks)).then(fault).otherwise(nw.lit(_NO_VALUE, nw.Int8))
            )
        return frame.with_columns(fault=fault) if numbers or self.counted else frame

    def summarise(self, frame: Lazy, by: Sequence[str], sums: Mapping[str, nw.Expr] = {}) -> Columns:
        """Per group: its `length` in rows, its `size` with the counts, and the sums."""
        aggregates = [nw.len().alias("length"), *(nw.col(name).sum() for name in sums)]
        if self.counted:
            count = nw.col("count")
            wrong = (count < 0) | (count.is_finite() & (count.clip(upper_bound=2.0**53) % 1 != 0))
            size = nw.when(count.is_finite()).then(count).otherwise(1.0)
            sums = {**sums, "size": size, "wrong": nw.when(wrong).then(count)}
            aggregates += [nw.col("size").sum(), nw.col("wrong").min()]
        keys = [*self.keys, *by, *(["fault"] if "fault" in frame.columns else [])]
        most = MOST_NUMBERS // (len(keys) + len(aggregates))
        frame = frame.with_columns(**sums) if sums else frame
        found = collect(frame.group_by(keys).agg(*aggregates).head(most + 1))
        if len(found["length"]) > most:
            raise InputError(
                f"The summaries would have over {most:,} rows, the limit for these columns. Check that "
                f"{self.names['source']!r} names sources and not single rows, or use fewer categories."
            )
        if self.counted:
            check_counts(floats(found["wrong"]))
        return {"size": found["length"], **found}


def has_values(numbers: Sequence[str], *, blanks: bool = False) -> nw.Expr:
    """Whether all of a row's numbers are finite, or if blanks are allowed, any. It may be null for false."""
    enough = nw.any_horizontal if blanks else nw.all_horizontal
    return enough(*(nw.col(x).is_finite() for x in numbers), ignore_nulls=False)


def faults_of(found: Columns) -> dict[str, Mask]:
    """The groups that `with_fault` set apart, by cause."""
    if "fault" not in found:
        return {}
    fault = found["fault"].filled()
    return {"no value": fault == _NO_VALUE, "no count": fault == _NO_COUNT}


def check_column(name: Any, schema: Mapping[str, Any], may_nest: bool = False) -> None:
    if name not in schema:
        known = [str(column) for column in schema]
        close = difflib.get_close_matches(str(name), known, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else "Name one of those."
        raise InputError(f"The frame has no column {name!r}. Its columns are {known[:20]}. {hint}")
    if schema[name].is_nested() and not may_nest:
        raise InputError(f"Column {name!r} holds lists or records. Make it one column for each entry.")
