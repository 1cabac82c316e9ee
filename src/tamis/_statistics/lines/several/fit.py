"""Which lines are reported, who follows them, and how far each could be off."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tamis._model.account import account, screen
from tamis._model.arrays import Floats, Ints, Mask, ratio
from tamis._model.audit import Audit, Verdict, inconclusive
from tamis._model.outcome import Outcome
from tamis._model.rules import Rules
from tamis._statistics.inference.fit import Fit
from tamis._statistics.lines.basis import Basis
from tamis._statistics.lines.design import Design
from tamis._statistics.lines.noise import WILD
from tamis._statistics.lines.several.likelihood import LineMixture, chances, evidence, nearest
from tamis._statistics.lines.several.misfit import Misfit
from tamis._statistics.search.whitening import whitener
from tamis._tables.table import Rows

NO_LINE = -1
# Sources less likely than this to follow a line add nothing to its interval.
UNLIKELY = 0.01
# Times that the band of noise levels is refitted to the sources inside it.
WIDENINGS = 3


@dataclass(frozen=True)
class Candidates:
    """Lines, and each source's chance of following each. Lines from separate fits may share sources."""

    mixture: LineMixture
    member: Floats  # sources by lines

    @classmethod
    def of(cls, design: Design, mixture: LineMixture, used: Mask) -> Self:
        return cls(mixture, chances(design, mixture)[:, :-1] * used[:, None])

    def keep(self, kept: Ints) -> Self:
        return type(self)(self.mixture.keep(kept), self.member[:, kept])

    def plus(self, more: Self) -> Self:
        return type(self)(self.mixture.plus(more.mixture, 1), np.hstack([self.member, more.member]))


class _Component(Fit):
    """One of the lines."""

    def sampling_interval(self, level: float) -> tuple[Floats, Floats]:
        """Also reaches around the next Newton step, since a line that was not refined stops short of it."""
        low, high = super().sampling_interval(level)
        step = self.audit.weight @ self.influence
        return low + np.minimum(step, 0), high + np.maximum(step, 0)


@dataclass(frozen=True)
class LinesFit:
    """Lines that trusted sources follow come first, then the more common."""

    lines: tuple[Fit, ...]  # each among its own sources
    pooled: Floats
    audit: Audit
    shares: Floats
    assigned: Ints  # per source, its line or NO_LINE
    basis: Basis
    mixture: LineMixture
    misfit: Misfit

    @property
    def estimate(self) -> Floats:
        """A row for each line: the coefficients, then the intercept."""
        return np.array([line.estimate for line in self.lines])

    @property
    def scales(self) -> Floats:
        return self.basis.unit * self.mixture.scales

    def confidence_interval(self, level: float) -> tuple[Floats, Floats]:
        low, high = np.stack([line.confidence_interval(level) for line in self.lines], axis=1)
        return low, high

    def sampling_interval(self, level: float) -> tuple[Floats, Floats]:
        low, high = np.stack([line.sampling_interval(level) for line in self.lines], axis=1)
        return low, high

    def hidden_bias(self, share: float) -> Floats:
        """For each line, if this share of its own sources were bad."""
        return np.array([line.hidden_bias(share) for line in self.lines])

    def assign(self, rows: Rows) -> Ints:
        """Each source's likeliest line, or NO_LINE if it has no usable rows."""
        likeliest = nearest(self.basis.design(rows), self.mixture)[0]
        return np.where(rows.cells.n_rows > 0, likeliest, NO_LINE)

    def select(self, rows: Rows) -> int:
        """The line that these rows fit best. All get one noise level, or a loose line could win anyway."""
        design = self.basis.design(rows)
        level = replace(self.mixture, scales=np.full(len(self.mixture), np.median(self.mixture.scales)))
        return int(evidence(design, level)[:, :-1].sum(axis=0).argmax())

    def screen(self, rows: Rows, rules: Rules) -> Audit:
        """Flags new sources that follow none of the lines."""
        squares = rows.cell_means(nearest(self.basis.design(rows), self.mixture)[1])
        return screen(self.misfit.join(rows.cells, squares), self.audit, rows.cells, rules)


