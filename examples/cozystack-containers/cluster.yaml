# The facts stand in for the cluster in `validate` and in offline plans.
apiVersion: gitopsd.io/v1alpha1
kind: Cluster
metadata:
  name: containers
spec:
  facts:
    runtime: containerd
    nodes:
    - {name: gpu-1, os: ubuntu, osVersion: "24.04"}
    - {name: gpu-2, os: ubuntu, osVersion: "24.04"}
