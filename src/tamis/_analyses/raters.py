"""Raters who judge the same items, with labels or with ratings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tamis._analyses.analysis import Analysis, Kind, Names
from tamis._analyses.answer import Judgements, by_name
from tamis._model import defaults
from tamis._model.text import counted
from tamis._statistics.raters.labels import LabelsFit, robust_labels
from tamis._statistics.raters.panel import Panel
from tamis._statistics.raters.ratings import RatingsFit, robust_ratings
from tamis._tables.answers import Answers
from tamis._tables.roles import Roles


class OfItems:
    """What the two analyses share."""

    def summarise(self, table: Any) -> Answers:
        return table.answers()


class ItemLabels(OfItems, Analysis[LabelsFit]):
    values = Kind.CATEGORY

    def fit(self, summary: Answers, names: Names) -> LabelsFit:
        return robust_labels(summary, self.rules)

    def describe(self, fit: LabelsFit, names: Sequence[str]) -> Judgements:
        """The entries are the shares of the classes. In the JSON, the estimate is each item's label."""
        classes = np.array([str(name) for name in np.asarray(fit.answers.classes).tolist()], dtype=object)
        pooled = np.bincount(fit.majority, minlength=len(classes)) / fit.answers.n_items
        sureness, labels, majority = fit.chances.max(axis=0), classes[fit.labels], classes[fit.majority]
        shared, changed = _of_panel(fit.panel), np.count_nonzero(fit.labels != fit.majority)
        by_item, by_class = by_name(shared["items"]), by_name(classes.tolist())
        return Judgements(
            title="Share of the items in each class",
            heading="Class",
            names=classes.tolist(),
            estimate=fit.shares,
            pooled=pooled,
            nest=by_class,
            interval=fit.confidence_interval,
            hidden_bias=lambda share: fit.hidden_bias(share).sum() / 2,
            are_shares=True,
            remarks=[f"The label is not the majority's on {changed:,} of {counted(len(labels), 'item')}."],
            facts={
                "estimate": by_item(labels.tolist()),
                "pooled": by_item(majority.tolist()),
                "probability": by_item(sureness.tolist()),
                "shares": by_class(fit.shares.tolist()),
            },
            item_columns=lambda level: {"label": labels, "probability": sureness, "majority": majority},
            doubt=1 - sureness,
            by_rater={"skill": fit.panel.skill},
            **shared,
        )


class ItemRatings(OfItems, Analysis[RatingsFit]):
    values = Kind.NUMBER

    @classmethod
    def cast(cls, provenance: Roles, values: Sequence[Any], target: Any = None) -> Roles:
        return replace(super().cast(provenance, values, target), gold=None, gold_rating=provenance.gold)

    def fit(self, summary: Answers, names: Names) -> RatingsFit:
        return robust_ratings(summary, self.rules)

    def describe(self, fit: RatingsFit, names: Sequence[str]) -> Judgements:
        def item_columns(level: float) -> dict[str, Any]:
            low, high = fit.confidence_interval(level)
            return {"rating": fit.ratings, "low": low, "high": high, "mean": fit.means}

        shared = _of_panel(fit.panel)
        return Judgements(
            title="Rating of each item",
            heading="Item",
            names=shared["items"],
            estimate=fit.ratings,
            pooled=fit.means,
            nest=by_name(shared["items"]),
            interval=fit.confidence_interval,
            hidden_bias=fit.hidden_bias,
            item_columns=item_columns,
            doubt=fit.ratings - fit.confidence_interval(defaults.LEVEL)[0],
            by_rater={"skill": fit.panel.skill, "bias": fit.bias},
            **shared,
        )


def _of_panel(panel: Panel[Any]) -> dict[str, Any]:
    answers, counts = panel.consensus.answers, ~panel.audit.left_out
    return {
        "audit": panel.audit,
        "items": [str(item) for item in answers.items.tolist()],
        "n_raters": np.rint(answers.votes).astype(int),
        "n_kept": np.rint(answers.by_item(counts[answers.rater])).astype(int),
        "rings": panel.rings,
    }
