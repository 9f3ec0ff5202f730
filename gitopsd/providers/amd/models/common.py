"""What the sections of a DeviceConfig share."""

from typing import Annotated, Literal

from pydantic import Field

from gitopsd.model.record import Strict
from gitopsd.model.schema.openapi import Keywords, Since
from gitopsd.providers.kubernetes.models import ATOMIC_MAP, Flag, Int32, Text, TextMap

V1_2_2, V1_3, V1_3_1 = Since((1, 2, 2)), Since((1, 3)), Since((1, 3, 1))
V1_4, V1_4_1, V1_5 = Since((1, 4)), Since((1, 4, 1)), Since((1, 5))


def _image_pattern(path_characters: str) -> str:
    host = r"([a-z0-9]+(?:[._-][a-z0-9]+)*(:[0-9]+)?)"
    path = rf"(/[{path_characters}]+(?:[._-][{path_characters}]+)*)*"
    return rf"^{host}{path}(?::[a-z0-9._-]+)?(?:@[a-zA-Z0-9]+:[a-f0-9]+)?$"


IMAGE = _image_pattern("a-z0-9")
# Exponential in Python's `re`, since "_" both is part of a word and separates words.
DRIVER_IMAGE = _image_pattern("$a-zA-Z0-9_")
ABSOLUTE_PATH = r"^(/[^/\0]+)*(/)?$"

Image = Annotated[str, Field(pattern=IMAGE)] | None
PullPolicy = Literal["Always", "IfNotPresent", "Never"] | None
AbsolutePath = Annotated[str, Keywords({"pattern": ABSOLUTE_PATH})]


class LocalName(Strict):
    name: Annotated[Text, Keywords({"default": ""}, since=V1_2_2.release)] = None


Reference = Annotated[LocalName, ATOMIC_MAP]


class Rollout(Strict):
    upgrade_strategy: Literal["RollingUpdate", "OnDelete"] | None = None
    max_unavailable: Int32 = 1


class Container(Strict):
    image: Image = None
    image_pull_policy: PullPolicy = None
    image_registry_secret: Reference | None = None


class Component(Container):
    enable: Flag = None
    selector: TextMap = None
    upgrade_policy: Rollout | None = None
