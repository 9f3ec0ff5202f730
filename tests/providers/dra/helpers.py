"""Claims, and the driver that reads them."""

from gitopsd.model.desired import Desired, DesiredSet
from gitopsd.model.settings import Facts
from gitopsd.providers.context import Context
from gitopsd.providers.dra import DraProvider
from tests.support import deployment, manifest

DRA = DraProvider()
BOTH = {"TimeSlicingSettings": True, "MPSSupport": True}
GPU = {"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com"}}
MIG = {"name": "mig", "exactly": {"deviceClassName": "mig.nvidia.com"}}


def parameters(kind="GpuConfig", **sharing):
    return {"apiVersion": "resource.nvidia.com/v1beta1", "kind": kind, "sharing": sharing or None}


def mps(**settings):
    return parameters(strategy="MPS", mpsConfig=settings)


def entry(parameters, driver="gpu.nvidia.com", **fields):
    return {"opaque": {"driver": driver, "parameters": parameters}, **fields}


def holder(*entries, kind="ResourceClaimTemplate", requests=(GPU,)):
    devices = {"requests": list(requests), "config": list(entries)}
    spec = {
        "ResourceClaimTemplate": {"spec": {"devices": devices}},
        "ResourceClaim": {"devices": devices},
        "DeviceClass": {"config": list(entries)},
    }
    namespace = "" if kind == "DeviceClass" else "team"
    return manifest("resource.k8s.io/v1", kind, "shared", namespace, spec=spec[kind])


def policy(**spec):
    return manifest("nvidia.com/v1", "ClusterPolicy", "cluster-policy", spec=spec)


def driver(namespace, name="dra-driver-nvidia-gpu-kubelet-plugin", container="gpus", **env):
    variables = [{"name": key, "value": value} for key, value in env.items()]
    body = deployment(name, namespace, replicas=None, env=variables)
    body["spec"]["template"]["spec"]["containers"][0]["name"] = container
    return {**body, "kind": "DaemonSet"}


def check(*bodies, gates=BOTH, live=None, nodes=()):
    facts = Facts.model_validate({"draFeatureGates": gates, "nodes": list(nodes)})
    objects = DesiredSet(Desired.unplaced(body) for body in bodies)
    return list(DRA.check(objects, Context(facts, live)))


def verdicts(*bodies, **context):
    return [(found.severity, found.code) for found in check(*bodies, **context)]
