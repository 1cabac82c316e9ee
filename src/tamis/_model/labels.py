"""Turns ids, strata and categories of any hashable type into integer codes."""

import math
import sys
from collections.abc import Hashable, Iterable
from datetime import UTC, date, datetime, time
from itertools import count
from numbers import Real
from typing import Any, NamedTuple, Self
from uuid import UUID

import numpy as np

from tamis._model.arrays import Ints, Labels
from tamis._model.errors import InputError

MISSING = -1
_ARROW_TEXT = ("string", "large_string")


class Coded(NamedTuple):
    """A column as its distinct values in order, and each row's place among them or ``MISSING``."""

    names: Labels
    codes: Ints

    @classmethod
    def of(cls, column: "Labels | Coded") -> Self:
        return cls(*encode(column))

    @classmethod
    def of_text(cls, column: Any) -> Self | None:
        """From a pandas, Polars or Arrow column of text. Python would take ten times as long to hash it."""
        kind = getattr(column, "dtype", getattr(column, "type", None))
        if str(kind) in _ARROW_TEXT and hasattr(column, "dictionary_encode") and len(column):
            coded = column.dictionary_encode()
            coded = coded.combine_chunks() if hasattr(coded, "chunks") else coded
            texts, places = coded.dictionary.to_pylist(), coded.indices.fill_null(MISSING)
        elif str(kind).startswith(("String", "Categorical", "Enum")) and hasattr(column, "to_physical"):
            distinct = column.unique().drop_nulls().cast(str).sort()  # which leaves Python little to sort
            coded = column.cast(str).cast(sys.modules["polars"].Enum(distinct))
            texts, places = distinct.to_list(), coded.to_physical().cast(int).fill_null(MISSING)
        elif _is_pandas_text(kind):
            places, distinct = column.factorize()
            texts = distinct.tolist()
        else:
            return None
        order = np.array(sorted(range(len(texts)), key=texts.__getitem__), dtype=np.intp)
        ranks = np.full(len(texts) + 1, MISSING)  # the last place is that of MISSING
        ranks[order] = np.arange(len(texts))
        return cls(np.array(texts, dtype=object)[order], ranks.take(np.asarray(places)))

    def take(self, rows: Any) -> "Coded":
        """Some complete rows, without the names that none of them has."""
        used, codes = encode(self.codes[rows])
        return Coded(self.names[used], codes)

    def among(self, names: Labels) -> Ints:
        """The codes into other names."""
        return np.append(locate(self.names, names), MISSING)[self.codes]


class Factorised(np.ndarray):
    """Text, with None for a null, whose own library has found its distinct values, which `encode` reuses."""

    coded: Coded | None = None  # a view or a copy has none

    @classmethod
    def of(cls, column: Any) -> "Factorised | None":
        if (coded := Coded.of_text(column)) is None:
            return None
        labels = np.append(coded.names, np.array(None)).take(coded.codes).view(cls)
        labels.coded, labels.flags.writeable = coded, False
        return labels


def _is_pandas_text(kind: Any) -> bool:
    """As categories or in Arrow's storage. In Python's, pandas would end each text at its first NUL."""
    if str(kind) == "category":
        return kind.categories.inferred_type == "string"
    is_text = str(kind).removesuffix("[pyarrow]") in ("str", *_ARROW_TEXT)
    return is_text and getattr(kind, "storage", None) == "pyarrow"


def as_labels(column: Any, name: str) -> Labels:
    """One label per row, each keeping its own type: NumPy alone would turn ``["a", 1]`` into text."""
    if (text := column if isinstance(column, Factorised) else Factorised.of(column)) is not None:
        return text
    column = unmasked(column)
    if str(getattr(column, "dtype", "")) in ("Int128", "UInt128"):  # Polars' own; NumPy has none so wide
        column = np.array(column.to_list(), dtype=object)
    if isinstance(column, Iterable) and not hasattr(column, "__array__") and not isinstance(column, str):
        column = list(column)
        kinds = set(map(type, column))
        if kinds != {list} and (len(kinds) > 1 or not all(map(np.isscalar, column[:1]))):
            column = np.fromiter(column, dtype=object, count=len(column))
    labels = np.asarray(column)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise InputError(f"{name} must be one column, but has shape {labels.shape}. Pass one entry per row.")
    return _exact(labels, column)


def unmasked(values: Any) -> Any:
    """With masked entries as missing ones. NumPy's own conversions would expose what lies under the mask."""
    if isinstance(values, list | tuple) and any(
        issubclass(t, np.ma.MaskedArray) for t in set(map(type, values))
    ):
        values = np.ma.stack(values)  # the rows of one, or its entries
    if not (np.ma.isMaskedArray(values) and np.ma.is_masked(values)):
        return values
    if values.dtype.kind in "fc":
        return values.filled(np.nan)
    if values.dtype.kind in "mM":
        return values.filled(values.dtype.type("NaT"))
    return np.where(values.mask, np.array(None), values.data.astype(object))  # ids stay whole


def _exact(labels: Labels, column: Any) -> Labels:
    """Undoes what NumPy's types lose: whole numbers beside a null become floats, and nanoseconds integers."""
    if labels.dtype == "datetime64[ns]" and not np.any(labels > (coarse := labels.astype("datetime64[us]"))):
        return coarse
    to_list = getattr(column, "to_pylist", None) or getattr(column, "to_list", None)
    if to_list and labels.dtype.kind == "f" and (null := np.isnan(labels)).any():
        objects = np.array(to_list(), dtype=object)
        objects[null] = None
        return objects if isinstance(objects[np.argmin(null)], int) else labels
    return labels


