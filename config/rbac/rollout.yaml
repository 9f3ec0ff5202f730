# Optional: what `spec.rollout` needs of a Sync that acts as an account of its own.
# Bind this one with a ClusterRoleBinding. It lets its holder cordon any node and evict any pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gitopsd-rollout
rules:
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch, patch]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [apps]
  resources: [daemonsets, controllerrevisions]
  verbs: [list, watch]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims]
  verbs: [list, watch]
- apiGroups: [amd.com]
  resources: [deviceconfigs]
  verbs: [list, watch]
---
# Bind this one with a RoleBinding in the GPU operator's namespace: checks run there, and a driver
# pod that has failed is deleted there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gitopsd-rollout-operator
rules:
- apiGroups: [batch]
  resources: [jobs]
  verbs: [create, delete]
- apiGroups: [""]
  resources: [pods]
  verbs: [delete]
