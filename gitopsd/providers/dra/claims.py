"""The opaque parameters in claims, templates and classes, and the requests that they aim at."""

import difflib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gitopsd.model.desired import Desired, DesiredSet
from gitopsd.model.fields.paths import FieldPath, dig
from gitopsd.model.findings import Finding, suggest
from gitopsd.model.objects import Kind
from gitopsd.providers.dra.gates import Gates, listed
from gitopsd.providers.dra.release import DEVICES, DRIVER
from gitopsd.providers.dra.sharing import parameter_faults

CLAIM_TEMPLATE = Kind("resource.k8s.io", "ResourceClaimTemplate")
_DEVICES_AT: dict[Kind, FieldPath] = {
    CLAIM_TEMPLATE: ("spec", "spec", "devices"),
    Kind("resource.k8s.io", "ResourceClaim"): ("spec", "devices"),
    Kind("resource.k8s.io", "DeviceClass"): ("spec",),
}
_CONFIG_KIND = {device.device_class: device.config_kind for device in DEVICES.values()}


class Request(NamedTuple):
    name: str
    """`request/alternative` for one of several alternatives."""
    config_kind: str | None
    """What its devices take. None for a class that is not the driver's own."""
    devices: int | None


class Entry(NamedTuple):
    """One item of a `config` list."""

    path: FieldPath
    driver: str
    parameters: Any
    requests: list[str]

    @property
    def kind(self) -> str:
        return str(dig(self.parameters, "kind", default=""))

    def names(self, request: Request) -> bool:
        return request.name in self.requests or request.name.partition("/")[0] in self.requests

    def reaches(self, request: Request) -> bool:
        """Without `requests`, it passes over devices of another type."""
        return self.names(request) if self.requests else request.config_kind in (None, self.kind)


class Claim:
    """A ResourceClaim, ResourceClaimTemplate or DeviceClass."""

    def __init__(self, desired: Desired) -> None:
        base = _DEVICES_AT[desired.id.type]
        self.desired = desired
        self.requests = list(_requests(dig(desired.body, *base, "requests")))
        self.entries = [
            Entry(
                (*base, "config", index),
                str(dig(entry, "opaque", "driver", default="")),
                dig(entry, "opaque", "parameters"),
                [str(name) for name in listed(dig(entry, "requests"))],
            )
            for index, entry in enumerate(listed(dig(desired.body, *base, "config")))
        ]

    @property
    def own_entries(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.driver == DRIVER]

    @property
    def uses_driver(self) -> bool:
        return bool(self.own_entries) or any(request.config_kind for request in self.requests)


def claims_in(objects: DesiredSet) -> list[Claim]:
    claims = (Claim(desired) for kind in _DEVICES_AT for desired in objects.of_kind(kind))
    return sorted(claims, key=lambda claim: claim.desired.id)


def _requests(requests: Any) -> Iterator[Request]:
    for request in listed(requests):
        name = str(dig(request, "name"))
        alternatives = listed(dig(request, "firstAvailable"))
        for alternative in alternatives:
            yield _request(f"{name}/{dig(alternative, 'name')}", alternative)
        if not alternatives:
            # In v1beta1, the fields of `exactly` sit on the request itself.
            yield _request(name, dig(request, "exactly", default=request))


def _request(name: str, fields: Any) -> Request:
    count = dig(fields, "count", default=1)
    counted = isinstance(count, int) and dig(fields, "allocationMode") != "All"
    kind = _CONFIG_KIND.get(str(dig(fields, "deviceClassName")))
    return Request(name, kind, count if counted else None)


def check_entries(claim: Claim, gates: Gates) -> Iterator[Finding]:
    entries = claim.own_entries
    for index, entry in enumerate(entries):
        reached = [request for request in claim.requests if entry.reaches(request)]
        faults = parameter_faults(entry.parameters, gates, _most_devices(reached))
        for code, path, message, hint, severity in faults:
            at = (*entry.path, "opaque", "parameters", *path)
            yield claim.desired.finding(code, at, message, hint, severity)
        if claim.requests and entry.kind in _CONFIG_KIND.values():
            yield from _check_aim(claim, entry, reached, entries[index + 1 :])


def _most_devices(requests: Sequence[Request]) -> int | None:
    """Of a request's alternatives only one is allocated."""
    most: dict[str, int] = {}
    for request in requests:
        if request.devices is None:
            return None
        parent = request.name.partition("/")[0]
        most[parent] = max(most.get(parent, 0), request.devices)
    return sum(most.values()) or None


def _check_aim(
    claim: Claim, entry: Entry, reached: Sequence[Request], later: Sequence[Entry]
) -> Iterator[Finding]:
    finding, path = claim.desired.finding, (*entry.path, "requests")
    known = sorted({n for one in claim.requests for n in (one.name, one.name.partition("/")[0])})
    if unknown := [name for name in entry.requests if name not in known]:
        message = f'the claim has no request "{unknown[0]}"'
        yield finding("dra/unknown-request", path, message, suggest(unknown[0], known))
        return
    served = [one for one in reached if not any(other.reaches(one) for other in later)]
    for request in served:
        if request.config_kind not in (None, entry.kind):
            message = f'pods fail to start: a {entry.kind} does not fit request "{request.name}"'
            hint = f"Its class of device takes a {request.config_kind}."
            yield finding("dra/device-type", path, message, hint)
    if not reached:
        message = f"this {entry.kind} has no effect: no request is for its type of device"
        hint = "Use a GpuConfig for gpu.nvidia.com, and a MigDeviceConfig for mig.nvidia.com."
        yield finding("dra/no-effect", entry.path, message, hint, "warning")
    elif not served and all(request.config_kind for request in reached):
        message = f"this {entry.kind} has no effect: a later entry wins for each of its requests"
        yield finding("dra/no-effect", entry.path, message, "Keep one of them.", "warning")


def check_driver_names(claim: Claim) -> Iterator[Finding]:
    """The API server takes any name, and the driver passes over what is not its own."""
    for entry in (entry for entry in claim.entries if entry.driver != DRIVER):
        close = difflib.get_close_matches(entry.driver[:100].lower(), _CONFIG_KIND, cutoff=0.85)
        version = str(dig(entry.parameters, "apiVersion"))
        meant = "nvidia.com/" in version and entry.kind in _CONFIG_KIND.values()
        if close or meant:
            yield claim.desired.finding(
                "dra/wrong-driver",
                (*entry.path, "opaque", "driver"),
                f'the NVIDIA DRA driver ignores parameters for the driver "{entry.driver}"',
                f'Did you mean "{DRIVER}"? It serves MIG devices too.',
                "error" if close else "warning",
            )
