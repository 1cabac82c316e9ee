"""The model's prior. `python -m benchmarks.prior` fits these numbers and writes them here."""

# The log prior of a candidate fit is the sum of these weights times its terms: see `model.Candidates`.
PLAUSIBILITY = {
    "homogeneous": 4.0,
    "homogeneous, if regular": 3.0,
    "skewed": -3.0,
    "skewed, if regular": -3.0,
    "skewed, if sampling dominates": -1.0,
    "skew": -1.0,
    "heavy tails": -4.0,
    "cluster": -2.0,
    "outliers": -1.0,
    "pursued": -0.7,
}

# The log odds that sources outside the majority are bad, in the same way.
BADNESS = {
    "outlier": -2.0,
    "cluster": -15.0,
    "separation": 3.0,
    "heterogeneity": -1.0,
    "regularity": 9.0,
    "searched": -3.0,
    "tightness": -1.0,
    "among": -2.0,
    "one-sided": -2.0,
    "gap": 5.0,
    "clarity": 2.0,
}

# No real law is exactly one of the candidates, so all the sources together count for at most this many.
ENOUGH_SOURCES = 2000.0
