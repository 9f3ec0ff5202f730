"""One step of a rollout: the next state, and the writes that it calls for.

The state is stored before the writes are made, and they follow from it and from the cluster alone.
So a controller can die at any point, and the next one takes the same step.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from gitopsd.model.rollout.drivers import Driver
from gitopsd.model.rollout.settings import RolloutSettings, span
from gitopsd.model.rollout.state import CLOSED, NodeRecord, NodeState, Phase, Rollout, is_reversible
from gitopsd.planning.rollout import order, words
from gitopsd.planning.rollout.actions import (
    Action,
    RemoveCheck,
    when_over,
    while_closed,
    while_open,
)
from gitopsd.planning.rollout.jobs import work_on
from gitopsd.planning.rollout.nodes import (
    SETTLE,
    Rules,
    advance,
    changed,
    moved,
    reopened,
    restarted,
)
from gitopsd.planning.rollout.world import World


class Step(NamedTuple):
    rollout: Rollout
    actions: Sequence[Action]
    wake: datetime | None
    """When time alone calls for the next step."""


def next_step(rollout: Rollout, world: World) -> Step:
    return _Decision(rollout, world).take()


class _Decision:
    """One step in the making."""

    def __init__(self, rollout: Rollout, world: World) -> None:
        self.rollout, self.world, self.drivers = rollout, world, world.drivers
        self.settings = RolloutSettings.model_validate(rollout.settings)
        self.scopes = rollout.scopes
        self.records: dict[str, NodeRecord] = {}

    def take(self) -> Step:
        self._enrol()
        if not self.rollout.ended:
            self._follow_goals()
            self._advance_nodes()
            self._advance_stage()
            self._close_next()
        actions = list(self._actions())
        self._conclude(idle=not actions)
        return Step(self.rollout, actions, min(self._moments(), default=None))

    def _set(self, **fields: Any) -> None:
        self.rollout = self.rollout.model_copy(update=fields)

    def _in(self, *states: NodeState) -> list[NodeRecord]:
        return [record for record in self.records.values() if record.state in states]

    def _of(self, records: Iterable[NodeRecord]) -> list[Driver]:
        return [self.drivers[record.name] for record in records]

    def _enrol(self) -> None:
        """Nodes join and leave. One that is no longer covered is first rid of our marks."""
        known = {record.name: record for record in self.rollout.nodes}
        for name, driver in self.drivers.items():
            record = known.get(name)
            if driver.scope in self.scopes and (record or not self.rollout.ended):
                self.records[name] = record or NodeRecord(name=name)
            elif record and (driver.closed_by_us or driver.held_by_us):
                left = moved(record, "skipped", detail="it has left the rollout")
                self.records[name] = changed(left, suspect=False, exempt=True)

    def _follow_goals(self) -> None:
        """The operator takes up a change some time after it is written, and hand edits too."""
        rollout, now = self.rollout, self.world.now
        goals = {d.goal for d in self._of(self.records.values()) if d.scope in self.scopes}
        if rollout.superseded:
            if goals.isdisjoint(rollout.superseded):
                self._set(superseded=(), since=now)
            elif now >= self._arrival_end() and not rollout.holds and not rollout.failure:
                self._fail(f"the operator has not taken up the change in {self.settings.deadline}")
        elif goals - {*rollout.goals} and {*rollout.goals} - goals:
            returning = goals <= {*rollout.origin}
            self._set(returning=returning, stage="rolling" if returning else "canary", since=now)
            self._set(failure="", undo=False, attempt=rollout.attempt + 1)
            for record in self._in("done", *CLOSED):
                self.records[record.name] = restarted(record, now)
        self._set(goals=tuple(sorted(goals)))

    def _arrival_end(self) -> datetime:
        return (self.rollout.since or self.rollout.started) + span(self.settings.deadline)

    def _halt(self) -> str:
        """Why no node may start."""
        rollout = self.rollout
        shut = "the window is closed" if rollout.windowed and not self.world.window_open else ""
        return rollout.failure or rollout.paused or self.world.halt or shut

    def _rules(self) -> Rules:
        rollout, world = self.rollout, self.world
        return Rules(
            settings=self.settings,
            now=world.now,
            halted=bool(self._halt()),
            arrived=not rollout.superseded,
            attended=world.attended,
            soaking=rollout.stage in ("canary", "soaking"),
            returning=rollout.returning,
            checks={c.node: c for c in world.checks if c.attempt == rollout.attempt},
            refusals=world.refusals,
        )

    def _advance_nodes(self) -> None:
        if self.rollout.superseded:
            return
        self._advance(self._in("pending", "upgrading", "checking", "done", "skipped"))
        if (failed := self._in("failed")) and not self.rollout.failure:
            self._fail(words.failure(failed))
            self._advance(self._in("upgrading"))
        # These come last: after a failure, none may start in the same step.
        self._advance(self._in("waiting"))
        jobs, rules = self.settings.jobs, self._rules()
        late = [r for r in self._in("waiting") if r.waiting_for and rules.is_past(r, jobs.wait)]
        self._set(overdue=jobs.then == "stop" and any(not record.evict for record in late))

    def _advance(self, records: Iterable[NodeRecord]) -> None:
        rules = self._rules()
        for record in records:
            if (driver := self.drivers[record.name]).scope in self.scopes:
                self.records[record.name] = advance(record, driver, rules)

    def _fail(self, cause: str) -> None:
        rollout = self.rollout
        possible = (
            bool(rollout.objects) and is_reversible(rollout.upgrades) and not rollout.returning
        )
        self._set(failure=cause, undo=possible and self.settings.on_failure == "rollback")

    def _advance_stage(self) -> None:
        rollout, now = self.rollout, self.world.now
        if rollout.superseded or rollout.failure:
            return
        if not self._in("pending", *CLOSED):
            if rollout.stage != "closing":
                self._set(stage="closing", since=now)
        elif rollout.stage == "closing":
            self._set(stage="rolling", since=now)
        elif rollout.stage == "canary" and not (self._in(*CLOSED) or self._canaries()):
            soaks = any(record.canary for record in self._in("done"))
            if soaks or not self.settings.canary.count:
                self._set(stage="soaking" if soaks else "rolling", since=now)
        if self.rollout.stage == "soaking" and now >= self._soak_end():
            self._set(stage="rolling", since=now)

    def _soak_end(self) -> datetime:
        return (self.rollout.since or self.world.now) + span(self.settings.soak)

    def _candidates(self) -> list[Driver]:
        return [d for d in self._of(self._in("pending")) if d.node.ready and d.is_outdated]

    def _canaries(self) -> list[Driver]:
        # The operator queues nodes one by one; one that it has not reached may be a canary too.
        pending = [d for d in self._of(self._in("pending")) if d.node.ready and d.running]
        have = self._of(record for record in self.records.values() if record.canary)
        return order.canaries(self.settings.canary, pending, have)

    def _close_next(self) -> None:
        rollout = self.rollout
        stopped = self._halt() or rollout.superseded or not self.world.attended
        if stopped or rollout.stage not in ("canary", "rolling"):
            return
        is_canary = rollout.stage == "canary"
        if is_canary and self._swap_canary():
            return
        batch = self.settings.slots(len(self.records))
        out = {record.name for record in self._in(*CLOSED)}
        out |= {name for name in self.records if self.drivers[name].closed_by_us}
        free = batch - len(out)
        if free <= 0 or rollout.overdue:
            return
        if is_canary:
            chosen = [driver for driver in self._canaries() if driver.is_outdated][:free]
        else:
            chosen = order.choose(self._candidates(), self._of(self._in("waiting")), free, batch)
        for driver in chosen:
            record = moved(self.records[driver.node.name], "waiting", self.world.now)
            pods = tuple(str(each.pod) for each in work_on(driver))
            self.records[record.name] = changed(record, canary=is_canary, waiting_for=pods)

    def _swap_canary(self) -> bool:
        """The whole fleet waits for a canary, so a busy one gives way to one that falls idle."""
        if self.settings.canary.node_selector:
            return False
        idle = {order.kind_of(driver) for driver in self._candidates() if order.is_idle(driver)}
        for record in self._in("waiting"):
            free_to_go = record.waiting_for and not (record.evict or record.suspect)
            if free_to_go and order.kind_of(self.drivers[record.name]) in idle:
                self.records[record.name] = reopened(record)
                return True
        return False

    def _actions(self) -> Iterator[Action]:
        rollout, rules = self.rollout, self._rules()
        over = bool(rollout.ended) or rollout.stage == "closing"
        for name, record in self.records.items():
            driver = self.drivers[name]
            if record.state in CLOSED and not rollout.ended:
                yield from while_closed(record, driver, rules)
            elif over or driver.scope not in self.scopes:
                yield from when_over(record, driver, arrived=driver.goal not in rollout.superseded)
            else:
                yield from while_open(record, driver)
        # A failed check stays, for its log, until the node is tried again.
        kept = set() if rollout.ended else {r.name for r in self._in("checking", "failed")}
        for check in self.world.checks:
            if check.node not in kept or check.attempt != rollout.attempt:
                yield RemoveCheck(check.id)

    def _conclude(self, *, idle: bool) -> None:
        if self.rollout.stage == "closing" and idle and not self._in(*CLOSED):
            self._set(ended=self.rollout.ended or self.world.now)
        marked = any(driver.held_by_us for driver in self._of(self.records.values()))
        behind = any(not d.has_goal for d in self._of(self._in("pending")))
        clean = bool(self.rollout.ended) and idle and not (marked or behind)
        self._set(nodes=tuple(self.records.values()), clean=clean, phase=self._phase())
        self._set(
            message=words.message(self.rollout, self.settings, self._halt(), self.world.attended),
            advice=tuple(words.advice(self.rollout, self.drivers)),
        )

    def _phase(self) -> Phase:
        rollout = self.rollout
        if rollout.ended:
            return "failed" if rollout.aborted else "rolled-back" if rollout.returning else "done"
        if rollout.failure:
            return "rolling" if rollout.undo and not self.world.halt else "failed"
        if rollout.stage == "closing":
            return "rolling"
        return "paused" if self._halt() or rollout.overdue else rollout.stage

    def _moments(self) -> Iterator[datetime]:
        settings, rollout = self.settings, self.rollout
        limits = (SETTLE, span(settings.jobs.wait), span(settings.deadline))
        starts = {record.since for record in self.records.values() if record.state != "failed"}
        moments = [since + limit for since in starts if since for limit in limits]
        moments += [self._soak_end(), self._arrival_end()]
        return (moment for moment in moments if moment > self.world.now and not rollout.ended)
