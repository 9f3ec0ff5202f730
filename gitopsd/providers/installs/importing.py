"""A running operator's Helm release, as the `install` of its definition."""

import base64
import gzip
import json
import zlib
from collections.abc import Callable
from typing import NamedTuple

from gitopsd.model.fields.paths import dig, with_value
from gitopsd.model.live import Query, whole
from gitopsd.model.objects import (
    ADOPT_ANNOTATION,
    DEPLOYMENT,
    SECRET,
    ObjectId,
    annotations_of,
    labels_of,
)
from gitopsd.model.ownership import HELM_RELEASE, end_of_release, is_from_helm
from gitopsd.model.record import Json
from gitopsd.providers.context import Context

_REVIEW = (
    "Run `gitopsd plan` before the first sync: it should change only metadata. For any other "
    "difference, add the value under install.values, or the chart's repository under install.chart."
)


class Vendors(NamedTuple):
    """What is known of a vendor's chart."""

    is_operator: Callable[[ObjectId], bool]
    release_name: str
    own_values: Callable[[Json], Json]
    """Drops the values for which the definition has fields."""


def with_install(definition: Json, vendors: Vendors, context: Context) -> tuple[Json, list[str]]:
    """Also gives what is left to do."""
    namespace = definition["metadata"]["namespace"]
    deployments = context.select(Query(DEPLOYMENT, whole, namespace))
    operator = next((it for it in deployments if vendors.is_operator(ObjectId.of(it))), None)
    if operator is None:
        return definition, [f"No operator runs in {namespace}, so `install` is left out."]
    instance = labels_of(operator).get("app.kubernetes.io/instance", vendors.release_name)
    name = annotations_of(operator).get(HELM_RELEASE, instance)
    query = Query(SECRET, _values, namespace, f"owner=helm,status=deployed,name={name}")
    install = {
        "releaseName": name if name != vendors.release_name else None,
        "values": vendors.own_values(next(iter(context.select(query)), {})),
    }
    definition = with_value(definition, ("metadata", "annotations", ADOPT_ANNOTATION), "true")
    definition["spec"] = definition["spec"] | {"install": {k: v for k, v in install.items() if v}}
    others = "Before the first sync, have the tool that installs the operator stop and keep it."
    is_helms = is_from_helm(operator)
    return definition, [_REVIEW, f"After it: {end_of_release(operator)}" if is_helms else others]


def _values(secret: Json) -> Json | None:
    """Those that Helm was given. It stores a release as gzipped JSON, in base64 of its own."""
    try:
        packed = base64.b64decode(base64.b64decode(secret["data"]["release"]))
        values: Json = dig(json.loads(gzip.decompress(packed)), "config", default={})
    except (LookupError, ValueError, OSError, EOFError, zlib.error):
        return None
    return values
