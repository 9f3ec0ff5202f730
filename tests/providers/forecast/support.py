"""Documents for the forecast's tests, and what a plan says in few words."""

import yaml

from tests.providers.nvidia.support import definition
from tests.support import config_map, deployment, manifest

NAMESPACE = "gpu-operator"


def gpus(policy=None, driver="580.82.07", **spec):
    policy = policy or {}
    pinned = {**policy, "driver": {"version": driver, **policy.get("driver", {})}}
    return definition(pinned, namespace=NAMESPACE, **spec)


def node(name, labels=None, **spec):
    return manifest("v1", "Node", name, labels=labels, **({"spec": spec} if spec else {}))


def layouts(**profiles):
    groups = {
        name: [{"devices": "all", "mig-enabled": True, "mig-devices": devices}]
        for name, devices in profiles.items()
    }
    text = yaml.safe_dump({"version": "v1", "mig-configs": groups})
    return config_map("layouts", NAMESPACE, **{"config.yaml": text})


def sharing(how="timeSlicing", replicas=4, **options):
    resources = [{"name": "nvidia.com/gpu", "replicas": replicas}]
    return yaml.safe_dump({"version": "v1", "sharing": {how: {**options, "resources": resources}}})


def trainer(resource):
    return deployment("trainer", "ml", resources={"limits": {resource: 1}})


def said(plan):
    return " | ".join([*plan["impact"]["reasons"], *plan["impact"]["notes"]])


def hit(plan):
    return [node["name"] for node in plan["impact"]["nodes"]]


def held(plan):
    return {hold["object"]["name"] for hold in plan["holds"]}


def findings(plan):
    return [(each["severity"], each["code"]) for each in plan["findings"]]
