"""The state of the filter: who has lost trust, to which finding, and how much more may go."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from tamis._core.arrays import Floats, Mask
from tamis._core.band import Reading
from tamis._core.cells import Cells
from tamis._core.finding import Finding
from tamis._core.rules import Rules

Group = tuple[Finding, Floats]  # what set some sources apart, and each source's membership


@dataclass
class Outcome:
    trust: Floats
    trusted: Mask
    least: float  # the total trust that must remain
    groups: list[Group] = field(default_factory=list)  # membership is the trust that each source lost
    readings: list[Reading] = field(default_factory=list)  # of the last search, while trust is unchanged
    rival: Group | None = None  # a camp too large to be called a minority
    bounded: bool = False  # whether more would have gone but for `least`
    doubts: list[str] = field(default_factory=list)  # sentences on why the filter cannot tell

    @classmethod
    def start(cls, cells: Cells, rules: Rules) -> Self:
        """Full trust in every source that takes part."""
        trust, trusted = 1.0 * rules.admitted(cells), rules.overrides(cells.ids)[0]
        # Under the default bound, trusted sources vouch for their camp even against a majority.
        if trusted.any() and not rules.is_bounded:
            return cls(trust, trusted, max(float(trust @ trusted), 1))
        return cls(trust, trusted, (1 - rules.max_bad_share) * trust.sum())

    def lower(self, loss: Floats, distance: Floats) -> Floats:
        """Takes as much of this trust as the bound allows, farthest sources first, and returns that."""
        allowed = self.trust.sum() - self.least + 1e-9
        if loss.sum() > allowed:
            self.bounded, order = True, np.argsort(-distance)
            loss = loss * (distance > distance[order][np.argmax(np.cumsum(loss[order]) > allowed)])
        self.trust = self.trust - loss
        return loss
