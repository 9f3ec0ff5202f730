"""What is synced, and the fleet that it is synced beside."""

from collections.abc import Sequence
from typing import Any

from gitopsd.model.fields.paths import dig
from gitopsd.model.record import Json
from gitopsd.sandbox.fleet import simulated_fleet

PER_FILE = 10
TEAMS = tuple(f"team-{n}" for n in range(10))
NAMESPACES = (*TEAMS, "gpu-operator", "kube-amd-gpu", "training")
SETTINGS_AT = {
    "ConfigMap": ("data",),
    "Deployment": ("spec", "template", "metadata", "annotations"),
    "Service": ("metadata", "annotations"),
    "JobQueue": ("spec", "settings"),
}
"""Where each kind has the map that commits and hand edits change."""


def manifest(api_version: str, kind: str, name: str, namespace: str = "", **fields: Any) -> Json:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def identity(body: Json) -> tuple[str, str, str]:
    return body["kind"], body["metadata"].get("namespace", ""), body["metadata"]["name"]


def settings_of(body: Json) -> Json:
    return dig(body, *SETTINGS_AT[body["kind"]]) or {}


def objects(count: int) -> list[Json]:
    """The four kinds in equal parts."""
    makers = (_config_map, _deployment, _service, _job_queue)
    return [
        makers[n % len(makers)](f"app-{n:05}", TEAMS[n // PER_FILE % len(TEAMS)])
        for n in range(count)
    ]


def in_files(bodies: Sequence[Json], folder: str) -> dict[str, list[Json]]:
    starts = range(0, len(bodies), PER_FILE)
    return {f"{folder}/apps-{n:05}.yaml": list(bodies[n : n + PER_FILE]) for n in starts}


def definitions() -> list[Json]:
    """They expand to a Cozystack platform's Packages, a ClusterPolicy and a DeviceConfig."""
    publishing = {"host": "example.com", "apiServerEndpoint": "https://api.example.com:6443"}
    platform = {"release": "v1.6", "variant": "isp-full", "values": {"publishing": publishing}}
    nvidia = {"operatorVersion": "v26.7.0", "policy": {"driver": {"version": "580.82.07"}}}
    config = {
        "selector": {"feature.node.kubernetes.io/amd-gpu": "true"},
        "driver": {"enable": True, "version": "6.4.1", "image": "registry.example.com/amdgpu"},
        "devicePlugin": {"enableDevicePlugin": True},
    }
    amd = {"operatorVersion": "v1.5.1", "config": config}
    version = "gitopsd.io/v1alpha1"
    return [
        manifest(version, "CozystackPlatform", "platform", spec=platform),
        manifest(version, "NvidiaGPU", "cluster-policy", "gpu-operator", spec=nvidia),
        manifest(version, "AmdGPU", "mi300", "kube-amd-gpu", spec=amd),
    ]


def fleet(nodes: int, pods: int) -> list[Json]:
    """A fifth of it is AMD's."""
    return [
        *simulated_fleet(nodes - nodes // 5, pods - pods // 5, "training", "nvidia"),
        *simulated_fleet(nodes // 5, pods // 5, "training", "amd"),
    ]


def job_queue_crd() -> Json:
    fields = {
        "gpus": {"type": "integer", "minimum": 0},
        "preemptible": {"type": "boolean", "default": False},
        "settings": {"type": "object", "additionalProperties": {"type": "string"}},
    }
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": "JobQueue", "plural": "jobqueues"}
    spec = {"group": "example.com", "scope": "Namespaced", "names": names, "versions": [version]}
    kind = "CustomResourceDefinition"
    return manifest("apiextensions.k8s.io/v1", kind, "jobqueues.example.com", spec=spec)


def _settings() -> Json:
    return {"revision": "r0", "mode": "safe", "tier": "standard"}


def _config_map(name: str, namespace: str) -> Json:
    data = _settings() | {f"endpoint-{n}": f"https://{name}.example.com/v{n}" for n in range(5)}
    return manifest("v1", "ConfigMap", name, namespace, data=data)


def _deployment(name: str, namespace: str) -> Json:
    container = {
        "name": "main",
        "image": f"registry.example.com/{name}:1.0.0",
        "ports": [{"name": "http", "containerPort": 8080}],
        "env": [{"name": "APP", "value": name}, {"name": "LOG_LEVEL", "value": "info"}],
        "resources": {"requests": {"cpu": "250m", "memory": "256Mi"}, "limits": {"memory": "1Gi"}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}},
    }
    template = {
        "metadata": {"labels": {"app": name}, "annotations": _settings()},
        "spec": {"containers": [container]},
    }
    spec = {"replicas": 2, "selector": {"matchLabels": {"app": name}}, "template": template}
    return manifest("apps/v1", "Deployment", name, namespace, spec=spec)


def _service(name: str, namespace: str) -> Json:
    ports = [{"name": "http", "port": 80, "targetPort": "http"}]
    body = manifest(
        "v1", "Service", name, namespace, spec={"selector": {"app": name}, "ports": ports}
    )
    body["metadata"]["annotations"] = _settings()
    return body


def _job_queue(name: str, namespace: str) -> Json:
    spec = {"gpus": 8, "settings": _settings()}
    return manifest("example.com/v1", "JobQueue", name, namespace, spec=spec)
