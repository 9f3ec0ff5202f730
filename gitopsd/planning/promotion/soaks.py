"""The record that every Sync keeps of how long it has run each commit, healthy."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from gitopsd.model.resources import Soak, SyncStatus

_MOST_RUNNING = 20
_RECENT = 10


def next_soaks(status: SyncStatus, wrote: str, now: datetime) -> tuple[Soak, ...] | None:
    """`status` is what a run leaves, and `wrote` the commit whose changes it wrote, if any.

    A later commit stops a clock only once it changes the cluster, so one for another folder or
    one that is still held does not. Ill health forfeits the time of every clock that runs.
    """
    undone = _rolled_back(status)
    soaks = [soak for soak in status.soaks or () if soak.commit not in undone]
    if wrote:
        soaks = [
            soak.model_copy(update={"until": soak.until or now})
            for soak in soaks
            if soak.until or soak.commit != wrote
        ]
    if status.health != "healthy":
        failed = status.revision if status.health == "failed" else None
        soaks = [soak for soak in soaks if soak.until and soak.commit != failed]
    elif status.ready and not any(s.commit == status.revision and not s.until for s in soaks):
        others = (soak for soak in soaks if soak.commit != status.revision)
        soaks = _bounded([Soak(commit=status.revision, since=now), *others], now)
    return tuple(soaks) or None


def _rolled_back(status: SyncStatus) -> Sequence[str]:
    applied = [commit.id for commit in status.applied]
    pin = status.pin
    return applied[: applied.index(pin.commit)] if pin and pin.commit in applied else ()


def _bounded(soaks: Sequence[Soak], now: datetime) -> list[Soak]:
    """Keeps what a waiting Sync is likeliest to need, however long it asks for."""
    running = [soak for soak in soaks if not soak.until]
    if len(running) > _MOST_RUNNING:
        # The one whose loss delays a promotion least, as a share of its age.
        def delay(index: int) -> float:
            gap = running[index - 1].since - running[index + 1].since
            return gap / max(now - running[index].since, timedelta(seconds=1))

        del running[min(range(1, len(running) - 1), key=delay)]
    ended: list[Soak] = []
    longest = timedelta()
    for soak in soaks:
        if soak.until and (len(ended) < _RECENT or soak.until - soak.since > longest):
            ended.append(soak)
            longest = max(longest, soak.until - soak.since)
    return [*running, *ended[: 2 * _RECENT]]
