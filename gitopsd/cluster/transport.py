"""HTTP to one API server: credentials, timeouts and retries."""

import json
import math
import random
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime, unquote
from time import sleep
from typing import Any, NamedTuple

import urllib3

from gitopsd import __version__
from gitopsd.cluster.credentials import Load, connection_pools, identity_headers
from gitopsd.cluster.errors import ApiError, Unreachable
from gitopsd.model import clock
from gitopsd.model.findings import Failure
from gitopsd.model.record import Json

CONNECT_TIMEOUT = 5.0
READ_TIMEOUT = 35.0  # An admission webhook may take 30 s.
_IN_FLIGHT = 24
PAUSES = (0.05, 0.2, 0.6)
_THROTTLED_TRIES = 6
_LONGEST_RETRY_AFTER = 10
_TOKEN_REUSE = 30.0
RELOAD_PAUSE = 1.0
_CLOCK_CHECK = 60.0
_UNSAFE_IN_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_CLOCK_TOLERANCE = timedelta(seconds=1.5)
"""Two holders of a Lease then differ by less than the 5 s between its write limit and its end."""


@dataclass(frozen=True)
class Call:
    method: str
    target: str
    body: Any = None
    headers: Mapping[str, str] = field(default_factory=dict)
    secret: bool = False
    """The server's errors may quote a Secret."""
    deadline: float | None = None
    """Seconds. An urgent call, such as a Lease's renewal, does not queue and hardly retries."""


class Answer(NamedTuple):
    status: int
    body: Json
    warnings: tuple[str, ...]
    """Pod Security, deprecations and admission policies in Warn mode say nothing elsewhere."""


