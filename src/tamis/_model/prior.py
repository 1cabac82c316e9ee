"""The model's prior. `python -m benchmarks.prior` fits the three tables of weights and writes them here."""

from typing import Any

# The log prior of a fit is the sum of these weights times its terms: see `terms.plausibility`.
PLAUSIBILITY = {
    "homogeneous": 3.4,
    "heavy tails": -6.0,
    "skewed": -6.8,
    "skewed alone": -1.1,
    "cluster": -2.6,
    "both sides": -6.0,
    "cluster among many": -1.6,
    "cluster alone": 1.2,
    "cluster's overlap": -4.3,
    "cluster's width": -0.7,
    "outliers": -4.1,
}

# The log odds that sources outside the majority are bad, in the same way: see `terms.Separation`.
BADNESS = {
    "cluster": -7.1,
    "gap": 12.6,
    "share": -6.6,
    "noise": -3.6,
    "outlier": 0.0,
    "member": -11.9,
    "distance": 3.0,
    "heterogeneity": -2.9,
    "few": -8.2,
    "among": -8.8,
    "searched": -8.8,
    "pursued": -0.8,
    "regularity": 3.4,
    "regular search": 1.1,
}

# The log prior of each honest shape in a p-value: see `predictive.Tails`. It is kinder to long tails than the
# one above, since a false flag costs more than a little lost weight.
TAILS = {
    "homogeneous": 4.2,
    "heavy tails": -0.9,
    "skewed": -3.0,
    "skew": -1.3,
}

OUTLIERS = 0.2  # their expected number, before any is seen
HOLE = 3.5  # honest deviations within which there are no outliers; else they would nibble at every tail
ENOUGH_SOURCES = 2000  # no real table follows any candidate exactly, so none counts for more than so many


def weigh(weights: dict[str, float], terms: dict[str, Any]) -> Any:
    return sum(weights[name] * term for name, term in terms.items())


def tempering(n_sources: float) -> float:
    """The factor on the log-likelihood of so many sources."""
    return 1 / (1 + n_sources / ENOUGH_SOURCES)
