"""Turns what the filter did into an audit, and audits newcomers against one."""

from dataclasses import dataclass, field, replace

import numpy as np

from tamis._core.arrays import Floats, Labels, Mask
from tamis._core.audit import Audit, Strata, Verdict
from tamis._core.band import Reading
from tamis._core.cells import Cells
from tamis._core.errors import InputError
from tamis._core.evidence import Evidence
from tamis._core.finding import Finder, Finding
from tamis._core.rules import Rules, listed

FEWEST_SOURCES = 3  # for a majority to exist
FEW_SOURCES = 6  # under this, the honest spread is so uncertain that even a stuck source may lie within it
WIDE = 9  # variance over sampling's: three standard errors
TOO_CLOSE = 0.9  # a camp this large beside the other is no minority to accuse


@dataclass
class Outcome:
    """The state of the filter."""

    trust: Floats
    trusted: Mask
    excluded: Mask
    least: float  # the total trust that must remain
    groups: list[tuple[Finding, Floats]] = field(default_factory=list)  # with the trust that each member lost
    readings: list[Reading] = field(default_factory=list)  # of the last search, while trust is unchanged
    tie: tuple[Finding, Floats] | None = None  # one of two camps, neither of which clearly leads
    bounded: bool = False
    settled: bool = True
    cohorts: bool = False  # many groups and no majority, so that filtering was undone

    def within_bound(self, loss: Floats, distance: Floats) -> Floats:
        """As much of the loss of trust as the bound allows, farthest sources first."""
        allowed = self.trust.sum() - self.least + 1e-9
        if loss.sum() <= allowed:
            return loss
        self.bounded = True
        order = np.argsort(-distance)
        return loss * (distance > distance[order][np.argmax(np.cumsum(loss[order]) > allowed)])

    def rival(self) -> tuple[Finding, Floats] | None:
        """A camp too large to be called a minority, unless trusted sources have settled it."""
        if self.tie or self.trusted.any() or self.bounded:
            return self.tie
        finding, largest = max(self.groups, key=lambda entry: entry[1].sum(), default=(None, np.zeros(1)))
        camp = sum((group for own, group in self.groups if own is finding), 0 * largest)
        return (finding, camp) if finding and camp.sum() >= TOO_CLOSE * self.trust.sum() else None


def account(outcome: Outcome, find: Finder, cells: Cells, rules: Rules) -> Audit:
    """Tests each source against the trusted ones, and gives the verdict."""
    compared, rival = (cells.n_rows > 0) & ~outcome.excluded, outcome.rival()
    blocs = tuple(group for finding, group in outcome.groups if finding.dimensions and group.sum() > 1.5)
    evidence = Evidence(find, outcome.trust, blocs, outcome.readings, rules.identical and not outcome.tie)
    in_rival_camp = rival[1] > 0.5 if rival else np.zeros_like(compared)
    flagged = evidence.flags(compared) & ~in_rival_camp & (compared.sum() >= FEWEST_SOURCES)
    divided = flagged & (cells.strata is not None) & (outcome.trust > 0.5)
    divided &= cells.local_share(1.0 * divided, outcome.trust) > 0.499
    flagged &= ~divided
    if (doubted := np.flatnonzero(flagged & outcome.trusted)).size:
        refuse_disagreement(cells.ids, outcome.trusted, flagged, evidence.finding_against(doubted[0]))
    trust = outcome.trust - outcome.within_bound(
        outcome.trust * (flagged & ~outcome.trusted), evidence.scores
    )
    flagged &= trust == 0
    apart = compared & (trust < 0.5)
    reason = evidence.reasons(apart)
    reason[apart & ~flagged] = "weighed down, not flagged: " + reason[apart & ~flagged]
    _note_the_uncompared(reason, cells.n_rows, cells.has_peers(compared) | (cells.strata is None))
    reason[divided] = "not judged: its stratum has no majority"
    reason[outcome.excluded] = "excluded by the user"
    verdict, note = _verdict(replace(outcome, trust=trust), rival, compared, flagged, cells, rules)
    axis = evidence.axis(apart)
    if divided.any():
        verdict, note = (
            Verdict.INCONCLUSIVE,
            f"{divided.sum():,} sources are in strata with no majority. {note}",
        )
    if verdict is Verdict.CONSISTENT and compared.sum() < FEW_SOURCES and axis and axis.variation > WIDE:
        verdict, note = (
            Verdict.INCONCLUSIVE,
            f"The sources differ widely, and {compared.sum()} are too few to tell a fault.",
        )
    return Audit(
        source=cells.ids,
        n_rows=np.rint(cells.n_rows).astype(np.int64),
        trust=trust,
        weight=cells.weights(trust),
        score=evidence.scores,
        flagged=flagged,
        reason=reason,
        trusted=outcome.trusted,
        excluded=outcome.excluded,
        verdict=verdict,
        note=note,
        axis=axis,
        strata=flags_by_stratum(cells, flagged),
        dropped=cells.dropped,
        blocs=blocs,
    )


