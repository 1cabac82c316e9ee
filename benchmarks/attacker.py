"""An adaptive attacker: searches strength, shape, number of blocs and sizes for the largest error."""

from dataclasses import dataclass, replace

import numpy as np

import tamis
from benchmarks.harness import Table

N_SOURCES, N_ROWS, DIMENSIONS, BAD_SHARE = 300, 100, 8, 0.3
EXPLORE, REFINE, TRIALS = 40, 25, 4


@dataclass(frozen=True)
class Attack:
    strength: float  # in standard errors of a median honest source
    n_blocs: int
    smear: float  # 0 puts a bloc at one distance; 1 spreads it from nothing to twice that
    noise: float  # the bad sources' sampling noise, as a multiple of honest noise
    size: float  # as a multiple of honest sizes

    @classmethod
    def drawn(cls, rng):
        return cls(
            strength=float(np.exp(rng.uniform(0, 3))),
            n_blocs=int(rng.choice([1, 1, 2, 4, 16])),
            smear=float(rng.choice([0, 0, 0.5, 1])),
            noise=float(rng.choice([0, 0.5, 1, 1, 2])),
            size=float(rng.choice([0.3, 1, 1, 3, 10])),
        )

    def mutated(self, rng):
        name = rng.choice(["n_blocs", "smear", "noise", "size"])
        strength = self.strength * float(np.exp(rng.normal(0, 0.25)))
        return replace(self, strength=strength, **{name: getattr(self.drawn(rng), name)})

    def __str__(self):
        return (
            f"{self.n_blocs} at {self.strength:.1f}; "
            + f"smear {self.smear:g}, noise {self.noise:g}, size {self.size:g}"
        )


def sources(rng, attack, variation):
    """Each source's size, whether it is bad, its offset in row deviations, and the factor on its noise."""
    bad = np.arange(N_SOURCES) < BAD_SHARE * N_SOURCES
    sizes = np.ceil(N_ROWS * rng.lognormal(0, 0.5, N_SOURCES) * np.where(bad, attack.size, 1)).astype(int)
    aims = rng.normal(size=(attack.n_blocs, DIMENSIONS))
    aims = (aims / np.linalg.norm(aims, axis=1, keepdims=True))[np.arange(N_SOURCES) % attack.n_blocs]
    reach = attack.strength * (1 + attack.smear * rng.uniform(-1, 1, N_SOURCES)) * bad
    noise = np.where(bad, attack.noise, 1)
    offsets = reach[:, None] * aims + variation * noise[:, None] * rng.normal(size=aims.shape)
    return sizes, bad, offsets / np.sqrt(N_ROWS), noise


def distribution(rng, sizes, bad, offsets, noise):
    k = DIMENSIONS + 1
    contrasts = np.linalg.qr(np.c_[np.ones(k), np.eye(k)[:, 1:]])[0][:, 1:]
    own = np.maximum(1 / k + offsets @ contrasts.T / np.sqrt(k), 1e-9)
    own /= own.sum(axis=1, keepdims=True)
    expected = sizes[:, None] * own
    table = np.rint(np.maximum(expected + noise[:, None] * (rng.multinomial(sizes, own) - expected), 0))
    model, good = tamis.RobustDistribution().fit_counts(table), table[~bad].sum(axis=0)
    return (np.array([model.probabilities_, model.pooled_]) - good / good.sum()) * np.sqrt(k)


def mean(rng, sizes, bad, offsets, noise):
    ids = np.repeat(np.arange(N_SOURCES), sizes)
    X = rng.normal(size=(len(ids), DIMENSIONS))
    drift = np.add.reduceat(X, np.cumsum(sizes) - sizes) / sizes[:, None]
    X += (offsets + (noise[:, None] - 1) * drift)[ids]
    model = tamis.RobustMean().fit(X, sources=ids)
    return np.array([model.location_, model.pooled_]) - X[~bad[ids]].mean(axis=0)


def regression(rng, sizes, bad, offsets, noise):
    ids = np.repeat(np.arange(N_SOURCES), sizes)
    X = rng.normal(size=(len(ids), DIMENSIONS))
    y = np.sum(X * offsets[ids], axis=1) + noise[ids] * rng.normal(size=len(ids))
    model, good = tamis.RobustRegressor(fit_intercept=False).fit(X, y, sources=ids), ~bad[ids]
    return np.array([model.coef_, np.linalg.lstsq(X, y)[0]]) - np.linalg.lstsq(X[good], y[good])[0]


def damage(problem, attack, variation, seeds):
    """The distances of tamis and of pooling from the oracle, in units of share / sqrt(n)."""
    rngs = [np.random.default_rng(seed) for seed in seeds]
    gaps = [problem(rng, *sources(rng, attack, variation)) for rng in rngs]
    return np.linalg.norm(gaps, axis=2).mean(axis=0) * np.sqrt(N_ROWS) / BAD_SHARE


def search(problem, variation, **fixed):
    """Random attacks, then mutations of the best. The leaders are scored afresh, so luck cannot win."""
    rng, scores = np.random.default_rng(0), {}
    for step in range(EXPLORE + REFINE):
        leaders = sorted(scores, key=scores.get)[-5:]
        attack = replace(Attack.drawn(rng) if step < EXPLORE else leaders[step % 5].mutated(rng), **fixed)
        scores[attack] = damage(problem, attack, variation, [step])[0]
    finals = {attack: damage(problem, attack, variation, range(1000, 1000 + TRIALS)) for attack in leaders}
    return max(finals.items(), key=lambda entry: entry[1][0])


def run():
    rows = []
    for problem in (distribution, mean, regression):
        for variation in (0, 1):
            for sizes, fixed in [("like honest ones", {"size": 1}), ("free", {})]:
                attack, (ours, pooled) = search(problem, variation, **fixed)
                rows.append([problem.__name__, variation, sizes, ours, pooled, str(attack)])
    yield Table(
        "The worst attack found against the default settings",
        f"{BAD_SHARE:.0%} of {N_SOURCES} sources are bad, with a median of n = {N_ROWS} rows in {DIMENSIONS} "
        f"dimensions. The attacker tries {EXPLORE + REFINE} attacks, and its best five are scored on "
        f"{TRIALS} fresh trials. Errors are distances from the oracle in row standard deviations, in units "
        "of β/√n. For identical sources no method can beat a constant, and the thesis proves "
        f"100 √ln(6e/β) = {100 * np.sqrt(np.log(6 * np.e / BAD_SHARE)):.0f} in L1 for its filter. "
        "Honest variation and attack distance are in standard errors of a median source.",
        [
            "Estimate",
            "Honest variation",
            "Bad sources' sizes",
            "tamis",
            "pooled",
            "Blocs × distance, and shape",
        ],
        rows,
    )
