"""The audit of a whole table, in words and as tables."""

from collections import Counter

from tamis._model.audit import Audit, Verdict
from tamis._model.text import counted, some
from tamis.report import sources
from tamis.report.sections import Grid, Section, left_out


def headline(audit: Audit) -> str:
    """The verdict in one sentence."""
    statuses, total = Counter(visit.status for visit in audit.visits), counted(len(audit), "source")
    flagged, weighed = statuses["flagged"], statuses["weighed down"]
    if audit.verdict == Verdict.SPLIT:
        return sources.UNSETTLED[audit.verdict]
    if flagged:
        more = f", and {weighed:,} more {'stands' if weighed == 1 else 'stand'} apart" if weighed else ""
        return f"{flagged:,} of {total} {'is' if flagged == 1 else 'are'} flagged{more}."
    if weighed:
        return (
            f"{weighed:,} of {total} {'stands' if weighed == 1 else 'stand'} apart, though none is flagged."
        )
    return sources.UNSETTLED.get(audit.verdict, f"None of the {total} stands apart.")


def cautions(audit: Audit) -> list[str]:
    """What to know before blaming anyone."""
    is_unsettled = audit.verdict in sources.UNSETTLED
    return [*map(str, audit.explanations), *[audit.note] * is_unsettled]


def visit_section(audit: Audit, most: int) -> Section:
    rows = [
        [str(v.source), f"{audit.n_rows[v.place]:,}", v.status, sources.p_value(audit.p_value[v.place]), why]
        if not place
        else ["", "", "", "", why]
        for v in audit.visits[:most]
        for place, why in enumerate(v.reasons)
    ]
    grid = Grid(["Source", "Rows", "Status", "p", "Reasons"], rows, "<><><") if rows else None
    return Section("Sources to look at", grid, notes(audit, most))


def notes(audit: Audit, most: int) -> list[str]:
    """On the sources that the list leaves out."""
    return [*left_out(len(audit.visits), most, "listed sources", "the audit"), *sources.set_aside(audit)]


def column_facts(audit: Audit, most: int = 5) -> dict[str, str]:
    """What was tested and what was skipped."""
    assert audit.tests is not None
    tested, by_cause = audit.tests.columns, dict[str, list[str]]()
    valued = {test.column for test in audit.tests.asked if test.kind != "blanks"}
    for name, cause in audit.skipped.items():
        is_blanks_only = name in tested and name not in valued
        by_cause.setdefault(f"{cause}, tested for blanks only" if is_blanks_only else cause, []).append(name)
    skipped = "; ".join(f"{some(names, most)} ({cause})" for cause, names in by_cause.items())
    facts = {"Tested": f"{counted(len(audit.tests.asked), 'test')} of {counted(len(tested), 'column')}"}
    return facts | ({"Skipped": skipped} if skipped else {})
