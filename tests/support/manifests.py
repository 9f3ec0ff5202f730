"""Small valid objects."""

import base64


def manifest(api_version, kind, name, namespace="", *, labels=None, annotations=None, **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    metadata = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def config_map(name, namespace="", **data):
    return manifest("v1", "ConfigMap", name, namespace, data=data)


def secret(name, namespace="", **data):
    encoded = {key: base64.b64encode(value.encode()).decode() for key, value in data.items()}
    return manifest("v1", "Secret", name, namespace, data=encoded)


def deployment(name, namespace="", *, replicas=1, image="registry.example.com/app:1", **container):
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "template": {
            "metadata": {"labels": {"app": name}},
            "spec": {"containers": [{"name": "main", "image": image, **container}]},
        },
    }
    if replicas is not None:
        spec["replicas"] = replicas
    return manifest("apps/v1", "Deployment", name, namespace, spec=spec)


def open_crd(group, version, kind, *, scope="Namespaced"):
    """A CRD that takes any field, and has a status subresource."""
    plural = f"{kind.lower()}s"
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    served = {
        "name": version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": schema},
        "subresources": {"status": {}},
    }
    names = {"kind": kind, "plural": plural}
    spec = {"group": group, "scope": scope, "names": names, "versions": [served]}
    name = f"{plural}.{group}"
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec)
