"""Any estimate from rows with times: it leaves out the spells, and then weighs the sources as usual."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from tamis._model.arrays import Floats, Mask
from tamis._model.audit import Audit, inconclusive
from tamis._model.rules import Rules
from tamis._statistics.spells.account import spell_sizes, with_spells
from tamis._statistics.spells.scan import Scan
from tamis._tables.table import Rows


class Fitter(Protocol):
    def __call__(self, table: Rows, rules: Rules, *, audit: Audit | None = None) -> Any:
        """A fit that filters the sources, or else takes the trust of this audit."""


@dataclass(frozen=True)
class TimedFit:
    """The fit of the rows outside the spells, with the audit and the pooled estimate of all rows."""

    rest: Any
    audit: Audit
    pooled: Floats

    @property
    def estimate(self) -> Floats:
        return self.rest.estimate

    def confidence_interval(self, level: float) -> tuple[Floats, Floats]:
        return self.rest.confidence_interval(level)

    def sampling_interval(self, level: float) -> tuple[Floats, Floats]:
        return self.rest.sampling_interval(level)

    def hidden_bias(self, share: float) -> Any:
        return self.rest.hidden_bias(share)

    def screen(self, new: Any, rules: Rules) -> Audit:
        return self.rest.screen(new, rules)


def outside_spells(fit: Any) -> Any:
    """The estimator's own kind of fit, whether or not the rows had times."""
    return fit.rest if isinstance(fit, TimedFit) else fit


def timed_fit(rows: Rows, rules: Rules, fit: Fitter, names: list[str], *, is_line: bool) -> TimedFit:
    """``names`` has one for each column of the rows, which may be empty if there is no need to say it."""
    halved = replace(rules, alpha=rules.alpha / 2)
    scan = Scan.of(rows, halved, names, is_line=is_line)
    levelled, allowed = scan.levelled(), rules.max_bad_share * rules.admitted(rows.cells).sum() + 1e-9
    chosen = _surest(scan, allowed)
    while True:
        kept = scan.outside(chosen)
        rest = fit(levelled.take(kept), halved).audit
        audit = with_spells(rest, scan, chosen, names)
        excess = np.sum(1 - audit.trust[audit.judged]) - allowed
        if excess <= 0 or not chosen.any() or (rest.trusted.any() and not rules.is_bounded):
            break
        chosen = _surest(scan, _costs(scan) @ chosen - excess)
    if not chosen.all():
        bound = (
            f"More stands apart than max_bad_share={rules.max_bad_share:g} allows, so some spells were kept."
        )
        audit = inconclusive(audit, f"{bound} {audit.note}")
    final = fit(rows.take(kept), rules, audit=rest)
    return TimedFit(final, audit, fit(rows, rules, audit=audit).pooled if chosen.any() else final.pooled)


def timed_screen(
    screen: Callable[[Rows, Rules], Audit], new: Rows, rules: Rules, names: list[str], *, is_line: bool
) -> Audit:
    """Newcomers' spells are found among themselves, and their other rows are audited against a fit."""
    halved = replace(rules, alpha=rules.alpha / 2, trusted=None, exclude=None)
    scan = Scan.of(new, halved, names, is_line=is_line)
    chosen = np.ones(len(scan.spells), dtype=bool)
    return with_spells(screen(new.take(scan.outside(chosen)), halved), scan, chosen, names)


def _costs(scan: Scan) -> Floats:
    """The trust that leaving out each spell removes."""
    sources = np.array([spell.first for spell in scan.spells], dtype=np.intp) // len(scan.times.moments)
    return spell_sizes(scan) / scan.rows.cells.n_rows[sources]


def _surest(scan: Scan, allowed: float) -> Mask:
    """The surest spells that cost no more than so much trust. Those that are as sure go together."""
    surprise = np.array([spell.surprise for spell in scan.spells])
    order = np.argsort(-surprise)
    return surprise > surprise[order][np.cumsum(_costs(scan)[order]) > allowed].max(initial=-np.inf)
