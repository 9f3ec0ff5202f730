# Sync this folder. Its documents are merge patches on those of the same name in the base.
apiVersion: gitopsd.io/v1alpha1
kind: Cluster
metadata:
  name: staging
spec:
  include: [../../base]
  facts:  # stand in for the cluster in `validate` and in offline plans
    runtime: containerd
    nodes:
    - {name: staging-gpu-1, os: ubuntu, osVersion: "24.04"}
    - {name: staging-gpu-2, os: ubuntu, osVersion: "24.04"}
