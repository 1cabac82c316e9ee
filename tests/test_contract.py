"""One table of promises, which every estimator keeps."""

import pickle
import warnings
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pytest
from scipy import stats
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import tamis
from tamis import simulate

ATTACK = {"bad_share": 0.2, "size_spread": 0.3}
NUMBERS = simulate.numbers(50, strength=12, **ATTACK)
WHOLE = replace(NUMBERS, X=np.rint(2 * NUMBERS.X))
VECTORS = simulate.vectors(60, n_features=3, n_rows=30, **ATTACK)
LINES = simulate.lines(60, n_features=2, n_rows=30, strength=15, **ATTACK)
LABELS = simulate.labels(50, n_features=2, **ATTACK)
STRIPES = simulate.labels(50, boundary="stripes", n_features=1, **ATTACK)
GRAPH = simulate.graph(300, truth=0.1, bad_share=0.1, strength=20)


@dataclass(frozen=True, eq=False)
class Case:
    model: Any
    data: simulate.Simulation
    result: Any  # from a fitted model, the numbers that it reports
    power: int | None = 0  # of the unit of X in the result; None where X has no unit
    takes: str = "table"

    @property
    def name(self):
        return type(self.model).__name__

    def fit(self, data=None, **rules):
        data, model = data or self.data, clone(self.model).set_params(**rules)
        if self.takes == "graph":
            return model.fit(data.X)
        return model.fit(data.X, data.y, sources=data.sources)


CASES = [
    Case(tamis.RobustDistribution(), WHOLE, lambda m: m.probabilities_, takes="column"),
    Case(tamis.RobustTopK(k=3), WHOLE, lambda m: m.probabilities_, takes="column"),
    Case(tamis.RobustDensity(), NUMBERS, lambda m: m.quantile(np.array([0.1, 0.3, 0.9])), 1, "column"),
    Case(
        tamis.RobustSelection([stats.norm(0), stats.norm(0.3)]),
        NUMBERS,
        lambda m: m.distances_,
        None,
        "column",
    ),
    Case(tamis.RobustMean(), VECTORS, lambda m: m.location_, 1),
    Case(tamis.RobustCovariance(), VECTORS, lambda m: m.covariance_, 2),
    Case(tamis.RobustRegressor(), LINES, lambda m: m.coef_, -1),
    Case(tamis.ListRegressor(min_share=0.2), LINES, lambda m: m.coefs_[0], -1),
    Case(tamis.MixtureRegressor(min_share=0.2), LINES, lambda m: m.coefs_[0], -1),
    Case(tamis.IntervalClassifier(n_intervals=2), STRIPES, lambda m: np.asarray(m.intervals_), 1, "column"),
    Case(
        tamis.FilteredClassifier(LogisticRegression(C=np.inf, tol=1e-9)),
        LABELS,
        lambda m: m.estimator_.coef_,
        None,
    ),
    Case(tamis.RobustEdgeProbability(), GRAPH, lambda m: m.probability_, None, "graph"),
]


def every(cases):
    return pytest.mark.parametrize("case", [pytest.param(case, id=case.name) for case in cases])


every_case, with_rows = every(CASES), every(case for case in CASES if case.takes != "graph")
with_a_majority = every(case for case in CASES if "min_share" not in case.model.get_params())
fitted = cache(Case.fit)


def rows(data, index):
    return replace(
        data, X=data.X[index], y=None if data.y is None else data.y[index], sources=data.sources[index]
    )


def assert_same(case, model, order=slice(None), factor=1):
    reference = fitted(case)
    assert case.result(model) / factor == pytest.approx(case.result(reference), rel=1e-5, abs=1e-8)
    assert model.audit_.flagged[order].tolist() == reference.audit_.flagged.tolist()
    assert model.audit_.verdict == reference.audit_.verdict


def test_the_table_has_every_estimator():
    assert {case.name for case in CASES} == {
        name for name in tamis.__all__ if hasattr(getattr(tamis, name), "fit")
    }


@every_case
def test_settings_have_the_same_names_and_defaults(case):
    shared = {"max_bad_share": 0.5, "heterogeneity": "auto", "trusted": None, "exclude": None}
    if "min_share" in case.model.get_params():  # no majority is assumed
        del shared["max_bad_share"]
    assert shared.items() <= case.model.get_params().items()


@every_case
def test_the_audit_is_coherent(case):
    audit = fitted(case).audit_
    assert audit.source.tolist() == list(range(len(case.data.bad)))
    assert audit.weight.sum() == pytest.approx(1)
    assert ((audit.trust >= 0) & (audit.trust <= 1)).all()
    assert not (audit.flagged & ~case.data.bad).any()
    assert not audit.weight[audit.flagged].any()
    assert all(any(c.isdigit() for c in reason) for reason in audit.reason[audit.flagged])


