"""One table, saved in many ways, reads the same; a broken or ambiguous file gets a message."""

import csv
import gzip
import hashlib
import io
import json
import os
import re
import signal
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tamis
from tamis._model.errors import InputError
from tamis._tables.files import Options, read
from tamis._tables.files.database import connect, in_plain_words, interruptible
from tamis._tables.roles import Roles

HEADER = ["site", "answer", "temp"]
ROWS = [
    ["007", "oui", 20.5],
    ["7", "NA", -1234.25],
    ["Peña", "peut-être", 1.234],
    ["NA", 'a "b", c; d', 3.0],
    ["7", "=1+1", 0.1 + 0.2],
]
TITLE = [["Field survey; spring"], []]


def text(rows=ROWS, header=HEADER, above=(), number=repr, **dialect):
    out = io.StringIO()
    cells = [[number(cell) if isinstance(cell, float) else cell for cell in row] for row in rows]
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows([*above, header, *cells])
    return out.getvalue()


def json_lines(rows=ROWS):
    return "".join(json.dumps(dict(zip(HEADER, row, strict=True)), ensure_ascii=False) + "\n" for row in rows)


def workbook(edit=lambda book: None, **sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row):
            if isinstance(cell.value, float):
                cell.value, cell.data_type = repr(cell.value), "n"
            elif cell.data_type == "f":
                cell.data_type = "s"
    edit(book)
    book.save(out)
    return out.getvalue()


