"""What Git holds, as one tree that an edit changes by path.

`gpus` is an NvidiaGPU's spec with its pools by name, `configMaps` their data, `labels` the Nodes'.
"""

from collections.abc import Sequence
from random import Random

import yaml

from conformance.gpu_operator import NAMESPACE
from conformance.rig import gpu_node
from gitopsd.model.record import Json

MIG_NODE = "gpu-1"
NODES = (MIG_NODE, "gpu-2", "gpu-3")
POOLS = ("blue", "green")
SECRETS = ("secret-a", "secret-b")
PRIORITY_CLASS = "gpu-operands"
_NO_MIG = {
    "nvidia.com/gpu.product": "NVIDIA-L40S",
    "nvidia.com/gpu.family": "ada-lovelace",
    "nvidia.com/mig.capable": "false",
}
_SPLITS = ({"1g.5gb": 7}, {"2g.10gb": 3}, {"3g.20gb": 2}, {"1g.5gb": 2, "3g.20gb": 1})


def nodes() -> list[Json]:
    capable = {"nvidia.com/mig.capable": "true"}
    return [gpu_node(name, capable if name == MIG_NODE else _NO_MIG) for name in NODES]


def first_setup(random: Random) -> Json:
    """The chart's defaults, beside ConfigMaps that nothing names yet."""
    plain = {
        "files-a": {"a.conf": "one"},
        "files-b": {"b.conf": "two"},
        "licence": {"gridd.conf": "FeatureType=1", "client_configuration_token.tok": "none"},
        "topology": {"nvidia-topologyd.conf": "none"},
        "metrics": {"dcgm-metrics.csv": "DCGM_FI_DEV_GPU_TEMP, gauge, Temperature."},
        "clients": {"clients.yaml": "version: v1\nsystemd-services: []\n"},
        "vgpu-devices": {"config.yaml": "version: v1\nvgpu-configs: {default: [], other: []}\n"},
    }
    plugins = {
        name: {"first": plugin_file(random), "second": plugin_file(random)}
        for name in ("plugin-a", "plugin-b")
    }
    layouts = {name: {"config.yaml": mig_file(random)} for name in ("layouts-a", "layouts-b")}
    labels = {name: {"pool": POOLS[index > 0]} for index, name in enumerate(NODES)}
    return {"gpus": {}, "configMaps": plain | plugins | layouts, "labels": labels}


def plugin_file(random: Random) -> str:
    config: Json = {"version": "v1"}
    if how := random.choice(("", "timeSlicing", "timeSlicing", "mps")):
        resources = [{"name": "nvidia.com/gpu", "replicas": random.choice((2, 4))}]
        config["sharing"] = {
            how: {"renameByDefault": random.random() < 0.3, "resources": resources}
        }
    if random.random() < 0.2:
        config["flags"] = {"migStrategy": random.choice(("none", "single", "mixed"))}
    return yaml.safe_dump(config)


def mig_file(random: Random) -> str:
    """It has the names of three layouts that the operator brings, and means its own by two."""

    def split(devices: str | Sequence[int]) -> Json:
        return {
            "devices": devices,
            "mig-enabled": True,
            "mig-devices": dict(random.choice(_SPLITS)),
        }

    layouts = {
        "all-disabled": [{"devices": "all", "mig-enabled": False}],
        "all-1g.5gb": [split("all")],
        "all-3g.20gb": [split([0, 1, 2, 3]), {"devices": [4, 5, 6, 7], "mig-enabled": False}],
    }
    return yaml.safe_dump({"version": "v1", "mig-configs": layouts})


def documents(setup: Json, version: str) -> list[Json]:
    found = [
        _manifest("v1", "ConfigMap", {"name": name, "namespace": NAMESPACE}, data=data)
        for name, data in setup["configMaps"].items()
    ]
    for name, labels in setup["labels"].items():
        found.append(_manifest("v1", "Node", {"name": name, "labels": labels}))
    if "gpus" in setup:
        pools = [
            {"name": name, **pool} for name, pool in setup["gpus"].get("driverPools", {}).items()
        ]
        spec = {**setup["gpus"], "operatorVersion": version, "driverPools": pools}
        metadata = {"name": "cluster-policy", "namespace": NAMESPACE}
        found.append(_manifest("gitopsd.io/v1alpha1", "NvidiaGPU", metadata, spec=spec))
    return found


def surroundings() -> list[Json]:
    """What edits may name, and Git does not hold."""
    token = {"gridd.conf": "none", "client_configuration_token.tok": "none"}
    secrets = (
        _manifest("v1", "Secret", {"name": name, "namespace": NAMESPACE}, stringData=token)
        for name in SECRETS
    )
    priority = _manifest("scheduling.k8s.io/v1", "PriorityClass", {"name": PRIORITY_CLASS}, value=9)
    return [*secrets, priority]


def _manifest(api_version: str, kind: str, metadata: Json, **rest: object) -> Json:
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **rest}
