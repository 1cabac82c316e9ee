import numpy as np

from tamis._statistics.intervals.finder import interval_finder
from tamis._tables.table import Counts


def test_a_finder_answers_alike_whatever_it_was_asked_before():
    counts = Counts.from_matrix(np.random.default_rng(0).poisson(np.linspace(1, 3, 60), (40, 60)))
    find, trust, few = interval_finder(counts), np.ones(40), 1.0 * (np.arange(40) < 5)
    for suspects, change in [(None, 0), (few, 0), (few[::-1], 0), (None, few), (few, 0), (None, 0)]:
        trust -= change
        fresh = interval_finder(counts)(trust, suspects)
        for ours, expected in zip(find(trust, suspects), fresh, strict=True):
            np.testing.assert_array_equal(ours.deviation, expected.deviation)
            np.testing.assert_array_equal(ours.error, expected.error)
