"""Requests as the API server's audit log records them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from gitopsd.model.record import Json
from gitopsd.sandbox.kube import USER_AGENT

# The one stage kept is written before the request is handled, so a count is never early.
POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["ResponseStarted", "ResponseComplete", "Panic"],
    "rules": [{"level": "None", "users": ["system:apiserver"]}, {"level": "Metadata"}],
}
_WRITES = ("create", "update", "patch", "delete", "deletecollection")


class Request(NamedTuple):
    verb: str
    resource: str
    """Plural, with its subresource (`syncs/status`); empty for discovery."""
    namespace: str
    name: str
    """Empty for `create`, which carries the name in its body."""
    user: str
    uri: str

    @property
    def dry_run(self) -> bool:
        return "dryRun=All" in self.uri

    @property
    def writes(self) -> bool:
        """Asks to store something: neither a dry run nor a review of identity or access."""
        return self.verb in _WRITES and not self.dry_run and not self.resource.endswith("reviews")


@contextmanager
def recording(log: Path) -> Iterator[list[Request]]:
    """A list that is filled when the block ends. The sandbox's own client is left out."""
    requests: list[Request] = []
    start = log.stat().st_size
    yield requests
    with log.open("rb") as file:
        file.seek(start)
        # An event that is being written at either end is not whole.
        lines = [line for line in file if line.startswith(b'{"kind"') and line.endswith(b"\n")]
    events = map(json.loads, lines)
    requests.extend(_request(event) for event in events if event.get("userAgent") != USER_AGENT)


def _request(event: Json) -> Request:
    target = event.get("objectRef", {})
    resource = "/".join(target[key] for key in ("resource", "subresource") if key in target)
    return Request(
        event["verb"],
        resource,
        target.get("namespace", ""),
        target.get("name", ""),
        event["user"].get("username", ""),
        event["requestURI"],
    )
