"""The health of any object, by the conventions of kstatus."""

from collections.abc import Callable
from typing import Any

from gitopsd.model.fields.paths import dig
from gitopsd.model.health import HEALTHY, Health
from gitopsd.model.objects import CRD, DAEMON_SET, DEPLOYMENT, POD, Kind
from gitopsd.model.record import Json

_LONGEST_MESSAGE = 300
_NOT_OBSERVED = "its controller has not seen the latest change yet"
_NO_DEADLINE = 2**31 - 1


def health_of(live: Json) -> Health:
    """A custom resource that has no status yet counts as healthy."""
    metadata = live["metadata"]
    if metadata.get("deletionTimestamp"):
        finalizers = ", ".join(metadata.get("finalizers") or ())
        return _progressing("being deleted" + (f"; waits for {finalizers}" if finalizers else ""))
    observed = dig(live, "status", "observedGeneration")
    # Some controllers put a string there, which says nothing of the generation.
    if isinstance(observed, int) and observed != metadata.get("generation", observed):
        return _progressing(_NOT_OBSERVED)
    if reconciling := _condition(live, "Reconciling", "True"):
        return _progressing(_explained(reconciling))
    if stalled := _condition(live, "Stalled", "True"):
        return _failed(_explained(stalled))
    kind = Kind(live["apiVersion"].rpartition("/")[0], live["kind"])
    return _RULES.get(kind, _by_ready_condition)(live)


def _by_ready_condition(live: Json) -> Health:
    unready = _condition(live, "Ready", "False") or _condition(live, "Ready", "Unknown")
    return _progressing(_explained(unready)) if unready else HEALTHY


def _deployment(live: Json) -> Health:
    progress = _condition(live, "Progressing") or {}
    if progress.get("reason") == "ProgressDeadlineExceeded":
        return _failed(_explained(progress))
    wanted = dig(live, "spec", "replicas", default=1)
    counters = {"updatedReplicas": "updated", "readyReplicas": "ready"}
    if short := _shortfall(live, wanted, **counters, availableReplicas="available"):
        return short
    has_deadline = (
        dig(live, "spec", "progressDeadlineSeconds", default=_NO_DEADLINE) != _NO_DEADLINE
    )
    rolled_out = (progress.get("status"), progress.get("reason")) == (
        "True",
        "NewReplicaSetAvailable",
    )
    if has_deadline and not rolled_out:
        return _progressing("the new ReplicaSet is not available yet")
    if not _condition(live, "Available", "True"):
        return _progressing("not available yet")
    return _surplus(live, wanted) or HEALTHY


def _daemon_set(live: Json) -> Health:
    if dig(live, "status", "observedGeneration") is None:
        return _progressing(_NOT_OBSERVED)
    short = _shortfall(
        live,
        _count(live, "desiredNumberScheduled"),
        currentNumberScheduled="scheduled",
        updatedNumberScheduled="updated",
        numberReady="ready",
        numberAvailable="available",
    )
    return short or HEALTHY


def _stateful_set(live: Json) -> Health:
    strategy = dig(live, "spec", "updateStrategy", default={})
    if strategy.get("type") == "OnDelete":
        return HEALTHY
    wanted = dig(live, "spec", "replicas", default=1)
    if unsettled := _shortfall(live, wanted, readyReplicas="ready") or _surplus(live, wanted):
        return unsettled
    partition = dig(strategy, "rollingUpdate", "partition")
    if partition is not None:
        return _shortfall(live, wanted - partition, updatedReplicas="updated") or HEALTHY
    if dig(live, "status", "currentRevision") != dig(live, "status", "updateRevision"):
        return _progressing(f"{_count(live, 'updatedReplicas')} of {wanted} pods updated")
    return _shortfall(live, wanted, currentReplicas="current") or HEALTHY


