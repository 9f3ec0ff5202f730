"""Intent and facts for the NVIDIA provider, in few words."""

from gitopsd.model.desired import DesiredSet
from gitopsd.model.documents import Document, Nowhere
from gitopsd.model.impact import combined
from gitopsd.model.objects import API_VERSION
from gitopsd.model.settings import Facts
from gitopsd.providers.context import Context
from gitopsd.providers.nvidia import NvidiaProvider
from tests.support import manifest

NVIDIA = NvidiaProvider()
OLD, NEW = "v26.3.3", "v26.7.0"

DRIVER = "nvidia-driver-daemonset"
TOOLKIT = "nvidia-container-toolkit-daemonset"
VALIDATOR = "nvidia-operator-validator"
PLUGIN = "nvidia-device-plugin-daemonset"
MPS = "nvidia-device-plugin-mps-control-daemon"
EXPORTER = "nvidia-dcgm-exporter"
GFD = "gpu-feature-discovery"
MIG = "nvidia-mig-manager"
USERS = {VALIDATOR, PLUGIN, MPS, EXPORTER, GFD, MIG}
ALL = {DRIVER, TOOLKIT, *USERS}


def definition(policy=None, version=NEW, *, name="cluster-policy", namespace="gpu", **spec):
    spec = {"operatorVersion": version, "policy": policy or {}, **spec}
    return manifest(API_VERSION, "NvidiaGPU", name, namespace, spec=spec)


def expand(body):
    return NVIDIA.expand(Document(body, Nowhere()))


def desired(*args, **kwargs):
    expansion = expand(definition(*args, **kwargs))
    assert not expansion.findings
    return list(expansion.objects)


def pool(name, driver=None, **selector):
    return {"name": name, "nodeSelector": selector or {"pool": name}, "driver": driver or {}}


def node(name="gpu-1", os="ubuntu", version="22.04", **fact):
    return {"name": name, "os": os, "osVersion": version, **fact}


def offline(*nodes, **facts):
    return Context(Facts.model_validate({**facts, **({"nodes": list(nodes)} if nodes else {})}))


def context_of(case):
    cluster = case["cluster"]
    nodes = [
        node(
            n["name"],
            n["os_id"],
            n["os_version"],
            **{k: n[k] for k in ("kernel", "ostree") if k in n},
        )
        for n in cluster["nodes"]
    ]
    facts = {
        "runtime": cluster["runtime"],
        "openshift": cluster["openshift"],
        "nodes": nodes,
        "nvidiaOperatorEnv": cluster.get("operator_env", {}),
        "driverToolkit": cluster.get("driver_toolkit", {}),
    }
    return Context(Facts.model_validate(facts))


def daemon_sets(objects, context=None):
    made = NVIDIA.operands(DesiredSet(objects), context or offline(node()))
    return {each.id.name: each.body for each in made.objects}


def pod_spec(daemon_set):
    return daemon_set["spec"]["template"]["spec"]


def state(objects):
    return {each.id: each.body for each in objects}


def impact(before, after, context=None):
    return combined(NVIDIA.impact(state(before), state(after), context or offline(node())).values())


def check(objects, context=None):
    return list(NVIDIA.check(DesiredSet(objects), context or offline(node())))


def env(**values):
    return {"env": [{"name": name, "value": value} for name, value in values.items()]}
