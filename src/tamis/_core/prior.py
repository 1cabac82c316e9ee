"""The model's prior. `python -m benchmarks.prior` fits these numbers and writes them here."""

# The log prior of a candidate fit is the sum of these weights times its terms: see `model.Candidates`.
PLAUSIBILITY = {
    "homogeneous": 2.9,
    "skewed": -4.7,
    "skewed, if regular": 0.0,
    "skew": -0.4,
    "heavy tails": -5.3,
    "cluster": -5.0,
    "outliers": -1.6,
    "pursued": -0.7,
}

# The log odds that sources outside the majority are bad, in the same way.
BADNESS = {
    "outlier": -2.6,
    "member": -7.2,
    "cluster": -2.3,
    "separation": 4.9,
    "heterogeneity": -3.8,
    "regularity": 3.3,
    "searched": -6.4,
    "tightness": -2.5,
    "among": -6.9,
    "one-sided": -4.6,
    "valley": -1.1,
    "share": -10.6,
    "gap": 7.7,
}

# No real law is exactly one of the candidates, so all the sources together count for at most this many.
ENOUGH_SOURCES = 2000.0
