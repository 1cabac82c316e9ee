"""Sentences about a source's line, in the user's units and column names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tamis._model.arrays import Floats, Ints
from tamis._model.statistic import Describe, Reason, Statistic
from tamis._statistics.lines.basis import Basis
from tamis._statistics.lines.noise import Noise
from tamis._statistics.lines.one.consensus import Positions


@dataclass(frozen=True)
class Wording:
    basis: Basis
    names: Sequence[str]  # of the features
    n_rows: Floats

    def along(self, direction: Floats, positions: Positions, dimensions: float) -> Statistic:
        """Deviations are root mean square gaps between lines, in the target's unit."""
        [(term, sign)] = self._main_terms(direction[None])
        unit = self.basis.unit
        deviation, error = unit * positions.deviation, unit * positions.error

        def describe(sources: Ints) -> list[Reason]:
            return [
                Reason(
                    f"its {rows} a line {abs(gap):.3g} ± {margin:.2g} "
                    f"from the others', with a {'higher' if sign * gap > 0 else 'lower'} {term}"
                )
                for rows, gap, margin in self._each(sources, deviation, error)
            ]

        label = f"the gap between lines, mostly in the {term}"
        return Statistic(label, deviation, error, describe, dimensions)

    def coefficient(self, feature: int, positions: Positions, scale: float) -> Statistic:
        """``scale`` turns positions into changes of that feature's coefficient, in the basis's unit."""
        deviation, error = (self.basis.unit * scale * values for values in positions)
        label = f"the coefficient of {self.names[feature]}"

        def describe(sources: Ints) -> list[Reason]:
            return [
                Reason(
                    f"its {rows} a line on which {label} is {abs(gap):.3g} ± {margin:.2g} "
                    f"{'higher' if gap > 0 else 'lower'} than on the others'"
                )
                for rows, gap, margin in self._each(sources, deviation, error)
            ]

        return Statistic(label, deviation, error, describe)

    def gaps(self, white: Floats, gradients: Floats, gaps: Floats) -> Describe:
        """For sources that each have a direction of their own."""

        def describe(sources: Ints) -> list[Reason]:
            terms = self._main_terms(gradients[sources] @ white.T)
            return [
                Reason(
                    f"its {rows} a line {self.basis.unit * gap:.3g} from the others', "
                    f"with a {'higher' if sign > 0 else 'lower'} {term}"
                )
                for (rows, gap), (term, sign) in zip(self._each(sources, gaps), terms, strict=True)
            ]

        return describe

    def inputs(self, direction: Floats, ratios: Floats) -> tuple[str, Describe]:
        def describe(sources: Ints) -> list[Reason]:
            return [
                Reason(
                    f"its inputs lie {np.sqrt(ratios[i]):.3g} times as far out as the others', "
                    f"where they set the {term}"
                )
                for i in sources
            ]

        [(term, _)] = self._main_terms(direction[None])
        return "the reach of the inputs", describe

    def noise(self, noise: Noise) -> tuple[str, Describe]:
        usual = self.basis.unit * float(np.sqrt(noise.usual))

        def describe(sources: Ints) -> list[Reason]:
            return [
                Reason(f"its {rows} the line to within {own:.3g}", f"others' do to within {usual:.3g}")
                for rows, own in self._each(sources, usual * np.sqrt(noise.ratios))
            ]

        return "the size of the residuals", describe

    def _each(self, sources: Ints, *columns: Floats) -> Iterator[tuple[Any, ...]]:
        """Per source, its rows in words and its entries as Python's floats, which format far sooner."""
        counts = map(round, self.n_rows[sources].tolist())
        rows = ("1 row follows" if count == 1 else f"{count:,} rows follow" for count in counts)
        return zip(rows, *(column[sources].tolist() for column in columns), strict=True)

    def _main_terms(self, directions: Floats) -> list[tuple[str, float]]:
        """The slope, or the level at the centre of the inputs, whose change moves fitted values most."""
        changes = directions @ self.basis.to_terms.T
        main, terms = np.abs(changes).argmax(axis=1), [*(f"slope on {name}" for name in self.names), "level"]
        signs = np.sign(changes[np.arange(len(main)), main])
        return [(terms[j], sign) for j, sign in zip(main.tolist(), signs.tolist(), strict=True)]
