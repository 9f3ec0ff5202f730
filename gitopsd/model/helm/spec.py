"""The spec of a HelmChart, and the `install` of an operator's definition."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from gitopsd.model.fields.paths import FieldPath
from gitopsd.model.objects import ObjectId
from gitopsd.model.record import Json, Strict

EXACT_VERSION = re.compile(r"v?\d+\.\d+\.\d+(-[\w.-]+)?(\+[\w.-]+)?", re.ASCII)
CHART_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*", re.ASCII)


def checked_repository(url: str) -> str:
    """Raises ValueError."""
    parts = urlsplit(url)
    if parts.username or parts.password:
        raise ValueError("credentials belong in the Secret that secretRef names")
    if parts.scheme not in ("https", "http", "oci") or not parts.hostname or parts.port == 0:
        raise ValueError("give the repository's URL, which starts with https://, http:// or oci://")
    return url.rstrip("/")


class ChartSource(Strict):
    """Either `repository`, `name` and `version`, or `path`."""

    repository: Annotated[str, AfterValidator(checked_repository)] | None = Field(
        None, description="The URL of a chart repository, or oci://HOST/PATH."
    )
    name: str | None = Field(None, pattern=f"^{CHART_NAME.pattern}$")
    version: str | None = Field(None, description="Exact, such as 1.2.3.")
    digest: str | None = Field(
        None,
        pattern=r"^(sha256:)?[0-9a-f]{64}$",
        description="The SHA-256 of the archive, or of its OCI manifest.",
    )
    path: str | None = Field(
        None, description="A chart's folder or archive in this repository, from this file."
    )


class SecretRef(Strict):
    name: str = Field(pattern=r"^[a-z0-9][-a-z0-9.]*$", description="In the Sync's namespace.")


class _Values(Strict):
    values: dict[str, Any] = Field({}, description="The chart's values.")
    secret_ref: SecretRef | None = Field(None, description="Credentials for the repository.")


class HelmChartSpec(_Values):
    chart: ChartSource
    values_files: list[str] = Field(
        [], description="Paths from this file, the weakest first. `values` wins over them."
    )
    delete_hooks: list[str] = Field(
        [], description="The names of the delete hooks that may run when the chart is removed."
    )


class Install(_Values):
    """Has gitopsd install the vendor's chart at `operatorVersion`."""

    chart: ChartSource | None = Field(None, description="What differs from the vendor's own.")
    release_name: str | None = Field(None, description="That of a Helm release to take over.")


class ChartRef(NamedTuple):
    """One version of a chart in a chart repository."""

    repository: str
    name: str
    version: str
    digest: str = ""
    """In hex."""
    secret: str = ""
    """The name of the Secret with its credentials."""

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


def same_version(one: str, other: str) -> bool:
    return one.removeprefix("v") == other.removeprefix("v")


class Declared(NamedTuple):
    """The release that a definition asks for."""

    release: ObjectId
    """A HelmChart with the release's name and namespace."""
    at: FieldPath
    """Where the definition has `chart`, `valuesFiles` and `values`."""
    chart: ChartRef | str
    """In a chart repository, or a path in the Git repository."""
    secret: str = ""
    forced: Json = {}
    """Values that win over the user's."""
    unless_served: Mapping[str, Json] = {}
    """More of those, for a cluster that lacks an API version."""
    skipped_hooks: tuple[str, ...] = ()
    """How the names start of hooks whose work gitopsd does itself."""
    delete_hooks: tuple[str, ...] = ()
