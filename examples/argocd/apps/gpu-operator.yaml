apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: gpu-operator, namespace: argocd}
spec:
  project: default
  destination: {server: https://kubernetes.default.svc, namespace: gpu-operator}
  sources:
    - repoURL: https://charts.example.com/nvidia
      chart: gpu-operator
      targetRevision: v26.3.3
      helm:
        valueFiles: [$config/values/gpu-operator.yaml]
    - repoURL: https://git.example.com/platform/config.git
      targetRevision: main
      ref: config
  syncPolicy:
    automated: {prune: true}
    syncOptions: [CreateNamespace=true]
