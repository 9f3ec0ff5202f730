"""A Sync's Lease: its name, and the notes on it that say how fresh the stored status is."""

from datetime import datetime

FETCHED_AT = "gitopsd.io/fetched-at"
OBSERVED_AT = "gitopsd.io/observed-at"
"""Annotations of a Sync's Lease, which is written anyway; an idle Sync's status is not."""


def lease_name(sync: str) -> str:
    return f"sync-{sync}"


def freshness(fetched: datetime | None, observed: datetime | None) -> dict[str, str]:
    """The notes for when Git last answered, and until when the cluster was observed."""
    times = {FETCHED_AT: fetched, OBSERVED_AT: observed}
    return {key: time.isoformat() for key, time in times.items() if time}
