"""Workbooks of Excel and LibreOffice. A formula counts as the value that was saved with it."""

import csv
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import time
from itertools import chain, compress, repeat
from pathlib import Path
from typing import Any, Self
from xml.etree.ElementTree import fromstring

import python_calamine as calamine

from tamis._model.arrays import Mask
from tamis._model.errors import InputError
from tamis._model.text import some
from tamis._tables.files.cells import NAMES_SHOWN, STORED, Column, folded, quoted, text_of
from tamis._tables.files.database import read_csv
from tamis._tables.files.header import find_header
from tamis._tables.files.stage import RowFile

MOST_BYTES = 2**31  # unpacked; a full sheet of a million rows by 30 columns takes about half
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_CONTROL = re.compile(r"[\0-\x08\x0b-\x1f]")


class Workbook(RowFile):
    def open(self, wanted: Sequence[str]) -> None:
        try:
            sheets = dict(self._sheets())
        except (calamine.CalamineError, zipfile.BadZipFile) as error:
            if "Cell limit" in str(error):
                raise InputError(
                    f"The cells of a sheet of {self.name} span too large a rectangle. Delete any stray "
                    "cells far from the table, or save it as CSV."
                ) from None
            raise InputError(
                f"{self.name} is a password-protected or damaged workbook, or another kind of archive "
                f"({quoted(str(error))}). Unpack it, or save its table again as plain xlsx or CSV."
            ) from None
        headers = {title: find_header(rows, wanted, self.path) for title, rows in sheets.items()}
        if len(complete := [title for title, header in headers.items() if not header.missing]) > 1:
            titles = some(complete, NAMES_SHOWN, quoted)
            raise InputError(f"Several sheets of {self.name} have these columns: {titles}. Give --sheet.")
        title, self.header = max(headers.items(), key=lambda found: found[1].merit)
        self._rows, self.layout = sheets[title], self.header.names
        self.is_empty = not any(sheets.values())
        if not self.is_empty:
            self.rows_above = self.lines_above = self.header.last_row(self._rows, wanted, self.options)
        self.about |= {"sheet": title, "header_row": self.header.row}

    def _sheets(self) -> Iterator[tuple[str, list[list[Any]]]]:
        """A cell that is merged downwards holds for each of its rows that has any cell of its own."""
        with self.path.open("rb") as file:
            members = [] if self.about["format"] == "xls" else zipfile.ZipFile(file).infolist()
            if (size := sum(member.file_size for member in members)) > MOST_BYTES:
                raise InputError(f"{self.name} unpacks to {size:,} bytes, over the limit. Save it as CSV.")
            file.seek(0)
            book, name = calamine.CalamineWorkbook.from_filelike(file), self.options.sheet
        titles = [s.name for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
        if not (chosen := [title for title in titles if name is None or folded(title) == folded(name)]):
            offer = some(titles, NAMES_SHOWN, quoted)
            raise InputError(f"{self.name} has no sheet {quoted(name or '')}. Give --sheet one of {offer}.")
        for title in chosen:
            is_ods = self.about["format"] == "ods"
            sheet = book.get_sheet_by_name(title, load_merged_cells=not is_ods)
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
            for (top, left), (bottom, _) in (
                _merged_in_ods(self.path, title) if is_ods else sheet.merged_cell_ranges
            ):
                for row in rows[top + 1 : bottom + 1]:
                    if left < len(row) and any(map(text_of, row)):
                        row[left] = rows[top][left]
            yield title, rows

    def stage(self, columns: Sequence[Column]) -> None:
        at = self.header.positions([column.name for column in columns])
        if any(isinstance(row[i], time) for row in self._rows for i in at):
            for row, styled in zip(self._rows, self._styled(), strict=False):
                row[: len(styled)] = map(_dated, row, styled)
        marks = [(i, "" if column.kind == "text" else STORED) for i, column in zip(at, columns, strict=True)]
        with (text := self.part.with_suffix(".csv")).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(
                [*(_text(row[i], mark) for i, mark in marks), any(map(text_of, row))]
                for row in self._rows[self.rows_above :]
            )
        cells = (
            f"{self.header.select(columns, range(len(at)))} AND c{len(at)}::BOOLEAN AS is_data, 1 AS lines"
        )
        self.save(read_csv(self.db, text, len(at) + 1, ",", '"', parallel=False).project(cells), columns)

    def write(self, files: Sequence[Self], keeps: Sequence[Mask], path: Path) -> None:
        """Only the sheet that was read, since any other may hold the sources that are to go."""
        import openpyxl

        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet(self.about["sheet"])
        for file, keep in zip(files, keeps, strict=True):
            for row, styled in compress(zip(file._rows, file._styled(), strict=False), keep):
                sheet.append(list(map(_copy, row, chain(styled, repeat(None)), repeat(sheet))))
        book.save(path)

    def _styled(self) -> Iterator[Sequence[Any]]:
        """The cells with their number formats, which calamine lacks, as far as openpyxl can read them."""
        from openpyxl import load_workbook

        with self.path.open("rb") as file, warnings.catch_warnings(action="ignore"), suppress(Exception):
            sheet = load_workbook(file, read_only=True, data_only=True, keep_links=False)[self.about["sheet"]]
            sheet.reset_dimensions()  # some programs declare a wrong size
            yield from sheet.iter_rows()
        yield from repeat(())


def _merged_in_ods(path: Path, title: str) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """The first and last cell of each downward merge, which calamine gives for other formats only."""
    with zipfile.ZipFile(path) as book:
        content = book.read("content.xml")
    if b"number-rows-spanned" not in content:
        return
    [sheet] = (t for t in fromstring(content).iter(_ODS + "table") if t.get(_ODS + "name") == title)
    top = 0
    for row in sheet.iter(_ODS + "table-row"):
        left = 0
        for cell in row:
            if (height := int(cell.get(_ODS + "number-rows-spanned", 1))) > 1:
                yield (top, left), (top + height - 1, left)
            left += int(cell.get(_ODS + "number-columns-repeated", 1))
        top += int(row.get(_ODS + "number-rows-repeated", 1))


def _dated(value: Any, styled: Any) -> Any:
    """Of a date before 1900, calamine keeps only the time of day."""
    return styled.value if isinstance(value, time) and getattr(styled, "data_type", None) == "d" else value


def _text(value: Any, mark: str) -> str:
    if isinstance(value, calamine.CellError):
        return value.value
    return text_of(value) + mark if isinstance(value, float | int) else text_of(value).replace("\r", "\n")


def _copy(value: Any, styled: Any, sheet: Any) -> Any:
    from openpyxl.cell import WriteOnlyCell

    cell = WriteOnlyCell(sheet)
    if isinstance(value, str):  # openpyxl would refuse control characters, and run text that starts with "="
        cell.value, cell.data_type = _CONTROL.sub(lambda found: f"_x{ord(found[0]):04X}_", value), "s"
    elif isinstance(value, float):  # openpyxl would round it to 16 digits
        cell.value, cell.data_type = text_of(value), "n"
    else:
        cell.value = value.value if isinstance(value, calamine.CellError) else _dated(value, styled)
    cell.number_format = getattr(styled, "number_format", None) or cell.number_format
    return cell
