"""Cozystack's packages in each release: which bundle emits them, and what they are made of.

The tables leave out the prefix `cozystack.`, and list only what departs from the usual.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

PREFIX = "cozystack."
FULL, GENERIC, HOSTED = "isp-full", "isp-full-generic", "isp-hosted"
OWN_DATA_PLANE = (FULL, GENERIC)
KNOWN_SYSTEMS = (FULL, GENERIC, HOSTED)
ANY_SYSTEM = ()
ALWAYS, ON_REQUEST = "default", "enabledPackages"


class Offer(NamedTuple):
    """How a bundle emits a package."""

    bundle: str
    systems: tuple[str, ...]
    """The values of `bundles.system.variant` that have it."""
    when: str
    """`ALWAYS`, `ON_REQUEST`, or the platform value that switches it on."""


class Variant(NamedTuple):
    needs: tuple[str, ...]
    components: tuple[str, ...]


class Source(NamedTuple):
    """A PackageSource."""

    offer: Offer | None
    variants: Mapping[str, Variant]


_OFFERS: dict[Offer | None, str] = {
    Offer("system", ANY_SYSTEM, ALWAYS): """
        backup-controller backupstrategy-controller bucket-application cert-manager
        cozystack-basics cozystack-engine etcd-application etcd-operator flux-plunger
        flux-shard-operator gateway-api-crds gateway-application goldpinger grafana-operator
        info-application ingress-application metrics-server monitoring-agents
        monitoring-application objectstorage-controller postgres-operator
        prometheus-operator-crds seaweedfs-application tenant-application velero
        vertical-pod-autoscaler victoria-metrics-operator""",
    Offer("system", KNOWN_SYSTEMS, ALWAYS): "cozystack-scheduler networking",
    Offer("system", OWN_DATA_PLANE, ALWAYS): """
        cozy-proxy kubeovn-plunger kubeovn-webhook linstor linstor-scheduler metallb multus
        reloader securitygroup-controller snapshot-controller""",
    Offer("system", ANY_SYSTEM, ON_REQUEST): """
        bootbox bootbox-application external-dns external-dns-application
        external-secrets-operator hetzner-robotlb kuberture linstor-gui nfs-driver telepresence""",
    Offer("system", ANY_SYSTEM, "authentication.oidc.enabled"): "keycloak keycloak-operator",
    Offer("system", ANY_SYSTEM, "publishing.proxyProtocol"): "ouroboros",
    Offer("iaas", OWN_DATA_PLANE, ALWAYS): """
        capi-operator capi-provider-bootstrap-kubeadm capi-provider-core capi-provider-cp-kamaji
        capi-provider-infra-kubevirt computeplane-application kamaji kubernetes-application
        kubernetes-nodes-application kubevirt kubevirt-cdi virtualprivatecloud-application
        vm-disk-application vm-instance-application""",
    Offer("iaas", OWN_DATA_PLANE, ON_REQUEST): "gpu-operator hami vm-default-images",
    Offer("paas", KNOWN_SYSTEMS, ALWAYS): """
        clickhouse-application clickhouse-operator foundationdb-application foundationdb-operator
        harbor-application kafka-application kafka-operator mariadb-application mariadb-operator
        mongodb-application mongodb-operator nats-application openbao-application
        opensearch-application opensearch-operator postgres-application qdrant-application
        rabbitmq-application rabbitmq-operator redis-application redis-operator""",
    Offer("naas", KNOWN_SYSTEMS, ALWAYS): """
        http-cache-application tcp-balancer-application vpn-application""",
    None: """
        cluster-autoscaler-azure cluster-autoscaler-hetzner clustersecret-operator ingress-nginx
        local-ccm monitoring""",
}

REQUESTED_AS = {"cozystack.bootbox-application": "cozystack.bootbox"}

# The first is the one that a bundle picks, unless a value says otherwise.
_VARIANTS = {
    "capi-provider-bootstrap-kubeadm": "default kubevirt",
    "capi-provider-cp-kamaji": "default kamaji",
    "capi-provider-infra-kubevirt": "default kubevirt",
    "computeplane-application": "kubevirt",
    "cozystack-engine": "default oidc",
    "cozystack-scheduler": "default linstor",
    "gpu-operator": "default vgpu container",
    "kubernetes-application": "kubevirt",
    "kubernetes-nodes-application": "kubevirt",
    "monitoring-application": "default oidc",
    "networking": "noop cilium cilium-generic cilium-kilo kubeovn-cilium kubeovn-cilium-generic",
    "virtualprivatecloud-application": "kubevirt",
    "vm-disk-application": "kubevirt",
    "vm-instance-application": "kubevirt",
}

VARIANT_BY_SYSTEM = {
    "cozystack.networking": {FULL: "kubeovn-cilium", GENERIC: "kubeovn-cilium-generic"},
    "cozystack.cozystack-scheduler": {FULL: "linstor", GENERIC: "linstor"},
}

# Every application needs cozystack-engine, and every package but these needs networking.
_WITHOUT_NETWORKING = """
    clickhouse-application computeplane-application cozystack-basics cozystack-scheduler
    flux-plunger flux-shard-operator gateway-api-crds gateway-application hami kubeovn-webhook
    linstor-gui linstor-scheduler networking prometheus-operator-crds"""

_KUBERNETES = "kubernetes-application kubernetes-nodes-application"

# A package, and those that need it; `package/variant` where only one variant does.
_NEEDED_BY = {
    "backup-controller": "backupstrategy-controller",
    "bootbox-application": "bootbox",
    "bucket-application": "backupstrategy-controller",
    "capi-operator": f"""{_KUBERNETES} capi-provider-bootstrap-kubeadm capi-provider-core
        capi-provider-cp-kamaji capi-provider-infra-kubevirt""",
    "capi-provider-bootstrap-kubeadm": _KUBERNETES,
    "capi-provider-core": _KUBERNETES,
    "capi-provider-cp-kamaji": _KUBERNETES,
    "capi-provider-infra-kubevirt": _KUBERNETES,
    "cert-manager": """capi-operator cozystack-engine etcd-operator flux-plunger
        flux-shard-operator foundationdb-operator gateway-application ingress-nginx kamaji
        kubeovn-plunger kubeovn-webhook linstor linstor-scheduler mariadb-operator
        mongodb-operator postgres-operator rabbitmq-operator snapshot-controller
        vertical-pod-autoscaler victoria-metrics-operator""",
    "clickhouse-operator": "clickhouse-application",
    "cozystack-basics": "backupstrategy-controller kubevirt-cdi",
    "cozystack-engine": "cozystack-basics flux-plunger flux-shard-operator",
    "etcd-application": "tenant-application",
    "etcd-operator": "etcd-application",
    "foundationdb-operator": "foundationdb-application",
    "gateway-api-crds": """cert-manager cozystack-basics gateway-application networking/cilium
        networking/cilium-generic networking/cilium-kilo networking/kubeovn-cilium
        networking/kubeovn-cilium-generic""",
    "gateway-application": "tenant-application",
    "gpu-operator": "hami",
    "grafana-operator": "monitoring monitoring-application",
    "info-application": "tenant-application",
    "ingress-application": "ouroboros tenant-application",
    "kafka-operator": "kafka-application",
    "kamaji": "capi-provider-cp-kamaji",
    "keycloak": "cozystack-engine/oidc keycloak-operator",
    "keycloak-operator": "cozystack-engine/oidc monitoring-application/oidc",
    "kubernetes-application": "computeplane-application",
    "kubevirt": "capi-provider-infra-kubevirt vm-instance-application",
    "kubevirt-cdi": "vm-default-images vm-disk-application",
    "linstor": "linstor-gui linstor-scheduler",
    "linstor-scheduler": "cozystack-scheduler/linstor",
    "mariadb-operator": "mariadb-application",
    "metrics-server": "monitoring-agents",
    "monitoring-agents": "velero",
    "monitoring-application": "tenant-application",
    "multus": "virtualprivatecloud-application",
    "objectstorage-controller": "backupstrategy-controller bucket-application harbor-application",
    "opensearch-operator": "opensearch-application",
    "postgres-operator": """harbor-application keycloak monitoring monitoring-application
        postgres-application""",
    "prometheus-operator-crds": """clickhouse-operator goldpinger ingress-nginx kafka-operator
        kuberture kubevirt mariadb-operator metrics-server mongodb-operator monitoring
        opensearch-operator postgres-operator""",
    "rabbitmq-operator": "rabbitmq-application",
    "redis-operator": "harbor-application redis-application",
    "reloader": "linstor",
    "seaweedfs-application": "tenant-application",
    "snapshot-controller": "linstor",
    "tenant-application": "cozystack-basics",
    "velero": "backupstrategy-controller",
    "vertical-pod-autoscaler": "etcd-operator monitoring monitoring-agents",
    "victoria-metrics-operator": """kubeovn-plunger linstor monitoring monitoring-agents
        monitoring-application""",
}

_CILIUM = "cilium cilium-networkpolicy"
_ENGINE = """application-definition-crd cozystack-api cozystack-controller dashboard
    lineage-controller-webhook"""

# Those that become a HelmRelease. Usually one, named as the package, or X-rd for X-application.
_COMPONENTS = {
    "capi-provider-bootstrap-kubeadm": "capi-providers-bootstrap",
    "capi-provider-core": "capi-providers-core",
    "capi-provider-cp-kamaji": "capi-providers-cpprovider",
    "capi-provider-infra-kubevirt": "capi-providers-infraprovider",
    "cert-manager": "cert-manager cert-manager-crds cert-manager-issuers",
    "cozystack-engine": _ENGINE,
    "cozystack-engine/oidc": f"{_ENGINE} keycloak-configure",
    "etcd-operator": "etcd-operator etcd-operator-crds",
    "gateway-application": "",
    "kubevirt": "kubevirt kubevirt-instancetypes kubevirt-operator",
    "kubevirt-cdi": "kubevirt-cdi kubevirt-cdi-operator",
    "linstor": "linstor piraeus-operator piraeus-operator-crds",
    "networking": _CILIUM,
    "networking/cilium-kilo": "cilium kilo",
    "networking/kubeovn-cilium": f"{_CILIUM} kubeovn",
    "networking/kubeovn-cilium-generic": f"{_CILIUM} kubeovn",
    "networking/noop": "",
    "vertical-pod-autoscaler": "vertical-pod-autoscaler vertical-pod-autoscaler-crds",
}

# The bundle gives it values although it becomes no HelmRelease.
UNINSTALLED_COMPONENTS = {"cozystack.tenant-application": ("tenant",)}

# By component: what goes when its HelmRelease does, mostly because its chart owns CRDs.
LOSSES = {
    "cilium": "the cluster's pod network",
    "kamaji": "every tenant control plane",
    "kubeovn": "the cluster's pod network",
    "kubevirt": "the KubeVirt installation and its VMs",
    "kubevirt-operator": "the KubeVirt installation and its VMs",
    "linstor": "the LINSTOR cluster and access to its volumes",
    "mariadb-operator": "every MariaDB database",
    "metallb": "every MetalLB address pool",
    "piraeus-operator-crds": "the LINSTOR cluster and access to its volumes",
}


class Departures(NamedTuple):
    """How a release's catalog differs from the tables above."""

    absent: tuple[str, ...] = ()
    offers: tuple[tuple[str, Offer | None], ...] = ()
    not_needed: tuple[tuple[str, str], ...] = ()
    """A package, and a dependency that it does not have."""


@cache
def sources(departures: Departures) -> Mapping[str, Source]:
    """By full name, sorted."""
    offers = {name: offer for offer, names in _OFFERS.items() for name in names.split()}
    offers.update(departures.offers)
    dependants = {need: set(names.split()) for need, names in _NEEDED_BY.items()}
    dependants["networking"] = offers.keys() - _WITHOUT_NETWORKING.split()
    dependants["cozystack-engine"] |= {name for name in offers if name.endswith("-application")}
    for name, need in departures.not_needed:
        dependants[need].remove(name)

    def variant(name: str, key: str) -> Variant:
        usual = _COMPONENTS.get(name, name.replace("-application", "-rd"))
        needs = (need for need, names in dependants.items() if name in names or key in names)
        return Variant(
            tuple(sorted(PREFIX + need for need in needs)),
            tuple(_COMPONENTS.get(key, usual).split()),
        )

    return {
        PREFIX + name: Source(
            offers[name],
            {v: variant(name, f"{name}/{v}") for v in _VARIANTS.get(name, "default").split()},
        )
        for name in sorted(offers)
        if name not in departures.absent
    }
