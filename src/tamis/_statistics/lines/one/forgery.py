"""Marks of forgery: far-out inputs, and too little noise. They count only beside a line that differs."""

from collections.abc import Iterator

import numpy as np

from tamis._model.arrays import Floats, Mask, median, quantiles, ratio
from tamis._model.statistic import Statistic
from tamis._statistics.lines.one.consensus import Consensus
from tamis._statistics.lines.one.wording import Wording
from tamis._statistics.search.eigen import lanczos
from tamis._statistics.search.spread import cube_roots, spread_statistic

# A bloc's direction stands well clear of the others, so rough searches find it.
CONCENTRATIONS = 2
LANCZOS_STEPS = 8
# Under this many rows, chance makes a source's input moments about as uneven as a bloc's.
FEW_ROWS = 5


def remote_inputs(consensus: Consensus, wording: Wording) -> Iterator[Statistic]:
    """A bloc with far-out inputs can hold the line so firmly that honest sources barely seem to object."""
    small = quantiles(consensus.design.sizes, consensus.trust, [0.25])[0] < FEW_ROWS
    for search in (_most_uneven, _most_overruled) if small else (_most_uneven,):
        direction = search(consensus)
        ratios = _spreads(consensus, direction)
        words = wording.inputs(consensus.white @ direction, ratios)
        yield spread_statistic(*words, ratios, consensus.design.sizes, is_mark=True)


def too_little_noise(consensus: Consensus, wording: Wording, flat: Mask) -> Statistic:
    """Forged rows tend to lie closer to their line than honest noise would let them.

    So do those of an honest source that saw no event, so a ``flat`` target is no evidence.
    """
    noise = consensus.noise
    deviation, variance = cube_roots(noise.ratios, noise.rows)
    label, describe = wording.noise(noise)
    error = np.where((noise.rows > 0) & ~flat, np.sqrt(variance), np.inf)
    return Statistic(label, -deviation, error, describe, rough=True, one_sided=True, is_mark=True)


def _spreads(consensus: Consensus, direction: Floats) -> Floats:
    """Each source's mean square input along a direction, over the median source's."""
    design = consensus.design
    spread = ratio(design.totals(np.square(design.fitted(direction))), design.sizes)
    return spread / max(median(spread, consensus.trust * (design.sizes > 0)), np.finfo(float).eps)


def _most_uneven(consensus: Consensus) -> Floats:
    """The direction in which the sources' input moments have the largest mean square."""
    design, width = consensus.design, consensus.design.width
    search_size = consensus.trust * np.minimum(design.sizes, consensus.typical)
    weights = ratio(search_size, design.sizes**2)[design.source] * design.repeats

    def times(direction: Floats) -> Floats:
        moments = design.gradients(design.fitted(direction))
        return (weights * design.own_fitted(moments)) @ design.inputs

    return lanczos(times, width, min(width, LANCZOS_STEPS))[1][:, -1]


def _most_overruled(consensus: Consensus) -> Floats:
    """The direction in which the sources with large residuals have least to say.

    This finds blocs whose sources are too small for their moments to stand out. Rousseeuw and Van
    Driessen's concentration steps then turn it to where half of the sources vary least.
    """
    weights = consensus.weights * consensus.noise.ratios
    for _ in range(CONCENTRATIONS + 1):
        direction = np.linalg.eigh(consensus.design.gram(weights))[1][:, 0]
        weights = consensus.weights * (_spreads(consensus, direction) <= 1)
    return direction
