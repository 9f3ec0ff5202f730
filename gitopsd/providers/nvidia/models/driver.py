"""The driver: as a section of a ClusterPolicy, and as an NVIDIADriver."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from gitopsd.model.record import Strict
from gitopsd.model.schema.openapi import RULES, AlwaysStored, Keywords, Since
from gitopsd.providers.kubernetes.models import (
    ATOMIC_LIST,
    ATOMIC_MAP,
    Count,
    Flag,
    Int32,
    Named,
    Text,
    TextMap,
    Texts,
    Tolerations,
)
from gitopsd.providers.kubernetes.structural import Rule
from gitopsd.providers.nvidia.models.common import (
    V25_10,
    V26_3,
    V26_7,
    DriverManager,
    PodSecurityContext,
    Sidecar,
    Switch,
    Workload,
)

DEFAULT_SELECTS_NOTHING = Rule(
    cel="has(self.default) && self.default ? "
    "!has(self.nodeSelector) || size(self.nodeSelector) == 0 : true",
    holds=lambda spec: spec.get("default") is not True or not spec.get("nodeSelector"),
    field="nodeSelector",
    complaint="must be empty on the default NVIDIADriver",
    hint='Remove the selector or "default: true": the default takes the nodes that are left.',
)
_IMMUTABLE = Keywords({RULES: [{"rule": "self == oldSelf", "message": "is immutable"}]})

Positive = Annotated[Int32, Field(ge=1)]


class Probe(Strict):
    initial_delay_seconds: Int32 | None = None
    period_seconds: Positive | None = None
    timeout_seconds: Positive | None = None
    success_threshold: Positive | None = None
    failure_threshold: Positive | None = None


class Rdma(Switch):
    use_host_mofed: Flag = None


class PodDeletion(Strict):
    force: bool = False
    delete_empty_dir: bool = False
    timeout_seconds: Count = 300


class Drain(PodDeletion):
    enable: bool = False
    pod_selector: Text = None


class WaitForCompletion(Strict):
    pod_selector: Text = None
    timeout_seconds: Count = 0


class UpgradePolicy(Strict):
    auto_upgrade: bool = False
    max_parallel_upgrades: Count = 1
    max_unavailable: int | str = "25%"
    wait_for_completion: WaitForCompletion | None = None
    pod_deletion: PodDeletion | None = None
    drain: Drain | None = None


class PoolUpgradePolicy(UpgradePolicy):
    auto_upgrade: bool = True


class _AnyDriver(Workload):
    kernel_module_type: Annotated[Literal["auto", "open", "proprietary"], Since((25, 3))] = "auto"
    use_open_kernel_modules: Flag = None
    use_precompiled: Flag = None
    kernel_module_config: Named | None = None
    cert_config: Named | None = None
    secret_env: Annotated[Text, V25_10] = None
    manager: DriverManager | None = None
    rdma: Rdma | None = None
    startup_probe: Probe | None = None
    liveness_probe: Probe | None = None
    readiness_probe: Probe | None = None


class _Licensing(Strict):
    secret_name: Annotated[Text, V25_10] = None
    nls_enabled: Flag = None


class RepoConfig(Strict):
    config_map_name: Text = None


class PolicyLicensing(_Licensing, RepoConfig):
    pass


class PoolLicensing(_Licensing, Named):
    pass


class VirtualTopology(Strict):
    config: Text = None


class Driver(Switch, _AnyDriver):
    use_nvidia_driver_crd: Flag = Field(None, alias="useNvidiaDriverCRD")
    upgrade_policy: UpgradePolicy | None = None
    repo_config: RepoConfig | None = None
    licensing_config: PolicyLicensing | None = None
    virtual_topology: VirtualTopology | None = None


class NodeRequirement(Strict):
    key: str
    operator: str
    values: Annotated[Texts, ATOMIC_LIST] = None


class NodeTerm(Strict):
    match_expressions: Annotated[list[NodeRequirement] | None, ATOMIC_LIST] = None
    match_fields: Annotated[list[NodeRequirement] | None, ATOMIC_LIST] = None


class PreferredTerm(Strict):
    weight: Int32
    preference: Annotated[NodeTerm, ATOMIC_MAP]


class RequiredTerms(Strict):
    node_selector_terms: Annotated[list[Annotated[NodeTerm, ATOMIC_MAP]], ATOMIC_LIST]


class NodeAffinity(Strict):
    required_during_scheduling_ignored_during_execution: Annotated[
        RequiredTerms | None, ATOMIC_MAP
    ] = None
    preferred_during_scheduling_ignored_during_execution: Annotated[
        list[PreferredTerm] | None, ATOMIC_LIST
    ] = None


class NvidiaDriverSpec(_AnyDriver):
    keywords: ClassVar[Keywords] = Keywords(
        {
            RULES: [
                {
                    "rule": DEFAULT_SELECTS_NOTHING.cel,
                    "message": f"nodeSelector {DEFAULT_SELECTS_NOTHING.complaint}",
                }
            ]
        },
        since=V26_7.release,
    )

    default: Annotated[bool, AlwaysStored, V26_7] = False
    driver_type: Annotated[
        Literal["gpu", "vgpu", "vgpu-host-manager"], AlwaysStored, _IMMUTABLE
    ] = "gpu"
    image: Annotated[str, AlwaysStored] = "nvcr.io/nvidia/driver"
    use_precompiled: Annotated[Flag, _IMMUTABLE] = None
    upgrade_policy: Annotated[PoolUpgradePolicy | None, V26_7] = None
    gds: Sidecar | None = None
    gdrcopy: Sidecar | None = None
    repo_config: Named | None = None
    licensing_config: PoolLicensing | None = None
    virtual_topology_config: Named | None = None
    node_selector: TextMap = None
    node_affinity: NodeAffinity | None = None
    tolerations: Tolerations = None
    labels: TextMap = None
    annotations: TextMap = None
    priority_class_name: Text = None
    pod_security_context: Annotated[PodSecurityContext | None, V26_3] = None
