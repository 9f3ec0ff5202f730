"""Work that repeats, by the monotonic clock: a wall clock that is set back pauses no renewal."""

import logging
import threading
import time
from collections.abc import Callable

log = logging.getLogger("gitopsd")


class Ticks:
    """Each job has a thread, so one that hangs delays no other."""

    def __init__(self) -> None:
        self._stops: dict[str, threading.Event] = {}

    def start(self, name: str, seconds: float, work: Callable[[], object]) -> None:
        """Replaces a job of that name. Jobs of one interval tick together."""
        self.stop(name)
        stopped = self._stops[name] = threading.Event()

        def repeat() -> None:
            while not stopped.wait(seconds - time.monotonic() % seconds):
                try:
                    work()
                except Exception:
                    log.exception("%s crashed", name)

        threading.Thread(target=repeat, name=f"tick {name}", daemon=True).start()

    def stop(self, *names: str) -> None:
        for stopped in filter(None, (self._stops.pop(name, None) for name in names)):
            stopped.set()

    def close(self) -> None:
        self.stop(*self._stops)
