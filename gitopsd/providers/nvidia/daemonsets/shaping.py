"""What a policy does to every DaemonSet alike."""

import re

from gitopsd.model.record import Json
from gitopsd.providers.nvidia.daemonsets import components
from gitopsd.providers.nvidia.daemonsets.components import Template
from gitopsd.providers.nvidia.daemonsets.daemonset import Container, Operand
from gitopsd.providers.nvidia.daemonsets.images import resolve_image
from gitopsd.providers.nvidia.releases import DRIVER_INSTALL_DIR, PRIORITY_CLASS, TOLERATIONS
from gitopsd.providers.nvidia.section import Section
from gitopsd.providers.nvidia.site import Site

RESERVED_LABELS = ("app", "app.kubernetes.io/part-of")


def cdi_enabled(spec: Section, site: Site) -> bool:
    return spec["cdi"].enabled(site.release.prefers_cdi)


def nri_enabled(spec: Section) -> bool:
    return spec["cdi"]["nriPluginEnabled"].flag()


def runtime_class(spec: Section) -> str:
    return spec["operator"]["runtimeClass"].text("nvidia")


def begin(operand: Operand) -> None:
    """All but the main container's image and env, which each DaemonSet has its own way with."""
    component, section = operand.component, operand.section
    _set_strategy(operand)
    _set_scheduling(operand)
    for template in _validations(operand):
        _add_validation(operand, template)
    main = operand.add(component.main)
    main.pull_policy = "IfNotPresent"
    main.set_pull_policy(section)
    main.set_resources(section)
    if component not in (components.TOOLKIT, components.MPS):
        main.args = section["args"].texts() or main.args
    if component.uses_runtime:
        _set_runtime(operand)
    if section["hostNetwork"].flag():
        operand.pod["hostNetwork"] = True


def finish(operand: Operand) -> None:
    shared = operand.spec["daemonsets"]
    labels = shared["labels"].text_map()
    if operand.pool:
        labels = {k: v for k, v in labels.items() if not k.startswith("app.kubernetes.io/")}
    operand.labels.update({key: labels[key] for key in labels if key not in RESERVED_LABELS})
    operand.annotations.update(shared["annotations"].text_map())


def add_driver_manager(operand: Operand, template: Template, section: Section) -> Container:
    manager = operand.add_init(template, sized_by=operand.section)
    manager.image = resolve_image(operand, section, "DRIVER_MANAGER_IMAGE")
    manager.set_pull_policy(section)
    operand.add_pull_secrets(section)
    return manager


def _validations(operand: Operand) -> list[Template]:
    steps = list(operand.component.waits_for)
    if operand.component is components.VALIDATOR:
        features = (f for f in operand.site.release.validated_features if operand.spec[f].enabled())
        steps[1:1] = [components.FEATURE_VALIDATIONS[feature] for feature in features]
    return steps


def _add_validation(operand: Operand, template: Template) -> None:
    validator = operand.spec["validator"]
    container = operand.add_init(template, sized_by=validator)
    container.image = resolve_image(operand, validator, "VALIDATOR_IMAGE")
    container.set_pull_policy(validator)
    operand.add_pull_secrets(validator)
    subject = template.name.removesuffix("-validation")
    install_dir = operand.spec["hostPaths"]["driverInstallDir"].text(DRIVER_INSTALL_DIR)
    if (
        operand.component.mounts_driver
        and operand.takes_host_paths
        and install_dir != DRIVER_INSTALL_DIR
    ):
        operand.mount_host("driver-install-dir", install_dir)
        if subject == "driver":
            container.env["DRIVER_INSTALL_DIR"] = install_dir
            container.env["DRIVER_INSTALL_DIR_CTR_PATH"] = install_dir
    if subject in ("driver", "toolkit"):
        operand.set_env(container, validator[subject])


def _set_runtime(operand: Operand) -> None:
    spec, component = operand.spec, operand.component
    if nri_enabled(spec):
        is_validator = component is components.VALIDATOR
        name = "toolkit-validation" if is_validator else component.main.name
        operand.annotations[f"nvidia.cdi.k8s.io/container.{name}"] = "management.nvidia.com/gpu=all"
    elif _needs_runtime_class(spec, operand.site):
        operand.pod["runtimeClassName"] = runtime_class(spec)


def _needs_runtime_class(spec: Section, site: Site) -> bool:
    if site.release.prefers_cdi:
        return cdi_enabled(spec, site) or site.runtime != "cri-o"
    return site.runtime == "containerd"


def _set_scheduling(operand: Operand) -> None:
    shared = operand.spec["daemonsets"]
    if operand.component.name not in operand.site.release.without_scheduling_defaults:
        operand.pod.update(priorityClassName=PRIORITY_CLASS, tolerations=TOLERATIONS)
    given: Json = {
        "priorityClassName": shared["priorityClassName"].text(),
        "tolerations": [
            {key: value for key, value in item.mapping().items() if value != ""}
            for item in shared["tolerations"].items()
        ],
        "securityContext": shared["podSecurityContext"].mapping(),
    }
    operand.pod.update({name: value for name, value in given.items() if value})
    if (windows := shared["podSecurityContext"]["windowsOptions"]["hostProcess"]).flag():
        operand.fail(
            code="nvidia/host-process",
            at=windows,
            problem="is for Windows, and the API server refuses the operator's DaemonSets with it",
            hint="Remove it.",
        )
    if operand.pool:
        # An NVIDIADriver's are added to the built-in one; a policy's replace it.
        operand.pod["tolerations"] = [*TOLERATIONS, *given["tolerations"]]


def _set_strategy(operand: Operand) -> None:
    shared = operand.spec["daemonsets"]
    is_driver = operand.component is components.DRIVER
    if is_driver or shared["updateStrategy"].text() == "OnDelete":
        operand.strategy = {"type": "OnDelete"}
        return
    limit = shared["rollingUpdate"]["maxUnavailable"]
    match = re.fullmatch(r"\+?(\d{1,9})(%?)", limit.text("1"), re.ASCII)
    operand.strategy = {"type": "RollingUpdate"}
    if match and int(match[1]) > 0 and not (match[2] and int(match[1]) > 100):
        operand.strategy["rollingUpdate"] = {
            "maxUnavailable": match[0] if match[2] else int(match[1])
        }
    else:
        operand.fail(
            code="nvidia/max-unavailable",
            at=limit,
            problem=f'is "{limit.text()}", which is neither a count nor a percentage of nodes',
            hint='Write one above zero, such as "1" or "25%".',
        )
