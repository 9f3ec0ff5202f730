"""Commands for whoever is on call during a driver rollout."""

import json
import shlex
from collections.abc import Iterator, Sequence

from gitopsd.model.health import NodeProgress, Remedy
from gitopsd.model.objects import DEFAULT_NAMESPACE, SYNC_LABEL, SYNC_NAMESPACE_LABEL, labels_of
from gitopsd.providers.amd.config import DeviceConfig
from gitopsd.providers.amd.releases import RETRY_LABEL


def remedies(config: DeviceConfig, nodes: Sequence[NodeProgress]) -> tuple[Remedy, ...]:
    if all(node.state == "done" for node in nodes):
        return ()
    if config.has_upgrade_policy or any(node.state == "stuck" for node in nodes):
        return tuple(_steer(config, [node.name for node in nodes if node.state == "stuck"]))
    waiting = [node.name for node in nodes if node.state == "waiting"]
    return tuple(_upgrade_by_hand(config, waiting[0])) if waiting else ()


def _remedy(purpose: str, *words: str) -> Remedy:
    return Remedy(purpose=purpose, command=shlex.join(words))


def _steer(config: DeviceConfig, stuck: Sequence[str]) -> Iterator[Remedy]:
    why = ("--reason", "pausing the driver rollout", "--for", "4h")
    yield _ack(config, "Keep gitopsd from undoing the pause", *why)
    # Unlike `enable: false`, a limit of 0 lets the nodes under way finish and lose their taint.
    if not config.upgrades_stall:
        yield _limit(config, "Pause the rollout; nodes under way finish", 0)
    if stuck:
        purpose = "Have the stuck node retried once its fault is fixed; a new version does that too"
        yield _remedy(purpose, "kubectl", "label", "node", *stuck, RETRY_LABEL, "--overwrite")
    limit = 1 if config.upgrades_stall else config.max_unavailable
    yield _limit(config, "Resume the rollout, retries included", limit)
    yield _ack(config, "Let gitopsd look after it again", "--end")


def _ack(config: DeviceConfig, purpose: str, *options: str) -> Remedy:
    labels = labels_of(config.body)
    words = [labels[SYNC_LABEL]] if SYNC_LABEL in labels else []
    words += [str(config.id), *options]
    if (namespace := labels.get(SYNC_NAMESPACE_LABEL, DEFAULT_NAMESPACE)) != DEFAULT_NAMESPACE:
        words += ["-n", namespace]
    return _remedy(purpose, "gitopsd", "ack", *words)


def _limit(config: DeviceConfig, purpose: str, limit: int | str) -> Remedy:
    patch = {"spec": {"driver": {"upgradePolicy": {"maxUnavailableNodes": limit}}}}
    target = ("-n", config.id.namespace, "deviceconfigs.amd.com", config.id.name)
    compact = json.dumps(patch, separators=(",", ":"))
    return _remedy(purpose, "kubectl", "patch", *target, "--type=merge", "-p", compact)


def _upgrade_by_hand(config: DeviceConfig, node: str) -> Iterator[Remedy]:
    label = f"{config.version_label}={config.driver_version}"
    yield _remedy("Empty the next node", "kubectl", "drain", node, "--ignore-daemonsets")
    yield _remedy("Give it the driver", "kubectl", "label", "node", node, label, "--overwrite")
    yield _remedy("Return it to service once that is loaded", "kubectl", "uncordon", node)
