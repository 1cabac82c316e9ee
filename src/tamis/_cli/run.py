"""The one path that every command takes: read, fit, summarise, render."""

import shlex
import sys
from collections.abc import Mapping
from contextlib import ExitStack, nullcontext
from copy import copy
from dataclasses import asdict, replace
from typing import Any

from tamis._analyses.analysis import Analysis
from tamis._analyses.answer import Answer
from tamis._cli import terminal
from tamis._cli.job import Job
from tamis._cli.outputs import check_formats, check_outputs, write_outputs
from tamis._model.audit import Audit
from tamis._model.errors import InputError
from tamis._model.progress import progress, stage
from tamis._statistics.drill.trials import Drill
from tamis._tables.files import read
from tamis._tables.frames import Frame
from tamis._tables.roles import Roles
from tamis.report.summary import Against, Summary


def run(job: Job, words: list[str]) -> None:
    analysis, outputs = job.analysis(**job.shared.judging.settings(), **job.settings), job.shared.outputs
    roles = analysis.cast(Roles(source=job.source, **asdict(job.layout), **job.roles), job.values, job.target)
    roles.check_names()
    against, settings = job.shared.against, asdict(analysis.rules) | dict(job.settings)
    if against == job.file == "-":
        raise InputError("Standard input can be read only once. Give --against a file.")
    check_outputs(outputs.files(), inputs=[])  # before the wait; the inputs are known once they are open
    with progress() if sys.stderr.isatty() else nullcontext(), ExitStack() as inputs:
        fitted = data = inputs.enter_context(
            read(job.file if against is None else against, roles, job.shared.reading)
        )
        if against is not None:
            data = inputs.enter_context(
                read(job.file, replace(roles, coding=fitted.table.coding), job.shared.reading)
            )
        check_outputs(outputs.files(), [*fitted.paths, *data.paths])
        check_formats(outputs, data.record()["format"])
        with stage("Comparing sources", fitted.progress):
            answer, drill, screened = _analyse(
                analysis, job, fitted.table, None if against is None else data.table
            )
        with stage("Writing", data.progress):
            record = _with_later_losses(fitted.record(), answer.audit.dropped)
            checksums = {}
            if outputs.report:
                checksums = data.checksums() | (fitted.checksums() if against else {})
            summary = Summary(
                answer,
                outputs.level,
                outputs.hidden_share,
                settings=settings,
                input=record if screened is None else data.record(),
                recipe=shlex.join(["tamis", *words]),
                drill=drill,
                checksums=checksums,
                against=None if screened is None else Against(screened, record),
            )
            # Rendered first, so that only a run that succeeds writes files.
            text = summary.to_json() if outputs.json else terminal.render(summary, outputs)
            write_outputs(outputs, summary, data)
    terminal.emit(text)


def _analyse(
    analysis: Analysis[Any], job: Job, table: Frame, new: Frame | None
) -> tuple[Answer, Drill | None, Audit | None]:
    """The fit of the table, any drill, and the audit of any new table against that fit."""
    names, screened = table.coding.names if analysis.takes_features() else job.values, None
    analysis, summary = job.adapt(analysis, analysis.summarise(table))
    if job.drill_share is None:
        fit, drill = analysis.fit(summary, names), None
    else:
        fit, drill = analysis.drill(summary, names, job.drill_share)
    answer = analysis.describe(fit, names)
    title = job.title or answer.title
    if new is not None:
        for_new = copy(analysis)
        for_new.trusted = for_new.exclude = None  # they name sources of the earlier file
        screened = analysis.screen(fit, job.adapt(for_new, analysis.summarise(new))[1])
        title += ", in the earlier file"
    return replace(answer, title=title), drill, screened


def _with_later_losses(record: dict[str, Any], dropped: Mapping[str, int]) -> dict[str, Any]:
    """A method may leave out rows that the reader passed, such as a graph's repeated edges."""
    later = {cause: count for cause, count in dropped.items() if cause not in record["rows_dropped"]}
    used, left_out = record["rows_used"] - sum(later.values()), record["rows_dropped"] | later
    return record | {"rows_used": used, "rows_dropped": left_out}
