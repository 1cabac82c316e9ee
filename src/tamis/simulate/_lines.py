"""Sources that report features and a target."""

from collections.abc import Callable

import numpy as np

from tamis._core.arrays import Floats, Ints
from tamis.simulate._sources import Seed, Simulation, choose, draw_sources

LEVERAGE = 10  # standard deviations by which that attack moves its inputs

# Edits a bloc's inputs and noise, given the change of line and each row's source.
Forgery = Callable[[np.random.Generator, Floats, Floats, Floats, Ints], tuple[Floats, Floats]]


def lines(
    n_sources: int = 200,
    *,
    n_features: int = 3,
    n_rows: int = 20,
    size_spread: float = 0.5,
    variation: float = 0.0,
    noise_spread: float = 0.0,
    tail: float | None = None,
    bad_share: float = 0.0,
    attack: str = "line",
    strength: float = 5.0,
    n_blocs: int = 1,
    bad_size: float = 1.0,
    random_state: Seed = 0,
) -> Simulation:
    """Standard normal features, and noise of variance 1. ``truth`` is the coefficients, then the intercept.

    Parameters
    ----------
    n_rows, size_spread : the median and the log standard deviation of the sources' sizes.
    variation : how much honest sources' coefficients differ, in standard errors of a median source.
    noise_spread : the log standard deviation of the sources' noise levels.
    tail : degrees of freedom, above 2, for Student t noise; normal noise if None.
    attack : ``"line"`` follows another line; ``"level"`` shifts the target; ``"leverage"`` follows another
        line with far-out inputs, and ``"noise-free"`` without noise; ``"gross"`` adds wild values;
        ``"careless"`` gives each bad source a line of its own.
    strength : the bad sources' distance from the true line, in standard errors of a median source.
    n_blocs : how many groups attack, each in its own direction.
    bad_size : the bad sources' size, as a multiple of the honest ones'.
    """
    rng, forge = np.random.default_rng(random_state), choose(attack, _ATTACKS)
    truth = rng.normal(size=n_features + 1)
    sizes, bad = draw_sources(rng, n_sources, n_rows, size_spread, bad_share)
    sizes[bad] = np.maximum(1, bad_size * sizes[bad])
    sources = np.repeat(np.arange(n_sources), sizes)
    X, n = rng.normal(size=(len(sources), n_features)), len(sources)
    noise = rng.normal(size=n) if tail is None else rng.standard_t(tail, n) * np.sqrt(1 - 2 / tail)
    noise *= rng.lognormal(0, noise_spread, n_sources)[sources]
    for bloc in np.array_split(np.flatnonzero(bad), n_blocs):
        rows, change = np.isin(sources, bloc), strength / np.sqrt(n_rows) * _units(rng, 1, n_features)[0]
        X[rows], noise[rows] = forge(rng, X[rows], noise[rows], change, sources[rows])
    own = truth + rng.normal(0, variation / np.sqrt(n_rows), (n_sources, n_features + 1))
    y = np.einsum("ij,ij->i", X, own[sources, :-1]) + own[sources, -1] + noise
    return Simulation(X, sources, bad, truth, y=y)


def _units(rng: np.random.Generator, count: int, size: int) -> Floats:
    vectors = rng.normal(size=(count, size))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _leverage(
    rng: np.random.Generator, X: Floats, noise: Floats, change: Floats, sources: Ints
) -> tuple[Floats, Floats]:
    X = X + np.outer(rng.choice([-LEVERAGE, LEVERAGE], len(X)), change / (np.linalg.norm(change) or 1))
    return X, noise + X @ change


def _careless(
    rng: np.random.Generator, X: Floats, noise: Floats, change: Floats, sources: Ints
) -> tuple[Floats, Floats]:
    own = np.linalg.norm(change) * _units(rng, sources.max(initial=0) + 1, len(change))
    return X, noise + np.einsum("ij,ij->i", X, own[sources])


_ATTACKS: dict[str, Forgery] = {
    "line": lambda rng, X, noise, change, sources: (X, noise + X @ change),
    "level": lambda rng, X, noise, change, sources: (X, noise + np.linalg.norm(change)),
    "leverage": _leverage,
    "noise-free": lambda rng, X, noise, change, sources: (X, X @ change),
    "gross": lambda rng, X, noise, change, sources: (
        X,
        noise + np.linalg.norm(change) * rng.lognormal(0, 2, len(X)),
    ),
    "careless": _careless,
}
