"""Honest sources of unequal size that differ a little, and attacks with a strength to sweep."""

from tamis.simulate._categories import categories as categories
from tamis.simulate._sources import Simulation as Simulation
