"""The user's arrays, checked and made into a table."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from tamis._model.arrays import Floats, Labels
from tamis._model.errors import InputError
from tamis._model.labels import Coded, as_labels, check_ids
from tamis._model.times import Times
from tamis._tables.answers import Answers
from tamis._tables.labelled import Labelled
from tamis._tables.roles import ROLES, Roles
from tamis._tables.table import Counts, Rows, as_numbers, check_counts

MOST_ENTRIES = 2**26  # of a tally written out in full: half a gigabyte


class NumberedCounts(Counts):
    """Counts from a matrix, whose categories are merely the numbers of its columns."""


def checked(roles: Roles, n: int) -> Roles:
    """With each single column as an array of ``n`` entries. Times and a frame's text ids become codes."""
    columns: dict[str, Any] = {} if roles.time is None else {"time": _times(roles, n)}
    for part, given in replace(roles, time=None).single().items():
        role = ROLES[part]
        if part == "source" and (ids := Coded.of_text(given)):  # many ids are slow to write out row by row
            columns[part] = Coded(ids.names, per_row(ids.codes, role.argument, n))
        else:
            column = per_row(given, role.argument, n)
            columns[part] = column if role.is_key else number_column(column, role.argument)
    if isinstance(columns.get("source"), np.ndarray):
        check_ids(columns["source"])
    if "count" in columns:
        check_counts(columns["count"])
    return replace(roles, **columns)


def _times(roles: Roles, n: int) -> Times:
    if roles.source is None:
        raise InputError("Times serve to compare sources with one another. Pass sources= too.")
    refuse_sparse(roles.time, "times")
    times = Times.of(roles.time)
    per_row(times.codes, "times", n)
    return times


def table_of(roles: Roles, frame: Any = None) -> Rows | Labelled | Answers:
    """From `checked` arrays, whose numbers are matrices or columns. Without sources, each row is one.

    ``frame`` holds the numbers under their names, if they have any.
    """
    if roles.item is not None:
        return Answers.of_arrays(roles)
    n = roles.numbers[0].shape[0] if roles.numbers else len(roles.label)
    provenance = np.arange(n) if roles.source is None else roles.source, roles.strata, roles.count
    if not roles.numbers:
        return Rows.of_categories(roles.label, *provenance)
    numbers = roles.numbers[0] if len(roles.numbers) == 1 else np.column_stack(roles.numbers)
    if roles.label is None:
        return Rows.of_numbers(numbers, *provenance, blanks=roles.blanks, times=roles.time)
    return Labelled.of_arrays(numbers, roles.label, *provenance, frame=frame)


def written_out(roles: Roles) -> Roles:
    """Each row as often as it is counted, so that a frequent one is many sources and not one large one."""
    missing = ~np.isfinite(roles.count)
    copies = np.where(missing, 1, roles.count)
    if copies.sum() * roles.numbers[0].shape[1] > MOST_ENTRIES:
        raise InputError(
            f"Without sources each of the {copies.sum():,.0f} counted rows is a source, which is too "
            "many to hold. Pass sources, or a sample of the rows."
        )
    taken = np.repeat(np.arange(len(copies)), copies.astype(np.intp))
    columns = roles.single() | {"count": np.where(missing, np.nan, 1)}
    repeated = {part: column[taken] for part, column in columns.items()}
    return replace(roles, numbers=[block[taken] for block in roles.numbers], **repeated)


def per_row(column: Any, name: str, n: int) -> Labels:
    """The column, if it has one entry for each of ``n`` rows."""
    labels = one_column(column, name)
    if len(labels) != n:
        raise InputError(
            f"{name} has length {len(labels):,}, but there are {n:,} rows. Pass one entry per row."
        )
    return labels


def one_column(column: Any, name: str) -> Labels:
    """Labels or numbers, given as ``(n,)`` or ``(n, 1)``."""
    refuse_sparse(column, name)
    try:
        labels = as_labels(column, name)
    except InputError:
        raise
    except ValueError:  # rows of unequal length
        raise InputError(f"{name} must be one column, but holds lists. Pass one entry per row.") from None
    if np.iscomplexobj(labels):
        raise InputError(f"Complex data not supported. Pass the real part of {name}.")
    return labels


def number_column(column: Labels, name: str) -> Floats:
    refuse_times(column, name)
    return as_numbers(column, name)


def refuse_sparse(values: Any, name: str) -> None:
    if sparse.issparse(values):
        raise InputError(f"{name} must be dense, not sparse. Pass {name}.toarray().")


def refuse_times(values: Any, name: str) -> None:
    """As numbers they would be in some unstated unit, and a missing one would be a vast negative number."""
    if values.dtype.kind in "mM":
        raise InputError(f"{name} holds dates or durations. Convert them to numbers first, such as seconds.")
