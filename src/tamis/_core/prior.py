"""The model's prior. `python -m benchmarks.prior` fits these numbers and writes them here."""

# The log prior of a candidate fit is the sum of these weights times its terms: see `model.Candidates`.
PLAUSIBILITY = {
    "homogeneous": -1.9,
    "homogeneous, if regular": 5.1,
    "skewed": -6.1,
    "skewed, if regular": -2.6,
    "skewed, if sampling dominates": -2.8,
    "skew": 0.2,
    "heavy tails": -4.7,
    "cluster": -3.2,
    "outliers": -5.5,
    "pursued": -1.5,
}

# The log odds that sources outside the majority are bad, in the same way.
BADNESS = {
    "outlier": -4.1,
    "cluster": -12.3,
    "separation": 5.7,
    "heterogeneity": -2.6,
    "regularity": 10.0,
    "searched": -3.7,
    "tightness": -3.4,
    "clarity": 9.0,
    "share": -6.0,
}

# No real law is exactly one of the candidates, so all the sources together count for at most this many.
ENOUGH_SOURCES = 2000.0
