"""How a ClusterPolicy's settings are spelled in an NVIDIADriver."""

from collections.abc import Mapping

from gitopsd.model.fields.paths import FieldPath, dig, merge_patch, with_value
from gitopsd.model.record import Json
from gitopsd.providers.nvidia.releases import Release

_SAME_NAME = (
    "repository image version imagePullPolicy imagePullSecrets kernelModuleType usePrecompiled "
    "args env secretEnv resources hostNetwork startupProbe manager rdma certConfig "
    "kernelModuleConfig upgradePolicy"
)
_POD_SETTINGS = "labels annotations tolerations priorityClassName podSecurityContext"
_OPEN_MODULES = ("useOpenKernelModules",)

RENAMED: Mapping[FieldPath, FieldPath] = {
    ("repoConfig", "name"): ("repoConfig", "configMapName"),
    ("licensingConfig", "name"): ("licensingConfig", "configMapName"),
    ("virtualTopologyConfig", "name"): ("virtualTopology", "config"),
}
"""An NVIDIADriver's field, and its name under `driver`."""

INHERITED: Mapping[FieldPath, FieldPath] = {
    **{field: ("driver", *source) for field, source in RENAMED.items()},
    **{(name,): ("driver", name) for name in _SAME_NAME.split()},
    ("licensingConfig", "secretName"): ("driver", "licensingConfig", "secretName"),
    ("licensingConfig", "nlsEnabled"): ("driver", "licensingConfig", "nlsEnabled"),
    **{(name,): ("daemonsets", name) for name in _POD_SETTINGS.split()},
    _OPEN_MODULES: ("driver", *_OPEN_MODULES),
    ("gds",): ("gds",),
    ("gdrcopy",): ("gdrcopy",),
}
"""An NVIDIADriver's field, and where a ClusterPolicy's spec has it."""


def inherited_spec(policy: Json, release: Release) -> Json:
    """The NVIDIADriver that installs what this ClusterPolicy spec would."""
    spec: Json = {"driverType": "gpu"}
    for field, source in INHERITED.items():
        value = dig(policy, *source)
        # In an NVIDIADriver, a section with an empty name is not a section left out.
        if value not in ("", {"name": ""}):
            spec = with_value(spec, field, value)
    if list(spec.get("licensingConfig", ())) == ["nlsEnabled"]:
        del spec["licensingConfig"]
    if release.has_module_type:
        spec = with_value(spec, _OPEN_MODULES, None)
    if not release.pools_upgrade_alone:
        spec.pop("upgradePolicy", None)
        return spec
    # Left unset, autoUpgrade is off in a ClusterPolicy but on in an NVIDIADriver.
    unset = {"default": False, "upgradePolicy": {"autoUpgrade": False}}
    merged: Json = merge_patch(unset, spec)
    return merged


def pool_spec(policy: Json, patch: Json, release: Release) -> Json:
    """`patch` may use the field names of either resource."""
    inherited = inherited_spec(merge_patch(policy, {"driver": patch}), release)
    own = {name: value for name, value in patch.items() if name not in _SAME_NAME.split()}
    for section, name in RENAMED.values():
        fields = own.get(str(section))
        if isinstance(fields, dict) and name in fields:
            rest = {key: value for key, value in fields.items() if key != name}
            own = with_value(own, (section,), rest or None)
    merged: Json = merge_patch(inherited, own)
    return merged


def as_policy(driver: Json) -> Json:
    """An NVIDIADriver's spec in a ClusterPolicy's shape, so that one set of rules reads both."""
    policy: Json = {}
    for field, source in INHERITED.items():
        policy = with_value(policy, source, dig(driver, *field))
    return policy


def driver_path(path: FieldPath) -> FieldPath:
    """The inverse of `as_policy` for one path."""
    for field, source in INHERITED.items():
        if path[: len(source)] == source:
            return (*field, *path[len(source) :])
    return path[1:]
