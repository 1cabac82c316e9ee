"""Spares a finder from repeating its work while the trust stays the same."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Answer = TypeVar("Answer")


class Latest(Generic[Answer]):
    """A round asks about one trust several times: for its directions, to refit them, and for the evidence."""

    def __init__(self) -> None:
        self.kept: tuple[NDArray[Any], Answer] | None = None

    def at(self, trust: NDArray[Any], work_out: Callable[[NDArray[Any]], Answer]) -> Answer:
        """``work_out(trust)``, which is kept until another trust is asked about."""
        if self.kept is None or not np.array_equal(self.kept[0], trust):
            trust = trust.copy()
            self.kept = trust, work_out(trust)
        return self.kept[1]
