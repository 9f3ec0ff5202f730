"""How a provider describes the schemas of its operator's resources."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel

from gitopsd.model.crds import definition, resource_schema
from gitopsd.model.objects import Kind
from gitopsd.model.openapi import FREE_FORM, Release, schema_of
from gitopsd.model.paths import FieldPath
from gitopsd.model.record import Json
from gitopsd.providers.kubernetes.scope import is_cluster_scoped
from gitopsd.providers.kubernetes.structural import Rule


@dataclass(frozen=True)
class Resource:
    kind: Kind
    version: str
    plural: str
    spec: type[BaseModel]
    short_names: Sequence[str] = ()
    columns: Sequence[Json] = ()

    def schema(self, release: Release | None = None) -> Json:
        """Of the whole object. Its status is the operator's business."""
        status = {"type": "object", FREE_FORM: True}
        return resource_schema(spec=schema_of(self.spec, release), status=status)

    def crd(self) -> Json:
        return definition(
            self.kind,
            self.version,
            self.plural,
            self.schema(),
            namespaced=not is_cluster_scoped(self.kind),
            columns=self.columns,
            shortNames=self.short_names,
        )


@dataclass(frozen=True)
class Patch:
    """A free-form field of a definition that is a merge patch on these models.

    In its path, 0 stands for every item of a list and "*" for every value of a map.
    """

    definition: str
    path: FieldPath
    models: Sequence[type[BaseModel]]


@dataclass(frozen=True)
class Schemas:
    resources: Sequence[Resource]
    releases: Sequence[str]
    """Those whose CRDs the models describe, oldest first."""
    patches: Sequence[Patch] = ()
    meanings: Mapping[str, str] = field(default_factory=dict)
    """Patterns in words."""
    rules: Sequence[Rule] = ()

    def release_for(self, version: str | None) -> str:
        """The one of that minor series, else the newest."""
        matching = (known for known in self.releases if series(known) == series(version or ""))
        return next(matching, self.releases[-1])


def series(version: str) -> Release:
    match = re.match(r"v?(\d{1,9})\.(\d{1,9})", version)
    return tuple(map(int, match.groups())) if match else ()
