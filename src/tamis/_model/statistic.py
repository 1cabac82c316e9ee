"""How a problem plugs into the filtering loop."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from tamis._model.arrays import Floats, Ints, sums_by


@dataclass(slots=True)  # a frozen one takes three times as long to make, and there may be very many
class Reason:
    """Why a source stands out, in clauses with numbers."""

    own: str  # what the source shows
    others: str = ""  # what its peers show, unless the first clause says so

    def __str__(self) -> str:
        return f"{self.own}; {self.others}" if self.others else self.own

    def adding(self, words: str) -> "Reason":
        return Reason(self.own, f"{self.others} {words}") if self.others else Reason(f"{self.own} {words}")


Describe = Callable[[Ints], list[Reason]]  # for these sources


@dataclass(frozen=True)
class Statistic:
    """Where each source lies along one direction. Every source is measured, whatever its trust."""

    label: str  # what is measured, as a noun phrase: "the share of rows that are 5"
    deviation: Floats  # signed, about 0 for the trusted sources, and with sampling noise that is near normal
    error: Floats  # its positive standard error from sampling alone; infinite where there is no evidence
    describe: Describe

    # The size of the space in which this direction was picked for its variance, and for its shape. A search
    # stretches honest sources and finds clusters by chance. With neither, it is never asked for again.
    dimensions: float = 0
    pursued: float = 0
    among: int = 1  # how many statistics of its kind the table has, such as its columns

    # From 0 to 1, how far the other directions show honest sources to be alike and normal.
    regularity: float = 0
    tau2: float = 0  # the variance between honest sources that those directions vouch for

    rough: bool = False  # whether `error` is only approximate, so that even identical sources exceed it
    one_sided: bool = False  # whether low values are no fault

    # Whether it measures something that does no harm in itself, such as the reach of a source's inputs. A
    # group that it marks is then bad only if its estimate differs too.
    is_mark: bool = False

    @property
    def searched(self) -> float:
        """The dimensions that it was picked from, for any reason."""
        return max(self.dimensions, self.pursued, 1)

    @property
    def is_searched(self) -> bool:
        """Whether a group that it sets apart has a direction of its own to be tested along."""
        return self.searched > 1 or self.among > 1 or self.rough


# `find(trust, None)` yields, lazily and most suspect first, the directions in which the sources disagree
# when weighed by trust. `find(trust, suspects)` yields the one that best tells the suspects (a weight per
# source) from the trusted, positive towards them, and on which no source is measured by its own part.
Finder = Callable[[Floats, Floats | None], Iterable[Statistic]]


def signed_roots(deviation: Floats, scores: Floats, chances: Floats) -> Floats:
    """Of deviations that are means of per-row ``scores``, which honest rows take with these ``chances``.

    This is the signed root of Cramér's rate function. It makes tail probabilities right for rare
    events and small sources, where a normal approximation is off by orders of magnitude.
    """
    chances = chances / chances.sum()
    scores = scores - chances @ scores
    scale = np.sqrt(chances @ scores**2)
    if not scale > 0:
        return deviation
    scores, chances = coarsened(scores / scale, chances, 32)
    steps = np.geomspace(0.02 / np.abs(scores).max(), 50, 96)
    tilts = np.concatenate([-steps[::-1], steps])
    logs = np.outer(tilts, scores) + np.log(chances)
    peak = logs.max(axis=1)
    tilted = np.exp(logs - peak[:, None])
    cumulant, means = peak + np.log(tilted.sum(axis=1)), tilted @ scores / tilted.sum(axis=1)
    roots = np.sign(tilts) * np.sqrt(2 * np.maximum(tilts * means - cumulant, 0))
    means, shift = scale * np.maximum.accumulate(means), scale * (roots - means)
    return deviation + np.interp(deviation, means, shift)


def coarsened(scores: Floats, chances: Floats, steps: int) -> tuple[Floats, Floats]:
    """Merges scores that agree to one part in ``steps``, so that the cost does not grow with their number."""
    bins = np.rint(steps * np.arcsinh(scores)).astype(np.intp)
    mass, moment = (sums_by(bins - bins.min(), weights) for weights in (chances, chances * scores))
    return moment[mass > 0] / mass[mass > 0], mass[mass > 0]
