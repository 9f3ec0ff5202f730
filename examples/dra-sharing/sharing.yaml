# Each expands to a ResourceClaimTemplate. The containers that use one claim share its GPU.
apiVersion: gitopsd.io/v1alpha1
kind: GpuSharing
metadata:
  name: time-sliced
  namespace: notebooks
spec:
  device: gpu
  sharing:
    strategy: TimeSlicing
    timeSlicingConfig:
      interval: Long
---
apiVersion: gitopsd.io/v1alpha1
kind: GpuSharing
metadata:
  name: half-each
  namespace: inference
spec:
  device: gpu
  sharing:
    strategy: MPS
    mpsConfig:
      defaultActiveThreadPercentage: 50
      defaultPinnedDeviceMemoryLimit: 20Gi
