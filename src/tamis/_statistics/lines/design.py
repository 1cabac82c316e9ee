"""Rows grouped by source, in coordinates where the inputs are white."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from tamis._model.arrays import Floats, Ints, Mask, row_blocks
from tamis._model.cells import adder
from tamis._statistics.search.whitening import gram, whitener

# Inputs are remote beyond this many typical deviations from the centre, in root mean square.
REACH = 5


@dataclass(frozen=True)
class Design:
    """A regression's rows. A line is a vector of coefficients, and `lines` has one to a row."""

    inputs: Floats
    target: Floats
    repeats: Floats
    source: Ints
    n_sources: int
    resolution: float
    """Residuals this small are rounding: the least noise level that a line can have."""

    @property
    def width(self) -> int:
        return self.inputs.shape[1]

    @cached_property
    def sizes(self) -> Floats:
        return np.bincount(self.source, self.repeats, self.n_sources).astype(np.float64)

    @cached_property
    def _adder(self) -> sparse.csc_array:
        return adder(self.source, self.n_sources, self.repeats)

    @cached_property
    def lengths(self) -> Floats:
        """The squared length of each row's inputs."""
        return np.einsum("ij,ij->i", self.inputs, self.inputs)

    def totals(self, per_row: Floats) -> Floats:
        """Sums over each source's rows."""
        return self._adder @ per_row

    def gradients(self, residuals: Floats) -> Floats:
        """Each source's sum of residual times input: the gradient of its loss."""
        add_up = copy(self._adder)  # shares the layout, whose checks cost as much as the product
        add_up.data = (self.repeats * residuals).astype(self.inputs.dtype, copy=False)
        return np.asarray(add_up @ self.inputs)

    def fitted(self, lines: Floats) -> Floats:
        return self.inputs @ lines.T.astype(self.inputs.dtype)

    def own_fitted(self, lines: Floats) -> Floats:
        """Per row, the value of its own source's line."""
        blocks = ((self.inputs[rows], self.source[rows]) for rows in row_blocks(*self.inputs.shape))
        return np.concatenate([np.einsum("ij,ij->i", x, lines.take(source, axis=0)) for x, source in blocks])

    def residuals(self, lines: Floats) -> Floats:
        fitted = self.fitted(lines)
        return np.subtract(self.target if lines.ndim == 1 else self.target[:, None], fitted, out=fitted)

    def gram(self, weights: Floats) -> Floats:
        """The inputs' sums of products, with these weights on the sources."""
        return gram(self.inputs, weights[self.source] * self.repeats)

    def least_squares(self, weights: Floats) -> Floats:
        """The line that fits best with these weights on the rows."""
        return self.solution(weights)[0]

    def solution(self, weights: Floats) -> tuple[Floats, Floats]:
        """That line, and the whitener of the inputs' weighted sums of products, which it takes to find."""
        weights = (weights * self.repeats).astype(self.inputs.dtype)
        white = whitener(gram(self.inputs, weights))
        return white @ ((weights * self.target) @ self.inputs @ white), white

    def ranked(self) -> Ints:
        """Sources by size, then by misfit: an order that owes nothing to their names."""
        return np.lexsort((self.totals(np.square(self.target, dtype=np.float64)), self.sizes))

    def only(self, sources: Mask) -> "Design":
        rows = np.flatnonzero(sources[self.source])
        renumbered = (np.cumsum(sources) - 1)[self.source[rows]]
        kept = self.inputs[rows], self.target[rows], self.repeats[rows]
        return Design(*kept, renumbered, int(sources.sum()), self.resolution)


def solve(matrix: Floats, vector: Floats) -> Floats:
    """Solves normal equations, leaving at zero what they do not determine."""
    white = whitener(matrix)
    return white @ (vector @ white)
