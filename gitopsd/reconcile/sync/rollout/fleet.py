"""The nodes of a rollout: reading them, and the only writes that are made to them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import assert_never

from gitopsd.cluster.api import Api
from gitopsd.cluster.errors import ApiError
from gitopsd.cluster.parallel import in_parallel
from gitopsd.cluster.table import Reader
from gitopsd.model.fields.paths import dig
from gitopsd.model.findings import failure
from gitopsd.model.fleet import Pod
from gitopsd.model.live import Query, Unreadable
from gitopsd.model.objects import NODE, POD, ObjectId, labels_of
from gitopsd.model.record import Json
from gitopsd.model.rollout.drivers import Driver
from gitopsd.model.rollout.state import CHECK_LABEL, Rollout
from gitopsd.planning.rollout.actions import (
    Action,
    EditNode,
    Evict,
    RemoveCheck,
    ReplaceDriverPod,
    RunCheck,
)
from gitopsd.planning.rollout.checks import as_check, check_job
from gitopsd.planning.rollout.world import Check
from gitopsd.providers.context import PODS, Context
from gitopsd.providers.registry import PROVIDERS
from gitopsd.reconcile.compare.provider_cache import ProviderCache
from gitopsd.reconcile.compare.rollout_rights import FORBIDDEN, HINT, JOB

_EVICTION_DEADLINE = 2.0


class Fleet:
    """One Sync's view of the GPU nodes, for one turn. A change of what it read wakes the Sync."""

    def __init__(self, api: Api, reader: Reader, providers: ProviderCache, sync_uid: str) -> None:
        self._api, self._reader, self._sync_uid = api, reader, sync_uid
        self._providers = providers
        self._removed: set[ObjectId] = set()
        self._context = Context()
        """What the last step was decided on."""

    def read(self) -> tuple[dict[str, Driver], tuple[Check, ...]]:
        context = self._context = Context(live=self._providers.context.live)
        checks = Query(JOB, as_check, labels=f"{CHECK_LABEL}={self._sync_uid}")
        try:
            found = [driver for provider in PROVIDERS for driver in provider.drivers(context)]
            jobs = tuple(check for check in context.select(checks) if check.id not in self._removed)
        except Unreadable as error:
            raise failure(FORBIDDEN, str(error), HINT) from None
        found.sort(key=lambda driver: (driver.node.name, bool(driver.scope)))
        return {driver.node.name: driver for driver in found}, jobs

    def carry_out(self, actions: Sequence[Action], rollout: Rollout) -> dict[str, str]:
        """Returns what the API server refused, by node. The next step asks for it again."""
        refusals = {}

        def attempt(action: Action) -> None:
            try:
                self._write(action, rollout)
            except ApiError as error:
                if error.status != 409 and not error.absent:
                    node = "" if isinstance(action, RemoveCheck) else action.driver.node.name
                    pod = f"{action.pod} cannot be evicted: " if isinstance(action, Evict) else ""
                    refusals[node] = pod + error.message

        in_parallel(attempt, actions)
        return refusals

    def _write(self, action: Action, rollout: Rollout) -> None:
        match action:
            case EditNode():
                self._edit(action)
            case Evict():
                self._evict(action.pod)
            case ReplaceDriverPod():
                if self._is_idle(action.driver):
                    self._api.delete(action.pod)
            case RunCheck():
                spec = rollout.settings["check"]
                job = check_job(spec, action.driver, self._sync_uid, rollout.attempt)
                self._reader.note(self._api.create(job))
            case RemoveCheck():
                self._api.delete(action.job)
                self._removed.add(action.job)
            case _:
                assert_never(action)

    def _edit(self, action: EditNode) -> None:
        node, edit = action.driver.node, action.edit
        if action.starts and not self._is_idle(action.driver):
            return
        live = self._api.get(ObjectId(*NODE, "", node.name))
        if live is None:
            return
        cordoned = dig(live, "spec", "unschedulable", default=False)
        if (labels_of(live), cordoned) == (node.labels, node.cordoned):
            metadata = {
                "resourceVersion": live["metadata"]["resourceVersion"],
                "labels": dict(edit.labels),
                "annotations": dict(edit.annotations),
            }
            patch: Json = {"metadata": metadata}
            if action.cordon is not None:
                patch["spec"] = {"unschedulable": action.cordon or None}
            live = self._api.merge(live, patch)
        self._reader.note(live)

    def _evict(self, pod: Pod) -> None:
        """A StatefulSet's pod may be back under its name, on another node."""
        live = self._api.get(ObjectId(*POD, pod.namespace, pod.name))
        if live and live["spec"].get("nodeName") == pod.node:
            # A budget's refusal asks for a retry, which the next step is.
            replace(self._api, deadline=_EVICTION_DEADLINE).evict(live)

    def _is_idle(self, driver: Driver) -> bool:
        """Asks the server itself, since a watch can lag behind a pod that was just bound."""
        pods = self._api.select(replace(PODS, fields=f"spec.nodeName={driver.node.name}"))
        # Which devices are GPUs is the provider's to say; it has judged the pods that it saw.
        judged = {str(pod) for pod in self._context.pods_on([driver.node])}
        return {str(pod) for pod in pods} <= judged