def screen(find: Finder, fitted: Audit, new: Cells, rules: Rules) -> Audit:
    """Audits newcomers. ``find`` measures the fitted sources and then them, as `Cells.join` orders them.

    They enter with no trust, so they cannot move the reference or the honest band.
    """
    old, padding = len(fitted), (0, new.n_sources)
    blocs = [np.pad(bloc, padding) for bloc in fitted.blocs]
    reference, newcomers = np.pad(fitted.trust, padding), np.pad(new.n_rows > 0, (old, 0))
    evidence = Evidence(find, reference, blocs, [], rules.identical)
    flagged = evidence.flags(newcomers)
    if flagged.sum() > 1:  # a fault that several share is a direction along which to test the others too
        evidence = Evidence(find, reference, [*blocs, 1.0 * flagged], evidence.remaining, rules.identical)
        flagged = evidence.flags(newcomers)
    reason, axis, flagged = evidence.reasons(flagged)[old:], evidence.axis(flagged), flagged[old:]
    known = np.any([np.zeros(old + new.n_sources), *(test.reading.known for test in evidence.tests)], axis=0)[
        old:
    ]
    _note_the_uncompared(reason, new.n_rows, known)
    trust, nobody = 1.0 * (~flagged & (new.n_rows > 0)), np.zeros_like(flagged)
    verdict = Verdict.FILTERED if flagged.any() else Verdict.CONSISTENT
    note = f"{flagged.sum():,} of {new.n_sources:,} new sources flagged against the fitted ones."
    if not known.any() or fitted.trust.sum() < FEWEST_SOURCES:
        verdict, note = Verdict.INCONCLUSIVE, "The fit has too few like sources to compare the new ones with."
    return Audit(
        source=new.ids,
        n_rows=np.rint(new.n_rows).astype(np.int64),
        trust=trust,
        weight=new.weights(trust) if trust.any() else trust,
        score=evidence.scores[old:],
        flagged=flagged,
        reason=reason,
        trusted=nobody,
        excluded=nobody,
        verdict=verdict,
        note=note,
        axis=axis and replace(axis, deviation=axis.deviation[old:], band=axis.band[old:]),
        strata=flags_by_stratum(new, flagged),
        dropped=new.dropped,
    )


def flags_by_stratum(cells: Cells, flagged: Mask) -> Strata | None:
    if cells.strata is None:
        return None
    members, flags = (cells.by_stratum @ ones for ones in (np.ones(len(cells.source)), flagged[cells.source]))
    return Strata(cells.strata, members.astype(np.int64), flags.astype(np.int64))


def refuse_disagreement(ids: Labels, trusted: Mask, apart: Mask, finding: Finding) -> None:
    """Stops if some trusted sources stand apart and others do not."""
    if (trusted & apart).any() and (trusted & ~apart).any():
        raise InputError(
            f"The trusted sources disagree on {finding.label}: {listed(ids[trusted & apart])} against "
            f"{listed(ids[trusted & ~apart])}. Trust only one side, or give strata if both are sound."
        )


def _note_the_uncompared(reason: Labels, n_rows: Floats, has_peers: Mask) -> None:
    reason[~has_peers & (reason == "")] = "not compared: it has no peers"
    reason[n_rows == 0] = "no usable rows"


def _verdict(
    outcome: Outcome,
    rival: tuple[Finding, Floats] | None,
    compared: Mask,
    flagged: Mask,
    cells: Cells,
    rules: Rules,
) -> tuple[Verdict, str]:
    total, lost = int(compared.sum()), float((compared - outcome.trust).sum())
    alone = int((compared & ~cells.has_peers(compared)).sum())
    done = f"{flagged.sum():,} of {total:,} sources flagged, and {lost / total:.1%} of all trust removed."
    aside = f" {alone:,} could not be compared, having no peers in their strata." if alone else ""
    if total < FEWEST_SOURCES:
        return (
            Verdict.INCONCLUSIVE,
            f"It takes {FEWEST_SOURCES} sources to form a majority; there are only {total}.",
        )
    if total - alone < FEWEST_SOURCES:
        return (
            Verdict.INCONCLUSIVE,
            f"{alone:,} of {total:,} sources have no peers in their strata. Use wider strata.",
        )
    if rival:
        return Verdict.SPLIT, f"{_describe_split(outcome, *rival, cells)} {done if lost else ''}".strip()
    if outcome.cohorts:
        return (
            Verdict.INCONCLUSIVE,
            "The sources form many groups, none a majority, so the groups were kept. "
            f"Strata or a few trusted sources would help. {done}",
        )
    if outcome.bounded:
        return (
            Verdict.INCONCLUSIVE,
            f"More sources stand apart than max_bad_share={rules.max_bad_share:g} allows. {done}",
        )
    if not outcome.settled:
        return (
            Verdict.INCONCLUSIVE,
            f"New groups kept standing apart, so one model may not fit these sources. {done}",
        )
    if lost:
        return Verdict.FILTERED, f"Some sources stood apart and lost weight: {done}{aside}"
    return Verdict.CONSISTENT, f"No group of sources stands apart. That does not prove the data clean.{aside}"


def _describe_split(outcome: Outcome, finding: Finding, rival: Floats, cells: Cells) -> str:
    camps = []
    for camp in ((outcome.trust + 1e-9) * (1 - rival), rival):
        members = np.flatnonzero((camp > camp.max() / 2) & np.isfinite(finding.error))
        middle = members[np.argsort(finding.deviation[members], kind="stable")[[len(members) // 2]]]
        shows = finding.describe(middle)[0].partition("; ")[0]
        camps.append(f"{camp.sum():,.0f} sources like {listed(cells.ids[middle])} ({shows})")
    choice = "keeps both" if outcome.trust @ (rival > 0.5) > rival.sum() / 2 else "follows the first"
    return (
        f"The sources form camps too close in size to call: {camps[0]} against {camps[1]}. "
        f"The estimate {choice}; name a few trusted sources to decide."
    )
