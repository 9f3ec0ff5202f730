"""The facts of each Cozystack release, beside its catalog of packages."""

from collections.abc import Mapping
from dataclasses import dataclass

from gitopsd.model.fields.paths import FieldPath, dig, merge_patch
from gitopsd.model.record import Json
from gitopsd.providers.cozystack import catalog
from gitopsd.providers.cozystack.catalog import FULL, GENERIC, HOSTED, Departures, Offer, Source
from gitopsd.providers.cozystack.packages import RELEASE
from gitopsd.providers.versions import Releases

BUNDLES = ("system", "iaas", "paas", "naas")
VERSION_PATTERN = r"^(next|v?([0-9]{1,4})\.([0-9]{1,4})([.-][0-9A-Za-z.-]{0,40}[0-9A-Za-z])?)$"


@dataclass(frozen=True, eq=False)
class Release:
    name: str
    defaults: Json
    """The platform values that reach a Package. One that a release lacks has no effect there."""
    presets: Mapping[str, Json]
    """By variant of the platform Package."""
    gpu_variants: tuple[str, ...]
    departures: Departures
    needs_system_bundle: bool
    stages_cni_plugins: bool

    @property
    def version(self) -> str:
        """A minor series, or `next`."""
        return self.name

    @property
    def sources(self) -> Mapping[str, Source]:
        return catalog.sources(self.departures)


def _preset(system: str, on: str, **bundles: list[str]) -> Json:
    switches: Json = {bundle: {"enabled": bundle in on.split()} for bundle in BUNDLES}
    switches["system"]["variant"] = system
    return {"bundles": switches | bundles}


_DEFAULTS: Json = {
    "authentication": {"oidc": {"enabled": False}},
    "backupStorage": {},
    "bundles": {
        "system": {"enabled": False, "variant": FULL},
        "iaas": {"enabled": False, "gpuOperatorVariant": "default"},
        "paas": {"enabled": False},
        "naas": {"enabled": False},
        "enabledPackages": [],
        "disabledPackages": [],
    },
    "gpu": {
        "mediatedDevicesConfiguration": {},
        "permittedHostDevices": {"pciHostDevices": [], "mediatedDevices": []},
        "replaceDefaults": False,
        "vgpuDeviceManager": {"enabled": False},
        "vgpuManager": {
            "repository": "",
            "image": "vgpu-manager",
            "version": "",
            "imagePullSecrets": [],
        },
    },
    "networking": {
        "podCIDR": "10.244.0.0/16",
        "podGateway": "10.244.0.1",
        "serviceCIDR": "10.96.0.0/16",
        "joinCIDR": "100.64.0.0/16",
        "kubeovn": {"MASTER_NODES": ""},
    },
    "publishing": {
        "apiServerEndpoint": "",
        "ingressName": "tenant-root",
        "proxyProtocol": False,
        "proxyProtocolAcknowledgeUnclean": False,
    },
    "resources": {"cpuAllocationRatio": 10},
}

_PRESETS = {
    "default": {},
    FULL: _preset(FULL, "system iaas paas naas"),
    GENERIC: _preset(
        GENERIC, "system iaas paas naas", enabledPackages=["cozystack.backupstrategy-controller"]
    ),
    HOSTED: _preset(HOSTED, "system paas naas"),
}

V1_6 = Release(
    name="v1.6",
    defaults=_DEFAULTS,
    presets={**_PRESETS, HOSTED: _preset(HOSTED, "paas naas")},
    gpu_variants=("default", "vgpu"),
    departures=Departures(
        absent=("computeplane-application",),
        offers=(
            ("bucket-application", Offer("iaas", catalog.OWN_DATA_PLANE, catalog.ALWAYS)),
            ("kubernetes-nodes-application", None),
        ),
        not_needed=(("etcd-application", "etcd-operator"),),
    ),
    needs_system_bundle=False,
    stages_cni_plugins=False,
)

NEXT = Release(
    name="next",
    defaults=merge_patch(
        _DEFAULTS,
        {
            "gateway": {"http2": True},
            "networking": {"encryption": {"enabled": False}},
            "telemetry": {"disabled": False},
        },
    ),
    presets=_PRESETS,
    gpu_variants=("default", "vgpu", "container"),
    departures=Departures(),
    needs_system_bundle=True,
    stages_cni_plugins=True,
)

RELEASES = Releases(V1_6, NEXT)

# By section, the platform values that reach no Package and so have no default above.
OTHER_VALUES: dict[FieldPath, str] = {
    (): "branding gateway migrations monitoring registries scheduling sourceRef",
    ("authentication", "oidc"): "insecureSkipVerify keycloakExtraRedirectUri keycloakInternalUrl",
    ("gateway",): "attachedNamespaces enabled",
    ("migrations",): "enabled etcdAdoptSkipBackup image targetVersion",
    ("networking",): "clusterDomain",
    ("publishing",): """certificates exposedServices externalIPs host ingressNameAdmin
        loadBalancerClass""",
    ("resources",): "ephemeralStorageAllocationRatio memoryAllocationRatio",
}

# Under isp-full-generic, the platform chart lets the ConfigMap cozy-system/cozystack set these.
LEGACY_KEYS = {
    "api-server-endpoint": ("publishing", "apiServerEndpoint"),
    "ipv4-join-cidr": ("networking", "joinCIDR"),
    "ipv4-pod-cidr": ("networking", "podCIDR"),
    "ipv4-pod-gateway": ("networking", "podGateway"),
    "ipv4-svc-cidr": ("networking", "serviceCIDR"),
}

_CARDS = """
    2335:GH100_H200_SXM_141GB 2330:GH100_H100_SXM5_80GB 2331:GH100_H100_PCIE 2321:GH100_H100L_94GB
    26B9:AD102GL_L40S 26B5:AD102GL_L40 27B8:AD104GL_L4
    20B2:GA100_A100_SXM4_80GB 20B0:GA100_A100_SXM4_40GB
    20B5:GA100_A100_PCIE_80GB 20F1:GA100_A100_PCIE_40GB
    20B7:GA100GL_A30_PCIE 2235:GA102GL_A40 2236:GA102GL_A10 1EB8:TU104GL_TESLA_T4
    1DB1:GV100GL_TESLA_V100_SXM2_16GB 1DB5:GV100GL_TESLA_V100_SXM2_32GB
    1DB4:GV100GL_TESLA_V100_PCIE_16GB 1DF6:GV100GL_TESLA_V100S_PCIE_32GB"""
_PROFILES = "A100-40C A100-80C A40-48Q A40-24Q A30-24C A10-24Q V100D-32C T4-16Q"


def _device(name: str, **selector: str) -> Json:
    return {**selector, "resourceName": f"nvidia.com/{name}", "externalResourceProvider": True}


PCI_DEVICES = [_device(card[5:], pciVendorSelector=f"10DE:{card[:4]}") for card in _CARDS.split()]
MEDIATED_DEVICES = [_device(name, mdevNameSelector=f"NVIDIA {name}") for name in _PROFILES.split()]


known_release, closest_release = RELEASES.find, RELEASES.closest


def unknown_release(platform_package: Json | None) -> str | None:
    """The version in its label, if there are no tables for it."""
    version = str(dig(platform_package, *RELEASE, default=""))
    return version if version and not known_release(version) else None
