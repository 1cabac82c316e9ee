"""A line that shows what is going on, when standard error is a terminal."""

import sys
import threading
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager
from typing import Self

ShareDone = Callable[[], float | None]


class Progress:
    def __init__(self, first_stage: str) -> None:
        self._stages: list[tuple[str, ShareDone]] = [(first_stage, lambda: None)]
        self._started, self._lock, self._live = time.monotonic(), threading.Lock(), None

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.live import Live

            console = Console(stderr=True, highlight=False)
            self._live = Live(
                console=console, get_renderable=self._line, transient=True, redirect_stdout=False
            )
            self._live.start(refresh=True)
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    @contextmanager
    def stage(self, name: str, share_done: ShareDone) -> Generator[None]:
        """``share_done`` is asked from another thread, but never after the block: its file may be closed."""
        self._stages.append((name, share_done))
        try:
            yield
        finally:
            with self._lock:
                self._stages.pop()

    def _line(self) -> str:
        with self._lock:
            name, share_done = self._stages[-1]
            share = share_done()
        return f"{name}{'' if share is None else f' {share:.0%}'}, {time.monotonic() - self._started:.0f} s"
