"""The spec of a CozystackPlatform."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from gitopsd.model.record import Strict
from gitopsd.providers.cozystack.releases import VERSION_PATTERN


def _version(text: str) -> str:
    if not re.fullmatch(VERSION_PATTERN, text):
        raise ValueError("it must be next, or a version such as v1.6")
    return text


class CozystackPlatformSpec(Strict):
    release: Annotated[str, AfterValidator(_version)] = Field(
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
