"""NVIDIA's GPU operator: ClusterPolicy and NVIDIADriver."""

from pydantic import BaseModel

from gitopsd.model.desired import Expansion
from gitopsd.model.documents import Document
from gitopsd.providers.base import Provider
from gitopsd.providers.nvidia.definition import NvidiaGPUSpec
from gitopsd.providers.nvidia.expansion import expand
from gitopsd.providers.nvidia.names import CLUSTER_POLICY, DEFINITION, NVIDIA_DRIVER


class NvidiaProvider(Provider):
    definitions = frozenset({DEFINITION})
    kinds = frozenset({CLUSTER_POLICY, NVIDIA_DRIVER})

    def definition_model(self, kind: str) -> type[BaseModel]:
        return NvidiaGPUSpec

    def expand(self, definition: Document) -> Expansion:
        return expand(definition)
