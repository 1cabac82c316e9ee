"""The pieces of the core, each against an exact answer."""

from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from tamis._model.arrays import median
from tamis._model.cells import Cells
from tamis._model.chance import noise_edge
from tamis._model.errors import InputError
from tamis._model.labels import MISSING, as_labels, encode
from tamis._model.loop import sift
from tamis._model.rules import Rules
from tamis._model.statistic import Reason, Statistic, signed_roots
from tamis._statistics.categories.subsets import worst_subset
from tamis._statistics.search.eigen import top_axes
from tamis._tables.arrays import checked, table_of
from tamis._tables.binning import bin_of, tally
from tamis._tables.roles import Roles
from tamis._tables.table import Rows, sample_quota


def statistic(deviation, error, **rest):
    return Statistic(
        "x", deviation, np.broadcast_to(error, deviation.shape), lambda s: [Reason("1")] * len(s), **rest
    )


@pytest.mark.parametrize("k", [3, 6, 11])
def test_the_subset_search_matches_brute_force(k):
    signs, ratios = np.array(list(product([-1, 1], repeat=k))), []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        shares = rng.multinomial(50, rng.dirichlet(rng.uniform(1, 20, k), 40)) / 50
        p, between = shares.mean(axis=0), np.cov(shares.T)
        excess = between - (np.diag(p) - np.outer(p, p)) / 50
        found = 2.0 * worst_subset(between + np.outer(p, p) / 50) - 1
        best = np.einsum("ij,jk,ik->i", signs, excess, signs).max()
        ratios.append(found @ excess @ found / best if best > 1e-12 else 1)
    assert min(ratios) >= 0.56
    assert np.mean(ratios) > 0.97


def test_noise_stays_under_its_edge():
    rng = np.random.default_rng(0)
    tops = [np.linalg.eigvalsh(np.cov(rng.normal(size=(200, 30)).T))[-1] for _ in range(300)]
    assert np.quantile(tops, 0.9) < noise_edge(30, 200) < 1.05 * max(tops)


def test_lanczos_finds_the_spikes():
    cloud = np.random.default_rng(0).normal(size=(400, 300)) * np.r_[6, 4, np.ones(298)]
    covariance = cloud.T @ cloud
    assert top_axes(covariance.__matmul__, 300)[0][:2] == pytest.approx(
        np.linalg.eigvalsh(covariance)[:-3:-1]
    )


@pytest.mark.parametrize(("p", "n", "count"), [(0.01, 50, 8), (0.2, 20, 18), (0.001, 2000, 15)])
def test_signed_root_tails_are_near_the_binomials(p, n, count):
    root = signed_roots(np.array([count / n - p]), np.array([0.0, 1]), np.array([1 - p, p]))
    z = root[0] / np.sqrt(p * (1 - p) / n)
    assert z == pytest.approx(stats.norm.isf(stats.binom.sf(count - 1, n, p)), abs=0.35)


@pytest.mark.parametrize(
    "law",
    [
        stats.norm(),
        stats.skewnorm(6),
        stats.uniform(),
        stats.gamma(4),
        stats.t(6),
        stats.expon(),
        stats.lognorm(0.7),
    ],
)
def test_smooth_honest_variation_keeps_its_weight(law):
    cells, kept = Cells.from_sizes(np.ones(500)), []
    for seed in range(20):
        deviation = law.rvs(500, random_state=seed) - law.mean()
        kept.append(
            sift(lambda *_, d=deviation: [statistic(d, 0.1 * law.std())], cells, Rules()).trust.mean()
        )
    assert np.mean(kept) > 0.98  # a long tail loses only its farthest sources


@pytest.mark.parametrize("reach", [12, 40, 400])
def test_a_shelf_of_sources_is_no_honest_tail(reach):
    rng = np.random.default_rng(0)
    deviation = rng.normal(size=400) + np.r_[np.zeros(280), rng.uniform(0, reach, 120)]
    audit = sift(lambda *_: [statistic(deviation, 0.3)], Cells.from_sizes(np.ones(400)), Rules())
    assert abs(audit.weight @ deviation) < 0.2


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.integers(-5, 5) | st.integers(-(2**63), 2**63 - 1), min_size=1))
def test_integer_codes_agree_with_sorting(labels):
    distinct, codes = encode(np.array(labels))
    assert (distinct.tolist(), distinct[codes].tolist()) == (sorted(set(labels)), labels)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.text("abé😀", max_size=3)), st.booleans())
