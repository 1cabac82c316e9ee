"""Intervals cover the estimate with doubtful sources put back and the size cap lifted, and say so."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import tamis
from tamis._analyses.density import Density
from tamis._analyses.unwrap import answer_of
from tamis._statistics.labelling.coefficients import raw_coefficients

SOURCES = np.repeat(np.arange(40), 60)
BLOC = np.arange(6)
RNG = np.random.default_rng(0)
X = RNG.normal(size=(len(SOURCES), 2))
SHIFTED = X + 6 * np.isin(SOURCES, BLOC)[:, None]
TILTED = X @ [1, 1] + 6 * X[:, 0] * np.isin(SOURCES, BLOC) + RNG.normal(size=len(X))
FLIPPED = (3 * X[:, 0] + RNG.logistic(size=len(X)) > 0) ^ np.isin(SOURCES, BLOC)
THREE = (np.digitize(4 * X[:, 0] + RNG.logistic(size=len(X)), [-2, 2]) + np.isin(SOURCES, BLOC)) % 3


def logistic(*steps):
    model = LogisticRegression(tol=1e-9)
    return tamis.FilteredClassifier(make_pipeline(*steps, model) if steps else model)


def doubting(fit, sources, chance):
    """The same fit, had the model given these sources that chance of being good, and others none."""
    doubt = np.array(fit.audit.trust)
    doubt[sources] = chance
    return replace(fit, audit=replace(fit.audit, doubt=doubt))


def holds(interval, values):
    return bool(np.all((interval[0] <= values) & (values <= interval[1])))


def removed(model, *columns):
    """The fit without the bloc, which is put back at will below."""
    model = clone(model).set_params(exclude=BLOC, max_bad_share=0).fit(*columns, sources=SOURCES)
    fit = model._fit
    if isinstance(model, tamis.FilteredClassifier):  # it keeps no rows of excluded sources
        everyone = clone(model).set_params(exclude=None).fit(*columns, sources=SOURCES)._fit.coefficients
        rows = {name: getattr(everyone, name) for name in ("X", "codes", "source", "shares")}
        fit = replace(fit.coefficients, **rows)
    return replace(fit, audit=replace(fit.audit, excluded=np.zeros(40, bool)))


CASES = {
    "distribution": (tamis.RobustDistribution(), np.digitize(SHIFTED[:, 0], [0, 1])),
    "top": (tamis.RobustTopK(k=2), np.digitize(SHIFTED[:, 0], [0, 1.5])),
    "selection": (tamis.RobustSelection([stats.norm(0), stats.norm(1)]), SHIFTED[:, 0]),
    "density": (tamis.RobustDensity(), SHIFTED[:, 0]),
    "mean": (tamis.RobustMean(), SHIFTED),
    "covariance": (tamis.RobustCovariance(), SHIFTED),
    "line": (tamis.RobustRegressor(), X, TILTED),
    "logistic": (logistic(), X, FLIPPED),
    "three classes": (logistic(), X, THREE),
}


@pytest.mark.parametrize("name", CASES)
def test_the_interval_reaches_pooling_only_while_the_removed_are_in_doubt(name):
    fit = removed(*CASES[name])
    assert fit.refit(np.full(40, 60.0)) == pytest.approx(fit.pooled, abs=1e-3)
    fit = pickle.loads(pickle.dumps(doubting(fit, BLOC, 0.06)))
    assert holds(fit.confidence_interval(0.95), fit.pooled)
    assert not holds(fit.confidence_interval(0.9), fit.pooled)
    np.testing.assert_equal(fit.confidence_interval(0.9), fit.sampling_interval(0.9))


def test_a_graph_with_doubtful_nodes_put_back():
    data = tamis.simulate.graph(300, truth=0.1, bad_share=0.1, strength=20)
    fit, back = tamis.RobustEdgeProbability().fit(data.X)._fit, np.flatnonzero(data.bad)[:20]
    fit = doubting(fit, back, 0.3)
    nodes = np.where(fit.audit.doubt == 0.3, 1, fit.audit.trust)
    density = nodes @ data.X @ nodes / (nodes.sum() ** 2 - nodes @ nodes)
    assert not holds(fit.sampling_interval(0.95), density)
    assert fit.confidence_interval(0.95)[1] == pytest.approx(density, rel=1e-3)


def test_quantiles_and_the_band_reach_where_the_doubtful_sources_lie():
    fit = doubting(removed(*CASES["density"]), BLOC, 0.3)
    answer, far = Density().describe(fit, ["x"]), np.array([4.5, 6, 7])
    assert holds(answer.interval(0.95), answer.pooled)
    assert not holds(answer.sampling_interval(0.95), answer.pooled)
    assert holds(fit.band(far, 0.95), fit.pooled_density.cdf(far))


def test_groups_that_cancel_leave_the_intervals_nested():
    values = X[:, :1] + np.select([SOURCES < 3, SOURCES < 6], [20, -20])[:, None]
    fit = removed(tamis.RobustMean(), values)
    fit = doubting(fit, BLOC, np.repeat([0.3, 0.03], 3))
    low, high = np.array([fit.confidence_interval(level) for level in np.linspace(0.01, 0.999, 200)]).T[0]
    assert (np.diff(low) <= 0).all()
    assert (np.diff(high) >= 0).all()
    assert high[-1] == pytest.approx(values[(SOURCES < 3) | (SOURCES >= 6)].mean())


@pytest.mark.parametrize("name", ["mean", "covariance", "line"])
def test_a_wild_source_that_stays_out_leaves_no_mark(name):
    model, values, *target = CASES[name]
    wild = np.where((SOURCES == 0)[:, None], 1.7e308 * np.sign(values), values)
    with np.errstate(all="ignore"):
        fits = [removed(model, inputs, *target) for inputs in (values, wild)]
    plain, beside = (doubting(fit, BLOC[1:], 0.3).confidence_interval(0.95) for fit in fits)
    assert np.array(beside) == pytest.approx(np.array(plain), abs=1e-6)
    assert not np.isnan(doubting(fits[1], BLOC, 0.3).confidence_interval(0.95)).any()


@pytest.mark.parametrize("name", CASES)
def test_the_interval_covers_the_size_cap_being_lifted(name):
    model, *columns = CASES[name]
    model = clone(model).set_params(max_bad_share=0)
    fit = model.fit(*columns, sources=SOURCES, counts=np.where(SOURCES == 0, 1000, 1))._fit
    fit = getattr(fit, "coefficients", fit)
    assert holds(fit.confidence_interval(0.5), fit.pooled)
    assert not holds(fit.sampling_interval(0.5), fit.pooled)


def test_the_cap_is_lifted_among_the_sources_that_are_not_excluded():
    counts = np.where(SOURCES < 2, 1000, 1)
    model = tamis.RobustMean(max_bad_share=0, exclude=[1]).fit(SHIFTED, sources=SOURCES, counts=counts)
    plain = np.average(SHIFTED, axis=0, weights=counts * (SOURCES != 1))
    assert model.confidence_interval(0.5)[1] == pytest.approx(plain)


def test_the_interval_holds_the_plain_mean_however_it_is_summed():
    rng, sources = np.random.default_rng(0), np.repeat(np.arange(21), [*[5] * 20, 5000])
    values = rng.normal(size=(len(sources), 30)) + 3 * (sources == 20)[:, None]
    for columns in (values, values - values.mean(axis=0)):
        model = tamis.RobustMean(max_bad_share=0).fit(columns, sources=sources)
        assert holds(model.confidence_interval(0.5), columns.mean(axis=0))


def test_a_pipeline_is_refitted_behind_its_steps_and_shown_in_raw_units():
    counts = np.where(SOURCES == 0, 1000, 1)
    model = logistic(StandardScaler()).set_params(max_bad_share=0)
    model.fit(50 * X + 7, FLIPPED, sources=SOURCES, counts=counts)
    answer, raw = answer_of(model, None, None), raw_coefficients(model._fit)
    assert raw.refit(1.0 * model.audit_.n_rows)[0] == pytest.approx(answer.pooled, rel=1e-3)
    assert holds(answer.interval(0.5), answer.pooled)


def test_rows_that_a_pipeline_refuses_make_the_interval_unbounded():
    levels = np.digitize(X[:, :1], [-1, 0, 1]) + 9 * (SOURCES == 0)[:, None]
    fit = removed(logistic(OneHotEncoder()), levels, FLIPPED)
    assert np.isfinite(doubting(fit, BLOC[1:], 0.3).confidence_interval(0.95)).all()
    assert np.isinf(doubting(fit, BLOC, 0.3).confidence_interval(0.95)).all()


def test_changing_the_users_rows_after_the_fit_changes_no_answer():
    frame = pd.DataFrame(X.copy(), columns=["a", "b"])
    model = logistic().fit(frame, FLIPPED, sources=SOURCES)
    before = model.hidden_bias(0.1)
    frame.iloc[:, :] = 0.0
    assert np.array_equal(model.hidden_bias(0.1), before)


def test_the_page_says_when_and_why_intervals_were_widened():
    model = tamis.RobustMean(max_bad_share=0).fit(SHIFTED, sources=SOURCES)
    assert "widened" not in tamis.report.html(model)
    model._fit = doubting(removed(model, SHIFTED), BLOC, 0.3)
    page = tamis.report.html(model)
    assert "widened to cover the estimate with 6 doubtful sources put back." in page
    assert "15.0% of all trust is removed, from 6 of 40 sources." in page
    model.fit(SHIFTED, sources=SOURCES, counts=np.where(SOURCES == 0, 1000, 1))
    assert "widened to cover the estimate with the size cap lifted." in tamis.report.html(model)
