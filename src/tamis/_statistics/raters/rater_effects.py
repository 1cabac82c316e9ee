"""Honest ratings: rater j gives item i its true rating, plus bias[j], plus normal noise of variance[j]."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from tamis._model.arrays import FAR, Floats, Ints, Mask, median, ratio
from tamis._model.statistic import Reason, Statistic
from tamis._statistics.raters.consensus import (
    ENOUGH_ITEMS,
    MOST_STEPS,
    PRIOR_ITEMS,
    SETTLED,
    Skill,
    capped_weights,
)
from tamis._statistics.raters.offsets import Offsets, log_likelihood
from tamis._tables.answers import Answers

SOUND = 0.7  # correlation: the truth is half of such a rater's variance
VARIANCE_ITEMS = 40  # a variance is taken as typical for longer than a bias, since real noise has long tails
NOISE_SPREAD = 0.25  # the log standard deviation of honest raters' noise, at least
WILD = 10  # typical deviations of a rating; in the search for rings, no residual counts for more
LEAST_VARIANCE = 1e-12


class Scaled(NamedTuple):
    """Ratings in a unit of their own, which no minority of the raters can set."""

    answers: Answers
    origin: float
    unit: float
    values: Floats
    gold: Floats
    grain: (
        float  # a variance under which a closer prediction earns little, so that exact copies cannot decide
    )

    @classmethod
    def of(cls, answers: Answers, trust: Floats) -> "Scaled":
        origin = median(answers.value, capped_weights(answers, trust)[answers.rater])
        with np.errstate(over="ignore"):
            gaps = np.abs(answers.value - origin) / answers.sizes[answers.rater]
            spreads = answers.by_rater(gaps)
            unit = median(spreads, trust * (spreads > 0)) if trust @ (spreads > 0) else 1.0
            values, gold = (np.clip((x - origin) / unit, -FAR, FAR) for x in (answers.value, answers.gold))
        gaps = values - answers.by_item(values)[answers.item] / answers.votes[answers.item]
        scatter = median(ratio(answers.by_rater(gaps**2), answers.sizes), trust)
        return cls(answers, origin, unit, values, gold, float(np.clip(scatter, LEAST_VARIANCE, 1)) / 4)


class _Regression(NamedTuple):
    """Of each rater's ratings on the other raters' consensus. Sums are over the items that they rated too."""

    size: Floats
    residuals: Floats  # by answer
    covariance: Floats
    own_spread: Floats
    spread: Floats
    blur: Floats  # the part of that which is the others' noise


class RaterEffects:
    """A `Consensus` on ratings, in the unit of `Scaled`."""

    def __init__(self, scaled: Scaled, trust: Floats, trusted: Mask, steps: int = MOST_STEPS) -> None:
        self.scaled, self.answers, self._trusted = scaled, scaled.answers, trusted
        self.ratings = self._first_ratings(trust)
        self.precision = np.full(self.answers.n_items, np.inf)
        gaps = scaled.values - self.ratings[self.answers.item]
        self.usual, self.variance = 1.0, 1 + ratio(self.answers.by_rater(gaps**2), self.answers.sizes)
        for _ in range(steps):
            before = self.ratings
            self.step(trust)
            if np.abs(self.ratings - before).mean() < SETTLED:
                break

    def step(self, trust: Floats) -> None:
        """One step of EM."""
        answers, self.trust = self.answers, trust
        is_known = (1.0 * (self.precision > 0))[answers.item]
        gaps, sizes = (self.scaled.values - self.ratings[answers.item]) * is_known, answers.by_rater(is_known)
        self.bias = self._biases(gaps, sizes)
        unsure, bias = ratio(1, self.precision)[answers.item], self.bias[answers.rater]
        squares = answers.by_rater((gaps - bias * is_known) ** 2 + unsure)
        self.usual = max(
            median(ratio(squares, sizes), capped_weights(answers, trust) * sizes + 1e-300), LEAST_VARIANCE
        )
        self.variance = (squares + VARIANCE_ITEMS * self.usual) / (sizes + VARIANCE_ITEMS)
        self.weights = (trust / self.variance)[answers.rater]
        precision, is_gold = answers.by_item(self.weights), np.isfinite(self.scaled.gold)
        self.corrected = self.scaled.values - bias
        ratings = ratio(answers.by_item(self.weights * self.corrected), precision)
        self.ratings, self.precision = (
            np.where(is_gold, self.scaled.gold, ratings),
            np.where(is_gold, np.inf, precision),
        )

    def _biases(self, gaps: Floats, sizes: Floats) -> Floats:
        """Shrunk to the crowd's own, which is 0 but for what gold items show."""
        answers, weights = self.answers, self.trust / self.variance + 1e-300
        totals, gold = answers.by_rater(gaps), np.flatnonzero(np.isfinite(self.scaled.gold)[answers.item])
        own = (totals - ratio(weights @ totals, weights @ sizes) * sizes) / (sizes + PRIOR_ITEMS)
        own -= np.average(own, weights=weights)
        on_gold = (weights * self.usual)[answers.rater[gold]]
        return own + on_gold @ (gaps[gold] - own[answers.rater[gold]]) / (on_gold.sum() + ENOUGH_ITEMS)

    def refit(self, trust: Floats) -> "RaterEffects":
        return RaterEffects(self.scaled, trust, self._trusted)

    def on(self, items: Mask) -> "RaterEffects":
        answers = self.answers.take(items[self.answers.item])
        return RaterEffects(Scaled.of(answers, self.trust), self.trust, self._trusted)

    def others(self) -> tuple[Floats, Floats]:
        """By answer: its item's rating when it is left out, and the precision of that, which may be 0."""
        whole, rating = self.precision[self.answers.item], self.ratings[self.answers.item]
        precision = np.where(self.weights < whole * (1 - 1e-9), whole - self.weights, 0)
        return rating + ratio(self.weights, precision) * (rating - self.corrected), precision

    def regression(self) -> _Regression:
        answers, (others, precision) = self.answers, self.others()
        # An item counts as far as the others' word on it is worth that of one typical rater.
        counts = np.minimum(precision * self.usual * 2, 1)
        size = answers.by_rater(counts)
        x, y = (
            column - ratio(answers.by_rater(counts * column), size)[answers.rater]
            for column in (others, self.scaled.values)
        )
        covariance, own_spread, spread = (
            answers.by_rater(counts * product) for product in (x * y, y * y, x * x)
        )
        slope = (covariance + PRIOR_ITEMS) / (spread + PRIOR_ITEMS)
        residuals = np.clip(counts * (y - slope[answers.rater] * x), -WILD, WILD)
        return _Regression(
            size, residuals, covariance, own_spread, spread, answers.by_rater(ratio(counts, precision))
        )

    @cached_property
    def _final(self) -> _Regression:
        return self.regression()

    def log_likelihood(self) -> Floats:
        return log_likelihood(self.answers, self._final.residuals, self.scaled.grain)

    def residuals(self) -> Iterator[sparse.csr_array]:
        answers = self.answers
        places, shape = (answers.rater, answers.item), (answers.n_raters, answers.n_items)
        yield sparse.csr_array((self._final.residuals, places), shape)
        plain = RaterEffects(self.scaled, self.trust, self._trusted, steps=1)
        yield sparse.csr_array((plain.regression().residuals, places), shape)

    def collusion(self, rest: Floats, identical: bool) -> Offsets:
        return Offsets(RaterEffects(self.scaled, rest, self._trusted, steps=2), identical)

    def on_gold(self, weights: Floats) -> Floats:
        answers, weights = self.answers, weights[self.answers.rater]
        means = ratio(answers.by_item(weights * self.scaled.values), answers.by_item(weights))
        return -np.minimum(np.abs(means - self.scaled.gold), WILD)

    def skill(self) -> Skill:
        """The correlation with the truth: that with the others' consensus, corrected for its noise."""
        fit, trust = self._final, self.trust * self._credit
        if np.ptp(self._credit) and trust.any():
            # EM drifts from the witnesses to the majority unless they keep their say. The scale keeps the
            # precision of a weighted mean true.
            fit = self.refit(trust * trust.sum() / (trust @ self._credit)).regression()
        reliability = np.clip(1 - ratio(fit.blur, fit.spread), 0.25, 1)
        correlation = ratio(fit.covariance, np.sqrt(fit.own_spread) * np.sqrt(fit.spread))
        scale = np.where((fit.size > 2.5) & (fit.spread > LEAST_VARIANCE), reliability**-0.5, np.nan)
        return Skill(correlation * scale, scale / np.sqrt(np.maximum(fit.size - 2, 0.5)), SOUND, _fisher)

    def statistics(self) -> Iterator[Statistic]:
        """How widely each rater scatters about the others, and how far above them it lies."""
        answers, unit, (others, precision) = self.answers, self.scaled.unit, self.others()
        weights = 1 / (1 + ratio(1 / self.usual, precision)) * (precision > 0)
        gaps, total = self.scaled.values - others, answers.by_rater(weights)
        shift, sizes = ratio(answers.by_rater(weights * gaps), total), answers.by_rater(precision > 0)
        terms = weights * (gaps - shift[answers.rater]) ** 2
        squares = answers.by_rater(terms)
        scatter = np.sqrt((squares + self.usual) / np.maximum(sizes, 1))
        usual = median(scatter, self.trust * (sizes > 1) + 1e-300)

        def scatters(raters: Ints) -> list[Reason]:
            return [
                Reason(
                    f"scatters by {unit * own:.2g} about the others' ratings", f"most by {unit * usual:.2g}"
                )
                for own in scatter[raters]
            ]

        def lies(raters: Ints) -> list[Reason]:
            sides = np.where(shift[raters] > 0, "above", "below")
            return [
                Reason(f"rates {unit * abs(own):.2g} {side} the others on the same items")
                for own, side in zip(shift[raters], sides, strict=True)
            ]

        # The variation that the model expects is no fault, so it counts as error.
        # A scatter that comes from a few slips is less sure than one of normal noise.
        kurtosis = np.maximum(sizes * answers.by_rater(ratio(terms, squares[answers.rater]) ** 2), 3)
        with np.errstate(divide="ignore"):
            scatter_error = np.sqrt((kurtosis - 1) / 4 / np.maximum(sizes - 1, 0) + NOISE_SPREAD**2)
            shift_error = usual * np.sqrt(1 / total + 1 / PRIOR_ITEMS)
        yield Statistic(
            "the log of the scatter", np.log(scatter / usual), scatter_error, scatters, one_sided=True
        )
        # Where gold shows most raters to be biased, the others are not at fault for lying apart.
        if np.isnan(self.scaled.gold).all() or abs(median(self.bias, self.trust)) < usual / 2:
            yield Statistic("the bias", unit * shift, unit * shift_error, lies)

    @cached_property
    def _credit(self) -> Floats:
        """Each rater's precision about the gold answers, or else the trusted raters'. It is 1 without any."""
        answers, values = self.answers, self.scaled.values
        vouched = 1.0 * self._trusted[answers.rater]
        with np.errstate(invalid="ignore"):
            reference = answers.by_item(vouched * values) / answers.by_item(vouched)
        gaps = values - np.where(np.isnan(self.scaled.gold), reference, self.scaled.gold)[answers.item]
        credit = (answers.by_rater(np.isfinite(gaps)) + 1) / (answers.by_rater(np.nan_to_num(gaps) ** 2) + 1)
        # A trusted rater agrees with itself, which shows nothing.
        return np.where(self._trusted, credit[~self._trusted].max(initial=1), credit)

    def _first_ratings(self, trust: Floats) -> Floats:
        """Weighted medians."""
        answers, values = self.answers, self.scaled.values
        # By item, then by value: several times quicker than lexsort.
        by_value, n = values.argsort(), len(values)
        order = by_value[np.sort(answers.item[by_value] * n + np.arange(n)) % n]
        weights = (trust * self._credit)[answers.rater] + 1e-9
        # Each item's weights add up to 1, so its median is where the running sum passes its place plus 1/2.
        below = np.cumsum((weights / answers.by_item(weights)[answers.item])[order])
        middle = np.arange(answers.n_items) + 0.5
        low, high = (values[order[np.searchsorted(below, middle + nudge)]] for nudge in (-1e-6, 1e-6))
        return np.where(np.isnan(self.scaled.gold), (low + high) / 2, self.scaled.gold)


def _fisher(correlation: Floats) -> Floats:
    return np.arctanh(np.clip(correlation, -0.99, 0.99))