def test_text_codes_agree_with_sorting(texts, as_bytes):
    texts = [text.encode() if as_bytes else text for text in texts]
    distinct, codes = encode(np.array(texts, bytes if as_bytes else str)[::-1])
    assert (distinct.tolist(), distinct[codes].tolist()) == (sorted(set(texts)), texts[::-1])


def test_every_kind_of_blank_is_missing():
    distinct, codes = encode(as_labels([None, np.nan, pd.NA, pd.NaT, np.inf, "NA", True, np.True_], "x"))
    assert codes[:5].tolist() == [MISSING] * 5
    assert distinct[codes[5:]].tolist() == ["NA", True, True]


TEXT_COLUMNS = {
    "pandas": lambda texts: pd.Series(texts, dtype="string[pyarrow]"),
    "pandas' own storage": lambda texts: pd.Series(texts, dtype="string[python]"),
    "pandas with an unused category": lambda texts: pd.Series(["unused", *texts], dtype="category")[1:],
    "Polars": lambda texts: pl.Series(texts, dtype=pl.String),
    "Polars categories": lambda texts: pl.Series(["unused", *texts], dtype=pl.Categorical)[1:],
    "Arrow": lambda texts: pa.array(texts, pa.string()),
    "Arrow in chunks": lambda texts: pa.chunked_array([texts[:2], texts[2:]], pa.large_string()),
}


@pytest.mark.parametrize("texts", [["b", None, "a\0x", "é", "", "a\0y", "b", "NA"], [None], []])
@pytest.mark.parametrize("kind", TEXT_COLUMNS)
def test_text_has_the_same_codes_from_every_library(kind, texts):
    if kind == "pandas with an unused category":  # pandas itself merges these as it makes the categories
        texts = [text and text.replace("\0", "") for text in texts]
    labels = as_labels(TEXT_COLUMNS[kind](texts), "x")
    for part, wanted in [(labels, texts), (labels[::-1], texts[::-1])]:
        distinct, codes = encode(part)
        assert distinct.tolist() == sorted(set(wanted) - {None})
        assert [None if code == MISSING else distinct[code] for code in codes] == wanted


@pytest.mark.parametrize("kind", TEXT_COLUMNS)
def test_text_ids_give_the_same_cells_from_every_library(kind):
    roles = Roles(source=TEXT_COLUMNS[kind](["é", None, "b", "B", "b"]), numbers=[np.ones((5, 1))])
    rows = table_of(checked(roles, 5))
    assert rows.cells.ids[rows.source].tolist() == ["é", "b", "B", "b"]
    assert (rows.cells.ids.tolist(), rows.cells.dropped) == (["B", "b", "é"], {"no source": 1})
    with pytest.raises(InputError, match="sources has length 5, but there are 2 rows"):
        checked(roles, 2)


@pytest.mark.parametrize("shape", [(3, 4), (40, 300)])
@pytest.mark.parametrize("counted", [False, True])
def test_a_tally_is_the_same_dense_or_sparse(shape, counted):
    rng = np.random.default_rng(0)
    flat, repeats = rng.integers(np.prod(shape), size=500), rng.integers(1, 4, 500) * 1.0 if counted else None
    wanted = np.bincount(flat, repeats, np.prod(shape)).reshape(shape)
    assert np.array_equal(tally(flat, repeats, shape).toarray(), wanted)


@pytest.mark.parametrize("kind", ["smooth", "tied", "periodic", "one heavy"])
def test_the_median_of_many_is_that_of_their_repeats(kind):
    rng, n = np.random.default_rng(0), 10_240
    values, weights = rng.normal(size=n), rng.integers(3, size=n)
    values = {"tied": values.round(), "periodic": values + np.arange(n) % 10}.get(kind, values)
    weights[1] += 5000 * (kind == "one heavy")
    assert median(values, 1.0 * weights) == np.median(np.repeat(values, weights))


def test_fast_binning_is_exact():
    values = np.random.default_rng(0).standard_cauchy(100_000).round(2)
    edges = np.unique(np.r_[-1e300, values[:300], 1e300])
    assert (bin_of(values, edges) == np.searchsorted(edges, values, side="right")).all()


def test_a_sample_shares_its_rows_evenly():
    assert sample_quota(np.array([10, 100, 1000, 10_000]), 510) == 200
    sources = np.repeat([0, 1, 2], [50, 5000, 50_000])
    sample = Rows.of_numbers(np.ones((len(sources), 1)), sources).sample(2050)
    assert sample.cells.n_rows == pytest.approx([50, 1000, 1000], rel=0.1)
