# Prod upgrades two nodes at a time, and lets training jobs finish first.
apiVersion: gitopsd.io/v1alpha1
kind: NvidiaGPU
metadata:
  name: cluster-policy
  namespace: gpu-operator
spec:
  policy:
    driver:
      upgradePolicy:
        maxParallelUpgrades: 2
        waitForCompletion:
          podSelector: workload=training
          timeoutSeconds: 7200
