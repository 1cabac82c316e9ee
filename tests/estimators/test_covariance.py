import numpy as np
import polars as pl
import pytest
from sklearn import datasets
from sklearn.covariance import EmpiricalCovariance

from tamis import InputError, RobustCovariance
from tamis._model.cells import Cells
from tamis._statistics.vectors import covariance
from tamis.simulate import vectors


def whitened_error(covariance, truth):
    root = np.linalg.inv(np.linalg.cholesky(truth))
    return np.linalg.norm(root @ covariance @ root.T - np.eye(len(truth)), 2)


@pytest.mark.parametrize(
    ("attack", "strength"),
    [("shift", 6), ("tight", 10), ("both sides", 6), ("inflate", 2), ("inflate", 1e200)],
)
def test_bad_rows_barely_change_the_covariance(attack, strength):
    data = vectors(2000, n_features=12, stretch=5, bad_share=0.2, attack=attack, strength=strength)
    model = RobustCovariance().fit(data.X)
    assert whitened_error(model.covariance_, np.cov(data.X[data.good_rows].T)) < 0.15
    assert whitened_error(model.covariance_, data.truth.covariance) < 0.3
    assert np.mean(model.support_ == data.good_rows) > 0.93


@pytest.mark.parametrize("table", ["student", "lognormal", "breast cancer"])
def test_long_tails_keep_their_trust_and_the_interval_holds_the_plain_covariance(table):
    X = datasets.load_breast_cancer().data[:, :10] if " " in table else vectors(1500, tails=table).X
    model, plain = RobustCovariance().fit(X), EmpiricalCovariance().fit(X).covariance_
    low, high = model.confidence_interval()
    assert model.audit_.trust.mean() > 0.99
    assert np.mean((low <= plain) & (plain <= high)) > 0.95


def test_blocs_on_both_sides_are_no_heavy_tail():
    rng, kept = np.random.default_rng(0), []
    for _ in range(20):
        X = rng.normal(size=(100, 3))
        X[:20, 0] += 6 * (-1) ** np.arange(20)
        kept.append(RobustCovariance().fit(X).audit_.trust)
    assert np.mean(kept, axis=0)[:20].mean() < 0.1
    assert np.mean(kept, axis=0)[20:].mean() > 0.98


def test_normal_rows_give_the_plain_covariance_with_scikit_learns_interface():
    X = vectors(1500, tails="normal").X
    ours, plain = RobustCovariance().fit(X), EmpiricalCovariance().fit(X)
    for name in ("location_", "covariance_", "precision_"):
        assert getattr(ours, name) == pytest.approx(getattr(plain, name), rel=1e-4)
    assert ours.mahalanobis(X) == pytest.approx(plain.mahalanobis(X), rel=1e-4)
    assert ours.score(X) == pytest.approx(plain.score(X), rel=1e-4)
    assert ours.error_norm(plain.covariance_) == pytest.approx(0, abs=1e-9)


def test_sources_with_the_right_mean_and_the_wrong_spread_are_flagged_in_fit_frame_and_screen():
    data, new = (vectors(m, n_features=3, n_rows=60, size_spread=0.3, random_state=m) for m in (100, 20))
    for table in (data, new):
        table.X[table.sources < 15, 0] *= 3
    frame = pl.DataFrame(data.X, schema=["a", "b", "c"]).with_columns(site=data.sources)
    model = RobustCovariance().fit(data.X, sources=data.sources)
    assert np.flatnonzero(model.audit_.flagged).tolist() == list(range(15))
    assert whitened_error(model.covariance_, np.eye(3)) < 0.1
    assert np.flatnonzero(model.screen(new.X, sources=new.sources).flagged).tolist() == list(range(15))
    framed = RobustCovariance().fit_frame(frame, source="site", value=["a", "b", "c"])
    assert framed.covariance_ == pytest.approx(model.covariance_)


@pytest.mark.parametrize("n_rows", [1, 10])
def test_intervals_cover(n_rows):
    covered = []
    for seed in range(25):
        data = vectors(250, n_features=4, n_rows=n_rows, bad_share=0.1, strength=30, random_state=seed)
        model = RobustCovariance().fit(data.X, sources=data.sources)
        low, high = model.confidence_interval(0.95)
        covered.append((low <= np.eye(4)) & (np.eye(4) <= high))
    assert 0.91 <= np.mean(covered) <= 0.99
    assert (model.hidden_bias(0.05) < model.hidden_bias(0.2)).all()


def test_constant_repeated_wildly_scaled_and_missing_entries():
    data = vectors(500, n_features=3, bad_share=0.1, strength=30)
    X = np.column_stack([data.X * [1e-9, 1, 1e9], data.X[:, 1], np.full(500, 0.1)])
    X[np.flatnonzero(~data.bad)[0]] = np.nan
    model, kept = RobustCovariance().fit(X), data.good_rows & np.isfinite(X[:, 0])
    assert (model.support_ == kept).all()
    assert model.dist_[kept].mean() == pytest.approx(3)
    assert np.isnan(model.dist_).sum() == 1


def test_a_rare_yes_does_not_set_sources_apart():
    rng = np.random.default_rng(0)
    sources = np.repeat(np.arange(100), rng.integers(5, 60, 100))
    for _ in range(5):
        X = rng.random((len(sources), 3)) < 0.05
        assert RobustCovariance().fit(X, sources=sources).audit_.trust.mean() > 0.98


def test_constant_sources_have_no_covariance():
    assert not RobustCovariance().fit(np.ones((20, 2)), sources=np.arange(20) // 4).covariance_.any()


def test_a_covariance_beyond_floating_point_is_refused():
    with pytest.raises(InputError, match="Divide the columns"):
        RobustCovariance().fit(1e200 * vectors(50, n_features=2).X)


def test_sources_with_fewer_rows_than_columns_have_the_roots_of_their_whole_matrices():
    rng = np.random.default_rng(0)
    sizes, root = np.array([1, 2, 5, 5]), rng.normal(size=(14, 12))
    products = np.array([(rows := rng.normal(size=(n, 14))).T @ rows for n in sizes])
    variances, axes = covariance._white_spectra(Cells.from_sizes(sizes), products, root)
    assert variances.shape == (4, 5)
    whole = covariance._root_entries(*np.linalg.eigh(root.T @ products @ root))
    assert covariance._root_entries(variances, axes) == pytest.approx(whole, abs=1e-5)
