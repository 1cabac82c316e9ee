"""RobustDistribution: accuracy under attack, restraint on honest data, and odd input."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

import tamis
from tamis import InputError, RobustDistribution, simulate
from tamis._statistics.categories import distribution


def fit(data, **rules):
    return RobustDistribution(**rules).fit(data.X, sources=data.sources, counts=data.counts)


def oracle(data):
    totals = np.bincount(data.X, data.counts * data.good_rows)
    return totals / totals.sum()


def test_among_many_rare_categories_it_takes_the_worst_subset(monkeypatch):
    rng, p = np.random.default_rng(0), np.r_[np.full(20, 0.7 / 20), np.full(100_000, 0.3 / 100_000)]
    tilted = p * np.r_[np.resize([1.42, 0.58], 20), np.ones(100_000)]
    table = np.r_[rng.multinomial(200, tilted, 60), rng.multinomial(200, p, 140)]
    table = table[:, table.any(axis=0)]
    trust = RobustDistribution().fit_counts(table).audit_.trust
    assert trust[:60].mean() < 0.1 < 0.95 < trust[60:].mean()
    monkeypatch.setattr(distribution, "_subset_statistics", lambda shares, *state: shares(*state))
    assert RobustDistribution().fit_counts(table).audit_.trust[:60].mean() > 0.5


def test_a_bloc_that_spreads_over_many_rare_categories_is_found():
    rng, p = np.random.default_rng(0), 1 / np.arange(1, 2001)
    for _ in range(5):
        values = rng.choice(2000, (50, 20), p=p / p.sum())
        values[:10, :16] = rng.integers(1000, 1050, (10, 16))
        model = RobustDistribution(ordered=False).fit(values.ravel(), sources=np.repeat(np.arange(50), 20))
        assert model.audit_.trust[:10].mean() < 0.1 < 0.95 < model.audit_.trust[10:].mean()


def test_a_family_of_sets_is_estimated_through_its_atoms():
    rng, sources = np.random.default_rng(0), np.repeat(np.arange(100), 200)
    points, normals = rng.normal(size=(len(sources), 2)), rng.normal(size=(6, 2))
    points[sources < 30] += [0.8, 0]
    atoms, atom = np.unique(points @ normals.T > 0, axis=0, return_inverse=True)  # six half-planes
    model = RobustDistribution(ordered=False).fit(atom, sources=sources)
    assert (
        np.abs(model.probabilities_ @ atoms - 0.5).max()
        < 0.015
        < 0.06
        < np.abs(model.pooled_ @ atoms - 0.5).max()
    )


def l1(p, q):
    return np.abs(p - q).sum()


def flagged(matrix, **rules):
    return np.flatnonzero(RobustDistribution(**rules).fit_counts(matrix).audit_.flagged).tolist()


@pytest.mark.parametrize("heterogeneity", ["auto", 0])
@pytest.mark.parametrize(
    ("attack", "n_blocs"),
    [("shift", 1), ("shift", 4), ("copies", 1), ("promote", 1), ("smear", 1), ("careless", 1)],
)
def test_error_stays_near_the_lower_bound_at_every_strength(attack, n_blocs, heterogeneity):
    for strength in (1.5, 2.5, 4, 10):
        data = simulate.categories(
            500, truth=20, n_rows=400, bad_share=0.3, attack=attack, n_blocs=n_blocs, strength=strength
        )
        error = l1(fit(data, heterogeneity=heterogeneity).probabilities_, data.truth)
        assert error <= 1.2 * (l1(oracle(data), data.truth) + 0.3 / 400**0.5)


def test_a_distant_bloc_leaves_the_oracles_answer():
    data = simulate.categories(300, n_rows=400, variation=1, bad_share=0.4, strength=14, size_spread=0.2)
    model = fit(data)
    assert (model.audit_.flagged == data.bad).all()
    assert model.probabilities_ == pytest.approx(oracle(data), abs=1e-6)


@pytest.mark.parametrize(
    ("n_sources", "k", "n_rows", "variation"),
    [
        (8, 3, 100, 2),
        (200, 12, 150, 0),
        (200, 12, 150, 2),
        (400, 4, 50, 3),
        (200, 5, 3, 0.5),
        (60, 600, 100, 0),
    ],
)
def test_honest_tables_rarely_get_any_flag(n_sources, k, n_rows, variation):
    tables = [
        simulate.categories(
            n_sources, truth=k, n_rows=n_rows, variation=variation, size_spread=1, random_state=seed
        )
        for seed in range(40)
    ]
    audits = [fit(data, ordered=False).audit_ for data in tables]
    assert sum(audit.flagged.any() for audit in audits) <= 2  # more has a chance under 1% at a rate of 1%
    assert np.mean([audit.trust.mean() for audit in audits]) > 0.97


@pytest.mark.parametrize(("n_sources", "n_rows", "shape"), [(3000, 50, 2), (300, 2000, 1)])
def test_a_rare_event_keeps_its_honest_upper_tail(n_sources, n_rows, shape):
    ratios = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        events = rng.binomial(n_rows, rng.beta(shape, 99 * shape, n_sources))
        model = RobustDistribution().fit_counts(np.c_[events, n_rows - events])
        ratios.append(model.probabilities_[0] / model.pooled_[0])
    assert np.mean(ratios) > 0.98


def test_a_null_does_not_merge_long_ids():
    ids = pl.Series([*range(2**60, 2**60 + 20), None])
    for column in (ids, ids.to_arrow(), pd.Series(ids.to_list(), dtype="Int64")):
        assert RobustDistribution().fit([1] * 21, sources=column).audit_.source.tolist() == ids.to_list()[:20]


def test_sources_above_the_size_cap_are_not_too_regular():
    for seed in range(6):
        data = simulate.categories(200, truth=100, n_rows=20, size_spread=1.5, random_state=seed)
        assert not fit(data, ordered=False).audit_.flagged.any()


def test_tiny_sources_with_a_long_tail_of_values_keep_their_trust():
    sources, kept = np.repeat(np.arange(300), 3), []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        values = rng.poisson(rng.lognormal(0, 0.6, 300)[sources])
        kept.append(RobustDistribution().fit(values, sources=sources).audit_.trust.mean())
    assert np.mean(kept) > 0.97


@pytest.mark.parametrize("strength", [1, 2])
def test_a_near_bloc_does_not_cost_the_far_honest_side_its_trust(strength):
    for seed in range(4):
        data = simulate.categories(
            600, truth=20, n_rows=200, variation=1, bad_share=0.3, strength=strength, random_state=seed
        )
        model = fit(data)
        assert l1(model.probabilities_, data.truth) <= 1.1 * l1(model.pooled_, data.truth)


def test_a_tight_bloc_is_not_taken_for_the_honest_core():
    for strength in (1, 2, 3, 5):
        data = simulate.categories(
            400, truth=8, variation=2, bad_share=0.4, attack="copies", strength=strength
        )
        model = fit(data)
        assert l1(model.probabilities_, oracle(data)) <= 1.1 * l1(model.pooled_, oracle(data))


def test_identical_sources_stop_with_no_subset_beyond_the_noise_edge():
    data = simulate.categories(
        800, truth=6, size_spread=0, bad_share=0.3, attack="smear", strength=3, n_blocs=3
    )
    model = fit(data, heterogeneity=0)
    shares = sparse.coo_array((data.counts / 100, (data.sources, data.X))).toarray()
    subsets = (np.arange(1, 32)[:, None] >> np.arange(6) & 1).T

    def worst_excess(weights):
        mean = weights @ shares @ subsets
        return np.max(weights @ (shares @ subsets - mean) ** 2 / (mean * (1 - mean) / 100))

    assert worst_excess(np.full(800, 1 / 800)) > 1.5
    assert worst_excess(model.audit_.weight) < 1.3


def test_size_buys_no_influence():
    rng = np.random.default_rng(0)
    good = rng.multinomial(200, [0.5, 0.3, 0.2], 300)
    model = RobustDistribution().fit_counts(np.vstack([good, [53 * 10**7, 28 * 10**7, 19 * 10**7]]))
    assert model.audit_.weight[-1] <= 10 / 310 + 1e-12
    assert l1(model.probabilities_, good.sum(0) / good.sum()) < 0.003


def test_ordered_values_with_honest_levels_keep_their_trust():
    data = simulate.numbers(200, n_rows=200, variation=8)
    model = RobustDistribution().fit((10 * np.ravel(data.X)).round(), sources=data.sources)
    assert model.audit_.trust.mean() > 0.97


def test_rows_counts_and_matrices_agree():
    data = simulate.categories(80, bad_share=0.2, strength=8)
    matrix = sparse.coo_array((data.counts, (data.sources, data.X)))
    rows = RobustDistribution().fit(
        np.repeat(data.X, data.counts), sources=np.repeat(data.sources, data.counts)
    )
    for other in (
        fit(data),
        *(RobustDistribution().fit_counts(m) for m in (matrix, matrix.toarray().astype("uint8"))),
    ):
        assert other.probabilities_ == pytest.approx(rows.probabilities_, abs=1e-12)
        assert other.audit_.reason.tolist() == rows.audit_.reason.tolist()


def test_any_hashable_values_keep_their_type():
    values = ["a", 1, ("x", 2), "1", None, float("nan"), 1, "a"]
    model = RobustDistribution().fit(values, sources=["p", "p", "q", "q", "q", "r", "r", None])
    assert dict(zip(model.categories_, model.pooled_, strict=True)) == {
        1: 0.4,
        "1": 0.2,
        "a": 0.2,
        ("x", 2): 0.2,
    }
    assert model.audit_.dropped == {"no source": 1, "no value": 2}


def test_a_private_vocabulary_is_flagged_in_a_huge_alphabet():
    rng = np.random.default_rng(0)
    words = rng.zipf(1.5, (100, 300)) * 2
    words[7, :150] = rng.integers(10**6, size=150) * 2 + 1
    audit = (
        RobustDistribution(ordered=False).fit(words.ravel(), sources=np.repeat(np.arange(100), 300)).audit_
    )
    assert np.flatnonzero(audit.flagged).tolist() == [7]


def test_rare_categories_need_more_than_a_stray_row():
    usual = np.c_[np.random.default_rng(0).multinomial(300, [0.6, 0.4], 11), np.zeros(11)]
    assert flagged(np.vstack([usual, [180, 119, 1]])) == []
    assert flagged(np.vstack([usual, [120, 80, 100]])) == [11]


@pytest.mark.parametrize(
    ("matrix", "estimate", "verdict"),
    [
        ([[3], [4], [5]], [1], "consistent"),
        ([[0, 9]] * 5, [0, 1], "consistent"),
        ([[1, 3]], [0.25, 0.75], "inconclusive"),
        ([[90, 10], [10, 90]], [0.5, 0.5], "inconclusive"),
        ([[5, 5], [0, 0], [6, 4], [4, 6]], [0.5, 0.5], "consistent"),
        (np.full((4, 3), 127, dtype=np.int8), [1 / 3] * 3, "consistent"),
    ],
)
def test_degenerate_tables_get_an_honest_answer(matrix, estimate, verdict):
    model = RobustDistribution().fit_counts(matrix)
    assert model.probabilities_ == pytest.approx(estimate)
    assert (model.audit_.verdict, model.audit_.flagged.any()) == (verdict, False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": [1, 2, 3], "sources": [1, 2]}, "sources has length 2, but there are 3 rows"),
        ({"X": [1, 2], "sources": [1, 2], "counts": [3, -2]}, "one is -2"),
        ({"X": [1, 2], "sources": [1, 2], "counts": [3, 0.5]}, "one is 0.5"),
        ({"X": [1, 2], "sources": [1, 2], "counts": [3, "many"]}, "counts must hold numbers"),
        ({"X": [None, None], "sources": [1, 2]}, r"no usable rows \(2 with no value\)"),
        ({"X": [], "sources": []}, "no usable rows"),
        ({"X": [[1, 2], [3, 4]], "sources": [1, 2]}, "one column"),
        ({"X": [{1}, {2}], "sources": [1, 2]}, "hashable"),
    ],
)
def test_bad_rows_name_the_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        RobustDistribution().fit(**arguments)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([1, 2], "a row per source"),
        ([[1, -1]], "one is -1"),
        ([[np.nan, 1]], "missing"),
        ([[0, 0]], "no usable"),
    ],
)
def test_bad_matrices_name_the_cause(matrix, message):
    with pytest.raises(InputError, match=message):
        RobustDistribution().fit_counts(matrix)


@pytest.mark.parametrize("rules", [{"max_bad_share": 0.7}, {"heterogeneity": "some"}, {"ordered": "yes"}])
def test_bad_settings_are_named(rules):
    with pytest.raises(InputError, match=next(iter(rules))):
        RobustDistribution(**rules).fit([1, 2], sources=[1, 2])


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    arrays(
        np.int64,
        array_shapes(min_dims=2, max_dims=2, max_side=12),
        elements=st.sampled_from([0, 1, 2, 40, 10**9]),
    ).filter(np.any),
    st.sampled_from(["auto", 0]),
    st.sampled_from([0, 0.2, 0.5]),
)
def test_any_table_gives_a_coherent_audit(matrix, heterogeneity, bound):
    model = tamis.RobustDistribution(heterogeneity=heterogeneity, max_bad_share=bound).fit_counts(matrix)
    audit, filled = model.audit_, matrix.any(axis=1)
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    assert audit.weight @ shares == pytest.approx(model.probabilities_)
    assert audit.trust[filled].mean() >= 1 - bound - 1e-9
    assert np.isfinite(audit.score).all()
    assert not audit.weight[audit.flagged].any()
    assert all(any(c.isdigit() for c in reason) for reason in audit.reason[audit.flagged])
    low, high = model.confidence_interval()
    assert ((low <= model.probabilities_) & (model.probabilities_ <= high)).all()
    assert 0 <= model.hidden_bias(0.1) <= 1


def test_the_note_on_a_split_names_a_category_whole():
    sources, mostly = np.repeat(np.arange(40), 100), np.random.default_rng(0).random(4000) < 0.9
    values = np.where(mostly ^ (sources < 20), "yes; often", "no; never")
    audit = RobustDistribution().fit(values, sources=sources).audit_
    assert audit.verdict == "split"
    assert "often)" in audit.note or "never)" in audit.note
