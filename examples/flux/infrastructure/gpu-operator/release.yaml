apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: gpu-operator, namespace: gpu-operator}
spec:
  interval: 1h
  chart:
    spec:
      chart: gpu-operator
      version: v26.3.3
      sourceRef: {kind: HelmRepository, name: nvidia}
  values:
    driver:
      version: "580.126.20"
    devicePlugin:
      config: {name: time-slicing, default: any}
    dcgmExporter:
      resources:
        limits: {memory: 512Mi}
