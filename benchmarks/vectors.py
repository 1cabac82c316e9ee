"""RobustMean and RobustCovariance beside pooling, medians, IsolationForest and MinCovDet."""

from functools import partial

import numpy as np
from sklearn.covariance import MinCovDet
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.ensemble import IsolationForest

from benchmarks.harness import Table, best_time
from tamis import RobustCovariance, RobustMean
from tamis.simulate import vectors

# MinCovDet is several times slower above 500 rows, where it starts to work on subsets.
ROWS, COLUMNS, STRENGTHS, TRIALS = 500, 10, (1.5, 2, 3, 6, 20), 4


def isolation_forest(X):
    return X[IsolationForest(n_estimators=50, random_state=0).fit_predict(X) == 1].mean(axis=0)


MEANS = {
    "RobustMean": lambda X: RobustMean().fit(X).location_,
    "by halving": lambda X: RobustMean("halving").fit(X).location_,
    "pooled": lambda X: X.mean(axis=0),
    "coordinate median": lambda X: np.median(X, axis=0),
    "IsolationForest": isolation_forest,
    "MinCovDet": lambda X: MinCovDet(random_state=0).fit(X).location_,
}
COVARIANCES = {
    "RobustCovariance": lambda X: RobustCovariance().fit(X).covariance_,
    "pooled": lambda X: np.cov(X.T, ddof=0),
    "MinCovDet": lambda X: MinCovDet(random_state=0).fit(X).covariance_,
}


def attacked(attack, strength, n=ROWS, d=COLUMNS, trials=TRIALS, **shape):
    return [
        vectors(n, n_features=d, bad_share=0.2, attack=attack, strength=strength, random_state=seed, **shape)
        for seed in range(trials)
    ]


def over_oracle(estimate, tables):
    ours = sum(np.linalg.norm(estimate(table.X)) for table in tables)
    return ours / sum(np.linalg.norm(table.X[table.good_rows].mean(axis=0)) for table in tables)


def spectral_error(covariance, rows):
    root = np.linalg.inv(np.linalg.cholesky(np.cov(rows.T, ddof=0)))
    return float(np.linalg.norm(root @ covariance @ root.T - np.eye(len(root)), 2))


def worst_means():
    rows = []
    for label, attack, stretch in [
        ("shifted, round", "shift", 1),
        ("shifted, stretched", "shift", 10),
        ("tight", "tight", 10),
    ]:
        sweep = [attacked(attack, strength, stretch=stretch) for strength in STRENGTHS]
        rows.append([label, *(max(over_oracle(mean, tables) for tables in sweep) for mean in MEANS.values())])
    method = (
        f"Error over that of the good rows' own mean, at the worst of the distances {STRENGTHS}; "
        f"{ROWS:,} rows by {COLUMNS} columns, 20% bad, {TRIALS} trials."
    )
    return Table("Mean: the worst attack", method, ["bad rows", *MEANS], rows)


def covariances():
    rows = []
    for n, d, trials in [(100, 3, TRIALS), (ROWS, COLUMNS, TRIALS), (1500, COLUMNS, 2)]:
        for attack, strengths in [("shift", (3, 6)), ("both sides", (3, 6)), ("inflate", (1.5, 3))]:
            sweep = [attacked(attack, strength, n, d, trials, stretch=10) for strength in strengths]
            errors = [
                max(np.mean([spectral_error(fit(t.X), t.X[t.good_rows]) for t in tables]) for tables in sweep)
                for fit in COVARIANCES.values()
            ]
            rows.append([f"{n:,} × {d}", f"{attack}, {strengths[0]} and {strengths[1]}", *errors])
    method = (
        "Whitened spectral distance from the good rows', at the worse strength; "
        f"20% bad, {TRIALS} trials, or 2 on the largest table."
    )
    return Table("Covariance: the worst attack", method, ["table", "attack", *COVARIANCES], rows)


def untouched():
    tables = {tails: vectors(ROWS, tails=tails).X for tails in ("normal", "student", "lognormal")}
    tables |= {"wine": load_wine().data, "breast cancer": load_breast_cancer().data[:, :10]}
    rows = []
    for name, X in tables.items():
        moves = [(mean(X) - X.mean(axis=0)) / X.std(axis=0) * len(X) ** 0.5 for mean in MEANS.values()]
        errors = [spectral_error(COVARIANCES[key](X), X) for key in ("RobustCovariance", "MinCovDet")]
        rows.append([name, *np.round([*np.sqrt(np.mean(np.square(moves), axis=1)), *errors], 2)])
    method = (
        "With nothing bad: the move from the plain mean in standard errors (root mean square over columns), "
        "and in the last two columns the whitened spectral distance from the plain covariance."
    )
    header = ["table", *MEANS, "RobustCovariance", "MinCovDet's covariance"]
    return Table("Mean and covariance: harm on untouched data", method, header, rows)


def times():
    tall, wide = vectors(10_000, n_features=100, bad_share=0.2).X, vectors(100, n_features=100_000).X
    jobs = [
        ("10,000 × 100", "RobustMean", MEANS, tall, 1),
        ("10,000 × 100", "by halving", MEANS, tall, 1),
        ("10,000 × 100", "RobustCovariance", COVARIANCES, tall, 1),
        ("10,000 × 100", "MinCovDet", COVARIANCES, tall, 1),
        ("100 × 100,000", "RobustMean", MEANS, wide, 3),
        ("100 × 100,000", "coordinate median", MEANS, wide, 3),
    ]
    rows = [[size, name, best_time(partial(fits[name], X), repeats)] for size, name, fits, X, repeats in jobs]
    method = "One fit. On the wide table RobustMean sorts in two threads, and the median in one."
    return Table("Mean and covariance: time", method, ["table", "estimator", "seconds"], rows)


def run():
    for table in (worst_means, covariances, untouched, times):
        yield table()
