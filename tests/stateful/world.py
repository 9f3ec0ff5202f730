"""Two Syncs of one repository, a GPU node with a job on it, and the people who act on them."""

import json
import re
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count

from gitopsd.cluster.connection import connect
from gitopsd.model.findings import Failure
from gitopsd.reconcile.install import init
from tests.stateful import rules
from tests.stateful.controller import Gitopsd
from tests.stateful.git import APPS, SYNCS, File, Git
from tests.stateful.rules import Broken, Consent, Driver, Fleet
from tests.stateful.witness import AuditLog, Versions, revision_of
from tests.support import KubeError, gpu_node, gpu_pod, manifest
from tests.support.cluster import clear, grant, rule, service_account_user, unique
from tests.support.manifests import open_crd

KINDS = APPS | {"policy": "ClusterPolicy", "pool": "NVIDIADriver"}
_VERSIONS = {"Deployment": "apps/v1", "ClusterPolicy": "nvidia.com/v1"}
_VERSIONS["NVIDIADriver"] = "nvidia.com/v1alpha1"
_EDITS = {
    "Deployment": {"spec": {"replicas": 3}},
    "Secret": {"data": {"value": "ZWRpdGVk"}},
    "ConfigMap": {"data": {"value": "edited"}},
}
_ALWAYS = [{"cron": "* * * * *", "duration": "1h"}]


def furnish(sandbox):
    """Returns the user who runs the reading commands, and has every right."""
    kube = sandbox.kube
    # The real schemas would double the cost of a step.
    policies = open_crd("nvidia.com", "v1", "ClusterPolicy", scope="Cluster")
    policies["spec"]["names"]["plural"] = "clusterpolicies"
    policies["metadata"]["name"] = "clusterpolicies.nvidia.com"
    kube.install_crds(
        [policies, open_crd("nvidia.com", "v1alpha1", "NVIDIADriver", scope="Cluster")]
    )
    account = unique("reader")
    kube.create(manifest("v1", "ServiceAccount", account, "default"))
    reader = service_account_user(sandbox, account, "default")
    grant(kube, reader.name, [rule("*", "*", "*")])
    return reader


def attempt(sandbox, reader, tally, steps):
    """The rule that broke, if any, and the steps up to there."""
    with _open_world(sandbox, reader, sandbox.folder) as world:
        try:
            for number, step in enumerate(steps, 1):
                taken = steps[:number]
                world.play(step)
        except Broken as broken:
            return broken, taken
        finally:
            tally.update(world.tally)
    return None, steps


@contextmanager
def _open_world(sandbox, reader, folder):
    kube, namespace = sandbox.kube, unique("world")
    with ExitStack() as stack:
        stack.callback(_tidy, kube, namespace)
        kube.create(manifest("v1", "Namespace", namespace))
        kube.apply_all(
            [gpu_node("gpu-1", labels={"pool": "a"}), gpu_pod("job", namespace, "gpu-1")]
        )
        yield World(sandbox, reader, namespace, folder / namespace, stack)


def _tidy(kube, namespace):
    clear(kube, "ClusterPolicy", "NVIDIADriver", "Node", "Pod")
    for kind in ("Sync", "Inventory", "Operation", "Drift", "Event", *set(APPS.values())):
        with suppress(KubeError):  # No step ran, so gitopsd's own kinds are not installed.
            kube.request("DELETE", kube.path(kind, namespace=namespace))


