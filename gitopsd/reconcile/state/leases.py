"""A Sync's Lease: its name, and the notes on it that say how fresh the stored status is."""

FETCHED_AT = "gitopsd.io/fetched-at"
OBSERVED_AT = "gitopsd.io/observed-at"
"""Annotations of a Sync's Lease, which is written anyway; an idle Sync's status is not."""


def lease_name(sync: str) -> str:
    return f"sync-{sync}"
