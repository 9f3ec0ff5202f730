"""Maintenance windows."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from gitopsd.model.clock import parse_duration
from gitopsd.model.findings import Finding
from gitopsd.model.resources import Window


def is_open(windows: Iterable[Window], now: datetime) -> bool:
    return any(start <= now for start in _starts(windows, now))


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
    # APScheduler's crontab reader counts weekdays from Monday, and so is a day off.
    try:
        since = (now - parse_duration(window.duration)).astimezone(zone)
        start: datetime = next(CronSim(window.cron, since))
    except (CronSimError, StopIteration):
        raise ValueError(f"{window.cron!r} is not a cron expression that ever matches") from None
    return start.astimezone(UTC)
