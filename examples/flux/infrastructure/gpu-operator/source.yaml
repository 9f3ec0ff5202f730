apiVersion: v1
kind: Namespace
metadata: {name: gpu-operator}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: nvidia, namespace: gpu-operator}
spec:
  interval: 24h
  url: https://charts.example.com/nvidia
