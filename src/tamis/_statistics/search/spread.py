"""Mean squares, on a scale where they are close to normal."""

from typing import Any

import numpy as np

from tamis._model.arrays import Floats, ratio
from tamis._model.statistic import Describe, Statistic

# Mean squares within about a quarter of each other are alike, however many rows show the gap.
ALIKE = 0.25


def spread_statistic(
    label: str, describe: Describe, ratios: Floats, rows: Floats, **traits: Any
) -> Statistic:
    """For mean squares of so many rows, over the usual one. Only large ones count against a source."""
    deviation, variance = cube_roots(ratios, rows)
    error = np.where(rows > 0, np.sqrt(variance + ALIKE**2), np.inf)
    return Statistic(label, deviation, error, describe, rough=True, one_sided=True, **traits)


def cube_roots(ratios: Floats, rows: Floats) -> tuple[Floats, Floats]:
    """Deviations that are close to normal (Wilson and Hilferty), and their sampling variances."""
    variance = ratio(2.0, rows)
    return 3 * (np.cbrt(ratios) - 1) + np.minimum(variance, 2) / 3, variance
