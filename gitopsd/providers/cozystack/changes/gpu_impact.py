"""What changes of the gpu-operator and kubevirt Packages do to GPU workloads."""

from gitopsd.model.fields.paths import dig
from gitopsd.model.impact import Impact, NodeImpact, combined
from gitopsd.model.live import Unreadable
from gitopsd.model.objects import canonical
from gitopsd.model.record import Json
from gitopsd.providers.context import Context
from gitopsd.providers.cozystack import chart, live
from gitopsd.providers.cozystack.packages import (
    GPU_OPERATOR,
    list_at,
    map_at,
    values_path,
    variant_of,
)
from gitopsd.providers.cozystack.policy import cluster_policy
from gitopsd.providers.nvidia.changes.impact import policy_impact
from gitopsd.providers.nvidia.names import DOMAIN
from gitopsd.providers.nvidia.site import site_of
from gitopsd.providers.wording import listed

_VMS_SHOWN = 20


def operator_impact(before: Json | None, after: Json | None, context: Context) -> Impact:
    old, new = cluster_policy(before), cluster_policy(after)
    parts = [policy_impact(old, new, context)] if canonical(old) != canonical(new) else []
    withdrawn = _serves_vms(old) and not _serves_vms(new)
    if before and after and variant_of(before) != variant_of(after):
        parts.insert(0, _variant_switch(variant_of(before), variant_of(after), context))
        withdrawn = _serves_vms(old)
    elif withdrawn:
        reason = "VMs lose their GPUs: the operator stops offering devices to KubeVirt"
        parts.append(Impact(disruptive=True, reasons=(reason,)))
    return combined([*parts, Impact(notes=_vm_notes(None, context) if withdrawn else ())])


def _serves_vms(policy: Json | None) -> bool:
    sections = ("sandboxWorkloads", "sandboxDevicePlugin")
    return all(dig(policy, "spec", section, "enabled") for section in sections)


def _variant_switch(old: str, new: str, context: Context) -> Impact:
    def described(variant: str) -> str:
        return f"{variant} ({chart.PURPOSES[variant]})" if variant in chart.PURPOSES else variant

    nodes = site_of(chart.OPERATOR_VERSION, context).nodes
    return Impact(
        disruptive=True,
        reasons=(f"{GPU_OPERATOR} switches from variant {described(old)} to {described(new)}",),
        notes=(f"One variant covers the cluster, so each GPU host has to be prepared for {new}",),
        nodes=tuple(NodeImpact(name=node.name, effects=("withdraw-gpus",)) for node in nodes),
        pods=context.gpu_pods(nodes, DOMAIN),
    )


def wiring_impact(before: Json, after: Json | None, context: Context) -> Impact:
    lost = sorted({name for name, _ in _permitted(before) - _permitted(after)})
    if lost:
        what = f"KubeVirt stops permitting {listed(lost, 3)}"
    elif _has_gate(before) and not _has_gate(after):
        what = "KubeVirt's HostDevices feature gate is turned off"
    else:
        return Impact()
    reason = f"VMs lose their GPUs when they next start or migrate: {what}"
    return Impact(disruptive=True, reasons=(reason,), notes=_vm_notes(lost or None, context))


def _has_gate(package: Json | None) -> bool:
    return "HostDevices" in list_at(package, *values_path("kubevirt"), "extraFeatureGates")


def _permitted(package: Json | None) -> set[tuple[str, str]]:
    """Each resource name with the hardware that it stands for."""
    devices = map_at(package, *values_path("kubevirt"), "permittedHostDevices")
    return {
        (str(dig(device, "resourceName")), str(dig(device, selector)).upper())
        for key, selector in (
            ("pciHostDevices", "pciVendorSelector"),
            ("mediatedDevices", "mdevNameSelector"),
        )
        for device in list_at(devices, key)
    }


def _vm_notes(devices: list[str] | None, context: Context) -> tuple[str, ...]:
    """Names the running VMs that hold one of the devices; with None, any of NVIDIA's."""

    def is_hit(device: str) -> bool:
        return device in devices if devices else device.startswith(f"{DOMAIN}/")

    try:
        machines = context.select(live.VIRTUAL_MACHINES)
    except Unreadable as error:
        return (f"Which VMs hold a GPU is unknown: {error}",)
    hit = sorted(machine.name for machine in machines if any(map(is_hit, machine.devices)))
    return (f"Running VMs that hold these GPUs: {listed(hit, _VMS_SHOWN)}",) if hit else ()
