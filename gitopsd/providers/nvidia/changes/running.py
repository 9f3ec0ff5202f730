"""The drivers that nodes run now, which a DaemonSet's template does not tell."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from sys import intern
from typing import NamedTuple

from gitopsd.model.clock import format_duration, now
from gitopsd.model.fields.paths import dig
from gitopsd.model.fleet import Node
from gitopsd.model.live import Query, Unreadable
from gitopsd.model.objects import POD, canonical
from gitopsd.model.record import Json
from gitopsd.providers.context import Context
from gitopsd.providers.nvidia.daemonsets.components import DRIVER
from gitopsd.providers.nvidia.daemonsets.daemonset import Container, Operand
from gitopsd.providers.nvidia.names import DEPLOY, DOMAIN
from gitopsd.providers.nvidia.queries import OPERANDS, LiveOperand

DEADLINE = timedelta(minutes=30)
"""The chart's startup probe gives a driver 21 minutes to build and load."""
REVISION = "controller-revision-hash"
_CANNOT_PULL = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_CANNOT_START = ("CreateContainerConfigError", "CreateContainerError")
_CRASHES = 3
_PROBE_SCRIPT = "nvidia-driver-startup-probe"
_LOADED_VERSION = "nvidia.com/cuda.driver-version.full"


class Installed(NamedTuple):
    image: str
    args: Sequence[str]
    env: Mapping[str, str]


class Install(NamedTuple):
    """The settings of a pod or template that decide which driver is loaded, and how."""

    containers: Mapping[str, Installed]
    config_maps: Sequence[str]
    secrets: Sequence[str] = ()

    @property
    def image(self) -> str:
        return self._main.image if self._main else ""

    @property
    def _main(self) -> Installed | None:
        return self.containers.get(DRIVER.main.name) or next(iter(self.containers.values()), None)

    def has_image_of(self, driver: Operand) -> bool:
        return _same_image(self.image, driver.main)

    def is_of(self, driver: Operand) -> bool:
        """Whether nothing in it goes against that prediction."""
        return (
            self.has_image_of(driver)
            and (not self.config_maps or self._has_mounts_of(driver))
            and all(
                _agrees(self.containers[each.name], each, driver)
                for each in driver.all_containers
                if each.name in self.containers
            )
        )

    def _has_mounts_of(self, driver: Operand) -> bool:
        configs = {dig(volume, "configMap", "name") for volume in driver.volumes.values()} - {None}
        if not configs <= set(self.config_maps):
            return False
        if driver.site.openshift:  # Its pods have mounts that are not predicted.
            return True
        extra = set(self.config_maps) - configs - {_PROBE_SCRIPT}
        return not extra and list(self.secrets) == _secrets(driver.template()["spec"])


def _secrets(pod_spec: Json) -> list[str]:
    mounted = (dig(volume, "secret", "secretName") for volume in pod_spec.get("volumes", ()))
    sources = (source for each in pod_spec["containers"] for source in each.get("envFrom", ()))
    return sorted({*mounted, *(dig(source, "secretRef", "name") for source in sources)} - {None})


def _same_image(image: str, wanted: Container) -> bool:
    stem = wanted.untagged_image
    # The system's tag is not certain in a mixed fleet.
    return wanted.image in ("", image) or (bool(stem) and image.startswith(f"{stem}-"))


def _agrees(found: Installed, wanted: Container, driver: Operand) -> bool:
    env = {name: value for name, value in wanted.env.items() if value}
    # Pools and OpenShift get variables and arguments that are not predicted.
    exact = not driver.pool and not driver.site.openshift
    return (
        _same_image(found.image, wanted)
        and not (exact and found.args and wanted.args and list(found.args) != list(wanted.args))
        and (not found.env or (found.env == env if exact else env.items() <= found.env.items()))
    )


class DriverPod(NamedTuple):
    node: str
    namespace: str
    name: str
    install: Install
    ready: bool
    waiting: str
    """Why a container does not run, in the kubelet's word."""
    restarts: int
    unready_since: str
    daemon_set: str = ""
    revision: str = ""

    @property
    def cannot_pull(self) -> bool:
        return self.waiting in _CANNOT_PULL

    @property
    def fault(self) -> str:
        """Empty while it is ready, or may yet be. The operator notices only the 11th crash."""
        if self.ready:
            return ""
        if self.cannot_pull:
            return f"its driver pod is in {self.waiting}, with the image {self.install.image}"
        if self.waiting in _CANNOT_START:
            return f"its driver pod cannot start ({self.waiting})"
        if self.restarts >= _CRASHES and self.waiting == "CrashLoopBackOff":
            return "its driver pod keeps crashing"
        if is_overdue(self.unready_since, DEADLINE):
            return f"its driver pod has not been ready for over {format_duration(DEADLINE)}"
        return ""