@with_a_majority
def test_a_blatant_attack_is_removed(case):
    audit = fitted(case).audit_
    assert audit.verdict == "filtered"
    assert audit.flagged[case.data.bad].mean() >= 0.9


@with_a_majority
def test_the_bound_is_kept_and_reported(case):
    audit = case.fit(max_bad_share=0.05).audit_
    assert audit.trust.mean() >= 0.95 - 1e-9
    assert audit.verdict == "inconclusive"


@every_case
def test_overrides_are_obeyed_and_recorded(case):
    first, second = np.flatnonzero(~case.data.bad)[:2].tolist()
    audit = case.fit(trusted=[first], exclude=[second]).audit_
    assert (audit.trust[first], audit.weight[second]) == (pytest.approx(1), 0)
    assert (np.flatnonzero(audit.trusted).tolist(), np.flatnonzero(audit.excluded).tolist()) == (
        [first],
        [second],
    )
    with pytest.raises(tamis.InputError, match="unknown source"):
        case.fit(exclude=["nobody"])


@with_rows
def test_excluding_sources_is_leaving_out_their_rows(case):
    """They are many and of one row each, so they would lower the typical size, and with it the cap."""
    data, n = case.data, len(case.data.bad)
    extra = rows(data, np.r_[np.arange(len(data.X)), np.arange(2 * n)])
    extra.sources[len(data.X) :] = n + np.arange(2 * n)
    assert_same(case, case.fit(extra, exclude=range(n, 3 * n)), order=slice(n))


@every_case
def test_pickling_keeps_the_fit(case):
    assert_same(case, pickle.loads(pickle.dumps(fitted(case))))


@every_case
def test_questions_before_a_fit_say_so(case):
    with pytest.raises(NotFittedError):
        clone(case.model).confidence_interval()


@with_rows
def test_row_order_does_not_matter(case):
    assert_same(case, case.fit(rows(case.data, np.random.default_rng(0).permutation(len(case.data.X)))))


@every_case
def test_source_names_do_not_matter(case):
    data, names = case.data, np.random.default_rng(0).permutation(len(case.data.bad))
    if case.takes == "graph":
        renamed = replace(data, X=data.X[np.argsort(names)][:, np.argsort(names)])
    else:
        renamed = replace(data, sources=np.array([f"site {name:03}" for name in names])[data.sources])
    assert_same(case, case.fit(renamed), order=names)


@pytest.mark.parametrize("unit", [1e-6, 3e8])
@every(case for case in CASES if case.power is not None)
def test_units_do_not_matter(case, unit):
    assert_same(case, case.fit(replace(case.data, X=case.data.X * unit)), factor=unit**case.power)


@with_rows
def test_unusable_rows_are_counted_and_change_nothing(case):
    data = rows(case.data, np.r_[0, 1, np.arange(len(case.data.X))])
    data.X[0], data.X[1] = np.nan, np.inf
    model = case.fit(data)
    assert sum(model.audit_.dropped.values()) == 2
    assert_same(case, model)


@with_rows
def test_counts_repeat_rows(case):
    data, counts = case.data, np.random.default_rng(0).integers(0, 3, len(case.data.X))
    tallied = clone(case.model).fit(data.X, data.y, sources=data.sources, counts=counts)
    written_out = case.fit(rows(data, np.repeat(np.arange(len(counts)), counts)))
    assert tallied.audit_.n_rows.tolist() == written_out.audit_.n_rows.tolist()
    assert case.result(tallied) == pytest.approx(case.result(written_out), rel=1e-3, abs=1e-3)


@with_rows
def test_a_pipeline_routes_the_sources(case):
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(FunctionTransformer(), clone(case.model))
        assert_same(case, pipeline.fit(case.data.X, case.data.y, sources=case.data.sources)[-1])


@every_case
def test_scikit_learns_checks(case):
    """Estimators of one column, or of a graph, may fail only by refusing a check's other shapes of input."""
    model = clone(case.model)
    if "min_share" in model.get_params():  # the checks' tables are too small for less
        model.set_params(min_share=0.5)
    expected = {"check_fit1d": "one column may be given flat"} if case.takes == "column" else {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = check_estimator(model, expected_failed_checks=expected, on_fail=None, on_skip=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    unexplained = {
        name: error for name, error in failed.items() if case.takes == "table" or not refuses_shape(error)
    }
    assert not unexplained
    assert sum(r["status"] == "passed" for r in results) >= (35 if case.takes == "table" else 10)


def refuses_shape(error):
    while error is not None:
        if isinstance(error, tamis.InputError) and any(
            w in str(error) for w in ("one column", "one feature", "square", "symmetric", "0 and 1")
        ):
            return True
        error = error.__cause__ or error.__context__
    return False
