"""A Flower strategy that needs no count of bad clients."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from logging import INFO, WARNING, getLogger
from typing import Any

import numpy as np

from tamis._core.arrays import Floats
from tamis._core.audit import Audit
from tamis._core.cells import Cells
from tamis._core.rules import Rules
from tamis._methods.updates import Model, audit_round, average, weigh_reports, weigh_updates

try:
    from flwr.app import Array, ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
    from flwr.serverapp import Grid
    from flwr.serverapp.strategy import FedAvg
except ImportError as error:
    raise ImportError("tamis.flower needs Flower. Install the extra: pip install 'tamis[flower]'") from error

__all__ = ["FedTamis"]

MOST_EXAMPLES = 2**53  # a larger claim is read as this, the last whole number that a float holds

_log = getLogger("flwr").log


@dataclass(frozen=True)
class _Reply:
    arrays: Model
    metrics: dict[str, Floats]  # all but the example count
    examples: float


class _UnusableError(Exception):
    """Why a reply is left out."""


class FedTamis(FedAvg):
    """Federated averaging over the clients that do not stand apart, with an account of each.

    Parameters
    ----------
    max_bad_share : the most clients that may be removed for standing apart. A bound, never a quota.
    trusted, exclude : ids of nodes that are known to be good, and of nodes to leave out.
    **settings : those of Flower's ``FedAvg``.

    Attributes
    ----------
    audit_, evaluation_audit_ : the `Audit` of the last round of training, and of evaluation, by node id.
        None until there has been one.

    Examples
    --------
    >>> FedTamis(fraction_train=0.5, exclude=[17]).audit_ is None
    True
    """

    def __init__(
        self,
        *,
        max_bad_share: float = 0.5,
        trusted: Iterable[int] = (),
        exclude: Iterable[int] = (),
        **settings: Any,
    ) -> None:
        super().__init__(**settings)
        self.trusted, self.exclude = set(trusted), set(exclude)
        self.max_bad_share = max_bad_share
        self.audit_: Audit | None = None
        self.evaluation_audit_: Audit | None = None
        self._sent: Model | None = None
        self._records: dict[int, float] = {}
        self._rules(named := self.trusted | self.exclude).overrides(_ids(named))  # refuses bad settings now

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        """Notes the model that goes out, which replies must match."""
        self._sent = {name: array.numpy() for name, array in arrays.items()} or None
        if server_round == 1:
            self._records = {}
        return super().configure_train(server_round, arrays, config, grid)

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        """The new model and the metrics. Neither if no reply is usable, so Flower keeps the old model."""
        usable, faults, absent = self._read(replies, with_arrays=True)
        like = self._sent or _commonest([reply.arrays for reply in usable.values()])
        usable, audit = _conform(usable, faults, "arrays", like), None
        if usable:
            models, records = [r.arrays for r in usable.values()], [self._records.get(n, 0.0) for n in usable]
            audit, records = weigh_updates(
                models, self._sent, _cells(usable), self._rules(usable), np.array(records)
            )
            self._records.update(zip(usable, records.tolist(), strict=True))
        self.audit_ = self._account(server_round, audit, faults, absent)
        if audit is None:
            return None, None
        arrays = ArrayRecord({name: Array(array) for name, array in average(models, audit.weight).items()})
        kept = {node: reply for (node, reply), w in zip(usable.items(), audit.weight, strict=True) if w}
        return arrays, self._metrics(kept, {}, self.train_metrics_aggr_fn)[0]

    def aggregate_evaluate(self, server_round: int, replies: Iterable[Message]) -> MetricRecord | None:
        """The metrics, without malformed or wild replies and the clients last flagged in training."""
        usable, faults, absent = self._read(replies, with_arrays=False)
        for node in [] if self.audit_ is None else self.audit_.source[self.audit_.flagged].tolist():
            if usable.pop(node, None):
                absent[node] = "flagged in the last round of training"
        metrics, audit = self._metrics(usable, faults, self.evaluate_metrics_aggr_fn)
        self.evaluation_audit_ = self._account(server_round, audit, faults, absent)
        return metrics

    def _rules(self, nodes: Iterable[int]) -> Rules:
        """The settings for these nodes; a round need not include all that the user named."""
        return Rules(self.max_bad_share, "auto", self.trusted & set(nodes), self.exclude & set(nodes))

    def _read(
        self, replies: Iterable[Message], with_arrays: bool
    ) -> tuple[dict[int, _Reply], dict[int, str], dict[int, str]]:
        """By rising node id: the usable replies, the faults of others, and why the rest take no part."""
        messages = sorted(replies, key=lambda message: message.metadata.src_node_id)
        sent, usable, faults, absent = Counter(m.metadata.src_node_id for m in messages), {}, {}, {}
        for message in messages:
            if (node := message.metadata.src_node_id) in self.exclude:
                absent[node] = "excluded by the user"
            elif sent[node] > 1:
                faults[node] = f"sent {sent[node]} replies in one round"
            elif message.has_error():
                absent[node] = f"replied with the error {message.error.reason!r:.200}"
            else:
                try:
                    reply = _decode(message.content, self.weighted_by_key, with_arrays)
                    (usable if reply.examples else absent)[node] = (
                        reply if reply.examples else "has no examples"
                    )
                except _UnusableError as fault:
                    faults[node] = str(fault)
        return usable, faults, absent

    def _metrics(
        self, replies: dict[int, _Reply], faults: dict[int, str], combine: Any
    ) -> tuple[MetricRecord | None, Audit | None]:
        """Hands the user's function the sound metrics, with capped example counts."""
        replies = _conform(replies, faults, "metrics", _commonest([r.metrics for r in replies.values()]))
        if not replies:
            return None, None
        cells = _cells(replies)
        audit = weigh_reports([reply.metrics for reply in replies.values()], cells, self._rules(replies))
        records = [
            MetricRecord(
                {name: v.tolist() for name, v in reply.metrics.items()} | {self.weighted_by_key: size}
            )
            for reply, size in zip(replies.values(), (audit.trust * cells.voice).tolist(), strict=True)
            if size
        ]
        return combine([RecordDict({"metrics": record}) for record in records], self.weighted_by_key), audit

    def _account(
        self, server_round: int, audit: Audit | None, faults: dict[int, str], absent: dict[int, str]
    ) -> Audit:
        """The audit of every node that replied. Logs those that were left out."""
        audit = audit_round(audit, faults, absent, self.trusted, self.exclude)
        for i in np.flatnonzero(audit.weight == 0):
            level = WARNING if audit.flagged[i] else INFO
            _log(level, "Round %d: left out node %d: %s", server_round, audit.source[i], audit.reason[i])
        return audit


