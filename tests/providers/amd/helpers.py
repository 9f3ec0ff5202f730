"""DeviceConfigs and fleets, short enough to read in a test."""

from gitopsd.model.desired import Desired, DesiredSet
from gitopsd.model.fields.paths import merge_patch
from gitopsd.model.objects import VERSION_LABEL, ObjectId
from gitopsd.model.settings import Facts
from gitopsd.providers.amd import AmdProvider
from gitopsd.providers.context import Context
from tests.support import manifest

AMD = AmdProvider()
GPU = "feature.node.kubernetes.io/amd-gpu"
SOUND = {"selector": {"pool": "a"}, "driver": {"version": "6.4.1"}, "devicePlugin": {}}


def config(name="a", namespace="gpu", operator="v1.5.1", **patch):
    """One with nothing wrong, under a merge patch."""
    labels = {VERSION_LABEL: operator} if operator else None
    spec = merge_patch(SOUND, patch)
    return manifest("amd.com/v1alpha1", "DeviceConfig", name, namespace, labels=labels, spec=spec)


def fleet(os="ubuntu", **pools):
    """Offline facts: `a=2` gives the nodes a-1 and a-2, labelled pool=a."""
    nodes = [
        {"name": f"{pool}-{n}", "os": os, "labels": {"pool": pool}}
        for pool, size in pools.items()
        for n in range(1, size + 1)
    ]
    return Context(Facts.model_validate({"nodes": nodes}))


def objects(*bodies):
    return DesiredSet(Desired.unplaced(body) for body in bodies)


def check(*bodies, context=None):
    return list(AMD.check(objects(*bodies), context or Context()))


def verdicts(*bodies, context=None):
    return [(found.severity, found.code) for found in check(*bodies, context=context)]


def impacts(before, after, context=None):
    """By name."""
    sides = ({ObjectId.of(body): body for body in side} for side in (before, after))
    return {id.name: impact for id, impact in AMD.impact(*sides, context or Context()).items()}


def effects(impact):
    return {node.name: set(node.effects) for node in impact.nodes}
