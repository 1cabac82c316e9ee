"""The hidden bias of a regression, found by refitting it without the worst sources."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tamis._core.arrays import Floats, Ints, ratio
from tamis._core.dropping import Allowance
from tamis._core.equations import Equations, Solution
from tamis._core.fit import Fit
from tamis._core.weightings import capped

MOST_CHOICES = 5  # from each start
PROGRESS = 1.01  # a new choice that moves an entry less than this much farther is the last
MOST_WORK = 1e10  # multiplications in the Hessians of the first refits: a few seconds in all
ROW_WORK = 500  # what a row costs besides, in those multiplications
FEWEST_SEARCHED = 2  # entries, however large the table
# Shares of the information on an entry that the sources to be dropped can hold. Above the first, dropping
# those very sources is tried. Above the second, nothing but a refit can show that the entry survives.
CONCENTRATED, NEARLY_ALL = 0.5, 0.9
AT_ONCE = 16  # entries whose sensitivities are held together


@dataclass(frozen=True)
class RegressionFit(Fit, ABC):
    """An estimate that is no mean of its sources', so that influence understates what a few can do."""

    @abstractmethod
    def equations(self, rows: Floats) -> Equations:
        """Those of the sources with any rows that count."""

    def refit(self, rows: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.estimate + self.equations(rows).solve(rows).moves.reshape(self.estimate.shape)

    def hidden_bias(self, share: float) -> Floats:
        """For each entry, the largest move that was found; infinite if it could be left undetermined."""
        allowance, rows = Allowance.of(self.audit, share), self.audit.trust * capped(self.audit)
        if allowance.covers_all or not allowance.count:
            return np.full(self.estimate.shape, np.inf if allowance.count else 0.0)
        with np.errstate(over="ignore", invalid="ignore"):
            return _Search(self.equations(rows), rows, allowance).largest_moves().reshape(self.estimate.shape)


class _Search:
    """For each entry and sign: choose by leverage and influence, refit, and choose again from there."""

    def __init__(self, equations: Equations, rows: Floats, allowance: Allowance) -> None:
        self.equations, self.rows, self.allowance = equations, rows, allowance
        self.whole = equations.solve(rows)
        self.terms = equations.terms(self.whole.lines)
        self.largest = np.nan_to_num(np.abs(self.whole.moves), nan=np.inf)

    def largest_moves(self) -> Floats:
        """On a large table, only the entries that rest on fewest sources are searched by refitting.

        The others get their predicted move, scaled up by what such predictions typically missed.
        """
        entries = np.arange(len(self.largest))
        predicted, held = np.transpose([self._survey(*pair) for pair in self._at_whole(entries)])
        work = 2 * len(self.equations.inputs) * (self.equations.start.size**2 + ROW_WORK)
        work *= min(self.equations.most_steps, 3)
        order = np.argsort(-held, kind="stable")
        searched, rest = np.split(order, [max(int(MOST_WORK / work), FEWEST_SEARCHED)])
        for entry, pair in zip(searched, self._at_whole(searched), strict=True):
            self._search(entry, *pair)
        missed = ratio(self.largest, predicted)[searched]
        missed = missed[np.isfinite(missed)]
        scale = max(np.median(missed), 1) if len(missed) else 1
        guessed = np.where(held > NEARLY_ALL, np.inf, scale * predicted)
        self.largest[rest] = np.maximum(self.largest, guessed)[rest]
        return self.largest

    def _at_whole(self, entries: Ints) -> Iterator[tuple[Floats, Floats]]:
        """For each entry, every source's pull on it and leverage."""
        for first in range(0, len(entries), AT_ONCE):
            per_row = self.equations.sensitivity(self.whole, self.terms, entries[first : first + AT_ONCE])
            yield from zip(*(np.multiply(part, self.rows, order="C") for part in per_row), strict=True)

    def _survey(self, pulls: Floats, leverage: Floats) -> tuple[float, float]:
        """An entry's predicted move, and the most of its information that may be dropped."""
        shift = max(self.allowance.worst(sign * pulls, leverage)[0] for sign in (1, -1))
        return shift, float(self.allowance.best(leverage) @ leverage)

    def _search(self, entry: int, pulls: Floats, leverage: Floats) -> None:
        informed = self.allowance.best(leverage)
        starts = [informed] if informed @ leverage > CONCENTRATED else []
        for sign in (1, -1):
            for parts in [*starts, self.allowance.worst(sign * pulls, leverage)[1]]:
                self._climb(entry, sign, parts)

    def _climb(self, entry: int, sign: int, parts: Floats) -> None:
        best = -np.inf
        for _ in range(MOST_CHOICES):
            if np.isinf(self.largest[entry]):
                return
            solution = self._refit(parts)
            fall = -sign * solution.moves[entry]
            if not fall > PROGRESS * best:
                return
            terms = self.equations.terms(solution.lines)
            pulls, leverage = self.rows * np.vstack(self.equations.sensitivity(solution, terms, np.r_[entry]))
            # Leverage magnifies the move on dropping a source, and damps that on taking one back.
            gains = sign * pulls / np.maximum(1 + (2 * parts - 1) * leverage, 1e-9)
            previous, parts, best = parts, self.allowance.best(gains), fall
            if (parts - previous) @ gains <= (PROGRESS - 1) * fall:
                return

    def _refit(self, parts: Floats) -> Solution:
        """Every refit is a real move of every entry, whichever it was meant for."""
        solution = self.equations.solve(self.rows * (1 - parts), self.whole)
        self.largest = np.maximum(self.largest, np.nan_to_num(np.abs(solution.moves), nan=np.inf))
        return solution
