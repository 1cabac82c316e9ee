"""The DuckDB connection: it downloads nothing, prints nothing, stops on Ctrl-C and fails in plain words."""

import glob
import signal
from collections.abc import Generator, Iterable
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb

from tamis._model.errors import InputError
from tamis._tables.files.cells import LINE_BYTES, PADDING


def connect(spill: str = "") -> duckdb.DuckDBPyConnection:
    """What does not fit in memory goes to the folder ``spill``, if there is one."""
    # With the cache, memory would grow with the input.
    off = "autoinstall_known_extensions", "autoload_known_extensions", "enable_external_file_cache"
    db = duckdb.connect(config={**dict.fromkeys(off, False), "temp_directory": spill})
    db.execute("SET enable_progress_bar = true; SET enable_progress_bar_print = false; SET TimeZone = 'UTC'")
    return db


def share_done(db: duckdb.DuckDBPyConnection) -> float | None:
    """Of the running query. Any thread may ask."""
    return percent / 100 if (percent := db.query_progress()) >= 0 else None


def sql(value: str | Path | Iterable[str | Path | None] | None) -> str:
    """A constant for a query. A user's text gets in only through this, or `identifier`."""
    if isinstance(value, Path):
        return sql(glob.escape(str(value.absolute())))  # DuckDB takes every name as a glob
    if isinstance(value, str):
        return "('" + value.replace("'", "''").replace("\0", "' || chr(0) || '") + "')"
    return "NULL" if value is None else f"[{', '.join(map(sql, value))}]::VARCHAR[]"


def trimmed(text: str) -> str:
    """SQL for a text less its padding, and with one encoding of each accent, as `text_of` gives it."""
    return f"nfc_normalize(trim({text}, {sql(PADDING)}))"


def identifier(name: str) -> str:
    """A user's name for a column of the output."""
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def interruptible(db: duckdb.DuckDBPyConnection) -> Generator[None]:
    """On Ctrl-C and its like, DuckDB would let its other threads finish their tasks."""

    def stop(*_: object) -> None:
        db.interrupt()
        raise KeyboardInterrupt

    with ExitStack() as handlers:
        for number in signal.valid_signals():
            if signal.getsignal(number) is signal.default_int_handler:
                handlers.callback(signal.signal, number, signal.signal(number, stop))
        yield


@contextmanager
def in_plain_words() -> Generator[None]:
    """Turn what DuckDB raises about a file into a message, and an interrupted query into Ctrl-C."""
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise InputError("There is not enough memory. Use fewer rows, sources or columns.") from None
    except (duckdb.Error, RuntimeError) as error:
        if isinstance(error, duckdb.InterruptException) or str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        if not isinstance(error, duckdb.Error):
            raise
        cause = repr(str(error).splitlines()[0])
        raise InputError(f"A file could not be read or written: {cause}. Check that it is whole.") from None


def read_csv(
    db: duckdb.DuckDBPyConnection,
    path: Path,
    width: int,
    delimiter: str,
    quote: str,
    *,
    parallel: bool,
    skip: int = 0,
    newline: str = "\n",
    encoding: str = "utf-8",
) -> duckdb.DuckDBPyRelation:
    """Text as columns c0, c1…, with nothing guessed. Only what a short row lacks is null."""
    # DuckDB overlooks surplus cells that are null, so no cell may be: a bare one holds no line end.
    return db.sql(f"""FROM read_csv({sql(path)}, columns={ ({f"c{i}": "VARCHAR" for i in range(width)}) },
        delim={sql(delimiter)}, quote='{quote}', escape='{quote}', new_line={newline!r}, parallel={parallel},
        header=false, skip={skip}, auto_detect=false, null_padding=true, nullstr=chr(10),
        allow_quoted_nulls=false, compression='none', encoding='{encoding}',
        hive_partitioning=false, max_line_size={2 * LINE_BYTES}, buffer_size={4 * LINE_BYTES})""")
