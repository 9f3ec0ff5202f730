"""What the CRD accepts in one DeviceConfig, but the operator refuses or ignores."""

from collections.abc import Iterator

from gitopsd.model.desired import Desired
from gitopsd.model.fields.paths import FieldPath, format_path
from gitopsd.model.findings import Finding, suggest
from gitopsd.model.objects import VERSION_LABEL
from gitopsd.providers.amd.config import DeviceConfig
from gitopsd.providers.amd.labels import SYNTAX, is_label_key, is_label_value
from gitopsd.providers.amd.releases import (
    DRA_DRIVER,
    EXPORTER,
    LABELLER,
    PLUGIN,
    RELEASES,
    TEST_RUNNER,
)
from gitopsd.providers.versions import is_exact

_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_OPERATORS = ("Equal", "Exists")
_POLICY = ("driver", "upgradePolicy")


def check_config(desired: Desired, config: DeviceConfig) -> Iterator[Finding]:
    for rule in (_version, _driver, _upgrades, _plugin, _pods, _remediation):
        yield from rule(desired, config)
    yield from _labels(desired, config, ("selector",))
    for path, why, hint in _without_effect(config):
        if desired.writer and desired.is_default(("spec", *path)):
            continue
        message = f"{format_path(('spec', *path))} has no effect {why}"
        yield desired.finding("amd/no-effect", ("spec", *path), message, hint, "warning")


def _version(desired: Desired, config: DeviceConfig) -> Iterator[Finding]:
    if not config.is_known:
        known = f"{RELEASES.oldest.version} to {RELEASES.newest.version}"
        yield desired.finding(
            "amd/unknown-version",
            ("metadata", "labels", VERSION_LABEL),
            f"AMD GPU operator {config.version} is unknown: it is checked as "
            f"{config.release.version}, and every change waits for approval",
            f"The known releases are {known}.",
            "warning",
        )
    elif config.version and is_exact(config.version) and not RELEASES.exact(config.version):
        yield desired.finding(
            "amd/newer-patch",
            ("metadata", "labels", VERSION_LABEL),
            f"gitopsd has no table for AMD GPU operator {config.version}: it assumes the rules "
            f"of {config.release.version}",
            "Upgrade gitopsd.",
            "warning",
        )


def _driver(desired: Desired, config: DeviceConfig) -> Iterator[Finding]:
    if not config.loads_driver:
        return
    image, version = config.text("driver", "image"), config.driver_version
    head, slash, last = image.rpartition("/")
    if (bare := last.partition("@")[0].partition(":")[0]) != last:
        yield desired.finding(
            "amd/driver-image-tag",
            ("spec", "driver", "image"),
            f'driver.image "{image}" has a tag or digest, but the operator appends its own tag, '
            "which breaks the reference",
            f'Write "{head}{slash}{bare}", and put the version in driver.version.',
        )
    if config.get("driver", "version", default="") == "":
        yield desired.finding(
            "amd/unpinned-driver",
            ("spec", "driver", "version"),
            "driver.version is not set, so it follows the operator and each node's OS",
            'Pin it, as in version: "6.4.1". To keep the host\'s driver, set enable: false.',
            "warning",
        )
    elif not is_label_value(version):
        yield desired.finding(
            "amd/driver-version",
            ("spec", "driver", "version"),
            f'driver.version "{version}" cannot be the value of the node label that carries it',
            f"Use {SYNTAX}.",
        )
    if (excess := len(config.version_label.partition("/")[2]) - 63) > 0:
        yield desired.finding(
            "amd/name-too-long",
            ("metadata", "name"),
            f"the node label {config.version_label} would be too long, so no driver would load",
            f"Shorten the name or the namespace by {excess} characters.",
        )


def _upgrades(desired: Desired, config: DeviceConfig) -> Iterator[Finding]:
    if config.loads_driver and config.has_upgrade_policy and config.upgrades_stall:
        yield desired.finding(
            "amd/upgrades-stall",
            ("spec", *_POLICY, "maxUnavailableNodes"),
            f"with maxUnavailableNodes {config.max_unavailable!r} no node ever upgrades, "
            "and the operator does not say so",
            'Use an unquoted number of at least 1, or a percentage such as "25%".',
        )


def _plugin(desired: Desired, config: DeviceConfig) -> Iterator[Finding]:
    if config.runs(PLUGIN):
        yield from _plugin_arguments(desired, config)
    if config.runs(PLUGIN) and config.runs(DRA_DRIVER):
        yield desired.finding(
            "amd/dra-with-device-plugin",
            ("spec", "draDriver", "enable"),
            "DRADriver and DevicePlugin cannot be enabled at the same time",
            "Set devicePlugin.enableDevicePlugin: false (it defaults to true), "
            "or draDriver.enable: false.",
        )
    if not (config.runs(PLUGIN) or config.runs(DRA_DRIVER) or config.has("devicePlugin")):
        yield desired.finding(
            "amd/no-device-plugin",
            ("spec", "devicePlugin"),
            f"without a devicePlugin section, operator {config.release.version} runs no device "
            "plugin, so no GPU is offered to pods",
            "Add `devicePlugin: {enableDevicePlugin: true}`, or false if that is what you want.",
            "warning",
        )


