# What every cluster gets. To promote a driver, move its version here from clusters/staging.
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
