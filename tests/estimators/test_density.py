import pickle

import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from tamis import InputError, RobustDensity, simulate
from tamis._analyses.density import Density
from tamis._statistics.numbers.splines import fit_pieces
from tamis._tables.table import Rows

SOURCES = np.repeat(np.arange(40), 200)
NORMAL = np.random.default_rng(0).normal(size=len(SOURCES))
LEVELS = (np.arange(2000) + 0.5) / 2000
MIXTURE = stats.Mixture([stats.Normal(mu=-2, sigma=1), stats.Normal(mu=1, sigma=0.5)], weights=[0.7, 0.3])
JUMPS = stats.Mixture([stats.Normal(), stats.Uniform(a=0, b=1)], weights=[0.6, 0.4])


def fit(values, **settings):
    return RobustDensity(**settings).fit(values, sources=SOURCES)


def flagged(audit):
    return audit.source[audit.flagged].tolist()


def distance(density, truth):
    """Total variation, by the midpoint rule on the truth's quantiles."""
    points = truth.icdf(LEVELS) if hasattr(truth, "icdf") else truth.ppf(LEVELS)
    return np.mean(np.clip(1 - density.pdf(points) / truth.pdf(points), 0, None))


@pytest.mark.parametrize(
    ("truth", "limit"),
    [
        pytest.param(stats.expon(1e9, 10), 0.02, id="monotone at an offset"),
        pytest.param(stats.gumbel_r(scale=1e-200), 0.025, id="log-concave in tiny units"),
        pytest.param(stats.cauchy(), 0.035, id="heavy tails"),
        pytest.param(stats.uniform(3, 2), 0.015, id="flat"),
    ],
)
def test_learns_the_truth_despite_a_bloc(truth, limit):
    data = simulate.numbers(80, truth=truth, n_rows=250, bad_share=0.3, strength=12)
    model = RobustDensity().fit(data.X, sources=data.sources)
    assert distance(model, truth) < limit < distance(model.pooled_, truth) / 2
    assert not model.audit_.flagged[~data.bad].any()


@pytest.mark.parametrize("truth", [MIXTURE, JUMPS], ids=["Gaussian mixture", "jumps"])
def test_is_a_density_near_the_truth(truth):
    model = fit(truth.sample(len(SOURCES), rng=1))
    pieces = model.pieces_
    points = np.linspace(pieces.x[0], pieces.x[-1], 5000)
    assert distance(model, truth) < 0.03
    assert pieces.integrate(pieces.x[0], pieces.x[-1]) == pytest.approx(1)
    assert pieces(points).min() > -1e-12
    np.testing.assert_allclose(model.pdf(points), pieces(points), atol=1e-12)
    np.testing.assert_allclose(model.cdf(model.quantile(LEVELS)), LEVELS, atol=1e-9)
    np.testing.assert_allclose(np.exp(model.score_samples(points[:, None])), model.pdf(points))
    assert stats.kstest(model.sample(5000), model.cdf).pvalue > 0.01
    assert model.pdf([-np.inf, 1e300]).tolist() == [0, 0]
    assert model.cdf([-1e300, np.inf]).tolist() == [0, 1]
    assert model.quantile([0, 1]).tolist() == [pieces.x[0], pieces.x[-1]]


@pytest.mark.parametrize("degree", [0, 1, 2])
def test_degree_bounds_the_pieces(degree):
    assert len(fit(NORMAL, degree=degree).pieces_.c) == degree + 1


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(np.rint(3 * NORMAL), id="whole numbers"),
        pytest.param(
            np.where(np.arange(len(NORMAL)) % 2, np.round(25 * NORMAL, -1), np.rint(25 * NORMAL)), id="heaped"
        ),
        pytest.param(1.0 * (NORMAL > 1), id="two values"),
    ],
)
def test_follows_rounded_values(values):
    cuts = np.unique(values) + 0.5
    observed = np.searchsorted(np.sort(values), cuts) / len(values)
    assert np.abs(fit(values).cdf(cuts) - observed).max() < 0.012


