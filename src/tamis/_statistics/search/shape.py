"""How far columns are from normal, which says where to look and what to expect of honest sources."""

import numpy as np

from tamis._model.arrays import Floats, Ints, ratio

MOST_COLUMNS = 4  # tried one by one in a round; others come up as these are cleared
SHAPELESS = 20  # points; fewer would look regular whatever they were drawn from
SLIGHT = 0.15  # a squared skewness that is hard to see in a histogram


def moments(columns: Floats, trust: Floats) -> tuple[Floats, Floats]:
    """Each column's skewness and excess kurtosis among the trusted."""
    weights = trust / trust.sum()
    gaps = columns - weights @ columns
    squares = gaps * gaps
    variances = weights @ squares
    third, fourth = weights @ (squares * gaps), weights @ (squares * squares)
    return ratio(third, variances**1.5), ratio(fourth, variances**2) - 3


def least_normal(columns: Floats, trust: Floats) -> Ints:
    """The few columns with the largest Jarque-Bera statistic."""
    if columns.shape[1] <= MOST_COLUMNS:
        return np.arange(columns.shape[1])
    skewness, kurtosis = moments(columns, trust)
    return np.argsort(-(skewness**2 + kurtosis**2 / 4) * (kurtosis > -3), kind="stable")[:MOST_COLUMNS]


def regularity(columns: Floats, trust: Floats) -> float:
    """From 0 to 1, how far all columns but the oddest are symmetric and have one peak."""
    skewness, kurtosis = moments(columns, trust)
    oddness = np.sort(skewness**2 + np.minimum(kurtosis, 0) ** 2 / 2)[:-1]
    known = len(oddness) / (len(oddness) + 0.5) / (1 + (SHAPELESS / trust.sum()) ** 2)
    return float(known * np.exp(-max(oddness.mean() - 12 / trust.sum(), 0) / SLIGHT))
