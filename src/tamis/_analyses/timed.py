"""What the analyses that take times have in common."""

from abc import abstractmethod
from functools import partial
from typing import Any

from tamis._analyses.analysis import Analysis, Names
from tamis._model.audit import Audit
from tamis._model.rules import Rules
from tamis._statistics.spells.fit import outside_spells, timed_fit, timed_screen
from tamis._statistics.vectors.mean import namer
from tamis._tables.table import Table


class Timed(Analysis[Any]):
    """Given a table with times, it leaves out the sources' spells before it weighs them."""

    @abstractmethod
    def fit_whole(self, table: Table, rules: Rules, names: Names, audit: Audit | None = None) -> Any:
        """The fit that takes no notice of times. Given an audit, it takes that one's trust."""

    def fit(self, summary: Table, names: Names) -> Any:
        if not summary.is_timed:
            return self.fit_whole(summary, self.rules, names)
        rows, fit = summary.rows(), partial(self.fit_whole, names=names)
        columns = self._subjects(names, rows.values.shape[1])
        return timed_fit(rows, self.rules, fit, columns, is_line=self.target is not None)

    def screen(self, fit: Any, new: Table) -> Audit:
        if not new.is_timed:
            return fit.screen(new, self.rules)
        rows = new.rows()
        columns = self._subjects(outside_spells(fit).names, rows.values.shape[1])
        return timed_screen(fit.screen, rows, self.rules, columns, is_line=self.target is not None)

    def _subjects(self, names: Names, width: int) -> list[str]:
        """What a reason calls each column. The only one that is scanned needs no name."""
        return [""] * width if self.target or width == 1 else list(map(namer(names), range(width)))