def test_an_atom_stays_narrow_and_a_void_stays_empty():
    model = fit(np.where(NORMAL < 0, 0, 100 + NORMAL))
    assert np.diff(model.cdf([-0.01, 0.01, 99.9])) == pytest.approx([np.mean(NORMAL < 0), 0], abs=0.002)


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(np.where(NORMAL < 0.8, 0, np.exp(7 + NORMAL)), id="mostly zeros"),
        pytest.param(np.floor(np.abs(2 * NORMAL)), id="counts"),
        pytest.param(np.array([5, 9.99, 20, 100])[np.digitize(NORMAL, [-1, 0.3, 1])], id="prices"),
    ],
)
def test_a_quantile_among_repeats_is_the_recorded_value(values):
    model, levels = fit(values), [0, 0.05, 0.25, 0.5, 0.75]
    wanted = np.quantile(values, levels, method="inverted_cdf").tolist()
    assert model.quantile(levels).tolist() == model.pooled_.quantile(levels).tolist() == wanted
    assert model.sample(1000).min() == values.min()


def test_bad_sources_leave_no_mark_on_the_pieces():
    values = np.where(SOURCES < 10, 20 + 2 * NORMAL, np.rint(3 * NORMAL))
    alone = RobustDensity().fit(values[SOURCES >= 10], sources=SOURCES[SOURCES >= 10])
    points = np.linspace(-15, 30, 200)
    np.testing.assert_allclose(fit(values).pdf(points), alone.pdf(points), atol=1e-6)


@pytest.mark.parametrize("n_wild", [1, 200])
@pytest.mark.parametrize("wild", [1e300, -np.finfo(float).max])
def test_an_absurd_value_is_flagged_and_stretches_nothing(wild, n_wild):
    model = fit(np.r_[np.full(n_wild, wild), NORMAL[n_wild:]])
    assert flagged(model.audit_) == [0]
    assert model.audit_.reason[0].startswith(f"{n_wild} of 200 rows are ")
    assert np.abs(model.pieces_.x).max() < 5


def test_an_error_code_in_most_sources_is_dropped_and_counted():
    coded = (np.arange(len(NORMAL)) % 100 == 0) & (SOURCES > 2)
    model = fit(np.where(coded, 1e300, NORMAL))
    assert flagged(model.audit_) == []
    assert model.audit_.dropped == {"impossibly far value": coded.sum()}
    assert np.abs(model.pieces_.x).max() < 5


def test_a_stuck_source_shows_among_very_different_ones():
    values = np.where(SOURCES == 7, 0.25, NORMAL + np.random.default_rng(1).normal(size=40)[SOURCES])
    audit = fit(values).audit_
    assert flagged(audit) == [7]
    assert audit.reason[7].startswith("100% of 200 rows")


@pytest.mark.parametrize("n_rows", [10, 20])
def test_a_large_stuck_bloc_of_small_sources_goes_and_the_others_stay(n_rows):
    sources = np.repeat(np.arange(300), n_rows)
    values = np.where(sources < 126, 0.7, NORMAL[: len(sources)])
    trust = RobustDensity(0).fit(values, sources=sources).audit_.trust
    assert trust[:126].mean() < 0.01
    assert trust[126:].mean() > 0.98


@pytest.mark.parametrize("code", [9999, -999])
def test_an_error_code_in_a_few_rows_shows_among_very_different_sources(code):
    honest = NORMAL + np.random.default_rng(1).normal(size=40)[SOURCES]
    model = fit(np.where((SOURCES < 4) & (np.arange(len(SOURCES)) % 20 == 0), code, honest), degree=0)
    assert flagged(model.audit_) == [0, 1, 2, 3]
    assert model.audit_.reason[0].startswith("10 of 200 rows")
    assert np.abs(model.pieces_.x).max() < 10


def test_heavy_tails_are_no_error_code():
    alarms = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        values = rng.standard_cauchy(len(SOURCES)) * rng.lognormal(0, 0.3, 40)[SOURCES]
        alarms += Density().fit(Rows.of_numbers(values[:, None], SOURCES), None).audit.flagged.any()
    assert alarms <= 1


def test_two_sources_with_one_error_code_do_not_shield_each_other():
    for rng in map(np.random.default_rng, range(5)):
        values = NORMAL + rng.normal(0, 0.5, 40)[SOURCES]
        values[(SOURCES < 2) & (rng.random(len(values)) < 0.2)] = -999
        assert flagged(fit(values).audit_) == [0, 1]


@pytest.mark.parametrize(("factor", "words"), [(3, "widely spread"), (0.2, "narrowly spread")])
def test_a_wrong_spread_shows_where_honest_levels_differ(factor, words):
    levels = np.random.default_rng(1).normal(0, 0.5, 40)[SOURCES]
    audit = fit(levels + NORMAL * np.where(SOURCES < 5, factor, 1)).audit_
    assert flagged(audit) == list(range(5))
    assert audit.trust[5:].min() == 1
    assert all(words in reason for reason in audit.reason[:5])


