"""Statistics for sources that are summarised by counts: of categories, of bins, or of bins and labels."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from tamis._model.arrays import (
    BLOCK_ENTRIES,
    Floats,
    Ints,
    dense,
    mostly_trusted,
    ratio,
    row_blocks,
    scale_rows,
    with_entries,
)
from tamis._model.cells import membership
from tamis._model.statistic import Describe, Reason, Statistic, coarsened, signed_roots
from tamis._statistics.search.deviance import deviance_residuals, expected_deviance
from tamis._statistics.search.eigen import DENSE
from tamis._statistics.search.latest import Latest
from tamis._statistics.search.peers import Peers
from tamis._statistics.search.share_words import percent, percents, top_scoring, value_list
from tamis._statistics.search.spectrum import Direction, Spectrum, distance_statistic
from tamis._tables.table import Counts

BOUNDED = 0.25  # an intraclass correlation from which the ends of the range begin to tell

Naming = Callable[[Ints], str]  # completes "82% of rows are ...", for some columns of the table


class Shares:
    """A finder over a table of counts, which compares the sources' covariance with the multinomial one."""

    def __init__(self, counts: Counts, name: Naming | None = None) -> None:
        self.cells, self.categories = counts.cells, counts.categories
        self.name = name or partial(value_list, counts.categories)
        self.table, self.by_source = counts.table, counts.cells.total(counts.table)
        table = scale_rows(counts.table, 1 / counts.cells.sizes)
        size = table.shape[0] * table.shape[1]
        is_full = table.shape[1] <= DENSE or size <= max(3 * table.nnz, BLOCK_ENTRIES)
        self.frequencies: Any = table.toarray() if is_full else table
        self.latest = Latest[Spectrum]()

    def __call__(self, trust: Floats, suspects: Floats | None) -> Iterator[Statistic]:
        if comparison := self.compare(trust):
            yield from comparison.directions(suspects)
            if suspects is None:
                yield from comparison.distances()

    def compare(self, trust: Floats) -> "Comparison | None":
        """The sources against their trusted peers, or None if there is nothing to compare."""
        peers = Peers.weighed(self.cells, trust)
        if len(self.categories) < 2 or not trust @ (peers.noise < np.inf):
            return None
        return Comparison(self, peers, trust)


