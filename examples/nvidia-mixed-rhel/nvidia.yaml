# One driver DaemonSet cannot serve RHEL 8 and 9: its image would flip between the two.
# Each pool becomes an NVIDIADriver. Take `driverPools` out, and `validate` says so.
apiVersion: gitopsd.io/v1alpha1
kind: NvidiaGPU
metadata:
  name: cluster-policy
  namespace: gpu-operator
spec:
  operatorVersion: v26.7.0
  policy:  # only what differs from the operator's defaults
    driver:  # the pools inherit this
      version: "580.82.07"
      upgradePolicy:
        maxParallelUpgrades: 1
  driverPools:
  - name: rhel8
    nodeSelector: {pool: rhel8}
    driver:
      version: "570.172.08"
  - name: rhel9
    nodeSelector: {pool: rhel9}
