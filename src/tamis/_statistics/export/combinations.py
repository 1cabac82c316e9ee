"""How odd each source is in a family of tests, and in all of them."""

from statistics import NormalDist

import numpy as np
from scipy.special import ndtri

from tamis._model.arrays import Floats, Ints, Mask, ratio
from tamis._model.statistic import Describe, Reason, Statistic
from tamis._statistics.export.comparison import Comparison
from tamis._statistics.export.joint import Joint
from tamis._statistics.export.wording import reason

FAMILIES = {
    "levels": ("level", "category"),
    "spreads": ("spread",),
    "extreme values": ("extremes",),
    "blanks": ("blanks",),
    "rounding and last digits": ("rounding", "last digit"),
    "repeated values": ("repeats",),
    "copied rows": ("copied rows",),
    "the relations between columns": ("relation",),
}
UPPER = 0.8  # the quantile that gives a combination its unit


def combinations(comparison: Comparison) -> list[Statistic]:
    kinds = np.array([test.kind for test in comparison.tests.asked])
    families = {
        label: own for label in FAMILIES if len(own := np.flatnonzero(np.isin(kinds, FAMILIES[label])))
    }
    if len(families) > 1:
        families["all tests"] = np.arange(len(kinds))
    found = [_combined(comparison, label, members) for label, members in families.items()]
    for test in np.flatnonzero(kinds == "pattern").tolist():  # following the questions closely is no fault
        shortfall, known = -comparison.distances[:, test], ~np.isnan(comparison.tests.score[:, test])
        found.append(_statistic("the pattern of answers", shortfall, known, comparison.describing(test)))
    return [*found, together(joint)] if (joint := Joint.of(comparison)) else found


def together(joint: Joint) -> Statistic:
    count, label = joint.comparison.count(joint.members), "levels and spreads taken together"
    deviate = _deviate(joint.mean_square, count, joint.comparison.peers)
    return _statistic(label, deviate, count > 0, lambda sources: list(map(joint.reason, sources)))


def _combined(comparison: Comparison, label: str, members: Ints) -> Statistic:
    def describe(sources: Ints) -> list[Reason]:
        chief = members[np.argmax(np.abs(comparison.distances[np.ix_(sources, members)]), axis=1)]
        return [reason(comparison.tests, *pair) for pair in zip(sources, chief, strict=True)]

    # Pearson's three moments: a chi-squared with the same skew, which one strong factor makes large.
    second, third = _dependence(comparison.ordinary(members)[comparison.peers])
    freedom = comparison.count(members) * second / third**2
    mean_square = 1 + (comparison.mean_square(members) - 1) * third / second
    return _statistic(label, _deviate(mean_square, freedom, comparison.peers), freedom > 0, describe)


def _deviate(mean_square: Floats, freedom: Floats, peers: Mask) -> Floats:
    """A mean square as a normal deviate: the signed root of its deviance as a scaled chi-squared.

    Scores from n peers are off by about 1 / n, which no number of tests averages out.
    """
    freedom = freedom / (1 + freedom / (2 * max(peers.sum(), 1) ** 2))
    deviance = freedom * (mean_square - 1 - np.log(mean_square.clip(1e-9)))
    return np.copysign(np.sqrt(deviance.clip(0)), mean_square - 1) + np.sqrt(2 / 9 / freedom.clip(1))


def _statistic(label: str, deviate: Floats, known: Mask, describe: Describe) -> Statistic:
    deviation, error = _standardised(deviate, known), np.where(known, 1.0, np.inf)
    return Statistic(label, deviation, error, describe, one_sided=True)


def _dependence(scores: Floats) -> tuple[float, float]:
    """The mean eigenvalue of the tests' covariance, weighted by itself and by its square.

    Only products of different sources count, since a source's with itself would inflate both.
    """
    n, lengths = len(scores), np.vecdot(scores, scores)
    if scores.shape[1] > n:  # fewer columns, with the same products between sources
        scores = np.linalg.qr(scores.T).R.T
    gram = scores.T @ scores
    squares = np.sum(gram**2) - lengths @ lengths
    cubes = (
        np.sum(gram @ gram * gram) - 3 * lengths @ np.vecdot(scores @ gram, scores) + 2 * np.sum(lengths**3)
    )
    second = max(float(ratio(squares, (n - 1) * lengths.sum())), 1)
    return second, max(float(ratio(cubes, (n - 1) * (n - 2) * lengths.sum())) / second, second)


def _standardised(deviate: Floats, known: Mask) -> Floats:
    """From the median, in the unit of the upper half. The lower half is no fault, so only its order is kept.

    Its shape, which rare events make lumpy, would otherwise pass for evidence about the upper tail. Nor do
    sources that agree better than chance make the others odder.
    """
    if not known.any():
        return deviate
    deviate = deviate.round(9)  # so that the order of summing breaks no tie
    rising = np.sort(deviate[known])
    ranks = (rising.searchsorted(deviate, side="left") + rising.searchsorted(deviate, side="right")) / 2
    ranked = ndtri(np.clip(ranks, 0.5, len(rising) - 0.5) / len(rising))
    middle, upper = np.quantile(rising, [0.5, UPPER]).clip(0).tolist()
    unit = max((upper - middle) / NormalDist().inv_cdf(UPPER), 1)
    return np.where(ranked < 0, ranked, np.maximum(deviate - middle, 0) / unit)