@pytest.mark.parametrize("factor", [3, 30])
def test_a_spread_is_compared_within_strata(factor):
    strata = SOURCES < 10
    values = np.random.default_rng(1).normal(0, 0.3, 40)[SOURCES] + NORMAL * np.where(strata, factor, 1)
    assert RobustDensity().fit(values, sources=SOURCES, strata=strata).audit_.trust.min() == 1


@pytest.mark.parametrize("n_rows", [2, 5, 10])
def test_small_sources_that_drew_a_row_of_a_rare_mode_are_no_bloc(n_rows):
    rng, sources = np.random.default_rng(0), np.repeat(np.arange(200), n_rows)
    values = rng.normal(size=len(sources)) + 12 * (rng.random(len(sources)) < 0.03)
    assert RobustDensity().fit(values, sources=sources).audit_.trust.min() == 1


def test_a_giant_neither_places_the_bins_nor_owns_the_estimate():
    values, sources = np.r_[NORMAL, 0.5 + NORMAL[:500] / 100], np.r_[SOURCES, np.full(500, 40)]
    model = RobustDensity().fit(values, sources=sources, counts=np.where(sources == 40, 10**6, 1))
    assert flagged(model.audit_) == [40]
    assert distance(model, stats.norm()) < 0.03


@settings(max_examples=4, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 999), scale=st.sampled_from([1e-9, 3.7, 1e12]), shift=st.floats(-1e3, 1e3))
def test_row_order_names_and_units_do_not_matter(seed, scale, shift):
    data = simulate.numbers(30, bad_share=0.2, strength=8, random_state=seed)
    order, points = np.random.default_rng(seed).permutation(len(data.X)), np.linspace(-3, 3, 20)
    first = RobustDensity(2).fit(data.X, sources=data.sources)
    second = RobustDensity(2).fit(scale * (data.X[order] + shift), sources=-data.sources[order])
    np.testing.assert_allclose(second.audit_.trust[::-1], first.audit_.trust, atol=1e-6)
    np.testing.assert_allclose(second.cdf(scale * (points + shift)), first.cdf(points), atol=1e-5)


def test_strata_compare_like_with_like():
    strata = SOURCES % 2
    values = NORMAL + 6 * strata + 6 * (SOURCES == 4)
    model = RobustDensity().fit(values, sources=SOURCES, strata=strata)
    assert flagged(model.audit_) == [4]
    assert model.cdf(3) == pytest.approx(19 / 39, abs=0.01)


def test_overrides_beat_a_bad_majority():
    values = np.where(SOURCES < 26, NORMAL + 3, NORMAL)
    assert fit(values, trusted=[37, 38, 39]).quantile(0.5) == pytest.approx(0, abs=0.1)
    assert fit(np.where(SOURCES < 26, 1e300, NORMAL), exclude=range(26)).cdf(0) == pytest.approx(
        0.5, abs=0.03
    )


def test_screen_audits_newcomers_and_survives_pickling():
    model = pickle.loads(pickle.dumps(fit(NORMAL)))
    new = np.random.default_rng(1).normal(size=(4, 200)) * [[1], [1], [2], [1]] + [[0], [1], [0], [0]]
    new[3, 0] = 1e300
    assert flagged(model.screen(new.ravel(), sources=np.repeat(list("abcd"), 200))) == ["b", "c", "d"]


@pytest.mark.parametrize("engine", [pl.DataFrame.lazy, lambda frame: duckdb.from_arrow(frame.to_arrow())])
def test_frames_agree_with_arrays(engine):
    values = 1e9 + NORMAL + (SOURCES < 8)
    model = RobustDensity(2).fit_frame(
        engine(pl.DataFrame({"id": SOURCES, "x": values})), source="id", value="x"
    )
    np.testing.assert_allclose(model.cdf(values[:50]), fit(values, degree=2).cdf(values[:50]), atol=1e-9)


def test_a_small_sample_places_the_bins_but_every_row_counts():
    rows = Rows.of_numbers(np.exp(NORMAL)[:, None], SOURCES)

    class Engine:
        binned = staticmethod(rows.binned)
        sample = staticmethod(lambda: rows.sample(800))

    density = Density().fit(Engine(), None).density
    assert density.counts.sum() == pytest.approx(len(SOURCES), rel=1e-3)
    assert distance(density, stats.lognorm(1)) < 0.035


