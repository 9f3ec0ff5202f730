from datetime import datetime, timedelta

import pytest

from gitopsd.model.resources import Window
from gitopsd.planning.windows import is_open, next_opening, window_findings

at = datetime.fromisoformat


@pytest.mark.parametrize("saturday", ["SAT", "6"])
@pytest.mark.parametrize(
    ("time", "expected"),
    [
        ("2026-01-10T00:59:59Z", False),
        ("2026-01-10T01:00:00Z", True),
        ("2026-01-10T04:59:59Z", True),
        ("2026-01-10T05:00:00Z", False),
        ("2026-01-11T01:30:00Z", False),
        ("2026-07-11T00:00:00Z", True),
        ("2026-07-11T04:00:00Z", False),
    ],
)
def test_a_window_follows_its_zones_clock_in_winter_and_summer(saturday, time, expected):
    window = Window(cron=f"0 2 * * {saturday}", duration="4h", time_zone="Europe/Berlin")

    assert is_open([window], at(time)) is expected


def test_the_next_opening_is_the_earliest_of_all_windows():
    windows = [Window(cron=cron, duration="1h") for cron in ("0 2 * * SAT", "0 22 * * WED")]

    assert next_opening(windows, at("2026-01-05T12:00:00Z")) == at("2026-01-07T22:00:00Z")


@pytest.mark.parametrize(
    "flaw", [{"cron": "at night"}, {"cron": "0 0 30 2 *"}, {"time_zone": "Berlin"}]
)
def test_a_window_that_cannot_be_read_is_named_and_never_opens(flaw):
    window = Window(**{"cron": "* * * * *", "duration": "1h"} | flaw)
    now = at("2026-01-05T12:00:00Z")

    [finding] = window_findings([window], now)

    assert (finding.path, is_open([window], now)) == ("spec.windows[0]", False)


def test_a_window_opens_once_in_the_hour_that_autumn_repeats():
    window = Window(cron="30 2 * * SUN", duration="20m", time_zone="Europe/Berlin")
    night = (at("2027-10-30T23:00:00Z") + timedelta(minutes=n) for n in range(240))

    assert sum(is_open([window], minute) for minute in night) == 20


@pytest.mark.parametrize(
    ("cron", "days"),
    [
        ("@weekly", [11]),
        ("@daily", [5, 6, 7, 8, 9, 10, 11]),
        ("0 0 ? * WED", [7]),
        ("0 0 * * SAT-SUN", [10, 11]),
        ("0 0 * * mon,fri-sun", [5, 9, 10, 11]),
        ("0 0 * * 6-0", [10, 11]),
        ("0 0 * * SUN-MON", [5, 11]),
    ],
)
def test_a_window_takes_cron_as_people_write_it(cron, days):
    window = Window(cron=cron, duration="1h")

    assert [d for d in range(5, 12) if is_open([window], at(f"2026-01-{d:02}T00:30Z"))] == days
