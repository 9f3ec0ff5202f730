# A viewer who may also ask for a sync, approval, suspension, rollback or ack. Never add a
# write to Syncs, Inventories, Leases or any status: each would let its holder apply anything.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gitopsd-on-call
rules:
- apiGroups: [gitopsd.io]
  resources: [operations]
  verbs: [create]
- apiGroups: [gitopsd.io]
  resources: [syncs, inventories, operations, drifts]
  verbs: [get, list, watch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch]
# The fleet, for health and for what a held change would hit.
- apiGroups: [""]
  resources: [nodes, pods]
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [daemonsets, deployments]
  verbs: [get, list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims, resourceclaimtemplates, deviceclasses]
  verbs: [get, list, watch]
- apiGroups: [nvidia.com]
  resources: [clusterpolicies, nvidiadrivers]
  verbs: [get, list, watch]
- apiGroups: [amd.com]
  resources: [deviceconfigs]
  verbs: [get, list, watch]
- apiGroups: [cozystack.io]
  resources: [packages, packagesources]
  verbs: [get, list, watch]
- apiGroups: [helm.toolkit.fluxcd.io]
  resources: [helmreleases]
  verbs: [get, list, watch]
