"""The model's prior. `python -m benchmarks.prior` fits these numbers and writes them here."""

# The log prior of a candidate fit is the sum of these weights times its terms: see `model.Candidates`.
PLAUSIBILITY = {
    "homogeneous": 3.6,
    "skewed": -5.2,
    "heavy tails": -4.1,
    "cluster": -5.5,
    "outliers": -2.1,
}

# The log odds that sources outside the majority are bad, in the same way.
BADNESS = {
    "outlier": -2.7,
    "member": -6.4,
    "cluster": -12.6,
    "distance": 4.0,
    "heterogeneity": -4.1,
    "regularity": 1.1,
    "searched": -12.6,
    "among": -8.5,
    "valley": -0.2,
    "share": -9.8,
    "rough": -2.3,
    "gap": 11.0,
}

# No real law is exactly one of the candidates, so all the sources together count for at most this many.
ENOUGH_SOURCES = 2000.0
