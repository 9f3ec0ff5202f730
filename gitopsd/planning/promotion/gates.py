"""Which commit a Sync with `after` may apply, and what the next one waits for."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from gitopsd.model.clock import format_duration, parse_duration
from gitopsd.model.findings import Finding, nearest
from gitopsd.model.resources import Promotion, Sync, Upstream

Contains = Callable[[str, str], bool]
"""Whether the first commit is the second, or descends from it."""

DEFAULT_SOAK = "1m"
"""Just after a write, an operator's status may still describe what came before."""


class Choice(NamedTuple):
    commit: str | None
    """None where the Sync has applied nothing, and nothing qualifies."""
    waiting: Promotion | None


class _Gate(NamedTuple):
    upstream: Sync
    needs: timedelta

    def opens(self, commit: str) -> datetime | None:
        """When the commit has, or will have, run long enough. None where no clock leads there."""
        soak = next((s for s in self.upstream.status.soaks or () if s.commit == commit), None)
        if soak is None or (soak.until and soak.until < soak.since + self.needs):
            return None
        return soak.since + self.needs


def mistake(sync: Sync, syncs: Mapping[str, Sync]) -> Finding | None:
    """What in `after` would make the Sync wait for ever."""

    def found(message: str, hint: str) -> Finding:
        return Finding(code="sync/bad-after", message=message, hint=hint)

    if circle := _circle([sync.name], {**syncs, sync.name: sync}, set()):
        message = f"`after` goes in a circle: {' waits for '.join(circle)}"
        return found(message, "Take one of these out of its Sync's `after`.")
    for upstream in sync.spec.after or ():
        if upstream.sync not in syncs:
            match = nearest(upstream.sync, syncs.keys() - {sync.name})
            hint = f'Did you mean "{match}"?' if match else "Name a Sync of the same namespace."
            return found(f"`after` names Sync {upstream.sync}, which does not exist", hint)
    return None


def choose(
    sync: Sync, syncs: Mapping[str, Sync], tip: str, contains: Contains, now: datetime
) -> Choice:
    """The newest commit of the tracked ref that qualifies, and never one older than what runs."""
    gates = [_Gate(syncs[upstream.sync], _needs(upstream)) for upstream in sync.spec.after or ()]
    opens = {}
    for soak in gates[0].upstream.status.soaks or ():
        if len(times := list(filter(None, (g.opens(soak.commit) for g in gates)))) == len(gates):
            opens[soak.commit] = max(times)
    status = sync.status
    # After a force-push, what runs is no floor: any commit of the new history may follow it.
    best = status.revision if status.revision and contains(tip, status.revision) else None

    def is_ahead(commit: str) -> bool:
        return commit != best and (not best or contains(commit, best)) and contains(tip, commit)

    overridden = [status.promoted.commit] if status.promoted else []
    for commit in (*overridden, *(commit for commit in opens if opens[commit] <= now)):
        best = commit if is_ahead(commit) else best
    if best == tip:
        return Choice(tip, None)
    coming = sorted((commit for commit in opens if opens[commit] > now), key=opens.__getitem__)
    return Choice(
        best or status.revision or None, _wait(next(filter(is_ahead, coming), tip), gates)
    )


def explained(waiting: Promotion) -> Finding:
    return Finding(
        code="sync/not-promoted",
        message=f"{waiting.commit[:7]} waits for {waiting.sync}: {waiting.reason}",
        hint="`gitopsd status` says until when, and `gitopsd promote` skips the wait.",
    )


def _needs(upstream: Upstream) -> timedelta:
    try:
        return parse_duration(upstream.healthy_for or DEFAULT_SOAK)
    except ValueError:  # The schema lets through no other mistake than `0s`.
        return timedelta()


def _wait(commit: str, gates: Sequence[_Gate]) -> Promotion:
    """At the gate that opens last."""
    times = [gate.opens(commit) for gate in gates]
    until = None if None in times else max(filter(None, times))
    gate = gates[times.index(until)]
    name, status = gate.upstream.name, gate.upstream.status
    needs = format_duration(gate.needs)
    ready = status.condition("Ready")
    if until:
        reason = f"it must stay healthy in {name} for {needs}"
    elif status.revision != commit:
        runs = f"runs {status.revision[:7]}" if status.revision else "has applied nothing"
        reason = f"{name} must run it for {needs}, and {runs}"
    elif ready and not status.ready:
        reason = f"{name} must run all of it for {needs}, and is not ready ({ready.reason})"
    else:
        reason = f"it must be healthy in {name} for {needs}, whose health is {status.health}"
    return Promotion(commit=commit, sync=name, reason=reason, until=until)


def _circle(path: list[str], syncs: Mapping[str, Sync], cleared: set[str]) -> list[str] | None:
    sync = syncs.get(path[-1])
    for upstream in (sync.spec.after if sync else None) or ():
        if upstream.sync in path:
            return [*path[path.index(upstream.sync) :], upstream.sync]
        if upstream.sync not in cleared:
            if circle := _circle([*path, upstream.sync], syncs, cleared):
                return circle
            cleared.add(upstream.sync)
    return None
