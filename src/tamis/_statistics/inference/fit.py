"""An estimate with its audit, and how far it could be off."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from tamis._model.arrays import Floats
from tamis._model.audit import Audit
from tamis._model.errors import InputError
from tamis._statistics.inference.dropping import Allowance
from tamis._statistics.inference.weightings import counts_every_row, weightings

MOST_UNCERTAIN = 0.8  # bounds the widening for uncertain trust, whose expansion fails as it nears 1
ROUNDING = 1e-12  # relative, in a sum over many rows


@dataclass(frozen=True)
class Fit:
    """``estimate`` is, to first order, the weighted mean of each source's ``estimate + influence``."""

    estimate: Floats
    pooled: Any  # the same from every row
    audit: Audit
    influence: Any  # sources by entries of the estimate, for removed sources too

    def confidence_interval(self, level: float) -> tuple[Floats, Floats]:
        """Low and high ends for each entry: the sampling interval, widened to hold the `alternatives`."""
        return widened(self.sampling_interval(level), self.alternatives(level))

    def alternatives(self, level: float) -> Iterator[Floats]:
        """The estimates under the other `weightings` that cannot be ruled out at this level."""
        yield from map(self.refit, weightings(self.audit, level))
        if self.pooled is not None and counts_every_row(self.audit, level):
            yield self.pooled

    def refit(self, rows: Floats) -> Floats:
        """The estimate if so many rows of each source counted; NaN for an entry that cannot be had."""
        change = rows / rows.sum() - self.audit.weight
        moved = np.flatnonzero(change)  # a source that stays out may hold infinities
        with np.errstate(over="ignore", invalid="ignore"):
            return self.estimate + (change[moved] @ self.influence[moved]).reshape(self.estimate.shape)

    def sampling_interval(self, level: float) -> tuple[Floats, Floats]:
        """With the weights as they are, and sources, not rows, as the independent units."""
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
        check_level(level)
        weight = self.audit.weight
        if np.count_nonzero(weight) < 2:
            return np.inf
        return float(stdtrit(np.maximum(1 / (weight @ weight) - 1, 1), (1 + level) / 2))

    def mean_square(self, weights: Floats) -> Floats:
        """Weighted sums of each entry's squared influence, in that entry's unit."""
        return weights @ (self._weighed_influence() / self._unit()) ** 2

    def worst_shift(self, influence: Floats, share: float) -> tuple[float, Floats]:
        """The most that dropping this share of the sources lowers a weighted mean, and the weight dropped."""
        weight = self.audit.weight
        shift, parts = Allowance.of(self.audit, share).worst(weight * influence, weight)
        return shift, weight * parts

    def _weighed_influence(self) -> Floats:
        return np.where(self.audit.weight[:, None] > 0, self.influence, 0.0)

    def _unit(self) -> Any:
        """Keeps squares of very large or small numbers in range."""
        largest = np.abs(self._weighed_influence()).max(axis=0)
        return np.where(largest > 0, largest, 1)


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"The level must lie between 0 and 1, such as 0.95, not {level!r}.")


def widened(interval: tuple[Floats, Floats], estimates: Iterable[Floats]) -> tuple[Floats, Floats]:
    """The least interval that holds this one and the estimates. An entry of NaN could be anything.

    An end that moves goes a hair farther, to hold the same estimate when it is summed in another order.
    """
    low, high = interval
    with np.errstate(over="ignore", invalid="ignore"):
        width = np.nan_to_num(high - low, posinf=0)
        for estimate in estimates:
            hair = ROUNDING * np.nan_to_num(np.abs(estimate) + width, posinf=0)
            below, above = (np.where(np.isnan(estimate), end, estimate) for end in (-np.inf, np.inf))
            low = np.minimum(low, below - hair * (below < interval[0] - hair))
            high = np.maximum(high, above + hair * (above > interval[1] + hair))
    return low, high
