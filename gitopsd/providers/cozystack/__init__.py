"""Cozystack: its bundles expanded without Helm, and its Packages followed to the GPUs."""

from pydantic import BaseModel

from gitopsd.model.desired import Expansion
from gitopsd.model.documents import Document
from gitopsd.providers.base import Provider
from gitopsd.providers.cozystack import expansion
from gitopsd.providers.cozystack.definition import CozystackPlatformSpec
from gitopsd.providers.cozystack.packages import PACKAGE


class CozystackProvider(Provider):
    definitions = frozenset({"CozystackPlatform"})
    kinds = frozenset({PACKAGE})

    def definition_model(self, kind: str) -> type[BaseModel]:
        return CozystackPlatformSpec

    def expand(self, definition: Document) -> Expansion:
        return expansion.expand(definition)
