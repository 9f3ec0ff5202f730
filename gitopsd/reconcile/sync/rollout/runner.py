"""One Sync's rollout, beside its syncs: it begins before a write, and steps after each sync."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Protocol

from gitopsd.model import clock
from gitopsd.model.findings import Failure, errors, failure
from gitopsd.model.resources import SYNC, Operation, OperationStatus, Sync
from gitopsd.model.rollout.state import Rollout
from gitopsd.model.views import Notice
from gitopsd.planning import windows
from gitopsd.planning.outcomes import Pass, RunOutcome
from gitopsd.planning.rollout import controls, releases, words
from gitopsd.planning.rollout.actions import Action, EditNode, hold
from gitopsd.planning.rollout.controls import Order
from gitopsd.planning.rollout.engine import Step, next_step
from gitopsd.planning.rollout.world import World
from gitopsd.reconcile.compare.rollout_rights import FORBIDDEN, HINT
from gitopsd.reconcile.state.operations import OperationRecorder
from gitopsd.reconcile.state.store import Store
from gitopsd.reconcile.sync.reconciler import Reconciler
from gitopsd.reconcile.sync.result import Result
from gitopsd.reconcile.sync.rollout.finalizer import Finalizer
from gitopsd.reconcile.sync.rollout.fleet import Fleet
from gitopsd.reconcile.sync.rollout.undo import undo
from gitopsd.reconcile.sync.status import outcome_of

_MOST_STEPS = 5
"""At one go. Each edit of a node can allow the next."""
_SOON, _RETRY, _WINDOW_POLL = (timedelta(seconds=seconds) for seconds in (0.5, 5, 15))

log = logging.getLogger("gitopsd")


class Ledger(Protocol):
    """Whoever writes the Sync's status."""

    sync: Sync

    def store_rollout(self, rollout: Rollout | None, told: Sequence[Notice]) -> None: ...


