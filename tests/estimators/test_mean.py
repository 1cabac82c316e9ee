import pickle
import tracemalloc

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import datasets

from tamis import InputError, RobustCovariance, RobustMean
from tamis.simulate import vectors


def over_oracle(model, data):
    return np.linalg.norm(model.location_) / np.linalg.norm(data.X[data.good_rows].mean(axis=0))


def flagged(audit):
    return set(audit.source[audit.flagged].tolist())


@pytest.mark.parametrize("tails", ["normal", "student"])
@pytest.mark.parametrize(("attack", "strength"), [("shift", 6), ("tight", 2), ("blocs", 9), ("shift", 1e200)])
def test_separated_rows_cost_next_to_nothing(tails, attack, strength):
    data = vectors(
        3000, n_features=25, tails=tails, stretch=10, bad_share=0.3, attack=attack, strength=strength
    )
    model = RobustMean().fit(data.X)
    assert over_oracle(model, data) < 1.25
    assert model.audit_.flagged[~data.bad].sum() <= 1


def test_a_bloc_with_no_gap_is_weighed_down_but_hardly_accused():
    data = vectors(6000, n_features=20, bad_share=0.2, strength=2)
    model = RobustMean().fit(data.X)
    assert np.linalg.norm(model.location_) < np.linalg.norm(model.pooled_) / 2
    assert model.audit_.flagged.mean() < 0.02


def test_a_smear_that_fills_the_gap_is_removed():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 8))
    X[:400] += rng.uniform(0, 10, (400, 1))
    assert np.linalg.norm(RobustMean().fit(X).location_) < 0.2


@pytest.mark.parametrize("name", ["digits", "breast_cancer", "diabetes", "wine"])
def test_real_tables_keep_their_mean(name):
    X = getattr(datasets, f"load_{name}")().data
    moved = np.abs(RobustMean().fit(X).location_ - X.mean(axis=0))
    assert np.all(moved <= X.std(axis=0) / np.sqrt(len(X)))


@pytest.mark.parametrize("fault", ["copies", "sentinel", "units"])
def test_faults_in_a_real_table_do_not_take_honest_rows_with_them(fault):
    X = datasets.load_diabetes().data
    bad = {
        "copies": np.tile(X.mean(axis=0) + X.std(axis=0), (110, 1)),
        "sentinel": np.where(np.arange(10) == 1, -999, X[:110]),
        "units": 100 * X[:110],
    }[fault]
    assert flagged(RobustMean().fit(np.vstack([X, bad])).audit_) == set(range(442, 552))


def test_honest_rows_of_many_laws_are_seldom_flagged():
    rng = np.random.default_rng(0)
    laws = [rng.normal, rng.lognormal, rng.exponential, rng.random, lambda size: rng.standard_t(3, size)]
    laws += [lambda size: rng.poisson(0.3, size), lambda size: rng.integers(1, 6, size)]
    shapes = [(10, 1), (15, 3), (50, 2), (20, 80)] * 8
    alarms = [RobustMean().fit(law(size=shape)).audit_.flagged.any() for law in laws for shape in shapes]
    assert np.mean(alarms) <= 0.025


@pytest.mark.parametrize("n_features", [10, 400])
def test_sources_reveal_a_shift_that_rows_hide(n_features):
    data = vectors(60, n_features=n_features, n_rows=50, size_spread=0.4, bad_share=0.25, strength=1.8)
    model = RobustMean().fit(data.X, sources=data.sources)
    assert flagged(model.audit_) == set(np.flatnonzero(data.bad))
    assert "rows; others give" in model.audit_.reason[data.bad][0]


@pytest.mark.parametrize("bad_share", [0, 0.25])
@pytest.mark.parametrize("n_rows", [1, 30])
def test_intervals_cover_and_are_not_wide(n_rows, bad_share):
    covered, widths, errors = [], [], []
    shape = {"n_features": 6, "n_rows": n_rows, "size_spread": 0.5 * (n_rows > 1), "source_spread": 0.2}
    for seed in range(100):
        data = vectors(56, bad_share=bad_share, strength=20 / n_rows**0.5, random_state=seed, **shape)
        low, high = RobustMean().fit(data.X, sources=data.sources).confidence_interval(0.95)
        covered.append((low <= 0) & (high >= 0))
        widths.append(high - low)
        errors.append(data.X[data.good_rows].mean(axis=0))
    assert np.mean(covered) >= 0.92
    assert np.mean(widths) <= 1.3 * 3.92 * np.std(errors)


