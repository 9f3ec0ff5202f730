# The operator brings the kernel driver; the DRA driver, installed by its own chart, hands out GPUs.
apiVersion: gitopsd.io/v1alpha1
kind: NvidiaGPU
metadata:
  name: cluster-policy
  namespace: gpu-operator
spec:
  operatorVersion: v26.7.0
  policy:
    driver:
      version: "580.82.07"
    devicePlugin:
      enabled: false  # it would hand out the same GPUs a second time
