"""A stand-in for the Helm release that emits Cozystack's Packages."""

from tests.providers.cozystack.support import HELM_MARKS, PLATFORM, expand, package, platform

# Fewer Packages keep the tests quick.
SYSTEM = {"bundles": {"paas": {"enabled": False}, "naas": {"enabled": False}}}


def helm_upgrade(kube, only=None):
    """Forces the children that the live platform Package stands for."""
    spec = kube.get("Package", PLATFORM)["spec"]
    values = spec["components"]["platform"]["values"]
    _, *children = expand(platform(values, variant=spec["variant"], delivery="platform")).objects
    wanted = (child for child in children if only in (None, child.id.name))
    bodies = [package(each.id.name, each.body["spec"], **HELM_MARKS) for each in wanted]
    kube.apply_all(bodies, manager="helm-controller")
