apiVersion: v1
kind: Namespace
metadata:
  name: kube-amd-gpu
  labels:
    pod-security.kubernetes.io/enforce: privileged  # driver pods load kernel modules
