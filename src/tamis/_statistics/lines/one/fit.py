"""One line, from sources of which most are good."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import stdtrit

from tamis._model.account import screen
from tamis._model.arrays import Floats, Mask, ratio
from tamis._model.audit import Audit, Verdict, inconclusive
from tamis._model.loop import sift
from tamis._model.rules import Rules
from tamis._model.statistic import Finder, Statistic
from tamis._statistics.inference.equations import LOST, Equations
from tamis._statistics.inference.refitting import RegressionFit
from tamis._statistics.lines.basis import Basis, basis_of
from tamis._statistics.lines.design import Design
from tamis._statistics.lines.events import event_noise, flat_sources
from tamis._statistics.lines.one.compact import compact_rows
from tamis._statistics.lines.one.consensus import Consensus
from tamis._statistics.lines.one.effect import effect_statistic, place_of
from tamis._statistics.lines.one.statistics import line_statistics
from tamis._statistics.lines.one.wording import Wording
from tamis._statistics.search.latest import Latest
from tamis._statistics.search.whitening import whitener
from tamis._tables.table import Rows, Table

# An effective number of sources under this is nearer to one than to two.
LONE = 1.5


@dataclass(frozen=True)
class LineFit(RegressionFit):
    """``estimate`` and ``pooled`` hold the coefficients, then the intercept."""

    rows: Rows
    basis: Basis
    names: Sequence[str]
    line: Floats  # the estimate, in the basis
    effect: int | None  # the place of the coefficient on which sources are tested first

    def equations(self, rows: Floats) -> Equations:
        design = self.basis.design(self.rows)
        taken = np.flatnonzero(rows[design.source])
        return Equations(
            inputs=design.inputs[taken],
            target=design.target[taken, None],
            source=design.source[taken],
            shares=self.rows.weights(np.ones(len(rows)))[taken],
            n_sources=len(rows),
            start=self.line[None],
            reading=self.basis.change(np.eye(design.width)).T,
        )

    def sampling_interval(self, level: float) -> tuple[Floats, Floats]:
        """Widened for coefficients that rest on few sources, such as that of a rare indicator.

        Those sources' residuals understate their errors, and show nothing at all if there is only one.
        """
        half, count = self.critical_value(level), self._sources_behind()
        overall = 1 / (self.audit.weight @ self.audit.weight)
        if np.isfinite(half):
            few = np.maximum(count, 2)
            own = stdtrit(few - 1, (1 + level) / 2) * np.sqrt(few / (few - 1) * (1 - 1 / overall))
            half = np.where(count < LONE, np.inf, np.maximum(own, half) * self.standard_error())
        return self.estimate - half, self.estimate + half

    def undetermined(self) -> Mask:
        gram = self.basis.design(self.rows).gram(self.audit.trust)
        axes = np.linalg.eigh(gram)[1].T
        reach = np.abs(self.basis.change(axes))
        blind = len(gram) - whitener(gram).shape[1]
        return reach[:blind].max(axis=0, initial=0) > LOST * reach.max(axis=0, initial=0)

    def _sources_behind(self) -> Floats:
        """Per entry, the effective number of sources in its variance (after Bell and McCaffrey)."""
        design, trust = self.basis.design(self.rows), self.audit.trust
        white = whitener(design.gram(trust))
        influences = self.basis.change(trust[design.source, None] * design.inputs @ (white @ white.T))
        parts = design.totals(np.square(ratio(influences, np.abs(influences).max(axis=0))))
        count = ratio(parts.sum(axis=0) ** 2, np.sum(parts**2, axis=0))
        # An entry that is fixed at 0, as for a constant column, is as sure as it can be.
        return np.where(parts.any(axis=0), count, len(trust))

    def screen(self, new: Table, rules: Rules) -> Audit:
        """Audits new sources against this fit."""
        added = compact_rows(new)
        rows = self.rows.join(added)
        find = _finder(self.basis.design(rows), rows, self.basis, self.names, self.effect)
        return screen(find, self.audit, added.cells, rules)


def robust_line(
    table: Table,
    rules: Rules,
    fit_intercept: bool,
    names: Sequence[str] | None,
    effect: str | int | None = None,
    audit: Audit | None = None,
) -> LineFit:
    """Filters on the sources' gradients, and fits least squares to the rest. The target is the last column.

    Assumes that most sources are good, and that rows are independent given their source. After Das, Jain,
    Kong and Sen, "Efficient list-decodable regression using batches" (ICML 2023). It departs from them in
    scaling a whole source's gradient by its own residuals, where they clip each row: trust then rests on
    the very moments that enter the estimate, and an engine can compute them in one pass. The noise level
    is estimated, and honest sources may differ in line and noise. An ``audit`` of these sources, if there is
    one already, takes the filter's place.
    """
    rows = rules.sized(compact_rows(table))
    basis = basis_of(rows, fit_intercept, np.float64)
    names = [f"x{j}" for j in range(rows.values.shape[1] - 1)] if names is None else names
    design, place = basis.design(rows), None if effect is None else place_of(effect, names, basis)
    if must_filter := audit is None:
        audit = sift(_finder(design, rows, basis, names, place), rows.cells, rules)
    if (noise := event_noise(rows, basis, audit.trust)) > basis.resolution:
        basis = replace(basis, resolution=noise)
        design = basis.design(rows)
        if must_filter:
            audit = sift(_finder(design, rows, basis, names, place), rows.cells, rules)
    if design.sizes.sum() <= design.width and audit.verdict != Verdict.INCONCLUSIVE:
        note = f"A line of {design.width} coefficients fits any {design.width} rows. Use fewer features."
        audit = inconclusive(audit, note)
    line, influence = _weighted_line(design, audit.trust)
    pooled = design.least_squares(ratio(rows.cells.n_rows, rows.cells.capped)[design.source])
    estimate, pooled = basis.restore(line), basis.restore(pooled)
    return LineFit(estimate, pooled, audit, basis.change(influence), rows, basis, names, line, place)


def _finder(design: Design, rows: Rows, basis: Basis, names: Sequence[str], effect: int | None) -> Finder:
    wording = Wording(basis, names, rows.cells.n_rows)
    flat = flat_sources(rows, basis) & (design.sizes > 1)
    latest, compare = Latest[Consensus | None](), partial(Consensus.of, design, rows.cells, rows.cell)

    def find(trust: Floats, suspects: Floats | None) -> Iterator[Statistic]:
        if consensus := latest.at(trust, compare):
            if effect is not None and suspects is None:
                yield from effect_statistic(consensus, effect, wording)
            yield from line_statistics(consensus, suspects, wording, flat)

    return find


def _weighted_line(design: Design, trust: Floats) -> tuple[Floats, Floats]:
    """Trust-weighted least squares, and each source's influence on it."""
    line, white = design.solution(trust[design.source])
    gradients = ratio(design.gradients(design.residuals(line)), design.sizes[:, None])
    return line, gradients @ (trust @ design.sizes * white @ white.T)
