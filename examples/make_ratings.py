"""Writes ratings.csv: simulated raters who differ a little, a fifth of whom push one rating."""

import csv
from pathlib import Path

import numpy as np

from tamis import simulate

data = simulate.categories(
    40,
    truth=[0.1, 0.15, 0.3, 0.3, 0.15],
    n_rows=50,
    variation=1,
    bad_share=0.2,
    attack="promote",
    strength=12,
)
with Path(__file__).with_name("ratings.csv").open("w", newline="", encoding="utf-8") as file:
    rows = np.random.default_rng(0).permutation(np.repeat(np.c_[data.sources, data.X], data.counts, axis=0))
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["rater", "rating"])
    writer.writerows((f"r{source + 1:02}", value + 1) for source, value in rows)
