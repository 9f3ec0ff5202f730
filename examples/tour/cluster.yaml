# Settings of this cluster. The facts stand in for it in `validate` and in offline plans;
# with a cluster at hand, its own Nodes win.
apiVersion: gitopsd.io/v1alpha1
kind: Cluster
metadata:
  name: tour
spec:
  facts:
    runtime: containerd
    nodes:
    - name: h100-1
      os: ubuntu
      osVersion: "22.04"
      labels: {nvidia.com/gpu.present: "true"}
    - name: h100-2
      os: ubuntu
      osVersion: "22.04"
      labels: {nvidia.com/gpu.present: "true"}
    - name: h100-3
      os: ubuntu
      osVersion: "22.04"
      labels: {nvidia.com/gpu.present: "true"}
    - name: h100-4
      os: ubuntu
      osVersion: "22.04"
      labels: {nvidia.com/gpu.present: "true"}
    - name: mi300-1
      os: ubuntu
      osVersion: "22.04"
      labels: {feature.node.kubernetes.io/amd-gpu: "true", pool: main}
    - name: mi300-2
      os: ubuntu
      osVersion: "22.04"
      labels: {feature.node.kubernetes.io/amd-gpu: "true", pool: main}
    - name: mi300-3
      os: ubuntu
      osVersion: "22.04"
      labels: {feature.node.kubernetes.io/amd-gpu: "true", pool: canary}