@pytest.mark.parametrize("strength", [0.1, 0.3, 0.5])
def test_hidden_bias_bounds_what_a_quiet_attack_does(strength):
    data = vectors(200, n_features=3, n_rows=25, bad_share=0.2, strength=strength)
    model = RobustMean().fit(data.X, sources=data.sources)
    bound = model.hidden_bias(0.2)
    assert (np.abs(model.location_ - data.X[data.good_rows].mean(axis=0)) <= bound).all()
    assert (bound < 3 * 0.2 / 25**0.5).all()


@pytest.mark.parametrize("n_rows", [1, 20])
def test_strata_compare_like_with_like_and_leave_the_mean_whole(n_rows):
    data = vectors(161, n_features=3, n_rows=n_rows)
    X, sources = data.X + 30.0 * (data.sources >= 100)[:, None], data.sources
    strata = np.select([sources < 120, sources < 160], ["north", "south"], "island")
    audit = (model := RobustMean().fit(X, sources=sources, strata=strata)).audit_
    assert flagged(audit) == set(range(100, 120))
    assert model.location_ == pytest.approx(X[audit.row_mask(sources)].mean(axis=0), abs=0.02)
    assert "no peers" in audit.reason[160]


@pytest.mark.parametrize("n_rows", [1, 20])
def test_trusted_sources_win_against_a_bad_majority(n_rows):
    data = vectors(200, n_features=4, n_rows=n_rows, bad_share=0.7, strength=20)
    good = np.flatnonzero(~data.bad)
    model = RobustMean(trusted=good[:3], exclude=good[3:4]).fit(data.X, sources=data.sources)
    assert np.linalg.norm(model.location_) < 0.6
    assert model.audit_.weight[good[3]] == 0


def test_even_camps_are_a_split_and_nobody_is_accused():
    audit = RobustMean().fit(vectors(400, bad_share=0.49, strength=30).X).audit_
    assert (audit.verdict, flagged(audit)) == ("split", set())


@pytest.mark.parametrize(("n_rows", "n_features"), [(1, 5), (1, 400), (20, 5)])
def test_screen_finds_old_and_new_faults_after_pickling(n_rows, n_features):
    old, new = (vectors(m, n_features=n_features, n_rows=n_rows, random_state=m) for m in (200, 60))
    old.X[old.sources < 30] += 10
    new.X[new.sources < 10] += 10
    new.X[new.sources >= 50] -= 40
    model = RobustMean().fit(old.X, sources=old.sources)
    old.X[:] = 0  # the fit must not depend on the caller's array
    audit = pickle.loads(pickle.dumps(model)).screen(new.X, sources=new.sources)
    assert flagged(audit) == {*range(10), *range(50, 60)}


@pytest.mark.parametrize("n_rows", [1, 20])
def test_a_frame_gives_what_arrays_do(n_rows):
    data = vectors(150, n_features=2, n_rows=n_rows, bad_share=0.2, strength=15)
    frame = pl.DataFrame({"site": data.sources, "a": data.X[:, 0], "b": data.X[:, 1] + 1e9})
    model = RobustMean().fit_frame(frame.lazy(), source="site", value=["a", "b"])
    arrays = RobustMean().fit(frame["a", "b"].to_numpy(), sources=data.sources)
    assert model.location_ == pytest.approx(arrays.location_, abs=1e-4, rel=0)
    assert flagged(model.audit_) == flagged(arrays.audit_)
    assert np.array_equal(model.audit_.trust < 0.5, data.bad)


@pytest.mark.parametrize("shape", [(3000, 20), (60, 300)])
def test_halving_bounds_a_near_bloc_and_prunes_a_far_one(shape):
    near, far = (vectors(shape[0], n_features=shape[1], bad_share=0.2, strength=s) for s in (6, 1000))
    model, oracle = RobustMean("halving").fit(near.X), near.X[near.good_rows].mean(axis=0)
    assert np.linalg.norm(model.location_ - oracle) < 0.9 * np.linalg.norm(model.pooled_ - oracle)
    assert flagged(RobustMean("halving").fit(far.X).audit_) == set(np.flatnonzero(far.bad))


def test_a_wide_table_needs_no_matrix_of_columns_by_columns():
    X = vectors(12, n_features=50_000).X
    X[3, 17] = 1e6
    tracemalloc.start()
    audit, peak = RobustMean().fit(X).audit_, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert flagged(audit) == {3}
    assert "column 17" in audit.reason[3]
    assert peak < 10 * X.nbytes


