"""Turns what the filter did into an audit, and audits newcomers against one."""

from dataclasses import replace

import numpy as np

from tamis._model.arrays import Floats, Labels, Mask
from tamis._model.audit import Audit, Strata, Verdict, inconclusive
from tamis._model.cells import Cells
from tamis._model.errors import InputError
from tamis._model.evidence import Evidence
from tamis._model.outcome import DIVIDED, Outcome
from tamis._model.rules import Rules
from tamis._model.statistic import Finder, Statistic
from tamis._model.text import listed
from tamis._model.verdict import FEWEST_SOURCES, conclude


def account(outcome: Outcome, find: Finder, cells: Cells, rules: Rules) -> Audit:
    """Tests each source against the trusted ones, and gives the verdict."""
    compared, excluded = rules.admitted(cells), rules.overrides(cells.ids)[1]
    blocs = tuple(group for statistic, group in outcome.groups if statistic.is_searched and group.sum() > 1.5)
    rival = outcome.rival[1] > 0.5 if outcome.rival else np.zeros_like(compared)
    # While both sides keep their trust, they are not identical sources, whatever the user said.
    identical = rules.identical and not outcome.trust @ rival > 0.5
    decisive = [statistic for statistic, _ in outcome.groups if statistic.searched == 1]
    evidence = Evidence(find, outcome.doubt, blocs, outcome.statistics, identical, decisive)
    flagged = evidence.flags(compared, rules.alpha) & ~rival & (compared.sum() >= FEWEST_SOURCES)
    divided = _without_a_majority(flagged, outcome.trust, cells)
    flagged &= ~divided
    if divided.any() and DIVIDED not in outcome.doubts:
        outcome.doubts.append(DIVIDED)
    if (doubted := np.flatnonzero(flagged & outcome.trusted)).size:
        refuse_disagreement(cells.ids, outcome.trusted, flagged, evidence.statistic_against(doubted[0]))
    doubt = np.where(rival, np.maximum(outcome.doubt, 0.5), outcome.doubt)
    outcome.lower(1.0 * flagged, evidence.scores)
    flagged &= outcome.trust == 0
    apart = compared & (outcome.trust < 0.5)
    reason, axis = evidence.reasons(apart), evidence.axis(apart)
    reason[apart & ~flagged] = "weighed down, not flagged: " + reason[apart & ~flagged]
    _note_the_uncompared(reason, cells.n_rows, cells.has_peers(compared) | (cells.strata is None))
    reason[divided] = "not judged: its stratum has no majority"
    reason[excluded] = "excluded by the user"
    verdict, note = conclude(outcome, flagged, axis, cells, rules)
    audit = plain_audit(
        cells, outcome.trust, evidence.scores, evidence.p_values, flagged, reason, verdict, note
    )
    return replace(
        audit,
        doubt=doubt,
        contested=rival,
        trusted=outcome.trusted,
        excluded=excluded,
        axis=axis,
        blocs=blocs,
    )


def screen(find: Finder, fitted: Audit, new: Cells, rules: Rules) -> Audit:
    """Audits newcomers. ``find`` measures the fitted sources and then them, as `Cells.join` orders them.

    They enter with no trust, so they cannot move the reference or the prediction interval.
    """
    old, padding = len(fitted), (0, new.n_sources)
    blocs = [np.pad(bloc, padding) for bloc in fitted.blocs]
    reference = np.pad(np.where(fitted.flagged | fitted.contested, fitted.trust, fitted.doubt), padding)
    newcomers = np.pad(new.n_rows > 0, (old, 0))
    evidence = Evidence(find, reference, blocs, [], rules.identical)
    flagged = evidence.flags(newcomers, rules.alpha)
    if flagged.sum() > 1:  # a fault that several share is a direction along which to test the others too
        evidence = Evidence(find, reference, [*blocs, 1.0 * flagged], evidence.remaining, rules.identical)
        flagged = evidence.flags(newcomers, rules.alpha)
    reason, axis, flagged = evidence.reasons(flagged)[old:], evidence.axis(flagged), flagged[old:]
    _note_the_uncompared(reason, new.n_rows, evidence.known[old:])
    verdict = Verdict.FILTERED if flagged.any() else Verdict.CONSISTENT
    note = f"{flagged.sum():,} of {new.n_sources:,} new sources flagged against the fitted ones."
    audit = plain_audit(
        new,
        1.0 * (~flagged & (new.n_rows > 0)),
        evidence.scores[old:],
        evidence.p_values[old:],
        flagged,
        reason,
        verdict,
        note,
    )
    if not evidence.known[old:].any() or fitted.trust.sum() < FEWEST_SOURCES:
        audit = inconclusive(audit, "The fit has too few like sources to compare the new ones with.")
    elif fitted.verdict in (Verdict.SPLIT, Verdict.INCONCLUSIVE):
        audit = inconclusive(
            audit, f"{note} The fit itself is {fitted.verdict}, so the others are not cleared."
        )
    return replace(audit, axis=axis and replace(axis, deviation=axis.deviation[old:], band=axis.band[old:]))


def refuse_disagreement(ids: Labels, trusted: Mask, apart: Mask, statistic: Statistic) -> None:
    """Stops if some trusted sources stand apart and others do not."""
    if (trusted & apart).any() and (trusted & ~apart).any():
        raise InputError(
            f"The trusted sources disagree on {statistic.label}: {listed(ids[trusted & apart])} against "
            f"{listed(ids[trusted & ~apart])}. Trust only one side, or give strata if both are sound."
        )


def plain_audit(
    cells: Cells,
    trust: Floats,
    score: Floats,
    p_value: Floats,
    flagged: Mask,
    reason: Labels,
    verdict: Verdict,
    note: str,
) -> Audit:
    nobody = np.zeros_like(flagged)
    return Audit(
        source=cells.ids,
        n_rows=np.rint(cells.n_rows).astype(np.int64),
        trust=trust,
        weight=cells.weights(trust) if trust.any() else trust,
        score=score,
        p_value=p_value,
        doubt=trust,
        contested=nobody,
        flagged=flagged,
        reason=reason,
        trusted=nobody,
        excluded=nobody,
        verdict=verdict,
        note=note,
        strata=_flags_by_stratum(cells, flagged),
        dropped=cells.dropped,
    )


def _without_a_majority(flagged: Mask, trust: Floats, cells: Cells) -> Mask:
    """Sources that the filter spared, because half of their stratum would be flagged with them."""
    spared = flagged & (trust > 0.5) & (cells.strata is not None)
    return spared & (cells.local_share(1.0 * spared, trust) > 0.5 - 1e-9)


def _flags_by_stratum(cells: Cells, flagged: Mask) -> Strata | None:
    if cells.strata is None:
        return None
    members, flags = (cells.by_stratum @ ones for ones in (np.ones(len(cells.source)), flagged[cells.source]))
    return Strata(cells.strata, members.astype(np.int64), flags.astype(np.int64))


def _note_the_uncompared(reason: Labels, n_rows: Floats, has_peers: Mask) -> None:
    reason[~has_peers & (reason == "")] = "not compared: it has no peers"
    reason[n_rows == 0] = "no usable rows"
