"""The model's prior. `python -m benchmarks.prior` fits these numbers and writes them here."""

# The log prior of a candidate fit is the sum of these weights times its terms: see `model.Candidates`.
PLAUSIBILITY = {
    "homogeneous": 3.9,
    "skewed": -6.3,
    "heavy tails": -4.5,
    "cluster": -5.9,
    "outliers": -2.2,
}

# The log odds that sources outside the majority are bad, in the same way.
BADNESS = {
    "outlier": -1.0,
    "member": -8.2,
    "cluster": -1.8,
    "distance": 4.0,
    "heterogeneity": -3.4,
    "regularity": 0.3,
    "searched": -6.0,
    "among": -8.7,
    "one-sided": -2.4,
    "valley": -1.8,
    "share": -14.1,
    "rough": -4.9,
    "size": 0.9,
    "gap": 8.2,
}

# No real law is exactly one of the candidates, so all the sources together count for at most this many.
ENOUGH_SOURCES = 2000.0
