apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: gpu-operator, namespace: flux-system}
spec:
  interval: 1h
  path: ./infrastructure/gpu-operator
  prune: true
  sourceRef: {kind: GitRepository, name: flux-system}
  postBuild:
    substitute: {gpu_slices: "4"}
