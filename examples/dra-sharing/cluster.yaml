# The facts stand in for the cluster in `validate` and in offline plans.
apiVersion: gitopsd.io/v1alpha1
kind: Cluster
metadata:
  name: shared
spec:
  facts:
    runtime: containerd
    draFeatureGates:  # as the NVIDIA DRA driver is installed; both are off by default
      TimeSlicingSettings: true
      MPSSupport: true
    nodes:
    - {name: l40s-1, os: ubuntu, osVersion: "24.04"}
    - {name: l40s-2, os: ubuntu, osVersion: "24.04"}
