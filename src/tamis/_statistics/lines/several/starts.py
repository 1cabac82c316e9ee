"""A mixture's first lines: by the thesis's gradient descent, or from sources drawn at random."""

import numpy as np

from tamis._model.arrays import Floats, Mask
from tamis._statistics.lines.design import Design, solve
from tamis._statistics.lines.gradients import CLIP_DEVIATIONS, nearness, noise_level, shared_subspace
from tamis._statistics.lines.several.likelihood import LineMixture, even_mixture
from tamis._statistics.search.whitening import gram

# Random starts for each line that there is room for. The spare ones save most of the later splitting.
STARTS_PER_LINE = 1.25
# Time and memory grow with the starts; splitting finds any further lines.
MAX_STARTS = 40
# The largest sources serve as the thesis's medium batches: this many for each line that there is room for.
MEDIUM_PER_LINE = 16
# Descents for each such line, at most. Some find a line twice, and some find none.
SEEDS_PER_LINE = 4
# A gradient is like the seed's within this multiple of the squared distance that sampling explains.
ALIKE = 1.5
# The fewest and the most sources that are taken to be like the seed, as multiples of min_share.
PEERS = np.array([0.25, 2])
# A descent ends with a step under this share of the clip, or wanders until it has taken this many.
TOLERANCE, MAX_STEPS = 0.05, 20


def random_start(design: Design, min_share: float, rng: np.random.Generator) -> LineMixture:
    """Each line is the least change of the reference line that fits one source drawn at random."""
    seeds = rng.permutation(design.ranked())[: min(int(np.ceil(STARTS_PER_LINE / min_share)), MAX_STARTS)]
    lines = np.array([_nearest_fit(_single(design, seed)) for seed in seeds])
    spread = noise_level(design, design.target)
    return even_mixture(lines, np.full(len(lines), spread), spread)


def gradient_start(design: Design, min_share: float, rng: np.random.Generator) -> LineMixture:
    """Algorithm 10 of Jain (2023), seeded by one medium source after another, as in its Corollary 107.

    Departures: every step reuses all the rows, and takes means where the thesis takes medians of means. A
    source that an earlier descent ended among is no seed, which keeps the list short.
    """
    n_lines = int(np.ceil(1 / min_share))
    shuffled = rng.permutation(design.ranked())  # so that ties in size favour no line
    largest = shuffled[np.argsort(design.sizes[shuffled], kind="stable")[-MEDIUM_PER_LINE * n_lines :]]
    medium = design.only(np.isin(np.arange(design.n_sources), largest))
    lines, scales, covered = [], [], np.zeros(medium.n_sources, dtype=bool)
    for seed in rng.permutation(medium.ranked()):
        if not covered[seed] and len(lines) < SEEDS_PER_LINE * n_lines:
            line, alike = _descend(design, medium, seed, n_lines)
            peers = medium.only(alike)
            lines.append(line)
            scales.append(noise_level(peers, peers.residuals(line)))
            covered |= alike
    return even_mixture(np.array(lines), np.array(scales), noise_level(design, design.target))


def _descend(design: Design, medium: Design, seed: int, n_lines: int) -> tuple[Floats, Mask]:
    """The seed's line, and the medium sources whose gradients are like the seed's there."""
    line, own = np.zeros(design.width), _single(medium, seed)
    for _ in range(MAX_STEPS):
        clip = CLIP_DEVIATIONS * noise_level(own, own.residuals(line))  # Algorithm 13
        subspace = shared_subspace(design, _clipped_at(design, line, clip), n_lines)
        projected = _clipped_at(medium, line, clip)[:, None] * medium.fitted(subspace.T)
        gradient, alike = _shared_gradient(medium, projected, seed, n_lines)
        line = line + subspace @ gradient  # with white inputs, a unit step is Newton's
        if np.linalg.norm(gradient) < TOLERANCE * clip:
            break
    return line, alike


def _shared_gradient(medium: Design, projected: Floats, seed: int, n_lines: int) -> tuple[Floats, Mask]:
    """Algorithm 11: the mean of the rows' projected gradients in the sources that are like the seed.

    The thesis bounds an unbiased estimate of each distance, which takes far more rows to tell lines apart.
    Here the distance is compared with what the seed's own rows would give by sampling.
    """
    sizes, own = medium.sizes, medium.source == seed
    gradients = medium.totals(projected) / sizes[:, None]
    distances = np.square(gradients - gradients[seed]).sum(axis=1) / (1 / sizes + 1 / sizes[seed])
    sampling = np.average(np.square(projected[own]).sum(axis=1), weights=medium.repeats[own])
    alike = distances <= np.clip(ALIKE * sampling, *np.quantile(distances, np.minimum(PEERS / n_lines, 1)))
    return np.average(gradients[alike], axis=0, weights=sizes[alike]), alike


def _clipped_at(design: Design, line: Floats, clip: float) -> Floats:
    """Rows with remote inputs count for less, or a unit step would overshoot, further each time."""
    return np.clip(design.residuals(line), -clip, clip) * nearness(design)


def _nearest_fit(source: Design) -> Floats:
    """Ridge regression for a change of line that is about as large as the noise."""
    curvature = gram(source.inputs, source.repeats) + source.width * np.eye(source.width)
    return solve(curvature, source.gradients(source.target)[0])


def _single(design: Design, source: int) -> Design:
    return design.only(np.arange(design.n_sources) == source)
