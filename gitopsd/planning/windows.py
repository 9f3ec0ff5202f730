"""Maintenance windows."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from gitopsd.model.clock import parse_duration
from gitopsd.model.findings import Finding
from gitopsd.model.resources import Window

_NAMED = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_TO_SUNDAY = re.compile(r"\b(MON|TUE|WED|THU|FRI|SAT|[1-6])-(?:SUN|0)\b(?=\S*\s*$)", re.IGNORECASE)
_FRESH = timedelta(minutes=1)


def is_open(windows: Iterable[Window], now: datetime) -> bool:
    return any(start <= now for start in _starts(windows, now))


def is_fresh(windows: Iterable[Window], fetched: datetime | None, now: datetime) -> bool:
    """Whether Git has just answered, in the open window. A revert is how a hold is refused."""
    return fetched is not None and now - fetched <= _FRESH and is_open(windows, fetched)


def next_opening(windows: Iterable[Window], now: datetime) -> datetime | None:
    """In the past while a window is open."""
    return min(_starts(windows, now), default=None)


def window_findings(windows: Iterable[Window], now: datetime) -> Iterator[Finding]:
    for index, window in enumerate(windows):
        try:
            _start(window, now)
        except ValueError as error:
            yield Finding(
                severity="warning",
                code="sync/bad-window",
                message=f"this window never opens: {error}",
                hint='Write it like {cron: "0 2 * * SAT", duration: 4h, timeZone: Europe/Berlin}.',
                path=f"spec.windows[{index}]",
            )


def _starts(windows: Iterable[Window], now: datetime) -> Iterator[datetime]:
    for window in windows:
        try:
            yield _start(window, now)
        except ValueError:
            continue


def _start(window: Window, now: datetime) -> datetime:
    """The start of the first opening that has not closed yet."""
    try:
        zone = ZoneInfo(window.time_zone)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{window.time_zone!r} is not a time zone") from None
    since = now - parse_duration(window.duration)
    try:
        starts = CronSim(_five_fields(window.cron), since.astimezone(zone))
    except CronSimError:
        raise ValueError(f"{window.cron!r} is not a cron expression") from None
    for start in starts:
        # In the hour that autumn repeats, a time that is ahead on the clock may have passed.
        if start.astimezone(UTC) > since:
            return start.astimezone(UTC)
    raise ValueError(f"{window.cron!r} is not a cron expression that ever matches")


def _five_fields(cron: str) -> str:
    """Spells out what a CronJob also takes, and a range of days that ends on Sunday."""
    cron = _NAMED.get(cron.strip().lower(), cron).replace("?", "*")
    return _TO_SUNDAY.sub(r"\1-7", cron)
