"""The model's prior. `python -m benchmarks.prior` fits these numbers and writes them here."""

# The log prior of a candidate fit is the sum of these weights times its terms: see `model.Candidates`.
PLAUSIBILITY = {
    "homogeneous": 3.1,
    "skewed": -5.8,
    "skewed, if regular": 0.0,
    "skew": -1.2,
    "heavy tails": -5.5,
    "cluster": -4.8,
    "outliers": -2.9,
    "pursued": -0.9,
}

# The log odds that sources outside the majority are bad, in the same way.
BADNESS = {
    "outlier": -3.3,
    "member": -9.2,
    "cluster": -6.3,
    "separation": 5.8,
    "heterogeneity": -4.8,
    "regularity": 4.1,
    "searched": -8.0,
    "tightness": -3.2,
    "among": -6.9,
    "one-sided": -5.4,
    "gap": 7.4,
    "clarity": 1.3,
}

# No real law is exactly one of the candidates, so all the sources together count for at most this many.
ENOUGH_SOURCES = 2000.0
