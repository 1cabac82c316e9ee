import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, stats

from tamis import simulate
from tamis._analyses.density import Density
from tamis._model.loop import sift
from tamis._model.rules import Rules
from tamis._statistics.intervals.bins import Spread
from tamis._statistics.intervals.finder import between_edges, interval_finder, name_union
from tamis._tables.table import Counts, Rows


def audit_of(values, sources):
    return Density().fit(Rows.of_numbers(values[:, None], sources), None).audit


@pytest.mark.parametrize("identical", [False, True])
def test_few_sources_suffice_for_many_ordered_values(identical):
    rng = np.random.default_rng(0)
    truth, target = (
        rng.dirichlet(np.full(2000, 3.0)),
        np.r_[np.zeros(600), np.ones(200), np.zeros(1200)] / 200,
    )
    table = np.r_[rng.multinomial(200, 0.85 * truth + 0.15 * target, 12), rng.multinomial(200, truth, 28)]
    counts = Counts.from_matrix(table)
    find = interval_finder(counts, identical=identical)
    audit = sift(find, counts.cells, Rules(heterogeneity=0 if identical else "auto"))
    assert audit.trust[:12].mean() < 0.1
    assert audit.trust[12:].mean() > 0.85


@pytest.mark.parametrize("attack", ["shift", "stretch", "spike", "tail"])
@pytest.mark.parametrize("variation", [0, 1.5])
def test_attacks_are_caught_at_any_scale(attack, variation):
    data = simulate.numbers(100, n_rows=300, variation=variation, bad_share=0.3, attack=attack, strength=14)
    audit = audit_of(data.X, data.sources)
    assert audit.weight[data.bad].sum() < 0.03  # of about 0.3; the smallest bad sources show too little
    assert not audit.flagged[~data.bad].any()


def test_blocs_with_their_own_spikes_cannot_pass_for_honest_variation():
    shape = {"bad_share": 0.4, "attack": "spike", "strength": 50, "n_blocs": 5}
    lost, flagged = [], []
    for data in (simulate.numbers(100, **shape, random_state=seed) for seed in range(10)):
        audit = audit_of(data.X, data.sources)
        assert audit.trust[data.bad].max() < 0.5
        assert not audit.flagged[~data.bad].any()
        lost.append(audit.trust[~data.bad] < 0.5)
        flagged.append(audit.flagged[data.bad])
    assert np.mean(lost) < 0.01
    assert np.mean(flagged) > 0.5


@pytest.mark.parametrize("truth", [stats.norm(), stats.lognorm(1)], ids=["symmetric", "skewed"])
@pytest.mark.parametrize("variation", [0, 3, 8])
def test_honest_levels_are_left_alone(truth, variation):
    draws = [simulate.numbers(80, truth=truth, variation=variation, random_state=seed) for seed in range(10)]
    audits = [audit_of(data.X, data.sources) for data in draws]
    assert sum(audit.flagged.any() for audit in audits) <= 1
    assert np.mean([audit.trust for audit in audits]) > 0.95


@pytest.mark.parametrize("truth", [stats.uniform(), stats.expon()], ids=["flat", "bounded below"])
def test_the_shape_of_the_values_is_not_taken_for_camps(truth):
    draws = [
        simulate.numbers(400, truth=truth, n_rows=6, variation=7, random_state=seed) for seed in range(5)
    ]
    assert np.mean([audit_of(data.X, data.sources).trust for data in draws]) > 0.95


def test_a_far_bloc_shows_among_sources_of_three_rows():
    values = np.random.default_rng(0).normal(size=(500, 3)) + 7 * (np.arange(500)[:, None] < 200)
    trust = audit_of(values.ravel(), np.repeat(np.arange(500), 3)).trust
    assert trust[:200].mean() < 0.05 < 0.95 < trust[200:].mean()


def test_drifting_series_are_left_alone():
    steps = np.random.default_rng(0).normal(size=(10, 30, 700))
    series = signal.lfilter([1], [1, -0.98], steps)[..., 200:]
    audits = [audit_of(days.ravel(), np.repeat(np.arange(30), 500)) for days in series]
    assert np.mean([audit.trust for audit in audits]) > 0.95


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.floats(-1e30, 1e30), min_size=2, max_size=40, unique=True), st.integers(2, 16))
def test_edges_rise_and_enclose_the_values(values, n_bins):
    edges = Spread.of(Rows.of_numbers(np.array(values)[:, None], np.arange(len(values)))).edges(n_bins)
    assert np.all(np.diff(edges) > 0)
    assert edges[0] <= min(values) < max(values) < edges[-1]


def test_a_giant_moves_the_edges_no_more_than_two_sources_could():
    values = np.r_[np.random.default_rng(0).random(2000), np.linspace(5, 6, 100_000)]
    sources = np.r_[np.repeat(np.arange(20), 100), np.full(100_000, 20)]
    edges = Spread.of(Rows.of_numbers(values[:, None], sources)).edges(22)
    assert np.histogram(values[:2000], edges)[0].max() <= 101


def test_intervals_are_named_in_enough_digits():
    name = between_edges(1e9 + np.array([0.123456, 0.234567, 0.345678, 0.456789]))
    words = name_union(name, np.arange(6), np.array([4, 0, 1]))
    assert words == "below 1000000000.2, or 1000000000.5 or more"
