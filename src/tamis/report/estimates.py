"""The estimate, in words and as a table."""

from collections.abc import Callable

import numpy as np

from tamis._answers.records import Entries, Lines
from tamis._answers.text import number, numbers_to_within, visible
from tamis.report.sections import Grid, Section, left_out
from tamis.report.summary import Summary

MOST_TERMS = 4  # of several lines, side by side
MOST_SPELT_OUT = 3  # entries in one sentence


def estimate_section(summary: Summary, most: int) -> Section:
    answer = summary.answer
    if isinstance(answer, Lines):
        return _lines(answer)
    shown, bound, errors = answer.leading(most), summary.hidden_bias, answer.errors(summary.interval)
    header = [answer.heading, "Estimate", f"{100 * summary.level:g}% interval", "Pooled", "Hidden bias"]
    rows = []
    for i in shown:
        write = answer.writer(errors[i])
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
    gaps, errors = np.abs(answer.estimate - answer.pooled), answer.errors(summary.interval)
    i = int(np.argmax(gaps / gaps.max() / errors)) if gaps.max() else 0
    write = answer.writer(errors[i])
    ours, pooled = write(answer.estimate[i]), write(answer.pooled[i])
    if ours == pooled:
        return "The estimate is what pooling every row would give."
    name = f"{answer.heading.lower()} “{visible(answer.names[i], 60)}”"
    subject = f"The largest change is for {name}:" if len(gaps) > 1 else "The estimate is"
    return f"{subject} {ours}, where pooling every row gives {pooled}."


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
        pairs = zip(summary.answer.names[:MOST_SPELT_OUT], bound, strict=False)
        amounts = ", ".join(f"“{visible(name, 60)}” by up to {number(amount)}" for name, amount in pairs)
        return f"{condition}, they could have moved {amounts}{', and so on' * (len(bound) > MOST_SPELT_OUT)}."
    what = "the share of any group of values" if summary.answer.estimate.size > 1 else "the estimate"
    return (
        f"{condition}, they could have moved {what} by up to {number(100 * float(bound))} percentage points."
    )


def _span(write: Callable[[float], str], low: float, high: float) -> str:
    if np.isfinite(low):
        return f"{write(low)} to {write(high)}" if np.isfinite(high) else f"{write(low)} or more"
    return f"up to {write(high)}" if np.isfinite(high) else "unbounded"


def _lines(answer: Lines) -> Section:
    n = len(answer.names)
    terms = [*range(min(n - 1, MOST_TERMS - 1)), n - 1]
    values = np.vstack([answer.estimate, answer.pooled])[:, terms]
    writers = [numbers_to_within(error) for error in answer.errors()[terms]]
    cells = [[write(value) for write, value in zip(writers, line, strict=True)] for line in values]
    rows = [
        [str(i + 1), f"{share:.1%}", *cells[i], number(answer.scales[i])]
        for i, share in enumerate(answer.shares)
    ]
    header = ["Line", "Sources", *(answer.names[j] for j in terms), "Noise"]
    grid = Grid(header, [*rows, ["pooled", "", *cells[-1], ""]], "<" + ">" * (len(header) - 1))
    return Section("Estimate", grid, left_out(n, len(terms), "terms", "--json"))