def rezipped(content, pattern, replacement):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(out, "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(pattern, replacement, old.read(name)))
    return out.getvalue()


def parquet(rows=ROWS, header=HEADER):
    out = io.BytesIO()
    pl.DataFrame(rows, schema=header, orient="row").write_parquet(out)
    return out.getvalue()


def with_commas(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


FORMS = {
    "plain": text(),
    "byte-order mark": text(lineterminator="\r\n", quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "windows": text(delimiter=";", number=with_commas, lineterminator="\r\n").encode("cp1252"),
    "utf-16": text(delimiter="\t").encode("utf-16"),
    "bars": text(delimiter="|", lineterminator="\r"),
    "mixed line ends": text().replace("\n", "\r\n", 2),
    "thousands": text(number=lambda x: f"{x:,}"),
    "typeset": text(number=lambda x: f"{x:,}".replace(",", "\u202f").replace("-", "−")),
    "title": text(above=TITLE),
    "windows with a title": text(above=TITLE, delimiter=";", lineterminator="\r\n").encode("cp1252"),
    "title of two lines": text(above=[["Field\nsurvey"], [], ['5" gauges']]),
    "separator line": "sep=;\n" + text(delimiter=";"),
    "blank rows": text([*ROWS[:2], [], ["", "", ""], *ROWS[2:]]),
    "ragged blank rows": text([*ROWS[:2], ["  "], ["", "", "", "", ""], *ROWS[2:]]),
    "header again": text([*ROWS[:2], HEADER, *ROWS[2:]]),
    "joined exports": "".join("\ufeff" + text([row], quoting=csv.QUOTE_ALL) for row in ROWS),
    "header again in capitals": text([*ROWS[:2], [f"{name.upper()}\t" for name in HEADER], *ROWS[2:]]),
    "a delimiter after each row": text([*([*row, ""] for row in ROWS), HEADER]),
    "ruled": text([["----", "------", "---:"], *ROWS]),
    "spaces and case": text([[f" {a}", f"{b}\u00a0", c] for a, b, c in ROWS], ["Site ", "ANSWER", " Temp"]),
    "aligned": text(quoting=csv.QUOTE_ALL).replace('","', '",   "'),
    "pasted": f"```csv\n{text()}```\n",
    "separate accents": text().replace("ñ", "n\u0303"),
    "gzip": gzip.compress(text().encode()),
    "gzip with a title": gzip.compress(text(above=TITLE).encode("utf-16")),
    "json lines": json_lines() + "\n",
    "json array": json.dumps([dict(zip(HEADER, row, strict=True)) for row in ROWS], indent=1),
    "a unit": text(number=lambda x: f"{x!r} m²"),
    "accounts": text(number=lambda x: f"${x:,}" if x > 0 else f"(${-x:,})"),
    "euros": text(number=lambda x: f"{with_commas(x)}\u00a0€", delimiter=";"),
    "a survey tool's header": text(
        [["Where?", "Do you\nagree?", "How warm"], ['{"ImportId":"QID1"}'] * 3, *ROWS]
    ),
    "strict workbook": rezipped(
        workbook(data=[HEADER, *ROWS]),
        rb"http://schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006/",
        rb"http://purl.oclc.org/ooxml/\1/",
    ),
    "workbook with an instrument's styles": rezipped(
        workbook(data=[HEADER, *ROWS]), rb"<cellStyle ", b'<cellStyle xxid="1" '
    ),
    "workbook with an empty chart sheet": workbook(
        lambda book: book.create_chartsheet(), data=[HEADER, *ROWS]
    ),
    "json lines in utf-16": json_lines().encode("utf-16"),
    "json lines with a mark": json_lines().encode("utf-8-sig"),
    "workbook": workbook(notes=[["site"]], data=[*TITLE, HEADER, *ROWS[:2], [], *ROWS[2:]]),
    "workbook with pasted line ends": workbook(data=[HEADER, *([f"{a}_x000D_", b, c] for a, b, c in ROWS)]),
    "parquet": parquet(),
    "parquet of text": parquet([[a, b, with_commas(c)] for a, b, c in ROWS]),
}


@pytest.fixture
def save(tmp_path):
    def save(content, name="it's [a] table"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True, parents=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def opened(path, names=None, **options):
    names = {"numbers": ["temp"], "label": "answer"} if names is None else names
    return read(path, Roles(**{"source": "site", **names}), Options(**options))


def listed(data):
    rows = data.table.rows()
    columns, numbers = [rows.cells.ids[rows.source]], list(rows.values.T)
    if rows.categories is not None:
        columns.append(rows.categories[numbers.pop().astype(int)])
    return [list(row) for row in zip(*(c.tolist() for c in columns + numbers), strict=True)]


def rows_of(path, names=None, **options):
    with opened(path, names, **options) as data:
        return listed(data)


def numbers_of(save, cells, delimiter="\t", **options):
    path = save(text([["a", cell] for cell in cells], ["site", "temp"], delimiter=delimiter))
    return [number for _, number in rows_of(path, {"numbers": ["temp"]}, **options)]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(save, form):
    with opened(save(FORMS[form])) as data:
        assert listed(data) == ROWS
        assert (data.record()["rows_used"], data.record()["rows_dropped"]) == (5, {})


@pytest.mark.parametrize("form", FORMS)
def test_cleaned_rows_keep_their_format_and_values(save, tmp_path, form):
    with opened(save(FORMS[form])) as data:
        data.write_without(["NA", "007"], tmp_path / "cleaned")
        wanted = data.record()["format"]
    with opened(tmp_path / "cleaned") as data:
        assert listed(data) == [ROWS[1], ROWS[2], ROWS[4]]
        assert data.record()["format"] == wanted


@pytest.mark.parametrize("above", [(), TITLE])
@pytest.mark.parametrize("inner", ["\r\n", "\n"])
@pytest.mark.parametrize("outer", ["\r\n", "\n"])
def test_line_ends_inside_the_first_cells(save, above, inner, outer):
    rows = [["a", f"x{inner}y", 1.0, ""], ["b", "z", 2.0, ""]]
    content = text(rows, [*HEADER, f"a{inner}note"], above, lineterminator=outer, quoting=csv.QUOTE_ALL)
    assert rows_of(save(content)) == [["a", "x\ny", 1], ["b", "z", 2]]


def test_cleaned_text_is_the_same_bytes(save, tmp_path):
    lines = ["Survey\r\n", "site;temp;note\r\n", ' a ;1,50;"é\r\n"\r\n', "b;2,0;x\r\n", ";;\r\n", '"a";3;']
    with opened(save("".join(lines).encode("cp1252")), {"numbers": ["temp"]}) as data:
        data.write_without(["b"], tmp_path / "cleaned.csv.gz")
    del lines[3]
    assert gzip.decompress((tmp_path / "cleaned.csv.gz").read_bytes()) == "".join(lines).encode("cp1252")


def test_cleaned_edges_lose_either_end(save, tmp_path):
    path = save("site,to\na,b\nb,c\nc,\nc,a\n")
    with opened(path, {"label": "to", "edges": True}) as data:
        assert [target for _, target in listed(data)] == ["b", "c", "", "a"]
        data.write_without(["b"], tmp_path / "cleaned")
    assert (tmp_path / "cleaned").read_text() == "site,to\nc,\nc,a\n"


def test_the_record_says_what_was_used(save):
    path = save(
        text(
            [*ROWS, ["", "oui", 1.0], ["7", "oui", "NA"]], above=TITLE, delimiter=";", number=with_commas
        ).encode("cp1252")
    )
    with opened(path, {"numbers": ["temp"]}) as data:
        data.table.moments()
        assert data.record() == {
            "files": [str(path)],
            "format": "csv",
            "encoding": "cp1252",
            "delimiter": ";",
            "header_row": 3,
            "decimal": ",",
            "rows_used": 5,
            "rows_dropped": {"no source": 1, "no value": 1},
        }


@pytest.mark.parametrize("form", ["plain", "gzip", "workbook", "parquet"])
def test_standard_input(monkeypatch, form):
    content = FORMS[form] if isinstance(FORMS[form], bytes) else FORMS[form].encode()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert rows_of("-") == ROWS


def test_a_glob_joins_files_by_column_name(save, tmp_path):
    save(text(ROWS[:2]), "1.csv")
    save(text([row[::-1] for row in ROWS[2:]], HEADER[::-1], delimiter=";").encode("cp1252"), "2.csv")
    assert rows_of(tmp_path / "*.csv") == ROWS
    with opened(tmp_path / "*.csv") as data, pytest.raises(InputError, match="laid out differently"):
        data.write_without([], tmp_path / "cleaned")
    save(parquet(), "3.csv")
    with pytest.raises(InputError, match="different formats"):
        rows_of(tmp_path / "*.csv")


def test_a_glob_is_cleaned_into_one_file(save, tmp_path):
    save("site,answer\na,x\nb,y", "1.csv")
    save("site,answer\nb,z\na,y\n", "2.csv")
    with opened(tmp_path / "*.csv", {"label": "answer"}) as data:
        data.write_without(["a"], tmp_path / "cleaned")
    assert (tmp_path / "cleaned").read_text() == "site,answer\nb,y\nb,z\n"


def test_parquet_keys_become_text(save):
    path = save(parquet([[10, date(2024, 1, 5), 1], [9, date(2024, 1, 6), 2]]))
    assert rows_of(path) == [["10", "2024-01-05", 1], ["9", "2024-01-06", 2]]
    assert rows_of(path, blank=("2",)) == [["10", "2024-01-05", 1]]


@pytest.mark.parametrize(("kind", "exact"), [(pa.float64(), 2**53), (pa.float32(), 2**24)])
def test_a_glob_never_rounds_whole_numbers(tmp_path, kind, exact):
    pq.write_table(pa.table({"site": pa.array([7], kind), "temp": pa.array([1], kind)}), tmp_path / "1.pq")
    pq.write_table(pa.table({"site": [exact], "temp": [exact + 1]}), tmp_path / "2.pq")
    with opened(tmp_path / "*.pq", {"numbers": ["temp"]}) as data:
        assert [site for site, _ in listed(data)] == ["7", str(exact)]
        with pytest.raises(InputError, match=f"'temp' .* round {exact + 1} in '2.pq'"):
            data.write_without([], tmp_path / "cleaned")
    pq.write_table(pa.table({"site": [exact + 1], "temp": [2]}), tmp_path / "2.pq")
    assert rows_of(tmp_path / "*.pq", {"numbers": ["temp"]}) == [["7", 1], [str(exact + 1), 2]]


def test_parquet_folders_are_columns_only_when_needed(save, tmp_path):
    save(parquet([["oui", 1]], HEADER[1:]), "site=007/a.parquet")
    save(parquet([["non", 2.5]], HEADER[1:]), "site=8/a.parquet")
    assert rows_of(tmp_path / "*/a.parquet") == [["007", "oui", 1], ["8", "non", 2.5]]
    assert rows_of(save(parquet(), "site=8/b.parquet")) == ROWS


@pytest.mark.parametrize("write", [text, parquet])
def test_names_are_never_sql_and_case_tells_columns_apart(save, write):
    name = "a.b\"'); DROP TABLE x; --"
    path = save(write([["s", 1.0, 2.0]], [name, "x", "X"]))
    assert rows_of(path, {"source": name, "numbers": ["X"]}) == [["s", 2]]


@pytest.mark.parametrize(
    ("cells", "options", "wanted"),
    [
        (["1,234", "0,5"], {}, [1.234, 0.5]),
        (["1,234", "0.5"], {}, [1234, 0.5]),
        (["1,234", "1,234,567", "12,34,567"], {}, [1234, 1234567, 1234567]),
        (["1.234", "2,5"], {}, [1234, 2.5]),
        (["1.234", "19.988"], {}, [1.234, 19.988]),
        (["1.234", "2"], {"delimiter": ","}, [1.234, 2]),
        (["1,234"], {"decimal": ","}, [1.234]),
        (["1,234"], {"decimal": "."}, [1234]),
        (["1'234.5", "1", "1.5e3"], {}, [1234.5, 1, 1500]),
        (["1", "NA", " n/a ", "#N/A", "NaN", "inf", ""], {}, [1]),
        (["1", "warm", "-999", "-999.0"], {"blank": ("Warm", "-999")}, [1]),
        (["0.5", "-999.000"], {"blank": ("-999",)}, [0.5]),
        (["0,5", "-999,0", "-99,90"], {"blank": ("-999", "-99,9")}, [0.5]),
        (["－２．５", "1’234"], {}, [-2.5, 1234]),
        (["TRUE", "false"], {}, [1, 0]),
        (["Yes", "no", "Y", "N", "1", "NA"], {}, [1, 0, 1, 0, 1]),
        (["7%", "-0.5 %", "nan", "."], {}, [7, -0.5]),
        (["$1.02", "-$3", "$-4", "($5.00)", "$ (6)", "$1,234"], {}, [1.02, -3, -4, -5, -6, 1234]),
        (["EUR 1.234,5", "2 EUR"], {}, [1234.5, 2]),
        (["5 mm Hg", "6 mm Hg"], {}, [5, 6]),
        (["1 day", "2 days"], {}, [1, 2]),
        (["1 inch", "2 inches"], {}, [1, 2]),
        (["1 \u00b5g", "2 \u03bcg"], {}, [1, 2]),
        (["$1,200", "$950"], {}, [1200, 950]),
        (["MXN 12.50", "MXN 3"], {}, [12.5, 3]),
        (["WAHR", "FALSCH"], {}, [1, 0]),
        (["1e-3 mg/m3", "2mg/m3", "-999"], {"blank": ("-999",)}, [0.001, 2]),
        (["−3.5 °C", "<0.5"], {"blank": ("<0.5",)}, [-3.5]),
    ],
)
def test_numbers(save, cells, options, wanted):
    assert numbers_of(save, cells, **options) == wanted


@settings(derandomize=True, max_examples=15, deadline=None)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=20),
    st.sampled_from([repr, with_commas]),
)
def test_numbers_are_read_exactly(tmp_path_factory, numbers, spell):
    path, rows = tmp_path_factory.mktemp("numbers") / "table", [["a", "b", x] for x in [0.5, *numbers]]
    path.write_text(text(rows, number=spell))
    assert rows_of(path) == rows


def test_stored_numbers_do_not_depend_on_the_decimal_mark(save):
    rows = [["a", "b", 1.234], ["a", "b", "2,5"], ["a", "b", "1.234"]]
    for content in (workbook(data=[HEADER, *rows]), json_lines(rows)):
        assert [row[2] for row in rows_of(save(content))] == [1.234, 2.5, 1234]


def zipped():
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("table.csv", text())
    return out.getvalue()


REFUSALS = {
    "is empty": "\n\n",
    "no rows": text([]),
    "no usable rows": text([["a", "", 1.0]]),
    "no column 'answer'.*Did you mean 'answr'": text(header=["site", "answr", "temp"], above=TITLE),
    "--delimiter": text(delimiter=":"),
    "2 columns called 'temp'.*'temp#2'": text(header=[*HEADER, "temp"]),
    "'warm' in column 'temp', row 8 .*--blank='warm'": text([*ROWS, [], ["7", "oui", "warm"]]),
    "'warm' in column 'temp', row 2 ": json_lines([ROWS[0], ["7", "oui", "warm"]]),
    "'warm' in column 'temp', row 1 ": parquet([["7", "oui", "warm"]]),
    "'2024-01-05' in column 'temp', row 2 ": workbook(data=[HEADER, ["7", "oui", date(2024, 1, 5)]]),
    "'1_0' .* not a number": text([["7", "oui", "1_0"]]),
    "'1,234' .*row 2 .*--decimal": text([["7", "oui", "1,234"]]),
    "'1.234' .*--decimal": text([["7", "oui", "1.234"]], delimiter=";"),
    "'1.200 €' .*--decimal": text([["7", "oui", "950 €"], ["7", "oui", "1.200 €"]]),
    "'2 ms' .* same unit": text([["7", "oui", "1 m"], ["7", "oui", "2 ms"]]),
    "'National average' .*--totals": text([*ROWS, ["National average", "", 1.0]]),
    "'Median' .*--totals": text([*ROWS, ["Median", "", 1.0]]),
    "'2,5' .*row 7 .*decimal point": text([*ROWS, ["7", "oui", "2,5"]]),
    "'Oui' and 'oui' .*--case": text([*ROWS, ["7", "Oui", 1.0]]),
    "'PEÑA' and 'Peña' in column 'site'": parquet([*ROWS, ["PEÑA", "oui", 1.0]]),
    "'Grand Total' .*--totals": text([*ROWS, ["Grand Total", "", 1.0]]),
    "'Total .all sites.' .*--totals": text([*ROWS, ["Total (all sites)", "", 1.0]]),
    "'Mean' .*--totals": text([*ROWS, ["Mean", "", 1.0]]),
    "Did you mean .*--encoding": text().encode("utf-16-le"),
    "Row 7 .* more cells than the header's 3": text() + "7,oui,20,5\n",
    "Row 7 .* more cells": text() + "7,1,5,\n",
    "Row 7 of .* more cells": text([[*row, ""] for row in ROWS]) + "7,1,5,,\n",
    "Row 2 .* more cells": text([["7", "1", "5", ""], *ROWS]),
    "Row 7 .* opens a quote": text() + '7,"oui,20\n7,non,21\n',
    "Row 7 .* a quote": text() + '7,oui,"20',
    "Row 7 .* does not close": text() + '7,"oui,20\n7,"non",21\n',
    "Row 7 .* --quotes text": text() + '7,",20\n7,non,21\n7,",22\n',
    "line of over 4,194,304 bytes": text() + "7,oui," + "1" * 10**7,
    "over 4,194,304 bytes": text(ROWS * 50) + "7," + "€" * 3 * 10**6 + ",1",
    "16,385 columns": text([], [*HEADER, *map(str, range(16_382))]),
    "Several sheets .*--sheet": workbook(one=[HEADER], two=[HEADER]),
    "another kind of archive": zipped(),
    "damaged workbook": FORMS["workbook"][:-200],
    "too large a rectangle": workbook(lambda book: book["data"].cell(20_000, 6000, 1), data=[HEADER, *ROWS]),
    "could not be read": parquet()[:-20],
    "cut short": FORMS["gzip"][:-12],
    "Line 6 .* not a JSON object": json_lines() + '{"site": "a",\n',
    "Line 1 .*duplicate key": '{"site": "a", "answer": "b", "temp": 1, "temp": 2}\n',
    "Line 1 .* not a JSON object": "// exported\n" + json_lines(),
    "before the array": "// exported\n" + FORMS["json array"],
    "one whole array": "[" + json_lines(),
    "password-protected": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "--encoding": bytes(range(128, 256)),
    "'answer' holds a list or an object": json_lines([*ROWS, ["7", ["oui"], 1.0]]),
    "'site' holds a list or an object": '{"site": {"0": "a"}, "answer": {"0": "b"}, "temp": 1}',
    "Arrow": b"ARROW1\0\0",
    "is a Stata": b"\x72\x02\x01\x00\x02\x00",
    "Stata file": b"<stata_dta><header>",
    "SPSS": b"$FL2@(#) IBM SPSS",
    "is a SAS": bytes(12) + b"\xc2\xea\x81\x60",
    "SAS file": b"HEADER RECORD*******LIBRARY",
    "R data": gzip.compress(b"X\n\0\0\0\3"),
    "CRC": gzip.compress(text(ROWS * 10**4).encode())[:-8] + bytes(8),
    "'[+]-3' .* not a number": text([*ROWS, ["7", "oui", "+-3"]]),
    "'2 lb' .*row 3 .* same unit as '1 kg'": text([["7", "oui", "1 kg"], ["7", "oui", "2 lb"]]),
    "'7%' .* same unit as '0.07'": text([["7", "oui", 0.07], ["7", "oui", "7%"]]),
    "'1 m3' .* same unit": text([["7", "oui", "1 m2"], ["7", "oui", "1 m3"]]),
    "'<5' .* not a number": text([*ROWS, ["7", "oui", "<5"]]),
    "'[(]12[)]' .* not a number": text([*ROWS, ["7", "oui", "(12)"]]),
    "'no' .* not a number": text([*ROWS, ["7", "oui", "no"]]),
    "'#DIV/0!' .*row 7 ": workbook(data=[HEADER, *ROWS, ["7", "oui", "#DIV/0!"]]),
    "'S1' .* Name another column": text([["7", "oui", "S1"]]),
    "'7' and '7.0' in column 'site' .*--case": text([*ROWS, ["7.0", "oui", 1.0]]),
    "long id that was rounded": text([*ROWS, ["1.23457E+17", "oui", 1.0]]),
    "Row 2 .* part of the header.*--header-rows 2": text([["Where?", "Agreed?", "°C"], *ROWS * 3]),
    "part of the header": text([["Site", "Answer", "3. How warm was it"], *ROWS * 3]),
    "'Total for all sites' .*--totals": text([*ROWS, ["Total for all sites", "", 1.0]]),
    "'All sites' .*--totals": text([["a", "x", 1.0], ["b", "x", 2.0], ["All sites", "x", 3.0]]),
    "'Total 2024' .*--totals": text([*ROWS * 4, ["Total 2024", "", ""]]),
    "'Total north' .*--totals": text(
        [
            ["a", "x", 1.0],
            ["b", "x", 2.0],
            ["Total north", "x", 3.0],
            ["c", "x", 5.0],
            ["Total south", "x", 5.0],
        ]
    ),
    "--blank-source fill": text([["a", "x", 1.0], ["", "x", 2.0], ["b", "x", 3.0], ["", "x", 4.0]]),
    "web page": "\n<HTML><table><tr><td>site</td></tr></table>",
    "type date": parquet([["7", "oui", date(2024, 1, 5)]]),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_cause(save, message):
    with pytest.raises(InputError, match=message):
        rows_of(save(REFUSALS[message]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "klingon"}, "not known"),
        ({"encoding": "ascii"}, "not all in ascii"),
        ({"delimiter": "ab"}, "one character"),
    ],
)
def test_wrong_options(save, options, message):
    with pytest.raises(InputError, match=message):
        rows_of(save(text()), **options)


def test_paths_that_are_no_file(tmp_path):
    for path, message in [(tmp_path / "*.csv", "No such file"), (tmp_path, "folder"), ("s3://", "network")]:
        with pytest.raises(InputError, match=message):
            rows_of(path)


def test_a_workbook_that_unpacks_too_large(save, monkeypatch):
    monkeypatch.setattr("tamis._tables.files.workbook.MOST_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to"):
        rows_of(save(FORMS["workbook"]))


def test_each_option_settles_its_doubt(save):
    labels = {"label": "answer"}
    path = save("site,answer\na,oui\nA,Oui\n")
    assert rows_of(path, labels, case="keep") == [["a", "oui"], ["A", "Oui"]]
    assert rows_of(path, labels, case="fold") == [["A", "Oui"], ["A", "Oui"]]
    path = save("site,answer\na,x\nTotal,x\n")
    assert rows_of(path, labels, totals="keep") == [["a", "x"], ["Total", "x"]]
    assert rows_of(path, labels, totals="drop") == [["a", "x"]]
    assert rows_of(save("site,answer,answer\na,x,y\n"), {"label": "answer#2"}) == [["a", "y"]]
    assert rows_of(save(workbook(one=[HEADER], two=[HEADER, *ROWS])), sheet="Two") == ROWS
    assert rows_of(
        save("site:answer\nŁódź:x\n".encode("cp1250")), labels, encoding="cp1250", delimiter=":"
    ) == [["Łódź", "x"]]


def test_spellings_of_one_source_are_summed_and_cleaned_together(save, tmp_path):
    path = save(parquet([["a", "", 1.0], ["A ", "", 3.0], ["b", "", 5.0]]))
    with opened(path, {"numbers": ["temp"]}, case="fold") as data:
        moments = data.table.moments()
        data.write_without(["A"], tmp_path / "cleaned")
    assert (moments.means.ravel().tolist(), moments.scatter.ravel().tolist()) == ([2, 5], [2, 0])
    assert pl.read_parquet(tmp_path / "cleaned")["site"].to_list() == ["b"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_json_ids_are_named_alike_when_read_and_when_cleaned(save, tmp_path, encoding):
    ids = {"7.0": "7", "1.50": "1.5", "1e2": "100", "9" * 25: "9" * 25}
    ids |= {'"8.0"': "8.0", "true": "true"}
    lines = [f'{{"site": {cell}, "temp": 1}}\n' for cell in [*ids, "NaN"]]
    with opened(save("".join(lines).encode(encoding)), {"numbers": ["temp"]}) as data:
        assert [site for site, _ in listed(data)] == list(ids.values())
        data.write_without(ids.values(), tmp_path / "cleaned")
    assert (tmp_path / "cleaned").read_text(encoding) == lines[-1]


def test_an_id_cut_inside_an_emoji_is_cleaned(save, tmp_path):
    with opened(save('{"site": "a\\ud83d", "temp": 1}\n'), {"numbers": ["temp"]}) as data:
        data.write_without(data.table.rows().cells.ids, tmp_path / "cleaned")
    assert (tmp_path / "cleaned").read_text() == ""


@pytest.mark.parametrize(
    ("stored", "names"),
    [
        (pa.array([7, 0.1, float("nan")], pa.float32()), ["7", "0.1"]),
        (pa.array(["Peña".encode(), b"\xff", None]), ["Peña", "\\xFF"]),
    ],
)
def test_parquet_ids_of_other_types(tmp_path, stored, names):
    pq.write_table(pa.table({"site": stored, "temp": [1, 2, 3]}), tmp_path / "table")
    with opened(tmp_path / "table", {"numbers": ["temp"]}) as data:
        assert [site for site, _ in listed(data)] == names
        data.write_without(names, tmp_path / "cleaned")
    assert pq.read_table(tmp_path / "cleaned")["temp"].to_pylist() == [3]


@pytest.mark.parametrize("kind", [pa.float32(), pa.float64()])
def test_codes_for_missing_match_stored_numbers(tmp_path, kind):
    table = pa.table({"site": ["a"] * 3, "temp": pa.array([-99.9, 1e20, 2], kind)})
    pq.write_table(table, tmp_path / "table")
    assert rows_of(tmp_path / "table", {"numbers": ["temp"]}, blank=("-99.9", "1e20")) == [["a", 2]]


def test_words_for_missing_apply_to_categories_and_never_to_ids(save):
    path = save("site,answer\na,NA\nb,98.0\n99,yes\n")
    assert rows_of(path, {"label": "answer"}, blank=("na", "98", "99")) == [["99", "yes"]]
    edges = rows_of(path, {"label": "answer", "edges": True}, blank=("na", "98", "99"))
    assert edges == [["a", "NA"], ["b", "98.0"], ["99", "yes"]]


def test_a_category_is_a_total_only_if_it_adds_up(save):
    names = {"label": "word", "count": "n"}
    with opened(save("site,word,n\na,x,2\na,y,3\na,total,1\n"), names) as data:
        assert data.table.counts().categories.tolist() == ["total", "x", "y"]
    path = save("site,word,n\na,x,2\na,y,3\na,total,5\n")
    with opened(path, names) as data, pytest.raises(InputError, match="--totals"):
        data.table.counts()
    with opened(path, names, totals="drop") as data:
        assert data.table.counts().cells.dropped == {"totals row": 5}


@pytest.mark.parametrize("count", ["-2", "2.5"])
def test_counts_are_checked(save, count):
    path = save(f"site,answer,n\na,x,3\na,x,{count}\n")
    with opened(path, {"label": "answer", "count": "n"}) as data, pytest.raises(InputError, match=count):
        data.table.counts()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("size", range(60, 63))
def test_the_sample_for_decoding_ends_on_a_whole_character(save, monkeypatch, encoding, size):
    monkeypatch.setattr("tamis._tables.files.streams._SAMPLE_BYTES", size)
    path = save(("site,answer\n" + "é,éé\n" * 20).encode(encoding))
    assert rows_of(path, {"label": "answer"}) == [["é", "éé"]] * 20


@pytest.mark.parametrize("name", ["±", "€5", "Ж日本"])
def test_valid_utf_8_is_never_taken_for_another_encoding(save, name):
    assert rows_of(save(f"site,v\n{name},{name}\n"), {"label": "v"}) == [[name, name]]


def test_cleaning_refuses_to_round_long_decimals(tmp_path):
    long = pa.array([Decimal("1" * 45)], pa.decimal256(50))
    pq.write_table(pa.table({"site": ["a"], "v": ["x"], "key": long}), tmp_path / "table")
    with opened(tmp_path / "table", {"label": "v"}) as data, pytest.raises(InputError, match="38 digits"):
        data.write_without([], tmp_path / "cleaned")


def test_a_signal_stops_a_query():
    finished, stop = [], signal.SIGTERM

    def wait(db):
        threading.Timer(0.1, signal.raise_signal, [stop]).start()
        with in_plain_words():
            finished.append(db.sql("SELECT sum(sin(range)) FROM range(2e9::BIGINT)").fetchall())

    previous = signal.signal(stop, signal.default_int_handler)
    try:
        with connect() as db, interruptible(db), pytest.raises(KeyboardInterrupt):
            wait(db)
    finally:
        signal.signal(stop, previous)
    assert not finished


def cleaned(path, gone, out, names=None, **options):
    with opened(path, names, **options) as data:
        data.write_without(gone, out)
    return out


@pytest.mark.parametrize(("cell", "unit"), [("($5)", "$"), ("5 Celsius", "Celsius")])
def test_the_record_names_the_unit(save, cell, unit):
    with opened(save(text([["a", "x", cell]]))) as data:
        assert data.record()["units"] == {"temp": unit}


@pytest.mark.parametrize("notes", [{5: '"Wait, she said', 44: 'and that was all."'}, {5: '"Wait" she said'}])
def test_unpaired_quotes_lose_no_rows(save, tmp_path, notes):
    lines = [f"s{i % 6}\t{notes.get(i, 'words')}\t{i}\n" for i in range(60)]
    path, names = save("site\tnote\ttemp\n" + "".join(lines)), {"numbers": ["temp"]}
    assert [temp for _, temp in rows_of(path, names)] == list(range(60))
    kept = cleaned(path, ["s5"], tmp_path / "out", names).read_text().splitlines(keepends=True)
    assert kept[1:] == [line for line in lines if not line.startswith("s5")]


@settings(derandomize=True, max_examples=12, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("ab"), st.text('x ,"\n-', max_size=8), st.booleans()), max_size=8))
def test_any_quoted_text_is_read_and_cleaned_row_for_row(tmp_path_factory, rows):
    folder, names = tmp_path_factory.mktemp("quotes"), {"numbers": ["temp"]}
    rows = [("a", "", False), *rows]
    pieces = [(s, text([], [s, note, i]), "\n" * gap) for i, (s, note, gap) in enumerate(rows)]
    (folder / "in").write_text(text([]) + "".join(row + gap for _, row, gap in pieces))
    assert rows_of(folder / "in", names, quotes="enclose") == [[row[0], i] for i, row in enumerate(rows)]
    kept = cleaned(folder / "in", ["b"], folder / "out", names, quotes="enclose").read_text()
    assert kept == text([]) + "".join(row * (s == "a") + gap for s, row, gap in pieces)


