"""A kind that no cluster will serve. Left alone, it would be waited for, and its object pruned."""

from gitopsd.model.findings import nearest
from gitopsd.model.objects import Kind
from gitopsd.model.schema.mismatches import Mismatches, shown

# No CRD can add to these, or make another like them: its group needs a dot.
_CLOSED = {
    "": """Binding ComponentStatus ConfigMap Endpoints Event LimitRange Namespace Node
        PersistentVolume PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota
        Secret Service ServiceAccount""",
    "apps": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
    "autoscaling": "HorizontalPodAutoscaler",
    "batch": "CronJob Job",
    "policy": "PodDisruptionBudget",
}
# Others may share these groups, so only case, stray marks and a plural give a mistake away.
_OPEN = {
    "amd.com": "DeviceConfig",
    "cozystack.io": "Package PackageSource",
    "networking.k8s.io": "Ingress IngressClass NetworkPolicy",
    "nvidia.com": "ClusterPolicy NVIDIADriver",
    "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding Role RoleBinding",
    "resource.k8s.io": "DeviceClass ResourceClaim ResourceClaimTemplate",
}
_KINDS = {group: kinds.split() for group, kinds in (_CLOSED | _OPEN).items()}


def check_kind(found: Mismatches, kind: Kind) -> None:
    known = _KINDS.get(kind.group, [])
    if kind.kind in known:
        return
    letters = "".join(filter(str.isalnum, kind.kind)).lower()
    meant = next((name for name in known if letters in _spellings(name.lower())), None)
    if "." not in kind.group:
        for group in (group for group in _KINDS if kind.kind in _KINDS[group]):
            complaint = f"names an API group that has no {kind.kind}"
            hint = f'It is in "{group}".' if group else "It has apiVersion v1."
            found.add("manifest/unknown-kind", ("apiVersion",), complaint, hint)
            return
        meant = meant or nearest(kind.kind, known)
    if meant:
        complaint = f"is {shown(kind.kind)}, which this API group does not have"
        found.add("manifest/unknown-kind", ("kind",), complaint, f'Did you mean "{meant}"?')


def _spellings(name: str) -> tuple[str, ...]:
    return name, f"{name}s", f"{name}es", f"{name.removesuffix('y')}ies"
