apiVersion: v1
kind: Namespace
metadata:
  name: gpu-operator
  labels:
    pod-security.kubernetes.io/enforce: privileged  # driver pods load kernel modules
---
apiVersion: v1
kind: Namespace
metadata:
  name: notebooks
---
apiVersion: v1
kind: Namespace
metadata:
  name: inference
