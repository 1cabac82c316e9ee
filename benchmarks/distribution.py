"""RobustDistribution beside pooling, chi-square tests with false-discovery control, and IsolationForest."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from scipy import sparse, stats
from sklearn.ensemble import IsolationForest

from benchmarks.harness import Table, best_time, save_picture
from tamis import RobustDistribution, simulate

STRENGTHS = (1, 1.5, 2, 2.5, 3, 4, 6, 10)


def table_of(data):
    return sparse.coo_array((data.counts, (data.sources, data.X)), (len(data.bad), len(data.truth))).toarray()


def pool(table, weights):
    return weights @ table / (weights @ table).sum()


def by_tamis(table):
    model = RobustDistribution().fit_counts(table)
    return model.probabilities_, model.audit_.flagged


def by_pooling(table):
    return pool(table, np.ones(len(table))), np.zeros(len(table), bool)


def by_chi_square(table):
    """Each source against the pool, with Benjamini and Hochberg's control at 5%."""
    expected = np.outer(table.sum(axis=1), by_pooling(table)[0])
    p = stats.chi2.sf(((table - expected) ** 2 / expected).sum(axis=1), table.shape[1] - 1)
    flagged = stats.false_discovery_control(p) < 0.05
    return pool(table, ~flagged | flagged.all()), flagged


def by_forest(table):
    flagged = IsolationForest(random_state=0).fit_predict(table / table.sum(axis=1, keepdims=True)) < 0
    return pool(table, ~flagged | flagged.all()), flagged


METHODS = {"tamis": by_tamis, "pooled": by_pooling, "chi-square": by_chi_square, "IsolationForest": by_forest}


def errors(methods, trials, **design):
    """Mean L1 errors of the methods, then of the oracle."""
    found = []
    for seed in range(trials):
        table = table_of(data := simulate.categories(**design, random_state=seed))
        estimates = [*(method(table)[0] for method in methods), pool(table, ~data.bad)]
        found.append(np.abs(np.array(estimates) - data.truth).sum(axis=1))
    return np.mean(found, axis=0)


def worst_strength():
    attacks = {
        "one bloc": {},
        "four blocs": {"n_blocs": 4},
        "noise-free copies": {"attack": "copies"},
        "one promoted category": {"attack": "promote"},
        "a smear of distances": {"attack": "smear"},
        "each in its own way": {"attack": "careless"},
        "one bloc, honest sources differ": {"variation": 1},
        "a smear, honest sources differ": {"attack": "smear", "variation": 1},
    }
    design, rows, curves = {"n_sources": 600, "truth": 20, "n_rows": 200, "bad_share": 0.3}, [], {}
    for name, attack in attacks.items():
        curves[name] = np.array(
            [errors(METHODS.values(), 3, **design, **attack, strength=s) for s in STRENGTHS]
        )
        rows.append([name, *curves[name][:, :-1].max(axis=0), curves[name][:, -1].mean()])
    figure = Figure(figsize=(6, 3.4))
    axes = figure.subplots()
    for label, curve in zip([*METHODS, "oracle"], curves["one bloc, honest sources differ"].T, strict=True):
        axes.plot(STRENGTHS, curve, "k:" if label == "oracle" else "o-", label=label, markersize=3)
    axes.set(xlabel="distance of the bad sources, in standard errors of one source", ylabel="L1 error")
    axes.set(title="30% of sources collude, and the honest ones differ", ylim=0)
    axes.legend(frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    return Table(
        "Error at the worst attack strength",
        "L1 error with 30% of 600 sources bad, 20 categories and a median of 200 rows; the worst of eight "
        "strengths, each the mean of 3 trials. Where honest sources differ, it is by one standard error. "
        "The chi-square test has a false-discovery rate of 5%, and pools if it would drop all.",
        ["Attack", *METHODS, "oracle"],
        rows,
        save_picture(figure, "distribution-attack"),
    )


def harm():
    rows = []
    for variation in (0, 1, 3):
        shares, ratios, alarms = [], [], 0
        for seed in range(20):
            data = simulate.categories(400, truth=12, size_spread=1, variation=variation, random_state=seed)
            results = [method(table_of(data)) for method in METHODS.values()]
            shares.append([flagged.mean() for _, flagged in results])
            ratios.append([np.abs(estimate - data.truth).sum() for estimate, _ in results])
            alarms += results[0][1].any()
        cells = zip(np.mean(shares, axis=0), np.mean(ratios, axis=0), strict=True)
        rows.append([variation, *(f"{share:.1%}; {error:.4f}" for share, error in cells), f"{alarms} of 20"])
    return Table(
        "Harm on untouched data",
        "The share of sources flagged, then the L1 error; 400 sources of log-normal size, 12 categories, "
        "20 trials. Variation is in standard errors of a median source.",
        ["Honest variation", *METHODS, "Tables with any tamis flag"],
        rows,
    )


def thesis_experiments():
    usual = {"truth": 200, "n_rows": 1000, "bad_share": 0.4, "n_sources": 1250, "size_spread": 0}
    panels = {
        "categories": {k: {"truth": k, "n_sources": int(k / 0.16)} for k in (25, 50, 100, 200)},
        "rows per source": {n: {"n_rows": n, "n_sources": 1_250_000 // n} for n in (250, 500, 1000, 2000)},
        "bad share": {b: {"bad_share": b, "n_sources": int(750 / (1 - b))} for b in (0.1, 0.2, 0.3, 0.4)},
        "sources": {m: {"n_sources": m} for m in (300, 600, 1250, 2500)},
    }
    figure = Figure(figsize=(10, 2.6), layout="constrained")
    for axes, (name, points) in zip(figure.subplots(1, 4, sharey=True), panels.items(), strict=True):
        worst = [
            np.max(
                [errors([by_tamis, by_pooling], 1, **usual | change, strength=s) for s in (1.5, 2, 3, 10)],
                axis=0,
            )
            for change in points.values()
        ]
        axes.semilogy(list(points), worst, "o-", markersize=3, label=["tamis", "pooled", "oracle"])
        axes.set(xlabel=name)
    figure.axes[0].set(ylabel="L1 error")
    figure.axes[0].legend(frameon=False)
    return Table(
        "The experiments of the thesis's chapter 2",
        "Figure 2.1's sweeps about 200 categories, 1,000 rows and 40% of 1,250 sources bad, at the worst of "
        "four attack strengths, one trial each. The second and third use fewer sources than the thesis.",
        [],
        [],
        save_picture(figure, "distribution-thesis"),
    )


def speed():
    rng = np.random.default_rng(0)
    sources = rng.integers(0, 100_000, 10_000_000)
    values = np.where(
        (sources % 5 == 0) & (rng.random(len(sources)) < 0.3), 0, rng.integers(0, 20, len(sources))
    )
    frame = pl.DataFrame({"source": sources, "value": values})
    table = np.bincount(sources * 20 + values).reshape(-1, 20)
    calls = {
        "tamis, from the rows": lambda: RobustDistribution().fit(values, sources=sources),
        "Polars group-by, from the rows": lambda: frame.group_by("source", "value").len(),
        **{
            f"{name}, from the counts": lambda method=method: method(table)
            for name, method in METHODS.items()
        },
    }
    return Table(
        "Time",
        "10 million rows from 100,000 sources, a fifth of them bad; the best of 3 runs.",
        ["Method", "Seconds"],
        [[name, best_time(call)] for name, call in calls.items()],
    )


def run():
    return [worst_strength(), harm(), thesis_experiments(), speed()]
