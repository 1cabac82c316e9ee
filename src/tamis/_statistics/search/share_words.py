"""Shares and sets of categories in plain words."""

import numpy as np

from tamis._model.arrays import Floats, Ints, Labels, ratio
from tamis._model.text import either

PLAIN_ENOUGH = 0.8  # a reason names the fewest categories that correlate this well, beside the best subset
MOST_NAMED = 4


def value_list(categories: Labels, columns: Ints) -> str:
    """Completes "82% of rows are ..."."""
    chosen = categories[np.sort(columns[:MOST_NAMED])].tolist()
    names = [f"{value:z.15g}" if isinstance(value, float) else str(value) for value in chosen]
    if len(columns) > MOST_NAMED:
        return f"among {len(columns):,} values ({', '.join(names)}, ...)"
    return either(names)


def percent(share: float) -> str:
    """Whole percents, or one significant digit under 1%."""
    return f"{abs(share):.0%}" if share >= 0.0095 or share < 1e-6 else f"{100 * share:.1g}%"


def percents(shares: Floats) -> list[str]:
    """The same for many, of which few are distinct once rounded."""
    distinct, place = np.unique(np.where(shares < 0.01, shares, shares.round(2)), return_inverse=True)
    return np.array(list(map(percent, distinct.tolist())), dtype=object)[place].tolist()


def top_scoring(scores: Floats, chances: Floats) -> Ints:
    """The few categories that stand for a direction in words."""
    order = np.argsort(-scores, kind="stable")
    mass = np.cumsum(chances[order])[:-1]
    gain = np.cumsum((chances * (scores - chances @ scores))[order])[:-1]
    likeness = ratio(gain, np.sqrt(np.maximum(mass * (1 - mass), 0)))
    return order[: np.argmax(likeness >= PLAIN_ENOUGH * likeness.max()) + 1]
