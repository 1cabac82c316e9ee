"""Where to look for a bloc, whose members hide one another: they make a test's honest variation look wide."""

from collections.abc import Iterator

import numpy as np

from tamis._model.arrays import Floats, ratio, row_blocks
from tamis._model.statistic import Statistic
from tamis._statistics.export.comparison import Comparison
from tamis._statistics.search.spectrum import Spectrum

# A bloc moves several of these tests at once, so a mix finds it. In one alone, honest sources often split.
_IN_SETS = "category", "rounding", "last digit"


def cleanest_split(comparison: Comparison) -> Iterator[Statistic]:
    """The one test that best divides the peers in two, as another unit in some of them would."""
    gap, peers, asked = comparison.gap, comparison.peers, comparison.tests.asked
    x, variance = gap.deviation[peers], gap.variance[peers]
    blocks = row_blocks(x.shape[1], 4 * len(x))
    widths = np.concatenate([_widest_gaps(x[:, tests], variance[:, tests], x.size) for tests in blocks])
    widths *= [test.kind not in _IN_SETS for test in asked]
    if widths[j := int(np.argmax(widths.round(9)))] > 0:
        yield Statistic(
            f"one test of {asked[j].column or 'whole rows'} ({asked[j].kind})",
            gap.deviation[:, j],
            np.sqrt(gap.variance[:, j]),
            comparison.describing(j),
            pursued=len(asked),
            regularity=min(float(np.median(comparison.noise[peers])), 1),
        )


def widest_mix(comparison: Comparison, trust: Floats, suspects: Floats | None) -> Iterator[Statistic]:
    """The mix of tests in which the trusted vary most, or that best tells the suspects from them."""
    if not trust @ (known := comparison.noise > 0):
        return
    cloud = comparison.distances - np.average(comparison.distances, axis=0, weights=trust * known)
    squares, noise = np.sum(cloud**2, axis=1), np.where(known, comparison.noise, np.inf)
    spectrum = Spectrum(cloud, squares, noise, cloud.shape[1], trust, np.ones(len(cloud)))
    if found := next(spectrum.directions(suspects), None):
        chief = int(np.argmax(np.abs(found.vector).round(9)))
        yield Statistic(
            f"a mix of tests, chiefly of {comparison.tests.asked[chief].column or 'whole rows'}",
            found.deviation,
            np.where(known, 1.0, np.inf),
            comparison.describing(chief),
            found.dimensions,
            regularity=found.regularity,
        )


def _widest_gaps(x: Floats, variance: Floats, n_values: int) -> Floats:
    """For each test, the best split of its sorted values: their gap, in their joint standard deviation."""
    known = np.isfinite(variance)
    order = np.argsort(np.where(known, x, np.inf), axis=0)
    terms = (np.take_along_axis(np.where(known, term, 0), order, axis=0) for term in (1, x, x * x, variance))
    below = np.cumsum(list(terms), axis=1)
    sides = np.array([below, below[:, -1:] - below])  # sides by terms by splits by tests
    count, (mean, square, noise) = sides[:, 0], ratio(sides[:, 1:], sides[:, :1]).swapaxes(0, 1)
    gaps = ratio(mean[1] - mean[0], np.sqrt(np.maximum(square - mean**2, noise).clip(0).sum(axis=0)))
    fewer = count.min(axis=0)
    by_chance = np.sqrt(ratio(2 * np.log(n_values), fewer))  # among so many values, a few are always far out
    return np.max(gaps, axis=0, initial=0, where=(fewer > 0) & (gaps > by_chance))
