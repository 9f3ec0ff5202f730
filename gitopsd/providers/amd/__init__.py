"""The AMD GPU operator and its DeviceConfig."""

from pydantic import BaseModel

from gitopsd.model.desired import Expansion
from gitopsd.model.documents import Document
from gitopsd.model.objects import Kind
from gitopsd.providers.amd.definition import AmdGPUSpec, expand
from gitopsd.providers.base import Provider


class AmdProvider(Provider):
    definitions = frozenset({"AmdGPU"})
    kinds = frozenset({Kind("amd.com", "DeviceConfig")})

    def definition_model(self, kind: str) -> type[BaseModel]:
        return AmdGPUSpec

    def expand(self, definition: Document) -> Expansion:
        return expand(definition)
