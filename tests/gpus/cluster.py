"""A cluster with the operators' real CRDs and a Sync `prod`, driven through the command line."""

from contextlib import contextmanager

from gitopsd.model.objects import API_VERSION
from tests.support import manifest

_RECORDS = ("leases", "operations", "syncs", "inventories", "drifts", "events", "selfsubject")


def definition(kind, name, namespace="", annotations=None, **spec):
    return manifest(API_VERSION, kind, name, namespace, annotations=annotations, spec=spec)


def changed(result):
    """From the JSON of a plan or an operation."""
    return {(change["action"], change["object"]["name"]) for change in result["changes"]}


def effects(plan):
    return {node["name"]: set(node["effects"]) for node in plan["impact"]["nodes"]}


def errors(result):
    return [finding for finding in result["findings"] if finding["severity"] == "error"]


class GpuCluster:
    def __init__(self, gitopsd, sandbox, namespace, repo):
        self.text, self.sandbox, self.kube = gitopsd, sandbox, sandbox.kube
        self.namespace, self.repo = namespace, repo

    def run(self, *arguments, code=0):
        return self.text(*arguments, "-o", "json", code=code).json

    def commit(self, *documents):
        """They replace the intent. Text is taken as it is."""
        self.repo.commit({"intent.yaml": documents[0] if documents[1:] == () else list(documents)})

    def init(self, *options):
        self.text("init", "prod", "--repo", self.repo.url, *options)

    def start(self, *documents, policy="heal", code=0):
        self.commit(*documents)
        self.init("--policy", policy)
        return self.sync(code=code)

    def push(self, *documents, code=0):
        self.commit(*documents)
        return self.sync(code=code)

    def sync(self, *options, code=0):
        return self.run("sync", *options, code=code)

    def approve(self):
        return self.run("approve", "--yes")

    def plan(self, code=1):
        return self.run("plan", self.repo.path, code=code)

    def drifts(self):
        return self.run("drift", code=None)["drifts"]

    def status(self):
        [status] = self.run("status")["syncs"]
        return status

    def spec(self, kind, name):
        return self.kube.get(kind, name, self.namespace)["spec"]

    def edit(self, kind, name, patch, manager="kubectl-edit"):
        self.kube.patch(kind, name, patch, self.namespace, manager=manager)

    @contextmanager
    def writes(self):
        """What is written meanwhile to anything but gitopsd's own records."""
        found = []
        with self.sandbox.requests() as requests:
            yield found
        found += [r for r in requests if r.writes and not r.resource.startswith(_RECORDS)]

    def assert_settled(self, waits=()):
        with self.writes() as writes:
            again = self.sync()
        assert writes == again["changes"] == self.drifts() == []
        assert again["waits"] == list(waits)