def test_a_long_array_may_stand_on_one_line(save):
    objects = [dict(zip(HEADER, row, strict=True), note="x" * 10**6) for row in ROWS]
    assert rows_of(save(json.dumps(objects))) == ROWS


def test_a_row_of_units_is_part_of_the_header(save):
    with opened(save(text([["", "", "°C"], *ROWS * 2]))) as data:
        assert (listed(data), data.record()["rows_dropped"]) == (ROWS * 2, {})


def test_a_libreoffice_sheet_with_a_merged_source(save):
    def cells(*texts, more=""):
        cell = f'<table:table-cell office:value-type="string" {more}><text:p>{{}}</text:p></table:table-cell>'
        return "".join(map(cell.format, texts))

    rows = [
        cells(*HEADER),
        cells("a", more='table:number-rows-spanned="2"') + cells("x", 1),
        "<table:covered-table-cell/>" + cells("y", 2),
        cells("b", "x", 3),
    ]
    margin = '<table:table-cell table:number-columns-repeated="2"/>'
    body = f'<table:table-row table:number-rows-repeated="3">{margin}</table:table-row>'
    body += "".join(f"<table:table-row>{margin}{row}</table:table-row>" for row in rows)
    names = (
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("table", "office", "text")
    )
    with zipfile.ZipFile(out := io.BytesIO(), "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="d" {" ".join(names)}>{body}</table:table>')
    with opened(save(out.getvalue())) as data:
        assert listed(data) == [["a", "x", 1], ["a", "y", 2], ["b", "x", 3]]
        assert data.record()["format"] == "ods"


def test_prose_over_several_lines_is_one_cell(save):
    rows = [["a", "1 High St, Leeds\n\nYorkshire, UK", 1.0], ["b", "x", 2.0]]
    assert rows_of(save(text(rows))) == rows


def test_options_for_quotes_headers_and_blank_sources(save, tmp_path):
    assert rows_of(save('site,answer,temp\na,",1\nb,",2\n'), quotes="text") == [["a", '"', 1], ["b", '"', 2]]
    assert rows_of(save(text([["Where?", "Agreed?", "°C"], *ROWS])), header_rows=2) == ROWS
    assert rows_of(save("site  answer temp\n a   x  1\n"), delimiter="space") == [["a", "x", 1]]
    path = save("site,answer,temp\na,x,1\n,x,2\n\nb,x,3\n,x,4\n")
    assert [row[0] for row in rows_of(path, blank_source="fill")] == [*"aabb"]
    assert [row[2] for row in rows_of(path, blank_source="drop")] == [1, 3]
    kept = cleaned(path, ["b"], tmp_path / "out", blank_source="fill")
    assert kept.read_text() == "site,answer,temp\na,x,1\n,x,2\n\n"


def test_merged_cells_hold_for_each_of_their_rows(save, tmp_path):
    def merge(book):
        for cells in ("A1:A2", "B1:C1", "A3:A4", "A5:A7", "A8:C8"):
            book["data"].merge_cells(cells)

    rows = [["a", "x", 1], [None, "y", 2], ["b", "x", 3], [None, "y", 4], [], ["Measured in spring"]]
    path = save(workbook(merge, data=[["site", "Findings"], [None, *HEADER[1:]], *rows]))
    assert rows_of(path) == [["a", "x", 1], ["a", "y", 2], ["b", "x", 3], ["b", "y", 4]]
    assert rows_of(cleaned(path, ["b"], tmp_path / "out")) == [["a", "x", 1], ["a", "y", 2]]


def test_a_cleaned_workbook_keeps_values_and_number_formats(save, tmp_path):
    values = [1e9, datetime(1890, 5, 6), datetime(2024, 1, 5, 6, 7), "#N/A", True]

    def style(book):
        book["data"]["C2"].number_format, book["data"]["D2"].number_format = "0.0%", "yyyy-mm-dd"

    path = save(workbook(style, data=[HEADER, [*ROWS[0], *values]]))
    with zipfile.ZipFile(cleaned(path, [], tmp_path / "out.xlsx")) as book:
        assert b"<v>1000000000</v>" in book.read("xl/worksheets/sheet1.xml")
    with pytest.warns(UserWarning, match="outside the limits for dates"):
        row = openpyxl.load_workbook(tmp_path / "out.xlsx")["data"][2]
    assert [cell.value for cell in row[4:]] == values[1:]
    assert [cell.number_format for cell in row[2:4]] == ["0.0%", "yyyy-mm-dd"]


def test_numeric_categories_and_ids_as_r_and_pandas_write_them(save):
    path, names = save("site,answer\n1,5\n1,5.0\n2,NA\nNA,5\n2,0.50\n"), {"label": "answer"}
    assert rows_of(path, names) == [["1", "5"], ["1", "5"], ["2", "0.50"]]
    assert [row[1] for row in rows_of(path, names, case="keep")] == ["5", "5.0", "NA", "5", "0.50"]
    assert rows_of(save("site,answer\n1,x\n1.0,x\n"), names, case="fold") == [["1", "x"]] * 2


def test_a_name_alone_makes_no_total(save):
    rows = [[site, "x", float(i)] for i, site in enumerate(["All Saints", "Total Energies", "b", "c"] * 4)]
    assert rows_of(save(text(rows))) == rows


@pytest.mark.parametrize("form", ["plain", "json lines", "json array", "parquet"])
@pytest.mark.parametrize("empty", [b"", gzip.compress(b"\n", mtime=0)])
def test_empty_parts_are_skipped(save, tmp_path, form, empty):
    save(empty, "parts/0")
    save(FORMS[form], "parts/1")
    if form == "parquet":
        pq.write_table(pa.table({"site": pa.nulls(0)}), tmp_path / "parts/00")
    assert rows_of(tmp_path / "parts/*") == ROWS
    assert rows_of(cleaned(tmp_path / "parts/*", [], tmp_path / "out")) == ROWS


def test_parquet_files_of_different_types_name_a_value_alike(tmp_path):
    sites = [[5], [5.0], [Decimal("5.00")], ["5"], pa.array([2**64 - 1], pa.uint64())]
    temps = [[1], [1.234], ["2,5"], [True], pa.array([0.5], pa.float32())]
    days = [[date(2024, 1, 5)], [datetime(2024, 1, 5)], ["2024-01-05"], [datetime(2024, 1, 5, tzinfo=UTC)]]
    for i, columns in enumerate(zip(sites, [*days, days[0]], temps, strict=True)):
        pq.write_table(pa.table(list(columns), HEADER), tmp_path / f"{i}.pq")
    wanted = zip(["5"] * 4 + [str(2**64 - 1)], ["2024-01-05"] * 5, [1, 1.234, 2.5, 1, 0.5], strict=True)
    assert rows_of(tmp_path / "*.pq") == list(map(list, wanted))
    assert rows_of(cleaned(tmp_path / "*.pq", ["5"], tmp_path / "out")) == [
        [str(2**64 - 1), "2024-01-05", 0.5]
    ]


def test_wide_ids_stay_apart_or_are_refused(tmp_path):
    for ids in (pa.array([10**37, 10**37 + 1], pa.decimal128(38)), pa.array([b"A\0", b"\0A"])):
        pq.write_table(pa.table({"site": ids, "temp": [1, 2]}), tmp_path / "table")
        assert len({site for site, _ in rows_of(tmp_path / "table", {"numbers": ["temp"]})}) == 2
    pq.write_table(pa.table({"site": pa.array([1], pa.decimal256(50)), "temp": [1]}), tmp_path / "table")
    with pytest.raises(InputError, match="38 digits"):
        rows_of(tmp_path / "table", {"numbers": ["temp"]})


def test_folders_never_override_a_column_and_partitions_are_kept(save, tmp_path):
    save(parquet([["oui", 1]], HEADER[1:]), "temp=9/run=3/day=1/site=a%20b/0.pq")
    save(parquet([["non", 2]], HEADER[1:]), "temp=9/run=3/day=2/site=c/0.pq")
    pattern = tmp_path / "temp=9/run=3/*/*/0.pq"
    assert rows_of(pattern) == [["a b", "oui", 1], ["c", "non", 2]]
    kept = pl.read_parquet(cleaned(pattern, ["c"], tmp_path / "out")).to_dicts()
    assert kept == [{"answer": "oui", "temp": 1, "day": "1", "site": "a b"}]


@pytest.mark.parametrize("form", ["plain", "parquet"])
def test_an_input_that_changes_is_neither_cleaned_nor_vouched_for(save, tmp_path, form):
    with opened(path := save(FORMS[form])) as data:
        assert data.checksums() == {str(path): hashlib.sha256(path.read_bytes()).hexdigest()}
        path.write_bytes(path.read_bytes() + b"new,oui,1\n")
        for step in (data.checksums, data.record, lambda: data.write_without([], tmp_path / "out")):
            with pytest.raises(InputError, match="changed during the run"):
                step()


def test_a_hangup_leaves_no_copy_of_the_data(tmp_path):
    words = [sys.executable, "-m", "tamis", "mean", "-", "--source", "site", "--value", "temp"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, env=os.environ | {"TMPDIR": str(tmp_path)}) as run:
        run.stdin.write(text(ROWS * 10**4).encode())  # returns only once the command is saving it
        assert list(tmp_path.glob("*/*"))
        run.send_signal(signal.SIGHUP)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("form", FORMS)
def test_the_library_reads_every_form_the_same(save, form):
    table = tamis.read(save(FORMS[form]), source="site", columns=HEADER)
    assert list(map(list, table.fetchall())) == ROWS


def test_the_library_gives_each_column_its_kind(save):
    path = save(
        "Export\n\nn;Site;ok;note;x;x;;code;key\n1; a ;Yes;Fine ;0,5;7%;;1.2;12345678901234567890\n"
        "2;007;No;fine;NA;8%;;NA;12345678901234567891\n3;Total;;;1,5;;;;\n"
    )
    table = tamis.read(path, source="site", totals="drop")
    assert table.columns == ["n", "site", "ok", "note", "x#1", "x#2", "code", "key"]
    assert table.fetchall() == [
        (1, "a", "Yes", "Fine", 0.5, 7, "1.2", "12345678901234567890"),
        (2, "007", "No", "fine", None, 8, "NA", "12345678901234567891"),
    ]
    table = tamis.read(path, source="site", columns="n", numbers="ok", totals="drop", blank=2)
    assert table.fetchall() == [(1, "a", 1), (None, "007", 0)]
    assert tamis.RobustMean().fit_frame(table, source="site", value="ok").pooled_.tolist() == [0.5]
    with pytest.raises(InputError, match="'Fine' and 'fine'"):
        tamis.read(path, source="site", columns=["note"], totals="drop")
    with pytest.raises(InputError, match="totals must be"):
        tamis.read(path, source="site", totals="yes")


def test_the_library_keeps_stored_types_on_any_thread(save):
    path = save(parquet([[7, date(2024, 1, 5), 2**60 + 1]]))
    with ThreadPoolExecutor() as pool:
        table = pool.submit(tamis.read, path, source="site").result()
    assert table.fetchall() == [("7", date(2024, 1, 5), 2**60 + 1)]


@pytest.mark.parametrize(
    "content",
    [
        'site,note,temp\na,",1\nb,",2\nc,x,3\n',
        'site, temp, note\na, 1, "so\nb, 2, it ends"\nc, 3, x\n',
        'site,temp,note,w,x,y,z\na,1,"so\nb,2,it ends"\nc,3\n',
    ],
)
def test_two_stray_quotes_never_swallow_a_row(save, content):
    path, names = save(content), {"numbers": ["temp"]}
    with pytest.raises(InputError, match=r"Row 2 .*--quotes text"):
        rows_of(path, names)
    assert rows_of(path, names, quotes="text") == [["a", 1], ["b", 2], ["c", 3]]


def test_a_second_header_above_words(save):
    rows = [[f"r{i % 5}", ["Agree", "Disagree"][i % 2]] for i in range(40)]
    path, names = save(text([["Interviewer", "Response"], *rows], HEADER[:2])), {"label": "answer"}
    with pytest.raises(InputError, match="--header-rows 2"):
        rows_of(path, names)
    assert rows_of(path, names, header_rows=2) == rows
    for first in (["r9", "Agree"], ["r1", "Unsure"]):
        assert rows_of(save(text([first, *rows], HEADER[:2])), names) == [first, *rows]


def test_a_heading_that_is_merged_down_beside_units(save):
    content = workbook(lambda book: book["d"].merge_cells("A1:A2"), d=[HEADER, [None, None, "°C"], *ROWS * 2])
    assert rows_of(save(content)) == ROWS * 2


@pytest.mark.parametrize("sites", ["a..b..a..", "a.bc.d", "a  b  "])
def test_sources_that_are_named_only_where_they_change(save, sites):
    path = save(text([[site.strip("."), "x", 1.0] for site in sites]))
    with pytest.raises(InputError, match="--blank-source fill"):
        rows_of(path)
    assert len(rows_of(path, blank_source="fill")) == len(sites)


def test_strata_that_are_named_only_where_they_change(save):
    path = save("region,site,temp\nn,a,1\n,b,2\ns,c,3\n,d,4\n")
    names = {"numbers": ["temp"], "strata": "region"}
    with pytest.raises(InputError, match=r"'region' .*--blank-source fill"):
        rows_of(path, names)
    with opened(path, names, blank_source="fill") as data:
        assert data.table.rows().cells.stratum.tolist() == [0, 0, 1, 1]


def test_workbook_dates_before_1900_stay_apart(save):
    days = [datetime(1850, 1, 1), datetime(1860, 1, 1, 6), datetime(2024, 1, 5)]
    path = save(workbook(data=[HEADER, *([day, "x", 1] for day in days)]))
    assert [row[0] for row in rows_of(path)] == ["1850-01-01", "1860-01-01 06:00:00", "2024-01-05"]


def test_one_number_in_several_notations_is_never_two_categories(save):
    def categories(*cells):
        path = save(text([["a", cell] for cell in cells], HEADER[:2]))
        return [answer for _, answer in rows_of(path, {"label": "answer"})]

    assert categories("-0.0", "0", "1e+05", "100000", "5.", "05") == ["0", "0", "100000", "100000", "5", "05"]
    for pair in [("5", "5.000"), (".5", "0.5")]:
        with pytest.raises(InputError, match="--case fold"):
            categories(*pair)


def test_parquet_files_that_store_true_as_1(save, tmp_path):
    save(parquet([["a", True, 1]]), "1.pq")
    save(parquet([["a", 1, 1]]), "2.pq")
    assert rows_of(tmp_path / "*.pq") == [["a", "1", 1]] * 2


def test_parts_without_columns_and_markers_are_skipped(save, tmp_path):
    save(parquet(), "parquet/1")
    save('{"added": ["1"]}', "parquet/_committed_42")
    pq.write_table(pa.table({}), tmp_path / "parquet/0")
    save(workbook(), "xlsx/0")
    save(FORMS["workbook"], "xlsx/1")
    assert rows_of(tmp_path / "parquet/**/*") == rows_of(tmp_path / "xlsx/*") == ROWS


@pytest.mark.parametrize(
    "form",
    [
        "plain",
        "byte-order mark",
        "header again",
        "a delimiter after each row",
        "title",
        "windows with a title",
    ],
)
def test_plain_text_is_not_copied(save, monkeypatch, form):
    monkeypatch.delattr("tamis._tables.files.streams.transcode")
    assert rows_of(save(FORMS[form], "table.gz")) == ROWS


def test_windows_text_is_never_taken_for_latin_1(save):
    names = [f"a{letter}" for letter in bytes(range(0x80, 0xA0)).decode("cp1252", "ignore")]
    for name in names:
        path = save(f"site,answer\n{name},é\n".encode("cp1252"))
        assert rows_of(path, {"label": "answer"}, encoding="cp1252") == [[name, "é"]]


@pytest.mark.parametrize("size", [1, 7, 40])
@pytest.mark.parametrize("form", ["windows with a title", "blank rows", "aligned", "mixed line ends"])
def test_the_size_of_a_block_changes_nothing(save, monkeypatch, form, size):
    monkeypatch.setattr("tamis._tables.files.streams.BLOCK", size)
    assert rows_of(save(FORMS[form]), decimal=".") == ROWS


def test_a_stray_byte_after_the_sample_is_reported(save, monkeypatch):
    monkeypatch.setattr("tamis._tables.files.streams._SAMPLE_BYTES", 60)
    path = save(("site,answer\n" + "é,éé\n" * 5000).encode() + b"\xe9,a\n")
    with pytest.raises(InputError, match="not all in utf-8"):
        rows_of(path, {"label": "answer"})
