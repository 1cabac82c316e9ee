"""Honest sources that are far from normal: levels that vary by factors, and tables of cohorts."""

import numpy as np
import pytest

from tamis import RobustCovariance, RobustDistribution, RobustMean, RobustRegressor

DRAWS = 20


def towns(seed, n_sources, sigma=1.0):
    """Log-normal levels, with rows that scatter in proportion."""
    rng, sources = np.random.default_rng(seed), np.repeat(np.arange(n_sources), 10)
    return rng.lognormal(0, sigma, n_sources)[sources] * rng.lognormal(0, 0.2, len(sources)), sources


def audit_of_mean(values, sources):
    return RobustMean().fit(values[:, None], sources=sources).audit_


@pytest.mark.parametrize(("n_sources", "sigma"), [(50, 0.5), (50, 1), (400, 0.5), (400, 1), (400, 1.3)])
def test_the_long_tail_of_levels_that_vary_by_factors_stays(n_sources, sigma):
    audits = [audit_of_mean(*towns(seed, n_sources, sigma)) for seed in range(DRAWS)]
    assert np.mean([audit.trust.mean() for audit in audits]) > 0.985
    assert np.mean([audit.flagged.any() for audit in audits]) <= 0.15


@pytest.mark.parametrize("fault", [lambda x: x + 60, lambda x: x * 1000, lambda x: x - 30])
def test_a_fault_beside_a_long_tail_goes_and_the_tail_stays(fault):
    for seed in range(3):
        values, sources = towns(seed, 200)
        trust = audit_of_mean(np.where(sources < 40, fault(values), values), sources).trust
        assert trust[:40].mean() <= 0.05
        assert trust[40:].mean() > 0.97


def test_faults_of_every_size_do_not_pass_for_a_long_tail():
    sources, left = np.repeat(np.arange(30), 10), []
    for rng in map(np.random.default_rng, range(DRAWS)):
        levels = rng.normal(size=30) + np.r_[10 ** rng.uniform(1, 3, 6), np.zeros(24)]
        left.append(audit_of_mean(levels[sources] + rng.normal(size=300), sources).trust[:6].mean())
    assert np.mean(left) < 0.05


def test_skew_is_judged_alike_whatever_the_sign_unit_and_origin():
    values, sources = towns(0, 400)
    values[sources < 60] += 60
    trust = audit_of_mean(values, sources).trust
    assert audit_of_mean(1e6 - 1e3 * values, sources).trust == pytest.approx(trust, abs=1e-6)


def test_noise_levels_that_vary_by_factors_stay_and_a_wild_one_goes():
    sources, kept = np.repeat(np.arange(150), 20), []
    for rng in map(np.random.default_rng, range(5)):
        scales, x = np.r_[1e4, rng.lognormal(0, 0.8, 149)], rng.normal(size=len(sources))
        y = x + scales[sources] * rng.normal(size=len(x))
        audit = RobustRegressor().fit(x[:, None], y, sources=sources).audit_
        assert audit.trust[0] == 0
        kept.append(audit.trust[1:].mean())
    assert np.mean(kept) > 0.98


def test_no_cohort_is_flagged_when_none_is_a_majority():
    """As aircraft by airline: every source reports one value only, and the rarer airlines are small."""
    fleets = np.repeat(np.arange(8), [250, 220, 180, 150, 100, 50, 30, 20])
    model = RobustDistribution().fit_counts(100 * np.eye(8)[fleets])
    assert model.audit_.verdict == "inconclusive"
    assert model.probabilities_ == pytest.approx(model.pooled_)


def test_gross_sources_still_go_from_a_table_of_cohorts():
    rng, sources = np.random.default_rng(0), np.repeat(np.arange(330), 50)
    corners = np.r_[np.repeat(2 * np.eye(6), 50, axis=0), np.full((30, 6), 100)]
    audit = RobustMean().fit(corners[sources] + rng.normal(size=(len(sources), 6)), sources=sources).audit_
    assert audit.verdict == "inconclusive"
    assert audit.trust.tolist() == [1] * 300 + [0] * 30


def test_several_blocs_that_together_rival_the_rest_make_a_split():
    rng = np.random.default_rng(0)
    laws = np.repeat([[0.25] * 4, [0.7, 0.1, 0.1, 0.1], [0.2, 0.2, 0.1, 0.5]], [102, 58, 40], axis=0)
    audit = RobustDistribution().fit_counts(rng.multinomial(500, laws)).audit_
    assert audit.verdict == "split"
    assert not audit.flagged.any()


def test_a_few_sources_beyond_a_clear_gap_do_not_pass_for_a_long_tail():
    sources, left = np.repeat(np.arange(30), 10), []
    for rng in map(np.random.default_rng, range(2 * DRAWS)):
        levels = np.r_[rng.uniform(5.5, 8, 4), rng.normal(0, 0.95, 26)]
        left.append(audit_of_mean(levels[sources] + rng.normal(size=300), sources).trust[:4].mean())
    assert np.mean(left) < 0.15


def habitual(rng, n_sources):
    """Yes or no, eight times, from people who mostly give one answer."""
    yes = rng.binomial(8, rng.beta(0.3, 0.8, n_sources))
    return np.column_stack([8 - yes, yes])


@pytest.mark.parametrize("n_sources", [100, 500])
def test_sources_with_strong_habits_are_not_camps(n_sources):
    tables = (habitual(np.random.default_rng(seed), n_sources) for seed in range(DRAWS))
    assert np.mean([RobustDistribution().fit_counts(table).audit_.trust.mean() for table in tables]) > 0.98


