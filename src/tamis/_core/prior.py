"""The model's prior. `python -m benchmarks.prior` fits these numbers and writes them here."""

# The log prior of a candidate fit is the sum of these weights times its terms: see `model.Candidates`.
PLAUSIBILITY = {
    "homogeneous": 2.2,
    "homogeneous, if regular": -1.5,
    "skewed": -6.4,
    "skewed, if regular": -0.1,
    "skewed, if sampling dominates": -0.4,
    "skew": -0.2,
    "heavy tails": -4.7,
    "cluster": -3.0,
    "outliers": -3.9,
    "pursued": -0.7,
}

# The log odds that sources outside the majority are bad, in the same way.
BADNESS = {
    "outlier": -0.5,
    "cluster": -10.1,
    "separation": 3.0,
    "heterogeneity": -3.5,
    "regularity": 6.5,
    "searched": -5.7,
    "tightness": -3.3,
    "among": -5.4,
    "one-sided": -5.4,
    "gap": 8.1,
    "clarity": 0.3,
}

# No real law is exactly one of the candidates, so all the sources together count for at most this many.
ENOUGH_SOURCES = 2000.0
