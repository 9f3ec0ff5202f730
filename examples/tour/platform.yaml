# Expands to Cozystack's Packages. Its gpu-operator Package stays off: it would make a second
# ClusterPolicy beside the one of nvidia.yaml.
apiVersion: gitopsd.io/v1alpha1
kind: CozystackPlatform
metadata:
  name: platform
spec:
  release: v1.6
  variant: isp-full
  values:
    publishing:
      host: tour.example.com
      apiServerEndpoint: https://api.tour.example.com:6443
