"""The schema of Package."""

from typing import Any

from gitopsd.model.objects import Kind
from gitopsd.model.record import Strict
from gitopsd.model.schema.definitions import column
from gitopsd.providers.cozystack.releases import RELEASES
from gitopsd.providers.kubernetes.custom import Patch, Resource, Schemas


class Component(Strict):
    enabled: bool | None = None
    values: Any = None


class PackageSpec(Strict):
    variant: str | None = None
    ignore_dependencies: list[str] | None = None
    components: dict[str, Component] | None = None


_READY = '.status.conditions[?(@.type=="Ready")]'

SCHEMAS = Schemas(
    resources=[
        Resource(
            Kind("cozystack.io", "Package"),
            "v1alpha1",
            "packages",
            PackageSpec,
            short_names=["pkg", "pkgs"],
            columns=[
                column("Variant", ".spec.variant"),
                column("Ready", f"{_READY}.status"),
                column("Status", f"{_READY}.message"),
            ],
        )
    ],
    releases=RELEASES,
    patches=[Patch("CozystackPlatform", ("overrides", "*"), [PackageSpec])],
)
