# The facts stand in for the cluster in `validate` and in offline plans.
apiVersion: gitopsd.io/v1alpha1
kind: Cluster
metadata:
  name: amd
spec:
  facts:
    nodes:
    - name: mi300-1
      os: ubuntu
      osVersion: "22.04"
      kernel: 6.8.0-40-generic
      labels: {feature.node.kubernetes.io/amd-gpu: "true", pool: canary}
    - name: mi300-2
      os: ubuntu
      osVersion: "22.04"
      kernel: 6.8.0-40-generic
      labels: {feature.node.kubernetes.io/amd-gpu: "true", pool: main}
    - name: mi300-3
      os: ubuntu
      osVersion: "22.04"
      kernel: 6.8.0-40-generic
      labels: {feature.node.kubernetes.io/amd-gpu: "true", pool: main}
    - name: mi300-4
      os: ubuntu
      osVersion: "22.04"
      kernel: 6.8.0-40-generic
      labels: {feature.node.kubernetes.io/amd-gpu: "true", pool: main}
    - name: mi300-5
      os: ubuntu
      osVersion: "22.04"
      kernel: 6.8.0-40-generic
      labels: {feature.node.kubernetes.io/amd-gpu: "true", pool: main}
    - name: mi300-6
      os: ubuntu
      osVersion: "22.04"
      kernel: 6.8.0-40-generic
      labels: {feature.node.kubernetes.io/amd-gpu: "true", pool: main}