def check_ids(ids: Labels) -> None:
    """pandas stores whole numbers beside a blank as floating point, where long ids run together."""
    if (
        ids.dtype.kind == "f"
        and (rounded := ids[np.isfinite(ids) & (abs(ids) > 2 / np.finfo(ids.dtype).eps)]).size
    ):
        raise InputError(
            f"Source {rounded[0]} is a floating-point number too large to be exact, so several sources may "
            "share it. Load the ids as text, or as integers that allow blanks."
        )


def encode(labels: Labels | Coded) -> tuple[Labels, Ints]:
    """The distinct labels in order, and each row's place among them, or ``MISSING``."""
    if isinstance(labels, Coded):
        return labels
    if isinstance(labels, Factorised) and labels.coded:
        return labels.coded
    if labels.dtype.kind in "OT":
        return _encode_objects(labels.tolist())
    if labels.dtype.kind in "iu" and len(labels):
        low, high = int(labels.min()), int(labels.max())
        if high - low < 4 * len(labels) and high < 2**63:
            return _encode_dense_integers(labels, low, high - low + 1)
    if labels.dtype.kind in "US" and (encoded := _encode_by_hash(labels)):
        return encoded
    if labels.dtype.kind not in "fmM":
        return np.unique(labels, return_inverse=True)
    present, codes = np.isfinite(labels), np.full(len(labels), MISSING)
    distinct, codes[present] = np.unique(labels[present], return_inverse=True)
    return distinct, codes


def locate(labels: Labels | Coded, among: Labels) -> Ints:
    """Each label's place in ``among``, or ``MISSING``."""
    distinct, codes = encode(labels)
    place = {label: i for i, label in enumerate(_comparable(among))}
    return np.array([*(place.get(label, MISSING) for label in _comparable(distinct)), MISSING])[codes]


def _comparable(labels: Labels) -> list[Any]:
    """Engines give one id in different types: a day as its midnight, a time in UTC, a UUID as bytes."""

    def plain(label: Any) -> Any:
        if isinstance(label, datetime):
            utc = label.astimezone(UTC) if label.tzinfo else label
            return _instant(datetime.combine(utc.date(), utc.time()), getattr(label, "nanosecond", 0))
        if isinstance(label, date):
            return datetime.combine(label, time())
        return label.bytes if isinstance(label, UUID) else label

    if labels.dtype == "datetime64[ns]":  # as a list, these would be plain integers
        coarse = labels.astype("datetime64[us]")
        return list(map(_instant, coarse.tolist(), (labels - coarse).tolist()))
    values = labels.tolist()
    return list(map(plain, values)) if values and isinstance(values[0], date | UUID) else values


def _instant(moment: datetime, nanoseconds: int) -> Hashable:
    """Python's own times stop at microseconds."""
    return (moment, nanoseconds) if nanoseconds else moment


def union(first: Labels, second: Labels) -> Labels:
    """The distinct labels of both, in order."""
    common = None if first.dtype.kind == second.dtype.kind else object
    return encode(np.concatenate([first, second], dtype=common))[0]


def _encode_dense_integers(labels: Labels, low: int, span: int) -> tuple[Labels, Ints]:
    """A lookup table, which is many times faster than sorting."""
    offsets = labels.astype(np.intp, copy=False)
    offsets = offsets - low if low else offsets
    seen = np.zeros(span, dtype=bool)
    seen[offsets] = True
    distinct = (np.flatnonzero(seen) + low).astype(labels.dtype)
    return distinct, offsets if seen.all() else (np.cumsum(seen) - 1)[offsets]


def _encode_by_hash(texts: Labels) -> tuple[Labels, Ints] | None:
    """Numbers sort several times faster than text. None if two texts share a hash."""
    letters = np.ascontiguousarray(texts)[:, None].view(np.uint32 if texts.dtype.kind == "U" else np.uint8)
    factors = np.random.default_rng(0).integers(2**64, size=letters.shape[1], dtype=np.uint64)
    hashes, places = np.unique(np.einsum("ij,j->i", letters, factors), return_inverse=True)
    examples = np.empty(len(hashes), texts.dtype)
    examples[places] = texts
    distinct, codes = np.unique(examples, return_inverse=True)
    return (distinct, codes[places]) if np.array_equal(examples[places], texts) else None


def _encode_objects(labels: list[Any]) -> tuple[Labels, Ints]:
    first: dict[Any, int] = {}  # the row where each label first stands
    try:
        firsts = np.fromiter(map(first.setdefault, labels, count()), dtype=np.intp, count=len(labels))
    except TypeError as error:
        raise InputError(f"Ids and categories must be hashable, such as text or numbers ({error}).") from None
    present = [label for label in first if type(label) is str or not _is_missing(label)]
    try:
        present.sort()
    except TypeError:
        present.sort(key=lambda label: (type(label).__name__, repr(label)))
    code_at = np.full(len(labels), MISSING)
    code_at[list(map(first.__getitem__, present))] = np.arange(len(present))
    return np.fromiter(present, dtype=object, count=len(present)), code_at[firsts]


def _is_missing(label: Hashable) -> bool:
    if isinstance(label, Real):
        return label != label or label in (math.inf, -math.inf)
    # NaT differs from itself, and pandas' NA compares to itself as NA.
    return label is None or (same := label == label) is label or not same