class Comparison:
    """Each source's shares beside its peers', with categories scaled so that sampling noise is round."""

    def __init__(self, shares: Shares, peers: Peers, trust: Floats) -> None:
        self.shares, self.peers, self.trust, self.cells = shares, peers, trust, shares.cells
        self.profiles, total = peers.pool @ shares.frequencies, peers.rows.sum()  # sparse if wide
        self.pooled = peers.rows @ self.profiles / total
        self.scale = 1 / np.sqrt(self.pooled + 1 / total)
        self.strata = peers.over_strata(peers.blend)

    def chances(self, profiles: Floats, strata: Any, columns: Any = slice(None)) -> Floats:
        """From these entries of the profiles. What no peer has reported is rare, not impossible."""
        rows, total = self.peers.rows[strata], self.peers.rows.sum()
        unseen = 0.5 * (self.pooled[columns] + 1 / max(total, len(self.pooled))) / np.maximum(rows, 1)
        return np.maximum(profiles, np.maximum(unseen, 0.5 / total))  # a part of one row

    def _blocks(self, width: int = 0) -> Iterator[tuple[slice, Floats]]:
        """The profiles of a few strata at a time, since strata times categories may not fit in memory."""
        for strata in row_blocks(len(self.peers.rows), max(len(self.pooled), width)):
            yield strata, dense(self.profiles[strata])

    @cached_property
    def spectrum(self) -> Spectrum:
        return self.shares.latest.at(self.trust, self._spectrum)

    def _spectrum(self, trust: Floats) -> Spectrum:
        cloud, squares = self._cloud()
        dimensions = float(self.pooled * (1 - self.pooled) @ self.scale**2)
        return Spectrum(cloud, squares, self.peers.noise, dimensions, trust, self.cells.search_size)

    def directions(self, suspects: Floats | None) -> Iterator[Statistic]:
        """The leading weightings of the categories, or the one that best tells the suspects apart."""
        return map(self._statistic, self.spectrum.directions(suspects))

    def along(self, scores: Floats, dimensions: float = 0) -> Statistic:
        """The statistic for any scores of the categories, picked from among so many dimensions."""
        vector = (scores - self.pooled @ scores) / self.scale
        vector = ratio(vector, np.linalg.norm(vector))
        deviation = self.peers.gaps((self.shares.frequencies @ (vector * self.scale))[:, None])[:, 0]
        if dimensions:
            return self._statistic(self.spectrum.searched(vector, deviation, dimensions))
        return self._statistic(Direction(vector, deviation, dimensions))

    def distances(self) -> Iterator[Statistic]:
        """Tests that need no direction, for sources that each err in their own way."""
        yield from self._deviance()
        yield from self._novelty()

    def _deviance(self) -> Iterator[Statistic]:
        """Each source's distance from its peers over all categories at once, the rare ones merged."""
        merge = membership(groups := self._merged(), groups.max() + 1).T
        if merge.shape[1] < 3:
            return
        known = np.isfinite(self.peers.noise)
        noise, tau2 = np.where(known, self.peers.noise, 1), self.spectrum.tau2
        parts = scale_rows(self.shares.table, self.peers.blend / self.cells.sizes)
        # Entries that land in one place are added up on the way to a dense array.
        places = groups.astype(parts.indices.dtype)[parts.indices], parts.indptr
        own = self.cells.total(
            sparse.csr_array((parts.data, *places), (len(self.cells.sizes), merge.shape[1])).toarray()
        )
        least = [self.chances(profiles, (strata, None)).min(axis=1) for strata, profiles in self._blocks()]
        chances = np.maximum(dense(self.profiles @ merge), np.concatenate(least)[:, None])
        expected = chances if len(chances) == 1 else np.where(known[:, None], self.strata @ chances, 1)
        residuals = deviance_residuals(own, expected, noise, tau2)
        residuals[~known] = 0
        squares = np.einsum("ij,ij->i", residuals, residuals)
        freedom = expected_deviance(chances, self.strata, 1 / (noise + tau2))
        dimensions = float(np.average(freedom, weights=self.trust * self.cells.search_size))
        spectrum = Spectrum(
            residuals, squares, self.peers.noise, dimensions, self.trust, self.cells.search_size
        )
        yield distance_statistic(
            spectrum.distances(), freedom, partial(_excess_words, self), spectrum.slack(self.cells)
        )

    def _novelty(self) -> Iterator[Statistic]:
        """Each source's share of values that no other trusted source reports, which merging would hide."""
        cells, counts, kept = self.cells, self.shares.by_source, mostly_trusted(self.trust)
        reporters = kept @ with_entries(counts, np.sign(counts.data))
        novel = np.where(kept, counts @ (1.0 * (reporters == 1)), counts @ (1.0 * (reporters == 0)))
        if not novel.any():
            return
        own, weights = ratio(novel, cells.n_rows), self.trust * cells.search_size
        usual = (weights @ own + 0.5) / (weights.sum() + 1)
        noise, tau2 = self.peers.noise, self.spectrum.tau2
        finite = np.minimum(noise, 1e6)
        deviation = deviance_residuals(own[:, None].copy(), np.array([[usual]]), finite, tau2).ravel()

        def describe(sources: Ints) -> list[Reason]:
            return [
                Reason(
                    f"{percent(share)} of {n:,.0f} rows have values that no trusted source reports",
                    f"for others it is {percent(weights @ own / weights.sum())}",
                )
                for share, n in zip(own[sources], cells.n_rows[sources], strict=True)
            ]

        label = "the share of values that no other source reports"
        yield Statistic(label, deviation, np.sqrt(noise + tau2), describe, rough=True, one_sided=True)

    def _merged(self) -> Ints:
        """A group for each category, such that a typical source expects a quarter of a row in each.

        Rare categories are merged with their neighbours. Merging them by frequency would gather the ones
        that happen to be low, and every source that had no part in that would look odd.
        """
        least = np.clip(0.25 / self.cells.typical, 1 / DENSE, 0.05)
        rare = self.pooled < least
        mass = np.cumsum(self.pooled * rare)
        runs = np.minimum((mass - self.pooled / 2) // least, max(mass[-1] // least - 1, 0))
        return np.unique(np.where(rare, runs, DENSE + np.arange(len(rare))), return_inverse=True)[1]

    def _cloud(self) -> tuple[Any, Floats]:
        """The scaled gaps and their squared lengths. A sparse table is never centred, so it stays sparse."""
        if not sparse.issparse(self.shares.frequencies):
            cloud = self.peers.gaps(self.shares.frequencies)
            cloud *= self.scale
            return cloud, np.einsum("ij,ij->i", cloud, cloud)
        from scipy.sparse.linalg import aslinearoperator  # slow to import, and few tables are so wide

        parts = self.peers.blend * self.peers.reach
        own = self.cells.total(scale_rows(self.shares.frequencies, parts))
        own.data *= self.scale[own.indices]
        strata, profiles = self.peers.over_strata(parts), self.profiles * self.scale
        cross = np.zeros(self.cells.n_sources)
        for some, block in self._blocks(self.cells.n_sources):
            scaled = (block * self.scale).T
            cross += (strata[:, some] * (2 * (own @ scaled) - strata @ (profiles @ scaled))).sum(axis=1)
        cloud = aslinearoperator(own) - aslinearoperator(strata) @ aslinearoperator(profiles)
        return cloud, np.maximum(with_entries(own, own.data**2).sum(axis=1) - cross, 0)

    def _bend(self, vector: Floats) -> Floats | float:
        """How far each source's place on the leading axis may honestly carry it along another direction.

        A habit, such as leniency, tilts the odds of the categories. So the shares move along a curve, whose
        ends would pass for clusters. This is the tilt's term of second order.
        """
        spectrum = self.spectrum
        if not spectrum.n_spikes:
            return 0
        axis = spectrum.axes[:, 0]
        curvature = (vector - (vector @ axis) * axis) @ (axis**2 * self.scale) / 2
        return curvature * spectrum.habits

    def _statistic(self, direction: Direction) -> Statistic:
        scores = direction.vector * self.scale
        variances, outcomes = [], []
        for strata, profiles in self._blocks():
            centred, chances = scores - (profiles @ scores)[:, None], self.chances(profiles, (strata, None))
            variances.append(np.sum(chances * centred**2, axis=1))
            outcomes.append((centred.ravel(), (self.peers.rows[strata, None] * chances).ravel()))
            if len(outcomes) > 1:
                outcomes = [coarsened(*np.hstack(outcomes), 1024)]
        variance = self.strata @ np.concatenate(variances)
        error = np.sqrt(self.peers.noise * np.where(variance > 0, variance, np.inf))
        if direction.dimensions:
            error = np.hypot(error, self._bend(direction.vector))
        label, describe = _direction_words(self, scores, direction.deviation)
        # Shares are bounded, so sources that differ much on the scale of one row cannot be normal.
        between = self.spectrum.tau2_along(direction.vector) if direction.regularity else 0
        normality = 1 / (1 + (between / BOUNDED) ** 2)
        return Statistic(
            label,
            signed_roots(direction.deviation, *outcomes[0]),
            error,
            describe,
            direction.dimensions,
            regularity=normality * direction.regularity,
            tau2=normality * direction.tau2,
        )


def _direction_words(comparison: Comparison, scores: Floats, deviation: Floats) -> tuple[str, Describe]:
    """A label for a scoring of the categories, and sentences that name the end that each source leans to."""
    chances = comparison.scale**-2.0 / np.sum(comparison.scale**-2.0)
    high, low = top_scoring(scores, chances), top_scoring(-scores, chances)

    def describe(sources: Ints) -> list[Reason]:
        sentences, leans_high = np.empty(len(sources), dtype=object), deviation[sources] >= 0
        for here, columns in ((leans_high, high), (~leans_high, low)):
            sentences[here] = _sentences(comparison, sources[here], columns)
        return sentences.tolist()

    return f"the lean towards rows that are {comparison.shares.name(high)}", describe


def _excess_words(comparison: Comparison, sources: Ints) -> list[Reason]:
    """Sentences that name the category that each source has most in excess."""
    cells = comparison.cells
    blend = membership(cells.source, cells.n_sources, comparison.peers.blend)[sources]
    own = sparse.coo_array(blend @ comparison.shares.frequencies)
    stratum = comparison.strata[sources].argmax(axis=1)[own.row]
    usual = comparison.chances(dense(comparison.profiles[stratum, own.col]), stratum, own.col)
    own.data = (own.data * np.log(own.data / usual) - own.data + usual) * (own.data > usual) + 1e-12
    # SciPy's own argmax loops over the rows in Python.
    peaks, most = np.zeros(len(sources)), np.full(len(sources), own.shape[1] - 1)
    np.maximum.at(peaks, own.row, own.data)
    at_peak = own.data == peaks[own.row]
    np.minimum.at(most, own.row[at_peak], own.col[at_peak])
    sentences = np.empty(len(sources), dtype=object)
    for column in np.unique(most):
        sentences[most == column] = _sentences(comparison, sources[most == column], np.array([column]))
    return sentences.tolist()


def _sentences(comparison: Comparison, sources: Ints, columns: Ints) -> list[Reason]:
    cells, chosen = comparison.cells, 1.0 * np.bincount(columns, minlength=len(comparison.pooled))
    n_rows = cells.n_rows[sources]
    own = comparison.shares.by_source[sources] @ chosen / n_rows
    usual = comparison.strata[sources] @ (comparison.profiles @ chosen)
    vector = (chosen - comparison.pooled @ chosen) / comparison.scale
    tau2 = comparison.spectrum.tau2_along(ratio(vector, np.linalg.norm(vector)))
    spread = np.sqrt(np.maximum(usual * (1 - usual), 0) * (1 / cells.capped[sources] + tau2))
    name, others = comparison.shares.name(columns), "others" if cells.strata is None else "its peers"

    @cache  # once rounded, the figures of many sources repeat
    def sentence(n: float, share: str, mean: str, sd: str) -> Reason:
        return Reason(f"{share} of {n:,.0f} rows are {name}", f"{others} give {mean} ± {sd}")

    return list(map(sentence, n_rows.tolist(), *map(percents, (own, usual, spread))))
