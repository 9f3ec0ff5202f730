"""Notices, sent through Apprise on threads of their own."""

import logging
import re
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from gitopsd.model.findings import Failure
from gitopsd.model.objects import DEFAULT_NAMESPACE
from gitopsd.model.resources import NoticeKind, Sync
from gitopsd.model.views import Notice, Observer, Run
from gitopsd.report import escape

if TYPE_CHECKING:
    from apprise import NotifyBase

log = logging.getLogger("gitopsd")

QUEUE_LIMIT = 100
RETRY_DELAYS = (2, 10, 60)
_TEXT_LIMIT = 700

_HEADLINES: dict[NoticeKind, tuple[str, str]] = {
    "failure": ("is failing", "failure"),
    "recovery": ("has recovered", "success"),
    "hold": ("waits for approval", "warning"),
    "drift": ("has drifted", "warning"),
    "expiry": ("has a pause that ends soon", "warning"),
    "applied": ("applied a commit", "info"),
    "control": ("was paused or resumed", "info"),
}
_READ_BY_PROGRAMS = ("JSON", "XML", "Form")
# Apprise escapes markup, but chat services find mentions and links in plain text too.
_MENTION_OR_LINK = re.compile(r"(?<!\w)@(?=\S)|@(?=everyone|here)|<(?=users/|at>)|\](?=\()", re.I)


@dataclass(frozen=True)
class _Message:
    sync: Sync
    notice: Notice
    secret: str


class Notifier(Observer):
    """Each address has its own queue, so one that hangs delays only itself."""

    def __init__(
        self,
        secret: Callable[[str], Mapping[str, bytes] | None],
        retry_delays: Sequence[float] = RETRY_DELAYS,
    ) -> None:
        self.count: Callable[[str], None] = lambda result: None
        """Hears the fate of each notification: sent, failed or dropped."""
        self._secret = secret
        self._retry_delays = retry_delays
        self._closing = threading.Event()
        self._queues = _Queues()

    def ran(self, run: Run) -> None:
        for notice in run.notices:
            receivers = (r for r in run.sync.spec.notify if notice.kind in r.events)
            for secret in dict.fromkeys(receiver.secret_ref.name for receiver in receivers):
                message = _Message(run.sync, notice, secret)
                self._queue(secret, message, partial(self._address, message))

    def close(self, timeout: float = 3) -> None:
        """Gives what is queued one last try."""
        self._closing.set()
        self._queues.drain(timeout)

    def _queue(self, key: str, message: _Message, task: Callable[[], None]) -> None:
        if self._queues.put(key, task):
            self._give_up(message, "dropped", f"{QUEUE_LIMIT} are waiting, so the oldest is lost")

    def _address(self, message: _Message) -> None:
        """Off the syncing thread, since the first read of a Secret waits for the cluster."""
        try:
            address = (self._secret(message.secret) or {}).get("address", b"")
        except Failure as error:
            self._give_up(message, "failed", str(error))
            return
        lines = enumerate(map(str.strip, address.decode("utf-8-sig", "replace").splitlines()), 1)
        urls = {url: line for line, url in lines if url and not url.startswith("#")}
        if not urls:
            self._give_up(message, "failed", "it is missing, or its key `address` holds no URL")
        for url, line in urls.items():
            self._queue(url, message, partial(self._deliver, message, url, line))

    def _deliver(self, message: _Message, url: str, line: int) -> None:
        service = _service(url, message)
        if service is None:
            self._give_up(message, "failed", f"line {line} of `address` is not an Apprise URL")
            return
        delays = iter(self._retry_delays)
        while not _send(service, message):
            delay = next(delays, None)
            if delay is None or self._closing.is_set():
                cause = f"the {service.service_name} receiver on line {line} did not accept it"
                self._give_up(message, "failed", cause)
                return
            self._closing.wait(delay)
        self.count("sent")

    def _give_up(self, message: _Message, result: str, cause: str) -> None:
        extra = {"sync": message.sync.name}
        log.warning("Could not notify through Secret %s: %s", message.secret, cause, extra=extra)
        self.count(result)


def _service(url: str, message: _Message) -> "NotifyBase | None":
    import apprise

    # Their records quote URLs, which are credentials.
    for name in ("apprise", "urllib3"):
        logging.getLogger(name).propagate = False
    asset = apprise.AppriseAsset(app_id="gitopsd", app_desc="gitopsd", image_url_mask="")
    service = apprise.Apprise.instantiate(url, asset=asset)
    paging = service is not None and service.secure_protocol == "pagerduty"
    if paging and message.notice.kind in ("failure", "recovery"):
        # One incident for each Sync, which its recovery resolves.
        vars(service).update(action="map", dedup=f"gitopsd-{message.sync.metadata.uid}")
    return service


def _send(service: "NotifyBase", message: _Message) -> bool:
    import apprise

    notice = message.notice
    headline, severity = _HEADLINES[notice.kind]
    namespace = message.sync.metadata.namespace
    where = "" if namespace in ("", DEFAULT_NAMESPACE) else f" -n {namespace}"
    parts = (notice.summary, notice.cause, notice.command and f"Next: {notice.command}{where}")
    body = "\n".join(_shortened(escape.line(part)) for part in parts if part)
    if service.service_name not in _READ_BY_PROGRAMS:
        body = _MENTION_OR_LINK.sub("\\g<0>\u200b", body)
    # Not every service escapes a title, so it holds nothing that a user typed.
    title = f"gitopsd: {message.sync.name} {headline}"
    return bool(apprise.Apprise(service).notify(body, title, severity, body_format="text"))


def _shortened(text: str) -> str:
    """Services cut a long message at its end, where the next command stands."""
    return text if len(text) <= _TEXT_LIMIT else f"{text[:_TEXT_LIMIT]}…"


class _Queues:
    """Runs the tasks of one key in order. A key has a thread only while it has tasks."""

    def __init__(self) -> None:
        self._waiting: dict[str, deque[Callable[[], None]]] = {}
        self._changed = threading.Condition()

    def put(self, key: str, task: Callable[[], None]) -> bool:
        """Whether the oldest task had to go: the newest state is the one worth telling."""
        with self._changed:
            if key not in self._waiting:
                self._waiting[key] = deque(maxlen=QUEUE_LIMIT)
                threading.Thread(target=self._work, args=[key], name="notify", daemon=True).start()
            full = len(self._waiting[key]) == QUEUE_LIMIT
            self._waiting[key].append(task)
            return full

    def drain(self, timeout: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._waiting, timeout)

    def _work(self, key: str) -> None:
        while task := self._take(key):
            try:
                task()
            except Exception as error:
                # Its text may quote the URL.
                log.error("A notification was lost to %s", type(error).__name__)

    def _take(self, key: str) -> Callable[[], None] | None:
        with self._changed:
            if self._waiting[key]:
                return self._waiting[key].popleft()
            del self._waiting[key]
            self._changed.notify_all()
            return None
