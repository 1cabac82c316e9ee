"""Per-source summaries of a pandas, Polars, PyArrow, DuckDB or Spark frame, computed by its own engine."""

from tamis._frames.frame import Frame
from tamis._frames.keys import LeftOut

__all__ = ["Frame", "LeftOut"]
