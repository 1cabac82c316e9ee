import pickle

import numpy as np
import polars as pl
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tamis import InputError, RobustRegressor, simulate
from tamis._statistics.lines.one.compact import stand_ins
from tamis._tables.table import Rows


def fit(data, **settings):
    return RobustRegressor(**settings).fit(data.X, data.y, sources=data.sources)


def line(model):
    return np.append(model.coef_, model.intercept_)


def least_squares(X, y):
    return np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]), y)[0]


def oracle(data):
    return least_squares(data.X[data.good_rows], data.y[data.good_rows])


def flagged(audit):
    return set(audit.source[audit.flagged].tolist())


@pytest.fixture
def plain():
    """Forty sources of ten rows: features, noise and sources."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(400, 2)), 0.1 * rng.normal(size=400), np.repeat(np.arange(40), 10)


@pytest.mark.parametrize(
    ("attack", "strength", "shape"),
    [
        ("line", 3, {}),
        ("line", 100, {"tail": 3}),
        ("line", 3, {"n_features": 30, "n_rows": 8, "n_sources": 600}),
        ("line", 8, {"variation": 1, "noise_spread": 0.2}),
        ("line", 8, {"bad_size": 20}),
        ("level", 3, {}),
        ("leverage", 2, {}),
        ("leverage", 5, {"n_rows": 2, "n_sources": 1000}),
        ("noise-free", 2, {}),
        ("gross", 5, {}),
    ],
)
def test_attacks_leave_the_error_near_the_oracles(attack, strength, shape):
    errors = np.zeros(3)
    for seed in range(3):
        data = simulate.lines(bad_share=0.35, attack=attack, strength=strength, random_state=seed, **shape)
        model = fit(data)
        errors += np.linalg.norm([line(model), oracle(data), model.pooled_] - data.truth, axis=1)
    ours, best, pooled = errors
    assert ours < 1.5 * best < pooled


@pytest.mark.parametrize(
    "shape",
    [
        {"variation": 2, "noise_spread": 0.3, "size_spread": 0.7},
        {"tail": 3},
        {"bad_share": 0.3, "strength": 6},
    ],
)
def test_intervals_cover_and_honest_sources_are_seldom_flagged(shape):
    covered, widths, errors, alarms = [], [], [], 0
    for seed in range(50):
        data = simulate.lines(100, random_state=seed, **shape)
        model = fit(data)
        low, high = model.confidence_interval(0.95)
        covered.append((low <= data.truth) & (data.truth <= high))
        widths.append(high - low)
        errors.append(oracle(data) - data.truth)
        alarms += model.audit_.flagged[~data.bad].any()
    assert np.mean(covered) >= 0.91
    assert np.mean(widths) <= 1.3 * 3.92 * np.std(errors)
    assert alarms <= 2


def test_hidden_bias_bounds_an_attack_too_weak_to_see():
    for seed in range(5):
        data = simulate.lines(bad_share=0.2, strength=1, random_state=seed)
        model = fit(data)
        bound = model.hidden_bias(0.2)
        assert (np.abs(line(model) - oracle(data)) <= bound).all()
        assert bound.max() < 2.5 * 0.2 / np.sqrt(20)


def test_the_line_is_least_squares_with_the_audits_weights():
    data = simulate.lines(bad_share=0.3, strength=3)
    model = fit(data)
    roots = np.sqrt(model.audit_.row_weights(data.sources))
    ones = np.column_stack([data.X, np.ones(len(data.X))])
    assert ((model.audit_.trust > 0.1) & (model.audit_.trust < 0.9)).any()
    assert line(model) == pytest.approx(np.linalg.lstsq(ones * roots[:, None], data.y * roots)[0])
    assert model.pooled_ == pytest.approx(least_squares(data.X, data.y))


@pytest.mark.parametrize(("reach", "noise"), [(10, 1), (1, 0.05)])
def test_wide_inputs_and_precise_instruments_keep_their_weight(plain, reach, noise):
    X, errors, sources = plain
    X, errors = X * np.where(sources < 12, reach, 1)[:, None], errors * np.where(sources < 12, noise, 1)
    model = RobustRegressor().fit(X, X @ [1, 2] + errors, sources=sources)
    assert model.audit_.verdict == "consistent"


@pytest.mark.parametrize("difference", ["level", "slope", "noise"])
def test_strata_spare_a_region_and_expose_those_who_pass_for_it(difference):
    rng, sources = np.random.default_rng(1), np.repeat(np.arange(111), 60)
    X, noise = rng.normal(size=(len(sources), 2)), rng.normal(size=len(sources))
    region = np.select([sources < 70, sources < 100, sources < 110], ["north", "south", "north"], "isle")
    y = noise + (sources >= 70) * {"level": 2, "slope": 2 * X[:, 0], "noise": 9 * noise}[difference]
    model = RobustRegressor().fit(X, y, sources=sources, strata=region)
    good = (sources < 100) | (sources == 110)
    assert flagged(model.audit_) == set(range(100, 110))
    assert line(model) == pytest.approx(least_squares(X[good], y[good]), abs=0.02)
    assert "no peers" in model.audit_.reason[110]


def test_trusted_sources_overrule_a_bad_majority():
    data = simulate.lines(bad_share=0.7, strength=15)
    model = fit(data, trusted=np.flatnonzero(~data.bad)[:3])
    assert line(model) == pytest.approx(oracle(data), abs=0.01)


def test_screen_flags_new_faults_and_spares_honest_newcomers():
    data = simulate.lines(400, n_rows=50, variation=0.5)
    old, faulty = data.sources < 200, data.sources >= 340
    model = pickle.loads(
        pickle.dumps(RobustRegressor().fit(data.X[old], data.y[old], sources=data.sources[old]))
    )
    y = data.y + faulty * 3 * data.X[:, 1]
    audit = model.screen(data.X[~old], y[~old], sources=data.sources[~old])
    assert flagged(audit) == set(range(340, 400))


def test_screen_finds_a_slight_fault_in_any_one_of_many_slopes():
    data = simulate.lines(120, n_features=15, n_rows=400, size_spread=0)
    old, faulty = data.sources < 80, data.sources >= 105
    model = RobustRegressor().fit(data.X[old], data.y[old], sources=data.sources[old])
    y = data.y + faulty * 0.5 * data.X[np.arange(len(data.y)), data.sources % 15]
    audit = model.screen(data.X[~old], y[~old], sources=data.sources[~old])
    assert flagged(audit) == set(range(105, 120))
    assert "higher slope on x7" in audit.reason[audit.source == 112][0]


def test_a_reason_names_the_column_and_the_gap():
    data = simulate.lines(n_features=2, n_rows=400)
    y = data.y + (data.sources < 20) * 0.5 * data.X[:, 1]
    model = RobustRegressor().fit(pl.DataFrame(data.X, ["age", "dose"]), y, sources=data.sources)
    reason = model.audit_.reason[0]
    assert "higher slope on dose" in reason
    assert float(reason.split("a line ")[1].split()[0]) == pytest.approx(0.5, abs=0.15)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([1e-9, -3.0, 1e12]), st.sampled_from([3, 30]))
def test_order_names_and_units_change_nothing(seed, unit, n_rows):
    data = simulate.lines(80, n_rows=n_rows, bad_share=0.25, strength=6, random_state=seed)
    order = np.random.default_rng(seed).permutation(len(data.y))
    X = (data.X[order] + 1000) * [unit, 1, 1 / unit]
    other = RobustRegressor().fit(X, unit * (data.y[order] + 1e6), sources=-data.sources[order])
    model = fit(data)
    assert other.audit_.trust[::-1] == pytest.approx(model.audit_.trust, abs=0.02)
    assert other.coef_ * [1, 1 / unit, 1 / unit**2] == pytest.approx(model.coef_, abs=2e-3)


@pytest.mark.parametrize("n_rows", [1, 2, 30])
def test_stand_ins_have_the_moments_of_the_rows(n_rows):
    data = simulate.lines(20, n_rows=n_rows)
    moments = Rows.of_numbers(np.column_stack([data.X, data.X[:, 0], data.y]), data.sources).moments()
    again = stand_ins(moments).moments()
    assert again.means == pytest.approx(moments.means)
    assert again.scatter == pytest.approx(moments.scatter, abs=1e-8)


def test_an_exact_fit_exposes_a_stuck_source(plain):
    X, _, sources = plain
    model = RobustRegressor().fit(X, np.where(sources == 5, 7, X @ [1, 2] + 3), sources=sources)
    assert line(model) == pytest.approx([1, 2, 3])
    assert flagged(model.audit_) == {5}


def test_repeated_and_constant_columns_predict_rightly(plain):
    X, noise, sources = plain
    wide = np.column_stack([X, X[:, 0], np.full(len(X), 0.1)])
    model = RobustRegressor().fit(wide, X @ [1, 2] + noise + 4 * (sources < 5), sources=sources)
    assert model.predict(wide) == pytest.approx(X @ [1, 2], abs=0.1)
    assert model.coef_[3] == 0


def test_sources_with_a_single_x(plain):
    X, noise, sources = plain
    model = RobustRegressor().fit(
        X[sources], X[sources] @ [1, 2] + noise + 9 * (sources < 6), sources=sources
    )
    assert line(model) == pytest.approx([1, 2, 0], abs=0.03)


@pytest.mark.parametrize("column", [0, 2])
@pytest.mark.parametrize("wild", [-999, 1e12, 1e300])
def test_one_wild_entry_costs_only_its_source(plain, column, wild):
    X, noise, sources = plain
    values = np.column_stack([X, X @ [1, 2] + noise])
    values[35, column] = wild
    model = RobustRegressor().fit(values[:, :2], values[:, 2], sources=sources)
    assert line(model) == pytest.approx([1, 2, 0], abs=0.03)
    assert flagged(model.audit_) == {3}


def test_missing_entries_are_left_out_and_counted(plain):
    X, noise, sources = plain
    y = X @ [1, 2] + noise
    X[0, 0], y[50] = np.nan, np.inf
    model = RobustRegressor(fit_intercept=False).fit(X, y, sources=sources)
    assert model.audit_.dropped == {"no value": 2}
    assert (model.coef_, model.intercept_) == (pytest.approx([1, 2], abs=0.03), 0)


def test_bad_input_gets_one_clear_message(plain):
    X, noise, sources = plain
    with pytest.raises(InputError, match="Every feature is 0"):
        RobustRegressor(fit_intercept=False).fit(0 * X, noise, sources=sources)


def test_sources_reach_the_fit_through_a_pipeline_in_a_grid_search():
    data = simulate.lines(60, bad_share=0.2, strength=20)
    pipeline = make_pipeline(StandardScaler(), RobustRegressor())
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(pipeline, {"robustregressor__fit_intercept": [True, False]}, cv=2)
        search.fit(data.X, data.y + 10, sources=data.sources)
    assert (search.best_estimator_[-1].audit_.flagged == data.bad).all()


@pytest.mark.parametrize(("n_rows", "rate"), [(1, 0.2), (2, 0.2), (3, 0.2), (5, 0.03), (30, 0.03)])
def test_sources_with_and_without_rare_events_are_all_honest(n_rows, rate):
    rng = np.random.default_rng(0)
    X, sources = rng.uniform(size=(1800, 1)), np.arange(1800) // n_rows
    y = 1.0 * (rng.random(1800) < rate * (0.5 + X[:, 0]))
    model = RobustRegressor().fit(X, y, sources=sources)
    assert not model.audit_.flagged.any()
    assert line(model) == pytest.approx(least_squares(X, y), abs=rate / 10)


def test_a_bloc_is_still_found_beside_a_constant_target():
    X, sources = np.random.default_rng(0).normal(size=(500, 1)), np.arange(500) // 5
    model = RobustRegressor().fit(X, np.where(sources < 20, 9 + X[:, 0], 3.1), sources=sources)
    assert line(model) == pytest.approx([0, 3.1], abs=0.01)


def test_intervals_cover_a_coefficient_that_rests_on_few_sources():
    def interval(n_marked, seed):
        rng, sources = np.random.default_rng(seed), np.arange(300) // 10
        X = np.column_stack([rng.normal(size=300), sources < n_marked])
        y = X @ [1, 2] + rng.normal(size=300)
        return np.array(RobustRegressor().fit(X, y, sources=sources).confidence_interval())

    assert np.isinf(interval(1, 0)).all(axis=0).tolist() == [False, True, False]
    assert np.mean([low < 2 < high for low, high in (interval(3, seed)[:, 1] for seed in range(40))]) >= 0.88


def test_a_coefficient_that_only_a_bad_source_informs_has_no_bound():
    rng, sources = np.random.default_rng(0), np.arange(900) // 30
    X = np.column_stack([rng.normal(size=900), sources == 0])
    y = np.where(sources == 0, -20, 1) * X[:, 0] + rng.normal(size=900)
    model = RobustRegressor().fit(X, y, sources=sources)
    assert model.audit_.flagged[0]
    assert np.isinf([*model.confidence_interval(), model.hidden_bias(0.1)]).tolist() == [[0, 1, 0]] * 3


def test_no_verdict_when_any_rows_would_fit():
    model = RobustRegressor().fit([[0, 1], [1, 0], [3, 3]], [1, 2, 50], sources=list("abc"))
    assert model.audit_.verdict == "inconclusive"


def amounts(seed, n_rows, any_at_all):
    """Features, a target with a long upper tail, and 200 sources that do not differ."""
    rng = np.random.default_rng(seed)
    sources = np.repeat(np.arange(200), n_rows)
    X = rng.normal(size=(len(sources), 2))
    return X, rng.lognormal(0, 1.2, len(X)) * (rng.random(len(X)) < any_at_all), sources


@pytest.mark.parametrize(("n_rows", "any_at_all"), [(5, 1), (5, 0.3), (30, 0.3)])
def test_the_long_tail_of_skewed_noise_is_not_trimmed(n_rows, any_at_all):
    lost = []
    for seed in range(6):
        X, y, sources = amounts(seed, n_rows, any_at_all)
        lost.append(1 - RobustRegressor().fit(X, y, sources=sources).audit_.trust.mean())
    assert np.mean(lost) < 0.015


@pytest.mark.parametrize("forge", [lambda X, y: y + 3 * X[:, 0], lambda X, y: 100 * y, lambda X, y: y + 4])
def test_skewed_noise_hides_no_plain_attack(forge):
    X, y, sources = amounts(0, 20, 1)
    bad = sources < 60
    model = RobustRegressor().fit(X, np.where(bad, forge(X, y), y), sources=sources)
    assert line(model) == pytest.approx(least_squares(X[~bad], y[~bad]), abs=0.15)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-300, 1), (1e200, 1), (1, 1e300), (1, 1e-300)])
def test_units_whose_squares_leave_the_range_are_refused(x_unit, y_unit):
    data = simulate.lines(60)
    with pytest.raises(InputError, match="Multiply it by a constant"):
        RobustRegressor().fit(data.X * x_unit, data.y * y_unit, sources=data.sources)


@pytest.mark.parametrize("n_rows", [1, 5])
def test_a_large_bloc_of_error_codes_does_not_draw_the_reference_to_itself(n_rows):
    sources = np.repeat(np.arange(200), n_rows)
    for rng in map(np.random.default_rng, range(4)):
        X = rng.normal(size=(len(sources), 1))
        y = np.where(sources < 80, -999, 2 * X[:, 0] + 0.3 * rng.normal(size=len(X)))
        assert line(RobustRegressor().fit(X, y, sources=sources)) == pytest.approx([2, 0], abs=0.15)


def test_a_named_effect_finds_a_fault_that_the_search_misses():
    rng, sources, kept = np.random.default_rng(0), np.repeat(np.arange(100), 40), []
    for _ in range(5):
        X = rng.normal(size=(4000, 20))
        y = X.sum(axis=1) + rng.normal(size=4000) + 0.65 * X[:, 3] * (sources < 6)
        fits = [RobustRegressor(effect=effect).fit(X, y, sources=sources) for effect in (None, 3)]
        kept.append([[model.audit_.trust[:6].mean(), model.audit_.trust[6:].mean()] for model in fits])
    (searched, _), (named, honest) = np.mean(kept, axis=0)
    assert named < 0.6 * searched
    assert honest > 0.99


@pytest.mark.parametrize(
    ("effect", "message"),
    [("dose", "Name one of 'dose=low', 'dose=none'"), (4, "not 4"), ("aeg", "'age'"), ("one", "is constant")],
)
def test_the_effect_must_be_one_coefficient(effect, message):
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"dose": ["low", "high", "none"] * 20, "age": rng.normal(size=60), "one": 1.0})
    with pytest.raises(InputError, match=message):
        RobustRegressor(effect=effect).fit(X, rng.normal(size=60), sources=np.arange(60) // 6)


def test_rare_indicators_and_rare_events_give_a_line():
    rng = np.random.default_rng(3)
    for _ in range(12):
        sources = np.repeat(np.arange(1000), np.ceil(4 * rng.lognormal(0, 0.5, 1000)).astype(int))
        X = 1.0 * (rng.random((len(sources), 5)) < 0.01)
        model = RobustRegressor().fit(X[:, 1:], X[:, 0] + X[:, 1], sources=sources)
        assert model.intercept_ == pytest.approx(0.01, abs=0.02)


@pytest.mark.parametrize("factor", [30, 1000, 1e6])
def test_a_wrong_unit_is_no_long_tail_of_honest_slopes(factor):
    for rng in map(np.random.default_rng, range(5)):
        x = rng.normal(size=(40, 50))
        y = rng.normal(2, 0.4, (40, 1)) * x + 0.1 * rng.normal(size=x.shape)
        y[0] *= factor
        model = RobustRegressor().fit(x.reshape(-1, 1), y.ravel(), sources=np.repeat(np.arange(40), 50))
        assert flagged(model.audit_) == {0}


def test_sources_that_are_off_in_every_slope_are_no_long_tail():
    data = simulate.lines(
        200, n_features=12, n_rows=40, variation=1, bad_share=0.1, attack="careless", strength=25
    )
    audit = RobustRegressor().fit(data.X, data.y, sources=data.sources).audit_
    assert audit.flagged.tolist() == data.bad.tolist()
