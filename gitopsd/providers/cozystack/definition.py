"""The spec of a CozystackPlatform."""

from typing import Any, Literal

from pydantic import Field

from gitopsd.model.record import Strict
from gitopsd.providers.cozystack.releases import VERSION_PATTERN


class CozystackPlatformSpec(Strict):
    release: str = Field(
        pattern=VERSION_PATTERN,
        examples=["v1.6", "next"],
        description="The Cozystack release that runs: v1.6 or next.",
    )
    variant: Literal["default", "isp-full", "isp-full-generic", "isp-hosted"] = Field(
        description="The preset of bundles that `values` start from."
    )
    delivery: Literal["packages", "platform"] = Field(
        "packages",
        description="Whether gitopsd applies every Package, or only the platform Package.",
    )
    values: dict[str, Any] = Field({}, description="Cozystack's own platform values.")
    overrides: dict[str, dict[str, Any]] = Field(
        {}, description="By Package name, a merge patch on the spec that the bundle gives it."
    )
