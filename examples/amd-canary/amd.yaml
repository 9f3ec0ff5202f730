# A new driver goes to the canary pool first, and into `config` once it has held up there.
# Install the operator with crds.defaultCR.install=false: the chart's own DeviceConfig would
# claim the same nodes.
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
      image: registry.example.com/gpu/amdgpu-driver  # no tag: the operator appends one
      blacklist: true  # keeps the distribution's own amdgpu from loading
      upgradePolicy:  # without it, nodes keep the driver that they have
        enable: true
        maxParallelUpgrades: 2
        rebootRequired: true
        nodeDrainPolicy:
          timeoutSeconds: 600
    devicePlugin:  # without this section, v1.5.1 offers no GPUs
      enableNodeLabeller: true
    metricsExporter:
      enable: true
  pools:  # each is a DeviceConfig of that name; renaming one unloads its driver
  - name: mi300
    selector: {pool: main}
  - name: mi300-canary
    selector: {pool: canary}
    config:
      driver:
        version: "6.4.2"
      testRunner:
        enable: true
