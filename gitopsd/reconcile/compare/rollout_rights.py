"""Whether the account that syncs may also steer a rollout."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from gitopsd.cluster.api import Api
from gitopsd.cluster.parallel import in_parallel
from gitopsd.model.findings import Finding
from gitopsd.model.live import Unreadable
from gitopsd.model.objects import DAEMON_SET, NODE, POD, Kind
from gitopsd.providers.amd.releases import DEVICE_CONFIG
from gitopsd.providers.context import CLAIMS, Context
from gitopsd.providers.registry import PROVIDERS

FORBIDDEN = "rollout/forbidden"
HINT = (
    "Apply config/rbac/rollout.yaml, and bind its two roles to the account that the Sync acts as: "
    "gitopsd-rollout in the cluster, gitopsd-rollout-operator in the GPU operator's namespace."
)
JOB = Kind("batch", "Job")
_LASTS = 60.0


class _Right(NamedTuple):
    verb: str
    kind: Kind
    part: str = ""
    namespace: str = ""


_READ = (NODE, POD, JOB, DAEMON_SET, Kind("apps", "ControllerRevision"), CLAIMS.kind, DEVICE_CONFIG)
_EVERYWHERE = (
    *(_Right(verb, kind) for kind in _READ for verb in ("list", "watch")),
    *(_Right("get", NODE), _Right("patch", NODE)),
    *(_Right("get", POD), _Right("create", POD, "eviction")),
)
_BESIDE_OPERATOR = (_Right("delete", POD), _Right("create", JOB), _Right("delete", JOB))


class RolloutRights:
    """Asks the API server at most once a minute, unless a person waits for the answer."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._asked = -_LASTS
        self._lacking: list[str] = []

    def __call__(self, context: Context, afresh: bool) -> list[Finding]:
        if afresh or time.monotonic() - self._asked >= _LASTS:
            try:
                self._lacking = self._denied(_EVERYWHERE) or self._denied(
                    _beside_operators(context)
                )
            except Unreadable as error:  # A watch has yet to hear of a new right.
                self._lacking = [f"read the fleet ({error})"]
            self._asked = time.monotonic()
        if not self._lacking:
            return []
        message = (
            "no rollout can start, so a driver change stays held: "
            f"{self._api.impersonating or 'this account'} may not {', '.join(self._lacking)}"
        )
        return [Finding(severity="warning", code=FORBIDDEN, message=message, hint=HINT)]

    def _denied(self, rights: Iterable[_Right]) -> list[str]:
        served = [right for right in rights if self._api.discovery.find(right.kind)]
        return list(filter(None, in_parallel(self._if_denied, served)))

    def _if_denied(self, right: _Right) -> str:
        if self._api.can(right.verb, right.kind, right.namespace, right.part):
            return ""
        what = "/".join(filter(None, (self._api.resource(right.kind).plural, right.part)))
        return f"{right.verb} {what}" + (right.namespace and f" in {right.namespace}")


def _beside_operators(context: Context) -> list[_Right]:
    found = {each.namespace for provider in PROVIDERS for each in provider.drivers(context)}
    return [r._replace(namespace=name) for name in sorted(found - {""}) for r in _BESIDE_OPERATOR]
