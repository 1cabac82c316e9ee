"""An estimated distribution over categories, and how far it could be off."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tamis._model.arrays import Floats, ratio, scale_rows
from tamis._model.audit import Audit
from tamis._statistics.inference.fit import Fit
from tamis._statistics.search.eigen import top_axes
from tamis._tables.table import Counts


@dataclass(frozen=True)
class ShareFit(Fit):
    """``influence`` holds each source's own shares, uncentred so that it stays sparse."""

    counts: Counts

    @classmethod
    def weighed(cls, counts: Counts, audit: Audit) -> Self:
        """The sources' shares, averaged with the audit's weights."""
        cells = counts.cells
        shares = scale_rows(cells.total(counts.table), ratio(1.0, cells.n_rows))
        estimate, pooled = audit.weight @ shares, counts.table.sum(axis=0)
        return cls(estimate / estimate.sum(), pooled / pooled.sum(), audit, shares, counts)

    def refit(self, rows: Floats) -> Floats:
        mass = rows @ self.influence
        return mass / mass.sum()

    def sampling_interval(self, level: float) -> tuple[Floats, Floats]:
        """Wilson's interval for each share, on the number of independent rows that the sources are worth."""
        p, reach, variance = self.estimate, self.critical_value(level), self.standard_error() ** 2
        if np.isinf(reach):
            return np.zeros_like(p), np.ones_like(p)
        sampling = ratio(self.audit.weight**2, self.audit.n_rows).sum()
        width = reach**2 * np.maximum(ratio(variance, p * (1 - p)), sampling)
        half = np.sqrt(width * np.maximum(p * (1 - p), 0) + width**2 / 4)
        low, high = ((p + width / 2 + side * half) / (1 + width) for side in (-1, 1))
        return np.clip(low, 0, p), np.clip(high, p, 1)

    def hidden_bias(self, share: float) -> float:
        """How far, in total variation, this share of undetected bad sources could have moved the estimate.

        The worst sources to drop and the subset of categories that they move most are sought in turn.
        """
        p, shares, worst = self.estimate, self.influence, 0.0
        axes = top_axes(self._covariance_times, len(p))[1].T[:3]
        for subset in np.concatenate([axes > 0, axes < 0]):
            for _ in range(4):
                shift, dropped = self.worst_shift(shares @ subset.astype(float) - p @ subset, share)
                subset, worst = dropped @ shares > dropped.sum() * p, max(worst, shift)
        return min(worst, 1.0)

    def mean_square(self, weights: Floats) -> Floats:
        p, shares = self.estimate, self.influence
        return np.maximum(weights @ shares**2 - 2 * p * (weights @ shares) + weights.sum() * p**2, 0)

    def _covariance_times(self, vectors: Floats) -> Floats:
        centred = self.influence @ vectors - self.estimate @ vectors
        return self.influence.T @ (self.audit.weight[:, None] * centred)

    def _unit(self) -> float:
        return 1.0
