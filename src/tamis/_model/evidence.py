"""The case against each single source, once the filter has settled who the honest ones are."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from tamis._model.arrays import Floats, Ints, Labels, Mask
from tamis._model.audit import Axis
from tamis._model.outcome import rounded
from tamis._model.predictive import Prediction
from tamis._model.statistic import Finder, Statistic

NEAR_TIE = 0.7
BLATANT = 20  # honest deviations; a greater distance makes no better reason


class Evidence:
    """Tests each source towards every group that was set apart, and along the directions that remain."""

    def __init__(
        self,
        find: Finder,
        doubt: Floats,
        blocs: Iterable[Floats],
        remaining: Sequence[Statistic],
        identical: bool,
        decisive: Sequence[Statistic] = (),
    ) -> None:
        trust = rounded(doubt)
        self.remaining = remaining or list(find(trust, None))
        towards = [replace(statistic, one_sided=True) for bloc in blocs for statistic in find(trust, bloc)]
        # A fixed statistic that made a cut gives the plainest reason. It may not be among those that remain.
        first = {f.label: f for f in decisive if not f.is_mark}
        first |= {
            f.label: f for f in self.remaining if f.label in first and f.searched == 1 and not f.is_mark
        }
        rest = [f for f in self.remaining if f is not first.get(f.label)]
        # A mark is no fault in itself, so it accuses nobody.
        statistics = [f for f in [*first.values(), *towards, *rest] if not f.is_mark]
        self.tests = [(f, test) for f in statistics if (test := Prediction.of(f, doubt, identical))]
        self.known = np.any(
            [np.zeros(len(trust)), *(~np.isnan(test.spread) for _, test in self.tests)], axis=0
        )
        # As two-sided scores, so that tests of either kind compare.
        self._scores = np.array([_two_sided(f, test.scores, len(self.tests)) for f, test in self.tests])
        self.scores = self._scores.reshape(-1, len(trust)).max(axis=0, initial=0)
        least = np.minimum(2 * np.exp(log_ndtr(-self.scores)), 1 - 1e-16)
        self.p_values = np.where(self.known, -np.expm1(len(self.tests) * np.log1p(-least)), 1)  # Šidák's

    def flags(self, among: Mask, alpha: float) -> Mask:
        return holm(self.p_values, among, alpha)

    def strongest(self, sources: Ints) -> Ints:
        """For these sources, which test says most. Near ties go to the earlier, whose wording is plainer."""
        # Long tails make the scores of gross faults much alike, so the plain distance has a say too.
        distances = np.nan_to_num(
            [np.abs(test.deviation[sources] / test.spread[sources]) for _, test in self.tests]
        )
        distances = np.minimum(distances, BLATANT) * (
            self._scores[:, sources] >= NEAR_TIE * self.scores[sources]
        )
        return np.argmax(distances >= NEAR_TIE * distances.max(axis=0), axis=0)

    def reasons(self, wanted: Mask) -> Labels:
        """A sentence for each wanted source, and an empty one for the others."""
        reasons, sources = np.full(len(wanted), "", dtype=object), np.flatnonzero(wanted)
        if self.tests:
            strongest = self.strongest(sources)
            for number in np.unique(strongest):
                own = sources[strongest == number]
                reasons[own] = list(map(str, self.tests[number][0].describe(own)))
        return reasons

    def statistic_against(self, source: int) -> Statistic:
        return self.tests[self.strongest(np.array([source]))[0]][0]

    def axis(self, apart: Mask) -> Axis | None:
        """The direction that says most about the sources that stand apart, or else the first."""
        if not self.tests:
            return None
        statistic, test = self.tests[
            np.argmax(np.bincount(self.strongest(np.flatnonzero(apart)), minlength=1))
        ]
        return Axis(statistic.label, test.deviation, test.spread, test.variation, statistic.rough)


def holm(p_values: Floats, among: Mask, alpha: float) -> Mask:
    """Holm's step-down procedure, which bounds the chance of any false flag among these sources."""
    ranked = np.sort(p_values[among])
    passed = np.logical_and.accumulate(ranked * np.arange(len(ranked), 0, -1) <= alpha)
    return among & (p_values <= ranked[passed].max(initial=-1))


def _two_sided(statistic: Statistic, scores: Floats, n_tests: int) -> Floats:
    if not statistic.one_sided:
        # One that was picked from more columns than there are tests stands for the others too.
        return np.sqrt(np.maximum(scores**2 - 2 * np.log(max(statistic.among / n_tests, 1)), 0))
    return np.where(scores == 0, 0, -ndtri_exp(log_ndtr(-scores) - np.log(2)))
