"""What each command asks of its table. A method is imported only by the command that uses it."""

from dataclasses import replace

import numpy as np

from tamis._answers import kinds
from tamis._answers.records import Answer
from tamis._cli.options import Job
from tamis._cli.reading.dataset import Dataset
from tamis._core.errors import InputError
from tamis._core.rules import Rules
from tamis._core.tables import Counts


def distribution(data: Dataset, job: Job, rules: Rules) -> Answer:
    from tamis._methods.distribution import robust_distribution

    counts, ordered = _in_order(data.table.counts(), job)
    return kinds.shares(
        robust_distribution(counts, rules, ordered), counts.categories, f"Distribution of {job.label}"
    )


def _in_order(counts: Counts, job: Job) -> tuple[Counts, bool]:
    """Categories stay text, but those that read as numbers are put in order, as the library would have them."""
    from tamis._methods.distribution import MANY_LEVELS, is_ordered

    ordered = job.settings.get("ordered")
    try:
        numbers = counts.categories.astype(float)
    except ValueError:
        if ordered:
            raise InputError(
                f"--ordered needs numbers, and column {job.label!r} holds text. Leave it out."
            ) from None
        return counts, False
    if ordered is None and len(numbers) > max(MANY_LEVELS, counts.cells.sizes.sum() / 2):
        raise InputError(
            f"Column {job.label!r} holds {len(numbers):,} different numbers in {counts.cells.sizes.sum():,.0f} rows, "
            "which are measurements, not categories. Use `tamis density`, or pass --ordered to count each one."
        )
    order = np.argsort(numbers, kind="stable")
    counts = replace(
        counts, categories=counts.categories[order], table=counts.table[:, order].sorted_indices()
    )
    return counts, is_ordered(numbers, "auto" if ordered is None else ordered)
