"""How far each release has come with its latest change. Stored, so that a hook runs once."""

from collections.abc import Iterable
from datetime import datetime

from gitopsd.model.helm.rendered import Event
from gitopsd.model.record import Record


class Agreed(Record):
    """What a person has let go ahead. It outlasts the sync, since hooks and CRDs take time."""

    writes: tuple[str, ...]
    """A digest of each."""
    reasons: tuple[str, ...]
    until: datetime

    def covers(self, writes: Iterable[str], reasons: Iterable[str]) -> bool:
        return set(writes) <= set(self.writes) and set(reasons) <= set(self.reasons)


class ChartRun(Record):
    """One install, upgrade or removal."""

    event: Event
    change: str = ""
    """The digest of the chart and the values."""
    token: str = ""
    """Marks its hooks in the cluster."""
    done: tuple[str, ...] = ()
    agreed: Agreed | None = None
    commit: str = ""
    folder: str = ""
    """Where the chart can be rendered again once it has left Git."""
    delete_hooks: tuple[str, ...] = ()
    allowed_delete_hooks: tuple[str, ...] = ()
