"""Pictures of a fit, on Matplotlib axes. Each function takes ``ax=``, or makes a figure, and returns the axes."""

from tamis.plot._drill import drill
from tamis.plot._estimate import estimate
from tamis.plot._funnel import funnel

__all__ = ["drill", "estimate", "funnel"]