@settings(max_examples=8, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000), n_rows=st.sampled_from([1, 10]), n_features=st.sampled_from([1, 4, 120]))
def test_row_order_and_units_change_nothing(seed, n_rows, n_features):
    data = vectors(80, n_features=n_features, n_rows=n_rows, bad_share=0.2, strength=12, random_state=seed)
    rng = np.random.default_rng(seed)
    order, units = rng.permutation(len(data.X)), 10.0 ** rng.integers(-150, 150, n_features)
    first = RobustMean().fit(data.X, sources=data.sources)
    second = RobustMean().fit((data.X[order] + 3) * units, sources=79 - data.sources[order])
    assert second.location_ / units - 3 == pytest.approx(first.location_, abs=1e-4)
    assert (second.audit_.flagged[::-1] == first.audit_.flagged).all()


@pytest.mark.parametrize("method", ["filter", "halving"])
@pytest.mark.parametrize("n_rows", [1, 10])
def test_constant_repeated_and_missing_entries(method, n_rows):
    data = vectors(100, n_features=3, n_rows=n_rows, bad_share=0.1, strength=100)
    X = np.column_stack([data.X, data.X[:, 0], np.full(len(data.X), 0.1)])
    X, sources = np.vstack([X, [np.nan] * 5, [np.inf] * 5]), np.append(data.sources, [100, 101])
    model = RobustMean(method).fit(X, sources=sources)
    assert flagged(model.audit_) == set(np.flatnonzero(data.bad))
    assert model.location_[3:] == pytest.approx([model.location_[0], 0.1])
    assert model.audit_.dropped == {"no value": 2}


def test_ties_make_no_outliers_and_hide_none():
    assert flagged(RobustMean().fit(np.array([[4.0]] * 8 + [[4.5], [60]])).audit_) == {9}
    assert RobustMean().fit(np.array([[0]] * 95 + [[1]] * 5)).location_ == pytest.approx([0.05])
    assert RobustMean().fit(np.ones((5, 2))).location_ == pytest.approx([1, 1])


def constant_but(usual, odd, n_odd, n_sources=12):
    """Sources of 200 rows, the first of which has some odd ones."""
    X = np.full((200 * n_sources, 1), float(usual))
    X[:n_odd] = odd
    return RobustMean().fit(X, sources=np.repeat(np.arange(n_sources), 200))


@pytest.mark.parametrize("n_sources", [5, 12, 50])
@pytest.mark.parametrize(
    ("usual", "odd", "n_odd"), [(230, -999, 200), (230, -999, 40), (230, 0, 200), (0, 1, 40)]
)
def test_a_fault_is_found_in_a_constant_column(usual, odd, n_odd, n_sources):
    model = constant_but(usual, odd, n_odd, n_sources)
    assert flagged(model.audit_) == {0}
    assert model.location_ == pytest.approx([usual])


@pytest.mark.parametrize(("odd", "n_odd"), [(1, 200), (1, 1), (1234.5, 2), (25, 3000)])
def test_attributes_and_rare_events_are_no_fault_in_a_constant_column(odd, n_odd):
    assert constant_but(0, odd, n_odd, 50).audit_.trust.min() == 1


def test_a_stray_row_does_not_hide_a_stuck_source():
    X = np.full((40, 20), 5.0)
    X[0], X[1, 0] = 999, 9999
    assert RobustMean().fit(X.reshape(-1, 1), sources=np.repeat(np.arange(40), 20)).audit_.trust[0] == 0


def test_a_newcomer_far_along_a_minor_honest_axis_is_flagged():
    rng, sources = np.random.default_rng(0), np.repeat(np.arange(300), 30)
    levels = rng.normal(size=(300, 30)) * np.r_[np.linspace(3, 1, 6), np.zeros(24)]
    model = RobustMean().fit(levels[sources] + rng.normal(size=(9000, 30)), sources=sources)
    assert model.screen(50 * np.eye(30)[5] + rng.normal(size=(30, 30)), sources=["new"] * 30).flagged.all()


def test_a_newcomer_is_screened_against_a_constant_column():
    X, sources = np.repeat([230.0, -999], 200)[:, None], np.repeat(["sound", "stuck"], 200)
    assert constant_but(230, 230, 0).screen(X, sources=sources).flagged.tolist() == [False, True]


def claims(rng, n_rows, share):
    """One column that is mostly zero."""
    return rng.lognormal(size=(n_rows, 1)) * (rng.random((n_rows, 1)) < share)


