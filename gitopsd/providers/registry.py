"""The providers that ship with gitopsd. A new vendor is a folder and a line here."""

from gitopsd.model.objects import Kind
from gitopsd.providers.amd import AmdProvider
from gitopsd.providers.base import Provider
from gitopsd.providers.cozystack import CozystackProvider
from gitopsd.providers.dra import DraProvider
from gitopsd.providers.nvidia import NvidiaProvider

PROVIDERS: tuple[Provider, ...] = (
    CozystackProvider(),
    NvidiaProvider(),
    AmdProvider(),
    DraProvider(),
)

BY_DEFINITION: dict[str, Provider] = {
    kind: provider for provider in PROVIDERS for kind in provider.definitions
}
BY_KIND: dict[Kind, Provider] = {
    kind: provider for provider in PROVIDERS for kind in provider.kinds
}
