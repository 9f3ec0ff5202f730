"""Several observers as one."""

import logging
from collections.abc import Callable, Sequence

from gitopsd.model.resources import Sync
from gitopsd.model.views import Observer, Run

log = logging.getLogger("gitopsd")


class Observers(Observer):
    """Tells each of several observers, so that one that fails stops no other."""

    def __init__(self, observers: Sequence[Observer]) -> None:
        self._observers = observers

    def ran(self, run: Run) -> None:
        self._tell(lambda observer: observer.ran(run))

    def fetched(self, sync: Sync, seconds: float, ok: bool) -> None:
        self._tell(lambda observer: observer.fetched(sync, seconds, ok))

    def released(self, sync: Sync) -> None:
        self._tell(lambda observer: observer.released(sync))

    def _tell(self, tell: Callable[[Observer], None]) -> None:
        for observer in self._observers:
            try:
                tell(observer)
            except Exception:
                log.exception("%s failed", type(observer).__name__)
