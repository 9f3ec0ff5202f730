"""Phrases that the providers' messages share."""

from collections.abc import Sequence


def listed(names: Sequence[str], limit: int = 8) -> str:
    """For a message about a fleet of any size."""
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest
