"""A fleet in memory, with an operator that behaves as NVIDIA's does, for the engine to steer."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count

from gitopsd.model.fleet import Node, Pod
from gitopsd.model.objects import ObjectId, ObjectRef
from gitopsd.model.rollout.drivers import Driver, Edit, GpuPod, Levers
from gitopsd.model.rollout.settings import RolloutSettings
from gitopsd.model.rollout.state import CORDON_LABEL, HOLD_LABEL, Earlier, Upgrade
from gitopsd.planning.rollout import actions, controls
from gitopsd.planning.rollout.engine import next_step
from gitopsd.planning.rollout.world import Check, World

SKIP, STATE, KEEP = "skip", "state", "keep-cordon"
LEVERS = Levers(
    start=Edit({SKIP: None}),
    hold=Edit({SKIP: "true"}),
    keep_cordon=Edit(annotations={KEEP: "true"}),
    forget=Edit({STATE: None}, {KEEP: None}),
)
_STEPS = {None: "unknown", "done": "settled", "required": "asked", "failed": "failed"}
_POLICY = Earlier(object=ObjectRef(api_version="v1", kind="Policy", name="gpus"), commit="c0")


@dataclass
class Machine:
    name: str
    running: str = "old"
    model: str = "A100"
    labels: dict = field(default_factory=lambda: {STATE: "done"})
    annotations: dict = field(default_factory=dict)
    cordoned: bool = False
    ready: bool = True
    pods: list = field(default_factory=list)


class Fleet:
    """The driver `crashing` fails, `unpullable` never starts, and `subtle` fails its check."""

    def __init__(self, size=4, **settings):
        self.machines = {f"n{i}": Machine(f"n{i}") for i in range(1, size + 1)}
        self.settings = RolloutSettings.model_validate({"soak": "1m", "batch": 2} | settings)
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self.goal = self.written = "old"
        self.rollout = None
        self.window_open = True
        self.protected = set()
        """Pods whose disruption budget allows no eviction."""
        self.checks, self.refusals = {}, {}
        self.lost, self.evicted, self.touched, self.checked = [], [], [], []
        self.most_closed = 0
        self._serial = count()

    def __getitem__(self, name):
        return self.machines[name]

    def join(self, name):
        self.machines[name] = Machine(name, self.goal, labels={})

    def place(self, *nodes, job="", gpus=8, owner="Job"):
        job = job or f"job{next(self._serial)}"
        for node in nodes:
            pod = Pod("ml", f"{job}-{node}", node, {}, owner_kind=owner, owner_name=job)
            self[node].pods.append(GpuPod(pod, gpus))

    def end(self, *nodes):
        for node in nodes or self.machines:
            self[node].pods.clear()

    def release(self, target, *, windowed=False):
        """What a sync does for an approved change."""
        upgrade = Upgrade(scope="gpus", source=self.written, target=target)
        self._begin(controls.Release([upgrade], self.settings, "c1", [_POLICY], (), windowed))
        self.written = target

    def order(self, verb, node=""):
        order = controls.Order(f"rollout-{verb}", "kim", "why", self.now, node, self.window_open)
        self.rollout = controls.steered(self.rollout, order)

    def run(self, seconds=30):
        for _ in range(seconds):
            self.step()
            self.operate()
            self.now += timedelta(seconds=1)
        return self

    def finish(self):
        """Lets time pass in long strides."""
        for _ in range(60):
            if self.run(8).rollout.clean:
                break
            self.now += timedelta(minutes=2)
        return self

    def step(self, survives=lambda action: True):
        """`survives` picks the writes that are made before the controller dies."""
        if self.rollout.undo:
            self._begin(controls.undoing(self.rollout))
            self.written = self.rollout.upgrades[0].target
            self.rollout = self.rollout.model_copy(update={"undo": False})
        step = next_step(self.rollout, self.world())
        self.rollout, self.refusals = step.rollout, {}
        for action in filter(survives, step.actions):
            self._carry_out(action)
        self.most_closed = max(self.most_closed, len(self.closed))
        return step

    def operate(self, names=None):
        self.goal = self.written
        for name in self.machines if names is None else names:
            self._operate(self[name])
        for id, check in self.checks.items():
            result = "failed" if self[check.node].running == "subtle" else "passed"
            self.checks[id] = check._replace(result=result) if check.result == "running" else check

    def world(self):
        drivers = {name: self._driver(machine) for name, machine in self.machines.items()}
        checks = tuple(self.checks.values())
        return World(drivers, self.now, checks, self.window_open, refusals=self.refusals)

    @property
    def states(self):
        return {node.name: node.state for node in self.rollout.nodes}

    @property
    def closed(self):
        return [name for name, each in self.machines.items() if CORDON_LABEL in each.labels]

    @property
    def cordoned(self):
        return [name for name, each in self.machines.items() if each.cordoned]

    @property
    def running(self):
        return {each.running for each in self.machines.values()}

    @property
    def left_behind(self):
        ours = {SKIP, KEEP, CORDON_LABEL, HOLD_LABEL}
        marks = (ours & {*each.labels, *each.annotations} for each in self.machines.values())
        return set().union(*marks, self.checks)

    def _begin(self, release):
        self.rollout = controls.begin(self.rollout, release, self.world().drivers, self.now)
        for driver in self.world().drivers.values():
            self._carry_out(actions.EditNode(driver, actions.hold(driver)))

    def _driver(self, machine):
        labels, step = dict(machine.labels), _STEPS.get(machine.labels.get(STATE), "working")
        stuck = step == "failed" and machine.running != self.goal
        return Driver(
            Node(machine.name, labels, ready=machine.ready, cordoned=machine.cordoned),
            machine.model,
            8,
            tuple(machine.pods),
            scope="gpus",
            goal=self.goal,
            running=machine.running,
            ready=machine.running not in ("crashing", "unpullable"),
            step=step,
            held=SKIP in labels,
            stuck_pod=ObjectId("", "Pod", "", machine.name) if stuck else None,
            levers=LEVERS,
        )

    def _carry_out(self, action):
        if isinstance(action, actions.RemoveCheck):
            del self.checks[action.job]
            return
        machine = self[action.driver.node.name]
        match action:
            case actions.EditNode(edit=edit, cordon=cordon):
                machine.labels = _merged(machine.labels, edit.labels)
                machine.annotations = _merged(machine.annotations, edit.annotations)
                machine.cordoned = machine.cordoned if cordon is None else cordon
            case actions.Evict(pod=pod) if str(pod) in self.protected:
                self.refusals[machine.name] = "its budget forbids it"
            case actions.Evict(pod=pod):
                machine.pods = [each for each in machine.pods if each.pod != pod]
                self.evicted.append(str(pod))
            case actions.ReplaceDriverPod():
                self._install(machine)
            case actions.RunCheck():
                id = ObjectId("batch", "Job", "", f"{machine.name}-{self.rollout.attempt}")
                self.checks[id] = Check(id, machine.name, self.rollout.attempt, "running")
                self.checked.append(machine.name)

    def _install(self, machine):
        self.lost += machine.pods
        machine.pods, machine.running = [], self.goal
        self.touched.append(machine.name)

    def _operate(self, machine):
        """As before v26.7, it drains a queued node even if that has the wanted driver."""
        labels, synced = machine.labels, machine.running == self.goal
        works = synced and machine.running not in ("crashing", "unpullable")
        match labels.get(STATE):
            case None | "done":
                labels[STATE] = "done" if synced else "required"
                if machine.cordoned and not synced:
                    machine.annotations[KEEP] = "true"
            case "required" if SKIP not in labels:
                labels[STATE], machine.cordoned = "draining", True
            case "draining":
                self.lost += machine.pods
                labels[STATE], machine.pods = "restarting", []
            case "restarting" if not synced:
                self._install(machine)
            case "restarting" | "failed" if works:
                labels[STATE] = "done"
                machine.cordoned &= bool(machine.annotations.pop(KEEP, None))
            case "restarting" if machine.running == "crashing":
                labels[STATE] = "failed"


def _merged(metadata, edit):
    return {key: value for key, value in {**metadata, **edit}.items() if value is not None}
