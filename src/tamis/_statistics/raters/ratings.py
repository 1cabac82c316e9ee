"""Each item's rating."""

from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from tamis._model.arrays import Floats, Mask, ratio
from tamis._model.rules import Rules
from tamis._statistics.inference.dropping import Allowance
from tamis._statistics.inference.fit import check_level
from tamis._statistics.raters.consensus import PRIOR_ITEMS
from tamis._statistics.raters.panel import PanelFit, judged
from tamis._statistics.raters.rater_effects import RaterEffects, Scaled
from tamis._tables.answers import Answers

PRIOR_RATERS = 4  # an item is taken to be as hard to rate as any other until about so many have tried


class RatingsFit(PanelFit[RaterEffects]):
    @cached_property
    def ratings(self) -> Floats:
        model, gold = self.panel.consensus, self.answers.gold
        return np.where(np.isnan(gold), model.scaled.origin + model.scaled.unit * model.ratings, gold)

    @property
    def means(self) -> Floats:
        answers = self.answers
        return answers.by_item(answers.value / answers.votes[answers.item])

    @property
    def bias(self) -> Floats:
        return self.panel.consensus.scaled.unit * self.panel.consensus.bias

    def confidence_interval(self, level: float) -> tuple[Floats, Floats]:
        """Student's, from the raters' variances, the item's own scatter and the doubt about their biases."""
        check_level(level)
        model, answers = self.panel.consensus, self.answers
        freedom = np.maximum(answers.by_item(model.trust[answers.rater]) - 1, 0) + PRIOR_RATERS
        residuals = model.corrected - model.ratings[answers.item]
        scatter = (answers.by_item(model.weights * residuals**2) + PRIOR_RATERS) / freedom
        biases = answers.by_item(model.weights / (answers.sizes + PRIOR_ITEMS)[answers.rater])
        variance = ratio(scatter + ratio(biases, model.precision), model.precision)
        reach = model.scaled.unit * np.sqrt(variance) * stdtrit(freedom, (1 + level) / 2)
        # With no second rater anywhere, nothing is known of the noise.
        is_known = (model.precision > 0) & (answers.by_item(model.weights > 0).max() > 1)
        reach = np.where(is_known | np.isfinite(answers.gold), reach, np.inf)
        return self.ratings - reach, self.ratings + reach

    def hidden_bias(self, share: float) -> Floats:
        """For each item, the most that leaving out this share of its raters' weight would move it."""
        Allowance.of(self.audit, share)  # which checks the share
        model, answers = self.panel.consensus, self.answers
        gaps = model.corrected - model.ratings[answers.item]
        parts = ratio(model.weights, model.precision[answers.item])
        order = np.lexsort((gaps, answers.item))  # which keeps the items in place
        gaps, parts, totals = gaps[order], parts[order], answers.by_item(parts)
        below = np.cumsum(parts) - parts - (np.cumsum(totals) - totals)[answers.item]
        above = totals[answers.item] - below - parts
        moves = [
            np.abs(answers.by_item(np.clip(share - passed, 0, parts) * gaps)) for passed in (below, above)
        ]
        return model.scaled.unit * np.maximum(*moves) / (1 - share)


def robust_ratings(answers: Answers, rules: Rules) -> RatingsFit:
    return RatingsFit(judged(answers, rules, _consensus))


def _consensus(answers: Answers, trust: Floats, trusted: Mask) -> RaterEffects:
    return RaterEffects(Scaled.of(answers, trust), trust, trusted)