def audited(
    design: Design, rows: Rows, basis: Basis, candidates: Candidates, least_share: float, rules: Rules
) -> LinesFit:
    """Keeps the lines with this share of the sources or a trusted one behind them, and audits the sources."""
    cells, member = rows.cells, candidates.member
    trusted, used = rules.overrides(cells.ids)[0], rules.admitted(cells)
    counts, vouched = member.sum(axis=0, dtype=np.float64), np.rint(member[trusted].sum(axis=0))
    order = np.lexsort((-counts, -vouched))
    # A lone source is no line, however few sources there are.
    backed = (np.rint(counts) >= max(least_share * used.sum(), min(2, used.sum()))) | (vouched > 0)
    kept = order[backed[order]] if backed.any() else order[:1]
    member, mixture = member[:, kept], candidates.mixture.keep(kept)
    likeliest, squares = nearest(design, mixture)
    chance = member.sum(axis=1)
    members = chance >= min(0.5, chance.max())
    misfit = Misfit(cells, rows.cell_means(squares), used, members[used].mean())
    audit = _concluded(_audit(misfit, members, rules), used, len(kept), backed.any())
    lines = tuple(_line(design, basis, mixture, k, member[:, k], audit) for k in range(len(kept)))
    pooled = basis.restore(design.least_squares(ratio(cells.n_rows, cells.capped)[design.source]))
    assigned = np.where(audit.trust > 0, likeliest, NO_LINE)
    return LinesFit(lines, pooled, audit, counts[kept] / used.sum(), assigned, basis, mixture, misfit)


def _audit(misfit: Misfit, members: Mask, rules: Rules) -> Audit:
    """The likelihood knows no honest variation, so a source that fits like the members is one of them."""
    for _ in range(WIDENINGS):
        scores = misfit.noise(1.0 * members).scores
        members = members | (scores <= WILD)
    outcome = Outcome.start(misfit.cells, rules)
    if not rules.is_bounded:
        outcome.least = 1  # no majority need remain
    outcome.lower(1.0 * ~members, scores)
    return account(outcome, misfit, misfit.cells, rules)


def _concluded(audit: Audit, used: Mask, n_lines: int, backed: bool) -> Audit:
    if not backed:
        note = "No line has half of min_share behind it, so the most common is given. Try a lower min_share."
        return inconclusive(audit, note)
    if audit.verdict == Verdict.INCONCLUSIVE:
        return audit
    lines = "one line" if n_lines == 1 else f"one of {n_lines} lines"
    follow = f"{audit.trust.sum():,.0f} of {used.sum():,} sources follow {lines}"
    return replace(audit, note=f"{follow}, and {audit.flagged.sum():,} are flagged.")


def _line(design: Design, basis: Basis, mixture: LineMixture, k: int, member: Floats, audit: Audit) -> Fit:
    """One line as a fit of its own, with its sources' membership as their trust."""
    own = member >= UNLIKELY * member.max()
    part, trust = design.only(own), member[own].astype(np.float64)
    residuals = part.residuals(mixture.lines[k])
    surprise = 1 + np.square(residuals / mixture.scales[k]) / mixture.tail
    # The slope of the Student t score, which is below 1 as far as wild rows are discounted.
    curvature = max(trust @ part.totals((2 - surprise) / surprise**2) / (trust @ part.sizes), UNLIKELY)
    white = whitener(curvature * part.gram(trust) / (trust @ part.sizes))
    gradients = part.gradients(residuals / surprise / part.sizes[part.source].clip(min=1))
    influence = basis.change(gradients @ (white @ white.T).astype(gradients.dtype))
    weight = trust * part.sizes / (trust @ part.sizes)
    among = replace(
        audit,
        source=audit.source[own],
        n_rows=audit.n_rows[own],
        excluded=audit.excluded[own],
        trust=trust,
        weight=weight,
        doubt=np.zeros_like(trust),  # a source that follows another line, or none, has no place on this one
    )
    estimate = basis.restore(mixture.lines[k])
    return _Component(estimate, None, among, influence)
