"""What tells one release of the operator from another."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from gitopsd.model.record import Json


@dataclass(frozen=True, eq=False)
class Release:
    """The defaults describe the oldest release."""

    version: str
    tags: Mapping[str, str]
    """The chart's version of each image, by the image's name."""
    values: tuple[Json, ...] = ()
    """Merge patches on the oldest chart's other values, in order."""
    pool_template: str = ""
    """The release in which the pods of an NVIDIADriver last changed by themselves."""
    major_tag_from: Mapping[str, int] = field(default_factory=dict)
    """Distributions whose driver tag has no minor version, from which major version on."""
    chart_env: frozenset[str] = frozenset({"DRIVER_MANAGER_IMAGE"})
    """The fallback images that the chart puts in the operator's environment."""
    retired: frozenset[str] = frozenset({"nvidia-kata-sandbox-device-plugin-daemonset"})
    """DaemonSets of other releases that this one never makes."""
    without_scheduling_defaults: frozenset[str] = frozenset({"nvidia-vgpu-device-manager"})
    """DaemonSets that have no toleration or priority class of their own."""
    without_host_paths: frozenset[str] = frozenset({"nvidia-vgpu-device-manager"})
    """DaemonSets that `hostPaths` reaches in other releases only."""
    validated_features: tuple[str, ...] = ("gds",)
    """Those that have a step of their own in the validator."""
    has_module_type: bool = False
    """Whether `kernelModuleType` has replaced `useOpenKernelModules`."""
    env_comes_last: bool = False
    """Whether a section's `env` beats what the operator sets."""
    prefers_cdi: bool = False
    """Whether CDI is on unless switched off, and then the runtime's own way to inject GPUs."""
    writes_drop_ins: bool = False
    """Whether the toolkit configures the container runtime through a file of its own."""
    sizes_sidecars: bool = False
    """Whether the driver's `resources` reach its sidecars."""
    plugin_knows_gdrcopy: bool = False
    driver_knows_features: bool = False
    """Whether the driver's container is told that GDS and GDRCopy are on."""
    labels_without_api: bool = False
    """Whether feature discovery avoids the NodeFeature API on OpenShift."""
    uses_init_image: bool = True
    """Whether the exporter runs `operator.initContainer` on OpenShift."""
    generates_mig_config: bool = False
    has_sandbox_modes: bool = False
    digests_pool_spec: bool = False
    """Whether an NVIDIADriver's pods carry a digest of its spec, and not of their own settings."""
    refuses_partial_images: bool = False
    sizes_init_containers: bool = False
    """Whether a section's `resources` reach its init containers."""
    nri_needs_toolkit: bool = False
    nri_configures_runtime: bool = True
    """Whether the toolkit edits the container runtime's files even under NRI."""
    mounts_kubelet_root: bool = False
    restarts_in_place: bool = False
    """Whether GPU pods survive a driver restart that changes no install setting."""
    pools_upgrade_alone: bool = False
    """Whether an NVIDIADriver has its own upgrade policy, and can be the default one."""
    hands_over_drivers: bool = False
    """Whether driver pods outlive the switch to NVIDIADrivers, to be replaced node by node."""
    obeys_oldest_policy: bool = False
    chart_can_omit_policy: bool = False

    def then(
        self,
        version: str,
        tags: Mapping[str, str] | None = None,
        values: Json | None = None,
        *,
        same_pools: bool = False,
        **behaviour: Any,
    ) -> "Release":
        """The next release. `same_pools`: its sources make the same pods of an NVIDIADriver."""
        return replace(
            self,
            version=version,
            tags={**self.tags, **(tags or {})},
            values=(*self.values, values) if values else self.values,
            pool_template=self.pool_template if same_pools else version,
            **behaviour,
        )

    def os_tag(self, os: str, version: str) -> str:
        """What the operator appends to a driver image: `ubuntu22.04`, `rhel9`."""
        major = version.partition(".")[0]
        since = self.major_tag_from.get(os)
        shortened = since is not None and major.isdecimal() and int(major[:9]) >= since
        return f"{os}{major if shortened else version}"
