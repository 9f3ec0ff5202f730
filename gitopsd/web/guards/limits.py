"""How much, and how often, a caller may ask."""

import asyncio
import threading
import time
from collections import OrderedDict

from starlette.requests import ClientDisconnect, Request

from gitopsd.web.guards.refusals import Refusal

FORM_BYTES = 64 * 1024
WEBHOOK_BYTES = 5 * 1024 * 1024
_BODY_SECONDS = 10
_CALLERS = 4096


class RateLimit:
    """A token bucket for each caller."""

    def __init__(self, what: str, per_second: int, burst: int) -> None:
        self._what = what
        self._per_second = per_second
        self._burst = burst
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()
        self._lock = threading.Lock()

    def spend(self, caller: str) -> None:
        with self._lock:
            now = time.monotonic()
            left, then = self._buckets.pop(caller, (self._burst, now))
            left = min(self._burst, left + (now - then) * self._per_second)
            self._buckets[caller] = (left - 1 if left >= 1 else left, now)
            if len(self._buckets) > _CALLERS:
                self._buckets.popitem(last=False)
        if left < 1:
            limit = f"the limit is {self._per_second} a second, in bursts of {self._burst}"
            message = f"Too many {self._what}: {limit}"
            raise Refusal(429, "web/too-many-requests", message, "Try again in a moment.")


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


async def read_body(request: Request, limit: int) -> bytes:
    message = f"The request's body is over the limit of {limit // 1024:,} KiB"
    too_large = Refusal(413, "web/too-large", message, "Send less.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limit:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        message = f"The request's body did not arrive within {_BODY_SECONDS} s"
        raise Refusal(408, "web/too-slow", message, "Send it again.") from None
    return bytes(body)
