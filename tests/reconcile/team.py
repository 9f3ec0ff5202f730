"""A team's repository and its Sync `prod`, driven in this process."""

from contextlib import contextmanager

from gitopsd.model.resources import Request
from gitopsd.model.views import Observer
from gitopsd.reconcile.client import Client
from gitopsd.reconcile.controller import Controller
from gitopsd.reconcile.install import init
from tests.support import config_map, eventually


class Listener(Observer):
    def __init__(self):
        self.runs = []

    def ran(self, run):
        self.runs.append(run)

    def notices(self, *kinds):
        return [notice for run in self.runs for notice in run.notices if notice.kind in kinds]


class Team:
    def __init__(self, api, sandbox, namespace, repo, name="prod"):
        self.api, self.sandbox, self.kube = api, sandbox, sandbox.kube
        self.namespace, self.repo, self.name = namespace, repo, name
        self.heard = Listener()
        self.controller = None

    @property
    def client(self):
        """A new one each time, as each command is a new process."""
        return Client(self.api, self.namespace, self.heard)

    @property
    def resource(self):
        return self.client.sync(self.name)

    @property
    def status(self):
        return self.resource.status

    def named(self, name):
        """Another Sync of the same namespace and repository."""
        return Team(self.api, self.sandbox, self.namespace, self.repo, name)

    def configure(self, **spec):
        source = {"url": self.repo.url, **spec.pop("source", {})}
        init(self.api, self.namespace, self.name, {"source": source, **spec}, {})
        if self.controller:
            generation = self.resource.metadata.generation
            self.until(lambda status: status.observed_generation == generation)

    def start(self, *bodies, **spec):
        """The first commit, synced. Each object gets a file of its name."""
        commit = self.commit(*bodies)
        self.configure(**spec)
        assert self.sync().outcome == "succeeded", self.status.findings
        return commit

    def commit(self, *bodies, remove=(), message="Update"):
        files = {f"{body['metadata']['name']}.yaml": body for body in bodies}
        return self.push(files | {f"{name}.yaml": None for name in remove}, message)

    def push(self, files=None, message="Update"):
        """A running controller has taken the commit in when this returns."""
        commit = self.repo.commit(files, message)
        if self.controller:
            self.controller.refresh(self.resource)
            self.until(lambda status: status.fetched and status.fetched.id == commit)
        return commit

    def settings(self, name="settings", **data):
        return config_map(name, self.namespace, **data)

    def live(self, name="settings", kind="ConfigMap"):
        return self.kube.get(kind, name, self.namespace)

    def data(self, name="settings"):
        return (self.live(name) or {}).get("data")

    def edit(self, name="settings", manager="kubectl-edit", **data):
        self.kube.patch("ConfigMap", name, {"data": data}, self.namespace, manager=manager)

    def ask(self, action, **fields):
        client = self.client
        request = Request(action=action, **fields)
        return client.complete(client.submit(self.resource, request), 60).status

    def sync(self):
        return self.ask("sync")

    def approve(self):
        return self.ask("approve", holds=tuple(hold.id for hold in self.status.holds))

    def ack(self, name, duration="1h"):
        target = self.client.find_object(self.resource, name)
        return self.ask("ack", object=target, duration=duration, reason="hotfix")

    def plan(self):
        return self.client.plan(self.repo.path, self.name)

    def drifts(self):
        return list(self.client.drift(self.resource).drifts)

    def episodes(self):
        return self.client.drift_history(self.resource)

    def history(self):
        """Oldest first."""
        return self.client.history(self.resource)[::-1]

    def until(self, condition):
        def probe():
            status = self.status
            assert condition(status), status
            return status

        return eventually(probe, "the status", 30)

    def settle(self):
        """Returns once the controller has made a whole pass that began after this call."""
        self.configure(retention={"maxCount": self.resource.spec.retention.max_count + 1})

    @contextmanager
    def running(self, *observers):
        self.controller = Controller(self.api, self.namespace, [self.heard, *observers])
        passes = len(self.heard.runs)
        self.controller.start()
        try:
            eventually(lambda: len(self.heard.runs) > passes, "the first pass")
            yield self.controller
        finally:
            self.controller.stop()
            self.controller = None

    @contextmanager
    def writes(self):
        """What is written meanwhile to anything but gitopsd's own records."""
        found = []
        with self.sandbox.requests() as requests:
            yield found
        own = ("leases", "operations", "syncs", "inventories", "drifts", "events")
        found += [r for r in requests if r.writes and not r.resource.startswith(own)]
