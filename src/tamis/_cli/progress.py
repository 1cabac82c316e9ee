"""A line that shows what is going on, when standard error is a terminal."""

import sys
import time
from collections.abc import Callable
from typing import Self


class Progress:
    def __init__(self, stage: str) -> None:
        self._started, self._live = time.monotonic(), None
        self.show(stage)

    def show(self, stage: str, share_done: Callable[[], float | None] = lambda: None) -> None:
        """``share_done`` is asked from another thread, several times a second."""
        self._stage, self._share_done = stage, share_done

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.live import Live

            self._live = Live(
                console=Console(stderr=True), get_renderable=self._line, transient=True, redirect_stdout=False
            )
            self._live.start(refresh=True)
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def _line(self) -> str:
        share = self._share_done()
        return f"{self._stage}{'' if share is None else f' {share:.0%}'}, {time.monotonic() - self._started:.0f} s"
