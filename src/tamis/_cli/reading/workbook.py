"""Excel workbooks, read row by row. A formula counts as the value that was saved with it."""

import warnings
import zipfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import openpyxl
from duckdb import DuckDBPyRelation
from openpyxl.cell import WriteOnlyCell

from tamis._cli.reading import limits, numerals
from tamis._cli.reading.columns import Column, Unwanted
from tamis._cli.reading.header import find_header, same_headers
from tamis._cli.reading.options import Options
from tamis._cli.reading.spelling import folded, listed, quoted, text_of
from tamis._cli.reading.stage import Stage
from tamis._core.errors import InputError

# What openpyxl lets through from a damaged or foreign archive. XML errors are SyntaxErrors.
_DAMAGE = (zipfile.BadZipFile, OSError, LookupError, SyntaxError, TypeError, ValueError)


class _File:
    def __init__(self, path: Path, columns: Sequence[Column], options: Options) -> None:
        self.path = path
        wanted = [column.name for column in columns]
        with _opened(path) as book:
            sheets = _chosen(book, options.sheet, path)
            headers = {s.title: find_header(_rows(s, values_only=True), wanted) for s in sheets}
        complete = [title for title, header in headers.items() if not header.missing]
        if len(complete) > 1:
            raise InputError(
                f"Several sheets of {quoted(path.name)} have these columns: {listed(complete)}. "
                "Choose one with --sheet."
            )
        self.sheet = max(headers, key=lambda title: headers[title].merit)
        self.header = headers[self.sheet]
        self.at = dict(zip((c.role for c in columns), self.header.positions(wanted, path), strict=True))

    def records(self) -> Iterator[tuple[int, Sequence[Any], dict[str, Any]]]:
        """Each row's number, its cells, and its value for each role if it is a row of data."""
        names = self.header.names
        with _opened(self.path) as book:
            for number, cells in enumerate(_rows(book[self.sheet], values_only=False), start=1):
                values = {role: cells[i].value if i < len(cells) else None for role, i in self.at.items()}
                is_data = (
                    number > self.header.row
                    and any(text_of(cell.value) for cell in cells)
                    and any(text_of(values[role]) != names[i] for role, i in self.at.items())
                )
                yield number, cells, values if is_data else {}


class Workbook:
    def __init__(self, paths: Sequence[Path], columns: Sequence[Column], options: Options) -> None:
        self._columns = columns
        self._files = [_File(path, columns, options) for path in paths]

    def about(self) -> list[dict[str, Any]]:
        return [{"format": "xlsx", "sheet": f.sheet, "header_row": f.header.row} for f in self._files]

    def relation(self, stage: Stage) -> DuckDBPyRelation:
        stage.add_rows(
            [numerals.as_text(values[column.role], column) for column in self._columns]
            for file in self._files
            for _, _, values in file.records()
            if values
        )
        return stage.relation()

    def locate(self, column: Column) -> Iterator[tuple[Path, int, str]]:
        for file in self._files:
            yield from ((file.path, row, text_of(v[column.role])) for row, _, v in file.records() if v)

    def write_without(self, roles: Sequence[str], unwanted: Unwanted, path: Path) -> None:
        """Write the one sheet that was read, since any other may hold the sources that are to go."""
        same_headers({file.path: file.header.names for file in self._files})
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet(self._files[0].sheet)
        for file in self._files:
            for row, cells, values in file.records():
                is_extra_header = row <= file.header.row and file is not self._files[0]
                if not (is_extra_header or (values and any(unwanted(values[r]) for r in roles))):
                    sheet.append([_copy(cell, sheet) for cell in cells])
        book.save(path)


@contextmanager
def _opened(path: Path) -> Generator[Any]:
    try:
        with path.open("rb") as file, warnings.catch_warnings():
            _check_size(file, path)
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
            with closing(
                openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            ) as book:
                yield book
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"{quoted(path.name)} is a damaged workbook, or another kind of archive ({quoted(str(error))}). "
            "Unpack it, or save it again as xlsx or CSV."
        ) from None


def _check_size(file: Any, path: Path) -> None:
    # The sizes that an archive declares can be trusted: zipfile never unpacks more.
    size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
    if size > limits.WORKBOOK_BYTES:
        raise InputError(
            f"{quoted(path.name)} unpacks to {size:,} bytes; the limit is {limits.WORKBOOK_BYTES:,}. "
            "Save the sheet as CSV."
        )


def _chosen(book: Any, name: str | None, path: Path) -> list[Any]:
    sheets = [sheet for sheet in book.worksheets if name is None or folded(sheet.title) == folded(name)]
    if not sheets:
        raise InputError(
            f"{quoted(path.name)} has no sheet {quoted(name or '')}. Give --sheet one of "
            f"{listed([sheet.title for sheet in book.worksheets])}."
        )
    return sheets


def _rows(sheet: Any, *, values_only: bool) -> Iterator[Sequence[Any]]:
    sheet.reset_dimensions()  # some programs declare a wrong size, which would cut the table short
    return sheet.iter_rows(values_only=values_only)


def _copy(cell: Any, sheet: Any) -> Any:
    if cell.value is None:
        return None
    # openpyxl would round a float to 16 digits, and turn text that starts with "=" into a formula.
    copy = WriteOnlyCell(sheet, repr(cell.value) if cell.data_type == "n" else cell.value)
    copy.data_type, copy.number_format = cell.data_type, cell.number_format
    return copy
