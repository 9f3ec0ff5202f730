"""Real Git servers on loopback: `git http-backend` behind HTTP(S), and OpenSSH's sshd."""

import base64
import getpass
import os
import socket
import ssl
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from gitopsd.sandbox.process import Process, free_port
from tests.support import eventually


def _run(*command):
    subprocess.run([str(part) for part in command], check=True, capture_output=True)


class Authority:
    """A private CA, and a certificate that it signed for `name`. A `root` signs the CA."""

    def __init__(self, folder, name="IP:127.0.0.1", root=None):
        folder.mkdir(parents=True, exist_ok=True)
        ca, ca_key = folder / "ca.crt", folder / "ca.key"
        self.certificate, self.key = folder / "tls.crt", folder / "tls.key"
        self.signing = ("-CA", ca, "-CAkey", ca_key)
        new = ("openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-days", "2")
        new += ("-pkeyopt", "ec_paramgen_curve:P-256")
        issuer = root.signing if root else ()
        _run(*new, *issuer, "-subj", f"/CN={folder.name}", "-keyout", ca_key, "-out", ca)
        signed = (*self.signing, "-addext", f"subjectAltName={name}")
        _run(*new, *signed, "-subj", "/CN=git", "-keyout", self.key, "-out", self.certificate)
        self.pem = ca.read_bytes()


def basic(username, password):
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


class GitHttpServer:
    """Serves the repositories under `root`. Its attributes may be changed while it runs.

    `authorization` is the header that it demands, `redirect` a base URL that it sends clients to,
    and `cut` has it drop the connection halfway through a pack. `requests` lists
    (method, path, Authorization).
    """

    def __init__(self, root, *, authority=None, authorization=None):
        self.root = root
        self.authorization = authorization
        self.redirect = None
        self.cut = False
        self.requests = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.git = self
        self._server.handle_error = lambda *_: None
        if authority:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(authority.certificate, authority.key)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.base = f"{'https' if authority else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def url(self, repository):
        return f"{self.base}/{repository.path.relative_to(self.root)}"

    @property
    def downloads(self):
        return sum(method == "POST" for method, _, _ in self.requests)

    def stop(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        git, body = self.server.git, self._body()
        git.requests.append((self.command, self.path, self.headers["Authorization"]))
        if git.redirect:
            self._reply(301, {"Location": git.redirect + self.path})
        elif git.authorization not in (None, self.headers["Authorization"]):
            self._reply(401, {"WWW-Authenticate": 'Basic realm="git"'})
        else:
            self._backend(git, body)

    do_POST = do_GET

    def do_CONNECT(self):
        """As a proxy, it lets nobody through."""
        self.server.git.requests.append((self.command, self.path, None))
        self._reply(407, {"Proxy-Authenticate": 'Basic realm="proxy"'})

    def log_message(self, *_):
        pass

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def _backend(self, git, body):
        path, _, query = self.path.partition("?")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(git.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
        }
        done = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True)
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        status = int(headers.pop("Status", "200")[:3])
        self._reply(status, headers, content, cut=git.cut and b"PACK" in content)

    def _reply(self, status, headers, content=b"", cut=False):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if cut else content)
        self.close_connection = cut


class SilentServer:
    """Accepts connections and never answers, as a host that hangs does."""

    def __init__(self):
        self._socket = socket.create_server(("127.0.0.1", 0))
        self._socket.settimeout(30)
        self._accepted = []
        self.port = self._socket.getsockname()[1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for connection in (self._socket, *self._accepted):
            connection.close()

    def wait_for_client(self):
        self._accepted.append(self._socket.accept()[0])

    def hang_up(self):
        """On the next client, once it has spoken."""
        with self._socket.accept()[0] as connection:
            connection.recv(65536)


def ssh_key(file, kind="ed25519", passphrase="", options=()):
    """Makes a key pair, and returns its private and public halves."""
    _run("ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-C", "", "-f", file, *options)
    return file.read_bytes(), Path(f"{file}.pub").read_bytes().strip()


class SshServer:
    """Takes the path of sshd: `program("sshd")`. `secret` has what a Sync needs to fetch."""

    def __init__(self, sshd, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self._sshd, self._folder, self._generation = sshd, folder, 0
        self.port = free_port()
        self.identity, public = ssh_key(folder / "identity")
        self.authorize(public)
        with suppress(PermissionError):  # As root, sshd insists on it.
            Path("/run/sshd").mkdir(exist_ok=True)
        self._start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def url(self, repository):
        return f"ssh://{getpass.getuser()}@127.0.0.1:{self.port}{repository.path}"

    def known_hosts(self, kind="ed25519"):
        return b"[127.0.0.1]:%d %b\n" % (self.port, self._host_keys[kind])

    @property
    def secret(self):
        return {"identity": self.identity, "known_hosts": self.known_hosts()}

    def authorize(self, public_key):
        with (self._folder / "authorized_keys").open("ab") as keys:
            keys.write(b"restrict " + public_key + b"\n")

    def change_host_key(self):
        self.stop()
        self._start()

    def stop(self):
        self._process.stop()

    def _start(self):
        self._generation += 1
        files = {kind: self._folder / f"{kind}-{self._generation}" for kind in ("ed25519", "ecdsa")}
        self._host_keys = {kind: ssh_key(file, kind)[1] for kind, file in files.items()}
        settings = [
            f"ListenAddress 127.0.0.1:{self.port}",
            *(f"HostKey {file}" for file in files.values()),
            f"AuthorizedKeysFile {self._folder / 'authorized_keys'}",
            "AuthenticationMethods publickey",
            "StrictModes no",
            "PidFile none",
        ]
        config = self._folder / "sshd_config"
        config.write_text("\n".join(settings) + "\n")
        log = self._folder / f"sshd-{self._generation}.log"
        self._process = Process([self._sshd, "-D", "-e", "-f", str(config)], log)
        eventually(lambda: "Server listening" in self._process.output())
