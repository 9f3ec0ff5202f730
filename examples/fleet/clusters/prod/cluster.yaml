# Sync this folder. Its documents are merge patches on those of the same name in the base.
apiVersion: gitopsd.io/v1alpha1
kind: Cluster
metadata:
  name: prod
spec:
  include: [../../base]
  facts:  # stand in for the cluster in `validate` and in offline plans
    runtime: containerd
    nodes:
    - {name: prod-gpu-1, os: ubuntu, osVersion: "24.04"}
    - {name: prod-gpu-2, os: ubuntu, osVersion: "24.04"}
    - {name: prod-gpu-3, os: ubuntu, osVersion: "24.04"}
    - {name: prod-gpu-4, os: ubuntu, osVersion: "24.04"}
    - {name: prod-gpu-5, os: ubuntu, osVersion: "24.04"}
    - {name: prod-gpu-6, os: ubuntu, osVersion: "24.04"}
    - {name: prod-gpu-7, os: ubuntu, osVersion: "24.04"}
    - {name: prod-gpu-8, os: ubuntu, osVersion: "24.04"}
