"""Base classes of the data that is printed as JSON, stored in the cluster or read from intent."""

from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

Json = dict[str, Any]


class Record(BaseModel):
    """Ignores unknown fields, so that what a later release stored still opens."""

    # Building a validator costs milliseconds, and a command uses few of them.
    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, frozen=True, defer_build=True
    )

    def to_json(self) -> Json:
        return self.model_dump(mode="json", by_alias=True)

    def to_stored(self) -> Json:
        """Without nulls, which a custom resource's schema refuses."""
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class Strict(BaseModel):
    """What a person writes: no unknown field, and no type is coerced."""

    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", strict=True, frozen=True, defer_build=True
    )
