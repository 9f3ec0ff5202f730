"""The string formats of OpenAPI that are checked offline. Others are left to the API server."""

import base64
import ipaddress
import re
import uuid
from collections.abc import Callable
from datetime import date
from typing import NamedTuple

_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_TIME = re.compile(r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(.\d+)?(z|[+-]\d\d:\d\d)", re.ASCII)


class Format(NamedTuple):
    parse: Callable[[str], object]
    """Returns None, or raises ValueError, where the text is not of the format."""
    meaning: str
    hint: str

    def accepts(self, text: str) -> bool:
        try:
            return self.parse(text) is not None
        except ValueError:
            return False


def _date(text: str) -> date | None:
    return date.fromisoformat(text) if _DATE.fullmatch(text) else None


def _date_time(text: str) -> object:
    day, time, *_ = text.lower().split("t")
    return _date(day) and _TIME.fullmatch(time)


def _bytes(text: str) -> bytes:
    return base64.b64decode(text.replace("\r", "").replace("\n", ""), validate=True)


def _cidr(text: str) -> object:
    return ipaddress.ip_network(text, strict=False) if "/" in text else None


FORMATS = {
    "date": Format(_date, "a date", "Write it as 2026-01-31."),
    "date-time": Format(_date_time, "a date and time", "Write it as 2026-01-31T08:00:00Z."),
    "byte": Format(_bytes, "base64", "Encode it. A Secret also takes plain text, as stringData."),
    "ipv4": Format(ipaddress.IPv4Address, "an IPv4 address", "Write it as 192.0.2.1."),
    "ipv6": Format(ipaddress.IPv6Address, "an IPv6 address", "Write it as 2001:db8::1."),
    "cidr": Format(_cidr, "a network", "Write it as 192.0.2.0/24."),
    "uuid": Format(uuid.UUID, "a UUID", "Give 32 hexadecimal digits."),
}
