"""`tamis labels` and `tamis ratings`."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from cyclopts import Parameter

from tamis._cli.job import Job
from tamis._cli.options import (
    COLUMNS,
    NO_LAYOUT,
    OUTPUT,
    USUAL,
    Column,
    Columns,
    File,
    MaybeColumn,
    Output,
    Shared,
)
from tamis._model.errors import InputError
from tamis._model.text import listed


@Parameter(name="*", group=COLUMNS)
@dataclass(frozen=True, kw_only=True)
class Shape:
    item: Column
    "The column that says what was judged."
    source: MaybeColumn = None
    "The column that says who judged it."
    value: MaybeColumn = None
    "The column of answers."
    gold: MaybeColumn = None
    "A column of true answers, blank where unknown. A few settle a bad majority."
    wide: Annotated[bool, Parameter(show_default=False)] = False
    "The file has a row for each item, and a column for each rater."
    raters: Columns = ()
    "With --wide, the raters' columns, if they are not all the others."


Out = Annotated[Output, Parameter(group=OUTPUT, help="Write a CSV row for each item.")]


def labels(file: File, /, *, shape: Shape, out: Out = None, shared: Shared = USUAL) -> Job:
    """Each item's true label, each rater's skill, and rings of colluders.

    One row per answer, or one column per rater:

      tamis labels tags.csv --source worker --item photo --value tag --out best.csv
      tamis labels coding.xlsx --item excerpt --wide --gold expert
    """
    from tamis._analyses.raters import ItemLabels

    job = _job(ItemLabels, file, shape, out, shared)
    return replace(job, adapt=_refuse_other_columns) if shape.wide and not shape.raters else job


def ratings(file: File, /, *, shape: Shape, out: Out = None, shared: Shared = USUAL) -> Job:
    """Each item's true rating, each rater's bias, and rings of colluders.

    One row per answer, or one column per rater:

      tamis ratings scores.csv --source judge --item wine --value score
      tamis ratings marks.xlsx --item essay --wide --out marks.csv
    """
    from tamis._analyses.raters import ItemRatings

    return _job(ItemRatings, file, shape, out, shared)


def _job(analysis: Any, file: str, shape: Shape, out: Output, shared: Shared) -> Job:
    if out and shared.against is not None:
        raise InputError(
            "--against audits raters, and settles no item anew. Leave out --out, or use --audit."
        )
    shared = replace(shared, outputs=replace(shared.outputs, out=out))
    roles: dict[str, Any] = {"item": shape.item, "gold": shape.gold}
    if not shape.wide:
        if shape.source is None or shape.value is None or shape.raters:
            raise InputError(
                "Give --source and --value for a row per answer, or --wide for a column per rater."
            )
        return Job(analysis, file, shape.source, NO_LAYOUT, shared, [shape.value], roles=roles)
    if shape.source or shape.value:
        raise InputError("With --wide, each rater has a column of answers. Leave out --source and --value.")
    if shared.outputs.cleaned:
        raise InputError("--cleaned leaves out rows, and with --wide the raters are columns. Use --audit.")
    if twice := [name for name in shape.raters if [*shape.raters, *roles.values()].count(name) > 1]:
        raise InputError(f"Column {twice[0]!r} is named twice. Give each column one part to play.")
    return Job(
        analysis, file, "(header)", NO_LAYOUT, shared, ["(answers)"], roles=roles | {"wide": shape.raters}
    )


def _refuse_other_columns(analysis: Any, answers: Any) -> tuple[Any, Any]:
    """A column of remarks or of row numbers shares no label with the raters' columns."""
    import numpy as np

    n_givers = np.bincount(np.unique(answers.value * answers.n_raters + answers.rater) // answers.n_raters)
    shared = answers.by_rater(n_givers[answers.value] > 1)
    alien = analysis.rules.admitted(answers.cells) & (shared == 0) & (answers.sizes > 1)
    if alien.any() and shared.any():
        raise InputError(
            f"Column {listed(answers.cells.ids[alien])} has no label in common with the others, so it may be "
            "no rater. Name the raters' columns with --raters, or leave it out with --exclude."
        )
    return analysis, answers
