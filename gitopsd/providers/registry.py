"""The providers that ship with gitopsd. Each is imported when it is first asked for."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple, TypeVar, overload

from gitopsd.model.objects import Kind
from gitopsd.providers.base import Provider

K = TypeVar("K")


class Vendor(NamedTuple):
    """What is known of a provider without importing it."""

    load: Callable[[], Provider]
    definitions: Collection[str]
    kinds: Collection[Kind] = ()


@cache
def _cozystack() -> Provider:
    from gitopsd.providers.cozystack import CozystackProvider

    return CozystackProvider()


@cache
def _nvidia() -> Provider:
    from gitopsd.providers.nvidia import NvidiaProvider

    return NvidiaProvider()


@cache
def _amd() -> Provider:
    from gitopsd.providers.amd import AmdProvider

    return AmdProvider()


@cache
def _dra() -> Provider:
    from gitopsd.providers.dra import DraProvider

    return DraProvider()


@cache
def _charts() -> Provider:
    from gitopsd.providers.installs import HelmChartProvider

    return HelmChartProvider()


VENDORS = (
    Vendor(_cozystack, ["CozystackPlatform"], [Kind("cozystack.io", "Package")]),
    Vendor(
        _nvidia,
        ["NvidiaGPU"],
        [Kind("nvidia.com", "ClusterPolicy"), Kind("nvidia.com", "NVIDIADriver")],
    ),
    Vendor(_amd, ["AmdGPU"], [Kind("amd.com", "DeviceConfig")]),
    Vendor(_dra, ["GpuSharing"]),
    Vendor(_charts, ["HelmChart"]),
)


class _All(Sequence[Provider]):
    @overload
    def __getitem__(self, index: int) -> Provider: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[Provider]: ...

    def __getitem__(self, index: int | slice) -> Provider | Sequence[Provider]:
        return tuple(self)[index]

    def __iter__(self) -> Iterator[Provider]:
        return (vendor.load() for vendor in VENDORS)

    def __len__(self) -> int:
        return len(VENDORS)


class _By(Mapping[K, Provider]):
    def __init__(self, vendors: Mapping[K, Vendor]) -> None:
        self._vendors = vendors

    def __getitem__(self, key: K) -> Provider:
        return self._vendors[key].load()

    def __contains__(self, key: object) -> bool:
        return key in self._vendors

    def __iter__(self) -> Iterator[K]:
        return iter(self._vendors)

    def __len__(self) -> int:
        return len(self._vendors)


def providers_of(kinds: Collection[Kind]) -> list[Provider]:
    """Those with something to check among these kinds. One with no kinds of its own reads any."""
    return [it.load() for it in VENDORS if not it.kinds or any(k in kinds for k in it.kinds)]


PROVIDERS: Sequence[Provider] = _All()
BY_DEFINITION: Mapping[str, Provider] = _By({k: it for it in VENDORS for k in it.definitions})
BY_KIND: Mapping[Kind, Provider] = _By({kind: it for it in VENDORS for kind in it.kinds})
