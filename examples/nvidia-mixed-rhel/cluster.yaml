# The facts stand in for the cluster in `validate` and in offline plans.
apiVersion: gitopsd.io/v1alpha1
kind: Cluster
metadata:
  name: mixed-rhel
spec:
  facts:
    runtime: cri-o
    nodes:
    - {name: a100-1, os: rhel, osVersion: "8.6", labels: {pool: rhel8}}
    - {name: a100-2, os: rhel, osVersion: "8.10", labels: {pool: rhel8}}
    - {name: h100-1, os: rhel, osVersion: "9.4", labels: {pool: rhel9}}
    - {name: h100-2, os: rhel, osVersion: "9.7", labels: {pool: rhel9}}
    - {name: h100-3, os: rhel, osVersion: "9.7", labels: {pool: rhel9}}
