"""The few things that narwhals leaves to each engine. Everything else is written once."""

from collections.abc import Collection, Sequence
from decimal import Decimal
from importlib.util import find_spec
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import DuplicateError
from narwhals.stable.v2.dependencies import get_pyarrow, is_pandas_dataframe, is_pyarrow_table

from tamis._model.arrays import Floats
from tamis._model.errors import InputError
from tamis._model.labels import Factorised
from tamis._tables.roles import KEYS

Lazy = nw.LazyFrame[Any]
Columns = dict[str, np.ma.MaskedArray[Any, Any]]  # nulls are masked

_DRAWS = 2**40
_ENGINE = nw.Implementation
_EAGER = (_ENGINE.PANDAS, _ENGINE.PYARROW)
_SPARK = (_ENGINE.PYSPARK, _ENGINE.PYSPARK_CONNECT)
# Dask is left out on purpose: through narwhals it has given wrong groups without an error.
_SUPPORTED = (*_EAGER, *_SPARK, _ENGINE.POLARS, _ENGINE.DUCKDB)
# DuckDB's types that would reach NumPy rounded, unhashable or only through pandas, each with its parser.
_VIA_TEXT = {"decimal": Decimal, "hugeint": int, "uhugeint": int, "blob": str, "enum": str}


def wrap(native: Any, names: Collection[Any] | None) -> Lazy:
    """The frame, less any column that is not named, since those may have any name or type. None names all."""
    if is_pyarrow_table(native) or is_pandas_dataframe(native) or hasattr(type(native), "toDF"):
        native = _named_only(native, names)
    elif (arrow := get_pyarrow()) and isinstance(native, arrow.RecordBatchReader | arrow.RecordBatch):
        # A stream can be read only once, and most estimates take several passes.
        batches = native if isinstance(native, arrow.RecordBatchReader) else [native]
        parts = [_named_only(batch, names) for batch in batches]
        native = arrow.Table.from_batches(parts) if parts else native.schema.empty_table()
    try:
        frame = nw.from_native(native, pass_through=True)
    except DuplicateError:
        raise InputError("The frame has a repeated column name. Rename or drop one of the two.") from None
    if isinstance(frame, nw.DataFrame | nw.LazyFrame) and frame.implementation in _SUPPORTED:
        if frame.implementation in _SPARK and not find_spec("pyarrow"):
            raise ImportError("Spark frames need PyArrow. In your clone of tamis: pip install '.[spark]'")
        return frame.lazy()
    remedy = "Convert it, or open a file with tamis.read. An estimator's fit takes arrays."
    raise InputError(
        f"Give a pandas, Polars, PyArrow, DuckDB or Spark frame, not a {type(native).__name__}. {remedy}"
    )


def _named_only(native: Any, names: Collection[Any] | None) -> Any:
    """All columns stay if a name is missing, so that the message can offer them."""
    known = native.column_names if hasattr(type(native), "column_names") else list(native.columns)
    names = set(known if names is None else names)
    places = [i for i, name in enumerate(known) if name in names]
    if len(places) > len(names & set(known)):
        raise InputError("The frame has a repeated column name. Rename or drop one of the two.")
    if not names <= set(known):
        return native
    if is_pandas_dataframe(native):
        return _without_views(native.iloc[:, places])
    if hasattr(type(native), "column_names"):
        return native.select(places)
    numbered = native.toDF(*(f"c{i}" for i in range(len(known))))
    return numbered.select(*(f"c{i}" for i in places)).toDF(*(known[i] for i in places))


def _without_views(frame: Any) -> Any:
    """pandas can hold Arrow's `string_view`, as Polars exports text, but can neither read nor cast it."""
    for name, kind in frame.dtypes.items():
        if getattr(kind, "pyarrow_dtype", None) == "string_view":
            frame = frame.copy(deep=False)
            frame[name] = get_pyarrow().array(frame[name].array).cast("large_string").to_numpy(False)
    return frame


