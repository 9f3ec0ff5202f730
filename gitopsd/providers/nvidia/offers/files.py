"""The files of the MIG manager and the device plugin, as those programs accept them."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

_PROFILE = r"^(\d+c\.)?\d+g\.\d+gb([-+][\w.,]+)?$"


class _MigPart(BaseModel):
    model_config = ConfigDict(
        alias_generator=lambda name: name.replace("_", "-"), extra="forbid", strict=True
    )


class MigGroup(_MigPart):
    device_filter: str | list[str] = []
    devices: Literal["all"] | list[int]
    mig_enabled: bool
    mig_devices: (
        dict[Annotated[str, Field(pattern=_PROFILE)], Annotated[int, Field(ge=0)]] | None
    ) = None

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        if self.mig_enabled and self.mig_devices is None:
            raise ValueError("mig-enabled needs mig-devices")
        if self.mig_devices and not self.mig_enabled:
            raise ValueError("mig-devices needs mig-enabled: true")
        return self


class MigFile(_MigPart):
    version: Literal["v1"]
    mig_configs: dict[str | int, Annotated[list[MigGroup], Field(min_length=1)]] = {}


class _PluginPart(BaseModel):
    """The plugin passes over fields that it does not know."""

    model_config = ConfigDict(alias_generator=to_camel, strict=True)


class Shared(_PluginPart):
    name: str
    replicas: int = Field(ge=2)


class Replication(_PluginPart):
    rename_by_default: bool = False
    fail_requests_greater_than_one: bool | None = None
    resources: list[Shared] = Field(min_length=1)


class Sharing(_PluginPart):
    time_slicing: Replication | None = None
    mps: Replication | None = None


class Flags(_PluginPart):
    mig_strategy: Literal["none", "single", "mixed"] | None = None


class PluginFile(_PluginPart):
    version: Literal["v1", ""] = "v1"
    flags: Flags | None = None
    sharing: Sharing | None = None
