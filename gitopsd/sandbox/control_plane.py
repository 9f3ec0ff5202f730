"""A real etcd and kube-apiserver on loopback. See `controllers` and `kubelet` for the rest."""

import base64
import json
import os
import platform
import secrets
import tempfile
from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Self

from urllib3.exceptions import HTTPError

from gitopsd.model.findings import failure
from gitopsd.sandbox import audit
from gitopsd.sandbox.binaries import find_binaries
from gitopsd.sandbox.kube import Kube, KubeError
from gitopsd.sandbox.process import Process, free_port
from gitopsd.sandbox.waiting import wait_for

ADMIN = "admin"
_START_TIMEOUT = 300
# Sockets in the sandbox's private folder, as etcd asks for no credentials. It demands a port.
_ETCD_CLIENTS = "unix://clients:0"
_ETCD_PEERS = "unix://peers:0"


class Sandbox:
    """Runs inside a `with` block and leaves nothing behind.

    `users` get a token each, in `tokens`, and no rights. `flags` go to kube-apiserver.
    """

    def __init__(
        self, *, users: Iterable[str] = (), audited: bool = False, flags: Iterable[str] = ()
    ) -> None:
        self.tokens = {user: secrets.token_hex(16) for user in (ADMIN, *users)}
        self.binaries = find_binaries()
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self._audited = audited
        self._flags = tuple(flags)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gitopsd-")))
            # The API server makes this pair, for 127.0.0.1 and localhost, on its first start.
            self.ca_file = self.folder / "apiserver.crt"
            self.key_file = self.folder / "apiserver.key"
            self._cleanup = stack
            self.kube = self.client(self.tokens[ADMIN])
            self._write_settings()
            self.etcd = self._spawn("etcd", self._etcd_command())
            self.start_apiserver()
            self.kubeconfig = self.write_kubeconfig(self.tokens[ADMIN], name="kubeconfig")
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def start_apiserver(self) -> None:
        self.apiserver = self._spawn("kube-apiserver", self._apiserver_command())
        try:
            wait_for(self._ready, "kube-apiserver to be ready", _START_TIMEOUT)
        except TimeoutError as error:
            raise failure("sandbox/start", str(error), self.apiserver.tail()) from None

    def restart_apiserver(self) -> None:
        """Kills it and starts it again, with the same address, certificate and data."""
        self.apiserver.kill()
        self.start_apiserver()

    def client(self, token: str, url: str = "") -> Kube:
        kube = Kube(url or self.url, self.ca_file, token)
        self._cleanup.callback(kube.close)
        return kube

    def write_kubeconfig(self, token: str, *, url: str = "", name: str = "") -> Path:
        """A file that refers to no other. `url` may be that of a proxy."""
        authority = base64.b64encode(self.ca_file.read_bytes()).decode()
        cluster = {"server": url or self.url, "certificate-authority-data": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": {"token": token}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
        }
        path = self.folder / (name or f"kubeconfig-{secrets.token_hex(4)}")
        path.write_text(json.dumps(config, indent=2))
        return path

    def requests(self) -> AbstractContextManager[list[audit.Request]]:
        """What is asked of the API server during a `with` block. Needs `audited`."""
        return audit.recording(self.folder / "audit.log")

    def _spawn(self, name: str, command: list[str]) -> Process:
        # etcd 3.4 refuses to start on other processors without being told their name.
        arm = platform.machine() in ("arm64", "aarch64")
        env = {**os.environ, **({"ETCD_UNSUPPORTED_ARCH": "arm64"} if arm else {})}
        process = Process(command, self.folder / f"{name}.log", env, self.folder)
        self._cleanup.callback(process.kill)
        return process

    def _ready(self) -> bool:
        for process in (self.etcd, self.apiserver):
            if not process.running:
                raise failure("sandbox/start", f"{process.log.stem} exited", process.tail())
        try:
            self.kube.request("GET", "/readyz")
            return self.kube.get("Namespace", "default") is not None
        except (HTTPError, KubeError):
            return False

    def _write_settings(self) -> None:
        rows = (
            f"{token},{user},{user}{',system:masters' if user == ADMIN else ''}\n"
            for user, token in self.tokens.items()
        )
        (self.folder / "tokens.csv").write_text("".join(rows))
        (self.folder / "audit.json").write_text(json.dumps(audit.POLICY))

    def _etcd_command(self) -> list[str]:
        return [
            self.binaries.etcd,
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            f"--listen-client-urls={_ETCD_CLIENTS}",
            f"--advertise-client-urls={_ETCD_CLIENTS}",
            f"--listen-peer-urls={_ETCD_PEERS}",
        ]

    def _apiserver_command(self) -> list[str]:
        auditing = (
            "--audit-policy-file=audit.json",
            "--audit-log-path=audit.log",
            "--audit-log-maxsize=100000",
        )
        return [
            self.binaries.apiserver,
            f"--etcd-servers={_ETCD_CLIENTS}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            f"--cert-dir={self.folder}",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            # The serving key also signs tokens, so no tool is needed to make another.
            f"--service-account-key-file={self.key_file}",
            f"--service-account-signing-key-file={self.key_file}",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--endpoint-reconciler-type=none",
            "--allow-privileged",
            "--disable-admission-plugins=ServiceAccount",
            *(auditing if self._audited else ()),
            *self._flags,
        ]
