"""Filters sources on their labels, against a reference model cleared of those that stand apart."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
from threadpoolctl import ThreadpoolController

from tamis._model.account import screen
from tamis._model.arrays import Floats, Ints, Labels
from tamis._model.audit import Audit
from tamis._model.loop import sift
from tamis._model.rules import Rules
from tamis._statistics.labelling.gradients import Gradients
from tamis._statistics.labelling.inputs import Gaps, Inputs, sample_size
from tamis._statistics.labelling.learners import Learners
from tamis._statistics.labelling.reference import Reference
from tamis._statistics.labelling.sampling import draw_evenly
from tamis._statistics.labelling.statistics import LabelFinder
from tamis._tables.table import Rows

# A distrusted source keeps this much say in the reference. Where trusted sources have inputs, they outvote
# it; where they have none, the reference follows it, so nobody is judged by an extrapolation.
FAINT = 0.02
MATERIAL = 0.01  # a smaller change of weight moves chances by less than the reference's own error

_thread_pools = cache(ThreadpoolController)  # finding them takes a search of the loaded libraries


@contextmanager
def _one_blas_thread() -> Generator[None]:
    """Idle BLAS threads spin, and would take the cores from those of the trees."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


@dataclass(frozen=True)
class LabelFilter:
    """Finds the sources whose labels, given their inputs, disagree with the majority's.

    Assumes that good sources share one relation between inputs and labels, up to their base rates, and that
    rows are independent within a source. Jain and Orlitsky ("A general method for robust learning from
    batches", NeurIPS 2020) filter on the joint distribution, which needs every good source to see the same
    inputs. This tests gradients of the conditional likelihood instead, and carries none of their guarantees.
    """

    audit: Audit
    gaps: Gaps
    inputs: Inputs
    reference: Reference
    gradients: Gradients
    classes: Labels

    @classmethod
    @_one_blas_thread()
    def fit(
        cls,
        X: Any,
        rows: Rows,
        classes: Labels,
        rules: Rules,
        learners: Learners,
        names: Sequence[str],
        first_trust: Floats | None = None,
    ) -> Self:
        """``first_trust`` is a guess for each source, which shapes the first reference only."""
        trusted, excluded = rules.overrides(rows.cells.ids)[0], ~rules.admitted(rows.cells)
        gaps = Gaps.of(X, learners)
        X, names = gaps.filled(X), gaps.names(names)
        sample, weights = draw_evenly(X, rows, sample_size(X), trusted, excluded)
        pilot = replace(rows, repeats=None).take(sample)
        labels = pilot.values[:, -1]
        inputs = Inputs.of(X[sample], labels, weights, learners, names)
        view = inputs.read(X, rows)
        seen = view.take(sample)

        def learn(trust: Floats) -> tuple[Reference, Floats]:
            heard = weights * np.maximum(trust, FAINT)[pilot.source]
            refilled = _refilled(heard, weights, seen.region)
            return Reference.fit(seen, labels, len(classes), refilled, learners), heard

        # A trial on the sample clears the reference. Then every source starts again from full trust, so that
        # those who only seemed odd beside a spoilt reference come back.
        trust = np.ones(len(trusted)) if first_trust is None else first_trust
        reference, heard = learn(trust)
        trial = Gradients.of(pilot, reference.forecast(seen), (np.arange(len(sample)), heard))
        found = sift(LabelFinder(trial, classes), pilot.cells, rules).trust
        if np.average(np.abs(found - trust)[pilot.source], weights=weights) > MATERIAL:
            reference, heard = learn(found)
        gradients = Gradients.of(rows, reference.forecast(view), (sample, heard))
        audit = sift(LabelFinder(gradients, classes), rows.cells, rules)
        return cls(audit, gaps, inputs, reference, gradients, classes)

    def screen(self, X: Any, rows: Rows, rules: Rules) -> Audit:
        view = self.inputs.read(self.gaps.filled(X), rows)
        new = Gradients.of(rows, self.reference.forecast(view), self.gradients.scale)
        return screen(LabelFinder(self.gradients.join(new), self.classes), self.audit, rows.cells, rules)


def _refilled(heard: Floats, weights: Floats, region: Ints) -> Floats:
    """Gives each region its whole weight back, so that none is too faint for the reference to learn."""
    return heard * np.bincount(region, weights)[region] / np.bincount(region, heard)[region]
