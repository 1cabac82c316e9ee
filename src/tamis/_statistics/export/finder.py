"""From many tests to a few statistics, which the model judges.

Among hundreds of tests every real source is odd in something. So each test is scored against the variation
between sources, the scores are combined, and the model then asks whether a source is odder than honest ones.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from tamis._model.arrays import Floats
from tamis._model.cells import Cells
from tamis._model.statistic import Statistic
from tamis._statistics.export.battery import Battery
from tamis._statistics.export.blocs import cleanest_split, widest_mix
from tamis._statistics.export.combinations import combinations
from tamis._statistics.export.comparison import Comparison
from tamis._statistics.search.latest import Latest


@dataclass
class TableFinder:
    """The `Finder` of a whole table."""

    battery: Battery
    cells: Cells
    identical: bool
    _latest: Latest[Comparison] = field(default_factory=Latest, init=False)

    def __call__(self, trust: Floats, suspects: Floats | None) -> Iterator[Statistic]:
        comparison = self.compare(trust)
        if suspects is None:
            yield from combinations(comparison)
            yield from cleanest_split(comparison)
        yield from widest_mix(comparison, trust, suspects)

    def compare(self, trust: Floats) -> Comparison:
        """The peers are those with most of their trust, so the tests run afresh only when one loses that."""
        compare = partial(Comparison.of, self.battery, self.cells, identical=self.identical)
        return self._latest.at(trust > 0.5, compare)
