"""The model's prior. `python -m benchmarks.prior` fits these numbers and writes them here."""

# The log prior of a candidate fit is the sum of these weights times its terms: see `model.Candidates`.
PLAUSIBILITY = {
    "homogeneous": 3.0,
    "skewed": -4.0,
    "skewed, if regular": -2.0,
    "skew": -0.5,
    "heavy tails": -4.0,
    "cluster": -3.0,
    "outliers": -2.0,
    "pursued": -0.7,
}

# The log odds that sources outside the majority are bad, in the same way.
BADNESS = {
    "outlier": -3.0,
    "member": -4.0,
    "cluster": -9.0,
    "separation": 4.5,
    "heterogeneity": -3.0,
    "regularity": 6.0,
    "searched": -5.0,
    "tightness": -3.0,
    "among": -4.0,
    "one-sided": -4.0,
    "gap": 8.0,
    "clarity": 0.5,
}

# No real law is exactly one of the candidates, so all the sources together count for at most this many.
ENOUGH_SOURCES = 2000.0
