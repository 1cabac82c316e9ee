"""CSV and TSV. Python looks at the first rows to find the header, and DuckDB parses all below it."""

import csv
import re
from codecs import BOM_UTF8
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from tamis._model.arrays import Ints
from tamis._model.errors import InputError
from tamis._tables.files import streams
from tamis._tables.files.cells import LINE_BYTES, Column
from tamis._tables.files.database import read_csv, sql
from tamis._tables.files.header import ROWS_COMPARED, find_header
from tamis._tables.files.stage import RowFile

# A row of only these is blank: spaces, DOS's end mark, a Markdown fence, or the rule below a header.
_FILLER = " \t\xa0\0\x1a`-:"
_BLANK_ROW = "\0"  # stands for one, since DuckDB skips an empty line and would miscount the rows
_LAST_ROW = '\0"\0'  # is added, so that a quote which is still open fails: DuckDB would drop its cell
_STRAY_QUOTE, _SURPLUS = "unterminated quote", "Expected Number of Columns"  # in DuckDB's words


class Delimited(RowFile):
    def open(self, wanted: Sequence[str]) -> None:
        """Take the first delimiter that shows all the wanted names, or else the one that comes nearest."""
        self.about["encoding"], headers = streams.encoding_of(self.path, self.options.encoding), {}
        self._quote = "" if self.options.quotes == "text" else '"'
        for delimiter in self.options.delimiters:
            with closing(self._head(delimiter)) as rows:
                headers[delimiter] = find_header((cells for _, cells in rows), wanted, self.path)
            if not headers[delimiter].missing:
                break
        self._delimiter, self.header = max(headers.items(), key=lambda found: found[1].merit)
        self.about |= {"delimiter": self._delimiter, "header_row": self.header.row}
        self.layout = [self._delimiter, *self.header.names]
        ends, rows = zip(*islice(self._head(self._delimiter), self.header.row + ROWS_COMPARED), strict=True)
        self.rows_above = self.header.last_row(rows, wanted, self.options)
        self.lines_above = ends[self.rows_above - 1]
        # Some exports end every row with a delimiter. If only some rows do, a cell of theirs was split.
        below = enumerate(rows[self.rows_above :], start=1)
        self._first, first = next(((n, row) for n, row in below if "".join(row).strip(_FILLER)), (0, []))
        self._cells = [f"c{i}" for i in range(max(len(self.header.names), len(first)))]
        with streams.open_file(self.path, self.about["encoding"]) as file:
            names = next(islice(file, ends[self.header.row - 1] - 1, None))
        # In prose a space follows a comma. That tells it from rows, unless the header has such spaces too.
        self._is_spaced = names.count(self._delimiter + " ") == names.count(self._delimiter)

    def _head(self, delimiter: str) -> Generator[tuple[int, list[str]]]:
        """Each row, after the number of its last line. They end at a quote that is never closed."""
        csv.field_size_limit(LINE_BYTES)
        with streams.open_file(self.path, self.about["encoding"]) as file, suppress(csv.Error):
            lines = (line.replace(streams.BOM, "") for line in streams.blocks(file, self.path, size=0))
            rows = csv.reader(
                lines, delimiter=delimiter, quotechar=self._quote or None, skipinitialspace=True
            )
            yield from ((rows.line_num, cells) for cells in rows)

    def stage(self, columns: Sequence[Column]) -> None:
        """A plain file is parsed where it lies. Any other, or one with a fault, is copied first."""
        encoding, skip = streams.BYTEWISE.get(self.about["encoding"]), self.lines_above
        is_plain = encoding and not streams.is_packed(self.path)
        lines = streams.plain_lines(self.path, skip, self._is_tidy) if is_plain else None
        if not lines or self._parse(
            self.path, columns, lines[0], careful=False, skip=skip, newline=lines[1], encoding=encoding
        ):
            self._stage_copy(columns)

    def _stage_copy(self, columns: Sequence[Column]) -> None:
        text = self.part.with_suffix(".csv")
        n_lines = 1 + streams.transcode(self.path, self.about["encoding"], text, self._tidy, self.lines_above)
        with text.open("a") as file:
            file.write(_LAST_ROW)
        parse = partial(self._parse, text, columns, n_lines)
        fault = parse(careful=False) and parse(careful=True)
        if fault and fault[1] == _STRAY_QUOTE and self._delimiter == "\t" and not self.options.quotes:
            self._quote, self.about["quotes"] = "", "text"  # many programs quote nothing between tabs
            fault = parse(careful=True)
        text.unlink()
        if fault:
            row = f"Row {self.rows_above + fault[0]:,} of {self.name}"
            raise InputError(
                f"{row} has more cells than the header's {len(self.header.names)}. Put quotes around any "
                f"cell that holds {self._delimiter!r}, name every column, or give the right --delimiter."
                if fault[1] == _SURPLUS
                else f"{row} opens a quote that does not close where its cell ends. Correct it, or give "
                "--quotes text if quotes enclose nothing here, or --quotes enclose if the cell spans lines."
            )

    def _tidy(self, lines: str) -> str:
        delimiter, filler = re.escape(self._delimiter), re.escape(_FILLER + self._delimiter)
        lines = re.sub(rf'\n(?=[{filler}"\n])(?:[{filler}]|"")*+(?=\n)', "\n" + _BLANK_ROW, lines)
        if self._delimiter == " ":
            return re.sub(r"(?<=[ \n]) +", "", lines)
        # DuckDB takes a quote after two spaces as text.
        return re.sub(rf'(?<=[{delimiter}\n]) +"', '"', lines) if '"' in lines and '  "' in lines else lines

    def _is_tidy(self, block: bytes, ends: Ints) -> bool:
        """Whether `_tidy` would leave these lines as they are. Few blocks need decoding to tell."""
        encoding, codes = self.about["encoding"], np.frombuffer(block, np.uint8)
        is_filler = np.zeros(256, bool)
        is_filler[list(f'{_FILLER}{self._delimiter}"\r\n'.encode(encoding, "replace"))] = True
        starts = np.append(0, ends[:-1] + 1)
        odd = np.flatnonzero(is_filler.take(codes.take(starts)))
        may_be_blank = is_filler[codes[np.minimum(starts[odd] + 1, ends[odd])]]
        may_be_padded = self._delimiter == " " or (b'"' in block and b'  "' in block)
        if not (may_be_blank.any() or may_be_padded or BOM_UTF8[:1] in block):
            return True
        lines = "\n" + block.replace(b"\r", b"").decode(encoding, "replace")
        return streams.BOM not in lines and self._tidy(lines) == lines

    def _parse(
        self, text: Path, columns: Sequence[Column], n_lines: int, *, careful: bool, **layout: Any
    ) -> tuple[int, str] | None:
        """The row and kind of any fault. Only a careful pass, on one thread, allows rows of several lines."""
        width = len(self._cells)
        rows = read_csv(self.db, text, width, self._delimiter, self._quote, parallel=not careful, **layout)
        named = self.header.select(columns, self.header.positions([column.name for column in columns]))
        try:
            cells = f"{named} AND c0 NOT IN {sql([_BLANK_ROW, _LAST_ROW])} AS is_data"
            self.save(rows.project(f"{cells}, {self._lines(careful)} AS lines"), columns)
        except duckdb.Error as error:
            if found := re.search(rf"(?s)Line: (\d+)\n.*({_STRAY_QUOTE}|{_SURPLUS}|line size)", str(error)):
                return int(found[1]), _SURPLUS if found[2] == _SURPLUS else _STRAY_QUOTE
            if careful or isinstance(error, duckdb.InterruptException):
                raise
            return 0, ""
        # Every line must be accounted for: DuckDB drops a row that outgrows its buffer.
        saved = self.db.sql(f"FROM read_parquet({sql(self.part)}, hive_partitioning=false)")
        [(n_rows, n_read)] = saved.aggregate("count(*), sum(lines)").fetchall()
        return None if (n_read or 0) == n_lines else (n_rows + 1, _STRAY_QUOTE)

    def _lines(self, careful: bool) -> str:
        """SQL for how many lines a row takes, which fails as DuckDB does on the faults that it would pass."""
        cells, surplus = ", ".join(self._cells), self._cells[len(self.header.names) :]
        whole, row, faults = f"concat_ws(chr(0), {cells})", "row_number() OVER ()" if careful else "0", []
        breaks = f"(strlen({whole}) - strlen(replace({whole}, chr(10), '')))" if careful else "0"
        if careful and not self.options.quotes:
            # Two stray quotes make one cell of the rows between, with their delimiters.
            tight = re.escape(self._delimiter) + (
                "" if self._is_spaced or self._delimiter == "\t" else r"[^ \n]"
            )
            least = f"greatest(1, list_count([{cells}]) - 1) * greatest(1, {breaks} / 2)"
            delimiters = f"len(regexp_extract_all({whole}, {sql(tight)}))"
            faults.append((f"{breaks} > 0 AND {delimiters} >= {least}", row, _STRAY_QUOTE))
        if surplus:
            faults.append((f"trim(concat({', '.join(surplus)})) <> ''", row, _SURPLUS))
            faults.append((f"is_data AND {surplus[-1]} IS NULL", self._first, _SURPLUS))
        cases = (
            f"WHEN {test} THEN error('Line: ' || {n} || chr(10) || '{fault}')" for test, n, fault in faults
        )
        return f"CASE {' '.join(cases)} WHEN true THEN 1 + {breaks} END::INTEGER"
