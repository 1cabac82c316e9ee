"""Rows in which raters judge shared items."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from tamis._model.arrays import Floats, Ints, Labels, Mask, sums_by
from tamis._model.cells import Cells, adder, membership, usable_rows
from tamis._model.errors import InputError
from tamis._model.labels import MISSING, Coded, encode, locate, union
from tamis._model.text import listed
from tamis._tables.roles import Roles
from tamis._tables.table import as_numbers


@dataclass(frozen=True)
class Answers:
    """Sorted by item. A rater has one vote on an item: repeated ratings are averaged, and labels share it."""

    cells: Cells  # one for each rater, whose size counts repeats too
    items: Labels  # sorted
    classes: Labels | None  # sorted; None for ratings
    gold: Floats  # per item, its known rating or the code of its known class; else NaN

    # Per answer.
    rater: Ints
    item: Ints
    value: Any  # a rating, or a code into the classes
    share: Floats  # of the rater's vote on the item

    @classmethod
    def of(
        cls,
        source: Coded,
        item: Coded,
        value: Coded | Floats,
        gold: Coded | Floats | None,
        faults: Mapping[str, Mask] = {},
    ) -> Self:
        """Leaves out, and counts, the rows that lack a rater, an item or a value, or have another fault."""
        no_value = value.codes == MISSING if isinstance(value, Coded) else ~np.isfinite(value)
        blanks = {
            "no source": source.codes == MISSING,
            "no item": item.codes == MISSING,
            "no value": no_value,
        }
        usable, dropped = usable_rows({**faults, **blanks}, None, len(no_value))
        rater, answered = source.codes[usable], item.take(usable)
        cells = Cells.from_sizes(np.bincount(rater, minlength=len(source.names)), source.names)
        # A rater has one vote an item, so needs no cap.
        cells = replace(cells, dropped=dropped, typical=np.inf)
        classes, values = value.take(usable) if isinstance(value, Coded) else (None, value[usable])
        if isinstance(gold, Coded) and classes is not None:
            given, classes = Coded(classes, values.astype(np.intp)), _with_gold(classes, gold.names)
            values, codes = given.among(classes), gold.among(classes)
            gold = np.where(codes == MISSING, np.nan, codes)
        known = np.full(len(answered.names), np.nan)
        if isinstance(gold, np.ndarray):
            known = _gold_by_item(gold, item.among(answered.names), answered.names)
        return cls(cells, answered.names, classes, known, *_votes(rater, answered.codes, values, classes))

    @classmethod
    def of_arrays(cls, roles: Roles) -> Self:
        value = roles.numbers[0][:, 0] if roles.label is None else Coded.of(roles.label)
        gold = None if roles.gold is None else Coded.of(roles.gold)
        if roles.gold_rating is not None:
            gold = as_numbers(roles.gold_rating, "gold")
        return cls.of(Coded.of(roles.source), Coded.of(roles.item), value, gold)

    def answers(self) -> Self:
        """As a frame gives them."""
        return self

    @property
    def n_raters(self) -> int:
        return self.cells.n_sources

    @property
    def n_items(self) -> int:
        return len(self.items)

    @cached_property
    def sizes(self) -> Floats:
        """Per rater, the items that it judged."""
        return sums_by(self.rater, self.share, self.n_raters)

    @cached_property
    def votes(self) -> Floats:
        """Per item, the raters who judged it."""
        return sums_by(self.item, self.share, self.n_items)

    def by_rater(self, values: Any) -> Floats:
        """Sums of a number per answer, in which each vote counts once."""
        return self._adders[0] @ values

    def by_item(self, values: Any) -> Floats:
        return self._adders[1] @ values

    @cached_property
    def _adders(self) -> tuple[sparse.csc_array, sparse.csr_array]:
        return adder(self.rater, self.n_raters, self.share), membership(self.item, self.n_items, self.share)

    def take(self, kept: Mask) -> Self:
        """Some answers, without the items that have none of them."""
        used, item = encode(self.item[kept])
        part = replace(self, items=self.items[used], gold=self.gold[used], item=item)
        return replace(part, rater=self.rater[kept], value=self.value[kept], share=self.share[kept])

    def only(self, raters: Mask) -> Self:
        """As if the others had not answered, though they keep their places in ``cells``."""
        kept = raters[self.rater]
        if kept.all():
            return self
        part = self.take(kept)
        if self.classes is None:
            return part
        seen = np.union1d(part.value, part.gold[np.isfinite(part.gold)].astype(np.intp))
        return part.with_classes(self.classes[seen])

    def with_classes(self, classes: Labels) -> Self:
        """The same labels, coded in another order or among more classes."""
        assert self.classes is not None
        places = locate(self.classes, classes)
        gold = np.append(places, np.nan)[np.nan_to_num(self.gold, nan=MISSING).astype(np.intp)]
        return replace(self, classes=classes, value=places[self.value], gold=gold)

    def join(self, new: "Answers") -> "Answers":
        """These raters, then newcomers, over the items and classes of both."""
        parts, items = [self, new], union(self.items, new.items)
        if self.classes is not None and new.classes is not None:
            parts = [part.with_classes(union(self.classes, new.classes)) for part in parts]
        places, gold = [locate(part.items, items) for part in parts], np.full(len(items), np.nan)
        gold[places[1]] = parts[1].gold
        gold[places[0]] = np.where(np.isnan(self.gold), gold[places[0]], parts[0].gold)
        item = np.concatenate([places[0][self.item], places[1][new.item]])
        order = np.argsort(item, kind="stable")
        rater = np.concatenate([self.rater, new.rater + self.n_raters])
        value, share = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("value", "share")
        )
        columns = (column[order] for column in (rater, item, value, share))
        return Answers(self.cells.join(new.cells), items, parts[0].classes, gold, *columns)


def _with_gold(classes: Labels, gold: Labels) -> Labels:
    """A gold label that nobody gave is a class too, unless the two columns have nothing in common."""
    unseen = gold[locate(gold, classes) == MISSING]
    if len(unseen) == len(gold) > 0:
        raise InputError(
            f"No rater gave any of the gold labels, such as {listed(gold[:3])}; they gave "
            f"{listed(classes[:3])}. Write the gold labels as the raters do."
        )
    if classes.dtype.kind in "iu" and unseen.dtype.kind == "f" and (unseen == np.rint(unseen)).all():
        unseen = unseen.astype(np.int64)  # whole numbers became floats beside the missing ones
    return union(classes, unseen) if len(unseen) else classes


def _gold_by_item(gold: Floats, item: Ints, items: Labels) -> Floats:
    stated = np.isfinite(gold) & (item != MISSING)
    known = np.full(len(items), np.nan)
    known[item[stated]] = gold[stated]
    if (torn := np.unique(item[stated][known[item[stated]] != gold[stated]])).size:
        raise InputError(
            f"The gold answers contradict each other on item {listed(items[torn])}. "
            "Give each item one gold answer, or none."
        )
    return known


def _votes(rater: Ints, item: Ints, value: Any, classes: Labels | None) -> tuple[Ints, Ints, Any, Floats]:
    """In an order that does not depend on the rows'."""
    n_raters = int(rater.max()) + 1
    if classes is None:
        pairs, pair, repeats = np.unique(item * n_raters + rater, return_inverse=True, return_counts=True)
        item, rater = np.divmod(pairs, n_raters)
        return rater, item, sums_by(pair, value / repeats[pair]), np.ones(len(pairs))
    keys, repeats = np.unique((item * n_raters + rater) * len(classes) + value, return_counts=True)
    pairs, value = np.divmod(keys, len(classes))
    pair = np.cumsum(np.diff(pairs, prepend=pairs[0]) > 0)
    item, rater = np.divmod(pairs, n_raters)
    return rater, item, value, repeats / np.bincount(pair, repeats)[pair]
