"""The faults. Each is a context manager that takes a Trial, and ends the fault on exit."""

import base64
import json
import resource
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from random import Random

from tests.faults.proxy import Answered, Dropped, Server
from tests.faults.story import WIDGETS
from tests.support import KubeError, config_map, eventually, manifest

_FINALIZER = "example.com/stuck"


def _spoiling(trial, name, chances, spoil):
    """`chances` gives, for each stage, the probability of raising `spoil(exchange, random)`."""
    random = Random(trial.random.random())

    def meddler(exchange, stage):
        if random.random() < chances.get(stage, 0):
            trial.tally[name] += 1
            raise spoil(exchange, random)

    return trial.proxy.meddling(meddler)


def throttling(trial):
    return _spoiling(trial, "429", {"request": 0.04}, lambda *_: Answered(429, 1))


def server_errors(trial):
    """Also after the server has acted, as when a load balancer times out."""

    def spoil(_, random):
        return Answered(random.choice([500, 502, 503, 504]))

    rate = trial.random.choice([0.05, 0.1, 0.2])
    return _spoiling(trial, "5xx", {"request": rate, "response": rate}, spoil)


def cut_connections(trial):
    rate = trial.random.choice([0.03, 0.07, 0.15])
    chances = dict.fromkeys(("request", "response", "body", "event"), rate)
    return _spoiling(trial, "cut", chances, lambda *_: Dropped())


def silent_connections(trial):
    chances = {"request": 0.01, "response": 0.01, "body": 0.005, "event": 0.25}
    return _spoiling(trial, "silent", chances, lambda exchange, _: exchange.hang())


def expired_watches(trial):
    return _spoiling(trial, "410", {"event": 0.4}, lambda *_: Answered(410))


@contextmanager
def apiserver_restart(trial):
    """The proxy does not wait for /readyz, so the controller also meets a half-started server."""
    trial.also_kills_apiserver = True
    yield
    trial.also_kills_apiserver = False


@contextmanager
def broken_aggregated_api(trial):
    """A group of which the Sync has objects is routed to a Service that does not exist."""
    kube, name = trial.kube, f"v1.{WIDGETS}"
    route = {
        "metadata": {"labels": {"kube-aggregator.kubernetes.io/automanaged": None}},
        "spec": {"service": {"namespace": "default", "name": "missing", "port": 443}},
    }
    kube.patch("APIService", name, route)
    eventually(lambda: not _widgets_are_served(trial), "the group to break")
    trial.tally["aggregated API"] += 1
    trial.unreadable.add("Widget")
    try:
        yield
    finally:
        kube.delete("APIService", name)  # The API server registers the CRD's group again.
        eventually(lambda: kube.get("APIService", name) and _widgets_are_served(trial), "the group")
        trial.unreadable.clear()


def _widgets_are_served(trial):
    with suppress(KubeError):
        return trial.kube.request("GET", f"/apis/{WIDGETS}/v1/widgets")


class _Admission(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        allowed = request["name"] != "probe" and not self.server.refuses(request)
        verdict = {"uid": request["uid"], "allowed": allowed, "status": {"message": "not today"}}
        body = json.dumps(review | {"response": verdict}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def admission_webhook(sandbox, namespace, refuses):
    """Asks `refuses(request)` about each write of a ConfigMap or Deployment in the namespace."""
    kube, kind = sandbox.kube, "ValidatingWebhookConfiguration"

    def in_force():
        try:
            kube.create(config_map("probe", namespace), dry_run=True)
        except KubeError as refusal:
            return "not today" in str(refusal)

    with Server(sandbox, _Admission) as server:
        server.refuses, server.handle_error = refuses, lambda *_: None
        authority = base64.b64encode(sandbox.ca_file.read_bytes()).decode()
        rule = {"apiGroups": ["", "apps"], "apiVersions": ["v1"], "operations": ["*"]}
        webhook = {
            "name": "refuses.example.com",
            "clientConfig": {"url": server.url, "caBundle": authority},
            "rules": [rule | {"resources": ["configmaps", "deployments"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        kube.create(
            manifest("admissionregistration.k8s.io/v1", kind, namespace, webhooks=[webhook])
        )
        try:
            eventually(in_force, "the webhook to be called")
            yield
        finally:
            kube.delete(kind, namespace)


def refusing_webhook(trial):
    """Half of the time it lets dry runs pass, so that a commit stops in the middle."""
    salt, spares_dry_runs = trial.random.random(), trial.random.random() < 0.5

    def refuses(request):
        refused = Random(f"{salt} {request['name']}").random() < 0.5
        refused = refused and not (spares_dry_runs and request.get("dryRun"))
        trial.tally["webhook"] += refused
        return refused

    return admission_webhook(trial.sandbox, trial.namespace, refuses)


@contextmanager
def stuck_finalizers(trial):
    """On everything that this act's commit may drop, or a person may delete."""

    def set_finalizers(finalizers):
        for kind, name in stuck:
            with suppress(KubeError):
                patch = {"metadata": {"finalizers": finalizers}}
                live = trial.kube.patch(kind, name, patch, trial.namespace, manager="operator")
                trial.tally["finalizer"] += (
                    not finalizers and "deletionTimestamp" in live["metadata"]
                )

    stuck = trial.story.ordinary
    set_finalizers([_FINALIZER])
    yield
    set_finalizers(None)


@contextmanager
def damaged_cache(trial):
    """Files are truncated, overwritten or removed, and a dead writer's lock is left."""
    random = trial.random
    folders = list(trial.replica.cache.glob("**/current"))
    files = sorted(path for folder in folders for path in folder.rglob("*") if path.is_file())
    packs = [file for file in files if file.suffix in (".pack", ".idx")]
    for file in random.sample(packs, min(len(packs), 1)) + random.sample(files, len(files) // 4):
        with suppress(FileNotFoundError):  # The controller may be rebuilding it already.
            content = file.read_bytes()
            file.unlink()
            damage = random.choice([content[: len(content) // 2], bytes(len(content)), b"", None])
            if damage is not None:
                file.write_bytes(damage)
            file.with_name(f"{file.name}.lock").touch()
            trial.tally["damaged cache"] += 1
    yield


@contextmanager
def full_cache(trial):
    """The process that fetches may write no file beyond a few bytes, as on a full disk."""

    def fetchers():
        trial.start()
        threads = Path(f"/proc/{trial.replica.pid}/task").glob("*/children")
        with suppress(OSError):  # A thread has ended meanwhile.
            return [int(pid) for children in threads for pid in children.read_text().split()]

    def limit(size):
        for pid in pids:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    pids = eventually(fetchers, "the first fetch")
    limit(trial.random.choice([0, 200]))
    yield
    trial.tally["full cache"] += trial.team.status.source_error is not None
    limit(resource.RLIM_INFINITY)


FAULTS = (
    throttling,
    server_errors,
    cut_connections,
    silent_connections,
    expired_watches,
    apiserver_restart,
    # Before the next, so that it can always reach the objects, also to lift the finalizers.
    stuck_finalizers,
    broken_aggregated_api,
    refusing_webhook,
    damaged_cache,
    full_cache,
)
ROUND = 4
"""This many seeds in a row, from a multiple of it, bring every fault."""


def faults_of(seed):
    deck = Random(seed // ROUND).sample(FAULTS, len(FAULTS))
    return sorted(deck[seed % ROUND :: ROUND], key=FAULTS.index)