def _plugin_arguments(desired: Desired, config: DeviceConfig) -> Iterator[Finding]:
    allowed, path = config.release.plugin_arguments, ("devicePlugin", "devicePluginArguments")
    for flag, value in config.fields(*path).items():
        if flag not in allowed:
            message = f'the operator refuses the device plugin argument "{flag}"'
            hint = suggest(flag, list(allowed))
        elif value not in allowed[flag]:
            message = f'the operator refuses "{value}" for the device plugin argument {flag}'
            hint = suggest(str(value), allowed[flag])
        else:
            continue
        yield desired.finding("amd/plugin-argument", ("spec", *path, flag), message, hint)


def _pods(desired: Desired, config: DeviceConfig) -> Iterator[Finding]:
    """Values that are copied into a DaemonSet, which the API server then refuses."""
    for operand in config.operands:
        yield from _labels(desired, config, (operand.section, "selector"))
        path = (operand.section, operand.tolerations_field)
        for index in range(len(config.items(*path))):
            yield from _one_of(desired, config, (*path, index, "operator"), _OPERATORS)
            yield from _one_of(desired, config, (*path, index, "effect"), _EFFECTS)
    port = config.get("metricsExporter", "port")
    if config.runs(EXPORTER) and isinstance(port, int) and not 0 <= port <= 65535:
        at = ("spec", "metricsExporter", "port")
        yield desired.finding("amd/invalid-value", at, f"{port} is no port", "Use 1 to 65535.")
    if " " in (image := config.text("commonConfig", "initContainerImage")):
        at = ("spec", "commonConfig", "initContainerImage")
        hint = "Write a reference such as busybox:1.36."
        yield desired.finding("amd/invalid-value", at, f'"{image}" is no image', hint)


def _remediation(desired: Desired, config: DeviceConfig) -> Iterator[Finding]:
    if not config.remediates:
        return
    section = "remediationWorkflow"
    if not config.text(section, "config", "name") and not config.text(section, "configMapImage"):
        yield desired.finding(
            "amd/remediation-config",
            ("spec", section, "enable"),
            "remediation is on but has no workflows, which stops the operator",
            "Name a ConfigMap in remediationWorkflow.config, or set configMapImage.",
        )
    yield from _labels(desired, config, (section, "nodeRemediationLabels"))
    for index in range(len(config.items(section, "nodeRemediationTaints"))):
        taint = (section, "nodeRemediationTaints", index)
        key, value = config.text(*taint, "key"), config.text(*taint, "value")
        yield from _label(desired, taint, key, value)
        yield from _one_of(desired, config, (*taint, "effect"), _EFFECTS)


def _labels(desired: Desired, config: DeviceConfig, path: FieldPath) -> Iterator[Finding]:
    for key in config.fields(*path):
        yield from _label(desired, (*path, key), key, config.text(*path, key))


def _label(desired: Desired, path: FieldPath, key: str, value: str) -> Iterator[Finding]:
    if not is_label_key(key) or not is_label_value(value):
        message = f'no node can carry "{key}={value}"'
        hint = f"A key (after an optional DNS name and slash) and a value are {SYNTAX}."
        yield desired.finding("amd/invalid-label", ("spec", *path), message, hint)


def _one_of(
    desired: Desired, config: DeviceConfig, path: FieldPath, allowed: tuple[str, ...]
) -> Iterator[Finding]:
    if (value := config.text(*path)) and value not in allowed:
        message = f'Kubernetes knows no {path[-1]} "{value}"'
        yield desired.finding(
            "amd/invalid-value", ("spec", *path), message, suggest(value, allowed)
        )


def _without_effect(config: DeviceConfig) -> Iterator[tuple[FieldPath, str, str]]:
    """A path, when it has no effect, and the fix."""
    if config.is_on(TEST_RUNNER.section) and not config.runs(EXPORTER):
        hint = "Set metricsExporter.enable: true."
        yield ("testRunner", "enable"), "without the metrics exporter", hint
    service_type = config.text("metricsExporter", "serviceType")
    if config.get("metricsExporter", "nodePort") and service_type != "NodePort":
        hint = "Set serviceType: NodePort, or remove nodePort."
        yield ("metricsExporter", "nodePort"), "on a ClusterIP Service", hint
    signing = ("driver", "imageSign")
    if config.has(*signing, "keySecret") != config.has(*signing, "certSecret"):
        yield signing, "with one of its two Secrets", "Set both keySecret and certSecret."
    if config.get("driver", "blacklist") is True and not config.runs(LABELLER):
        hint = "Set devicePlugin.enableNodeLabeller: true."
        yield ("driver", "blacklist"), "without the node labeller, which writes it", hint
    if config.has_upgrade_policy and not config.is_on("driver", default=True):
        hint = "Remove it, or set its enable: false; v1.3 can stick in Install-In-Progress."
        yield _POLICY, "while driver.enable is false", hint
    elif config.has(*_POLICY, "nodeDrainPolicy") and config.has(*_POLICY, "podDeletionPolicy"):
        yield (*_POLICY, "podDeletionPolicy"), "beside nodeDrainPolicy", "Keep one of the two."
