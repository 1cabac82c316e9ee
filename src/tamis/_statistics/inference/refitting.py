"""The hidden bias of a regression, found by refitting it without the worst sources."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tamis._model.arrays import Floats, Ints, Mask, ratio
from tamis._statistics.inference.dropping import Allowance
from tamis._statistics.inference.equations import Equations, Solution
from tamis._statistics.inference.fit import Fit, widened
from tamis._statistics.inference.weightings import capped

MOST_CHOICES = 5  # from each start
PROGRESS = 0.01  # a new choice is tried if it promises to lengthen the move by this share
MOST_MASKS, MASKING = 4, 0.05  # sources that get starts of their own, and the mean leverage that it takes
MOST_WORK = 1e10  # multiplications in the first refit of each search: a few seconds in all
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

    @abstractmethod
    def undetermined(self) -> Mask:
        """The entries of which the trusted say nothing, such as a level that only a bad source has."""

    def confidence_interval(self, level: float) -> tuple[Floats, Floats]:
        unknown = np.where(self.undetermined(), np.nan, self.estimate)
        return widened(super().confidence_interval(level), [unknown])

    def refit(self, rows: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.estimate + self.equations(rows).solve(rows).moves.reshape(self.estimate.shape)

    def hidden_bias(self, share: float) -> Floats:
        """For each entry, the largest move that was found; infinite if it could be left undetermined."""
        allowance, rows = Allowance.of(self.audit, share), self.audit.trust * capped(self.audit)
        if allowance.covers_all or not allowance.count:
            return np.full(self.estimate.shape, np.inf if allowance.count else 0.0)
        with np.errstate(over="ignore", invalid="ignore"):
            moves = _Search(self.equations(rows), rows, allowance).largest_moves()
        return np.where(self.undetermined(), np.inf, moves.reshape(self.estimate.shape))


class _Search:
    """For each entry and sign: choose by influence and leverage, refit, and choose again from there.

    A source of high leverage can mask others, so the search also starts from the fit without it.
    """

    def __init__(self, equations: Equations, rows: Floats, allowance: Allowance) -> None:
        self.equations, self.rows, self.allowance = equations, rows, allowance
        self.whole = equations.solve(rows)
        self.largest = _distances(self.whole)

    def largest_moves(self) -> Floats:
        """On a large table, only the entries that rest on fewest sources are searched by refitting.

        The others get their predicted move, scaled up by what such predictions typically missed.
        """
        predicted, held, leverage = self._survey()
        masks = [source for source in np.argsort(-leverage)[:MOST_MASKS] if leverage[source] > MASKING]
        affordable = int(MOST_WORK / (2 * (1 + len(masks)) * self.equations.work))
        searched, rest = np.split(np.argsort(-held, kind="stable"), [max(affordable, FEWEST_SEARCHED)])
        for first in [[], *masks]:
            self._search(searched, 1.0 * np.isin(np.arange(len(self.rows)), first))
        missed = ratio(self.largest, predicted)[searched]
        missed = missed[np.isfinite(missed)]
        scale = max(np.median(missed), 1) if len(missed) else 1
        self.largest[rest] = np.maximum(self.largest, scale * predicted)[rest]
        self._check_survival(rest[held[rest] > NEARLY_ALL])
        return self.largest

    def _check_survival(self, entries: Ints) -> None:
        """Drops the sources that each rests on. Once any entry is lost, the rest are given up untried."""
        for entry, (_, leverage) in zip(entries, self._sensitivities(self.whole, entries), strict=True):
            if np.isinf(self.largest).any():
                self.largest[entry] = np.inf
            else:
                self._refit(self.allowance.best(leverage))

    def _survey(self) -> tuple[Floats, Floats, Floats]:
        """Each entry's predicted move and the most of its information that can go; each source's leverage."""
        predicted, held, overall, n = [], [], np.zeros(len(self.rows)), len(self.largest)
        for influences, leverage in self._sensitivities(self.whole, np.arange(n)):
            predicted.append(max(self.allowance.worst(sign * influences, leverage)[0] for sign in (1, -1)))
            held.append(self.allowance.best(leverage) @ leverage)
            overall += leverage / n
        return np.array(predicted), np.array(held), overall

    def _search(self, entries: Ints, gone: Floats) -> None:
        """Over the choices that begin with these sources gone."""
        trust, left = self.allowance.trust, 1 - gone
        allowance = Allowance(trust * left, self.allowance.count - float(trust @ gone))
        sensitivities = self._sensitivities(self._refit(gone) if gone.any() else self.whole, entries)
        for entry, (influences, leverage) in zip(entries, sensitivities, strict=True):
            informed = allowance.best(leverage)
            starts = [informed] if informed @ leverage > CONCENTRATED and not gone.any() else []
            for sign in (1, -1):
                for parts in [*starts, allowance.worst(sign * influences, leverage)[1]]:
                    self._climb(entry, sign, gone + parts)

    def _climb(self, entry: int, sign: int, parts: Floats) -> None:
        best = -np.inf
        for _ in range(MOST_CHOICES):
            if np.isinf(self.largest[entry]):
                return
            solution = self._refit(parts)
            fall = -sign * solution.moves[entry]
            if not fall > best:
                return
            influences, leverage = next(self._sensitivities(solution, np.array([entry])))
            # Leverage magnifies the move on dropping a source, and damps that on taking one back.
            gains = sign * influences / np.maximum(1 + (2 * parts - 1) * leverage, 1e-9)
            previous, parts, best = parts, self.allowance.best(gains), fall
            if (parts - previous) @ gains <= PROGRESS * fall:
                return

    def _refit(self, parts: Floats) -> Solution:
        """Every refit is a real move of every entry, whichever it was meant for."""
        solution = self.equations.solve(self.rows * (1 - parts), self.whole)
        self.largest = np.maximum(self.largest, _distances(solution))
        return solution

    def _sensitivities(self, at: Solution, entries: Ints) -> Iterator[tuple[Floats, Floats]]:
        """For each entry, every source's influence on it and leverage."""
        terms = self.equations.terms(at.lines)
        for first in range(0, len(entries), AT_ONCE):
            per_row = self.equations.sensitivity(at, terms, entries[first : first + AT_ONCE])
            yield from zip(*(np.multiply(part, self.rows, order="C") for part in per_row), strict=True)


def _distances(solution: Solution) -> Floats:
    return np.where(np.isnan(solution.moves), np.inf, np.abs(solution.moves))
