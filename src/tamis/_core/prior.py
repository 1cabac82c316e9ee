"""The model's prior. `python -m benchmarks.prior` fits these numbers and writes them here."""

# The log prior of a candidate fit is the sum of these weights times its terms: see `model.Candidates`.
PLAUSIBILITY = {
    "homogeneous": 4.4,
    "skewed": -6.3,
    "heavy tails": -4.9,
    "cluster": -6.3,
    "outliers": -3.1,
}

# The log odds that sources outside the majority are bad, in the same way.
BADNESS = {
    "outlier": -3.4,
    "member": -7.4,
    "cluster": -12.2,
    "distance": 4.0,
    "heterogeneity": -3.3,
    "regularity": 2.7,
    "searched": -6.7,
    "among": -8.5,
    "valley": -3.6,
    "share": -13.9,
    "rough": -3.5,
    "gap": 9.0,
}

# No real law is exactly one of the candidates, so all the sources together count for at most this many.
ENOUGH_SOURCES = 2000.0
