"""CSV and TSV. DuckDB reads a regular UTF-8 file by itself; Python's reader takes any other, row by row."""

import csv
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
from duckdb import CaseExpression, ColumnExpression, ConstantExpression, DuckDBPyRelation, FunctionExpression

from tamis._cli.reading import limits, streams
from tamis._cli.reading.columns import Column, Unwanted
from tamis._cli.reading.header import Header, find_header, same_headers
from tamis._cli.reading.options import Options
from tamis._cli.reading.spelling import quoted, text_of
from tamis._cli.reading.stage import Stage, read_text
from tamis._core.errors import InputError

_DELIMITERS = ",;\t|"
_ALIASES = {"tab": "\t", "\\t": "\t", "space": " "}
_FILLER = " \t\x1a`"  # a row of only these is blank: spaces, DOS's end mark, or a Markdown fence


class _File:
    def __init__(self, path: Path, columns: Sequence[Column], options: Options) -> None:
        self.path = path
        self.encoding = streams.encoding_of(path, options.encoding)
        head = list(islice(streams.lines(path, self.encoding), limits.ROWS_ABOVE_HEADER + 1))
        wanted = [column.name for column in columns]
        headers = {mark: self._header(head, mark, wanted) for mark in _delimiters(options.delimiter)}
        self.delimiter = max(headers, key=lambda mark: headers[mark].merit)
        self.header = headers[self.delimiter]
        self.at = dict(zip((c.role for c in columns), self.header.positions(wanted, path), strict=True))

    def _header(self, head: list[str], delimiter: str, wanted: list[str]) -> Header:
        lines = (line.removeprefix(streams.BOM) for line in head)
        try:
            return find_header(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), wanted)
        except csv.Error as error:
            raise InputError(f"{quoted(self.path.name)} {_complaint(error)}") from None

    def stage(self, stage: Stage) -> None:
        if self.encoding == "utf-8" and self.header.row == 1:
            try:
                return stage.add(self._regular(stage.db))
            except duckdb.InvalidInputException:
                pass  # ragged or broken: the reader below mends it or says where
        at = list(self.at.values())
        return stage.add_rows([cells[i] for i in at] for _, _, cells in self.records() if cells)

    def _regular(self, db: duckdb.DuckDBPyConnection) -> DuckDBPyRelation:
        names = [f"c{i}" for i in range(len(self.header.names))]
        packed = streams.is_packed(self.path)
        cells = read_text(db, self.path, names, delimiter=self.delimiter, header=True, gzip=packed)
        source = f"c{self.at['source']}"
        blank = f"CASE WHEN {source} > '!' THEN false ELSE trim(concat({', '.join(names)}), ' \t') = '' END"
        # A huge cell, or a quote after two spaces, which DuckDB takes as text, is for the other reader.
        odd = " OR ".join(
            f"""strlen(c{i}) > {limits.CELL_CHARACTERS} OR contains(c{i}, '  "')""" for i in self.at.values()
        )
        cells = cells.filter(f"CASE WHEN {odd} THEN error('') ELSE NOT {blank} END").filter(
            ~self._is_header()
        )
        return cells.project(", ".join(f"c{i} AS {role}" for role, i in self.at.items()))

    def _is_header(self) -> duckdb.Expression:
        """Files that were joined end to end repeat their header."""
        same = ConstantExpression(True)
        for i in self.at.values():
            cell, name = ColumnExpression(f"c{i}"), ConstantExpression(self.header.names[i])
            same &= FunctionExpression("contains", cell, name) & (FunctionExpression("trim", cell) == name)
        return CaseExpression(same, ConstantExpression(True)).otherwise(ConstantExpression(False))

    def records(self) -> Iterator[tuple[int, str, list[str]]]:
        """Each row's number, its text, and its cells if it is a row of data."""
        taken: list[str] = []

        def lines() -> Iterator[str]:
            for line in streams.lines(self.path, self.encoding):
                taken.append(line)
                yield line.removeprefix(streams.BOM)
            taken.append("")

        number = 0
        try:
            reader = csv.reader(lines(), delimiter=self.delimiter, skipinitialspace=True)
            for number, cells in enumerate(reader, start=1):
                if not taken[-1]:  # the reader asked for more lines than there are
                    raise InputError(f"{self._row(number)} opens a quote that is never closed. Correct it.")
                yield number, "".join(taken), self._data(number, cells, taken)
                taken.clear()
        except csv.Error as error:
            raise InputError(f"{self._row(number + 1)} {_complaint(error)}") from None

    def _data(self, number: int, cells: list[str], lines: list[str]) -> list[str]:
        names = self.header.names
        if number <= self.header.row or not "".join(cells).strip(_FILLER):
            return []
        if len(lines) > 1:
            self._check_quotes(number, lines)
        if len(cells) > len(names) and "".join(cells[len(names) :]).strip():
            raise InputError(
                f"{self._row(number)} has {len(cells)} cells under a header of {len(names)}: "
                f"{quoted(''.join(lines).strip())}. Put quotes around any cell that holds "
                f"{self.delimiter!r}, or give the right --delimiter."
            )
        cells += [""] * (len(names) - len(cells))
        return [] if all(cells[i].strip() == names[i] for i in self.at.values()) else cells

    def _check_quotes(self, number: int, lines: list[str]) -> None:
        """A stray quote swallows every row up to the next quote, so rows of several lines must be exact."""
        try:
            list(csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            raise InputError(
                f"{self._row(number)} opens a quote that it does not close. Correct it."
            ) from None

    def _row(self, number: int) -> str:
        return f"Row {number:,} of {quoted(self.path.name)}"


class Delimited:
    def __init__(self, paths: Sequence[Path], columns: Sequence[Column], options: Options) -> None:
        csv.field_size_limit(limits.CELL_CHARACTERS)
        self._files = [_File(path, columns, options) for path in paths]

    def about(self) -> list[dict[str, Any]]:
        return [
            {"format": "csv", "encoding": f.encoding, "delimiter": f.delimiter, "header_row": f.header.row}
            for f in self._files
        ]

    def relation(self, stage: Stage) -> DuckDBPyRelation:
        for file in self._files:
            file.stage(stage)
        return stage.relation()

    def locate(self, column: Column) -> Iterator[tuple[Path, int, str]]:
        for file in self._files:
            at = file.at[column.role]
            yield from ((file.path, row, text_of(cells[at])) for row, _, cells in file.records() if cells)

    def write_without(self, roles: Sequence[str], unwanted: Unwanted, path: Path) -> None:
        """Copy the text of the other rows, under the first file's title and header."""
        same_headers({file.path: [file.delimiter, *file.header.names] for file in self._files})
        with streams.create_text(path, [file.encoding for file in self._files]) as write:
            for file in self._files:
                for row, text, cells in file.records():
                    is_extra_header = row <= file.header.row and file is not self._files[0]
                    if not (is_extra_header or (cells and any(unwanted(cells[file.at[r]]) for r in roles))):
                        write(text)


def _delimiters(given: str | None) -> str:
    if given is None:
        return _DELIMITERS
    delimiter = _ALIASES.get(given.lower(), given)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InputError(f"--delimiter {quoted(given)} cannot separate cells. Give one character, or 'tab'.")
    return delimiter


def _complaint(error: csv.Error) -> str:
    if "field limit" in str(error):
        limit = limits.CELL_CHARACTERS
        return f"has a cell of over {limit:,} characters, the limit. Look for a quote that is never closed."
    return f"cannot be read as a table ({error}). Correct it, or give --delimiter."
