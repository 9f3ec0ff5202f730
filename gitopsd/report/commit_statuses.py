"""What the Git host shows beside each commit, kept current on threads of their own."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, repeat

from gitopsd.model.findings import Failure, errors
from gitopsd.model.objects import DEFAULT_NAMESPACE
from gitopsd.model.resources import Sync, SyncStatus
from gitopsd.model.views import CommitOutcome, CommitState, Observer, Run
from gitopsd.report import escape, words

log = logging.getLogger("gitopsd")

RETRY_DELAYS = (2, 10, 60, 300)
"""The last one repeats."""
_MOST_UNSENT = 100
_LONGEST_TEXT = 140


def states(run: Run) -> dict[str, CommitState]:
    """Of the commits that a pass has news of."""
    sync, status = run.sync, run.sync.status
    namespace = sync.metadata.namespace
    name = sync.name if namespace in ("", DEFAULT_NAMESPACE) else f"{namespace}/{sync.name}"
    page = sync.spec.commit_status and sync.spec.commit_status.page_url
    link = f"{page.rstrip('/')}/syncs/{sync.name}" if page else ""
    found = dict(_not_followed(status))
    if run.commit:
        found[run.commit.id] = _followed(run, run.commit.id)
    return {
        commit: CommitState(commit, f"gitopsd/{name}", outcome, _fitted(text), link)
        for commit, (outcome, text) in found.items()
    }


def _followed(run: Run, commit: str) -> tuple[CommitOutcome, str]:
    """The first row that matches. The words change seldom, as each change is one more status."""
    status = run.sync.status
    problem = next(iter(errors(status.findings)), None)
    holds = [hold for hold in status.holds if not hold.changes[0].healing]
    # Scaling or a restart, long after, is not this commit's rollout.
    was_healthy = any(past.id == commit and past.healthy for past in status.applied)
    if run.refused:
        return "failure", str(problem or "It could not be applied")
    if holds:
        return "pending", f"Held for approval: {holds[0].reasons[0]}"
    if status.revision != commit:
        return "pending", "Not applied yet"
    if status.waits:
        return "pending", f"{status.waits[0].object} waits: {status.waits[0].reason}"
    if status.health == "failed":
        return "failure", f"{status.unhealthy[0].object if status.unhealthy else 'It'} has failed"
    if status.health == "healthy" or was_healthy:
        return "success", "Applied and healthy"
    return "pending", "Rolling out"


def _not_followed(status: SyncStatus) -> Iterator[tuple[str, tuple[CommitOutcome, str]]]:
    applied = [commit.id for commit in status.applied]
    if (pin := status.pin) and status.fetched:
        yield status.fetched.id, ("pending", f"Not applied: pinned to {words.short(pin.commit)}")
        if pin.commit in applied[1:]:
            yield applied[0], ("failure", f"Rolled back to {words.short(pin.commit)}")
    elif (waiting := status.promotion) and status.fetched:
        until = f" until {words.stamp(waiting.until)}" if waiting.until else ""
        yield status.fetched.id, ("pending", f"Waits for {waiting.sync}")
        yield waiting.commit, ("pending", f"Waits for {waiting.sync}{until}")


def _fitted(text: str) -> str:
    """GitHub refuses a longer text, and characters that take four bytes."""
    text = "".join(c if ord(c) < 0x10000 else "?" for c in escape.line(text))
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}…"


@dataclass
class _Outbox:
    """One Sync's statuses. Only the newest of each commit is worth sending."""

    sync: Sync
    current: dict[str, CommitState] = field(default_factory=dict)
    unsent: dict[str, CommitState] = field(default_factory=dict)
    sending: bool = False

    def take_in(self, sync: Sync, new: dict[str, CommitState]) -> None:
        passed_over = {
            commit: replace(old, state="superseded", description="Superseded by another commit")
            for commit, old in self.current.items()
            if commit not in new and old.state == "pending"
        }
        moved = sync.spec.commit_status != self.sync.spec.commit_status
        changed = {c: state for c, state in new.items() if moved or state != self.current.get(c)}
        self.unsent = dict([*(self.unsent | passed_over | changed).items()][-_MOST_UNSENT:])
        self.sync, self.current = sync, new


class CommitStatuses(Observer):
    """Each Sync has its own sender, so a host that hangs delays nothing else."""

    def __init__(
        self, post: Callable[[Sync, CommitState], None], delays: Sequence[float] = RETRY_DELAYS
    ) -> None:
        self.count: Callable[[str], None] = lambda result: None
        """Hears the fate of each try: sent or failed."""
        self._post = post
        self._delays = delays
        self._outboxes: dict[str, _Outbox] = {}
        self._changed = threading.Condition()

    def ran(self, run: Run) -> None:
        sync = run.sync
        if sync.spec.commit_status is None:
            self.released(sync)
        elif run.commit or sync.status.promotion:
            with self._changed:
                outbox = self._outboxes.setdefault(sync.name, _Outbox(sync))
                outbox.take_in(sync, states(run))
                if outbox.unsent and not outbox.sending:
                    outbox.sending = True
                    name = f"statuses {sync.name}"
                    threading.Thread(None, self._send_all, name, [outbox], daemon=True).start()

    def released(self, sync: Sync) -> None:
        """Whoever serves it next posts what is true then, which a late try must not overwrite."""
        with self._changed:
            if outbox := self._outboxes.pop(sync.name, None):
                outbox.unsent.clear()
                self._changed.notify_all()

    def _send_all(self, outbox: _Outbox) -> None:
        delays = chain(self._delays, repeat(self._delays[-1]))
        while True:
            with self._changed:
                batch = list(outbox.unsent.values())
                outbox.sending = bool(batch)
            if not batch:
                return
            problems = {problem for state in batch if (problem := self._send(outbox, state))}
            for problem in problems:
                log.warning("%s", problem, extra={"sync": outbox.sync.name})
            if problems:
                with self._changed:
                    self._changed.wait_for(lambda: not outbox.unsent, next(delays))

    def _send(self, outbox: _Outbox, state: CommitState) -> str:
        """What went wrong, if anything did."""
        if outbox.unsent.get(state.commit) is not state:
            return ""
        try:
            self._post(outbox.sync, state)
        except Failure as problem:
            self.count("failed")
            return f"{problem}. {problem.findings[0].hint}".strip()
        self.count("sent")
        with self._changed:
            if outbox.unsent.get(state.commit) is state:
                del outbox.unsent[state.commit]
        return ""