class Transport:
    def __init__(self, load: Load) -> None:
        self.load = load
        self._lock = threading.Lock()
        self._slots = threading.BoundedSemaphore(_IN_FLIGHT)
        self._skew = timedelta()
        self._skew_measured = -float("inf")
        self._reload()

    def now(self) -> datetime:
        """By the server's clock, the only one that all holders of a Lease share."""
        return clock.now() + self._skew

    def send(self, call: Call, fence: Callable[[], None]) -> Answer:
        """Every call may be repeated: creates have a name, and other writes a precondition."""
        pauses, throttled = iter(PAUSES), 0
        last_try = time.monotonic() + (call.deadline / 3 if call.deadline else math.inf)
        while True:
            problem: Failure
            try:
                response = self._attempt(call, fence)
            except urllib3.exceptions.HTTPError as error:
                problem = self._unreachable(error)
                pause = None if _is_lasting(error) else next(pauses, None)
            else:
                if response.status < 300:
                    said = () if call.secret else _warnings(response)
                    return Answer(response.status, self._decode(response.data), said)
                problem = ApiError.parse(response.status, response.data, secret=call.secret)
                if not _is_worth_repeating(problem):
                    pause = None
                elif problem.status == 429 or "Retry-After" in response.headers:
                    throttled += 1
                    pause = _retry_after(response) if throttled < _THROTTLED_TRIES else None
                else:
                    pause = next(pauses, None)
            if pause is None or time.monotonic() + pause > last_try:
                raise problem
            sleep(pause * random.uniform(1, 1.3))

    def stream(self, call: Call, silence: float) -> Iterator[Json]:
        """The events of a watch. Raises Unreachable after `silence` seconds without a byte."""
        try:
            response = self._open(call, silence, preload=False)
            try:
                if response.status != 200:
                    raise ApiError.parse(response.status, response.read())
                pending = b""
                while chunk := response.read1(1 << 16):
                    *lines, pending = (pending + chunk).split(b"\n")
                    yield from map(self._decode, filter(None, lines))
            finally:
                response.close()
                response.release_conn()
        except urllib3.exceptions.HTTPError as error:
            raise self._unreachable(error) from None

    def close(self) -> None:
        """Drops the idle connections. Those in use close when they are done."""
        self._pools.clear()
        self._pool = self._pools.connection_from_url(self.host)

    def _unreachable(self, error: Exception) -> Unreachable:
        if _is_lasting(error):
            self.close()  # After a failover, each idle connection would hang in its turn.
        return Unreachable(self.host, _explain(error))

    def _attempt(self, call: Call, fence: Callable[[], None]) -> Any:
        if call.deadline:
            return self._open(call, call.deadline)
        with self._slots:
            return self._open(call, READ_TIMEOUT, fence)

    def _open(
        self,
        call: Call,
        timeout: float,
        fence: Callable[[], None] = lambda: None,
        *,
        preload: bool = True,
    ) -> Any:
        body = None if call.body is None else _encode(call.body)

        def request() -> Any:
            headers = {**self._identity(), **call.headers}
            fence()  # Only now, since a credential plugin may take any time.
            began = time.monotonic()
            response = self._pool.urlopen(
                call.method,
                self._prefix + call.target,
                body=body,
                headers=headers,
                timeout=urllib3.Timeout(connect=min(timeout, CONNECT_TIMEOUT), read=timeout),
                retries=False,
                redirect=False,
                preload_content=preload,
            )
            self._measure_skew(response, began)
            return response

        response = request()
        anonymous = response.status == 403 and "Authorization" not in self._identity()
        if response.status == 401 or (anonymous and not self._configuration.cert_file):
            response.drain_conn()
            self._renew()
            response = request()
        return response

    def _reload(self) -> None:
        self._configuration = self.load()
        self.host: str = self._configuration.host
        try:
            self._pools = connection_pools(self._configuration)
            self._pool = self._pools.connection_from_url(self.host)
        except urllib3.exceptions.HTTPError:
            raise Unreachable(self.host, "that is not a URL") from None
        self._prefix = urllib3.util.parse_url(self.host).path or ""
        self._loaded = time.monotonic()
        self._headers: tuple[float, dict[str, str]] | None = None

    def _renew(self) -> None:
        """The client refreshes only tokens whose expiry it knows; loading again covers the rest."""
        with self._lock:
            if time.monotonic() - self._loaded > RELOAD_PAUSE:
                self._reload()

    def _identity(self) -> dict[str, str]:
        with self._lock:
            if self._headers is None or time.monotonic() > self._headers[0]:
                headers = {"User-Agent": f"gitopsd/{__version__}", "Accept": "application/json"}
                headers |= identity_headers(self._configuration)
                self._headers = (time.monotonic() + _TOKEN_REUSE, headers)
            return self._headers[1]

    def _measure_skew(self, response: Any, began: float) -> None:
        """A slow answer's date is old when it arrives, and any date is cut to whole seconds."""
        now = time.monotonic()
        if now - self._skew_measured > _CLOCK_CHECK and now - began < 1:
            with suppress(ValueError, TypeError):  # A proxy may drop or mangle the header.
                date = parsedate_to_datetime(response.headers.get("Date"))
                skew = date + timedelta(seconds=0.5) - clock.now()
                self._skew = skew if abs(skew) > _CLOCK_TOLERANCE else timedelta()
                self._skew_measured = now

    def _decode(self, data: bytes) -> Json:
        try:
            body: Json = json.loads(data)
        except ValueError:
            raise Unreachable(self.host, "what answers there is not an API server") from None
        return body


def _is_worth_repeating(refusal: ApiError) -> bool:
    """At once, that is. A conflict needs a new read, and an expired list a new start."""
    return refusal.transient and refusal.status not in (409, 410) and not refusal.webhook_is_down


def _encode(body: Any) -> bytes:
    """An apply is read as YAML, where an emoji must not be escaped and a few others must."""
    text = json.dumps(body, ensure_ascii=False)
    return _UNSAFE_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode()


def _warnings(response: Any) -> tuple[str, ...]:
    """Each header reads `299 - "text"`."""
    return tuple(unquote(line.split(" ", 2)[-1]) for line in response.headers.getlist("Warning"))


def _retry_after(response: Any) -> float:
    header = response.headers.get("Retry-After", "")
    return min(int(header), _LONGEST_RETRY_AFTER) if header.isdecimal() else 1


def _is_lasting(error: Exception) -> bool:
    """Asking again at once would only double the wait."""
    refused = isinstance(error, urllib3.exceptions.NewConnectionError)
    return isinstance(error, urllib3.exceptions.TimeoutError) and not refused


def _explain(error: Exception) -> str:
    if _is_lasting(error):
        return "it did not answer in time"
    if isinstance(error, urllib3.exceptions.ProtocolError):
        return "the connection was cut"
    return re.sub(r"^.*\[Errno -?\d+\] | \(_ssl\.c:\d+\)", "", str(error)).rstrip(")")
