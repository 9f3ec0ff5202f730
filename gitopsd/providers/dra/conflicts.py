"""The DRA driver beside the GPU operator's classic way of handing out GPUs."""

from collections.abc import Iterator, Sequence

from gitopsd.model.desired import Desired, DesiredSet
from gitopsd.model.fields.paths import FieldPath, dig
from gitopsd.model.findings import Finding, Severity
from gitopsd.model.live import Query
from gitopsd.model.objects import DAEMON_SET, Kind, ObjectId
from gitopsd.model.record import Json
from gitopsd.providers.context import Context
from gitopsd.providers.dra.gates import Driver, Gates, driver_of, running_driver

_POLICY = Kind("nvidia.com", "ClusterPolicy")
_GPU_CLUSTER = Kind("nvidia.com", "GPUCluster")
_COZYSTACK_OPERATOR = ObjectId("cozystack.io", "Package", "", "cozystack.gpu-operator")
_COZYSTACK_VALUES = ("spec", "components", "gpu-operator", "values", "gpu-operator")
_SWITCH = ("devicePlugin", "enabled")
_OPT_OUT = "nvidia.com/gpu.deploy.device-plugin"
_HINT = f"Set devicePlugin.enabled: false, or label the DRA driver's nodes {_OPT_OUT}=false."


def _with_plugin(policy: Json) -> ObjectId | None:
    return None if dig(policy, "spec", *_SWITCH) is False else ObjectId.of(policy)


POLICIES_WITH_PLUGIN = Query(_POLICY, _with_plugin)


def check_device_plugin(
    users: Sequence[Desired], objects: DesiredSet, context: Context
) -> Iterator[Finding]:
    """`users` ask for the driver's devices, which suggests that it runs but does not prove it."""
    switches = list(_plugin_switches(objects))
    drivers = {one: driver_of(one.body) for one in objects.of_kind(DAEMON_SET)}
    wanted = [one for one, driver in drivers.items() if driver]
    if not (switches or users or wanted):
        return
    driver = drivers[wanted[0]] if wanted else running_driver(context)
    if not (driver or users) or _kept_apart(driver, context):
        return
    severity: Severity = "error" if driver else "warning"
    rival = (
        f"the DRA driver ({driver.id})" if driver else f"the DRA driver that {users[0].id} needs"
    )
    message = f"the device plugin and {rival} hand out the same GPUs, unaware of each other"
    for desired, path in switches:
        yield desired.finding("dra/device-plugin-conflict", path, message, _HINT, severity)
    if not switches and not objects.of_kind(_POLICY):
        for policy in sorted(context.select(POLICIES_WITH_PLUGIN)):
            subject, hint = [*wanted, *users][0], f"It is switched on in {policy}. {_HINT}"
            yield subject.finding(
                "dra/device-plugin-conflict", (), message, hint, "error" if wanted else "warning"
            )


def _plugin_switches(objects: DesiredSet) -> Iterator[tuple[Desired, FieldPath]]:
    """Where the intent leaves the device plugin on."""
    switches: list[tuple[Desired, FieldPath]]
    switches = [(policy, ("spec", *_SWITCH)) for policy in objects.of_kind(_POLICY)]
    package = objects.get(_COZYSTACK_OPERATOR)
    if package and dig(package.body, "spec", "variant") == "container":
        switches.append((package, (*_COZYSTACK_VALUES, *_SWITCH)))
    return ((one, path) for one, path in switches if dig(one.body, *path) is not False)


def _kept_apart(driver: Driver | None, context: Context) -> bool:
    """Whether nodes are known to run the driver, and the plugin is kept off each."""
    labels = [
        node.labels.get(_OPT_OUT)
        for node in context.nodes
        if node.matches(driver.node_selector if driver else {})
        and (node.declared or any(label.startswith("nvidia.com/") for label in node.labels))
    ]
    return set(labels) == {"false"}


def check_installations(objects: DesiredSet) -> Iterator[Finding]:
    """Manifests in Git that install the driver."""
    for desired in objects.of_kind(DAEMON_SET):
        if driver := driver_of(desired.body):
            for message, hint in driver.gates.faults():
                yield desired.finding("dra/invalid-gates", ("spec", "template"), message, hint)
    for desired in objects.of_kind(_GPU_CLUSTER):
        path = ("spec", "draDriver", "featureGates")
        if isinstance(given := dig(desired.body, *path), dict):
            for message, hint in Gates(given, "spec.draDriver.featureGates").faults():
                yield desired.finding("dra/invalid-gates", path, message, hint)
        for policy in objects.of_kind(_POLICY)[:1]:
            message = f"the GPU operator ignores a GPUCluster while {policy.id} exists"
            yield desired.finding("dra/no-effect", (), message, "Keep one of them.", "warning")
