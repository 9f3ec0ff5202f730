"""The commands that pause a driver rollout and recover a node."""

import json
import shlex
from collections.abc import Iterator, Sequence

from gitopsd.model.fields.paths import dig, with_value
from gitopsd.model.health import Remedy
from gitopsd.model.objects import (
    DEFAULT_NAMESPACE,
    SYNC_LABEL,
    SYNC_NAMESPACE_LABEL,
    ObjectId,
    labels_of,
)
from gitopsd.model.record import Json
from gitopsd.providers.context import Context
from gitopsd.providers.nvidia.changes.observation import Observation
from gitopsd.providers.nvidia.changes.stuck import Stuck
from gitopsd.providers.nvidia.names import CLUSTER_POLICY, UPGRADE_STATE, USUAL_NAMESPACE
from gitopsd.providers.nvidia.site import operator_namespace

_MOST_NODES = 5

Step = tuple[str, list[str]]


def remedies(
    live: Json, seen: Observation, stuck: Sequence[Stuck], context: Context
) -> tuple[Remedy, ...]:
    """In the order to run them."""
    holder = live if seen.prediction.site.release.pools_upgrade_alone else seen.policy
    namespaces = (pair.live.body["metadata"]["namespace"] for pair in seen.pairs)
    namespace = next(namespaces, None) or operator_namespace(context) or USUAL_NAMESPACE
    steps = [step for each in stuck[:_MOST_NODES] for step in _recovery(each, namespace)]
    if any(each.trouble in ("cannot-pull", "broken-driver") for each in stuck):
        rollback = _gitopsd(live, "rollback", "--reason", "driver upgrade failed")
        purpose = "Go back to the driver that worked, or push a fix; that ends the pause"
        steps.insert(0, (purpose, rollback))
    if not stuck or any(each.trouble != "stranded" for each in stuck):
        # Unlike `autoUpgrade: false`, a limit of 0 keeps each node's state.
        limit = dig(holder, *_limit_path(holder), default="25%")
        steps = [
            ("Keep gitopsd from undoing the pause", _protect(holder)),
            ("Pause the operator's rollout; nodes under way finish", _limit(holder, 0)),
            *steps,
            (
                "End the pause, if it still stands",
                _limit(holder, 1 if limit in (0, "0%") else limit),
            ),
            ("Let gitopsd look after it again", _unprotect(holder)),
        ]
    return tuple(Remedy(purpose=purpose, command=shlex.join(words)) for purpose, words in steps)


def _recovery(stuck: Stuck, namespace: str) -> Iterator[Step]:
    node = stuck.node
    if stuck.trouble == "blocked":
        for pod in stuck.blockers[:_MOST_NODES]:
            delete = ["kubectl", "delete", "pod", "-n", pod.namespace, pod.name]
            if pod.owner_kind == "DaemonSet":
                edit = ["kubectl", "edit", "daemonset", "-n", pod.namespace, pod.owner_name]
                yield f"Take the DaemonSet of {pod} off {node}", edit
            else:
                yield f"Stop {pod}, which loses its work, or wait for its end", delete
        retry = [
            "kubectl",
            "label",
            "node",
            node,
            f"{UPGRADE_STATE}=upgrade-required",
            "--overwrite",
        ]
        yield f"Have the operator try {node} again", retry
    if stuck.trouble == "broken-driver":
        selection = ["-l", "app.kubernetes.io/component=nvidia-driver"]
        selection += ["--field-selector", f"spec.nodeName={node}"]
        delete = ["kubectl", "delete", "pod", "-n", namespace, *selection]
        yield f"Replace the broken driver pod on {node}", delete
    if stuck.trouble in ("broken-driver", "stranded"):
        yield f"Reopen {node} once its driver pod is ready", ["kubectl", "uncordon", node]


def _protect(holder: Json) -> list[str]:
    why = ("--reason", "driver rollout paused", "--for", "4h")
    if SYNC_LABEL in labels_of(holder):
        return _gitopsd(holder, "ack", str(ObjectId.of(holder)), *why)
    return _gitopsd(holder, "suspend", *why)


def _unprotect(holder: Json) -> list[str]:
    if SYNC_LABEL in labels_of(holder):
        return _gitopsd(holder, "ack", str(ObjectId.of(holder)), "--end")
    return _gitopsd(holder, "resume")


def _gitopsd(body: Json, verb: str, *arguments: str) -> list[str]:
    labels = labels_of(body)
    sync = [labels[SYNC_LABEL]] if SYNC_LABEL in labels else []
    namespace = labels.get(SYNC_NAMESPACE_LABEL, DEFAULT_NAMESPACE)
    elsewhere = ["-n", namespace] if namespace != DEFAULT_NAMESPACE else []
    return ["gitopsd", verb, *sync, *arguments, *elsewhere]


def _limit_path(holder: Json) -> tuple[str, ...]:
    section = ("driver",) if holder["kind"] == CLUSTER_POLICY.kind else ()
    return "spec", *section, "upgradePolicy", "maxUnavailable"


def _limit(holder: Json, limit: int | str) -> list[str]:
    patch = with_value({}, _limit_path(holder), limit)
    target = f"{holder['kind'].lower()}.nvidia.com/{holder['metadata']['name']}"
    text = json.dumps(patch, separators=(",", ":"))
    return ["kubectl", "patch", target, "--type", "merge", "-p", text]
