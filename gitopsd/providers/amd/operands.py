"""The DaemonSets that the operator makes of a DeviceConfig. The driver is none: KMM loads it."""

from typing import Any

from gitopsd.model.fields.paths import dig
from gitopsd.model.record import Json
from gitopsd.providers.amd.config import DeviceConfig
from gitopsd.providers.amd.releases import (
    EXPORTER,
    INIT_IMAGE,
    LABELLER,
    MODULE_READY_LABEL,
    PLUGIN_REPOSITORY,
    RBAC_PROXY_IMAGE,
    Operand,
)


def name_of(config: DeviceConfig, operand: Operand) -> str:
    return f"{config.id.name}-{operand.suffix}"


def daemon_set(config: DeviceConfig, operand: Operand, openshift: bool) -> Json:
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name_of(config, operand), "namespace": config.id.namespace},
        "spec": {"template": {"spec": _pod(config, operand, openshift)}},
    }


def template_inputs(config: DeviceConfig, operand: Operand, openshift: bool) -> Json:
    """All that reaches its pod template: it rolls when this differs."""
    projected = (operand.switch, operand.image_field, "selector", "imageRegistrySecret")
    left_out = (*projected, "upgradePolicy", *operand.unused)
    own = {k: v for k, v in config.fields(operand.section).items() if k not in left_out}
    return {
        "pod": _pod(config, operand, openshift),
        "own": significant(own),
        "others": [significant(config.get(*path)) for path in operand.also_uses],
        "driverType": config.driver_type,
    }


def significant(value: Any) -> Any:
    """Without what the operator cannot tell from an absent field: false, 0, "", [] and {}."""
    if isinstance(value, dict):
        children = {key: significant(child) for key, child in value.items()}
        value = {key: child for key, child in children.items() if child is not None}
    return value or None


def _pod(config: DeviceConfig, operand: Operand, openshift: bool) -> Json:
    init_image = operand.takes_init_image and config.text("commonConfig", "initContainerImage")
    secrets = (
        config.get(operand.section, "imageRegistrySecret"),
        *config.items("commonConfig", "imageRegistrySecrets"),
    )
    pod = {
        "nodeSelector": _node_selector(config, operand),
        "tolerations": config.items(operand.section, operand.tolerations_field),
        "imagePullSecrets": [secret for secret in secrets if dig(secret, "name")],
        "initContainers": [{"name": "driver-init", "image": init_image or INIT_IMAGE}],
        "containers": _containers(config, operand, openshift),
    }
    return {key: value for key, value in pod.items() if value}


def _node_selector(config: DeviceConfig, operand: Operand) -> Json:
    selector = config.selector_of(operand)
    if operand.waits_for_driver and config.loads_driver:
        ready = MODULE_READY_LABEL.format(namespace=config.id.namespace, name=config.id.name)
        selector[ready] = ""
    return selector


def _containers(config: DeviceConfig, operand: Operand, openshift: bool) -> list[Json]:
    image = config.text(operand.section, operand.image_field)
    main = {"name": operand.container, "image": image or _default_image(config, operand, openshift)}
    if pull_policy := config.text(operand.section, f"{operand.image_field}PullPolicy"):
        main["imagePullPolicy"] = pull_policy
    if operand.suffix != EXPORTER.suffix or not config.is_on(operand.section, "rbacConfig"):
        return [main]
    proxy = config.text(operand.section, "rbacConfig", "image") or RBAC_PROXY_IMAGE
    return [main, {"name": "kube-rbac-proxy-container", "image": proxy}]


def _default_image(config: DeviceConfig, operand: Operand, openshift: bool) -> str:
    image = (openshift and operand.openshift_image) or operand.image
    _, is_upstream, tag = config.text("devicePlugin", "devicePluginImage").rpartition(
        f"{PLUGIN_REPOSITORY}:"
    )
    if operand.suffix == LABELLER.suffix and is_upstream:
        # The labeller follows the tag of the plugin.
        return image.removesuffix("rhubi-latest" if openshift else "latest") + tag
    exact = config.version and config.is_known and config.version.count(".") == 2
    return image.format(
        version=operand.tag or (config.version if exact else config.release.version)
    )
