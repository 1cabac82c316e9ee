"""Rows with a label, and the classes that they hold."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from tamis._model.arrays import Floats, Ints, Labels, Mask, ratio
from tamis._model.cells import group
from tamis._model.errors import InputError
from tamis._model.labels import MISSING, Coded, encode, locate
from tamis._model.rules import Rules
from tamis._model.text import listed
from tamis._tables.table import Rows


@dataclass(frozen=True)
class Labelled:
    """``rows`` hold codes into their categories. The features travel beside them, as they may be sparse.

    A missing feature is NaN, since some classifiers learn from such gaps.
    """

    X: Any
    rows: Rows
    frame: Any = None  # X as the user passed it, if its columns have names

    @classmethod
    def of_arrays(
        cls,
        X: Any,
        y: Labels,
        sources: Labels | Coded,
        strata: Labels | None,
        repeats: Floats | None,
        frame: Any,
    ) -> Self:
        """Leaves out, and counts, the rows with no label or an infinite feature."""
        classes, codes = encode(y)
        faults = {"no value": _rows_with(np.isinf, X), "no label": codes == MISSING}
        cells, cell, usable = group(sources, strata, repeats, faults)
        rows = Rows(cells, cell, codes[usable, None], None if repeats is None else repeats[usable], classes)
        return cls(X, rows, frame) if isinstance(usable, slice) else cls._part(X, rows, frame, usable)

    @classmethod
    def of_rows(cls, rows: Rows) -> Self:
        """From rows of features with the label's code last."""
        return cls(rows.values[:, :-1], replace(rows, values=rows.values[:, -1:].astype(np.intp)))

    @classmethod
    def _part(cls, X: Any, rows: Rows, frame: Any, kept: Mask) -> Self:
        """From the rows that are kept, and the features of all."""
        taken = np.flatnonzero(kept)
        return cls(X[taken], rows.compacted(), None if frame is None else take_rows(frame, taken))

    @property
    def features(self) -> Any:
        """Under their names if they have any, for pipelines that pick columns by name."""
        return self.X if self.frame is None else self.frame

    @property
    def codes(self) -> Any:
        return self.rows.values[:, 0]

    @property
    def categories(self) -> Labels:
        assert self.rows.categories is not None
        return self.rows.categories

    def complete(self) -> Self:
        """Leaves out, and counts, the rows with a missing feature."""
        gappy = _rows_with(np.isnan, self.X)
        if not gappy.any():
            return self
        if gappy.all():
            raise InputError(
                "There are no usable rows: each lacks a feature. Fill the gaps, or drop a column."
            )
        rows = self.rows.take(np.flatnonzero(~gappy))
        dropped = dict(rows.cells.dropped)
        dropped["no value"] = dropped.get("no value", 0) + int(self.rows.multiplicity[gappy].sum())
        rows = replace(rows, cells=replace(rows.cells, dropped=dropped))
        return self._part(self.X, rows, self.frame, ~gappy)

    def sized(self, rules: Rules) -> Self:
        return replace(self, rows=rules.sized(self.rows))

    def weights(self, trust: Floats) -> Floats:
        """Per row, how many rows it counts for under this trust and the cap on size."""
        cells = self.rows.cells
        return (trust * ratio(cells.capped, cells.n_rows))[self.rows.source] * self.rows.multiplicity

    def classes(self) -> Labels:
        """The classes to fit, in a type that scikit-learn takes for labels."""
        classes = self.categories
        if len(classes) < 2:
            raise InputError(
                f"Every label is {listed(classes)}, so there is only one class. Check the column of labels."
            )
        kinds = set(map(type, classes.tolist()))
        if classes.dtype == object and (kinds <= {int, float} or kinds == {bool}):
            classes = np.array(classes.tolist())
        if classes.dtype.kind == "f" and (classes != np.floor(classes)).any():
            raise InputError(
                f"The labels are continuous, such as {listed(classes[classes != np.floor(classes)][:2])}. "
                "Use RobustRegressor, or pass them as text if they are classes."
            )
        return classes

    def check_two_classes(self, weights: Floats) -> None:
        """Stops unless the rows that have weight hold two classes or more."""
        left = self.categories[np.flatnonzero(np.bincount(self.codes, weights))]
        if len(left) < 2:
            raise InputError(
                f"The sources that are neither flagged nor excluded give one class only, {listed(left)}. "
                "If a source that gives another is sound, name it as trusted."
            )

    def rows_among(self, classes: Labels) -> Rows:
        """The rows, with codes into the classes of a fit."""
        places = locate(self.categories, classes)
        if (unknown := self.categories[places == MISSING]).size:
            raise InputError(
                f"The fit has never seen the label {listed(unknown)}. Leave those rows out, or refit."
            )
        return replace(self.rows, values=places[self.rows.values], categories=classes)


def take_rows(features: Any, rows: Ints) -> Any:
    """Of a matrix or a frame. pandas and PyArrow would take an index for the names of columns."""
    return (
        features.take(rows) if hasattr(features, "columns") and hasattr(features, "take") else features[rows]
    )


def _rows_with(fault: np.ufunc, X: Any) -> Mask:
    if not sparse.issparse(X):
        return found.any(axis=1) if (found := fault(X)).any() else np.zeros(len(X), dtype=bool)
    rows = np.searchsorted(X.indptr, np.flatnonzero(fault(X.data)), side="right") - 1
    return np.bincount(rows, minlength=X.shape[0]) > 0
