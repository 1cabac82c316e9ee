"""Puts one statistic to the model, and follows any cluster that it shows to a sharper direction."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from tamis._model.arrays import Floats, Mask, quantiles
from tamis._model.chance import noise_edge
from tamis._model.honest import random_effects
from tamis._model.model import Posterior, posterior
from tamis._model.prior import HOLE
from tamis._model.sample import Sample
from tamis._model.statistic import Finder, Statistic

REFITS = 3  # of the discriminant towards a cluster; it settles in two or three


@dataclass(frozen=True)
class Judge:
    find: Finder
    anchors: Mask  # the trusted sources, if they speak for all strata
    identical: bool

    def __call__(self, statistic: Statistic, trust: Floats) -> tuple[Statistic, Posterior] | None:
        """The clearest view of who is bad, or None if sampling explains the statistic."""
        if statistic.is_mark:  # a second test follows, so the group need not stand far apart
            statistic = replace(statistic, regularity=0.5)
        if not (found := self._look(statistic, trust)):
            return None
        if statistic.is_mark:
            return statistic, replace(found, bad=found.bad * self._differs(trust, found.bad), tied=0)
        looks, searched = [(statistic, found)], statistic.searched
        # The tail of an axis of noise would be sharpened into a cluster, since it was picked for being alike.
        for _ in range(REFITS if searched > 1 and found.is_overdispersed else 0):
            suspects = trust * found.cluster
            is_settled = suspects @ (1 - found.bad) < suspects.sum() / 100
            if is_settled or suspects.sum() < 2 or found.clustered + statistic.regularity < 0.5:
                break
            if not (sharper := next(iter(self.find(trust, suspects)), None)):
                break
            sharper = replace(sharper, pursued=searched, regularity=statistic.regularity, tau2=statistic.tau2)
            if not (again := self._look(sharper, trust)):
                break
            looks.append((sharper, again))
            if again.gap < 1.05 * found.gap:
                break
            found = again
        return max(looks, key=lambda look: trust @ look[1].bad ** 2)

    def trim(self, statistic: Statistic, trust: Floats) -> tuple[Floats, Floats]:
        """The thesis's step: marks the farthest sources, without which sampling explains the variance."""
        sample = Sample.of(statistic, trust, self.anchors)
        if statistic.rough or not sample or not sample.is_overdispersed(statistic.dimensions):
            return 0 * trust, 0 * trust
        distance = np.abs(sample.x) / np.sqrt(sample.variance)
        target = max(
            noise_edge(statistic.dimensions, sample.size) / 2, 1
        )  # in a vast space even noise looks overdispersed
        # At most a fifth at a time, so that the median and the direction can move away from a bloc.
        for limit in quantiles(distance, sample.count, 1 - np.geomspace(0.002, 0.2, 30)):
            if replace(sample, count=sample.count * (distance <= limit)).dispersion[0] <= target:
                break
        far = distance > limit if sample.count @ (distance > limit) else distance >= limit
        return sample.per_source(far[sample.bin]), sample.per_source(distance[sample.bin])

    def _look(self, statistic: Statistic, trust: Floats) -> Posterior | None:
        if statistic.tau2 and not self.identical:
            # No majority is narrower than the other directions, or a tight bloc could pass for its core.
            statistic = replace(statistic, error=np.hypot(statistic.error, np.sqrt(statistic.tau2)))
        # A source takes full part in every fit until it is all but gone, so that no evidence counts twice.
        if not (sample := Sample.of(statistic, np.minimum(10 * trust, 1), self.anchors)):
            return None
        at_stake = sample.upper_half() if statistic.one_sided else sample
        # A search can put any one source as far out as the root of its dimensions.
        if at_stake.is_unremarkable(statistic.dimensions, sample.count > 0, spare=statistic.dimensions - 1):
            return None
        is_overdispersed = sample.is_overdispersed(statistic.dimensions)
        sample = replace(sample, variance=sample.variance * sample.stretch(statistic.dimensions) ** 2)
        identical = self.identical and not statistic.rough
        found = posterior(sample, replace(statistic, regularity=1) if identical else statistic, identical)
        return replace(found, is_overdispersed=is_overdispersed)

    def _differs(self, trust: Floats, member: Floats) -> float:
        """The chance that a marked group is bad, when it is taken as one source beside the others."""
        sides = trust * np.array([member, 1 - member])
        towards = next(iter(self.find(sides[1], sides[0])), None) if sides.sum(axis=1).min() > 0.5 else None
        if not towards:
            return 0.0
        known = np.isfinite(towards.error)
        x, variance, sides = towards.deviation[known], towards.error[known] ** 2, sides[:, known]
        tau2 = np.full((2, 1), np.median(variance))
        for _ in range(6):
            centres, tau2 = random_effects(x, variance, tau2, sides)
        # Other attackers can inflate the variation on either side, so the smaller one stands for it.
        tau2 = tau2[sides.sum(axis=1) > 2].min(initial=tau2[1, 0])
        spread = tau2 + np.sum(1 / (sides @ (1 / (variance + tau2)) + 1e-300))
        return float(ndtr(np.ptp(centres) / np.sqrt(spread) - HOLE))
