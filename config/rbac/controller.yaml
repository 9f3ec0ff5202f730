apiVersion: v1
kind: ServiceAccount
metadata:
  name: gitopsd
---
# As strong as cluster-admin: Git may hold any kind, roles included, and a Sync with a
# serviceAccountName is confined by impersonating that account.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gitopsd-controller
rules:
- apiGroups: ["*"]
  resources: ["*"]
  verbs: ["*"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gitopsd-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: gitopsd-controller
subjects:
- kind: ServiceAccount
  name: gitopsd
