"""The model's prior. `python -m benchmarks.prior` fits these numbers and writes them here."""

# The log prior of a candidate fit is the sum of these weights times its terms: see `model.Candidates`.
PLAUSIBILITY = {
    "homogeneous": 4.4,
    "skewed": -6.8,
    "heavy tails": -5.1,
    "cluster": -6.7,
    "outliers": -2.9,
}

# The log odds that sources outside the majority are bad, in the same way.
BADNESS = {
    "outlier": -3.6,
    "member": -8.1,
    "cluster": -12.6,
    "distance": 4.0,
    "heterogeneity": -3.6,
    "regularity": 2.2,
    "searched": -5.1,
    "among": -6.9,
    "valley": -3.7,
    "share": -15.1,
    "rough": -5.7,
    "gap": 9.6,
}

# No real law is exactly one of the candidates, so all the sources together count for at most this many.
ENOUGH_SOURCES = 2000.0
