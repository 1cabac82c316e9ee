"""Honest sources of unequal size that differ a little, and attacks with a strength to sweep."""

from tamis.simulate._categories import categories as categories
from tamis.simulate._graph import graph as graph
from tamis.simulate._labels import labels as labels
from tamis.simulate._lines import lines as lines
from tamis.simulate._numbers import numbers as numbers
from tamis.simulate._sources import Simulation as Simulation
from tamis.simulate._vectors import vectors as vectors
