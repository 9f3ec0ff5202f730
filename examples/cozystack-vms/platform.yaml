# Cozystack with whole GPUs passed through to KubeVirt virtual machines.
apiVersion: gitopsd.io/v1alpha1
kind: CozystackPlatform
metadata:
  name: platform
spec:
  release: v1.6
  variant: isp-full-generic
  delivery: packages  # use `platform` where Cozystack's own bundles already run
  values:  # Cozystack's own platform values
    publishing:
      host: cloud.example.com
      apiServerEndpoint: https://api.cloud.example.com:6443
    bundles:
      enabledPackages:
      - cozystack.gpu-operator
      iaas:
        gpuOperatorVariant: default  # passthrough; `vgpu` splits a card between VMs
    gpu:
      permittedHostDevices:  # cards beyond Cozystack's own table
        pciHostDevices:
        - pciVendorSelector: "10DE:26B1"
          resourceName: nvidia.com/AD102GL_RTX_6000_ADA_GENERATION
          externalResourceProvider: true
