"""The writes that bring a node to what its record says. Each is safe to repeat."""

from collections.abc import Iterator
from dataclasses import dataclass

from gitopsd.model.fleet import Pod
from gitopsd.model.objects import ObjectId
from gitopsd.model.rollout.drivers import Driver, Edit
from gitopsd.model.rollout.state import CORDON_LABEL, HOLD_LABEL, NodeRecord
from gitopsd.planning.rollout.jobs import is_bound, jobs_on, work_on
from gitopsd.planning.rollout.nodes import Rules

_OUR_CORDON, _OUR_HOLD = Edit({CORDON_LABEL: "true"}), Edit({HOLD_LABEL: "true"})


@dataclass(frozen=True)
class EditNode:
    """Void if the Node's labels or cordon are no longer as `driver` has them."""

    driver: Driver
    edit: Edit
    cordon: bool | None = None
    starts: bool = False
    """The driver will be replaced, so the node must be found idle once more."""


@dataclass(frozen=True)
class Evict:
    driver: Driver
    pod: Pod


@dataclass(frozen=True)
class ReplaceDriverPod:
    driver: Driver
    pod: ObjectId


@dataclass(frozen=True)
class RunCheck:
    driver: Driver


@dataclass(frozen=True)
class RemoveCheck:
    job: ObjectId


Action = EditNode | Evict | ReplaceDriverPod | RunCheck | RemoveCheck


def hold(driver: Driver) -> Edit:
    return Edit() if driver.held or not driver.levers.hold else driver.levers.hold | _OUR_HOLD


def while_closed(record: NodeRecord, driver: Driver, rules: Rules) -> Iterator[Action]:
    under_way = record.state == "upgrading" and rules.arrived
    if not driver.node.cordoned:
        yield EditNode(driver, hold(driver) | _OUR_CORDON, cordon=True)
    elif not under_way and (edit := hold(driver)):
        yield EditNode(driver, edit)
    elif not rules.attended or not rules.arrived:
        return
    elif record.state == "waiting":
        yield from (Evict(driver, pod) for pod in _to_evict(record, driver, rules))
    elif under_way and not (rules.halted or work_on(driver)):
        if driver.awaits_start:
            yield EditNode(driver, driver.levers.start | driver.levers.keep_cordon, starts=True)
        elif driver.stuck_pod:
            yield ReplaceDriverPod(driver, driver.stuck_pod)
    elif record.state == "checking" and record.name not in rules.checks:
        yield RunCheck(driver)


def _to_evict(record: NodeRecord, driver: Driver, rules: Rules) -> list[Pod]:
    """What never ends is moved last: until the jobs have ended, its GPUs would only idle."""
    jobs, pods = rules.settings.jobs, [each.pod for each in work_on(driver)]
    overdue = jobs.then == "evict" and rules.is_past(record, jobs.wait)
    kept = rules.halted or any(map(is_bound, pods)) or (jobs_on(driver) and not overdue)
    if kept and not record.evict:
        return []
    return [pod for pod in pods if not (pod.terminating or is_bound(pod))]


def while_open(record: NodeRecord, driver: Driver) -> Iterator[Action]:
    # The hold comes first and alone, in case the operator is just starting.
    if edit := hold(driver):
        yield EditNode(driver, edit)
    elif driver.closed_by_us:
        yield _reopen(record, driver)


def when_over(record: NodeRecord, driver: Driver, *, arrived: bool) -> Iterator[Action]:
    """Takes off all that is ours, but for a hold without which the operator would drain."""
    if driver.closed_by_us:
        yield from while_open(record, driver)
    elif driver.held_by_us and not (driver.held and needs_hold(driver, arrived=arrived)):
        levers = driver.levers
        edit = (levers.hold | _OUR_HOLD).undone()
        if driver.held and driver.step == "asked":
            edit |= levers.forget
        yield EditNode(driver, edit)


def needs_hold(driver: Driver, *, arrived: bool) -> bool:
    behind = bool(driver.running) and not driver.has_goal and not driver.in_hand
    return bool(driver.scope) and (behind or not arrived)


def _reopen(record: NodeRecord, driver: Driver) -> EditNode:
    if record.state == "skipped" and record.suspect:  # The cordon is the person's from now on.
        return EditNode(driver, _OUR_CORDON.undone())
    edit = (_OUR_CORDON | driver.levers.keep_cordon).undone()
    uncordons_itself = driver.in_hand and bool(driver.levers.keep_cordon)
    return EditNode(driver, edit, None if uncordons_itself else False)
