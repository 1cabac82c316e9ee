"""The audit, the drill and the input, in words and as tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tamis._analyses.answer import Lines
from tamis._analyses.figures import number
from tamis._model.audit import Audit, Verdict
from tamis._model.text import counted, some, trust_share
from tamis._statistics.drill.trials import Drill, Trial
from tamis.report.sections import Grid, Section, left_out
from tamis.report.summary import Summary

NOTABLE_CAP = 0.02  # of all the weight
UNSETTLED = {
    Verdict.SPLIT: "The sources fall into two groups, too close in size to call.",
    Verdict.INCONCLUSIVE: "This data does not settle which sources are sound.",
}


def headline(summary: Summary) -> str:
    """The verdict in one sentence."""
    answer, audit = summary.answer, summary.audit
    total, (removed, losers) = counted(len(audit), "source"), trust_removed(audit)
    match audit.verdict:
        case verdict if verdict in UNSETTLED:
            return UNSETTLED[verdict]
        case _ if summary.against:
            return f"{audit.flagged.sum():,} of {total} are flagged against the earlier file."
        case _ if isinstance(answer, Lines):
            lines = "one line" if len(answer.shares) == 1 else f"one of {len(answer.shares)} lines"
            return f"{np.count_nonzero(answer.assignment >= 0):,} of {total} follow {lines}."
        case _ if audit.spells:
            affected = len(np.unique(audit.spells.place))
            return f"{affected:,} of {total} went bad for a while, and {removed} of all trust is removed."
        case _ if losers:
            return f"{removed} of all trust is removed, from {losers:,} of {total}."
        case _:
            return f"None of the {total} stands apart."


def trust_removed(audit: Audit) -> tuple[str, int]:
    """The share of all trust that the filter took, and from how many sources. Exclusions are the user's."""
    lost = 1 - audit.trust[audit.judged]
    return trust_share(lost.mean()), int(np.count_nonzero(lost))


def trust_account(audit: Audit) -> str:
    """What was removed, which can be far more than what was flagged."""
    removed, losers = trust_removed(audit)
    if not losers:
        return "None removed."
    most, flagged = np.count_nonzero(audit.judged & (audit.trust < 0.5)), audit.flagged.sum()
    whose = f"{losers:,} of {counted(len(audit), 'source')}"
    return f"{removed} removed, from {whose}: {most:,} lost over half, {flagged:,} flagged."


def cleaning(audit: Audit) -> str:
    """What a cleaned file lacks."""
    both = "; both sides of the split are kept" if audit.contested.any() else ""
    spells = "" if audit.spells is None else f"{counted(len(audit.spells), 'spell')} and "
    return f"without {spells}{counted(int(audit.left_out.sum()), 'source')}{both}"


def size_cap(audit: Audit) -> list[str]:
    """A sentence if the cap on size matters, since it moves the estimate without flagging anyone."""
    uncapped = audit.trust * audit.n_rows / (audit.trust @ audit.n_rows)
    per_row = audit.weight / np.where(uncapped > 0, uncapped, 1)
    capped = (per_row > 0) & (per_row < per_row.max() * (1 - 1e-6))
    held, given = uncapped[capped].sum(), audit.weight[capped].sum()
    if held - given < NOTABLE_CAP:
        return []
    giants = counted(int(capped.sum()), "very large source")
    return [f"Size is capped: {held:.0%} of the kept rows come from {giants}, and count for {given:.0%}."]


def flagged_section(audit: Audit, most: int) -> Section:
    flagged = np.flatnonzero(audit.flagged)
    shown = flagged[np.argsort(-audit.score[flagged], kind="stable")[:most]]
    figures = ([f"{audit.n_rows[i]:,}", _score(audit.score[i]), p_value(audit.p_value[i])] for i in shown)
    rows = [[str(audit.source[i]), *own, audit.reason[i]] for i, own in zip(shown, figures, strict=True)]
    notes = left_out(len(flagged), len(shown), "flagged sources", "the audit")
    if not rows:
        notes.append("No source is flagged.")
    if (weak := audit.source[audit.left_out & ~audit.flagged & ~audit.excluded]).size:
        notes.append(f"Weighed down, on evidence too weak for a flag: {some(weak.tolist())}.")
    grid = Grid(["Source", "Rows", "Score", "p", "Reason"], rows, "<>>><") if rows else None
    return Section("Flagged sources", grid, [*notes, *set_aside(audit)])


