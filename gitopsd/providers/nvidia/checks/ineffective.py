"""Settings that the operator accepts and then ignores."""

from collections.abc import Iterator

from gitopsd.model.desired import Desired
from gitopsd.model.fields.paths import dig, format_path, parse_path
from gitopsd.model.findings import Finding, suggest
from gitopsd.providers.nvidia.chart.mapping import default_spec
from gitopsd.providers.nvidia.daemonsets import components
from gitopsd.providers.nvidia.daemonsets.prediction import Prediction, uses_pools
from gitopsd.providers.nvidia.daemonsets.shaping import RESERVED_LABELS
from gitopsd.providers.nvidia.releases import KUBELET_ROOT, Release
from gitopsd.providers.nvidia.section import Section

_Ignored = tuple[Section, str, str]
"""The setting, when or why it does nothing, and the fix."""

_REMOVE = "Remove it."
_OPEN_MODULES = "Set kernelModuleType to open instead."
_NEVER_READ = {
    "driver.useOpenKernelModules": _OPEN_MODULES,
    "cdi.default": "Remove it; cdi.enabled decides.",
    "operator.defaultRuntime": "Remove it; the operator reads the runtime from the nodes.",
    "operator.initContainer": _REMOVE,
    "psp.enabled": "Remove it; psa.enabled is its successor.",
    "dcgm.hostPort": _REMOVE,
    "toolkit.args": "Configure the toolkit through toolkit.env.",
    "gds.args": _REMOVE,
    "gdrcopy.args": _REMOVE,
}
_NEVER_READ_IN_POOL = {
    "useOpenKernelModules": _OPEN_MODULES,
    "livenessProbe": "Remove it; only startupProbe works.",
    "readinessProbe": "Remove it; only startupProbe works.",
    "nodeAffinity": "Choose the nodes by nodeSelector.",
}
_PULL_POLICIES = ("Always", "IfNotPresent", "Never")


def ineffective_in_policy(policy: Desired, prediction: Prediction) -> Iterator[Finding]:
    spec, site = prediction.spec, prediction.site
    unread = [*_never_read(spec, _NEVER_READ, site.release), *_overridden_env(prediction)]
    # What an older chart writes by itself is no mistake of the user's.
    stock = default_spec(site.version) if unread else {}
    ignored = (
        *(each for each in unread if each[0].value != dig(stock, *each[0].path)),
        *_lacking_another(prediction),
        *_pull_policies(spec),
    )
    return (_finding(policy, *each) for each in ignored)


def ineffective_in_pool(pool: Desired, release: Release) -> Iterator[Finding]:
    ignored = _never_read(Section.spec_of(pool.body), _NEVER_READ_IN_POOL, release)
    return (_finding(pool, *each) for each in ignored)


def _finding(desired: Desired, setting: Section, why: str, hint: str) -> Finding:
    message = f"{format_path(setting.path)} has no effect{why}"
    return desired.finding("nvidia/no-effect", ("spec", *setting.path), message, hint, "warning")


def _never_read(spec: Section, table: dict[str, str], release: Release) -> Iterator[_Ignored]:
    still_read = {
        "useOpenKernelModules": not release.has_module_type,
        "default": not release.prefers_cdi,
        "initContainer": release.uses_init_image,
    }
    for path, hint in table.items():
        setting = spec
        for step in parse_path(path):
            setting = setting[step]
        if setting.value and not still_read.get(path.rpartition(".")[2]):
            yield setting, ": the operator does not read it", hint


def _lacking_another(prediction: Prediction) -> Iterator[_Ignored]:
    spec, release = prediction.spec, prediction.site.release
    driver, config = spec["driver"], spec["devicePlugin"]["config"]
    sandboxed = spec["sandboxWorkloads"].enabled()
    installs = driver.enabled(True) and not uses_pools(spec)
    if config["default"].text() and not config["name"].text():
        yield config["default"], " without a name beside it", "Set name to the ConfigMap."
    if driver["rdma"]["useHostMofed"].flag() and not driver["rdma"].enabled():
        yield driver["rdma"]["useHostMofed"], " while RDMA is off", "Set driver.rdma.enabled."
    if spec["vgpuManager"].enabled() and not sandboxed:
        switch = "Set sandboxWorkloads.enabled."
        yield spec["vgpuManager"]["enabled"], " while sandbox workloads are off", switch
    if spec["kataManager"].enabled() and components.KATA_MANAGER.name in release.retired:
        yield spec["kataManager"]["enabled"], " in this release", "Set sandboxWorkloads.mode."
    if sandboxed and installs and driver["upgradePolicy"]["autoUpgrade"].flag():
        by_hand = "Set it to false, and replace driver pods by deleting them."
        yield driver["upgradePolicy"]["autoUpgrade"], " with sandbox workloads", by_hand
    if driver["usePrecompiled"].flag() and not driver.enabled(True) and not uses_pools(spec):
        delete = "Delete the nvidia-driver-daemonset-* DaemonSets by hand."
        yield driver["enabled"], " on precompiled drivers that already run", delete
    kubelet = spec["hostPaths"]["kubeletRootDir"]
    if kubelet.text(KUBELET_ROOT) != KUBELET_ROOT and not release.mounts_kubelet_root:
        yield kubelet, " in this release", "Upgrade the operator."
    for key in RESERVED_LABELS:
        if key in spec["daemonsets"]["labels"].mapping():
            yield spec["daemonsets"]["labels"][key], " on pods", "Use another key."


def _overridden_env(prediction: Prediction) -> Iterator[_Ignored]:
    for operand in prediction.own:
        # The toolkit's paths are translated, not lost; MPS shares the plugin's section.
        if operand.component in (components.TOOLKIT, components.MPS):
            continue
        entries = {entry["name"].text(): entry for entry in operand.section["env"].items()}
        for name, entry in entries.items():
            value = operand.main.env.get(name)
            if value not in (None, entry["value"].text()):
                hint = "Set mig.strategy instead." if "MIG" in name else _REMOVE
                yield entry, f': the operator sets {name} to "{value}" afterwards', hint


def _pull_policies(spec: Section) -> Iterator[_Ignored]:
    sections = [spec[name] for name in spec.mapping()]
    managers = [section[name] for section in sections for name in ("manager", "driverManager")]
    for section in (*sections, *managers):
        policy = section["imagePullPolicy"]
        if policy.text("Always") not in _PULL_POLICIES:
            why = f': the operator takes "{policy.text()}" for IfNotPresent'
            yield policy, why, suggest(policy.text(), _PULL_POLICIES)
