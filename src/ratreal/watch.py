"""The clock of a long computation: its time limit and its progress messages."""

import math
import time
from collections.abc import Callable

from ratreal.arguments import checked_positive


class TimeUp(Exception):
    """The time limit has passed. Whoever holds partial results catches this."""


class Watch:
    def __init__(self, time_limit: float | None = None, progress: Callable[[str], None] | None = None) -> None:
        seconds = math.inf if time_limit is None else checked_positive("the time limit", time_limit, "seconds")
        self._deadline = time.monotonic() + seconds
        self._progress = progress
        self.stage = ""
        self._detail = ""

    def begin(self, stage: str) -> None:
        self.stage = stage
        self.update("")

    def update(self, detail: str) -> None:
        self._detail = detail
        self.tick()

    def tick(self) -> None:
        if self._progress is not None:
            self._progress(f"{self.stage}: {self._detail}" if self._detail else self.stage)
        if time.monotonic() > self._deadline:
            raise TimeUp