def _decode(content: RecordDict, count_key: str, with_arrays: bool) -> _Reply:
    if len(content.metric_records) != 1 or (with_arrays and len(content.array_records) != 1):
        raise _UnusableError(f"did not send exactly one MetricRecord{' and one ArrayRecord' * with_arrays}")
    (metrics,) = map(dict, content.metric_records.values())
    examples = metrics.pop(count_key, None)
    if not (isinstance(examples, int | float) and 0 <= examples < np.inf):
        raise _UnusableError(f"its {count_key!r} is {examples!r:.40}, not a count")
    records = list(content.array_records.values())[:with_arrays]
    try:
        arrays = {name: np.asarray(array.numpy()) for record in records for name, array in record.items()}
        numbers = {name: np.array(value, dtype=float) for name, value in metrics.items()}
    except Exception as error:  # the bytes are the client's, and NumPy's reader can fail on them in many ways
        raise _UnusableError(f"its numbers cannot be read ({type(error).__name__})") from None
    return _Reply(arrays, numbers, float(min(examples, MOST_EXAMPLES)))


def _commonest(models: list[Model]) -> Model:
    """One with the commonest names, shapes and types. A tie goes to the lowest node id."""
    layouts: list[Hashable] = [frozenset((k, a.shape, a.dtype) for k, a in m.items()) for m in models]
    return models[layouts.index(Counter(layouts).most_common(1)[0][0])] if models else {}


def _conform(replies: dict[int, _Reply], faults: dict[int, str], part: str, like: Model) -> dict[int, _Reply]:
    """The replies whose arrays or metrics can be made like these. Notes the faults of the others."""
    sound = {}
    for node, reply in replies.items():
        try:
            sound[node] = replace(reply, **{part: _cast(getattr(reply, part), like)})
        except _UnusableError as fault:
            faults[node] = f"in its {part}, {fault}"
    return sound


def _cast(arrays: Model, like: Model) -> Model:
    if odd := arrays.keys() ^ like.keys():
        raise _UnusableError(f"the key {min(odd)!r:.80} is {'missing' if min(odd) in like else 'unexpected'}")
    cast = {}
    for name, model in like.items():
        array = arrays[name]
        if array.shape != model.shape:
            raise _UnusableError(f"{name!r:.80} has shape {array.shape}, not {model.shape}")
        if array.dtype.kind not in "biuf" or not np.can_cast(array.dtype, model.dtype, "same_kind"):
            raise _UnusableError(
                f"{name!r:.80} has type {array.dtype.name}, not real numbers like {model.dtype.name}"
            )
        with np.errstate(over="ignore"):
            cast[name] = array.astype(model.dtype, copy=False)
        if lost := np.count_nonzero(~np.isfinite(cast[name])):
            raise _UnusableError(f"{lost:,} of the {array.size:,} entries of {name!r:.80} are not finite")
    return cast


def _cells(replies: Mapping[int, _Reply]) -> Cells:
    return Cells.from_sizes(np.array([reply.examples for reply in replies.values()]), _ids(replies))


def _ids(nodes: Iterable[int]) -> Any:
    return np.array(sorted(nodes), dtype=np.uint64)
