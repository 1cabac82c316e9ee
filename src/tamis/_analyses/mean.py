"""The mean of one column of numbers, or of several."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tamis._analyses.analysis import Kind, Names
from tamis._analyses.answer import Entries
from tamis._analyses.settings import MeanSettings
from tamis._analyses.timed import Timed
from tamis._model.audit import Audit
from tamis._model.rules import Rules
from tamis._model.text import counted
from tamis._statistics.drill.attacks import on_numbers
from tamis._statistics.spells.fit import outside_spells
from tamis._statistics.vectors.mean import MeanFit, robust_mean
from tamis._tables.table import Table


class Mean(MeanSettings, Timed):
    values = Kind.NUMBERS
    rows_are_sources = True
    takes_blanks = True
    attacks = on_numbers

    def fit_whole(self, table: Table, rules: Rules, names: Names, audit: Audit | None = None) -> MeanFit:
        return robust_mean(table, rules, self.method, names, audit)

    def describe(self, fit: Any, names: Sequence[str]) -> Entries:
        columns = ", ".join(names) if len(names) <= 3 else f"{len(names):,} columns"
        answer = Entries.of(fit, f"Mean of {columns}", "Column", names)
        fit = outside_spells(fit)
        if fit.filled is None:
            return answer
        blanks = np.rint(fit.cells.sizes.sum() - fit.filled.sum(axis=0)).astype(int).tolist()
        remark = f"{counted(sum(blanks), 'blank cell')} left out; the rest of each row is used."
        return replace(answer, facts={"blank_cells": answer.nest(blanks)}, remarks=[remark])
