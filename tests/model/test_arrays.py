import numpy as np
import pytest

from tamis._model.arrays import quantiles


@pytest.mark.parametrize("n_levels", [1, 2, 7, 10**6])
@pytest.mark.parametrize("levels", [[0.5], [0.25, 0.75], [0.001]])
def test_quantiles_of_many_values_are_numpys(n_levels, levels):
    rng = np.random.default_rng(0)
    values, weights = 1.0 * rng.integers(n_levels, size=50_000), rng.random(50_000)
    expected = np.quantile(values, levels, weights=weights, method="inverted_cdf")
    assert quantiles(values, weights, levels).tolist() == expected.tolist()
