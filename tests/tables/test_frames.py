"""Every engine gives the summaries that the same rows give in memory."""

import shutil
import tracemalloc
import uuid
from decimal import Decimal
from functools import partial

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tamis
from tamis._model.errors import InputError
from tamis._tables.frames import Frame, export
from tamis._tables.roles import Roles
from tamis._tables.table import Rows

ENGINES = {
    "pandas": lambda frame: frame.to_pandas(),
    "polars": lambda frame: frame,
    "lazy polars": lambda frame: frame.lazy(),
    "pyarrow": lambda frame: frame.to_arrow(),
    "duckdb": lambda frame: duckdb.connect().from_arrow(frame.to_arrow()),
}


@pytest.fixture(scope="module")
def spark():
    if not shutil.which("java"):
        pytest.skip("needs Java")
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # starts sooner
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "3",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
            yield session


@pytest.fixture(params=[*ENGINES, "spark"])
def convert(request):
    if request.param != "spark":
        return ENGINES[request.param]
    spark = request.getfixturevalue("spark")
    return lambda frame: spark.createDataFrame(frame.to_arrow()).repartition(3)


def messy(n=3000):
    """Everything that engines treat differently: nulls, NaN, infinities, narrow types, a large offset."""
    rng = np.random.default_rng(0)

    def spoilt(values, *gaps):
        values = values.tolist()
        for gap in gaps:
            for i in rng.integers(n, size=20):
                values[i] = gap
        return values

    return pl.DataFrame(
        {
            "the.site": spoilt(np.array([f"s{i}" for i in rng.integers(12, size=n)]), None),
            "region": spoilt(rng.choice(["north", "south"], n), None),
            "answer": spoilt(rng.choice(["yes", "no", "NA"], n), None),
            "n": spoilt(rng.integers(4, size=n).astype(float), None, np.nan),
            "narrow": pl.Series(rng.integers(2**31, size=n), dtype=pl.Int32),
            "y": spoilt(1e9 + rng.normal(size=n), None, np.nan, np.inf, -np.inf),
        }
    )


def in_memory(data, make, values):
    return make(values, data["the.site"].to_numpy(), data["region"].to_numpy(), data["n"].to_numpy())


def table(native, *columns):
    label = columns[-1] == "answer"
    parts = {"numbers": columns[:-1], "label": columns[-1]} if label else {"numbers": columns}
    return Frame(native, Roles(source="the.site", count="n", strata="region", **parts))


def assert_same_cells(found, wanted):
    for field in ("ids", "source", "stratum", "sizes", "strata", "typical"):
        assert_array_equal(getattr(found, field), getattr(wanted, field))
    assert sum(found.dropped.values()) == sum(wanted.dropped.values())
    assert found.dropped.keys() == wanted.dropped.keys()


def assert_same_counts(found, wanted):
    assert_same_cells(found.cells, wanted.cells)
    assert_array_equal(found.categories, wanted.categories)
    assert_array_equal(found.table.toarray(), wanted.table.toarray())


def test_counts(convert):
    data = messy()
    wanted = in_memory(data, Rows.of_categories, data["answer"].to_numpy()).counts()
    assert_same_counts(table(convert(data), "answer").counts(), wanted)


def test_bins(convert):
    data = messy()
    edges = np.sort([-np.inf, 1e9, 1e9, *data["y"].filter(data["y"].is_finite())[:9], np.inf])
    wanted = in_memory(data, Rows.of_numbers, data[["y"]].to_numpy()).binned(edges)
    assert_same_counts(table(convert(data), "y").binned(edges), wanted)


def test_moments(convert):
    data = messy()
    wanted = in_memory(data, Rows.of_numbers, data["narrow", "y"].to_numpy()).moments()
    found = table(convert(data), "narrow", "y").moments()
    assert_same_cells(found.cells, wanted.cells)
    assert_allclose(found.means, wanted.means, rtol=1e-14)
    assert_allclose(found.scatter, wanted.scatter, rtol=1e-8)


