"""Times and durations as people type them."""

import re
from datetime import UTC, datetime, timedelta

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
DURATION_PATTERN = r"^([0-9]{1,5}[dhms]){1,4}$"


def now() -> datetime:
    return datetime.now(UTC)


def parse_duration(text: str) -> timedelta:
    """`15s`, `2h`, `1h30m`, `7d`. Raises ValueError."""
    parts = re.findall(r"(\d+)(\w)", text) if re.fullmatch(DURATION_PATTERN, text) else []
    seconds = sum(int(number) * _SECONDS[unit] for number, unit in parts)
    if not seconds:
        raise ValueError(f"{text!r} is not a duration such as 15s, 1h30m or 7d")
    return timedelta(seconds=seconds)


def format_duration(span: timedelta) -> str:
    """Its largest unit and the next: `2h5m`, `45s`."""
    rest = max(0, round(span.total_seconds()))
    parts: list[str] = []
    for unit, size in _SECONDS.items():
        count, rest = divmod(rest, size)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"


def backoff(first: float, doublings: int, longest: float) -> float:
    """Seconds to pause. The power is capped, as a count of failures has no bound."""
    return min(first * 2.0 ** min(doublings, 30), longest)
