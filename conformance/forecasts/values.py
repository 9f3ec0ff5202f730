"""Every field of a CRD, and values that someone might give it."""

from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import Any

from conformance.forecasts.setups import PRIORITY_CLASS, SECRETS
from gitopsd.model.record import Json

Path = tuple[str, ...]

DRIVERS = ("570.172.08", "580.82.07", "580.95.05", "595.91.07")
_FILES = ("files-a", "files-b")
_MAPS = ({"team": "ml"}, {"team": "research", "tier": "1"})
_SELECTORS = ("job=long", "job=none")
_ARCH = {"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]}
_NOT_LAST = {"key": "kubernetes.io/hostname", "operator": "NotIn", "values": ["gpu-3"]}
_TOLERATION = {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}
_ARTIFACTS = {"url": "registry.example.com/kata:1"}

# By the end of the field's path; the longest that fits counts. Others go by their type.
_VALUES: Mapping[str, Sequence[Any]] = {
    "repository": ("registry.example.com/nvidia", "mirror.example.com/gpu"),
    "image": ("rebuilt", "patched"),
    "version": ("v1.2.3", "v1.2.4", f"sha256:{'ab' * 32}"),
    "driver.version": DRIVERS,
    "imagePullPolicy": ("Always", "IfNotPresent"),
    "imagePullSecrets": ([SECRETS[0]], list(SECRETS)),
    "args": (["--verbose"], ["--verbose", "--debug"]),
    "env": ([{"name": "EXTRA", "value": "1"}], [{"name": "EXTRA"}, {"name": "B", "value": "2"}]),
    "limits": ({"memory": "2Gi"}, {"cpu": "2", "memory": "2048Mi"}),
    "requests": ({"cpu": "100m"}, {"cpu": "0.1", "memory": "1Gi"}),
    "labels": _MAPS,
    "annotations": _MAPS,
    "additionalLabels": _MAPS,
    "tolerations": ([_TOLERATION], [_TOLERATION, {"key": "reserved", "operator": "Exists"}]),
    "priorityClassName": (PRIORITY_CLASS, "system-cluster-critical"),
    "rollingUpdate.maxUnavailable": ("2", "50%"),
    "maxUnavailable": (1, 2, "50%", "100%"),
    "maxParallelUpgrades": (0, 1, 2),
    "podSelector": _SELECTORS,
    "timeoutSeconds": (30, 600),
    "waitForCompletion.timeoutSeconds": (0, 600),
    "successThreshold": (1,),
    "hostPort": (5555, 5556),
    "secretEnv": SECRETS,
    "secretName": SECRETS,
    "name": _FILES,
    "configMapName": _FILES,
    "licensingConfig.name": ("licence",),
    "licensingConfig.configMapName": ("licence",),
    "virtualTopology.config": ("topology",),
    "virtualTopologyConfig.name": ("topology",),
    "dcgmExporter.config.name": ("metrics",),
    "gpuClientsConfig.name": ("clients",),
    "migManager.config.name": ("layouts-a", "layouts-b"),
    "devicePlugin.config.name": ("plugin-a", "plugin-b"),
    "devicePlugin.config.default": ("first", "second"),
    "vgpuDeviceManager.config.name": ("vgpu-devices",),
    "vgpuDeviceManager.config.default": ("default", "other"),
    "interval": ("30s", "1m"),
    "scrapeTimeout": ("5s", "8s"),
    "relabelings": ([{"action": "drop", "sourceLabels": ["pod"]}],),
    "podLabelAllowlistRegex": (["^team$"], ["^team$", "^app"]),
    "internalTrafficPolicy": ("Local", "Cluster"),
    "service.type": ("NodePort", "ClusterIP"),
    "runtimeClass": ("nvidia", "gpu"),
    "defaultRuntime": ("containerd", "crio"),
    "runtimeClasses": ([{"name": "kata-gpu", "artifacts": _ARTIFACTS}],),
    "Profile": ({"type": "RuntimeDefault"}, {"type": "Localhost", "localhostProfile": "one"}),
    "fsGroupChangePolicy": ("Always", "OnRootMismatch"),
    "seLinuxChangePolicy": ("Recursive",),
    "supplementalGroups": ([44], [44, 109]),
    "supplementalGroupsPolicy": ("Merge", "Strict"),
    "sysctls": ([{"name": "kernel.shm_rmid_forced", "value": "1"}],),
    "nodeSelectorTerms": ([{"matchExpressions": [_ARCH]}], [{"matchExpressions": [_NOT_LAST]}]),
    "preferredDuringSchedulingIgnoredDuringExecution": (
        [{"weight": 1, "preference": {"matchExpressions": [_ARCH]}}],
    ),
    "nodeSelector": ({"pool": "blue"}, {"pool": "green"}, {"kubernetes.io/hostname": "gpu-3"}),
    **dict.fromkeys(("Dir", "rootFS", "root", "directory"), ("/srv/one", "/srv/two")),
}
_BY_TYPE: Mapping[str, Sequence[Any]] = {
    "boolean": (True, False),
    "integer": (5, 20),
    "string": ("one", "two"),
}


def fields(schema: Json, path: Path = ()) -> Iterator[tuple[Path, Json]]:
    """A list, a mapping with free keys, or a security profile is one field."""
    for name, inner in schema["properties"].items():
        if "properties" in inner and not name.endswith("Profile"):
            yield from fields(inner, (*path, name))
        else:
            yield (*path, name), inner


def other_value(path: Path, schema: Json, current: Any, random: Random) -> Any:
    """None where the field has its only value, or is of a kind that this table lacks."""
    dotted = ".".join(path)
    fitting = max((end for end in _VALUES if dotted.endswith(end)), key=len, default="")
    values = schema.get("enum") or _VALUES.get(fitting) or _BY_TYPE.get(schema.get("type", ""), ())
    others = [value for value in values if value != (False if current is None else current)]
    return random.choice(others or [value for value in values if value != current] or [None])
