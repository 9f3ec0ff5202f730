"""Platform values as Cozystack's chart reads them, and the Packages that they select."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gitopsd.model.fields.paths import FieldPath, dig, merge_patch
from gitopsd.model.record import Json
from gitopsd.providers.cozystack import catalog
from gitopsd.providers.cozystack.packages import (
    GPU_OPERATOR,
    PLATFORM_VALUES,
    list_at,
    map_at,
    variant_of,
)
from gitopsd.providers.cozystack.releases import BUNDLES, Release

ENABLED: FieldPath = ("bundles", "enabledPackages")
DISABLED: FieldPath = ("bundles", "disabledPackages")
SYSTEM_VARIANT: FieldPath = ("bundles", "system", "variant")
GPU_VARIANT: FieldPath = ("bundles", "iaas", "gpuOperatorVariant")
OIDC: FieldPath = ("authentication", "oidc", "enabled")


def text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


@dataclass(frozen=True, eq=False)
class Values:
    release: Release
    preset: str
    """The variant of the platform Package."""
    given: Json
    """As written. A null in it removes a default."""

    @classmethod
    def of(cls, platform_package: Json, release: Release) -> "Values":
        given = map_at(platform_package, *PLATFORM_VALUES)
        return cls(release, variant_of(platform_package), given)

    @cached_property
    def stock(self) -> Json:
        stock: Json = merge_patch(self.release.defaults, self.release.presets.get(self.preset, {}))
        return stock

    @cached_property
    def merged(self) -> Json:
        merged: Json = merge_patch(self.stock, self.given)
        return merged

    def get(self, *path: str | int) -> Any:
        return dig(self.merged, *path)

    def has(self, *path: str | int) -> bool:
        """Whether this release reads the value at all."""
        return dig(self.release.defaults, *path) is not None

    @cached_property
    def bundles(self) -> tuple[str, ...]:
        """Those that are on."""
        return tuple(bundle for bundle in BUNDLES if self.get("bundles", bundle, "enabled"))

    @cached_property
    def system(self) -> str:
        return text(self.get(*SYSTEM_VARIANT) or "")

    @property
    def gpu_variant(self) -> str:
        return text(self.get(*GPU_VARIANT) or "default")

    def names(self, path: FieldPath) -> list[Any]:
        return list_at(self.merged, *path)

    def obstacle(self, name: str) -> str | None:
        """Why a package of the catalog is not emitted."""
        if name in self.names(DISABLED):
            return "it is in bundles.disabledPackages"
        return self.not_offered(name)

    def not_offered(self, name: str) -> str | None:
        """Why it would not be emitted even if it were not disabled."""
        offer = self.release.sources[name].offer
        if offer is None:
            return "no bundle emits it"
        if offer.bundle not in self.bundles:
            return f"the {offer.bundle} bundle is off"
        if offer.systems and self.system not in offer.systems:
            return f'the system variant "{self.system}" does not have it'
        if offer.when == catalog.ON_REQUEST:
            request = catalog.REQUESTED_AS.get(name, name)
            if request not in self.names(ENABLED):
                return f"{request} is not in bundles.enabledPackages"
        elif offer.when != catalog.ALWAYS and not self.get(*offer.when.split(".")):
            return f"{offer.when} is not set"
        return None

    @cached_property
    def emitted(self) -> dict[str, str]:
        """The variant of each Package that the bundles emit."""
        names = (name for name in self.release.sources if self.obstacle(name) is None)
        return {name: self._variant(name) for name in names}

    def _variant(self, name: str) -> str:
        variants = self.release.sources[name].variants
        if name == GPU_OPERATOR:
            return self.gpu_variant
        if "oidc" in variants and self.get(*OIDC):
            return "oidc"
        return catalog.VARIANT_BY_SYSTEM.get(name, {}).get(self.system) or next(iter(variants))