def test_a_heap_of_zeros_makes_no_outliers_of_the_other_values():
    rng = np.random.default_rng(0)
    assert np.mean([RobustMean().fit(claims(rng, 400, 0.05)).audit_.flagged.any() for _ in range(50)]) < 0.1


def test_a_second_column_makes_no_outliers_of_them():
    rng = np.random.default_rng(0)
    tables = (np.c_[claims(rng, 300, 0.03), rng.normal(size=300)] for _ in range(100))
    assert np.mean([RobustMean().fit(X).audit_.flagged.any() for X in tables]) < 0.125


@pytest.mark.parametrize("share", [0.03, 0.2])
def test_an_error_code_is_found_beside_a_heap_of_zeros(share):
    X = claims(np.random.default_rng(0), 400, share)
    X[:20] = 999
    assert RobustMean().fit(X).audit_.flagged[:20].all()
    assert RobustMean().fit(X).audit_.flagged[20:].sum() <= (share < 0.05)  # a dozen claims hide their tail


def test_a_smear_is_removed_where_sources_differ_alike_in_every_column():
    rng, sources, left = np.random.default_rng(0), np.repeat(np.arange(300), 20), []
    for _ in range(4):
        levels, bad = rng.normal(size=(300, 8)), np.arange(300) < 90
        levels[bad] *= 2
        levels[bad] += np.outer(rng.uniform(0, 22, 90), np.full(8, 8**-0.5))
        X = levels[sources] + rng.normal(0, 20**0.5, (len(sources), 8))
        model, oracle = RobustMean().fit(X, sources=sources), X[~bad[sources]].mean(axis=0)
        left.append(np.linalg.norm(model.location_ - oracle) / np.linalg.norm(model.pooled_ - oracle))
    assert np.mean(left) < 0.4


def test_a_tally_without_sources_is_its_rows_written_out():
    model = RobustMean().fit([[1], [2], [3], [4], [5]], counts=[1, 2, 3, 4, 200])
    assert model.location_ == pytest.approx([1030 / 210])


def test_bad_settings_and_input_name_their_cause():
    with pytest.raises(InputError, match="'filter' or 'halving'"):
        RobustMean("median").fit([[1.0], [2.0]])
    with pytest.raises(InputError, match="no usable rows"):
        RobustMean().fit([[np.nan], [np.inf]])
    with pytest.raises(InputError, match="Pass sources"):
        RobustMean().fit([[1.0], [2.0]], counts=[1, 10**12])


@pytest.mark.parametrize("estimator", [RobustMean, RobustCovariance])
def test_a_panel_of_one_row_a_day_is_judged_by_its_gaps_from_each_day(estimator):
    rng = np.random.default_rng(0)
    sensor, day = np.divmod(np.arange(34 * 60), 60)
    X = 5 * np.sin(day / 5) + rng.normal(0, 0.3, 34)[sensor] + rng.normal(0, 0.5, len(day))
    X, old = (X + 3 * np.isin(sensor, [0, 1, 33]))[:, None], sensor < 30
    model = estimator().fit(X[old], sources=sensor[old], strata=day[old])
    assert np.flatnonzero(model.audit_.flagged).tolist() == [0, 1]
    assert "less its stratum's median" in model.audit_.reason[0]
    new = model.screen(X[~old], sources=sensor[~old], strata=day[~old])
    assert new.flagged.tolist() == [False, False, False, True]


def test_newcomers_do_not_make_a_panel_of_a_lone_source():
    X, days = np.random.default_rng(0).normal(size=(10, 1)), np.tile(np.arange(5), 2)
    model = RobustMean(exclude=[0]).fit(X, sources=np.repeat([0, 1], 5), strata=days)
    assert model.screen(X[:5], sources=[2] * 5, strata=days[:5]).verdict == "inconclusive"


@pytest.mark.parametrize("n_bad", [1, 20])
def test_a_fault_in_one_of_many_columns_is_flagged(n_bad):
    rng, sources = np.random.default_rng(0), np.repeat(np.arange(100), 20)
    X = rng.normal(size=(len(sources), 100))
    X[sources < n_bad, 7] += 2
    audit = RobustMean().fit(X, sources=sources).audit_
    assert flagged(audit) == set(range(n_bad))
    assert audit.reason[0].startswith("column 7 averages")


def test_codes_scattered_over_columns_that_are_mostly_zero_are_flagged():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(500, 30)) * (rng.random((500, 30)) < 0.2)
    X[range(15), range(15)] = 999
    assert flagged(RobustMean().fit(X).audit_) == set(range(15))
