"""What the prior is fitted on: two thirds of the public tables, attacks planted in them, and simulations."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import tamis
from benchmarks.real import MODELS, public_fits
from tamis import simulate

HARM = 11  # an untouched table's lost trust, against the trust that is left to planted sources
MOST_ROWS = 20_000


@dataclass(frozen=True)
class Case:
    estimator: Any
    arrays: tuple
    sources: Any
    bad: Any
    weight: float = 1
    keywords: dict = field(default_factory=dict)

    @property
    def harm(self):
        return self.weight * (1 if self.bad.any() else HARM)

    @property
    def miss(self):
        return self.weight * self.bad.any()

    def fit(self):
        keywords = {} if self.sources is None else {"sources": self.sources}
        return self.estimator().fit(*self.arrays, **keywords, **self.keywords)


def cases():
    rng = np.random.default_rng(0)
    for question, values, sources, held_out in public_fits():
        if not held_out and len(values) <= MOST_ROWS:
            yield from public(question, values, sources, rng)
    for _ in range(120):
        yield from (replace(case, weight=case.weight / 2) for case in simulated(rng))


def public(question, values, sources, rng):
    m = sources.max() + 1

    def case(values, bad, sources=sources, weight=1):
        arrays = (values[:, :-1], values[:, -1]) if question == "Line" else (values,)
        return Case(MODELS[question], arrays, sources, bad, weight)

    yield case(
        values,
        np.zeros(m, bool),
        weight={"Mean of one column": 0.6, "Distribution": 2, "Mean of two to four": 2.5}.get(question, 1.6),
    )
    if question == "Distribution":
        bad, changed = chosen(m, rng), values.copy()
        changed[bad[sources] & (rng.random(len(values)) < rng.uniform(0.6, 1))] = rng.choice(
            np.unique(values.astype(object))
        )
        yield case(changed, bad, weight=0.2)
        return
    for _ in range(4 if question == "Mean of one column" else 2 if question.startswith("Mean") else 1):
        yield case(
            *shifted(values, sources, rng, -1 if question == "Line" else None),
            weight=1 if question in ("Mean of one column", "Line") else 0.5,
        )
    if question == "Mean of two to four":  # and with each row as a source
        rows = values[rng.permutation(len(values))[: rng.choice([50, 200, 1000])]]
        yield case(rows, np.zeros(len(rows), bool), None, 2)
        yield case(*shifted(rows, np.arange(len(rows)), rng), None, 0.5)


def chosen(m, rng):
    return rng.permutation(m) < max(round(rng.choice([0, 0.1, 0.2, 0.2, 0.35, 0.35]) * m), 1)


def shifted(values, sources, rng, column=None):
    """A bloc, or sources scattered to both sides, some standard deviations of the sources' means away."""
    m, values = sources.max() + 1, values.astype(float)
    bad, column = chosen(m, rng), rng.integers(values.shape[1]) if column is None else column
    distance = rng.choice([5, 5, 8]) * rng.choice([-1, 1])
    if rng.random() < 0.25:
        distance = rng.uniform(4, 10, m) * rng.choice([-1, 1], m if rng.random() < 0.2 else 1)
    if rng.random() < 0.1 and values[:, column].min() > 0:  # another unit
        values[bad[sources], column] *= rng.choice([30, 1000])
        return values, bad
    values[:, column] += (bad * distance * pd.Series(values[:, column]).groupby(sources).mean().std())[
        sources
    ]
    return values, bad


