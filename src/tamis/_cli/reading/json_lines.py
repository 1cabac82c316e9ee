"""JSON Lines: one object to a line. As with CSV, DuckDB reads regular UTF-8 and Python takes the rest."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyRelation

from tamis._cli.reading import limits, numerals, streams
from tamis._cli.reading.columns import Column, Unwanted
from tamis._cli.reading.header import find_header
from tamis._cli.reading.options import Options
from tamis._cli.reading.spelling import folded, quoted, text_of
from tamis._cli.reading.stage import Stage
from tamis._core.errors import InputError


class _File:
    def __init__(self, path: Path, columns: Sequence[Column], options: Options) -> None:
        self.path, self._columns = path, columns
        self.encoding = streams.encoding_of(path, options.encoding)
        head = [record for _, _, record in islice(self.records(), limits.ROWS_ABOVE_HEADER)]
        keys = list(dict.fromkeys(key for record in head for key in record))
        wanted = [column.name for column in columns]
        at = find_header([keys], wanted).positions(wanted, path)
        self.keys = {column.role: keys[i] for column, i in zip(columns, at, strict=True)}
        self._alike = len(set(map(folded, keys))) < len(keys)  # DuckDB cannot tell "x" from "X"

    def stage(self, stage: Stage) -> None:
        if self.encoding == "utf-8" and not self._alike:
            try:
                return stage.add(self._regular(stage.db))
            except duckdb.InvalidInputException:
                pass  # the reader below copes, or says where the file is broken
        return stage.add_rows(
            [numerals.as_text(record.get(self.keys[column.role]), column) for column in self._columns]
            for _, line, record in self.records()
            if line.strip()
        )

    def _regular(self, db: duckdb.DuckDBPyConnection) -> DuckDBPyRelation:
        keys = list(dict.fromkeys(self.keys.values()))
        records = db.read_json(
            streams.literal(self.path),
            columns=dict.fromkeys(keys, "JSON"),
            format="newline_delimited",
            records="true",
            compression="gzip" if streams.is_packed(self.path) else "none",
            maximum_object_size=limits.LINE_BYTES,
            hive_partitioning=False,
        )
        parts = []
        for column in self._columns:
            value = f"#{keys.index(self.keys[column.role]) + 1}"
            text = f"{value}::VARCHAR"
            number = f"{text} || 'e0'" if column.is_number else rf"regexp_replace({text}, '\.0$', '')"
            is_decimal = f"TRY_CAST({text} AS DOUBLE) IS NOT NULL AND NOT regexp_matches({text}, '[a-zA-Z]')"
            parts.append(f"CASE WHEN {is_decimal} THEN {number} ELSE {value} ->> '$' END AS {column.role}")
        return records.project(", ".join(parts))

    def records(self) -> Iterator[tuple[int, str, dict[str, Any]]]:
        for number, line in enumerate(streams.lines(self.path, self.encoding), start=1):
            try:
                record = json.loads(line.removeprefix(streams.BOM).strip() or "{}", object_pairs_hook=_once)
            except (ValueError, RecursionError) as error:
                raise self._broken(number, line, getattr(error, "msg", str(error))) from None
            if not isinstance(record, dict):
                raise self._broken(number, line, "it is another kind of value")
            yield number, line, record

    def _broken(self, number: int, line: str, cause: str) -> InputError:
        return InputError(
            f"Line {number:,} of {quoted(self.path.name)} is not a JSON object ({cause}): "
            f"{quoted(line.strip())}. Write one whole object on each line, as jq -c does."
        )


class JsonLines:
    def __init__(self, paths: Sequence[Path], columns: Sequence[Column], options: Options) -> None:
        self._files = [_File(path, columns, options) for path in paths]

    def about(self) -> list[dict[str, Any]]:
        return [{"format": "jsonl", "encoding": file.encoding} for file in self._files]

    def relation(self, stage: Stage) -> DuckDBPyRelation:
        for file in self._files:
            file.stage(stage)
        return stage.relation()

    def locate(self, column: Column) -> Iterator[tuple[Path, int, str]]:
        for file in self._files:
            key = file.keys[column.role]
            yield from ((file.path, row, text_of(record.get(key))) for row, _, record in file.records())

    def write_without(self, roles: Sequence[str], unwanted: Unwanted, path: Path) -> None:
        with streams.create_text(path, [file.encoding for file in self._files]) as write:
            for file in self._files:
                for _, line, record in file.records():
                    if not any(unwanted(record.get(file.keys[role])) for role in roles):
                        write(line.removeprefix(streams.BOM))


def _once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a key is repeated")
    return record