def set_aside(audit: Audit) -> list[str]:
    """Notes on the sources that were not judged as the others were."""
    groups = [
        (audit.contested, "On the smaller side of the split"),
        (audit.trusted, "Trusted by the user"),
        (audit.excluded, "Excluded by the user"),
        ((audit.n_rows == 0) & ~audit.excluded, "Not judged, having no usable rows"),
    ]
    return [f"{label}: {some(audit.source[own].tolist())}." for own, label in groups if own.any()]


def strata_section(audit: Audit, most: int) -> Section | None:
    if (strata := audit.strata) is None:
        return None
    # Ranked as if each stratum had one more sound source, so that "1 of 1" does not crowd out "40 of 50".
    shown = np.lexsort((-strata.n_sources, -strata.n_flagged / (strata.n_sources + 1)))[:most]
    rates = strata.flag_rate
    rows = [
        [str(strata.name[i]), f"{strata.n_sources[i]:,}", f"{strata.n_flagged[i]:,}", f"{rates[i]:.1%}"]
        for i in shown
    ]
    notes = left_out(len(rates), len(shown), "strata", "--json")
    if (alone := strata.name[strata.n_sources == 1]).size:
        notes.append(f"Strata with one source, which has no peers there: {some(alone.tolist())}.")
    return Section("Flags by stratum", Grid(["Stratum", "Sources", "Flagged", "Rate"], rows, "<>>>"), notes)


def drill_outcome(drill: Drill) -> str:
    worst, pooled = drill.worst, max(trial.pooled_bias for trial in drill.trials)
    return (
        f"With {counted(len(drill.bloc), 'source')} made to attack, the estimate moved by at most "
        f"{number(worst.bias)} and the pooled one by {number(pooled)}, in {drill.bias_unit}. "
        f"The worst attack was “{worst.attack}”, at strength {worst.strength:g}."
    )


def drill_section(drill: Drill) -> Section:
    def row(trial: Trial) -> list[str]:
        seen = f"{trial.removed:.0%}", f"{trial.caught:.0%}", f"{trial.others_flagged:,}"
        return [trial.attack, f"{trial.strength:g}", number(trial.bias), number(trial.pooled_bias), *seen]

    header = ["Attack", "Strength", "Bias left", "Pooled bias", "Trust lost", "Flagged", "Others flagged"]
    notes = [f"Under “{name}”, the attackers {story}." for name, story in drill.attacks.items()]
    notes += [f"Strength: {drill.strength_unit}. Bias: {drill.bias_unit}, from the untouched table's answer."]
    return Section("Drill", Grid(header, [row(trial) for trial in drill.trials], "<>>>>>>"), notes)


def input_facts(record: Mapping[str, Any]) -> dict[str, str]:
    """How the input was read, and what became of its rows."""
    rest = dict(record)
    files, used, dropped = rest.pop("files", []), rest.pop("rows_used"), rest.pop("rows_dropped")
    units = ", ".join(f"{column} in {unit}" for column, unit in rest.pop("units", {}).items())
    causes = ", ".join(f"{count:,} ({cause})" for cause, count in dropped.items())
    new_levels = some(rest.pop("new_levels", []))
    how = [
        value if key == "format" else f"{key.replace('_', ' ')} {_setting(value)}"
        for key, value in rest.items()
    ]
    facts = {
        "Input": "standard input" if files == ["-"] else some(files),
        "Read as": ", ".join(how),
        "Units": units,
        "Rows": f"{used:,} used; " + (f"left out: {causes}" if dropped else "none left out"),
        "New levels": new_levels and f"{new_levels}: not in the earlier file, so counted as no value",
    }
    return {name: fact for name, fact in facts.items() if fact}


def earlier_facts(summary: Summary) -> dict[str, str]:
    """What the input was audited against, if it was."""
    if not summary.against:
        return {}
    facts, audit = input_facts(summary.against.input), summary.answer.audit
    return {
        "Against": f"{facts['Input']}; rows: {facts['Rows']}. Its own verdict: {audit.verdict}. {audit.note}"
    }


def _setting(value: Any) -> str:
    if value == "\t":
        return "tab"
    return f"“{value}”" if isinstance(value, str) and len(value) == 1 else str(value)


def _score(score: float) -> str:
    return f"{score:.1f}" if score < 1000 else ">999"


def p_value(p: float) -> str:
    if p < 1e-9:
        return "<1e-9"
    return f"{p:.2g}" if p >= 0.001 else f"{p:.0e}".replace("e-0", "e-")
