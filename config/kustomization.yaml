apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: gitopsd
resources:
- namespace.yaml
- crds.yaml
- admission.yaml
- rbac/controller.yaml
- rbac/on-call.yaml
- rbac/viewer.yaml
- controller.yaml
