"""The case against each single source, once the filter has settled who the honest ones are."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tamis._core.arrays import Floats, Ints, Labels, Mask
from tamis._core.audit import Axis
from tamis._core.band import Band, Reading
from tamis._core.finding import Finder, Finding

FALSE_ALARMS = 0.01  # the chance of flagging any honest source, per fit or screen
USUAL_TESTS = 4  # how many tests share that chance while the loop does not yet know their number


@dataclass(frozen=True)
class Test:
    """Every source's distance from the honest band along one finding."""

    reading: Reading
    band: Band
    scores: Floats
    p_values: Floats

    def axis(self) -> Axis:
        reading, band = self.reading, self.band
        deviation = reading.spread_out((reading.deviation - band.centre) * reading.unit, np.nan)
        width = reading.spread_out(np.sqrt(reading.noise + band.excess) * reading.unit, np.nan)
        return Axis(reading.finding.label, deviation, width, 1 + band.excess / reading.typical_noise)


class Evidence:
    """Tests each source towards every group that was set apart, and along the directions that remain."""

    def __init__(
        self,
        find: Finder,
        trust: Floats,
        blocs: Iterable[Floats],
        remaining: Sequence[Reading],
        identical: bool,
    ) -> None:
        towards = [Reading(finding, trust, identical) for bloc in blocs for finding in find(trust, bloc)]
        remaining = remaining or [Reading(finding, trust, identical) for finding in find(trust, None)]
        towards, remaining = ([r for r in readings if r.usable] for readings in (towards, remaining))
        # The two families get equal parts of the false-alarm rate.
        families, self.remaining = bool(towards) + bool(remaining), remaining
        self.tests = [_test(reading, families * len(towards), one_sided=True) for reading in towards]
        self.tests += [_test(reading, families * len(remaining), one_sided=False) for reading in remaining]
        self.known = np.any([np.zeros(len(trust)), *(test.reading.known for test in self.tests)], axis=0)
        self.p_values = np.min([np.ones(len(trust)), *(test.p_values for test in self.tests)], axis=0)
        self.scores = np.max([np.zeros(len(trust)), *(np.abs(test.scores) for test in self.tests)], axis=0)

    def flags(self, among: Mask, alpha: float) -> Mask:
        """Holm's step-down procedure, which bounds the chance of any false flag among these sources."""
        ranked = np.sort(self.p_values[among])
        passed = np.logical_and.accumulate(ranked * np.arange(len(ranked), 0, -1) <= alpha)
        return among & (self.p_values <= ranked[passed].max(initial=-1))

    def strongest(self, sources: Ints) -> Ints:
        """For these sources, which test says most. Near ties go to the earlier, whose wording is plainer."""
        scores = np.array([np.abs(test.scores[sources]) for test in self.tests])
        return np.argmax(scores >= 0.7 * scores.max(axis=0), axis=0)

    def reasons(self, wanted: Mask) -> Labels:
        """A sentence for each wanted source, and an empty one for the others."""
        reasons, sources = np.full(len(wanted), "", dtype=object), np.flatnonzero(wanted)
        if self.tests:
            strongest = self.strongest(sources)
            for number in np.unique(strongest):
                own = sources[strongest == number]
                reasons[own] = self.tests[number].reading.finding.describe(own)
        return reasons

    def finding_against(self, source: int) -> Finding:
        return self.tests[self.strongest(np.array([source]))[0]].reading.finding

    def axis(self, apart: Mask) -> Axis | None:
        """The direction that says most about the sources that stand apart, or else the first."""
        if not self.tests:
            return None
        return self.tests[np.argmax(np.bincount(self.strongest(np.flatnonzero(apart)), minlength=1))].axis()


def _test(reading: Reading, n_tests: int, one_sided: bool) -> Test:
    nobody = np.zeros(len(reading.known), dtype=bool)
    _, band = reading.outliers(FALSE_ALARMS / USUAL_TESTS / reading.trust.sum(), nobody)
    scores = reading.scores(band)
    if one_sided:
        scores = np.maximum(scores, 0)
    p_values = np.minimum(reading.p_values(band, scores) * n_tests / (1 + one_sided), 1)
    test = Test(reading, band, reading.spread_out(scores, 0), reading.spread_out(p_values, 1))
    if p_values.min() > FALSE_ALARMS or not reading.skew:
        return test
    # A bend stretches the short side, so a source must stand out on both scales.
    bent = _test(reading.bent(reading.skew), n_tests, one_sided)
    scores = np.where(np.abs(bent.scores) < np.abs(test.scores), bent.scores, test.scores)
    return replace(bent, scores=scores, p_values=np.maximum(bent.p_values, test.p_values))