class RolloutRunner:
    """The caller holds the Sync's Lease. All that must outlive it is in the Sync's status."""

    def __init__(
        self,
        ledger: Ledger,
        store: Store,
        operations: OperationRecorder,
        connect: Callable[[], Reconciler],
        *,
        attended: bool,
    ) -> None:
        self._ledger, self._operations, self._connect = ledger, operations, connect
        self._store = store
        self._finalizer = Finalizer(store, ledger.sync.metadata)
        self._attended = attended
        self._refusals: Mapping[str, str] = {}
        self._admitted: set[str] = set()
        self._latest: Reconciler | None = None

    @property
    def _rollout(self) -> Rollout:
        rollout = self._ledger.sync.status.rollout
        assert rollout is not None
        return rollout

    def reconciler(self) -> Reconciler:
        """One that writes a driver change only once its rollout has begun."""
        reconciler = self._latest = self._connect()
        reconciler.before_rollout = lambda this: self._admit(reconciler, this)
        return reconciler

    def note(self, result: Result) -> None:
        """Takes in a sync: an approval lasts until its change is written, or no longer in Git."""
        admitted, self._admitted = self._admitted, set()
        rollout = self._ledger.sync.status.rollout
        compared = result.outcome in (RunOutcome.APPLIED, RunOutcome.OUT_OF_SYNC) and result.commit
        if not (rollout and self._latest and compared):
            return
        due = admitted | {each.id for each in result.holds or ()}
        due -= {each.id for each in result.released}
        rollout = rollout.model_copy(update={"holds": tuple(i for i in rollout.holds if i in due)})
        with suppress(Failure):  # The next sync comes to the same.
            self._save(controls.unless_withdrawn(rollout, self._latest.inventory.entries))

    def control(self, operation: Operation) -> OperationStatus:
        """Stores what a person asks, and acts on it."""
        request, sync, now = operation.spec, self._ledger.sync, clock.now()
        if not request.reason.strip() and request.action != "rollout-resume":
            raise failure("sync/bad-request", f"{request.action} needs a reason", "Pass --reason.")
        is_open = windows.is_open(sync.spec.windows, now)
        order = Order(request.action, request.by, request.reason, now, request.node or "", is_open)
        summary = f"{words.ORDERS[order.action].format(node=order.node)} by {order.by}"
        notice = Notice("control", summary, order.reason, f"gitopsd rollout status {sync.name}")
        self._save(controls.steered(sync.status.rollout, order), notice)
        self.advance()
        return OperationStatus(outcome="succeeded", message=summary, revision=sync.status.revision)

    def advance(self) -> datetime | None:
        """Takes the steps that are due. Returns when the next is, if no event comes first."""
        sync = self._ledger.sync
        try:
            if sync.status.rollout is None:
                return None
            if sync.metadata.deletion_timestamp and not self._rollout.ended:
                order = Order("rollout-abort", "the deletion of its Sync", "", clock.now())
                self._save(controls.steered(self._rollout, order))
            if self._rollout.clean:
                self._finalizer.remove()
                return None
            return self._advance(self.reconciler())
        except Failure as problem:
            log.warning("the rollout cannot go on: %s", problem, extra={"sync": sync.name})
            with suppress(Failure):
                self._save(self._rollout.model_copy(update={"message": f"held up: {problem}"}))
            return clock.now() + _RETRY

    def _advance(self, reconciler: Reconciler) -> datetime | None:
        before, fleet = self._rollout, self._fleet(reconciler)
        if before.undo and self._attended and not self._ledger.sync.status.suspension:
            self._undo(reconciler, fleet)
            return clock.now()  # A sync holds the commit again.
        step = self._take_steps(fleet)
        if step.rollout.ended and not step.actions:
            self._let_go()
        now, own = clock.now(), self._ledger.sync.spec.windows
        moments = [step.wake, now + _RETRY if step.actions else None]
        if step.rollout != before:
            moments.append(now + _SOON)
        if step.rollout.windowed and not step.rollout.ended:
            is_open = windows.is_open(own, now)
            moments.append(now + _WINDOW_POLL if is_open else windows.next_opening(own, now))
        return min(filter(None, moments), default=None)

    def _take_steps(self, fleet: Fleet) -> Step:
        made: list[Action] = []
        for _ in range(_MOST_STEPS):
            step = next_step(self._rollout, self._world(fleet))
            self._save(step.rollout)
            if step.actions or not step.rollout.ended:
                self._finalizer.add()
            # An edit that lost a race is decided anew, on the Node as it then is.
            fresh = [a for a in step.actions if isinstance(a, EditNode) or a not in made]
            refused = fleet.carry_out(fresh, step.rollout)
            self._refusals = {**self._refusals, **refused} if made else refused
            made += fresh
            if refused or not fresh:
                break
        return step

    def _let_go(self) -> None:
        rollout = self._rollout
        if self._ledger.sync.metadata.deletion_timestamp and rollout.advice:
            summary = "The Sync is deleted, and its rollout leaves something behind"
            self._save(rollout, Notice("failure", summary, " ".join(rollout.advice)))
        self._finalizer.remove()

    def _admit(self, reconciler: Reconciler, this: Pass) -> None:
        """Returns once the rollout is stored and the operator kept off its nodes."""
        last, fleet = self._ledger.sync.status.rollout, self._fleet(reconciler)
        release = releases.of(this, reconciler.inventory.entries)
        self._admitted = {*release.holds}
        if not (last and not last.ended and self._admitted <= {*last.holds}):
            begun = controls.begin(last, release, fleet.read()[0], clock.now())
            self._require_room(begun)
            self._save(begun)
        self._hold_nodes(fleet)

    def _require_room(self, rollout: Rollout) -> None:
        """An older CRD would drop the rollout without a word, and a restart lose it."""
        sync = self._ledger.sync
        status = sync.status.model_copy(update={"rollout": rollout}).to_stored()
        patch = [{"op": "add", "path": "/status", "value": status}]
        stub = self._store.stub(SYNC, sync.name)
        if "rollout" not in self._store.api.patch(stub, patch, dry_run=True, status=True)["status"]:
            message = "the cluster's CRD of Syncs is too old to store a rollout"
            raise failure("rollout/refused", message, "Apply this release's config/crds.yaml.")

    def _hold_nodes(self, fleet: Fleet) -> None:
        self._finalizer.add()
        for _ in range(_MOST_STEPS):
            drivers = (d for d in fleet.read()[0].values() if d.scope in self._rollout.scopes)
            edits = [EditNode(driver, edit) for driver in drivers if (edit := hold(driver))]
            if not edits:
                return
            for node, refusal in fleet.carry_out(edits, self._rollout).items():
                raise failure(FORBIDDEN, f"cannot keep the operator off {node}: {refusal}", HINT)
        message = "the nodes keep changing, so the operator cannot be kept off them"
        raise failure("rollout/refused", message, "It is tried again.", transient=True)

    def _undo(self, reconciler: Reconciler, fleet: Fleet) -> None:
        def admit(this: Pass) -> None:
            if not self._rollout.undone:
                release = controls.undoing(self._rollout)
                self._save(controls.begin(self._rollout, release, fleet.read()[0], clock.now()))
            self._hold_nodes(fleet)

        cause = self._rollout.undone or self._rollout.failure
        result = undo(reconciler, self._ledger.sync, self._rollout, admit)
        problems = errors(result.findings) if result.failed else ()
        why = f"{cause}; it cannot be rolled back: {problems[0].message}" if problems else ""
        self._save(self._rollout.model_copy(update={"undo": False, "failure": why}))
        self._operations.record("sync", f"a rollback, since {cause}", outcome_of(result))

    def _fleet(self, reconciler: Reconciler) -> Fleet:
        comparer, uid = reconciler.comparer, self._ledger.sync.metadata.uid
        return Fleet(comparer.context.api, reconciler.applier.reader, comparer.providers, uid)

    def _world(self, fleet: Fleet) -> World:
        sync, now = self._ledger.sync, clock.now()
        drivers, checks = fleet.read()
        is_open = windows.is_open(sync.spec.windows, now)
        halt = releases.halt(sync.status, self._rollout)
        return World(drivers, now, checks, is_open, halt, self._attended, self._refusals)

    def _save(self, rollout: Rollout, *told: Notice) -> None:
        sync = self._ledger.sync
        notices = [*told, *words.notices(sync.name, sync.status.rollout, rollout)]
        self._ledger.store_rollout(rollout, notices)