def _replica_set(live: Json) -> Health:
    if failure := _condition(live, "ReplicaFailure", "True"):
        return _progressing(_explained(failure))
    wanted = dig(live, "spec", "replicas", default=1)
    counters = {"fullyLabeledReplicas": "labelled", "readyReplicas": "ready"}
    short = _shortfall(live, wanted, **counters, availableReplicas="available")
    return short or _surplus(live, wanted) or HEALTHY


def _pod(live: Json) -> Health:
    phase = dig(live, "status", "phase", default="Pending")
    if phase == "Succeeded" or _condition(live, "Ready", "True"):
        return HEALTHY
    # kstatus calls a failed pod current, since it is done. Nobody on call would agree.
    if phase == "Failed":
        return _failed(dig(live, "status", "message", default="the pod failed"))
    for container in dig(live, "status", "containerStatuses", default=()):
        if dig(container, "state", "waiting", "reason") == "CrashLoopBackOff":
            return _failed(f"container {container['name']} keeps crashing")
    if unscheduled := _condition(live, "PodScheduled", "False"):
        return _progressing(_explained(unscheduled))
    return _progressing(f"{phase}, not ready")


def _job(live: Json) -> Health:
    if failure := _condition(live, "Failed", "True"):
        return _failed(_explained(failure))
    begun = dig(live, "status", "startTime") or _condition(live, "Complete", "True")
    return HEALTHY if begun or dig(live, "spec", "suspend") else _progressing("not started yet")


def _volume_claim(live: Json) -> Health:
    phase = dig(live, "status", "phase", default="Pending")
    return HEALTHY if phase == "Bound" else _progressing(f"{phase}, not bound to a volume")


def _service(live: Json) -> Health:
    waits = dig(live, "spec", "type") == "LoadBalancer" and not dig(live, "spec", "clusterIP")
    return _progressing("has no cluster IP yet") if waits else HEALTHY


def _crd(live: Json) -> Health:
    if conflict := _condition(live, "NamesAccepted", "False"):
        return _failed(_explained(conflict))
    established = _condition(live, "Established") or {}
    if established.get("status") == "False" and established.get("reason") != "Installing":
        return _failed(_explained(established))
    return HEALTHY if established.get("status") == "True" else _progressing("not established yet")


def _shortfall(live: Json, wanted: int, **counters: str) -> Health | None:
    for counter, state in counters.items():
        if _count(live, counter) < wanted:
            return _progressing(f"{_count(live, counter)} of {wanted} pods {state}")
    return None


def _surplus(live: Json, wanted: int) -> Health | None:
    running = _count(live, "replicas")
    return _progressing(f"{running} pods where {wanted} are wanted") if running > wanted else None


def _count(live: Json, counter: str) -> int:
    return int(dig(live, "status", counter, default=0))


def _condition(live: Json, type: str, status: str | None = None) -> Json | None:
    conditions: Any = dig(live, "status", "conditions")
    for condition in conditions if isinstance(conditions, list) else ():
        if dig(condition, "type") == type and status in (None, condition.get("status")):
            return dict(condition)
    return None


def _explained(condition: Json) -> str:
    bare = f"{condition['type']} is {condition.get('status')}"
    return str(condition.get("message") or condition.get("reason") or bare)


def _progressing(message: str) -> Health:
    return Health(state="progressing", message=message[:_LONGEST_MESSAGE])


def _failed(message: str) -> Health:
    return Health(state="failed", message=message[:_LONGEST_MESSAGE])


_RULES: dict[Kind, Callable[[Json], Health]] = {
    DEPLOYMENT: _deployment,
    DAEMON_SET: _daemon_set,
    Kind("apps", "StatefulSet"): _stateful_set,
    Kind("apps", "ReplicaSet"): _replica_set,
    POD: _pod,
    Kind("batch", "Job"): _job,
    Kind("", "PersistentVolumeClaim"): _volume_claim,
    Kind("", "Service"): _service,
    CRD: _crd,
}
