"""A folder with a kustomization.yaml, built by the real kustomize."""
