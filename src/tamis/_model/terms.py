"""What the prior asks of each fit: how plausible it is, and whether those outside its majority are bad."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tamis._model.arrays import Floats, ratio
from tamis._model.mixture import Candidates
from tamis._model.prior import tempering
from tamis._model.sample import Sample, squeeze_at
from tamis._model.statistic import Statistic

FEW, MANY = 10, 100  # sources: from these on, a majority's spread and then its shape begin to be known
WIDEST = 50  # dimensions, of any case that the prior is fitted to


def plausibility(fits: Candidates, sample: Sample, statistic: Statistic) -> dict[str, Any]:
    """The terms of each fit's log prior."""
    shape, has_cluster = fits.mixtures.honest.terms(), fits.mixtures.has_cluster
    size, noise, cluster = sample.size * tempering(sample.size), sample.typical_variance, fits.mixtures
    width = (cluster.tau2 / squeeze_at(cluster.centre) + noise) / (cluster.honest.tau2 + noise)
    # How far the other directions show sampling noise and nothing else.
    sameness = statistic.regularity * max(1 - statistic.tau2 / sample.unit / sample.unit / noise, 0)
    return shape | {
        "skewed alone": shape["skewed"] * statistic.regularity * np.sqrt(size / MANY),
        "cluster": has_cluster,
        "both sides": cluster.sides - 1,
        "cluster among many": has_cluster * np.log(sample.size / FEW),
        "cluster alone": has_cluster * np.log(sample.size / FEW) * sameness**2,
        # A wide cluster that runs into the majority is a long tail by another name.
        "cluster's overlap": _mean(fits.parts[0], fits.parts[1] * sample.count),
        "cluster's width": has_cluster * np.log(width).clip(0, 3),
        "outliers": np.log1p(fits.sizes[2]),
    }


@dataclass(frozen=True)
class Separation:
    """The terms of the log odds that sources are bad, and no honest subgroup. Arrays have a row per fit."""

    cluster: dict[str, Any]  # for the cluster as a whole
    source: dict[str, Any]  # for each bin by itself
    context: dict[str, Any]  # for both
    cluster_counts: Floats  # 0 on a side that is no fault
    source_counts: Floats

    @classmethod
    def of(cls, fits: Candidates, sample: Sample, statistic: Statistic) -> Self:
        honest, cluster, noise = fits.mixtures.honest, fits.mixtures, sample.typical_variance
        in_majority, in_cluster, _ = fits.parts * sample.count
        majority_size = fits.sizes[0]

        # The majority on the cluster's scale, where a skewed one is wider than its own tau2 says.
        place, weights = sample.compressed[0], in_majority / (honest.tau2 + sample.variance)
        centre = _mean(place, weights)
        variance = np.maximum(_mean((place - centre) ** 2, weights), noise)
        tau2 = np.where(honest.skew == 0, honest.tau2, variance - noise)
        explained = (honest.skew == 0) * (not statistic.rough) * noise / variance
        irregularity = (1 - statistic.regularity) * (1 - explained * majority_size / (majority_size + MANY))

        # A search can set any k sources apart by the root of its dimensions over k.
        by_chance = (statistic.searched - 1) / np.maximum(fits.sizes[1:], 1)
        offset, width = cluster.centre - centre, cluster.tau2 + noise * squeeze_at(cluster.centre)
        gap2 = (offset**2 - by_chance[0] * variance) / (variance + width)
        member = ratio(fits.parts[1], fits.parts[1] + fits.parts[2])
        distance2 = np.minimum(fits.scores**2, (sample.x - honest.centre) ** 2 / (tau2 + sample.variance))
        distance2 -= member * by_chance[0] + (1 - member) * by_chance[1]
        noisier = _mean(np.log(sample.variance), in_cluster) - _mean(np.log(sample.variance), in_majority)
        return cls(
            {
                "cluster": 1,
                "gap": np.log1p(gap2.clip(0, 1e6)) / 2,
                "share": _mean(fits.parts[1], sample.votes[None]),
                "noise": noisier.clip(-2, 2) * irregularity,
            },
            # By its root, so that far enough outweighs all else.
            {"outlier": 1, "member": member, "distance": distance2.clip(0, 1e6) ** 0.25},
            {
                "heterogeneity": 1 - explained,
                "few": FEW / (majority_size + FEW),
                "among": (1 - 1 / statistic.among) * irregularity,
                "searched": (1 - 1 / statistic.searched) * irregularity,
                "pursued": 1.0 * (statistic.pursued > 0),
                "regularity": explained * statistic.regularity**2,
                "regular search": np.log(min(statistic.searched, WIDEST)) * statistic.regularity,
            },
            *(1.0 * ((side > 0) | (not statistic.one_sided)) for side in (offset, fits.scores)),
        )


def _mean(values: Floats, weights: Floats) -> Floats:
    return ratio(np.vecdot(weights, values), weights.sum(axis=1))[:, None]