@pytest.mark.parametrize("far", [1e12, -1.7e308])
def test_a_wild_source_spoils_no_other_even_when_it_comes_first(convert, far):
    source = np.repeat([0, 1, 2, 3], [1500, 50, 50, 50])
    y = np.where(source == 0, far, np.where(source == 3, 0.1, np.random.default_rng(0).normal(size=1650)))
    found = Frame(convert(pl.DataFrame({"s": source, "y": y})), Roles(source="s", numbers=["y"])).moments()
    wanted = Rows.of_numbers(y[:, None], source).moments()
    assert_allclose(found.means, wanted.means, rtol=1e-12)
    assert_allclose(found.scatter[1:], wanted.scatter[1:], rtol=1e-12, atol=1e-25)


def test_moments_of_many_columns():
    values, source = np.random.default_rng(0).normal(size=(200, 70)), np.arange(200) % 4
    data = pl.DataFrame(values).with_columns(s=source)
    found = Frame(data.lazy(), Roles(source="s", numbers=data.columns[:-1])).moments()
    assert_allclose(found.scatter, Rows.of_numbers(values, source).moments().scatter)


def test_the_sample_is_bounded_even_and_repeatable(convert):
    source = np.repeat([0, 1, 2], [30, 3000, 30_000])
    # Tied values, in order: a sample by value or by position would be far off.
    y = np.concatenate([np.arange(n) >= n / 2 for n in np.bincount(source)]).astype(float)
    native = convert(pl.DataFrame({"s": source, "y": y}))
    first, second = (Frame(native, Roles(source="s", numbers=["y"])).sample(2030) for _ in range(2))
    assert first.cells.n_rows[0] == 30
    assert_allclose(first.cells.n_rows[1:], 1000, atol=130)  # four standard deviations
    assert_allclose(first.moments().means, 0.5, atol=0.065)
    assert_array_equal(first.values, second.values)


def test_rows_with_a_label(convert):
    data = messy()
    rows = table(convert(data), "narrow", "answer").rows()
    usable = data.drop("y").drop_nulls().filter(pl.col("n").is_finite(), pl.col("n") > 0)
    found = zip(
        rows.cells.ids[rows.source],
        rows.values[:, 0],
        rows.categories[rows.values[:, 1].astype(int)],
        strict=True,
    )
    assert sorted(found) == sorted(usable["the.site", "narrow", "answer"].rows())


def test_large_ids_stay_apart_beside_a_null(convert):
    data = pl.DataFrame({"s": [2**60, 2**60 + 1, None], "v": [1, 2, 3]})
    native = convert(data)
    if isinstance(native, pd.DataFrame):
        native = data.to_pandas(use_pyarrow_extension_array=True)
    counts = Frame(native, Roles(source="s", numbers=["v"])).counts()
    assert counts.cells.ids.tolist() == [2**60, 2**60 + 1]
    assert counts.cells.dropped == {"no source": 1}


@pytest.mark.parametrize("engine", ENGINES)
def test_categorical_keys(engine):
    data = pl.DataFrame({"s": ["b", "a", None, "b"], "v": ["x", "x", "y", "z"]}).cast(pl.Enum([*"zyxcba"]))
    counts = Frame(ENGINES[engine](data), Roles(source="s", numbers=["v"])).counts()
    assert (counts.cells.ids.tolist(), counts.categories.tolist()) == (["a", "b"], ["x", "z"])
    assert counts.table.toarray().tolist() == [[1, 0], [1, 1]]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("summary", ["counts", "moments", "sample", "rows"])
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"n": [3, -2]}, "-2"),
        ({"n": [2.5, 0.5]}, "whole numbers"),
        ({"n": ["1", "2"]}, "'n' must hold numbers"),
        ({"n": [0, 0]}, "no usable rows"),
        ({"y": [np.nan, np.inf]}, "no usable rows"),
    ],
)
def test_bad_input(engine, summary, changes, message):
    native = ENGINES[engine](pl.DataFrame({"s": [1, 1], "y": [1.0, 2.0], "n": [1, 1], **changes}))
    with pytest.raises(InputError, match=message):
        getattr(Frame(native, Roles(source="s", numbers=["y"], count="n")), summary)()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("summary", ["counts", "moments", "sample", "rows"])
def test_no_rows(engine, summary):
    native = ENGINES[engine](pl.DataFrame({"s": [1], "y": [1.0]}).clear())
    with pytest.raises(InputError, match="no usable rows"):
        getattr(Frame(native, Roles(source="s", numbers=["y"])), summary)()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("summary", ["moments", "sample", "rows"])
