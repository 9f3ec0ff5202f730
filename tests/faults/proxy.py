"""A TLS proxy in front of a sandbox's API server, which records requests and can spoil them."""

import itertools
import json
import socket
import ssl
import struct
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPException, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from time import monotonic
from urllib.parse import urlsplit

_REASONS = {410: "Expired", 429: "TooManyRequests", 500: "InternalError"}


class Dropped(Exception):
    """Raised by a meddler: the connection is reset, with nothing more sent."""


class Answered(Exception):
    """Raised by a meddler: the client gets this Status, in a watch as an ERROR event."""

    def __init__(self, code, retry_after=None):
        self.code, self.retry_after = code, retry_after
        self.status = {"apiVersion": "v1", "kind": "Status", "metadata": {}, "code": code}
        self.status |= {"reason": _REASONS.get(code, ""), "message": f"the proxy says {code}"}


@dataclass(eq=False)
class Exchange:
    method: str
    target: str
    body: bytes
    connection: socket.socket
    time: float
    forwarded: bool = False

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def watches(self):
        return "watch=" in self.target

    @property
    def is_upkeep(self):
        return self.watches or "/leases" in self.path

    @property
    def writes(self):
        deletes_dry = self.method == "DELETE" and json.loads(self.body or "{}").get("dryRun")
        dry = "dryRun=All" in self.target or deletes_dry or self.path.endswith("reviews")
        return self.method != "GET" and not dry

    def hang(self):
        """Keeps the socket open and says nothing, until the client gives up."""
        with suppress(OSError):
            self.connection.recv(1)
        return Dropped()


class Server(ThreadingHTTPServer):
    """On loopback, with the sandbox's certificate."""

    request_queue_size = 128

    def __init__(self, sandbox, handler):
        super().__init__(("127.0.0.1", 0), handler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(sandbox.ca_file, sandbox.key_file)
        self.socket = context.wrap_socket(self.socket, True, do_handshake_on_connect=False)
        self.url = f"https://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Proxy(Server):
    """A meddler is called as `meddler(exchange, stage)`, and may raise Dropped or Answered.

    The stage is "request" before the API server hears of it, "response" once it has acted,
    "body" halfway through the answer, and "event" before each piece of a watch.
    """

    def __init__(self, sandbox):
        self.exchanges = []
        self.meddlers = []
        self.unanswered = set()
        self.upstream_port = sandbox.port
        self.trust = ssl.create_default_context(cafile=sandbox.ca_file)
        super().__init__(sandbox, _Handler)
        self.kubeconfig = sandbox.write_kubeconfig(sandbox.tokens["admin"], url=self.url)

    @contextmanager
    def meddling(self, meddler):
        self.meddlers.append(meddler)
        try:
            yield
        finally:
            self.meddlers.remove(meddler)

    def spoiling(self, when, stage, spoil, times=None):
        """Raises `spoil(exchange)` at that stage of the exchanges for which `when` is true."""
        turns = itertools.count()

        def meddler(exchange, at):
            if at == stage and when(exchange) and (times is None or next(turns) < times):
                raise spoil(exchange)

        return self.meddling(meddler)

    def work(self, since=0):
        """The requests from that index on, less Leases and watches."""
        return [exchange for exchange in self.exchanges[since:] if not exchange.is_upkeep]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        port, trust = self.server.upstream_port, self.server.trust
        self.upstream = HTTPSConnection("127.0.0.1", port, context=trust)
        try:
            super().handle()
        except (Dropped, OSError, HTTPException):
            with suppress(OSError):
                reset = struct.pack("ii", 1, 0)
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, reset)
        finally:
            self.upstream.close()

    def do_GET(self):
        length = int(self.headers["Content-Length"] or 0)
        body = self.rfile.read(length)
        if len(body) < length:
            raise Dropped
        exchange = Exchange(self.command, self.path, body, self.connection, monotonic())
        self.server.exchanges.append(exchange)
        try:
            self._meddle(exchange, "request")
            response, content = self._forward(exchange)
            self._meddle(exchange, "response")
        except Answered as answer:
            self.upstream.close()
            headers = {"Content-Type": "application/json", "Retry-After": answer.retry_after}
            self._reply(exchange, answer.code, headers, json.dumps(answer.status).encode())
            return
        headers = {name: response.headers[name] for name in ("Content-Type", "Retry-After")}
        if content is None:
            self._stream(exchange, headers, response)
        else:
            self._reply(exchange, response.status, headers, content)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_):
        pass

    def _meddle(self, exchange, stage):
        for meddler in list(self.server.meddlers):
            meddler(exchange, stage)

    def _forward(self, exchange):
        exchange.forwarded = True
        self.server.unanswered.add(exchange)
        try:
            self.upstream.request(self.command, self.path, exchange.body, dict(self.headers))
            response = self.upstream.getresponse()
            streams = exchange.watches and response.status == 200
            return response, None if streams else response.read()
        finally:
            self.server.unanswered.discard(exchange)

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()

    def _reply(self, exchange, status, headers, content):
        self._begin(status, headers | {"Content-Length": len(content)})
        self.wfile.write(content[: len(content) // 2])
        self._meddle(exchange, "body")
        self.wfile.write(content[len(content) // 2 :])

    def _stream(self, exchange, headers, response):
        self._begin(200, headers | {"Transfer-Encoding": "chunked"})
        try:
            while event := response.readline():
                self._meddle(exchange, "event")
                self._chunk(event)
        except Answered as answer:
            self.upstream.close()
            self._chunk(json.dumps({"type": "ERROR", "object": answer.status}).encode() + b"\n")
        self._chunk(b"")

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
