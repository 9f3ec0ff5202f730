"""GPU sharing through the NVIDIA DRA driver."""

from pydantic import BaseModel

from gitopsd.model.desired import Desired, Expansion
from gitopsd.model.documents import Document
from gitopsd.providers.base import Provider
from gitopsd.providers.dra.definition import GpuSharingSpec, expand


class DraProvider(Provider):
    definitions = frozenset({"GpuSharing"})

    def definition_model(self, kind: str) -> type[BaseModel]:
        return GpuSharingSpec

    def expand(self, definition: Document) -> Expansion:
        return expand(definition)

    def replaces_freely(self, desired: Desired) -> bool:
        return desired.id.type == ("resource.k8s.io", "ResourceClaimTemplate")
