"""The classifiers: excess error at the worst attack strength, harm on honest sources, and cost."""

import numpy as np
from scipy.special import chdtrc
from scipy.stats import false_discovery_control
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression

from benchmarks.harness import Table, best_time
from tamis import FilteredClassifier, IntervalClassifier, simulate

SOURCES, STRENGTHS = 100, (0.1, 0.3, 1)
TEST = np.random.default_rng(1).normal(size=(20_000, 5))


def logistic(data, kept):
    rows = kept[data.sources]
    return LogisticRegression().fit(data.X[rows], data.y[rows]), kept.mean()


def residuals(data):
    chances = LogisticRegression().fit(data.X, data.y).predict_proba(data.X)[:, 1]
    return (data.y - chances)[:, None] * np.column_stack([data.X, np.ones(len(chances))])


def source_means(data, values):
    return (
        np.array([np.bincount(data.sources, column) for column in values.T]).T
        / np.bincount(data.sources)[:, None]
    )


def chi_square(data):
    """A score test of each source against the pooled model, with false discoveries held to 5%."""
    means = source_means(data, scores := residuals(data))
    statistics = np.bincount(data.sources) * np.sum(means @ np.linalg.inv(np.cov(scores.T)) * means, axis=1)
    kept = false_discovery_control(chdtrc(scores.shape[1], statistics)) > 0.05
    return logistic(data, kept if kept.any() else ~kept)


def isolation_forest(data):
    means = source_means(data, residuals(data))
    return logistic(data, IsolationForest(random_state=0).fit_predict(means) > 0)


def filtered(data):
    model = FilteredClassifier(LogisticRegression()).fit(data.X, data.y, sources=data.sources)
    return model, model.audit_.trust.mean()


METHODS = {
    "tamis": filtered,
    "pooling": lambda data: logistic(data, np.ones_like(data.bad)),
    "chi-square tests": chi_square,
    "IsolationForest": isolation_forest,
}


def run():
    yield worst_strength()
    yield honest_sources()
    yield intervals()
    yield cost()


def worst_strength():
    rows = []
    for attack in ("flip", "region", "random", "constant", "turn"):
        gaps = []
        for strength in STRENGTHS:
            data = simulate.labels(SOURCES, bad_share=0.3, attack=attack, strength=strength)
            oracle = logistic(data, ~data.bad)[0].predict_proba(TEST)
            gaps.append(
                [np.abs(fit(data)[0].predict_proba(TEST) - oracle).mean() for fit in METHODS.values()]
            )
        rows.append([attack, *np.max(gaps, axis=0).tolist()])
    return Table(
        "Classification: 30% of the sources attack",
        f"A logistic model on {SOURCES} sources of about 100 rows. The mean gap in probability from what the "
        "good sources alone give, at the worst of three strengths, in one trial each. Peers drop sources by "
        "their mean gradients at the pooled fit.",
        ["Attack", *METHODS],
        rows,
    )


def honest_sources():
    kinds = {
        "identical": {},
        "own inputs": {"input_spread": 1},
        "own base rates": {"base_rate_spread": 1},
        "both, curved boundary": {"input_spread": 1, "base_rate_spread": 1, "boundary": "rings"},
    }
    tables = {name: simulate.labels(SOURCES, **settings) for name, settings in kinds.items()}
    return Table(
        "Classification: honest sources",
        f"The share of {SOURCES} honest sources that is thrown out, in one trial each.",
        ["Sources", *METHODS],
        [[name, *(f"{1 - fit(data)[1]:.0%}" for fit in METHODS.values())] for name, data in tables.items()],
    )


def in_intervals(x):
    return np.digitize(x, [0.15, 0.3, 0.45, 0.7]) % 2 == 1


def intervals():
    rng, sources, grid = np.random.default_rng(0), np.repeat(np.arange(200), 100), np.linspace(0, 1, 20_001)

    def excess(x, forged):
        y = (in_intervals(x) ^ (rng.random(len(x)) < 0.2)) & ~forged
        models = [IntervalClassifier(2, heterogeneity=h).fit(x, y, sources=sources) for h in ("auto", 0)]
        found = [*(model.intervals_ for model in models), models[0].pooled_]
        return [
            0.6 * float(np.mean(np.digitize(grid, ends.ravel()) % 2 != in_intervals(grid))) for ends in found
        ]

    def attacked(width, dose):
        forged = (sources < 70) & (rng.random(len(sources)) < dose)
        return excess(
            np.where(forged, 0.45 + width * rng.random(len(sources)), rng.random(len(sources))), forged
        )

    rows = [
        [
            f"35% forge a stretch of {width}",
            *np.max([attacked(width, k * width) for k in (1, 2, 3, 9)], axis=0),
        ]
        for width in (0.1, 0.01)
    ]
    x = rng.random(len(sources))
    rows.append(
        ["35% honestly see other inputs", *excess(np.where(sources < 70, 0.4 * x, 0.4 + 0.6 * x), x < 0)]
    )
    return Table(
        "Classification by intervals",
        "Loss above the best possible, on 200 sources of 100 rows, with 20% noise. For attacks, the worst "
        "of four doses, in one trial each.",
        ["Sources", "tamis", "tamis, heterogeneity=0", "pooling"],
        rows,
    )


def cost():
    rows = []
    for n_sources, share in ((1000, 0), (1000, 0.3), (10_000, 0), (10_000, 0.3)):
        size = 1_000_000 // n_sources
        data = simulate.labels(
            n_sources, n_features=20, n_rows=size, size_spread=0, bad_share=share, attack="turn"
        )
        plain = best_time(lambda data=data: LogisticRegression().fit(data.X, data.y), 2)
        whole = best_time(lambda data=data: filtered(data), 1)
        rows.append([f"{n_sources:,}", f"{share:.0%}", plain, whole, whole / plain - 1])
    return Table(
        "Classification: time",
        "A million rows of 20 features. The time added covers the filter, the intervals and, when any source "
        "loses weight, a second fit for `pooled_`.",
        ["Sources", "Bad", "Logistic fit, s", "FilteredClassifier, s", "Fits added"],
        rows,
    )
