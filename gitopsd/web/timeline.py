"""Episodes of drift as bars on one time axis, a lane for each object."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from gitopsd.model.plan import Drift

# An edit that was healed within a second must still show.
_NARROWEST = 1.0


class Bar(NamedTuple):
    drift: Drift
    left: float
    """In percent of the axis, as is `width`."""
    width: float


def timeline(episodes: Iterable[Drift], start: datetime, end: datetime) -> dict[str, list[Bar]]:
    def position(moment: datetime) -> float:
        return min(100, max(0, (moment - start) / (end - start) * 100))

    lanes = defaultdict(list)
    for drift in episodes:
        left = min(position(drift.first_seen or end), 100 - _NARROWEST)
        width = max(position(drift.ended or end) - left, _NARROWEST)
        lanes[str(drift.object)].append(Bar(drift, round(left, 2), round(width, 2)))
    return dict(lanes)
