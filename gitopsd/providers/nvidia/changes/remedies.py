"""The commands that pause a driver rollout and recover a node."""

import json
import shlex
from collections.abc import Iterator, Sequence

from gitopsd.model.health import Remedy
from gitopsd.model.objects import (
    DEFAULT_NAMESPACE,
    SYNC_LABEL,
    SYNC_NAMESPACE_LABEL,
    ObjectId,
    labels_of,
)
from gitopsd.model.paths import with_value
from gitopsd.model.record import Json
from gitopsd.providers.context import Context
from gitopsd.providers.nvidia.changes.observation import Observation
from gitopsd.providers.nvidia.names import CLUSTER_POLICY, USUAL_NAMESPACE
from gitopsd.providers.nvidia.site import operator_namespace

_MOST_NODES = 5


def remedies(
    live: Json, seen: Observation, stuck: Sequence[str], context: Context
) -> tuple[Remedy, ...]:
    """In the order to run them."""
    holder = live if seen.prediction.site.release.pools_upgrade_alone else seen.policy
    namespaces = (pair.live.body["metadata"]["namespace"] for pair in seen.pairs)
    namespace = next(namespaces, None) or operator_namespace(context) or USUAL_NAMESPACE
    steps = [
        ("Keep gitopsd from undoing the pause", _protect(holder)),
        ("Pause the operator's rollout", _auto_upgrade(holder, False)),
    ]
    if stuck:
        rollback = _gitopsd(live, "rollback", "--reason", "driver upgrade failed")
        steps.append(
            ("Go back to the driver that worked, or push a fix; that ends the pause", rollback)
        )
        steps += _recoveries(stuck[:_MOST_NODES], namespace)
    steps.append(("End the pause, if it still stands", _auto_upgrade(holder, True)))
    return tuple(Remedy(purpose=purpose, command=shlex.join(words)) for purpose, words in steps)


def _recoveries(nodes: Sequence[str], namespace: str) -> Iterator[tuple[str, list[str]]]:
    for node in nodes:
        pod = ["-l", "app.kubernetes.io/component=nvidia-driver"]
        pod += ["--field-selector", f"spec.nodeName={node}"]
        delete = ["kubectl", "delete", "pod", "-n", namespace, *pod]
        yield f"Replace the broken driver pod on {node}", delete
        yield f"Reopen {node} once its new driver pod is ready", ["kubectl", "uncordon", node]


def _protect(holder: Json) -> list[str]:
    why = ("--reason", "driver rollout paused", "--for", "4h")
    if SYNC_LABEL in labels_of(holder):
        return _gitopsd(holder, "ack", str(ObjectId.of(holder)), *why)
    return _gitopsd(holder, "suspend", *why)


def _gitopsd(body: Json, verb: str, *arguments: str) -> list[str]:
    labels = labels_of(body)
    sync = [labels[SYNC_LABEL]] if SYNC_LABEL in labels else []
    namespace = labels.get(SYNC_NAMESPACE_LABEL, DEFAULT_NAMESPACE)
    elsewhere = ["-n", namespace] if namespace != DEFAULT_NAMESPACE else []
    return ["gitopsd", verb, *sync, *arguments, *elsewhere]


def _auto_upgrade(holder: Json, on: bool) -> list[str]:
    section = ("driver",) if holder["kind"] == CLUSTER_POLICY.kind else ()
    patch = with_value({}, ("spec", *section, "upgradePolicy", "autoUpgrade"), on)
    target = f"{holder['kind'].lower()}.nvidia.com/{holder['metadata']['name']}"
    text = json.dumps(patch, separators=(",", ":"))
    return ["kubectl", "patch", target, "--type", "merge", "-p", text]
