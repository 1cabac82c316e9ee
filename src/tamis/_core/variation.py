"""The honest band of any per-source statistic, for a method that needs it before it can make a finding."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tamis._core.arrays import Floats
from tamis._core.band import Reading
from tamis._core.evidence import FALSE_ALARMS
from tamis._core.finding import Finding


@dataclass(frozen=True)
class Variation:
    """Arrays have an entry for every source."""

    excess: float  # variance between honest sources, beyond sampling, in the statistic's own unit
    inside: Floats  # the trust of those within the band
    scores: Floats  # signed distances from its centre, in honest standard deviations

    @classmethod
    def of(cls, deviation: Floats, error: Floats, trust: Floats) -> Self | None:
        """None if there is evidence about fewer than two trusted sources."""
        unworded = Finding("a statistic", deviation, error, describe=lambda sources: [])
        reading = Reading(unworded, trust, identical=False)
        if not reading.usable:
            return None
        _, band = reading.outliers(FALSE_ALARMS / reading.trust.sum(), np.zeros(len(trust), dtype=bool))
        scores = reading.spread_out(reading.scores(band), 0)
        return cls(band.excess * reading.unit**2, reading.spread_out(band.weights, 0), scores)
