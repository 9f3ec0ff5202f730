"""One standing watch."""

import logging
import random
import threading
import time
from collections.abc import Callable
from datetime import datetime
from typing import Generic, TypeVar

from gitopsd.cluster.api import Api
from gitopsd.cluster.errors import ApiError
from gitopsd.cluster.table import OnChange, Table
from gitopsd.model import clock
from gitopsd.model.clock import backoff
from gitopsd.model.findings import Failure, failure
from gitopsd.model.live import Query, Unreadable

T = TypeVar("T")

WATCH_SECONDS = 30
"""Bookmarks are no heartbeat, so a watch is short and its orderly end is the sign of life."""
LONGEST_PAUSE = 10.0
_FORBIDDEN_PAUSE = 60.0

log = logging.getLogger("gitopsd")


class Mirror(Generic[T]):
    def __init__(self, api: Api, query: Query[T], wanted: Callable[[], bool]) -> None:
        """It ends for good when `wanted` first says no."""
        self.table = Table(query, self.announce)
        self.listeners: set[OnChange] = set()
        self.heard_at: datetime = clock.now()
        self._api = api
        self._wanted = wanted
        self._ended = False
        self._error: Exception | None = None
        self._listing = threading.Lock()
        self._loaded = threading.Event()
        self._retry = threading.Event()
        threading.Thread(target=self._run, name=f"watch {query.kind.kind}", daemon=True).start()

    @property
    def is_current(self) -> bool:
        return self._loaded.is_set() and self._error is None

    def values(self) -> list[T]:
        """Waits for the first list. Raises while the latest one has failed."""
        self._loaded.wait()
        self._list_now_if(self._has_appeared)  # "There are none" would now be false.
        if error := self._error:
            raise error.with_traceback(None)
        return self.table.values()

    def retry(self) -> None:
        self._retry.set()

    def ask_again_if_forbidden(self) -> None:
        self._list_now_if(lambda: isinstance(self._error, Unreadable))

    def announce(self, old: T | None, new: T | None) -> None:
        if self._loaded.is_set():
            for listener in tuple(self.listeners):
                listener(old, new)

    def _list_now_if(self, needed: Callable[[], bool]) -> None:
        if needed():
            with self._listing:
                if needed():
                    self._list()
                    self.retry()

    def _has_appeared(self) -> bool:
        query = self.table.query
        absent = self._error is None and not self.table.is_served
        return absent and self._api.discovery.find(query.kind, query.version) is not None

    def _goes_on(self) -> bool:
        self._ended = self._ended or not self._wanted()
        return not self._ended

    def _run(self) -> None:
        failures = 0
        while self._goes_on():
            self._retry.clear()
            began = time.monotonic()
            with self._listing:
                error = self._list()
            if error is None and self.table.position:
                self._watch()
                failures = 1 if time.monotonic() - began > LONGEST_PAUSE else failures + 1
            else:
                failures += 1
            pause = backoff(0.1, failures, LONGEST_PAUSE) * random.uniform(0.5, 1)
            unserved = error is None and not self.table.position
            lasting = unserved or isinstance(error, Unreadable)
            self._retry.wait(_FORBIDDEN_PAUSE if lasting else pause)
        self._error = failure("cluster/closed", "the connection is closed", "", transient=True)
        self._loaded.set()

    def _list(self) -> Exception | None:
        error: Exception | None = None
        try:
            self._load()
            self.heard_at = clock.now()
        except (Failure, Unreadable) as caught:
            error = caught
        except Exception as caught:
            log.exception("cannot read %s", self.table.query.kind.kind)
            error = failure("internal/error", repr(caught), "Please report this.", transient=True)
        was, self._error = self._error, error
        if (was is None) != (error is None):
            self.announce(None, None)
        self._loaded.set()
        return error

    def _load(self) -> None:
        try:
            self.table.load(self._api)
        except ApiError as error:
            if error.status not in (404, 503):
                raise
            self._api.discovery.refresh()  # Its CRD or its aggregated API may have gone.
            self.table.load(self._api)

    def _watch(self) -> None:
        """Returns when only a new list can tell what was missed."""
        kind = self.table.query.kind.kind
        try:
            while self._goes_on() and self._watch_once():
                pass
        except Failure as error:
            log.debug("listing %s again: %s", kind, error)
        except Exception:
            log.exception("the watch on %s broke", kind)

    def _watch_once(self) -> bool:
        """Whether the next one can carry on where this one ended."""
        began, seconds = time.monotonic(), round(WATCH_SECONDS * random.uniform(1, 1.2))
        try:
            for event, body in self._api.watch(self.table.query, self.table.position, seconds):
                self.table.observe(event, body)
                self.heard_at = clock.now()
        except ApiError as error:
            if error.status != 429:
                raise
            time.sleep(LONGEST_PAUSE * random.uniform(0.1, 0.5))  # A list would cost it more.
            return True
        if time.monotonic() - began < 1:
            return False
        self.heard_at = clock.now()
        return True
