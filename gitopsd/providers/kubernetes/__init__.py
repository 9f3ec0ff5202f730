"""What holds for any Kubernetes object: manifests, schemas, scope and health."""