def simulated(rng):
    """Public tables hardly ever have identical sources, very few sources, or many columns."""

    def draw(*options):
        return options[rng.integers(len(options))]

    def of_levels(levels, noise, bad, weight=1):
        sources = np.repeat(np.arange(len(levels)), 20)
        values = levels[sources] + noise * 20**0.5 * rng.normal(size=len(sources))
        return Case(tamis.RobustMean, (values[:, None],), sources, bad, weight)

    def of_tilts(tilts, k, bad, weight, n=1000):
        table = rng.multinomial(
            n, (1 + np.clip(tilts / n**0.5, -0.9, 0.9)[:, None] * (-1) ** np.arange(k)) / k
        )
        return of_table(table, bad, weight)

    def of_table(table, bad, weight=1):
        sources, values = np.indices(table.shape).reshape(2, -1)
        return Case(
            partial(tamis.RobustDistribution, ordered=False),
            (values,),
            sources,
            bad,
            weight,
            {"counts": table.ravel()},
        )

    def of(estimator, data, weight=1):
        arrays = (data.X,) if data.y is None else (data.X, data.y)
        counts = {} if data.counts is None else {"counts": data.counts}
        return Case(estimator, arrays, data.sources, data.bad, weight, counts)

    m = draw(6, 8, 12, 20, 50)
    bad, law = chosen(m, rng), draw(rng.normal, rng.normal, rng.lognormal, rng.random, rng.exponential)
    yield of_levels(rng.uniform(4, 7) * bad, 1, bad, 14)
    yield of_levels(rng.normal(size=m) + rng.uniform(7, 15) * bad, 0.2, bad, 3)
    yield of_levels(law(size=m), draw(0.05, 0.3, 1), np.zeros(m, bool))
    yield of_levels(rng.lognormal(0, draw(0.5, 1), m), 0.1, np.zeros(m, bool), 2)
    bad = chosen(draw(30, 300), rng)
    yield of_levels(
        rng.normal(size=len(bad)) + bad * draw(15, 100) * draw(rng.random, rng.exponential)(size=len(bad)),
        draw(0.2, 3),
        bad,
    )
    attack = {"bad_share": draw(0.1, 0.2, 0.3, 0.4), "random_state": rng}
    shape = {"n_sources": draw(100, 300, 1000), "truth": draw(2, 5, 20, 50), "n_rows": draw(20, 200)}
    kind = draw({}, {}, {"n_blocs": 3}, {"attack": "smear"}, {"attack": "promote"}, {"attack": "copies"})
    yield of(
        tamis.RobustDistribution,
        simulate.categories(**shape, **attack, **kind, strength=rng.uniform(2, 4.5)),
        9,
    )
    yield of(
        tamis.RobustDistribution,
        simulate.categories(**shape, variation=draw(0.3, 1, 2), random_state=rng),
        0.5,
    )
    # A bloc that hides among sources that differ must not cost the far side its trust.
    own = rng.dirichlet(np.full(draw(3, 5, 12), draw(3, 10)), draw(300, 1500))
    hidden, push = rng.random(len(own)) < 0.3, rng.uniform(0.05, 0.2)
    own[hidden] = (1 - push) / own.shape[1] + push * np.eye(own.shape[1])[0]
    yield of_table(
        rng.multinomial(rng.geometric(1 / draw(20, 80), len(own)), own), np.zeros(len(own), bool), 0.5
    )
    bad = rng.random(draw(40, 300)) < 0.3
    yield of_levels(rng.uniform(3, 5) * bad, 1, bad, 4)
    # Sources that differ along one direction alone: a smear of bad ones, and then honest ones.
    m, k = draw(300, 1000), draw(10, 40)
    bad = rng.random(m) < attack["bad_share"]
    yield of_tilts(draw(5, 10) * draw(rng.random, rng.exponential)(size=m) * 2 * bad, k, bad, 6)
    yield of_tilts(
        draw(1, 2, 4) * draw(rng.normal, rng.random, rng.gumbel)(size=m), k, np.zeros(m, bool), 0.5
    )
    shape = {"n_sources": draw(100, 500, 2000), "n_features": draw(3, 3, 10, 30)}
    kind = {"attack": draw("shift", "shift", "tight", "blocs", "both sides"), "stretch": draw(1, 10)}
    yield of(tamis.RobustMean, simulate.vectors(**shape, **attack, **kind, strength=rng.uniform(3, 8)), 2)
    tails = draw("normal", "student", "lognormal")
    yield of(tamis.RobustMean, simulate.vectors(**shape, tails=tails, random_state=rng))
    shape = {"n_sources": draw(50, 200, 600), "n_features": draw(1, 3, 10), "tail": draw(None, 3)}
    yield of(tamis.RobustRegressor, simulate.lines(**shape, **attack, strength=rng.uniform(2, 5)), 2)
    shape = {"n_sources": draw(40, 100), "n_rows": draw(30, 200), "variation": draw(0, 0, 1)}
    kind = {"attack": draw("shift", "spike", "stretch", "tail"), "strength": rng.uniform(4, 14)}
    yield of(tamis.RobustDensity, simulate.numbers(**shape, **attack, **kind))
    data = simulate.numbers(draw(40, 200), n_rows=draw(10, 100), variation=draw(0, 3), random_state=rng)
    bad = rng.permutation(len(data.bad)) < attack["bad_share"] * len(data.bad)
    faulty = bad[data.sources] & (rng.random(len(data.X)) < draw(1, 1, 0.1))
    yield Case(
        tamis.RobustDensity,
        (np.where(faulty, 0.7 if faulty.mean() > bad.mean() / 2 else 999, data.X),),
        data.sources,
        bad,
    )
    kind = {"attack": draw("level", "gross"), "strength": rng.uniform(3, 8)}
    yield of(tamis.RobustRegressor, simulate.lines(draw(30, 200), **attack, **kind))
    # Honest rates of a rare event, or habits.
    m, n, shape = draw(100, 500, 2000), draw(8, 50), draw((2, 200), (1, 20), (0.3, 0.8))
    events = rng.binomial(n, rng.beta(*shape, m))
    yield of_table(np.column_stack([events, n - events]), np.zeros(m, bool), 0.4)
