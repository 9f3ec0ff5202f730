"""The frame of a CustomResourceDefinition."""

from collections.abc import Sequence

from gitopsd.model.objects import CRD, Kind
from gitopsd.model.record import Json


def definition(
    kind: Kind,
    version: str,
    plural: str,
    schema: Json,
    *,
    namespaced: bool = True,
    columns: Sequence[Json] = (),
    **names: Sequence[str],
) -> Json:
    """Has the status subresource where the schema has a status."""
    served: Json = {
        "name": version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": schema},
        "additionalPrinterColumns": [
            *columns,
            column("Age", ".metadata.creationTimestamp", "date"),
        ],
    }
    if "status" in schema["properties"]:
        served["subresources"] = {"status": {}}
    return {
        "apiVersion": f"{CRD.group}/v1",
        "kind": CRD.kind,
        "metadata": {"name": f"{plural}.{kind.group}"},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced" if namespaced else "Cluster",
            "names": {
                "kind": kind.kind,
                "listKind": f"{kind.kind}List",
                "singular": kind.kind.lower(),
                "plural": plural,
                **{key: list(values) for key, values in names.items() if values},
            },
            "versions": [served],
        },
    }


def resource_schema(**properties: Json) -> Json:
    envelope = {"apiVersion": "string", "kind": "string", "metadata": "object"}
    fields = {name: {"type": type} for name, type in envelope.items()}
    return {"type": "object", "properties": {**fields, **properties}}


def column(name: str, path: str, type: str = "string", *, wide: bool = False) -> Json:
    return {"name": name, "type": type, "jsonPath": path, **({"priority": 1} if wide else {})}
