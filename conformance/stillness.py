"""Tells when nothing more will happen, from the controllers' own queues."""

import re
import time
from collections import Counter
from pathlib import Path

import urllib3

from conformance.bell import Bell, is_bell
from conformance.pods import UPGRADE_STATE, label
from gitopsd.model.fields.paths import dig
from gitopsd.model.record import Json
from gitopsd.sandbox.kubelet import Kubelet
from gitopsd.sandbox.watcher import Watcher

_SAMPLE = re.compile(r'^(\w+)\{(?:controller|name)="([^"]+)"[^}]*\} (\S+)$', re.MULTILINE)
_PAUSE = 0.15
# The operator evicts outside its queues, and the scheduler tries again after a second.
_PATIENCE = 3
_EVICTING = ("pod-deletion-required", "drain-required")


class Stillness:
    def __init__(
        self, watcher: Watcher, kubelet: Kubelet, bell: Bell, urls: tuple[str, str], ca: Path
    ) -> None:
        """`urls` serve the metrics of the operator and the controller manager."""
        self._watcher, self._kubelet, self._bell = watcher, kubelet, bell
        self._operator, self._manager = urls
        self._pool = urllib3.PoolManager(ca_certs=str(ca), retries=False, timeout=60)
        self.changes = 0
        watcher.listen(self._notice)

    def wait(self, timeout: float) -> None:
        """Until each controller has finished, or has tried again, and nothing changed meanwhile."""
        deadline = time.monotonic() + timeout
        while not self._stays_still(deadline):
            pass

    def _notice(self, kind: str, before: Json | None, after: Json | None) -> None:
        self.changes += not is_bell(after or before or {})

    def _stays_still(self, deadline: float) -> bool:
        changes, start = self.changes, time.monotonic()

        def undisturbed() -> bool:
            if time.monotonic() > deadline:
                raise TimeoutError("the cluster does not come to rest")
            time.sleep(_PAUSE)
            return self.changes == changes and self._kubelet.idle

        if not undisturbed():
            return False
        first = self._metrics(self._operator)
        self._bell.ring()
        while undisturbed():
            if self._operator_rests(first) and self._manager_rests():
                patience = _PATIENCE if self._may_go_on() else 0
                if time.monotonic() - start >= patience:
                    return undisturbed()
        return False

    def _operator_rests(self, first: Counter[tuple[str, str]]) -> bool:
        """One that is never done, as with a broken spec, counts after two passes for nothing."""
        now = self._metrics(self._operator)
        for name in {name for metric, name in now if metric == "controller_runtime_active_workers"}:
            key = "controller_runtime_reconcile_total", name
            passes = now[key] - first[key]
            busy = now["controller_runtime_active_workers", name] + now["workqueue_depth", name]
            if passes < 3 and busy:
                return False
        return True

    def _manager_rests(self) -> bool:
        now = self._metrics(self._manager)
        return all(
            added == now["workqueue_work_duration_seconds_count", name]
            for (metric, name), added in now.items()
            if metric == "workqueue_adds_total" and name != "DynamicServingCertificateController"
        )

    def _may_go_on(self) -> bool:
        evicting = (label(node, UPGRADE_STATE) in _EVICTING for node in self._watcher.all("Node"))
        pods = self._watcher.all("Pod")
        return any(evicting) or any(not dig(pod, "spec", "nodeName") for pod in pods)

    def _metrics(self, url: str) -> Counter[tuple[str, str]]:
        totals: Counter[tuple[str, str]] = Counter()
        for metric, name, value in _SAMPLE.findall(self._pool.request("GET", url).data.decode()):
            if metric.endswith(("_total", "_count", "_depth", "_workers")):
                totals[metric, name] += int(float(value))
        return totals
