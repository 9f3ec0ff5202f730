apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: root, namespace: argocd}
spec:
  project: default
  destination: {server: https://kubernetes.default.svc, namespace: argocd}
  source:
    repoURL: https://git.example.com/platform/config.git
    targetRevision: main
    path: apps
  syncPolicy:
    automated: {prune: true}
