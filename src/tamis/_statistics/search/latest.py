"""Spares a finder from repeating its work while the trust stays the same."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

from tamis._model.arrays import Floats

Answer = TypeVar("Answer")


class Latest(Generic[Answer]):
    """A round asks about one trust several times: for its directions, to refit them, and for the evidence."""

    def __init__(self) -> None:
        self.kept: tuple[Floats, Answer] | None = None

    def at(self, trust: Floats, work_out: Callable[[Floats], Answer]) -> Answer:
        """``work_out(trust)``, which is kept until another trust is asked about."""
        if self.kept is None or not np.array_equal(self.kept[0], trust):
            self.kept = trust.copy(), work_out(trust)
        return self.kept[1]
