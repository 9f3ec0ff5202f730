"""How a provider describes the schemas of its operator's resources."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel

from gitopsd.model.fields.paths import FieldPath
from gitopsd.model.objects import Kind, ObjectId
from gitopsd.model.record import Json
from gitopsd.model.schema.definitions import definition, resource_schema
from gitopsd.model.schema.openapi import FREE_FORM, schema_of
from gitopsd.providers.kubernetes.scope import is_cluster_scoped
from gitopsd.providers.kubernetes.structural import Rule, defaulted
from gitopsd.providers.versions import Releases, Versioned, numbers


@dataclass(frozen=True)
class Resource:
    kind: Kind
    version: str
    plural: str
    spec: type[BaseModel]
    short_names: Sequence[str] = ()
    columns: Sequence[Json] = ()

    def schema(self, version: str = "") -> Json:
        """Of the whole object, by default in the newest release. Its status is the operator's."""
        status = {"type": "object", FREE_FORM: True}
        return resource_schema(spec=schema_of(self.spec, numbers(version) or None), status=status)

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
    releases: Releases[Versioned]
    patches: Sequence[Patch] = ()
    meanings: Mapping[str, str] = field(default_factory=dict)
    """Patterns in words."""
    rules: Sequence[Rule] = ()

    def release_for(self, version: str | None) -> str:
        """Its own or the latest of its minor series, else the newest."""
        return (self.releases.find(version or "") or self.releases.newest).version

    def resource(self, kind: Kind) -> Resource | None:
        return next((each for each in self.resources if each.kind == kind), None)

    def with_defaults(self, body: Json, version: str | None) -> Json:
        """As that operator version's CRD would store it. Other kinds come back unchanged."""
        resource = self.resource(ObjectId.of(body).type)
        if resource is None:
            return body
        stored: Json = defaulted(body, resource.schema(self.release_for(version)))
        return stored
