# Expands to one DeviceConfig for each pool.
apiVersion: gitopsd.io/v1alpha1
kind: AmdGPU
metadata:
  name: mi300
  namespace: kube-amd-gpu
spec:
  operatorVersion: v1.5.1
  config:  # the DeviceConfig spec that the pools share
    selector:
      feature.node.kubernetes.io/amd-gpu: "true"
    driver:
      enable: true
      version: "6.4.1"
      image: registry.example.com/gpu/amdgpu-driver
      upgradePolicy:
        enable: true
        maxParallelUpgrades: 1
    devicePlugin:
      enableNodeLabeller: true
    metricsExporter:
      enable: true
  pools:
  - name: mi300
    selector: {pool: main}
  - name: mi300-canary
    selector: {pool: canary}
    config:
      driver:
        version: "6.4.2"
