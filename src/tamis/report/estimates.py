"""The estimate, in words and as a table."""

from collections.abc import Callable

import numpy as np

from tamis._answers.records import Entries, Lines
from tamis._answers.text import number, numbers_to_within, percentages_to_within, visible
from tamis.report.sections import Grid, Section, left_out
from tamis.report.summary import Summary

MOST_TERMS = 4  # of several lines, side by side


def estimate_section(summary: Summary, most: int) -> Section:
    answer = summary.answer
    if isinstance(answer, Lines):
        return _lines(answer)
    shown, bound = answer.leading(most), summary.hidden_bias
    header = [answer.heading, "Estimate", f"{100 * summary.level:g}% interval", "Pooled", "Hidden bias"]
    rows = []
    for i in shown:
        write = _writer(summary, answer, i)
        span = summary.interval and _span(write, summary.interval[0][i], summary.interval[1][i])
        hidden = write(bound[i]) if bound is not None and bound.ndim else None
        rows.append([answer.names[i], write(answer.estimate[i]), span, write(answer.pooled[i]), hidden])
    present = [j for j, cell in enumerate(rows[0]) if cell is not None]
    grid = Grid(
        [header[j] for j in present],
        [[row[j] or "" for j in present] for row in rows],
        "<>>>>"[: len(present)],
    )
    notes = left_out(len(answer.names), len(shown), "entries", "--json")
    return Section("Estimate", grid, [*notes, *answer.remarks])


def effect(summary: Summary) -> str:
    """What filtering changed most."""
    answer = summary.answer
    if isinstance(answer, Lines):
        return (
            f"The sources follow {len(answer.shares)} lines."
            if len(answer.shares) > 1
            else "One line was found."
        )
    with np.errstate(invalid="ignore", divide="ignore"):
        gap = np.abs(answer.estimate - answer.pooled)
        if summary.interval and not answer.are_shares:
            gap = gap / (summary.interval[1] - summary.interval[0])
    i = int(np.argmax(np.nan_to_num(gap)))
    write = _writer(summary, answer, i)
    ours, pooled = write(answer.estimate[i]), write(answer.pooled[i])
    if ours == pooled:
        return "The estimate is what pooling every row would give."
    place = (
        f"The largest change is for “{visible(answer.names[i], 60)}”:" if len(gap) > 1 else "The estimate is"
    )
    return f"{place} {ours}, where pooling every row gives {pooled}."


def hidden_bias(summary: Summary) -> str:
    """What could have been missed, so that "nobody flagged" never reads as "clean"."""
    bound, condition = (
        summary.hidden_bias,
        f"If {100 * summary.hidden_share:g}% of the sources were bad and went unnoticed",
    )
    if bound is None:
        return "Bad sources that stay close to the rest cannot be seen, and their effect here has no stated bound."
    if not np.isfinite(bound).all():
        return f"{condition}, they could have moved the estimate by any amount: too few sources remain."
    if bound.ndim:
        amount = number(bound[0]) if len(bound) == 1 else "the amounts under “Hidden bias”"
        return f"{condition}, they could have moved the estimate by up to {amount}."
    what = "any value, or group of values," if summary.answer.estimate.size > 1 else "the estimate"
    return (
        f"{condition}, they could have moved {what} by up to {number(100 * float(bound))} percentage points."
    )


def _writer(summary: Summary, answer: Entries, i: int) -> Callable[[float], str]:
    if summary.interval is None:
        return percentages_to_within(0) if answer.are_shares else numbers_to_within(0, answer.estimate[i])
    errors = (summary.interval[1] - summary.interval[0]) / 2
    if answer.are_shares:
        return percentages_to_within(float(errors[answer.estimate.argmax()]))
    return numbers_to_within(errors[i], answer.estimate[i])


def _span(write: Callable[[float], str], low: float, high: float) -> str:
    return f"{write(low)} to {write(high)}" if np.isfinite([low, high]).all() else "unbounded"


def _lines(answer: Lines) -> Section:
    n = len(answer.names)
    terms = [*range(min(n - 1, MOST_TERMS - 1)), n - 1]
    values = np.vstack([answer.estimate, answer.pooled])[:, terms]
    writers = [numbers_to_within(size / 100, size) for size in np.median(np.abs(values), axis=0)]
    cells = [[write(value) for write, value in zip(writers, line, strict=True)] for line in values]
    rows = [[str(i + 1), f"{share:.1%}", *cells[i]] for i, share in enumerate(answer.shares)]
    header, rows = ["Line", "Sources", *(answer.names[j] for j in terms)], [*rows, ["pooled", "", *cells[-1]]]
    if answer.scales is not None:
        header.append("Noise")
        rows = [[*row, noise] for row, noise in zip(rows, [*map(number, answer.scales), ""], strict=True)]
    grid = Grid(header, rows, "<" + ">" * (len(header) - 1))
    return Section("Estimate", grid, left_out(n, len(terms), "terms", "--json"))