class World:
    """A step is the name of a public method, and its arguments."""

    def __init__(self, sandbox, reader, namespace, folder, stack):
        self.kube, self.namespace, self.reader = sandbox.kube, namespace, reader
        self.tally, self.fleet = Counter(), Fleet()
        self._folder, self._serial = folder, count(100)
        self._api = stack.enter_context(closing(connect(str(sandbox.kubeconfig))))
        self._audit = stack.enter_context(closing(AuditLog(sandbox)))
        self._policy, self._pool = (
            stack.enter_context(closing(Versions(sandbox, KINDS[name], name)))
            for name in ("policy", "pool")
        )
        self.gitopsd = Gitopsd(self._api, namespace)
        stack.callback(self.gitopsd.stop)
        self._git = None
        self._bodies = {}
        self._by_hand = set()
        self._windows = set()
        self._seen = {}

    def play(self, step):
        """Takes the step, and checks every rule."""
        name, *arguments = step.split()
        self._consent = consent = Consent()
        before = self._situation()
        getattr(self, name)(*arguments)
        # Read first: what comes later must be judged by the situation that comes later.
        writes, versions = self._audit.writes(), [*self._policy.news(), *self._pool.news()]
        after = self._situation()
        in_git = {*KINDS}
        for sync, files, window in (*before, *after):
            in_git &= {*files, *(("policy", "pool") if "gpu" in files else ())}
            if window and "gpu" in files and files["gpu"].folder == sync:
                consent.in_window.add(files["gpu"].value)
        rules.reading(writes, self.reader.name)
        self.tally["deletions"] += rules.deletions(writes, in_git, consent)
        for revision, kind, body in sorted(versions):
            self._bodies[kind] = body
            if cause := self.fleet.see(self._driver(), revision in self._by_hand, consent):
                self.tally[f"driver changes by {cause}"] += 1
        self.fleet.end_step()
        if self.gitopsd.crashes:
            raise Broken("crashed", self.gitopsd.crashes[0])
        self.tally["steps"] += 1

    def start(self, drivers, moves="refuse"):
        """The driver is that of the ClusterPolicy if `plain`, and that of a pool if `pooled`.

        A Sync takes over what has moved to it under `adopt`, and is refused under `refuse`.
        """
        self._pooled = drivers == "pooled"
        self._git = Git(self._folder, self.namespace, self._pooled, moves == "adopt")
        files = {name: File(SYNCS[n % 2], "first") for n, name in enumerate(APPS)}
        files |= {f"always-{name}": File(name, "first") for name in SYNCS}
        self._git.commit(files | {"gpu": File("a", self._new_driver())})
        for name in SYNCS:
            source = {"url": str(self._folder), "path": name}
            init(self._api, self.namespace, name, {"source": source, "interval": "999d"}, {})
        self.gitopsd.start()

    # Commits. The controller hears of them at `announce`, or when a request makes it fetch.

    def bump(self):
        self._amend("gpu", value=self._new_driver())

    def change(self, name):
        self._amend(name, value=f"v{next(self._serial)}")

    def add(self, name):
        self._git.commit({name: File(SYNCS[next(self._serial) % 2], "again")} | self._git.files)

    def drop(self, name):
        self._git.commit({other: file for other, file in self._git.files.items() if other != name})

    def move(self, name):
        self._amend(name, folder="b" if self._owner(name) == "a" else "a")

    def typo(self, name, mistake):
        self._amend(name, typo=mistake)

    def fix(self):
        self._git.commit({name: file._replace(typo="") for name, file in self._git.files.items()})

    def revert(self):
        earlier = (files for files in reversed(self._git.commits.values()))
        self._git.commit(next((one for one in earlier if one != self._git.files), self._git.files))

    def announce(self):
        """A push webhook."""

        def heard(name):
            status = self.gitopsd.syncs[name].status
            if not self._git.reachable:
                return status.source_error
            return not status.source_error and status.fetched and status.fetched.id == self._git.tip

        self.gitopsd.refresh()
        self.gitopsd.wait(heard, "the fetch")

    def git(self, state):
        if self._git.reachable != (state == "up"):
            self._git.make_reachable(state == "up")
            self.announce()

    # kubectl

    def edit(self, what):
        if what in APPS:
            name, patch = what, _EDITS[APPS[what]]
        elif what == "autoUpgrade":
            name, patch = "policy", {"spec": {"driver": {"upgradePolicy": {what: False}}}}
        elif self._pooled:
            name, patch = "pool", {"spec": {"version": self._new_driver()}}
        else:
            name, patch = "policy", {"spec": {"driver": {"version": self._new_driver()}}}
        with self._kubectl():
            edited = self.kube.patch(
                KINDS[name], name, patch, self.namespace, manager="kubectl-edit"
            )
            if what == "driver":  # A pause changes no driver, whoever makes it.
                self._by_hand.add(revision_of(edited))

    def delete(self, name):
        # One that is being created just now is left alone: its watch would miss both events.
        if name in APPS or self._bodies.get(KINDS[name]):
            with self._kubectl():
                self.kube.delete(KINDS[name], name, self.namespace)

    def window(self, state):
        for name in {self._owner("gpu")} - self._windows if state == "open" else {*self._windows}:
            self._windows ^= {name}
            patch = {"spec": {"windows": _ALWAYS if state == "open" else []}}
            sync = self.kube.patch("Sync", name, patch, self.namespace)
            self._await_generation(name, sync["metadata"]["generation"])

    # gitopsd

    def sync(self, name):
        self.gitopsd.ask(name, action="sync")

    def suspend(self, name):
        self.gitopsd.ask(name, action="suspend", reason="an incident")

    def resume(self, name):
        status = self.gitopsd.syncs[name].status
        if status.suspension or status.pin:
            self.gitopsd.ask(name, action="resume")

    def ack(self, name, duration):
        request = {"end": True} if duration == "end" else {"duration": duration}
        request["object"] = self._reference(name)
        self.gitopsd.ask(self._owner(name), action="ack", reason="a hotfix", **request)

    def heal(self, name):
        self.gitopsd.ask(self._owner(name), action="sync", only=[self._reference(name)])

    def look(self):
        """Someone reads the holds, and may approve them much later."""
        self._seen = self._holds()

    def approve(self, which):
        for name, holds in (self._holds() if which == "now" else self._seen).items():
            self.gitopsd.ask(name, action="approve", holds=self._agree_to(holds))

    def rollback(self, name):
        try:
            plan = self.gitopsd.client.rollback_plan(self.gitopsd.syncs[name], None)
        except Failure:  # There is nothing to go back to, or no way to read it.
            return
        request = {"commit": plan.commit.id, "holds": self._agree_to(plan.holds)}
        self.gitopsd.ask(name, action="rollback", reason="a bad commit", **request)

    def restart(self):
        self.gitopsd.stop()
        self.gitopsd.start()

    def read(self, command, name):
        target = [self._folder / name, "--sync", name] if command == "plan" else [name]
        self.gitopsd.command(command, *target, "--kubeconfig", self.reader.kubeconfig)

    def _situation(self):
        """Each commit that a Sync may be acting on, and whether a window may release it."""
        if self._git is None:
            return []
        commits, found = list(self._git.commits), []
        for name, sync in dict(self.gitopsd.syncs).items():
            status = sync.status
            if status.pin:
                files = self._git.commits[status.pin.commit]
                found.append((name, {k: f for k, f in files.items() if f.folder == name}, False))
                continue
            window = name in self._windows and self._git.reachable and not status.suspension
            since = commits.index(status.fetched.id) if status.fetched else 0
            found += [(name, self._git.commits[commit], window) for commit in commits[since:]]
        return found

    def _driver(self):
        policy, pool = (self._bodies.get(kind) for kind in ("ClusterPolicy", "NVIDIADriver"))
        driver = policy and policy["spec"]["driver"]
        source = pool and pool["spec"] if self._pooled else driver
        return Driver(
            source and source["version"], driver and driver["upgradePolicy"]["autoUpgrade"]
        )

    def _agree_to(self, holds):
        """Notes what the holds show, and returns their ids."""
        for hold in holds:
            for change in hold.changes:
                shown = json.dumps([field.after for field in change.fields], default=str)
                shown += " ".join(hold.reasons) if change.action == "create" else ""
                self._consent.approved.update(re.findall(r"580\.\d+\.07", shown))
                self._consent.unknown |= change.action == "create" and bool(
                    hold.impact.not_assessed
                )
                self._consent.upgrades |= any("autoUpgrade" in f.path for f in change.fields)
                if change.action in ("delete", "replace"):
                    self._consent.deletions.add(change.object.name)
        return [hold.id for hold in holds]

    def _holds(self):
        syncs = dict(self.gitopsd.syncs)
        return {name: sync.status.holds for name, sync in syncs.items() if sync.status.holds}

    def _await_generation(self, name, generation):
        def seen(other):
            return (
                other != name or self.gitopsd.syncs[name].status.observed_generation >= generation
            )

        self.gitopsd.wait(seen, "the new spec")

    @contextmanager
    def _kubectl(self):
        passes = self.gitopsd.passes.total()
        with suppress(KubeError):  # The object does not exist.
            yield
            self.gitopsd.allow_a_pass(passes)

    def _amend(self, name, **changes):
        if file := self._git.files.get(name):
            self._git.commit(self._git.files | {name: file._replace(**changes)})

    def _reference(self, name):
        kind, namespace = KINDS[name], self.namespace if name in APPS else ""
        version = _VERSIONS.get(kind, "v1")
        return {"apiVersion": version, "kind": kind, "namespace": namespace, "name": name}

    def _owner(self, name):
        file = self._git.files.get(name if name in APPS else "gpu")
        return file.folder if file else SYNCS[0]

    def _new_driver(self):
        return f"580.{next(self._serial)}.07"
