# Staging tries the next driver, and shares its few GPUs.
apiVersion: gitopsd.io/v1alpha1
kind: NvidiaGPU
metadata:
  name: cluster-policy
  namespace: gpu-operator
spec:
  policy:
    driver:
      version: "595.91.07"
  timeSlicing:
    replicas: 4
