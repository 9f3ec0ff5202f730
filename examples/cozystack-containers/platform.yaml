# Cozystack with GPUs for pods. The hosts bring the NVIDIA driver and the container toolkit.
apiVersion: gitopsd.io/v1alpha1
kind: CozystackPlatform
metadata:
  name: platform
spec:
  release: next  # the bundle of v1.6 does not offer the container variant
  variant: isp-full-generic  # for hosts that do not run Talos
  values:  # Cozystack's own platform values
    publishing:
      host: ml.example.com
      apiServerEndpoint: https://api.ml.example.com:6443
    bundles:
      enabledPackages:
      - cozystack.gpu-operator
      iaas:
        gpuOperatorVariant: container
  overrides:  # Package settings that the bundle does not expose
    cozystack.gpu-operator:
      components:
        gpu-operator:
          values:
            gpu-operator:
              dcgmExporter:
                resources:
                  limits: {memory: 1Gi}
