"""The mean of vectors, from sources of which some are bad."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from tamis._model.account import screen
from tamis._model.arrays import Floats, Mask, ratio
from tamis._model.audit import Audit
from tamis._model.cells import Cells
from tamis._model.errors import InputError
from tamis._model.loop import sift
from tamis._model.rules import Rules, check_choice
from tamis._model.statistic import Finder
from tamis._model.text import some
from tamis._statistics.inference.fit import Fit
from tamis._statistics.inference.weightings import capped
from tamis._statistics.points.sources import SourcePoints
from tamis._statistics.vectors.blanks import whole_means
from tamis._statistics.vectors.halving import halving
from tamis._statistics.vectors.within import Within, panel_finder
from tamis._tables.table import Moments, Rows, Table

Method = Literal["filter", "halving"]
Names = Sequence[str] | None


@dataclass(frozen=True)
class MeanFit(Fit):
    """Also keeps what newcomers are screened against."""

    cells: Cells
    gaps: Floats  # per cell, its mean less `centre`; without strata, this is the influence itself
    centre: Floats
    within: Within | None  # None where cells have no spread
    names: Names
    filled: Floats | None  # as in `Moments`

    def screen(self, new: Table, rules: Rules) -> Audit:
        """Audits new sources against this fit."""
        summary = summarise(new)
        return screen(_joint_finder(self, summary), self.audit, summary.cells, rules)


@dataclass(frozen=True)
class BlankMeanFit(MeanFit):
    """Each column has rows and weights of its own, and so is a fit of its own."""

    def confidence_interval(self, level: float) -> tuple[Floats, Floats]:
        low, high = np.hstack([column.confidence_interval(level) for column in self._columns()])
        return low, high

    def sampling_interval(self, level: float) -> tuple[Floats, Floats]:
        low, high = np.hstack([column.sampling_interval(level) for column in self._columns()])
        return low, high

    def hidden_bias(self, share: float) -> Any:
        return np.hstack([column.hidden_bias(share) for column in self._columns()])

    def _columns(self) -> Iterator[Fit]:
        for j, n_rows in enumerate(self.cells.total(self.filled).T):
            yield Fit(
                self.estimate[[j]], self.pooled[[j]], _of_column(self.audit, n_rows), self.influence[:, [j]]
            )


def robust_mean(
    table: Table, rules: Rules, method: Method, names: Names, audit: Audit | None = None
) -> MeanFit:
    """Filters the sources, and averages the rest. ``names`` are the columns', for the reasons.

    Assumes that most sources are good and that their rows have a finite variance. The filter is that of
    Diakonikolas, Kamath, Kane, Li, Moitra and Stewart ("Being robust (in high dimensions) can be
    practical", ICML 2017), which needs the honest covariance. Here, if most sources have several rows, the
    spread within them supplies it. If not, a direction's shape takes the place of its variance: see
    `points`. For ``"halving"``, only far sources are pruned, and `halving` does the rest. An
    ``audit`` of these sources, if there is one already, takes the filter's place.
    """
    check_choice("method", method, get_args(Method))
    summary = rules.sized(summarise(table))
    cells, means, within = summary.cells, cell_means(summary), None
    admitted, filled = rules.admitted(cells), summary.filled
    if filled is not None:
        _refuse_blank_columns(cells.share_out(1.0 * admitted) @ filled, names, "")
    if method == "filter" and has_spread(cells, admitted):
        within = Within.of(summary)
        if audit is None:
            audit = sift(within.finder(namer(names), admitted), cells, rules)
        within = within.frozen(audit.trust)
    elif method == "halving":
        points = _points(cells, means, admitted, namer(names))
        if audit is None:
            audit = sift(points.pruner(), cells, rules)
    elif audit is None:
        audit = sift(_finder_of_means(cells, means, admitted, namer(names)), cells, rules)
    if filled is None:
        estimate, pooled, gaps = weighed_mean(cells, means, audit)
        kind, influence = MeanFit, by_source(cells, gaps)
    else:
        _refuse_blank_columns(cells.share_out(audit.weight) @ filled, names, " that keep any trust")
        kind, (estimate, pooled, gaps, influence) = BlankMeanFit, _column_means(cells, means, filled, audit)
    fit = kind(estimate, pooled, audit, influence, cells, gaps, estimate, within, names, filled)
    return _halved(fit, points) if method == "halving" else fit


def _finder_of_means(cells: Cells, means: Floats, reference: Mask, name: Callable[[int], str]) -> Finder:
    """For cells that have no spread."""
    return panel_finder(cells, means, reference, name) or _points(cells, means, reference, name).finder()


def _points(cells: Cells, means: Floats, reference: Mask, name: Callable[[int], str]) -> SourcePoints:
    whole = whole_means(cells, means, reference)
    return SourcePoints.of(cells, whole, reference, name, imputed=None if whole is means else np.isnan(means))


def _refuse_blank_columns(rows: Floats, names: Names, which: str) -> None:
    if blank := np.flatnonzero(rows == 0).tolist():
        columns = some(blank, write=namer(names))
        raise InputError(f"There is no value for {columns} among the sources{which}. Leave such columns out.")


def _of_column(audit: Audit, n_rows: Floats) -> Audit:
    """As if these were the sources' only rows. So filling in what others leave blank buys no influence."""
    own = replace(audit, n_rows=n_rows, trust=audit.trust * (n_rows > 0), doubt=audit.doubt * (n_rows > 0))
    rows = own.trust * capped(own)
    return replace(own, weight=rows / rows.sum())


def _column_means(cells: Cells, means: Floats, filled: Floats, audit: Audit) -> tuple[Floats, ...]:
    """`weighed_mean` over the entries that are filled, and each source's gap from it."""
    n_rows = cells.total(filled)
    own = cells.total(ratio(filled, n_rows[cells.source]) * np.where(filled > 0, means, 0))
    weights = np.column_stack([_of_column(audit, column).weight for column in n_rows.T])
    estimate, pooled = (weights * own).sum(axis=0), (n_rows / n_rows.sum(axis=0) * own).sum(axis=0)
    with np.errstate(over="ignore"):
        return estimate, pooled, means - estimate, np.where(n_rows > 0, own - estimate, 0)


def _halved(fit: MeanFit, sources: SourcePoints) -> MeanFit:
    weights = fit.audit.weight[sources.known]
    if sources.points is None or (kept := weights > 0).sum() < 2:
        return fit
    shift, extra = halving(sources.points.coordinates[kept], sources.gaps[kept], weights[kept])
    influence = fit.influence.copy()
    influence[np.flatnonzero(sources.known)[kept]] += extra
    return replace(fit, estimate=fit.estimate + shift, influence=influence)


def _joint_finder(fit: MeanFit, new: Rows | Moments) -> Finder:
    reference = fitted_reference(fit, new.cells)
    if fit.within is not None:
        return fit.within.join(new).finder(namer(fit.names), reference)
    cells, means = fit.cells.join(new.cells), np.vstack([fit.gaps + fit.centre, cell_means(new)])
    return _finder_of_means(cells, means, reference, namer(fit.names))


def fitted_reference(fit: Fit, new: Cells) -> Mask:
    """Among the fitted sources and then newcomers, those that say what is usual.

    Those that were removed count too, since they mark the gaps, unless they may have been the majority.
    """
    audit = fit.audit
    return np.pad(audit.trust > 0 if audit.trusted.any() else ~audit.excluded, (0, new.n_sources))


def summarise(table: Table) -> Rows | Moments:
    """Rows that are in memory already, or else their moments."""
    return table if isinstance(table, Rows) else table.moments()


def cell_means(summary: Rows | Moments) -> Floats:
    """A row per cell. Where each cell is one row, in order, these are the user's own rows and not a copy."""
    if not isinstance(summary, Rows):
        return summary.means
    single = np.array_equal(summary.cell, np.arange(len(summary.cells.sizes)))
    return summary.values if single and not summary.has_blanks else summary.means


def has_spread(cells: Cells, among: Mask) -> bool:
    """Whether most of these sources have several rows in one stratum, which tell how rows vary."""
    return bool(2 * np.count_nonzero(cells.total(cells.sizes - 1)[among]) > among.sum())


def weighed_mean(cells: Cells, means: Floats, audit: Audit) -> tuple[Floats, Floats, Floats]:
    """The mean under the audit's weights, that of every row, and each cell's gap from the first."""
    estimate, pooled = np.array([cells.share_out(audit.weight), cells.sizes / cells.sizes.sum()]) @ means
    with np.errstate(over="ignore"):
        return estimate, pooled, means - estimate


def by_source(cells: Cells, values: Floats) -> Floats:
    """Per source, the mean over its rows of per-cell vectors."""
    shares = cells.share_out(np.ones(cells.n_sources))[:, None]
    return cells.total(values if cells.strata is None else shares * values)


def namer(names: Names) -> Callable[[int], str]:
    """Names a column in a sentence."""
    return lambda j: f"column {j}" if names is None else repr(str(names[j]))
