"""A summary as text. Everything reaches rich as `Text`, which is never read as markup."""

import sys
from collections.abc import Iterator

import numpy as np
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from tamis._analyses.answer import Curves, Entries, Lines
from tamis._analyses.figures import numbers_to_within
from tamis._cli.options import Outputs
from tamis._model.audit import Audit, Verdict
from tamis._model.text import visible
from tamis.report import estimates, raters, sources, spells, visits
from tamis.report.sections import Grid, Section
from tamis.report.summary import Summary

MOST_ENTRIES, MOST_SOURCES, MOST_STRATA = 20, 10, 10  # about a screenful in all
MOST_RATERS = 5
WIDEST = 100
LONGEST_NAME = 40
BLOCKS = " ▁▂▃▄▅▆▇█"
PICTURE_WIDTH, PICTURE_HEIGHT = 64, 3
COLOURS = {Verdict.CONSISTENT: "green", Verdict.FILTERED: "cyan"}


def render(summary: Summary, outputs: Outputs) -> str:
    console = Console(markup=False, emoji=False, highlight=False)  # which are slow to set up
    console.width = min(console.width, WIDEST) if console.is_terminal else WIDEST
    with console.capture() as captured:
        for part in _parts(summary, outputs):
            console.print(part)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def emit(text: str) -> None:
    """Prints, with a question mark for any character that the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding), flush=True)


def _parts(summary: Summary, outputs: Outputs) -> Iterator[RenderableType]:
    audit = summary.audit
    yield from _estimate(summary) if audit.tests is None else _visit_list(audit)
    if strata := sources.strata_section(audit, MOST_STRATA):
        yield from _section(strata)
    if summary.drill:
        drill = sources.drill_section(summary.drill)
        notes = [*drill.notes, sources.drill_outcome(summary.drill)]
        yield from _section(Section(drill.title, drill.grid, notes))
    facts = {} if audit.tests is None else visits.column_facts(audit)
    facts |= sources.input_facts(summary.input) | sources.earlier_facts(summary)
    facts |= {option.strip("-").title(): str(path) for option, path in outputs.files().items()}
    if outputs.cleaned:
        facts["Cleaned"] += f", {sources.cleaning(audit)}"
    yield _facts({name: _text(fact) for name, fact in facts.items()})


def _visit_list(audit: Audit) -> Iterator[RenderableType]:
    yield _text(visits.headline(audit), _style(audit.verdict))
    yield from map(_text, [*visits.cautions(audit), ""])
    yield from _section(visits.visit_section(audit, MOST_SOURCES))


def _estimate(summary: Summary) -> Iterator[RenderableType]:
    answer, audit = summary.answer, summary.audit
    estimate = estimates.estimate_section(summary, summary.settings.get("k", MOST_ENTRIES))
    yield from _section(
        Section(answer.title, estimate.grid, [*estimate.notes, *sources.size_cap(answer.audit)])
    )
    if isinstance(answer, Entries) and answer.curves:
        yield from _picture(answer.curves)
    verdict = Text(f"{audit.verdict}. ", _style(audit.verdict))
    # The note says how much trust was removed, except that for several lines it counts their followers.
    trust = (
        {"Trust": _text(sources.trust_account(audit))}
        if isinstance(answer, Lines) and not summary.against
        else {}
    )
    note, hidden_bias = Text.assemble(verdict, visible(audit.note)), _text(estimates.hidden_bias(summary))
    yield _facts({"Verdict": note, **trust, "Hidden bias": hidden_bias})
    yield ""
    for section in [] if summary.against else raters.sections(answer, summary.level, MOST_RATERS):
        yield from _section(section)
    if audit.spells is not None:
        yield from _section(spells.section(audit.spells, MOST_SOURCES))
    yield from _section(sources.flagged_section(audit, MOST_SOURCES))


def _section(section: Section) -> Iterator[RenderableType]:
    yield _text(section.title, "bold")
    if section.grid:
        yield _grid(section.grid)
    yield from map(_text, section.notes)
    yield ""


def _grid(grid: Grid) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for name, side in zip(grid.header, grid.align, strict=True):
        table.add_column(_text(name), justify="left" if side == "<" else "right", overflow="fold")
    for name, *rest in grid.rows:
        table.add_row(Text(visible(name, LONGEST_NAME)), *map(_text, rest))
    return table


def _facts(facts: dict[str, Text]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for name, fact in facts.items():
        table.add_row(name, fact)
    return table


def _picture(curves: Curves) -> Iterator[RenderableType]:
    """The estimated and the pooled density, on one scale."""
    steps = np.array_split(np.array([curves.estimate, curves.pooled]), PICTURE_WIDTH, axis=1)
    heights = np.column_stack([step.mean(axis=1) for step in steps])
    eighths = np.rint(heights / heights[0].max() * 8 * PICTURE_HEIGHT).astype(int)
    for label, row, colour in zip(("estimate", "pooled"), eighths, ("cyan", "yellow"), strict=True):
        for floor in reversed(range(PICTURE_HEIGHT)):
            bars = "".join(BLOCKS[height] for height in np.clip(row - 8 * floor, 0, 8))
            yield Text.assemble(f"{'' if floor else label:10}", (bars, colour), no_wrap=True)
    low, high = map(numbers_to_within(float(np.ptp(curves.x)) / 10), curves.x[[0, -1]])
    yield Text(f"{'':10}{low}{high:>{PICTURE_WIDTH - len(low)}}", "dim")
    yield Text(f"{'':10}{curves.caption}\n" if curves.caption else "", "dim")


def _style(verdict: Verdict) -> str:
    return f"bold {COLOURS.get(verdict, 'yellow')}"


def _text(text: str, style: str = "") -> Text:
    return Text(visible(text), style)
