"""Statistics for the nodes of a random graph: degrees, and the eigenvectors of the centred adjacency."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from tamis._model.arrays import Floats, Ints, median, mostly_trusted, ratio
from tamis._model.chance import TRACY_WIDOM_99
from tamis._model.statistic import Reason, Statistic, signed_roots
from tamis._statistics.search.eigen import eigenpairs
from tamis._statistics.search.share_words import percent

MEAN_SHIFTS = 4  # steps from the most anomalous node to the centre of its group; two or three settle it
BAND = 2**17  # a megabyte of a vector, which stays in the cache while links point all over it
DEGREES_VARY = 0.35  # in log odds: the least that those of a real network do
_PATTERN = "a pattern in who links to whom"


@dataclass(frozen=True)
class Subgraph:
    """The nodes as weighed by trust, and every node's links to them.

    ``links`` is the adjacency matrix. Newcomers, who have no trust, may follow as further rows.
    """

    links: sparse.csr_array
    trust: Floats

    def sum_over_links(self, values: Floats) -> Floats:
        return self.links @ values[: self.links.shape[1]]

    @cached_property
    def degrees(self) -> Floats:
        return self.sum_over_links(self.trust)

    @cached_property
    def partners(self) -> Floats:
        """Per node, the trust in all the others."""
        return self.trust.sum() - self.trust

    @cached_property
    def density(self) -> float:
        return float(np.clip(ratio(self.trust @ self.degrees, self.trust @ self.partners), 0, 1))

    @cached_property
    def chance(self) -> float:
        """The density, but an edge or a gap that never occurred is taken to be rare, not impossible."""
        least = 1 / max(self.trust @ self.partners, 2)
        return float(np.clip(self.density, least, 1 - least))

    @property
    def variance(self) -> float:
        return self.chance * (1 - self.chance)

    @property
    def gap(self) -> Floats:
        """Per node, the share of the trusted nodes that it links to, less the density."""
        return ratio(self.degrees - self.density * self.partners, self.partners)

    @property
    def energy(self) -> Floats:
        """Per node, the sum of squares in its row of the centred adjacency."""
        return self.degrees * (1 - self.density) ** 2 + (self.partners - self.degrees) * self.density**2

    def surplus(self, values: Floats) -> Floats:
        """The centred adjacency times a vector: per node, the sum over its links less that expected."""
        return self.sum_over_links(values) - self.density * (values.sum() - values)

    def dispersion(self, among: Floats) -> float:
        """The variance of these nodes' degrees, over a random graph's."""
        return float(np.average((self.gap / self._error) ** 2, weights=among))

    @cached_property
    def patterns(self) -> tuple[Floats, Floats]:
        """The eigenvectors that stand out, as test vectors, and their strengths: 1 is the limit of detection.

        Rows with more than the average energy are scaled down to it. Otherwise, in a sparse graph, single
        nodes of high degree make the largest eigenvalues (Le, Levina and Vershynin's regularisation).
        """
        size, p = self.trust.sum(), self.density
        usual = self.variance * size
        scale = np.sqrt(self.trust * np.sqrt(usual) / np.maximum(self.energy, usual))
        links = _in_bands(self.links)

        def times(vectors: Floats) -> Floats:
            scaled = scale * vectors.T
            return np.column_stack([scale * (links @ v - p * (v.sum() - v)) for v in scaled])

        signed, axes = eigenpairs(times, len(scale))
        values = np.abs(signed)
        order = np.argsort(-values)
        spiked = order[values[order] > 2 + TRACY_WIDOM_99 / size ** (2 / 3)]
        # A planted pattern of strength t gives the eigenvalue t + 1/t (the spiked Wigner law).
        return scale * axes.T[spiked], (values[spiked] + np.sqrt(values[spiked] ** 2 - 4)) / 2

    @property
    def strength(self) -> float:
        """Of the strongest pattern, or 0 if the spectrum is a random graph's."""
        return float(self.patterns[1].max(initial=0))

    def statistics(self, identical: bool) -> Iterator[Statistic]:
        """Most suspect first. Honest nodes lie together on a single pattern, but maybe not on several."""
        vectors, strengths = self.patterns
        if len(strengths) > 1:
            yield from self._against_worst_group(np.array([self._scores(vector) for vector in vectors]).T)
        for vector, strength in zip(vectors, strengths, strict=True):
            # Each node's own links shape the eigenvector, which feeds back into its noise.
            error = np.full(len(vector), 1 + strength**-2)
            yield Statistic(
                _PATTERN, self._scores(vector), error, self.describe, regularity=1, rough=not identical
            )
        yield replace(self.degree_statistic(), regularity=1)

    def degree_statistic(self, towards: Floats | None = None) -> Statistic:
        """The share of the trusted nodes that each links to. Bad nodes cannot move an honest node's."""
        gap = self.gap
        sign = -1.0 if towards is not None and towards @ gap < 0 else 1.0
        deviation = signed_roots(sign * gap, np.array([0, sign]), np.array([1 - self.chance, self.chance]))
        label = "the share of the trusted nodes that a node links to"
        return Statistic(label, deviation, self._error, self.describe)

    def odds_statistic(self) -> Statistic:
        """The same share for a real network, whose honest degrees vary by factors. Few links are no fault.

        A root of the odds, since on top of their logarithm a skewed shape would explain any hub.
        """
        odds = (self.degrees + 0.5) / (np.maximum(self.partners - self.degrees, 0) + 0.5)
        roots = (odds / median(odds, self.trust)) ** (np.sign(0.5 - self.density + 1e-9) / 4)
        error = np.full(len(odds), DEGREES_VARY)
        return Statistic(
            "the odds of a link", 4 * (roots - 1), error, self.describe, rough=True, one_sided=True
        )

    def describe(self, nodes: Ints) -> list[Reason]:
        """Each node's links to the trusted nodes and to the rest, beside a random graph's."""
        rest = 1 - self.trust[: self.links.shape[1]]
        others = rest.sum() - np.pad(rest, (0, len(self.trust) - len(rest)))[nodes]
        columns = ratio(self.degrees, self.partners)[nodes], self._error[nodes], others
        return [
            Reason(
                f"links to {share:.2%} of the trusted nodes, against {self.density:.2%} ± {error:.2%}"
                + (f", and to {percent(beyond)} of the {n:,.0f} others" if n >= 1 else "")
            )
            for share, error, n, beyond in zip(*columns, ratio(self.links[nodes] @ rest, others), strict=True)
        ]

    @cached_property
    def _error(self) -> Floats:
        squares = np.maximum(self.trust @ self.trust - self.trust**2, 0)
        return np.where(squares > 0, ratio(np.sqrt(self.variance * squares), self.partners), np.inf)

    def _scores(self, vector: Floats) -> Floats:
        return self.surplus(vector) / np.sqrt(self.variance * (vector @ vector))

    def _against_worst_group(self, places: Floats) -> Iterator[Statistic]:
        """How far each node shares the most anomalous group's way of linking to the rest.

        Bad nodes can make honest ones stand out too, by linking to them. Since every odd edge has a bad
        end, the smaller side carries more of a pattern per node, and goes first.
        """
        present = mostly_trusted(self.trust)
        centre = places[np.argmax(present * np.einsum("ij,ij->i", places, places))]
        for _ in range(MEAN_SHIFTS):
            group = self.trust * (places @ centre > centre @ centre / 2)
            centre = ratio(group @ places, group.sum())
        rest = self.trust - group
        if rest.sum() < group.sum():
            group, rest = rest, group
        outside = Subgraph(self.links, rest)
        taste = rest * outside.surplus(group)
        if group.sum() < 2 or not taste.any():
            return
        own_part = group * outside.energy
        deviation = (outside.surplus(taste) - own_part) / np.sqrt(outside.variance * (taste @ taste))
        yield Statistic(_PATTERN, deviation, np.ones(len(rest)), self.describe, rough=True)


def _in_bands(links: sparse.csr_array) -> sparse.csr_array | sparse.coo_array:
    """The same matrix, stored a band of columns at a time, so that a product's time grows linearly."""
    if links.shape[1] <= BAND:
        return links
    entries = links.tocoo(copy=False)
    order = np.argsort((entries.col // BAND).astype(np.uint16), kind="stable")  # a radix sort
    return sparse.coo_array((entries.data[order], (entries.row[order], entries.col[order])), links.shape)
