"""Prometheus metrics. A replica reports the Syncs whose Leases it holds, so each counts once."""

from collections.abc import Callable, Iterator
from typing import get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily

from gitopsd import __version__
from gitopsd.model.findings import errors
from gitopsd.model.health import HealthState
from gitopsd.model.resources import Sync, SyncStatus
from gitopsd.model.rollout.state import Phase
from gitopsd.model.views import Observer, Run
from gitopsd.report.rollout import counts

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BUCKETS = (0.05, 0.25, 1, 5, 15, 60, 300)


def _stuck_nodes(status: SyncStatus) -> int:
    nodes = (node for health in status.unhealthy for node in health.nodes)
    return len({node.name for node in nodes if node.state == "stuck"})


_STATUS_GAUGES: dict[str, tuple[str, Callable[[SyncStatus], float]]] = {
    "ready": ("1 while the Ready condition is true.", lambda s: s.ready),
    "failed": ("1 while the last pass left an error.", lambda s: bool(errors(s.findings))),
    "source_up": ("0 while Git cannot be fetched.", lambda s: s.source_error is None),
    "suspended": ("1 while suspended.", lambda s: s.suspension is not None),
    "pinned": ("1 while a rollback pins it to a commit.", lambda s: s.pin is not None),
    "objects": ("Objects that it owns.", lambda s: s.objects),
    "drifted_objects": ("Objects with open drift.", lambda s: s.drifted),
    "holds": ("Groups of changes that wait for approval.", lambda s: len(s.holds)),
    "waits": ("Writes that wait for a CRD or an operator.", lambda s: len(s.waits)),
    "pending_changes": ("Changes left unapplied by a policy or a pause.", lambda s: s.pending),
    "stuck_nodes": ("Nodes on which a driver rollout is stuck.", _stuck_nodes),
}


class Metrics(Observer):
    def __init__(self, count_syncs: Callable[[], int]) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._served: dict[str, Sync] = {}
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self._gauge("build_info", "The running release.", "version").labels(__version__).set(1)
        self._gauge("syncs", "Syncs in the namespace, served or not.").set_function(count_syncs)
        self._runs = self._counter("runs", "Passes over a Sync.", "sync", "result")
        self._run_time = self._histogram("run_duration_seconds", "How long a pass took.")
        self._writes = self._counter("writes", "Objects written or deleted.", "sync")
        self._fetches = self._counter("fetches", "Times that Git was asked.", "sync", "result")
        self._fetch_time = self._histogram("fetch_duration_seconds", "How long Git took.")
        self._fetched_at = self._gauge(
            "last_fetch_timestamp_seconds", "When Git last answered.", "sync"
        )
        self._notifications = self._counter("notifications", "Notifications by fate.", "result")
        self._webhooks = self._counter("webhooks", "Webhook deliveries by fate.", "result")
        # increase() misses the first event of a series that did not start at zero.
        for result in ("sent", "failed", "dropped"):
            self._notifications.labels(result)
        for result in ("accepted", "ignored", "refused"):
            self._webhooks.labels(result)

    def ran(self, run: Run) -> None:
        name = run.sync.name
        self._served[name] = run.sync
        self._runs.labels(name, "succeeded").inc(not run.failed)
        self._runs.labels(name, "failed").inc(run.failed)
        self._run_time.labels(name).observe(run.seconds)
        self._writes.labels(name).inc(run.writes)

    def fetched(self, sync: Sync, seconds: float, ok: bool) -> None:
        self._fetches.labels(sync.name, "succeeded").inc(ok)
        self._fetches.labels(sync.name, "failed").inc(not ok)
        self._fetch_time.labels(sync.name).observe(seconds)
        if ok:
            self._fetched_at.labels(sync.name).set_to_current_time()

    def released(self, sync: Sync) -> None:
        self._served.pop(sync.name, None)
        for metric in (
            self._runs,
            self._run_time,
            self._writes,
            self._fetches,
            self._fetch_time,
            self._fetched_at,
        ):
            metric.remove_by_labels({"sync": sync.name})

    def notified(self, result: str) -> None:
        self._notifications.labels(result).inc()

    def webhook(self, result: str) -> None:
        self._webhooks.labels(result).inc()

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Read from the last status at each scrape, so no series outlives its state."""
        syncs = list(self._served.values())
        for name, (help, read) in _STATUS_GAUGES.items():
            gauge = _family(name, help)
            for sync in syncs:
                gauge.add_metric([sync.name], read(sync.status))
            yield gauge
        health = _family("health", "1 for the state that its objects are in.", "state")
        info = _family("info", "The commit last applied, and the policy.", "revision", "policy")
        for sync in syncs:
            info.add_metric([sync.name, sync.status.revision, sync.spec.policy], 1)
            for state in get_args(HealthState):
                health.add_metric([sync.name, state], sync.status.health == state)
        yield from (health, info)
        yield from _rollouts(syncs)

    def _gauge(self, name: str, help: str, *labels: str) -> Gauge:
        return Gauge(f"gitopsd_{name}", help, labels, registry=self._registry)

    def _counter(self, name: str, help: str, *labels: str) -> Counter:
        return Counter(f"gitopsd_{name}", help, labels, registry=self._registry)

    def _histogram(self, name: str, help: str) -> Histogram:
        return Histogram(
            f"gitopsd_{name}", help, ["sync"], buckets=_BUCKETS, registry=self._registry
        )


def _rollouts(syncs: list[Sync]) -> Iterator[GaugeMetricFamily]:
    phases = _family("rollout_phase", "1 for the phase of its latest driver rollout.", "phase")
    nodes = _family("rollout_nodes", "The nodes of that rollout, by state.", "state")
    for sync in syncs:
        rollout = sync.status.rollout
        for phase in get_args(Phase):
            phases.add_metric([sync.name, phase], rollout is not None and rollout.phase == phase)
        for state, count in counts(rollout).items():
            nodes.add_metric([sync.name, state], count)
    yield from (phases, nodes)


def _family(name: str, help: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"gitopsd_sync_{name}", help, labels=["sync", *labels])
