"""Runs every Python example in the manual and in the docstrings as a test."""

import os
from doctest import ELLIPSIS, NORMALIZE_WHITESPACE

from sybil import Sybil
from sybil.parsers import markdown, rest

# Set before NumPy loads: parallel test workers that each spin a pool of threads run many times slower.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

FLAGS = ELLIPSIS | NORMALIZE_WHITESPACE

manual = Sybil(
    [markdown.PythonCodeBlockParser(doctest_optionflags=FLAGS), markdown.SkipParser()], pattern="*.md"
)
docstrings = Sybil([rest.DocTestParser(FLAGS)], path="src", pattern="*.py", exclude="*/__main__.py")
pytest_collect_file = (manual + docstrings).pytest()