def is_overdue(since: str, limit: timedelta) -> bool:
    return bool(since) and now() - datetime.fromisoformat(since) > limit


def driver_pods(context: Context) -> dict[str, DriverPod]:
    """By node; empty where pods cannot be listed."""
    try:
        return list_driver_pods(context)
    except Unreadable:
        return {}


def list_driver_pods(context: Context) -> dict[str, DriverPod]:
    return {pod.node: pod for query in _DRIVER_PODS for pod in context.select(query)}


def running_another(driver: Operand, nodes: Sequence[Node], context: Context) -> list[Node]:
    """Of nodes that no resource gives a driver, those that still have one, and not this one."""
    if context.live is None:
        return []
    pods = driver_pods(context)
    left = [
        (_selector(each), install)
        for each in context.select(OPERANDS)
        if (install := _driver_of(each))
    ]

    def differs(node: Node) -> bool:
        if node.name in pods:
            return not pods[node.name].install.is_of(driver)
        if installs := [install for selector, install in left if node.matches(selector)]:
            return not any(install.is_of(driver) for install in installs)
        # The module outlives its pod. A precompiled driver names only its branch.
        loaded, wanted = node.labels.get(_LOADED_VERSION), driver.section["version"].text()
        managed = node.labels.get(f"{DEPLOY}driver") == "true"
        return bool(managed and loaded) and not f"{loaded}.".startswith(f"{wanted}.")

    return list(filter(differs, nodes))


def _driver_of(daemon_set: LiveOperand) -> Install | None:
    install = install_of(dig(daemon_set.body, "spec", "template", "spec"))
    named = daemon_set.body["metadata"]["name"].startswith(DRIVER.name)
    return install if named or DRIVER.main.name in install.containers else None


def _selector(daemon_set: LiveOperand) -> dict[str, str]:
    """Without the labels that the operator sets, and removes with a pool."""
    given = dig(daemon_set.body, "spec", "template", "spec", "nodeSelector", default={})
    return {key: value for key, value in given.items() if not key.startswith(f"{DOMAIN}/")}


def install_of(pod_spec: Json) -> Install:
    containers = [
        (each["name"], each.get("image", ""), each.get("args", ()), _plain_env(each))
        for each in (*pod_spec["containers"], *pod_spec.get("initContainers", ()))
    ]
    configs = (dig(volume, "configMap", "name") for volume in pod_spec.get("volumes", ()))
    return _install(canonical([containers, list(filter(None, configs)), _secrets(pod_spec)]))


def _plain_env(container: Json) -> dict[str, str]:
    entries = (entry for entry in container.get("env", ()) if entry.get("value"))
    return {e["name"]: e["value"] for e in entries if e["name"] != "DRIVER_CONFIG_DIGEST"}


@lru_cache(maxsize=256)
def _install(text: str) -> Install:
    """One for all the pods of a revision."""
    containers, configs, secrets = json.loads(text)
    return Install({name: Installed(*rest) for name, *rest in containers}, configs, secrets)


def _driver_pod(body: Json) -> DriverPod | None:
    metadata, status = body["metadata"], body.get("status", {})
    if not body["spec"].get("nodeName") or "deletionTimestamp" in metadata:
        return None
    containers = (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
    reasons = (dig(each, "state", "waiting", "reason") for each in containers)
    condition: Json = next((c for c in status.get("conditions", ()) if c["type"] == "Ready"), {})
    running = status.get("containerStatuses", ())
    ready = bool(running) and all(each.get("ready") for each in running)
    ready = condition["status"] == "True" if condition else ready
    since = condition.get("lastTransitionTime") or status.get("startTime")
    return DriverPod(
        node=intern(body["spec"]["nodeName"]),
        namespace=intern(metadata["namespace"]),
        name=metadata["name"],
        install=install_of(body["spec"]),
        ready=ready,
        waiting=next((reason for reason in reasons if reason not in (None, "PodInitializing")), ""),
        restarts=max((each.get("restartCount", 0) for each in containers), default=0),
        unready_since="" if ready else since or metadata["creationTimestamp"],
        daemon_set=intern(dig(metadata, "ownerReferences", 0, "name", default="")),
        revision=intern(dig(metadata, "labels", REVISION, default="")),
    )


# The two labels by which the operator itself finds them.
_DRIVER_PODS = (
    Query(POD, _driver_pod, labels=f"app={DRIVER.name}"),
    Query(POD, _driver_pod, labels="app.kubernetes.io/component=nvidia-driver"),
)