def combed(cells, n_bad, n_rows=1000):
    """Uniform sources, of which the first report only the left half of each cell."""
    rng = np.random.default_rng(0)
    values = rng.random((200, n_rows))
    values[:n_bad] = (rng.integers(cells, size=(n_bad, n_rows)) + values[:n_bad] / 2) / cells
    return values, np.repeat(np.arange(200), n_rows)


@pytest.mark.parametrize("cells", [128, 256])
def test_a_comb_that_the_pieces_could_follow_is_filtered(cells):
    values, sources = combed(cells, 60)
    model = RobustDensity().fit(values.ravel(), sources=sources)
    assert model.audit_.trust[:60].max() < 0.05
    assert distance(model, stats.uniform()) < 0.01


def test_a_comb_that_only_the_final_bins_show_is_filtered():
    values, sources = combed(384, 30, 4000)
    values[-50:] += 5  # these take a quarter of the first 512 bins, which leaves one to each cell
    model = RobustDensity().fit(values.ravel(), sources=sources)
    assert model.audit_.trust[:30].max() < 0.05


def test_the_hidden_bias_sees_the_detail_that_the_density_has():
    values, sources = combed(64, 60)
    model = RobustDensity(max_bad_share=0).fit(values.ravel(), sources=sources)
    assert 0.1 < distance(model, stats.uniform()) < 1.1 * model.hidden_bias(0.3)


def test_the_band_covers_and_the_hidden_bias_bounds():
    covered = bounded = 0
    for seed in range(40):
        data = simulate.numbers(60, variation=1, random_state=seed)
        clean = Density().fit(Rows.of_numbers(data.X[:, None], data.sources), None)
        low, high = clean.confidence_interval(0.9)
        covered += np.all((low <= data.truth.cdf(clean.grid)) & (data.truth.cdf(clean.grid) <= high))
        data = simulate.numbers(60, bad_share=0.2, strength=1.5, random_state=seed)
        moved = Density().fit(Rows.of_numbers(data.X[:, None], data.sources), None)
        good = np.searchsorted(np.sort(data.X[data.good_rows]), moved.grid) / data.good_rows.sum()
        bounded += np.abs(moved.estimate - good).max() <= moved.hidden_bias(0.2)
    assert covered >= 31  # the 1% quantile of the binomial
    assert bounded >= 38


def test_the_band_holds_the_fitted_cdf_anywhere():
    model, points = fit(NORMAL), np.linspace(-6, 6, 101)
    low, high = model.confidence_interval(at=points)
    assert np.all((low >= 0) & (low <= model.cdf(points)) & (model.cdf(points) <= high) & (high <= 1))
    assert 0.02 < np.max(high - low) < 0.05
    assert model.confidence_interval()[0].shape == model.grid_.shape


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit(np.full(len(SOURCES), 3.0)), "all equal 3"),
        (lambda: fit(np.where(SOURCES < 3, NORMAL, 5)), "all equal 5"),
        (lambda: fit(["many", *NORMAL[1:]]), "numbers only.*many"),
        (lambda: fit(np.c_[NORMAL, NORMAL]), "one column"),
        (lambda: fit(NORMAL, degree=-1), "degree must be"),
        (lambda: fit(NORMAL, exclude=range(40)), "Every source"),
        (lambda: fit(NORMAL, degree=0).quantile(50), "between 0 and 1"),
        (lambda: fit(NORMAL, degree=0).sample(-1), "n_samples"),
        (lambda: fit(NORMAL * 1e-200, degree=2).pieces_, "Rescale"),
    ],
)
def test_bad_input_gets_one_clear_message(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_flat_law_seldom_gets_a_chance_step():
    edges, rng = np.linspace(0, 1, 513), np.random.default_rng(0)
    fits = [fit_pieces(edges, 1.0 * rng.poisson(60, 512), 5) for _ in range(40)]
    assert np.mean([fit.c.size == 1 for fit in fits]) >= 0.9


def test_one_tiny_value_beside_an_excluded_one_has_no_density():
    with pytest.raises(InputError, match="single value"):
        RobustDensity(exclude=[0]).fit([3e-301, 1e-300], sources=[0, 1])
