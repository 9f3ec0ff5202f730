# Each replica reports its own Syncs, so every pod is scraped, not the Service.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: gitopsd
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: gitopsd}
  podMetricsEndpoints:
    - port: http
      interval: 30s
