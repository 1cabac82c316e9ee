"""The pieces that the terminal, the JSON and the page lay out. Their text is plain, and may hold anything."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str  # "<" or ">" for each column


@dataclass(frozen=True)
class Section:
    title: str
    grid: Grid | None = None
    notes: Sequence[str] = ()


def as_records(columns: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def left_out(total: int, shown: int, what: str, where: str) -> list[str]:
    """A note on the rows that a grid has no room for, if there are any."""
    return [f"{shown:,} of {total:,} {what} are shown; {where} has them all."] if total > shown else []
