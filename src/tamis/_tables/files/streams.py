"""From a file argument to paths, and from a path to bytes or text."""

import codecs
import glob
import gzip
import io
import re
import shutil
import sys
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from tamis._model.arrays import Ints
from tamis._model.errors import InputError
from tamis._tables.files.cells import LINE_BYTES, quoted

BOM = "\ufeff"  # starts each part of a file that was joined from several
BLOCK = 2**18  # characters that stay in the cache
# The lock beside an open workbook, and the markers that Spark and Arrow leave beside their parts.
_NO_DATA = re.compile(r"~\$.*|_(SUCCESS|(common_)?metadata|(started|committed)_\w+)")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# The encodings that can be handled as bytes, by DuckDB's names. It refuses as Latin-1 the bytes that
# Windows-1252 reads otherwise, such as that for €.
BYTEWISE = {"utf-8": "utf-8", "cp1252": "latin-1"}
_SAMPLE_BYTES = 2**25  # more than most spreadsheet exports; a wrong guess is reported when it fails


def find_files(pattern: str, scratch: Path) -> list[Path]:
    """The files that an argument stands for. A pipe is saved first, as it can be read only once."""
    path, saved = Path(pattern).expanduser(), scratch / "standard input"
    if pattern == "-" and sys.stdin.isatty():
        raise InputError("Nothing is piped to standard input. Pipe a table in, or name a file.")
    if pattern == "-" or path.is_fifo():
        with (
            nullcontext(sys.stdin.buffer) if pattern == "-" else path.open("rb") as pipe,
            saved.open("wb") as file,
        ):
            shutil.copyfileobj(pipe, file)
        return [saved]
    if path.is_dir():
        raise InputError(f"{pattern!r} is a folder. Name a file, or a glob such as {str(path / '**/*')!r}.")
    if "://" in pattern:
        raise InputError("tamis fetches nothing from the network. Download the file and give its path.")
    matches = [path] if path.is_file() else map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if found := [m for m in matches if m.is_file() and (m == path or not _NO_DATA.fullmatch(m.name))]:
        return found
    raise InputError(f"No such file: {pattern!r}. Check the path and its spelling.")


def is_packed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


@contextmanager
def open_file(path: Path, encoding: str | None = None, newline: str | None = None) -> Generator[Any]:
    """Unpacked, and as text if there is an encoding."""
    try:
        with gzip.open(path) if is_packed(path) else path.open("rb") as file:
            yield io.TextIOWrapper(file, encoding, newline=newline) if encoding else file
    except UnicodeError:
        raise InputError(f"{quoted(path.name)} is not all in {encoding}. Give its --encoding.") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{quoted(path.name)} is damaged or cut short ({error}). Copy it again.") from None


def encoding_of(path: Path, given: str | None) -> str:
    """The name of the codec to read this file with."""
    if given:
        return codecs.lookup(given).name
    from charset_normalizer import from_bytes

    with open_file(path) as file:
        sample = file.read(_SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES:
        sample = sample[: sample.rfind(b"\n") + 1]
        sample += b"\0" * (len(sample) % 2)  # completes a line end in UTF-16
    # Tables are not prose, so no chunk is judged for "mess": the first encoding that decodes it all wins.
    matches = from_bytes(sample, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    if (match := matches.best()) is None:
        raise InputError(f"{quoted(path.name)} is not UTF-8, UTF-16 or Windows-1252. Give its --encoding.")
    return codecs.lookup(match.encoding).name


def blocks(file: IO[str], path: Path, size: int = BLOCK, limit: int = LINE_BYTES) -> Iterator[str]:
    """Whole lines, ``size`` characters or so at a time."""
    while block := file.read(size) + (rest := file.readline(limit)):
        if len(rest.encode()) >= limit:
            raise InputError(f"{quoted(path.name)} has a line of over {limit:,} bytes, the limit.")
        yield block.removesuffix("\n") + "\n"


def transcode(
    path: Path,
    encoding: str,
    target: Path,
    tidy: Callable[[str], str],
    skip: int = 0,
    limit: int = LINE_BYTES,
) -> int:
    """Copy all but the first lines for DuckDB, in UTF-8 with one kind of line end, and count them."""
    n_lines = 0
    with open_file(path, encoding) as file, target.open("wb") as out:
        list(islice(file, skip))
        for block in blocks(file, path, limit=limit):
            lines = "\n" + block.replace(BOM, "")  # so that every line follows a line end
            out.write(text := tidy(lines).encode()[1:])
            n_lines += int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
    return n_lines


def plain_lines(path: Path, skip: int, is_tidy: Callable[[bytes, Ints], bool]) -> tuple[int, str] | None:
    """How many lines follow the first ones, and their line end, if the text needs no `transcode`.

    ``is_tidy`` is given blocks of whole lines, and the place where each line ends.
    """
    with path.open("rb") as file:
        above = b"".join(file.readline(LINE_BYTES) for _ in range(skip))
        newline = b"\r\n" if above.endswith(b"\r\n") else b"\n"
        if not above.count(newline) == len(above.splitlines()) == skip:
            return None
        n_lines, block = 0, b""
        while start := file.read(BLOCK):
            rest = file.readline(LINE_BYTES)
            block = start + rest
            block += b"" if block.endswith(b"\n") else newline
            codes = np.frombuffer(block, np.uint8)
            ends = np.flatnonzero(codes == ord("\n"))
            n_returns = b"\r" in block and np.count_nonzero(codes == ord("\r"))  # the search is far quicker
            returns = n_returns, n_returns and np.count_nonzero(codes[ends - 1] == ord("\r"))
            is_uniform = set(returns) == {len(ends) * newline.count(b"\r")}
            if len(rest) == LINE_BYTES or not is_uniform or not is_tidy(block, ends):
                return None
            n_lines += len(ends)
    may_end_in_quotes = block[:-1].rpartition(b"\n")[2].count(b'"') % 2
    return None if may_end_in_quotes else (n_lines, newline.decode())
