"""A file with a row for each item and a column for each rater, read as a row for each answer."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from tamis._model.errors import InputError
from tamis._model.text import BLANKS
from tamis._tables.files.cells import Column, quoted
from tamis._tables.files.database import sql
from tamis._tables.files.dataset import Dataset
from tamis._tables.files.options import Options
from tamis._tables.files.spelling import Name, Spelling
from tamis._tables.frames import Frame
from tamis._tables.roles import Roles


class WideDataset(Dataset):
    """The source and the value of ``roles`` name no columns here, and serve only in messages."""

    def __init__(
        self, pattern: str, roles: Roles, options: Options, db: DuckDBPyConnection, scratch: Path
    ) -> None:
        self._long, self._options = roles, options
        self.other_kind = "number" if roles.numbers else "text"
        # To the reader, what names a row is its source.
        by_row = Roles(source=roles.item, gold=roles.gold, gold_rating=roles.gold_rating)
        super().__init__(pattern, by_row, options, db, scratch, roles.wide or None)
        self._raters = self.columns[len(by_row.by_alias()) :]
        if not self._raters:
            raise InputError(f"There is no column beside {quoted(roles.item)}. Give one for each rater.")

    @cached_property
    def table(self) -> Frame:
        value, kind = ("x0", "DOUBLE") if self._long.numbers else ("label", "VARCHAR")
        names = sql(column.name for column in self._raters)
        cells = ", ".join(f"{column.alias}::{kind}" for column in self._raters)
        gold = [alias for alias in self._roles.by_alias() if alias != "source"]
        parts = ["source AS item", *gold, f"unnest({names}) AS source", f"unnest([{cells}]) AS {value}"]
        # Most cells of such a table may be empty, and programs have their own words for that.
        answers = self.relation.project(", ".join(parts))
        answers = answers.filter(f"lower(trim({value}::VARCHAR)) NOT IN {sql(BLANKS)}")
        columns = [Column(alias, name, "text") for alias, name in self._long.by_alias().items()]
        spelling = Spelling(answers, columns, [], self._options, edges=False)

        def naming(alias: str, values: list[Any]) -> Sequence[Name]:
            return self.spelling("source", values) if alias == "item" else spelling(alias, values)

        return Frame(answers, replace(self._long.aliased(), wide=None), naming)
