# Plain manifests are layered like definitions.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: gpus
  namespace: training
spec:
  hard:
    requests.nvidia.com/gpu: "8"
