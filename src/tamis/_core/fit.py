"""An estimate with its audit, and how far it could be off."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from tamis._core.arrays import Floats
from tamis._core.audit import Audit
from tamis._core.errors import InputError

MOST_UNCERTAIN = 0.8  # bounds the widening for uncertain trust, whose expansion fails as it nears 1


@dataclass(frozen=True)
class Fit:
    """``estimate`` is, to first order, the weighted mean of each source's ``estimate + influence``."""

    estimate: Floats
    pooled: Floats  # the same from every row
    audit: Audit
    influence: Any  # sources by entries of the estimate; ignored where a source has no weight

    def confidence_interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Low and high ends for each entry, with sources, not rows, as the independent units."""
        reach = self.critical_value(level)
        half = np.full(self.estimate.shape, np.inf) if np.isinf(reach) else reach * self.standard_error()
        return self.estimate - half, self.estimate + half

    def hidden_bias(self, share: float) -> Any:
        """For each entry, how far this share of undetected bad sources could have moved it."""
        columns = self._weighed_influence().T
        shifts = [max(self.worst_shift(sign * column, share)[0] for sign in (1, -1)) for column in columns]
        return np.reshape(shifts, self.estimate.shape)

    def standard_error(self) -> Floats:
        """The sandwich formula over sources, widened for the trust that the filter was unsure of.

        Partial trust moves with the estimate, so errors feed back. The widening is Louis's fraction of
        missing information.
        """
        weight, trust = self.audit.weight, self.audit.trust
        whole = self.mean_square(weight)
        unsure = self.mean_square(weight * (1 - trust)) / np.where(whole > 0, whole, 1)
        variance = self.mean_square(weight**2 / np.maximum(1 - weight, 1e-12))
        error = self._unit() * np.sqrt(variance) / (1 - np.minimum(unsure, MOST_UNCERTAIN))
        return error.reshape(self.estimate.shape)

    def critical_value(self, level: float) -> float:
        """Student's quantile for the effective number of sources; infinite with a single source."""
        if not 0 < level < 1:
            raise InputError(f"The level must lie between 0 and 1, such as 0.95, not {level!r}.")
        weight = self.audit.weight
        if np.count_nonzero(weight) < 2:
            return np.inf
        return float(stdtrit(np.maximum(1 / (weight @ weight) - 1, 1), (1 + level) / 2))

    def mean_square(self, weights: Floats) -> Floats:
        """Weighted sums of each entry's squared influence, in that entry's unit."""
        return weights @ (self._weighed_influence() / self._unit()) ** 2

    def worst_shift(self, influence: Floats, share: float) -> tuple[float, Floats]:
        """The most that dropping this share of the sources lowers a weighted mean, and the weight dropped."""
        if not 0 <= share < 1:
            raise InputError(f"The share must be at least 0 and under 1, such as 0.1, not {share!r}.")
        weight, trust = self.audit.weight, self.audit.trust
        kept = np.flatnonzero(weight)
        weight, trust, influence = weight[kept], trust[kept], influence[kept]
        count = np.ceil(share * np.count_nonzero(self.audit.n_rows) - 1e-9)
        shift, dropped = 0.0, np.zeros(len(self.audit))
        if count >= trust.sum():
            return np.inf, dropped
        for _ in range(4):  # Dinkelbach's iteration for the largest ratio
            gain = weight / trust * (influence + shift)
            order = np.argsort(-gain)
            part = np.empty(len(kept))
            part[order] = np.clip((count - np.cumsum(trust[order])) / trust[order] + 1, 0, 1)
            dropped[kept] = weight * part * (gain > 0)
            shift = float(dropped[kept] @ influence / max(1 - dropped.sum(), 1e-300))
        return max(shift, 0.0), dropped

    def _weighed_influence(self) -> Floats:
        return np.where(self.audit.weight[:, None] > 0, self.influence, 0.0)

    def _unit(self) -> Any:
        """Keeps squares of very large or small numbers in range."""
        largest = np.abs(self._weighed_influence()).max(axis=0)
        return np.where(largest > 0, largest, 1)