def is_eager(frame: Lazy) -> bool:
    """Whether the engine would hold every intermediate column in memory, so that NumPy does better."""
    return frame.implementation in _EAGER


def pick(frame: Lazy, places: dict[str, int]) -> Lazy:
    """The columns at these places, under new names."""
    native = frame.to_native()
    if frame.implementation is _ENGINE.DUCKDB:  # which takes the name "*" for all columns
        return nw.from_native(native.project(", ".join(f"#{i + 1} AS {name}" for name, i in places.items())))
    if frame.implementation in _SPARK:  # which takes a dot in a name for a field of a record
        frame = nw.from_native(native.toDF(*(f"c{i}" for i in range(len(frame.columns)))))
    picked = frame.select(**{name: nw.nth(place) for name, place in places.items()})
    if frame.implementation is _ENGINE.PYARROW:  # which cannot group chunks whose dictionaries differ
        return nw.from_native(picked.to_native().unify_dictionaries()).lazy()
    return picked


def collect(frame: Lazy) -> Columns:
    """Run the query. A mask keeps whole numbers whole, where NaN would round large ids."""
    if frame.implementation is _ENGINE.DUCKDB:
        try:
            return _collect_duckdb(frame.to_native())
        except nw.get_native_namespace(frame).InvalidInputException as error:
            if "already been consumed" not in str(error):
                raise
            remedy = "Pass the stream itself, or store the relation first with to_table."
            raise InputError(
                f"The relation is over a stream, which can be read only once. {remedy}"
            ) from None
    options = {"engine": "streaming"} if frame.implementation is _ENGINE.POLARS else {}
    return {series.name: _masked(series) for series in frame.collect(None, **options).iter_columns()}


def floats(column: np.ma.MaskedArray[Any, Any]) -> Floats:
    return np.ma.filled(column.astype(float, copy=False), np.nan)


def as_doubles(frame: Lazy, names: Sequence[str]) -> Lazy:
    """Narrow types would wrap round in sums. Arrow refuses to round a large integer, and NumPy does not."""
    schema, backend = frame.collect_schema(), frame.implementation
    if is_eager(frame) and (wide := [name for name in names if schema[name] in (nw.Int64, nw.UInt64)]):
        table = nw.maybe_reset_index(frame.collect())
        doubles = (nw.new_series(name, floats(_masked(table[name])), backend=backend) for name in wide)
        frame = table.with_columns(doubles).lazy()
    return frame.with_columns(nw.col(name).cast(nw.Float64) for name in names) if names else frame


def drawn_evenly(frame: Lazy, counted: Lazy, quota: float, shortest: float) -> Lazy:
    """About ``quota`` rows of each source, whose lengths are those in ``counted``, with each row's `draw`."""
    lengths, draw = counted.group_by("source").agg(length=nw.len()), nw.col("draw")
    # No source is drawn at a higher rate than the shortest, which spares the join most rows.
    drawn = _with_draw(frame).filter(draw < quota / shortest)
    return drawn.join(lengths, on="source").filter(draw * nw.col("length") < quota)


def _with_draw(frame: Lazy) -> Lazy:
    """Add `draw`, uniform between 0 and 1, and the same at each run over the same rows in the same order."""
    native = frame.to_native()
    if frame.implementation is _ENGINE.DUCKDB:
        return nw.from_native(native.project(f"*, hash(row_number() OVER ()) % {_DRAWS} / {_DRAWS} AS draw"))
    if frame.implementation in _SPARK:
        return nw.from_native(native.selectExpr("*", "rand(0) AS draw"))
    draw = nw.get_native_namespace(frame).col("draw").hash(0) % _DRAWS / _DRAWS
    return nw.from_native(native.with_row_index("draw").with_columns(draw))