def test_a_bloc_that_always_says_yes_is_no_habit_where_others_have_none():
    yes = np.r_[np.full(40, 8), np.random.default_rng(0).binomial(8, 0.2, 160)]
    trust = RobustDistribution().fit_counts(np.column_stack([8 - yes, yes])).audit_.trust
    assert trust[:40].mean() < 0.02 < 0.98 < trust[40:].mean()


@pytest.mark.parametrize("what", ["slope", "level", "mean", "covariance"])
def test_a_long_tail_in_one_of_several_directions_is_seldom_flagged(what):
    rng, sources, alarms = np.random.default_rng(0), np.repeat(np.arange(40), 100), []
    for _ in range(60):
        X, effects = rng.normal(size=(4000, 4)), rng.lognormal(-0.5, 0.8, 40)[sources]
        X[:, 0] += effects * (X[:, 1] / 2 if what == "slope" else 1)
        if what in ("slope", "level"):
            model = RobustRegressor().fit(X[:, 1:], X[:, 0], sources=sources)
        else:
            model = (RobustMean if what == "mean" else RobustCovariance)().fit(X, sources=sources)
        alarms.append(model.audit_.flagged.any())
    assert np.mean(alarms) <= 0.05


@pytest.mark.parametrize(
    ("n_sources", "n_rows", "n_values"), [(100, 20, 300), (1000, 100, 5000), (5000, 20, 5000)]
)
def test_identical_sources_of_many_rare_values_keep_their_trust(n_sources, n_rows, n_values):
    rng, sources = np.random.default_rng(0), np.repeat(np.arange(n_sources), n_rows)
    tables = (rng.zipf(1.2, len(sources)) % n_values for _ in range(10))
    audits = [RobustDistribution(ordered=False).fit(values, sources=sources).audit_ for values in tables]
    assert np.mean([audit.trust for audit in audits]) > 0.999
    assert sum(audit.flagged.any() for audit in audits) <= 1


@pytest.mark.parametrize(("n_rows", "width"), [(1, 10), (200, 4)])
def test_ten_identical_sources_keep_their_trust_in_a_covariance(n_rows, width):
    rng, sources = np.random.default_rng(0), np.repeat(np.arange(10), n_rows)
    fits = (
        RobustCovariance().fit(rng.normal(size=(len(sources), width)), sources=sources) for _ in range(40)
    )
    assert np.mean([fit.audit_.trust for fit in fits]) > 0.99


@pytest.mark.parametrize("law", ["normal", "lognormal"])
def test_identical_sources_of_many_columns_keep_their_trust(law):
    rng, sources = np.random.default_rng(0), np.repeat(np.arange(300), 10)
    audits = [
        RobustMean().fit(getattr(rng, law)(size=(3000, 300)), sources=sources).audit_ for _ in range(12)
    ]
    assert np.mean([audit.trust for audit in audits]) > 0.99
    assert sum(audit.flagged.any() for audit in audits) <= 1


def test_small_cohorts_that_outnumber_a_large_one_are_kept():
    fleets = np.repeat(np.arange(5), [490, 130, 130, 130, 120])
    laws = 0.16 + 0.2 * np.eye(5)[fleets]
    audit = RobustDistribution().fit_counts(np.random.default_rng(0).multinomial(400, laws)).audit_
    assert audit.verdict == "inconclusive"
    assert audit.trust.min() == 1


def ratings(seed, leniency, n_items):
    """Each rater's counts on a scale of six."""
    noise = np.random.default_rng(seed).normal(size=(len(leniency), n_items))
    return np.eye(6)[np.rint(noise + leniency[:, None]).clip(-2, 3).astype(int) + 2].sum(axis=1)


def test_the_most_lenient_raters_are_no_bloc():
    leniencies = np.random.default_rng(99).normal(0, 0.36, (DRAWS, 100))
    audits = [RobustDistribution().fit_counts(ratings(*draw, 500)).audit_ for draw in enumerate(leniencies)]
    assert np.mean([audit.trust for audit in audits]) > 0.98
    assert np.mean([audit.flagged.any() for audit in audits]) <= 0.1


@pytest.mark.parametrize(("favourite", "n_stuffed"), [(2, 100), (5, 100), (5, 60)])
def test_raters_who_stuff_one_answer_are_flagged_among_those_who_differ_in_leniency(favourite, n_stuffed):
    flags = []
    for seed, leniency in enumerate(np.random.default_rng(99).normal(0.5, 0.5, (DRAWS, 200))):
        counts = ratings(seed, leniency, 100)
        counts[:20] = ratings(seed, leniency[:20], 100 - n_stuffed) + n_stuffed * np.eye(6)[favourite]
        flags.append(RobustDistribution().fit_counts(counts).audit_.flagged)
    assert np.mean(flags, axis=0)[:20].mean() > 0.9
    assert np.any(np.array(flags)[:, 20:], axis=1).mean() <= 0.2


@pytest.mark.parametrize("is_mostly_zero", [False, True])
def test_single_rows_with_long_tails_are_seldom_flagged(is_mostly_zero):
    alarms = []
    for rng in map(np.random.default_rng, range(DRAWS)):
        X = rng.lognormal(size=(500, 10))
        if is_mostly_zero:
            X = np.c_[X[:, 0] * (rng.random(500) < 0.1), np.log(X[:, 1:])]
        alarms.append(RobustMean().fit(X).audit_.flagged.any())
    assert np.mean(alarms) <= 0.05
