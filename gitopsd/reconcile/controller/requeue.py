"""When a worker next has something to do."""

import math
import random
import threading
import time

from gitopsd.model.clock import backoff

LONGEST_QUICK_PAUSE = 15.0
LONGEST_SLOW_PAUSE = 300.0


class RequeueTimer:
    """Wakes a thread once, at the earliest of the times that were set since it last woke."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._due = math.inf

    def set(self, delay: float = 0.0) -> None:
        with self._changed:
            if (due := time.monotonic() + delay) < self._due:
                self._due = due
                self._changed.notify()

    def wait(self) -> bool:
        with self._changed:
            while (left := self._due - time.monotonic()) > 0:
                self._changed.wait(min(left, 3600))
            self._due = math.inf
        return True


class Backoff:
    """Paces the attempts at something that keeps failing, however often other events come."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._attempts = 0
        self._due: float | None = None

    def is_due(self) -> bool:
        return self._due is not None and time.monotonic() >= self._due

    def next(self, *, quick: bool) -> float:
        """Seconds until the next attempt."""
        first, longest = (0.5, LONGEST_QUICK_PAUSE) if quick else (2.0, LONGEST_SLOW_PAUSE)
        now = time.monotonic()
        if self._due is None or self._due <= now:
            pause = backoff(first, self._attempts, longest)
            self._attempts += 1
            self._due = now + pause * random.uniform(0.8, 1)
        self._due = min(self._due, now + longest)
        return self._due - now
