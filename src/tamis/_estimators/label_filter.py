"""Filters sources on their labels, against a reference model that is refitted without those that stood apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tamis._core.arrays import Floats, Ints, Labels
from tamis._core.audit import Audit
from tamis._core.loop import sift
from tamis._core.rules import Rules
from tamis._core.tables import Rows
from tamis._core.verdict import screen
from tamis._estimators.inputs import Inputs, draw_sample
from tamis._estimators.reference import Reference
from tamis._methods.labelling.findings import LabelFinder
from tamis._methods.labelling.gradients import Gradients

# A distrusted source keeps this much say in the reference. Where trusted sources have inputs, they outvote it;
# where they have none, the reference follows it, so nobody is judged by an extrapolation.
FAINT = 0.02
MATERIAL = 0.01  # a smaller change of weight moves chances by less than the reference's own error


@dataclass(frozen=True)
class LabelFilter:
    """Finds the sources whose labels, given their inputs, disagree with the majority's.

    Assumes that good sources share one relation between inputs and labels, up to their base rates, and that
    rows are independent within a source. Jain and Orlitsky ("A general method for robust learning from batches",
    NeurIPS 2020) filter on the joint distribution, which needs every good source to see the same inputs.
    This tests gradients of the conditional likelihood instead, and carries none of their guarantees.
    """

    audit: Audit
    inputs: Inputs
    reference: Reference
    gradients: Gradients
    classes: Labels

    @classmethod
    def fit(
        cls,
        X: Any,
        rows: Rows,
        classes: Labels,
        rules: Rules,
        names: Sequence[str],
        lead: Floats | None = None,
    ) -> Self:
        """``lead`` is a first guess at each source's trust. It shapes the first reference, and nothing else."""
        cells, labels = rows.cells, rows.values[:, -1]
        sample, weights = draw_sample(X, rows)
        say = 1.0 * ~rules.overrides(cells.ids)[1] if lead is None else lead
        inputs = Inputs.of(X[sample], labels[sample], weights, names)
        view = inputs.read(X, rows)
        seen = view.take(sample)
        for _ in range(2):
            heard = weights * np.maximum(say, FAINT)[rows.source[sample]]
            reference = Reference.fit(
                seen, labels[sample], len(classes), _refilled(heard, weights, seen.region)
            )
            gradients = Gradients.of(rows, reference.forecast(view), (sample, heard))
            # Each pass starts from full trust, so those who only seemed odd beside a spoilt reference come back.
            audit = sift(LabelFinder(gradients, classes), cells, rules)
            if cells.voice @ np.abs(say - audit.trust) <= MATERIAL * cells.voice.sum():
                break
            say = audit.trust
        return cls(audit, inputs, reference, gradients, classes)

    def screen(self, X: Any, rows: Rows, rules: Rules) -> Audit:
        new = Gradients.of(rows, self.reference.forecast(self.inputs.read(X, rows)), self.gradients.scale)
        return screen(LabelFinder(self.gradients.join(new), self.classes), self.audit, rows.cells, rules)


def _refilled(heard: Floats, weights: Floats, region: Ints) -> Floats:
    """Gives each region its whole weight back, so that none is too faint for the reference to learn."""
    return heard * np.bincount(region, weights)[region] / np.bincount(region, heard)[region]
