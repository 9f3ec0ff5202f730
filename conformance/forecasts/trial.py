"""One edit after another on one cluster: plan, apply, watch, compare."""

from dataclasses import dataclass, field, fields
from random import Random

from conformance.forecasts.edits import Edit, edited
from conformance.forecasts.judgement import (
    differences,
    foretold,
    health_differences,
    unsaid_failures,
)
from conformance.forecasts.observation import Condition, Effects, Snapshot, observed
from conformance.forecasts.setups import documents, surroundings
from conformance.forecasts.workloads import Workloads
from conformance.rig import Rig
from gitopsd.model.record import Json

_UNHELD = ("safe", "no-changes", "incomplete")


@dataclass
class Outcome:
    setup: Json
    edit: Edit
    plan: Json
    seen: Effects | None = None
    """None if the plan was blocked, or changed nothing."""
    condition: Condition = "sound"
    status: Json = field(default_factory=dict)
    differences: list[str] = field(default_factory=list)

    @property
    def falsely_safe(self) -> bool:
        unheld = self.plan["verdict"] in _UNHELD or not self.plan["holds"]
        return bool(self.seen and self.seen.pods_lost and unheld)


class Trial:
    def __init__(self, rig: Rig, setup: Json, random: Random) -> None:
        self._rig, self.setup = rig, setup
        self.sound = True
        """False once the cluster could not be mended, and is of no more use."""
        self.workloads = Workloads(rig, random)
        rig.kube.apply_all(surroundings())
        self._write(setup)
        self._apply()
        if self._condition() != "sound":
            raise RuntimeError(f"the operator does not get ready; see its log in {rig.logs}")

    def live_spec(self, kind: str, name: str) -> Json:
        return dict((self._rig.kube.get(kind, name) or {}).get("spec", {}))

    def run(self, edit: Edit) -> Outcome:
        """Afterwards the set-up has the edit, unless that was refused or broke something."""
        rig, setup = self._rig, edited(self.setup, edit)
        if self.workloads.fill():
            rig.settle()
        closed = self.workloads.cordon_at_times()
        self._write(setup)
        outcome = Outcome(self.setup, edit, self._plan())
        if outcome.plan["verdict"] in ("blocked", "no-changes"):
            self.workloads.set_cordons(closed, cordoned=False)
            return outcome

        try:
            self._watch(outcome, setup, closed)
        except TimeoutError as problem:
            outcome.seen = outcome.seen or Effects(*(set() for _ in fields(Effects)))
            outcome.differences.append(str(problem))
            self.sound = False
        return outcome

    def _watch(self, outcome: Outcome, setup: Json, closed: set[str]) -> None:
        rig = self._rig
        before = Snapshot(rig)
        rig.witness.start_over()
        outcome.differences += self._apply()
        self._reload(setup, before)
        outcome.differences += self._check_health(outcome)
        spared = self._let_finish(closed)
        after = Snapshot(rig)
        outcome.seen = observed(before, after, rig.witness.start_over())
        outcome.condition = self._condition()
        stuck = outcome.condition in ("driver-failed", "unready")
        said = foretold(outcome.plan)
        said.pods_lost.difference_update(spared)
        # A node that was cordoned before has been opened again, stuck or not.
        broken = after.cordoned | after.in_state("pod-restart-required") if stuck else set()
        outcome.differences += differences(said, outcome.seen, closed=closed, broken=broken)
        outcome.differences += unsaid_failures(outcome.plan, after)
        self._go_on(setup, outcome.condition)

    def _plan(self) -> Json:
        answer = self._rig.gitopsd("plan", self._rig.repo.url)
        return answer if "impact" in answer else {"verdict": "blocked", **answer}

    def _write(self, setup: Json) -> None:
        self._rig.repo.write({"intent.yaml": documents(setup, self._rig.operator.version)})

    def _apply(self) -> list[str]:
        """Gives what went wrong."""
        self._rig.repo.commit()
        result = self._rig.gitopsd("sync")
        if result.get("holds"):
            result = self._rig.gitopsd("approve", "--yes")
        self._rig.settle()
        errors = [each["message"] for each in result["findings"] if each["severity"] == "error"]
        held = [f"{hold['object']['name']} is still held" for hold in result.get("holds", ())]
        return [f"sync: {problem}" for problem in (*errors, *held)]

    def _reload(self, setup: Json, before: Snapshot) -> None:
        """Nothing watches a ConfigMap, so its edit lands at some later time. This is that time."""
        old, new = self.setup["configMaps"], setup["configMaps"]
        if names := {name for name in new if new[name] != old[name]}:
            self.workloads.restart_readers(names, before)
            self._rig.settle()

    def _check_health(self, outcome: Outcome) -> list[str]:
        """Asked again if the cluster moved meanwhile."""
        while True:
            changes = self._rig.stillness.changes
            [outcome.status] = self._rig.gitopsd("status")["syncs"]
            condition = self._condition()
            if changes == self._rig.stillness.changes:
                return list(health_differences(outcome.status["health"], condition))
            self._rig.settle()

    def _let_finish(self, closed: set[str]) -> set[str]:
        """Lifts what a rollout may wait for. Gives the pods that ended of themselves."""
        if closed:
            self.workloads.set_cordons(
                closed - Snapshot(self._rig).in_state("upgrade-failed"), cordoned=False
            )
            self._rig.settle()
        while self.workloads.end_awaited_jobs():
            self._rig.settle()
        return self._rig.witness.seen.completed

    def _condition(self) -> Condition:
        kube = self._rig.kube
        return Snapshot(self._rig).condition(
            [*kube.list("ClusterPolicy"), *kube.list("NVIDIADriver")]
        )

    def _go_on(self, setup: Json, condition: Condition) -> None:
        """Each edit starts from a sound cluster. The way back there is not judged."""
        if condition == "sound" or (condition == "outdated" and self._tidied()):
            self.setup = setup
            return
        self._write(self.setup)
        self._apply()
        self.sound = self._condition() == "sound" or self._tidied() or self._tidied()

    def _tidied(self) -> bool:
        self.workloads.tidy_up()
        self._rig.settle()
        return self._condition() == "sound"
