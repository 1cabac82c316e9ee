"""How a problem plugs into the filtering loop."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from tamis._core.arrays import Floats, Ints, sums_by


def _unchanged(deviation: Floats) -> Floats:
    return deviation


@dataclass(frozen=True)
class Finding:
    """Where each source lies along one direction. Every source is measured, whatever its trust."""

    label: str  # what is measured, as a noun phrase: "the share of rows that are 5"
    deviation: Floats  # signed, and about 0 for the trusted sources
    error: Floats  # its positive standard error from sampling alone; infinite where there is no evidence
    describe: Callable[[Ints], list[str]]  # for these sources: "what it shows; what others show"

    # The size of the space that the direction was picked from: the larger, the more a direction can
    # stand out by chance. 0 is for a fixed statistic, which is never asked for again with suspects.
    dimensions: float = 0

    # The honest variance (beyond sampling) that the other directions share, if they are alike. A majority
    # that varies no more than this is evidence for a bloc too near to show as a gap.
    background: float | None = None

    # Whether `error` is only approximate, so that extra spread is allowed even among identical sources.
    rough: bool = False

    # Whether the finder has already allowed for the honest sources' tails, so that a long one is no skew.
    scored: bool = False

    # Maps a deviation to the scale on which its sampling noise is normal. See `straightener`.
    straighten: Callable[[Floats], Floats] = _unchanged

    # Whether the problem's own law of honest variation explains away a group, given each source's membership.
    excuses: Callable[[Floats], bool] | None = None

    # Each source's chance of standing apart, where honest sources are too far from normal for the loop's
    # own judgement and the finder has made one. Trusted sources overrule it.
    minority: Floats | None = None


# `find(trust, None)` yields, lazily and most suspect first, the directions in which the sources disagree
# when weighed by trust. `find(trust, suspects)` yields the one that best tells the suspects (a weight per
# source) from the trusted, positive towards them, and on which no source is measured by its own pull.
Finder = Callable[[Floats, Floats | None], Iterable[Finding]]


def straightener(scores: Floats, chances: Floats) -> Callable[[Floats], Floats]:
    """For deviations that are means of per-row ``scores``, which honest rows take with these ``chances``.

    The map is the signed root of Cramér's rate function. It makes tail probabilities right for rare
    events and small sources, where a normal approximation is off by orders of magnitude.
    """
    chances = chances / chances.sum()
    scores = scores - chances @ scores
    scale = np.sqrt(chances @ scores**2)
    if not scale > 0:
        return _unchanged
    scores, chances = _coarsen(scores / scale, chances)
    steps = np.geomspace(0.02 / np.abs(scores).max(), 50, 96)
    tilts = np.concatenate([-steps[::-1], steps])
    logs = np.outer(tilts, scores) + np.log(chances)
    cumulant = logsumexp(logs, axis=1)
    means = np.exp(logs - cumulant[:, None]) @ scores
    roots = np.sign(tilts) * np.sqrt(2 * np.maximum(tilts * means - cumulant, 0))
    means, shift = scale * np.maximum.accumulate(means), scale * (roots - means)
    return lambda deviation: deviation + np.interp(deviation, means, shift)


def _coarsen(scores: Floats, chances: Floats) -> tuple[Floats, Floats]:
    """Merges near-equal scores, so that the cost does not grow with their number."""
    bins = np.rint(32 * np.arcsinh(scores)).astype(np.intp)
    mass, moment = (sums_by(bins - bins.min(), weights) for weights in (chances, chances * scores))
    return moment[mass > 0] / mass[mass > 0], mass[mass > 0]
