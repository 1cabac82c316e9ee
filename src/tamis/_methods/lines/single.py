"""One line, from sources of which most are good."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tamis._core.arrays import Floats
from tamis._core.audit import Audit
from tamis._core.finding import Finder, Finding
from tamis._core.fit import Fit
from tamis._core.loop import sift
from tamis._core.peers import ratio
from tamis._core.rules import Rules
from tamis._core.tables import Rows, Table
from tamis._core.verdict import screen
from tamis._core.whitening import whitener
from tamis._methods.lines.basis import Basis, basis_of
from tamis._methods.lines.compact import compact_rows
from tamis._methods.lines.comparison import Comparison
from tamis._methods.lines.design import Design
from tamis._methods.lines.findings import line_findings
from tamis._methods.lines.wording import Wording


@dataclass(frozen=True)
class LineFit(Fit):
    """``estimate`` and ``pooled`` hold the coefficients, then the intercept."""

    rows: Rows
    basis: Basis
    names: Sequence[str]


def robust_line(
    table: Table, rules: Rules, fit_intercept: bool = True, names: Sequence[str] | None = None
) -> LineFit:
    """Filters on the sources' gradients, and fits least squares to the rest. The target is the last column.

    Assumes that most sources are good, and that rows are independent given their source. After Das, Jain,
    Kong and Sen, "Efficient list-decodable regression using batches" (ICML 2023). It departs from them in
    scaling a whole source's gradient by its own residuals, where they clip each row: trust then rests on
    the very moments that enter the estimate, and an engine can compute them in one pass. The noise level
    is estimated, and honest sources may differ in line and noise.
    """
    rows = compact_rows(table)
    basis = basis_of(rows, fit_intercept, np.float64)
    names = [f"x{j}" for j in range(rows.values.shape[1] - 1)] if names is None else names
    design = basis.design(rows)
    audit = sift(_finder(design, rows, basis, names), rows.cells, rules)
    line, influence = _weighted_line(design, audit.trust)
    pooled = design.least_squares(ratio(rows.cells.n_rows, rows.cells.capped)[design.source])
    return LineFit(
        basis.restore(line), basis.restore(pooled), audit, basis.change(influence), rows, basis, names
    )


def screen_line(fit: LineFit, new: Table, rules: Rules) -> Audit:
    """Audits new sources against a fit."""
    old, added = fit.rows, compact_rows(new)
    rows = Rows(
        old.cells.join(added.cells),
        np.concatenate([old.cell, added.cell + len(old.cells.sizes)]),
        np.concatenate([old.values, added.values]),
        np.concatenate([old.multiplicity, added.multiplicity]),
    )
    return screen(_finder(fit.basis.design(rows), rows, fit.basis, fit.names), fit.audit, added.cells, rules)


def _finder(design: Design, rows: Rows, basis: Basis, names: Sequence[str]) -> Finder:
    wording = Wording(basis, names, rows.cells.n_rows)

    @lru_cache(maxsize=1)  # the audit asks several questions at the final trust
    def compare(trust: bytes) -> Comparison | None:
        return Comparison.of(design, rows.cells, rows.cell, np.frombuffer(trust))

    def find(trust: Floats, suspects: Floats | None) -> Iterator[Finding]:
        if comparison := compare(trust.astype(np.float64).tobytes()):
            yield from line_findings(comparison, suspects, wording)

    return find


def _weighted_line(design: Design, trust: Floats) -> tuple[Floats, Floats]:
    """Trust-weighted least squares, and each source's influence on it."""
    line = design.least_squares(trust[design.source])
    white = whitener(design.gram(trust) / (trust @ design.sizes))
    gradients = ratio(design.gradients(design.residuals(line)), design.sizes[:, None])
    return line, gradients @ white @ white.T
