"""The model's prior. `python -m benchmarks.prior` fits the two tables of weights and writes them here."""

from typing import Any

# The log prior of a fit is the sum of these weights times its terms: see `mixture.Candidates`.
PLAUSIBILITY = {
    "homogeneous": 3.6,
    "skewed": -5.2,
    "heavy tails": -4.1,
    "cluster": -5.5,
    "outliers": -2.1,
}

# The log odds that sources outside the majority are bad, in the same way: see `separation`.
BADNESS = {
    "outlier": -2.7,
    "member": -6.4,
    "cluster": -12.6,
    "distance": 4.0,
    "heterogeneity": -4.1,
    "regularity": 1.1,
    "searched": -12.6,
    "among": -8.5,
    "valley": -0.2,
    "share": -9.8,
    "rough": -2.3,
    "gap": 11.0,
}

OUTLIERS = 0.2  # their expected number, before any is seen
HOLE = 3.5  # honest deviations within which there are no outliers; else they would nibble at every tail
ENOUGH_SOURCES = 2000  # no real table follows any candidate exactly, so none counts for more than so many


def weigh(weights: dict[str, float], terms: dict[str, Any]) -> Any:
    return sum(weights[name] * term for name, term in terms.items())


def tempering(n_sources: float) -> float:
    """The factor on the log-likelihood of so many sources."""
    return 1 / (1 + n_sources / ENOUGH_SOURCES)
