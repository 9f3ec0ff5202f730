"""Whether a driver pod is of the driver that a policy asks for."""

import pytest

from gitopsd.providers.nvidia.changes.running import install_of
from gitopsd.providers.nvidia.daemonsets.prediction import predict
from gitopsd.providers.nvidia.site import site_of
from tests.providers.nvidia.support import DRIVER, NEW, desired, node, offline


def driver_of(settings):
    policy = desired({"driver": settings})[0].body
    made = predict(policy, [], site_of(NEW, offline(node()))).made
    return next(operand for operand in made if operand.name == DRIVER)


@pytest.mark.parametrize(
    "settings",
    [{"licensingConfig": {"secretName": "s"}}, {"secretEnv": "s"}, {"certConfig": {"name": "c"}}],
)
def test_a_pod_with_one_more_mount_is_of_another_driver(settings):
    plain, mounting = driver_of({}), driver_of(settings)
    script = {"name": "probe", "configMap": {"name": "nvidia-driver-startup-probe"}}
    for own, other in ((plain, mounting), (mounting, plain)):
        spec = own.template()["spec"]
        install = install_of(spec | {"volumes": [*spec.get("volumes", ()), script]})
        assert (install.is_of(own), install.is_of(other)) == (True, False)
