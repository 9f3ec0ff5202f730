# Raises the quota of the base.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: gpus
  namespace: training
spec:
  hard:
    requests.nvidia.com/gpu: "56"
