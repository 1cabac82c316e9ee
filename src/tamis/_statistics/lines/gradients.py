"""Clipped gradients: the line at which they balance, and the direction in which sources disagree."""

import numpy as np

from tamis._model.arrays import QUARTILE, Floats, median
from tamis._model.chance import noise_edge
from tamis._statistics.lines.design import REACH, Design
from tamis._statistics.search.whitening import gram, whitener

# Residuals are clipped at this many robust deviations, which costs 1% of efficiency under normal noise.
CLIP_DEVIATIONS = 2.0
# Reweighting converges linearly, and stops once the line moves by less than this share of the clip.
CLIP_TOLERANCE = 0.02
MAX_REWEIGHTINGS = 30
# Sources disagree beyond this multiple of the noise edge, which is exact only if they are equally noisy.
OVERDISPERSED = 1.05


def noise_level(design: Design, residuals: Floats) -> float:
    return max(median(np.abs(residuals), design.repeats) / QUARTILE, design.resolution)


def clipped(design: Design, residuals: Floats) -> Floats:
    bound = CLIP_DEVIATIONS * noise_level(design, residuals)
    return np.clip(residuals, -bound, bound)


def nearness(design: Design) -> Floats:
    """1 for a row with ordinary inputs, and less for a remote one."""
    return 1 / np.maximum(design.lengths / (REACH**2 * design.width), 1)


def clipped_line(design: Design, start: Floats | None = None) -> Floats:
    """The line at which clipped gradients sum to zero, with the clip set by its own residuals.

    This is Algorithm 8 of Jain (2023), with the clip at two robust deviations. The printed clip
    needs the noise level, and is too wide ever to act. Rows with remote inputs count for less.
    """
    line = np.zeros(design.width) if start is None else start
    residuals = design.residuals(line)
    weights = nearness(design) ** 2
    for _ in range(MAX_REWEIGHTINGS):
        bound = CLIP_DEVIATIONS * noise_level(design, residuals)
        line = design.least_squares(weights * bound / np.maximum(np.abs(residuals), bound))
        previous, residuals = residuals, design.residuals(line)
        if np.median(np.abs(residuals - previous)) < CLIP_TOLERANCE * bound:
            break
    return line


def disagreement(design: Design, residuals: Floats) -> tuple[Floats, float]:
    """The direction in which the sources' gradients vary most, and by how much more than chance allows.

    `residuals` are clipped. The direction is a change of line that moves fitted values by one,
    in root mean square. The dispersion is about 1 at most when all sources share a line.
    """
    weights = design.repeats / design.repeats.sum()
    white = whitener(gram(design.inputs, weights))
    variance = float(weights @ np.square(residuals))
    if not (white.size and variance):
        return np.zeros(design.width), 0.0
    between = gram(design.gradients(residuals), 1 / (design.sizes * design.n_sources * variance))
    values, vectors = np.linalg.eigh(white.T @ between @ white)
    return white @ vectors[:, -1], float(values[-1]) / noise_edge(len(values), design.n_sources)


def shared_subspace(design: Design, residuals: Floats, rank: int) -> Floats:
    """Orthonormal columns that span the gradients of the common lines: Algorithm 14 of Jain (2023).

    Products of gradients from two rows of one source have no noise in their mean. Where the thesis
    takes one pair of halves from each source, this takes every pair of rows.
    """
    weights = design.sizes**-2.0
    all_pairs = gram(design.gradients(residuals), weights)
    self_pairs = gram(design.inputs, weights[design.source] * np.square(design.repeats * residuals))
    return np.linalg.eigh(all_pairs - self_pairs)[1][:, -rank:]
