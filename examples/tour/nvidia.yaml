# Expands to a ClusterPolicy, and a ConfigMap for time slicing.
apiVersion: gitopsd.io/v1alpha1
kind: NvidiaGPU
metadata:
  name: cluster-policy
  namespace: gpu-operator
spec:
  operatorVersion: v26.7.0
  policy:  # only what differs from the operator's defaults
    driver:
      version: "580.82.07"  # a change evicts GPU pods, so it waits for `gitopsd approve`
  timeSlicing:
    replicas: 4
