"""Everything that one run found. The terminal, the JSON and the page are three views of this record."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from tamis import __version__
from tamis._analyses.answer import Answer, Judgements, Lines
from tamis._model.arrays import Floats
from tamis._model.audit import Audit
from tamis._statistics.drill.trials import Drill
from tamis._statistics.inference.weightings import weightings
from tamis.report import spells
from tamis.report.sections import as_records


@dataclass(frozen=True)
class Against:
    """With it, a summary's answer is that of an earlier file, and its input is the new one."""

    audit: Audit  # of the new file's sources
    input: Mapping[str, Any]  # of the earlier file


@dataclass(frozen=True)
class Summary:
    answer: Answer
    level: float  # of the intervals
    hidden_share: float  # of the sources, for which the hidden bias is bounded
    settings: Mapping[str, Any]
    input: Mapping[str, Any]  # how the rows were read, and how many were used
    recipe: str  # the command or the estimator that repeats the run
    drill: Drill | None = None
    checksums: Mapping[str, str] = field(default_factory=dict)
    against: Against | None = None

    @property
    def audit(self) -> Audit:
        """Of the input's sources."""
        return self.against.audit if self.against else self.answer.audit

    @cached_property
    def interval(self) -> tuple[Floats, Floats] | None:
        return self.answer.interval(self.level) if self.answer.interval else None

    @cached_property
    def is_widened(self) -> bool:
        """Whether doubt or the cap on size took any interval beyond what sampling alone gives."""
        narrow = self.answer.sampling_interval
        if not (self.interval and narrow) or next(weightings(self.answer.audit, self.level), None) is None:
            return False
        return not np.allclose(self.interval, narrow(self.level), rtol=1e-9, atol=0)

    @cached_property
    def hidden_bias(self) -> Floats | None:
        """One number, which is a share, or else one for each entry in its own unit."""
        return np.asarray(self.answer.hidden_bias(self.hidden_share)) if self.answer.hidden_bias else None

    def source_columns(self) -> dict[str, list[Any]]:
        """The audit, with None for a score that is not finite. Lines are numbered from 1."""
        audit, answer = self.audit, None if self.against else self.answer
        columns = audit.to_dict() | {"score": _strict(audit.score)}
        columns |= {"trusted": audit.trusted.tolist(), "excluded": audit.excluded.tolist()}
        if isinstance(answer, Lines):
            columns["line"] = [line + 1 if line >= 0 else None for line in answer.assignment.tolist()]
        if isinstance(answer, Judgements):
            columns |= {name: _strict(values) for name, values in answer.by_rater.items()}
            columns["ring"] = [ring or None for ring in answer.ring_of_rater().tolist()]
        del columns["p_value"]  # it goes last, since programs may read the audit file's columns by place
        return columns | {"p_value": _strict(audit.p_value)}

    def item_columns(self) -> dict[str, list[Any]]:
        """Where sources are raters, the result for each item, with None for an unbounded end."""
        answer = self.answer
        assert isinstance(answer, Judgements)
        found = answer.item_columns(self.level) | {"n_raters": answer.n_raters, "n_kept": answer.n_kept}
        items = np.array(answer.items, dtype=object)
        # A file's ids are text, but 2 should still come before 10.
        order = (
            np.argsort([len(item) for item in items], kind="stable")
            if all(map(str.isdigit, items))
            else slice(None)
        )
        columns = {name: column[order] for name, column in ({"item": items} | found).items()}
        return {name: _strict(x) if x.dtype.kind == "f" else x.tolist() for name, x in columns.items()}

    def to_json(self) -> str:
        """Strict JSON in ASCII, so that no name can act on a terminal. An unbounded number is null."""
        audit = self.audit
        record = {
            **self._estimates(),
            "verdict": audit.verdict.value,
            "note": audit.note,
            "variation": _strict(audit.variation),
            "strata": self._strata(),
            **({} if audit.spells is None else {"spells": spells.records(audit.spells)}),
            **({"drill": _drill_record(self.drill)} if self.drill else {}),
            "input": self.input,
            **self._earlier(),
            "settings": self.settings,
            "version": __version__,
            "sources": as_records(self.source_columns()),
        }
        return json.dumps(record, allow_nan=False, default=_strict)

    def _earlier(self) -> dict[str, Any]:
        if not self.against:
            return {}
        audit = self.answer.audit
        return {"against": {"verdict": audit.verdict.value, "note": audit.note, "input": self.against.input}}

    def _estimates(self) -> dict[str, Any]:
        answer, interval, hidden = self.answer, None, None
        estimate = self._nested(answer.estimate)
        if isinstance(answer, Lines):
            lines = zip(estimate, answer.shares.tolist(), _strict(answer.scales), strict=True)
            estimate = [line | {"share": share, "scale": scale} for line, share, scale in lines]
        if self.interval:
            low, high = map(self._nested, self.interval)
            interval = {"level": self.level, "low": low, "high": high}
        if self.hidden_bias is not None:
            hidden = {"share": self.hidden_share, "bound": self._nested(self.hidden_bias)}
        pooled = self._nested(answer.pooled)
        return {
            "estimate": estimate,
            "pooled": pooled,
            "interval": interval,
            "hidden_bias": hidden,
            **answer.facts,
        }

    def _nested(self, values: Floats) -> Any:
        if values.ndim == 2:
            return [self._nested(row) for row in values]
        return self.answer.nest(_strict(values)) if values.ndim else _strict(values)

    def _strata(self) -> list[dict[str, Any]] | None:
        if (strata := self.audit.strata) is None:
            return None
        counts = {name: getattr(strata, name).tolist() for name in ("n_sources", "n_flagged", "flag_rate")}
        return as_records({"stratum": strata.name.tolist(), **counts})


def _drill_record(drill: Drill) -> dict[str, Any]:
    return asdict(drill) | {"bloc": drill.bloc.tolist()}


def _strict(values: Any) -> Any:
    return np.where(np.isfinite(values), values, np.array(None)).tolist()