def test_text_is_never_taken_for_numbers(engine, summary):
    native = ENGINES[engine](pl.DataFrame({"s": [1, 1], "y": ["10", "9"]}))
    with pytest.raises(InputError, match="'y' must hold numbers"):
        getattr(Frame(native, Roles(source="s", numbers=["y"])), summary)()


@pytest.mark.parametrize("engine", ENGINES)
def test_decimal_categories_stay_numbers(engine):
    values = [Decimal("10.0"), None, Decimal("9.5")]
    counts = Frame(
        ENGINES[engine](pl.DataFrame({"s": 1, "v": values})), Roles(source="s", numbers=["v"])
    ).counts()
    assert counts.categories.tolist() == [9.5, 10]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_name_is_never_a_pattern(engine):
    native = ENGINES[engine](pl.DataFrame({"^s$": [1, 1], "*": [2.0, 4.0]}))
    assert Frame(native, Roles(source="^s$", numbers=["*"])).moments().means.tolist() == [[3]]


def test_ids_of_128_bits():
    ids = [2**100, 2**100 + 1, None]
    for native in (
        pl.DataFrame({"s": pl.Series(ids, dtype=pl.Int128), "v": 1}),
        duckdb.connect().sql("SELECT unnest(?::HUGEINT[]) AS s, 1 AS v", params=[ids]),
    ):
        assert Frame(native, Roles(source="s", numbers=["v"])).counts().cells.ids.tolist() == ids[:2]


def test_arrow_chunks_with_dictionaries_of_their_own():
    chunks = [pa.array(ids).dictionary_encode() for ids in (["b", "a"], ["c", "b"])]
    native = pa.table({"s": pa.chunked_array(chunks), "v": [1] * 4})
    cells = Frame(native, Roles(source="s", numbers=["v"])).counts().cells
    assert (cells.ids.tolist(), cells.sizes.tolist()) == (["a", "b", "c"], [1, 2, 1])


DAYS = pd.date_range("2024-01-01", periods=10, tz="Europe/Paris")
IDS = {
    "time zone": pa.array(DAYS),
    "nanoseconds": pa.array(DAYS.as_unit("ns")),
    "date": pa.array(DAYS.date),
    "wide integer": pa.array([2**64 - 1 - i for i in range(10)], pa.uint64()),
    "wide decimal": pa.array([10**30 + i for i in range(10)], pa.decimal128(38)),
    "uuid": pa.array([uuid.UUID(int=i).bytes for i in range(10)], pa.uuid()),
}


