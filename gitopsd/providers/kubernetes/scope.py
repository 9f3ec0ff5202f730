"""What is known of kinds without a cluster to ask."""

from gitopsd.model.objects import Kind

# Every group that the API server itself serves, with its cluster-scoped kinds.
_BUILT_IN = {
    "": "ComponentStatus Namespace Node PersistentVolume",
    "admissionregistration.k8s.io": """MutatingAdmissionPolicy MutatingAdmissionPolicyBinding
        MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding
        ValidatingWebhookConfiguration""",
    "apiextensions.k8s.io": "CustomResourceDefinition",
    "apiregistration.k8s.io": "APIService",
    "apps": "",
    "authentication.k8s.io": "SelfSubjectReview TokenReview",
    "authorization.k8s.io": "SelfSubjectAccessReview SelfSubjectRulesReview SubjectAccessReview",
    "autoscaling": "",
    "batch": "",
    "certificates.k8s.io": "CertificateSigningRequest ClusterTrustBundle",
    "coordination.k8s.io": "",
    "discovery.k8s.io": "",
    "events.k8s.io": "",
    "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
    "networking.k8s.io": "IngressClass IPAddress ServiceCIDR",
    "node.k8s.io": "RuntimeClass",
    "policy": "",
    "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding",
    "resource.k8s.io": "DeviceClass DeviceTaintRule ResourceSlice",
    "scheduling.k8s.io": "PriorityClass",
    "storage.k8s.io": "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
}
_CUSTOM = {
    "cozystack.io": "Package PackageSource",
    "nfd.k8s-sigs.io": "NodeFeatureRule",
    "nvidia.com": "ClusterPolicy NVIDIADriver",
}
_CLUSTER_SCOPED = frozenset(
    Kind(group, kind) for group, kinds in (_BUILT_IN | _CUSTOM).items() for kind in kinds.split()
)


def is_cluster_scoped(kind: Kind) -> bool:
    """False also for a kind that is not known."""
    return kind in _CLUSTER_SCOPED


def is_built_in(kind: Kind) -> bool:
    return kind.group in _BUILT_IN
