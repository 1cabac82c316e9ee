"""The model's prior. `python -m benchmarks.prior` fits these numbers and writes them here."""

# The log prior of a candidate fit is the sum of these weights times its terms: see `model.Candidates`.
PLAUSIBILITY = {
    "homogeneous": 2.9,
    "skewed": -4.8,
    "heavy tails": -5.1,
    "cluster": -4.9,
    "outliers": -1.6,
}

# The log odds that sources outside the majority are bad, in the same way.
BADNESS = {
    "outlier": -1.8,
    "member": -6.4,
    "cluster": -1.1,
    "distance": 5.1,
    "heterogeneity": -5.0,
    "regularity": 1.5,
    "searched": -6.6,
    "tightness": -2.1,
    "among": -8.0,
    "one-sided": -1.7,
    "valley": -2.2,
    "share": -11.1,
    "rough": -4.0,
    "gap": 7.5,
}

# No real law is exactly one of the candidates, so all the sources together count for at most this many.
ENOUGH_SOURCES = 2000.0
