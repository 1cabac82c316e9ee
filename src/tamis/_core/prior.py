"""The model's prior. `python -m benchmarks.prior` fits these numbers and writes them here."""

# The log prior of a candidate fit is the sum of these weights times its terms: see `model.Candidates`.
PLAUSIBILITY = {
    "homogeneous": 0.0,
    "homogeneous, if regular": 6.0,
    "skewed": -1.5,
    "skewed, if regular": -4.0,
    "skewed, if sampling dominates": -2.0,
    "skew": -0.5,
    "heavy tails": -2.0,
    "cluster": -2.0,
    "outliers": -1.0,
    "pursued": -0.3,
}

# The log odds that sources outside the majority are bad, in the same way.
BADNESS = {
    "outlier": -6.0,
    "cluster": -8.0,
    "separation": 6.0,
    "heterogeneity": -3.0,
    "regularity": 4.0,
    "searched": -0.5,
    "clarity": 3.0,
    "share": 0.0,
}

# No real law is exactly one of the candidates, so all the sources together count for at most this many.
ENOUGH_SOURCES = 2000.0
