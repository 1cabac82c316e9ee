"""One line, and a list of lines, beside scikit-learn's and statsmodels' robust regressors."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import HuberRegressor, LinearRegression, RANSACRegressor

import tamis
from benchmarks.harness import Table, best_time

STRENGTHS = (1, 1.5, 2, 3, 6, 100)
SIZES = [(600, 17, 30), (1000, 10, 50), (500, 200, 5)]  # sources, rows in each, features


def _line(model):
    return np.append(model.coef_, model.intercept_)


def _tukey(data):
    inputs = sm.add_constant(data.X, prepend=False)
    return sm.RLM(data.y, inputs, sm.robust.norms.TukeyBiweight()).fit().params


METHODS = {
    "tamis": lambda data: _line(tamis.RobustRegressor().fit(data.X, data.y, sources=data.sources)),
    "Least squares": lambda data: _line(LinearRegression().fit(data.X, data.y)),
    "HuberRegressor": lambda data: _line(HuberRegressor(max_iter=500).fit(data.X, data.y)),
    "RANSACRegressor": lambda data: _line(RANSACRegressor(random_state=0).fit(data.X, data.y).estimator_),
    "statsmodels RLM (Tukey)": _tukey,
}


def _oracle(data):
    return _line(LinearRegression().fit(data.X[data.good_rows], data.y[data.good_rows]))


def _ratios(methods, trials, n_sources=300, **shape):
    """Each method's mean error over the oracle's. Of several lines, the best counts."""
    errors = np.zeros(len(methods) + 1)
    for seed in range(trials):
        data = tamis.simulate.lines(n_sources, n_features=10, random_state=seed, **shape)
        for number, method in enumerate([*methods, _oracle]):
            errors[number] += np.linalg.norm(np.atleast_2d(method(data)) - data.truth, axis=1).min()
    return errors[:-1] / errors[-1]


def attacked():
    settings = {
        "A second line": {},
        "A second line, Student t(3) noise": {"tail": 3},
        "A second line, honest sources differ": {"variation": 1, "noise_spread": 0.2},
        "Leverage": {"attack": "leverage"},
        "Noise-free fakes": {"attack": "noise-free"},
        "Gross values": {"attack": "gross"},
    }
    rows = []
    for name, shape in settings.items():
        ratios = [_ratios(METHODS.values(), 2, bad_share=0.4, strength=s, **shape) for s in STRENGTHS]
        rows.append([name, *np.max(ratios, axis=0).tolist()])
    method = (
        "Error over that of least squares on the good sources, at each method's worst strength from 1 to 100 "
        "standard errors. 300 sources of about 20 rows, 10 features, 40% bad, 2 trials."
    )
    return Table("One line under attack", method, ["Attack", *METHODS], rows)


def untouched():
    settings = {
        "Normal noise": {},
        "Student t(3) noise": {"tail": 3},
        "Lines and noise levels differ": {"variation": 2, "noise_spread": 0.3},
    }
    rows = [[name, *_ratios(METHODS.values(), 8, **shape).tolist()] for name, shape in settings.items()]
    method = (
        "Error over that of least squares, with no bad source, in 8 trials. Under heavy tails a row-level "
        "robust loss beats least squares, which is what tamis reports."
    )
    return Table("One line on untouched data", method, ["Data", *METHODS], rows)


def speed():
    rows = []
    for (n_sources, n_rows, n_features), white in product(SIZES, (False, True)):
        data = tamis.simulate.lines(n_sources, n_rows=n_rows, n_features=n_features, bad_share=0.3)
        if not white:
            rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(n_features, n_features)))[0]
            data = replace(data, X=data.X * np.geomspace(1, 10, n_features) ** 0.5 @ rotation + 1)
        repeats = zip(METHODS.values(), (3, 3, 3, 1, 1), strict=True)  # the last two are slow
        seconds = [best_time(partial(method, data), times) for method, times in repeats]
        shape = f"{len(data.y):,} × {n_features}, {'white' if white else 'correlated'}"
        rows.append([shape, *seconds, seconds[0] / seconds[2]])
    method = (
        "Seconds for one fit, with 30% of the sources on a second line. White features suit Huber best; "
        "the correlated ones have mean 1 and a covariance with condition number 10."
    )
    return Table("Time for one line", method, ["Rows × features", *METHODS, "tamis / Huber"], rows)


def listed():
    def short_list(data):
        model = tamis.ListRegressor(min_share=0.1).fit(data.X, data.y, sources=data.sources)
        lengths.append(len(model.coefs_))
        return np.column_stack([model.coefs_, model.intercepts_])

    def ransac_list(data):
        fits = (RANSACRegressor(max_trials=20, random_state=seed).fit(data.X, data.y) for seed in range(10))
        return [_line(fit.estimator_) for fit in fits]

    rows = []
    for attack, strength in [("line", 2), ("line", 5), ("line", 20), ("leverage", 5), ("careless", 20)]:
        lengths, shape = [], {"bad_share": 0.9, "n_blocs": 9, "attack": attack, "strength": strength}
        ratios = _ratios([short_list, ransac_list, METHODS["Least squares"]], 2, 600, **shape)
        rows.append([attack, strength, max(lengths), *ratios.tolist()])
    method = (
        "Error of the best line in the list over that of least squares on the good tenth of 600 sources. "
        "The others form nine blocs. 2 trials."
    )
    header = ["Attack", "Strength", "Longest list", "ListRegressor", "Ten RANSAC fits", "Least squares"]
    return Table("A list of lines", method, header, rows)


def run():
    for table in (attacked, untouched, speed, listed):
        yield table()
