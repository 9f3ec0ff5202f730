"""A node's way: pending, waiting for its jobs, upgrading, checking, done."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from gitopsd.model.rollout.drivers import Driver
from gitopsd.model.rollout.settings import RolloutSettings, span
from gitopsd.model.rollout.state import NodeRecord, NodeState
from gitopsd.planning.rollout.jobs import is_bound, work_on
from gitopsd.planning.rollout.world import Check

SETTLE = timedelta(seconds=2)
"""A scheduler that has not heard of the cordon yet can still bind a pod to the node."""
_MOST_PODS = 64


@dataclass(frozen=True)
class Rules:
    """What all the nodes of one step share."""

    settings: RolloutSettings
    now: datetime
    halted: bool
    """No node starts, and those that wait take work again."""
    arrived: bool
    """The operator has taken up the change."""
    attended: bool
    soaking: bool
    returning: bool
    checks: Mapping[str, Check]
    refusals: Mapping[str, str]

    @property
    def checked(self) -> bool:
        return self.settings.check is not None and not self.returning

    def is_past(self, record: NodeRecord, limit: str) -> bool:
        return record.since is not None and self.now - record.since >= span(limit)


def changed(record: NodeRecord, **fields: Any) -> NodeRecord:
    same = all(getattr(record, name) == value for name, value in fields.items())
    return record if same else record.model_copy(update=fields)


def moved(
    record: NodeRecord, state: NodeState, since: datetime | None = None, detail: str = ""
) -> NodeRecord:
    return changed(record, state=state, since=since, detail=detail, waiting_for=(), evict=False)


def reopened(record: NodeRecord) -> NodeRecord:
    return changed(moved(record, "pending"), canary=False)


def restarted(record: NodeRecord, now: datetime) -> NodeRecord:
    """For another driver. A node whose driver is in doubt stays closed, and goes first."""
    if record.suspect or record.state in ("upgrading", "checking", "failed"):
        return changed(moved(record, "upgrading", now), canary=True, suspect=True)
    return changed(record, canary=False) if record.state == "done" else reopened(record)


def advance(record: NodeRecord, driver: Driver, rules: Rules) -> NodeRecord:
    if driver.held_by_others and record.state == "pending":
        detail = "a person's label keeps the operator off it"
        return changed(moved(record, "skipped", detail=detail), exempt=True)
    return _NEXT[record.state](record, driver, rules)


def _pending(record: NodeRecord, driver: Driver, rules: Rules) -> NodeRecord:
    if driver.is_current:
        unasked = "has the driver without an upgrade, as after joining or a reboot"
        return moved(record, "done", detail="" if rules.returning else unasked)
    if driver.step == "working":
        return moved(record, "upgrading", rules.now, "the operator had begun by itself")
    if not driver.node.ready:
        return moved(record, "pending", detail="the node is not ready")
    if driver.is_outdated:
        return moved(record, "pending")
    if driver.has_goal:
        return _ailing(record, driver, rules)
    return moved(record, "pending", detail=driver.detail)


def _waiting(record: NodeRecord, driver: Driver, rules: Rules) -> NodeRecord:
    work = work_on(driver)
    if driver.is_current and record.suspect:
        return _upgraded(record, rules)
    stopped = rules.halted and not (record.evict and work)
    if driver.is_current or (not record.suspect and (stopped or not driver.node.ready)):
        return _pending(reopened(record), driver, rules)
    if not driver.node.cordoned:
        record = changed(record, since=rules.now)
    settled = record.since is not None and rules.now - record.since >= SETTLE
    if settled and not work and rules.attended:
        suspect = record.suspect or driver.step == "failed"
        return changed(moved(record, "upgrading", rules.now), suspect=suspect)
    bound = next((each.pod for each in work if is_bound(each.pod)), None)
    detail = f"{bound} belongs to a {bound.owner_kind}, and neither ends nor moves" if bound else ""
    return changed(
        record,
        waiting_for=tuple(str(each.pod) for each in work[:_MOST_PODS]),
        detail=detail or rules.refusals.get(record.name, ""),
    )


def _upgrading(record: NodeRecord, driver: Driver, rules: Rules) -> NodeRecord:
    if driver.is_current and (driver.held or driver.step != "asked"):
        return _upgraded(record, rules)
    if driver.awaits_start or driver.stuck_pod:
        gives_up = rules.halted and not record.suspect
        if work_on(driver) or gives_up or not driver.node.cordoned:
            return _waiting(moved(record, "waiting", rules.now), driver, rules)
        # The deadline runs from the start.
        return changed(record, since=rules.now, detail=rules.refusals.get(record.name, ""))
    if driver.step == "failed" and not record.suspect:
        return _failed(record, "the operator gave up its upgrade", driver.detail, rules)
    if rules.is_past(record, rules.settings.deadline):
        cause = f"its upgrade took longer than {rules.settings.deadline}"
        return _failed(record, cause, driver.detail, rules)
    return changed(record, detail=driver.detail)


def _upgraded(record: NodeRecord, rules: Rules) -> NodeRecord:
    record = changed(record, suspect=False)
    return moved(record, "checking", rules.now) if rules.checked else moved(record, "done")


def _checking(record: NodeRecord, driver: Driver, rules: Rules) -> NodeRecord:
    check = rules.checks.get(record.name)
    if driver.is_outdated:
        return changed(moved(record, "upgrading", rules.now), suspect=True)
    if check and check.result == "failed":
        return _failed(record, "its check failed", check.detail, rules)
    if check and check.result == "passed" and driver.is_current:
        return moved(record, "done")
    refusal = rules.refusals.get(record.name, "")
    if not (check or refusal):
        return changed(record, since=rules.now)  # The deadline runs from the Job's creation.
    if rules.is_past(record, rules.settings.deadline):
        cause = f"its check took longer than {rules.settings.deadline}"
        return _failed(record, cause, refusal or driver.detail, rules)
    return changed(record, detail=refusal)


def _done(record: NodeRecord, driver: Driver, rules: Rules) -> NodeRecord:
    if driver.running and not driver.has_goal:
        return _pending(reopened(record), driver, rules)
    if rules.soaking and record.canary and not (driver.is_current and driver.node.ready):
        what = "its driver" if driver.node.ready else "the node"
        return _failed(record, f"{what} did not stay healthy in the soak", driver.detail, rules)
    if driver.step == "failed":
        return _failed(record, "the operator reports a failure", driver.detail, rules)
    if driver.node.ready and not driver.ready:
        return _ailing(record, driver, rules)
    return moved(record, "done") if record.since else record


def _ailing(record: NodeRecord, driver: Driver, rules: Rules) -> NodeRecord:
    """A node in service has the new driver, which is not ready, as after a reboot."""
    if rules.is_past(record, rules.settings.deadline):
        cause = f"its driver has not been ready for {rules.settings.deadline}"
        return _failed(record, cause, driver.detail, rules)
    detail = _with("its driver is not ready", driver.detail)
    return changed(record, since=record.since or rules.now, detail=detail)


def _skipped(record: NodeRecord, driver: Driver, rules: Rules) -> NodeRecord:
    if record.exempt and not driver.held_by_others:
        return changed(reopened(record), exempt=False)
    return record


def _failed(record: NodeRecord, cause: str, detail: str, rules: Rules) -> NodeRecord:
    return changed(moved(record, "failed", rules.now, _with(cause, detail)), suspect=True)


def _with(text: str, detail: str) -> str:
    return f"{text} ({detail})" if detail else text


_NEXT: Mapping[NodeState, Callable[[NodeRecord, Driver, Rules], NodeRecord]] = {
    "pending": _pending,
    "waiting": _waiting,
    "upgrading": _upgrading,
    "checking": _checking,
    "done": _done,
    "failed": lambda record, driver, rules: record,
    "skipped": _skipped,
}
