"""The cluster that a Sync writes to, and as whom."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from gitopsd.cluster.api import Api
from gitopsd.cluster.connection import connect_by_secret
from gitopsd.cluster.table import Reader
from gitopsd.cluster.watching import Watching
from gitopsd.model.findings import failure
from gitopsd.model.resources import Sync

Secrets = Callable[[str], Mapping[str, bytes] | None]
_KUBECONFIG_KEYS = ("value", "value.yaml", "kubeconfig")


@dataclass(frozen=True)
class Target:
    api: Api
    reader: Reader
    shared: bool = False
    """Other Syncs read through it too."""


@dataclass(frozen=True)
class Address:
    secret: str = ""
    kubeconfig: bytes = b""
    user: str = ""

    def __repr__(self) -> str:
        return f"Address({self.secret!r}, {self.user!r})"

    @classmethod
    def of(cls, sync: Sync, secrets: Secrets) -> "Address":
        account, ref = sync.spec.service_account_name, sync.spec.kubeconfig_secret_ref
        user = f"system:serviceaccount:{sync.metadata.namespace}:{account}" if account else ""
        if ref is None:
            return cls(user=user)
        data = require_secret(secrets, ref.name, "kubeconfigSecretRef")
        for key in _KUBECONFIG_KEYS:
            if key in data:
                return cls(ref.name, data[key], user)
        hint = "Put the kubeconfig under the key `value`."
        raise failure("sync/bad-secret", f"Secret {ref.name} holds no kubeconfig", hint)

    def open(self, home: Api) -> Api:
        api = connect_by_secret(self.secret, self.kubeconfig) if self.secret else home
        return replace(api, impersonating=self.user)


class WatchedTargets:
    """Syncs with the same address share one connection and its watches."""

    def __init__(self, home: Watching) -> None:
        self._home = home
        self._lock = threading.Lock()
        self._open: dict[Address, tuple[Watching, int]] = {Address(): (home, 1)}

    def acquire(self, address: Address) -> Watching:
        with self._lock:
            watching, users = self._open.get(address) or (Watching(address.open(self._home.api)), 0)
            self._open[address] = watching, users + 1
            return watching

    def release(self, address: Address) -> None:
        with self._lock:
            watching, users = self._open.pop(address)
            if users > 1:
                self._open[address] = watching, users - 1
            else:
                watching.close()


def require_secret(secrets: Secrets, name: str, field: str) -> Mapping[str, bytes]:
    data = secrets(name)
    if data is None:
        message = f"Secret {name}, which {field} names, does not exist"
        raise failure("sync/no-secret", message, "Create it in the Sync's namespace.")
    return data
