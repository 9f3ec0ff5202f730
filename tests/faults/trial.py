"""One seeded run: a controller behind the proxy follows a Story through faults and kills."""

import signal
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from random import Random

from tests.faults import faults, invariants
from tests.faults.proxy import Dropped, Proxy
from tests.faults.replica import HURRIED, SHORT_PAUSES, Replica
from tests.faults.story import ORDINARY, Story
from tests.support import KubeError, eventually
from tests.support.cluster import clear
from tests.support.git_servers import GitHttpServer

_QUIET = 0.3
_PATIENCE = 120


class Trial:
    def __init__(self, team, folder, seed, chosen=()):
        self.team, self.sandbox, self.kube = team, team.sandbox, team.kube
        self.namespace = team.namespace
        self.random = Random(seed)
        self.faults = chosen
        with_crd = seed % 5 == 1
        self.story = Story(Random(seed), self.namespace, with_crd=with_crd)
        self.tally = Counter()
        self.paths, self.dropped_at = {}, {}
        self.held_since = float("inf")
        self.unreadable = set()
        self.also_kills_apiserver = False
        self._kinds = [*ORDINARY, "PersistentVolumeClaim", "ClusterPolicy"]
        self._kinds += ["Gadget", "CustomResourceDefinition"] if with_crd else []
        self._folder = folder
        self.replica = self.tip = None

    @contextmanager
    def staged(self):
        with Proxy(self.sandbox) as self.proxy, GitHttpServer(self._folder) as git:
            cached = {faults.damaged_cache, faults.full_cache} & set(self.faults)
            url = git.url(self.team.repo) if cached else self.team.repo.url
            self.team.configure(source={"url": url}, interval="1s")
            try:
                yield self
            finally:
                if self.replica:
                    self.replica.kill()
                    print(self.replica.output())
                self._tidy()

    def play(self):
        """A restart could hide a controller that is stuck, so the last act has no kill."""
        first, second, last = self._cast()
        with self._under(first):
            self.story.begin()
            self._strike(requests=60, writes=18, kill=True)
        self.settle()
        with self._under(second):
            self.disrupt()
            self.story.advance()
            self._strike(requests=35, writes=12, kill=True)
        with self._under(last):
            self.story.advance()
            self._strike(requests=60, writes=8, kill=False)
            self._edit_by_hand()
            self._await_progress()
        self.settle()

    def disrupt(self):
        self.story.disrupt()
        self.held_since = time.monotonic()

    def push(self):
        files = {f"{kind}-{name}.yaml": body for (kind, name), body in self.story.files.items()}
        gone = {path.name: None for path in self.team.repo.path.glob("*.yaml")}
        for key, body in self.story.expected.items():
            self.paths.setdefault(key, _path(body))
        for key in self.paths.keys() - self.story.files.keys():
            self.dropped_at.setdefault(key, time.monotonic())
        self.tip = self.team.repo.commit(gone | files)

    def start(self):
        """As a kubelet would: a controller exits with 2 if its very first request fails."""
        if self.replica is None or self.replica.exit_status in (-signal.SIGKILL, 2):
            folder = self._folder / "controller"
            overrides = HURRIED if faults.silent_connections in self.faults else SHORT_PAUSES
            self.replica = Replica(self.proxy.kubeconfig, self.namespace, folder, overrides)

    def settle(self):
        """With the faults over, the controller must get there unaided, and say so."""

        def settled():
            time.sleep(0.1)
            status = self.team.status
            held = {(c.object.kind, c.object.name) for h in status.holds for c in h.changes}
            assert (status.revision, held) == (self.tip, self.story.held), status
            assert status.condition("Ready").reason == ("Held" if held else "Synced"), status
            assert not (status.waits or status.drifted), status
            assert not invariants.differs_from_git(self) + invariants.orphaned(self)
            return True

        def over():
            self.start()
            return invariants.applied_though_held(self) or settled()

        eventually(over, "the controller to converge", _PATIENCE)

    def owned(self):
        owned, selector = {}, f"gitopsd.io/sync={self.team.name}"
        for kind in set(self._kinds) - self.unreadable:
            try:
                bodies = self.kube.list(kind, self.namespace, selector=selector)
            except KubeError as error:
                if (kind, error.status) != ("Gadget", 404):  # Its CRD comes from Git.
                    raise
            else:
                owned |= {(kind, body["metadata"]["name"]): body for body in bodies}
        return owned

    def _cast(self):
        """Every fault but the restart plays in the last act, and in each other by a coin's toss."""
        acts = [], [], []
        for fault in self.faults:
            plays = [self.random.random() < 0.5, self.random.random() < 0.5, True]
            if fault is faults.apiserver_restart:
                plays = self.random.choice([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 1]])
            elif fault is faults.full_cache:  # Its limit would end with the killed process.
                plays[:2] = False, False
            elif fault in (faults.damaged_cache, faults.stuck_finalizers):  # Nothing exists yet.
                plays[0] = False
            for act, playing in zip(acts, plays, strict=True):
                act += [fault] if playing else []
        return acts

    @contextmanager
    def _under(self, act):
        with ExitStack() as stack:
            for fault in act:
                stack.enter_context(fault(self))
            yield

    def _strike(self, requests, writes, kill):
        """Pushes, and kills at the n-th request or write, before or after the server has acted."""
        only_writes = self.random.random() < 0.7
        countdown = iter(range(self.random.randrange(writes if only_writes else requests), -1, -1))
        when = self.random.choice(["request", "response"])
        restart, self.also_kills_apiserver = self.also_kills_apiserver, False
        struck, dead = threading.Event(), threading.Event()

        def meddler(exchange, stage):
            counts = not exchange.is_upkeep and (exchange.writes or not only_writes)
            if stage == when and counts and next(countdown, None) == 0:
                struck.set()
                if restart or kill:  # The request waits until the process is dead.
                    dead.wait()
                    raise Dropped

        self.push()
        with self.proxy.meddling(meddler):
            self.start()
            self._poke()
            self._await_progress(struck)
        if kill:
            self.replica.kill()
            self.tally["SIGKILL " + ("in a sync" if struck.is_set() else "between attempts")] += 1
        if restart:
            self.sandbox.apiserver.kill()
            self.tally["API server restart"] += 1
        dead.set()
        if restart:
            self.sandbox.start_apiserver()
            self._touch_crd()
        if kill:
            self._bury()

    def _touch_crd(self):
        """A server killed while it established a CRD goes on only at the CRD's next update."""
        if "Gadget" in self._kinds:
            patch = {"metadata": {"annotations": {"example.com/restart": self.tip}}}
            with suppress(KubeError):  # It is not there yet.
                self.kube.patch("CustomResourceDefinition", _GADGET_CRD, patch)

    def _poke(self):
        """As the replica does that gets a push webhook, to save waiting for the next poll."""
        patch = {"metadata": {"annotations": {"gitopsd.io/refresh": self.tip}}}
        self.kube.patch("Sync", self.team.name, patch, self.namespace)

    def _await_progress(self, struck=None):
        """Until the strike, or until the controller has reported on the tip and paused."""
        struck, began = struck or threading.Event(), time.monotonic()
        while not struck.wait(0.2):
            self.start()
            waited, work = time.monotonic() - began, self.proxy.work()
            assert waited < _PATIENCE, "the controller does not react to the commit"
            if waited > 1 or (work and time.monotonic() - work[-1].time > _QUIET):
                status = self.team.status
                if status.source_error or (status.fetched and status.fetched.id == self.tip):
                    return

    def _bury(self):
        """In place of 15 s of waiting: requests under way end, and the dead one's Leases go."""
        eventually(lambda: not self.proxy.unanswered, "the last requests to be answered")
        _clear_in(self.kube, "Lease", self.namespace)
        assert invariants.unlisted(self) == []

    def _edit_by_hand(self):
        edited, deleted = self.random.sample([k for k in self.story.ordinary if k[0] in _EDITS], 2)
        with suppress(KubeError):  # It is not there yet, or the webhook refuses.
            self.kube.patch(*edited, _EDITS[edited[0]], self.namespace, manager="kubectl-edit")
        with suppress(KubeError):
            self.kube.delete(*deleted, self.namespace)

    def _tidy(self):
        """The next run's controller would list what is left."""
        for kind in (*ORDINARY, "ClusterPolicy"):
            _clear_in(self.kube, kind, self.namespace)
        clear(self.kube, "PersistentVolumeClaim")
        with suppress(KubeError):
            self.kube.delete("CustomResourceDefinition", _GADGET_CRD)
        eventually(lambda: not self.kube.get("CustomResourceDefinition", _GADGET_CRD))


_GADGET_CRD = "gadgets.gadgets.example.com"
_EDITS = {
    "ConfigMap": {"data": {"always": "edited", "added": "by hand"}},
    "Secret": {"data": {"always": None}},
    "Deployment": {"spec": {"replicas": 7}},
}


def _clear_in(kube, kind, namespace):
    kube.request("DELETE", kube.path(kind, namespace=namespace))


def _path(body):
    metadata, version = body["metadata"], body["apiVersion"]
    plural = f"{body['kind'].lower()}s".replace("ys", "ies")
    scope = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
    return f"/{'apis' if '/' in version else 'api'}/{version}{scope}/{plural}/{metadata['name']}"
