"""What each command asks of its table. A method is imported only by the command that uses it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tamis._answers import classifiers, kinds
from tamis._answers.records import Answer
from tamis._answers.text import counted
from tamis._cli.options import Job
from tamis._cli.reading.dataset import Dataset
from tamis._core.errors import InputError
from tamis._core.rules import Rules
from tamis._core.tables import Counts, Rows
from tamis._methods import attacks

MOST_CLASSES = 100  # a target with more is almost surely a measurement or an id


@dataclass(frozen=True)
class Analysis:
    """Kept in parts, so that a drill can run the same method on tables of its own."""

    table: Any
    method: Callable[[Any], Any]  # from a table to a fit
    describe: Callable[[Any], Answer]
    planner: Callable[..., attacks.Plan] | None = None


def distribution(data: Dataset, job: Job, rules: Rules) -> Analysis:
    from tamis._methods.distribution import robust_distribution

    counts, ordered = _in_order(data.table.counts(), job)
    method = partial(robust_distribution, rules=rules, ordered=ordered)
    describe = partial(kinds.shares, categories=counts.categories, title=f"Distribution of {job.label}")
    return Analysis(counts, method, describe, attacks.on_categories)


def top(data: Dataset, job: Job, rules: Rules) -> Analysis:
    from tamis._methods.top import robust_top

    describe = partial(kinds.top, title=f"Most frequent values of {job.label}")
    return Analysis(data.table.counts(), partial(robust_top, rules=rules, **job.settings), describe)


def density(data: Dataset, job: Job, rules: Rules) -> Analysis:
    from tamis._methods.density import robust_density

    describe = partial(kinds.density, title=f"Density of {job.numbers[0]}")
    return Analysis(data.table, partial(robust_density, rules=rules, **job.settings), describe)


def mean(data: Dataset, job: Job, rules: Rules) -> Analysis:
    from tamis._methods.mean import robust_mean

    method = partial(robust_mean, rules=rules, names=job.numbers, **job.settings)
    return Analysis(data.table, method, partial(kinds.means, columns=job.numbers), attacks.on_numbers)


def line(data: Dataset, job: Job, rules: Rules) -> Analysis:
    from tamis._methods.lines.one.fit import robust_line

    *features, target = job.numbers
    method = partial(robust_line, rules=rules, names=features, **job.settings)
    describe = partial(kinds.line, features=features, title=f"Regression of {target}")
    return Analysis(data.table, method, describe, attacks.on_lines)


def lines(data: Dataset, job: Job, rules: Rules) -> Analysis:
    from tamis._methods.lines.several.methods import list_of_lines, mixture_of_lines

    (*features, target), settings = job.numbers, dict(job.settings)
    method, title = {
        "list": (list_of_lines, f"Candidate lines for {target}"),
        "mixture": (mixture_of_lines, f"Mixture of lines for {target}"),
    }[settings.pop("lines")]
    describe = partial(kinds.lines, features=features, title=title)
    return Analysis(data.table.rows(), partial(method, rules=rules, **settings), describe)


def classify(data: Dataset, job: Job, rules: Rules) -> Analysis:
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MaxAbsScaler, StandardScaler

    from tamis._estimators.classifier import FilteredClassifier

    def method(rows: Rows) -> FilteredClassifier:
        # Standardised, so that the penalty does not depend on units. The first step keeps squares finite.
        logistic = make_pipeline(MaxAbsScaler(), StandardScaler(), LogisticRegression())
        return FilteredClassifier(logistic, **asdict(rules))._fit_table(rows, job.numbers)

    if (n_classes := len(np.asarray(data.table.rows().categories))) > MOST_CLASSES:
        raise InputError(
            f"Column {job.label!r} has {n_classes:,} different labels, and the limit is {MOST_CLASSES}. "
            "Merge some, or use `tamis regress` if they are measurements."
        )
    describe = partial(classifiers.logistic, features=job.numbers, title=f"Logistic model of {job.label}")
    return Analysis(data.table.rows(), method, describe)


def graph(data: Dataset, job: Job, rules: Rules) -> Analysis:
    from tamis._methods.graph.adjacency import from_edges
    from tamis._methods.graph.probability import robust_edge_probability

    tails, heads = data.edges()
    linked = heads != ""
    network = from_edges(tails[linked], heads[linked], tails[~linked])
    facts = {"n_nodes": len(network.nodes), "n_edges": network.n_edges}
    remarks = [f"{counted(len(network.nodes), 'node')} and {counted(network.n_edges, 'edge')}."]
    method = partial(robust_edge_probability, rules=rules)
    return Analysis(network, method, lambda fit: replace(kinds.edges(fit), facts=facts, remarks=remarks))


def _in_order(counts: Counts, job: Job) -> tuple[Counts, bool]:
    """Categories stay text, but those that read as numbers are put in the order of those numbers."""
    from tamis._methods.distribution import MANY_LEVELS, is_ordered

    ordered, n_rows = job.settings.get("ordered"), counts.cells.sizes.sum()
    try:
        numbers = counts.categories.astype(float)
    except ValueError:
        if ordered:
            raise InputError(
                f"--ordered needs numbers, and {job.label!r} holds text. Leave it out."
            ) from None
        return counts, False
    if ordered is None and len(numbers) > max(MANY_LEVELS, n_rows / 2):
        remedy = (
            "Pass --numbers" if job.drill_share else "Use `tamis density`, or pass --ordered to count each"
        )
        raise InputError(
            f"Column {job.label!r} holds {len(numbers):,} different numbers in {n_rows:,.0f} rows, "
            f"which look like measurements and not categories. {remedy}."
        )
    order = np.argsort(numbers, kind="stable")
    counts = replace(
        counts, categories=counts.categories[order], table=counts.table[:, order].sorted_indices()
    )
    return counts, is_ordered(numbers, "auto" if ordered is None else ordered)