@pytest.mark.parametrize("kind", IDS)
@pytest.mark.parametrize("engine", [lambda t: t, pa.Table.to_pandas, pl.from_arrow, duckdb.from_arrow])
def test_ids_of_any_type_find_their_rows_again(engine, kind):
    source = np.arange(100) % 10
    data = pa.table({"s": IDS[kind].take(source), "v": np.arange(100) // 10 % 2})
    model = tamis.RobustDistribution(exclude=[IDS[kind][3].as_py()])
    audit = model.fit_frame(engine(data), source="s", value="v").audit_
    assert_array_equal(audit.row_mask(data["s"]), source != 3)
    assert_array_equal(audit.row_mask(data.to_pandas()["s"]), source != 3)


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_ids_a_nanosecond_apart_find_their_rows_again(zone):
    source = np.arange(100) % 10
    ids = pd.Series(pd.to_datetime(1_700_000_000 * 10**9 + source)).dt.tz_localize(zone)
    data = pd.DataFrame({"s": ids, "v": np.arange(100) // 10 % 2})
    audit = tamis.RobustDistribution(exclude=[ids[0], ids[3]]).fit_frame(data, source="s", value="v").audit_
    assert_array_equal(audit.row_mask(ids), ~np.isin(source, [0, 3]))
    assert audit.row_mask(ids[:1]).tolist() == [False]  # alone, it is a whole number of seconds


def test_ids_of_128_bits_find_their_rows_again():
    ids = pl.Series([2**100 + i % 10 for i in range(100)], dtype=pl.Int128)
    data = pl.DataFrame({"s": ids, "v": np.arange(100) // 10 % 2})
    model = tamis.RobustDistribution(exclude=[ids[3]])
    assert_array_equal(model.fit_frame(data, source="s", value="v").audit_.row_mask(ids), ids != ids[3])
    assert_array_equal(model.fit(data["v"], sources=ids).audit_.row_mask(ids), ids != ids[3])


def test_ids_that_floating_point_has_rounded_are_refused():
    data = pa.table({"s": [2**60, 2**60 + 1, None], "v": [1, 2, 3]}).to_pandas()
    with pytest.raises(InputError, match="too large to be exact"):
        tamis.RobustMean().fit_frame(data, source="s", value="v")
    with pytest.raises(InputError, match="too large to be exact"):
        tamis.RobustMean().fit(data[["v"]], sources=data.s)


def test_large_integers_are_rounded_to_doubles_in_arrow_too():
    data = pa.table({"s": [1, 2, 2], "v": [2**60 + 1, 3, None]})
    for native in (data, data.to_pandas(types_mapper=pd.ArrowDtype).set_axis([7, 7, 5])):
        assert Frame(native, Roles(source="s", numbers=["v"])).moments().means.tolist() == [[2.0**60], [3]]


def test_an_arrow_stream_is_read_once():
    data, roles = pa.table({"s": [1, 1, 2], "v": [1, 2, 4]}), Roles(source="s", numbers=["v"])
    frame = Frame(data.to_reader(max_chunksize=2), roles)
    assert frame.moments().means.tolist() == frame.moments().means.tolist() == [[1.5], [4]]
    with pytest.raises(InputError, match="read only once"):
        Frame(duckdb.connect().from_arrow(data.to_reader()), roles).moments()


def test_a_repeated_column_that_is_not_named_does_no_harm(spark):
    data, names = pa.table({"s": [1, 1], "a": [0, 0], "v": [1, 2], "b": [0, 0]}), ["s", "z", "v", "z"]
    repeated = data.rename_columns(names)
    for native in (repeated, repeated.to_pandas(), spark.createDataFrame(data).toDF(*names)):
        assert Frame(native, Roles(source="s", numbers=["v"])).moments().means.tolist() == [[1.5]]
        with pytest.raises(InputError, match="repeated column"):
            Frame(native, Roles(source="s", numbers=["z"]))


def test_many_categories_in_many_strata_stay_sparse():
    sources = np.repeat(np.arange(1600), 5)
    values, model = np.random.default_rng(0).integers(8000, size=8000), tamis.RobustDistribution()
    tracemalloc.start()
    model.fit(values, sources=sources, strata=sources // 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 800 * len(set(values))  # one dense table of strata by categories


def test_unknown_columns_and_frames():
    with pytest.raises(InputError, match="Did you mean 'answer'"):
        Frame(messy(), Roles(source="region", numbers=["answr"]))
    with pytest.raises(InputError, match="holds lists"):
        Frame(pl.DataFrame({"s": [[1]]}), Roles(source="s", numbers=["s"]))
    with pytest.raises(InputError, match="not a dict"):
        Frame({"s": [1]}, Roles(source="s", numbers=["s"]))
    with pytest.raises(InputError, match="repeated column"):
        Frame(pd.DataFrame([[1, 2]], columns=["s", "s"]), Roles(source="s", numbers=["s"]))


def test_limits(monkeypatch):
    monkeypatch.setattr("tamis._tables.frames.query.MOST_NUMBERS", 100)
    monkeypatch.setattr("tamis._tables.frames.frame.MOST_NUMBERS", 100)
    frame = Frame(messy().lazy(), Roles(source="narrow", numbers=["y"]))
    with pytest.raises(InputError, match="names sources and not single rows"):
        frame.moments()
    with pytest.raises(InputError, match="needs the rows in memory"):
        frame.rows()


def test_spark_without_its_extra_says_what_to_install(spark, monkeypatch):
    monkeypatch.setattr("tamis._tables.frames.engines.find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"install '\.\[spark\]'"):
        Frame(spark.range(3), Roles(source="id", numbers=["id"]))


def test_arrow_string_views_in_pandas():
    table = pa.table({"site": pa.array(["a", "b", None], pa.string_view()), "x": [1.0, 2.0, 3.0]})
    rows = Frame(table.to_pandas(types_mapper=pd.ArrowDtype), Roles(source="site", numbers=["x"])).rows()
    assert (rows.cells.ids.tolist(), rows.cells.dropped) == (["a", "b"], {"no source": 1})


def test_a_list_of_masked_rows_keeps_its_masks():
    X = np.ma.masked_equal([[1.0], [2.0], [3.0], [-999.0]], -999)
    assert tamis.RobustMean().fit(list(X)).pooled_.tolist() == [2]
    categories = list(X[:, 0].astype(int))
    assert tamis.RobustDistribution().fit(categories, sources=[*"abcd"]).categories_.tolist() == [1, 2, 3]


def test_moments_with_blanks_and_text_features(convert):
    data = messy().with_columns(narrow=pl.when(pl.col("the.site") != "s3").then("narrow"))
    native, provenance = convert(data), {"source": "the.site", "count": "n", "strata": "region"}
    blank = Frame(native, Roles(numbers=["narrow", "y"], blanks=True, **provenance))
    numbers = data.select("narrow", "y").to_numpy().astype(float)
    expected = in_memory(data, partial(Rows.of_numbers, blanks=True), numbers).moments()
    found = blank.moments()
    assert np.isnan(found.means[:, 0]).sum() == 2
    assert found.cells.dropped == expected.cells.dropped
    assert_array_equal(found.filled, expected.filled)
    assert_allclose(found.means, expected.means, rtol=1e-12)
    assert_allclose(found.scatter, expected.scatter, rtol=1e-4)

    text = Frame(native, Roles(numbers=["answer", "y"], n_features=1, **provenance))
    by_hand = data.select(no=pl.col("answer") == "no", yes=pl.col("answer") == "yes", y="y").cast(float)
    assert text.coding.names == ["answer=no", "answer=yes"]
    assert_allclose(text.rows().means, in_memory(data, Rows.of_numbers, by_hand.to_numpy()).means)


@pytest.mark.parametrize("blank", [None, np.nan, np.inf])
def test_a_blank_after_the_first_rows(convert, blank, monkeypatch):
    monkeypatch.setattr("tamis._tables.frames.frame._CENTRE_ROWS", 1)
    a, b = np.random.default_rng(0).normal(size=(2, 60))
    data = pl.DataFrame({"site": np.arange(60) % 3, "a": a, "b": [*b[:-1], blank]})
    found = Frame(convert(data), Roles(source="site", numbers=["a", "b"], blanks=True)).moments()
    expected = Rows.of_numbers(data["a", "b"].to_numpy(), data["site"].to_numpy(), blanks=True).moments()
    assert_array_equal(found.filled, [[20, 20], [20, 20], [20, 19]])
    assert_allclose(found.means, expected.means)
    assert_allclose(found.scatter, expected.scatter)


def trial():
    data = tamis.simulate.export(20, n_rows=120, bad_share=0.15)
    return pl.DataFrame(data.X), data


def test_an_engine_takes_the_same_sums_of_a_whole_table(convert, monkeypatch):
    frame = trial()[0].select("site", "country", "enrolled", "height", "weight", "smoker")
    frame = frame.with_columns(
        height=pl.when(pl.col("height") > 150).then(pl.col("height").cast(str)).otherwise(pl.lit("<150")),
        ward=pl.format("W{}", (10 * pl.col("weight")).fill_nan(0).cast(int) % 15),
    )
    roles = Roles(source="site", strata="country")
    expected = export.Export(frame, roles).profile()
    monkeypatch.setattr(export, "SMALL", 0)
    monkeypatch.setattr(export, "SLICE_ROWS", 2000)
    monkeypatch.setattr(export.Export, "_codebook", lambda *_: expected.codebook)
    found = export.Export(convert(frame), roles).profile()
    assert expected.copies["pairs"].any()
    for own, usual in zip(*([*p.columns, *p.pairs, p.copies] for p in (found, expected)), strict=True):
        assert own.keys() == usual.keys()
        for name in usual:
            assert_allclose(own[name], usual[name], atol=1e-8, err_msg=str(name))


@pytest.mark.parametrize("engine", ["lazy polars", "duckdb"])
def test_a_sample_shows_what_the_columns_of_a_large_table_are(engine, monkeypatch):
    frame, data = trial()
    monkeypatch.setattr(export, "SMALL", 0)
    monkeypatch.setattr(export, "DRAWN", frame.height * frame.width // 3)
    audit = tamis.audit(ENGINES[engine](frame), "site")
    assert audit.skipped == tamis.audit(frame, "site").skipped
    assert_array_equal(audit.flagged, data.bad)