def with_fingerprint(frame: Lazy, columns: Sequence[str]) -> Lazy:
    """Add `fingerprint`, a whole number of 62 bits that is the same for rows that agree in these columns."""
    native, listed = frame.to_native(), ", ".join(columns)
    if frame.implementation is _ENGINE.DUCKDB:
        return nw.from_native(native.project(f"*, (hash({listed}) >> 2)::BIGINT AS fingerprint"))
    if frame.implementation in _SPARK:  # whose hash passes over a null, and so loses its place
        blanks = ", ".join(f"{name} IS NULL" for name in columns)
        hashed = f"shiftrightunsigned(xxhash64({listed}, {blanks}), 2) AS fingerprint"
        return nw.from_native(native.selectExpr("*", hashed))
    hashed = nw.get_native_namespace(frame).struct(columns).hash(0) // 4
    return nw.from_native(native.with_columns(fingerprint=hashed.cast(int)))


def with_bin(frame: Lazy, column: str, edges: list[float]) -> Lazy:
    """Add `bin`: how many of the edges, which are finite and rise strictly, lie at or below the value."""
    if frame.implementation is _ENGINE.POLARS:
        polars = nw.get_native_namespace(frame)
        place = polars.lit(polars.Series(edges, dtype=float)).search_sorted(polars.col(column), side="right")
        return nw.from_native(frame.to_native().with_columns(bin=place))
    if frame.implementation is _ENGINE.DUCKDB:  # which is slow to plan and to run a tree of conditions
        return nw.from_native(_bisected(frame.to_native(), column, edges))

    def search(low: int, high: int) -> nw.Expr:
        if low == high:
            return nw.lit(low)
        middle = (low + high) // 2
        below = nw.col(column) < edges[middle]
        return nw.when(below).then(search(low, middle)).otherwise(search(middle + 1, high))

    return frame.with_columns(bin=search(0, len(edges)))


def _bisected(relation: Any, column: str, edges: list[float]) -> Any:
    """A binary search, each step of which finds one more bit of `bin`."""
    relation = relation.project("*, 0::BIGINT AS bin")
    for bit in reversed(range(len(edges).bit_length())):
        middles = edges[2**bit - 1 :: 2 ** (bit + 1)]  # past their end, the lookup gives null
        is_above = f"(('{middles}'::DOUBLE[])[bin + 1] <= {column}) IS TRUE"
        relation = relation.project(f"* REPLACE (2 * bin + ({is_above})::BIGINT AS bin)")
    return relation


class _Text(np.ma.MaskedArray[Any, Any]):
    """A column whose entries, once the nulls are left out, are quick to `encode`."""

    present: Factorised | None = None  # a view or a copy has none

    def compressed(self) -> Any:
        return super().compressed() if self.present is None else self.present


def _masked(series: Any) -> np.ma.MaskedArray[Any, Any]:
    if series.dtype in (nw.Int128, nw.UInt128, nw.Unknown):  # NumPy has none so wide, and no UUID
        return np.ma.array(series.to_list(), dtype=object, mask=series.is_null().to_numpy())
    filled = series.drop_nulls() if series.null_count() else series
    text = Factorised.of(filled.to_native())
    present = filled.to_numpy() if text is None else np.asarray(text)
    column = np.ma.asarray(present)
    if len(filled) < len(series):
        column = np.ma.masked_all(len(series), present.dtype)
        column[~series.is_null().to_numpy()] = present
    if text is not None:
        column = column.view(_Text)
        column.present = text
    return column


def _collect_duckdb(relation: Any) -> Columns:
    """Straight to NumPy, so that PyArrow need not be installed."""
    kinds = dict(zip(relation.columns, (kind.id for kind in relation.types), strict=True))
    parsers = {name: _VIA_TEXT[kinds[name]] for name in KEYS if kinds.get(name) in _VIA_TEXT}
    parts = [f"{name}::VARCHAR AS {name}" if name in parsers else name for name in kinds]
    found = {name: np.ma.asarray(v) for name, v in relation.project(", ".join(parts)).fetchnumpy().items()}
    for name, parse in parsers.items():
        found[name][~np.ma.getmaskarray(found[name])] = list(map(parse, found[name].compressed()))
    return found
