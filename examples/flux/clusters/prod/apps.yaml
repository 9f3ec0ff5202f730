apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: inference, namespace: flux-system}
spec:
  interval: 1h
  path: ./apps/inference
  prune: true
  sourceRef: {kind: GitRepository, name: flux-system}
  dependsOn:
    - name: gpu-operator
