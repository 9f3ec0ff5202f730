# Needs the Prometheus Operator's CRDs, and is therefore no part of the base.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: gitopsd
resources:
  - pod-monitor.yaml
  - alerts.yaml
configMapGenerator:
  - name: gitopsd-dashboard
    files: [gitopsd.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
