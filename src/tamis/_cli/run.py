"""The one path that every command takes: read, analyse, summarise, render."""

import hashlib
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tamis._cli import analyses, terminal
from tamis._cli.options import Job
from tamis._cli.outputs import check_outputs, write_outputs
from tamis._cli.progress import Progress
from tamis._cli.reading import read
from tamis._core.rules import Rules
from tamis.report.summary import Summary

MOST_CHECKSUMS = 20


def run(job: Job, words: list[str]) -> None:
    judging, outputs = job.judging, job.outputs
    heterogeneity = "auto" if judging.heterogeneity == "auto" else 0
    rules = Rules(judging.max_bad_share, heterogeneity, judging.trusted or None, judging.exclude or None)
    check_outputs(outputs.files(), inputs=[])
    columns: dict[str, Any] = {**asdict(job.layout), "numbers": job.numbers, "label": job.label}
    with (
        Progress("Reading") as progress,
        read(job.file, **columns, edges=job.analysis == "graph", options=job.reading) as data,
    ):
        check_outputs(outputs.files(), data.paths)
        progress.show("Comparing sources", data.progress)
        if job.drill_share is None:
            answer, drill = getattr(analyses, job.analysis)(data, job, rules), None
        else:
            answer, drill = analyses.drill(data, job, rules, progress)
        summary = Summary(
            answer,
            outputs.level,
            outputs.hidden_share,
            settings=asdict(rules) | dict(job.settings),
            input=data.record(),
            recipe=shlex.join(["tamis", *words]),
            drill=drill,
            checksums={str(path): _sha256(path) for path in data.paths[:MOST_CHECKSUMS] if outputs.report},
        )
        progress.show("Writing", data.progress)
        # Rendered first, so that files are written only by a run that succeeds.
        text = summary.to_json() if outputs.json else terminal.render(summary)
        write_outputs(outputs, summary, data)
    terminal.emit(text)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
