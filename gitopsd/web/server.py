"""An HTTP server on a thread of its own, which costs nothing while idle."""

import asyncio
import logging
import os
import re
import socket
import threading

import uvicorn
from starlette.types import ASGIApp

from gitopsd.model.findings import failure

log = logging.getLogger("gitopsd")

_ADDRESS = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]*)):(\d{1,5})", re.ASCII)
_GRACE_SECONDS = 3


class Server:
    """Binds at once, so that a port in use is reported before any work begins."""

    def __init__(self, address: str) -> None:
        host, port = _parse(address)
        self._socket = _bind(host, port)
        self.host = host or "localhost"
        name = f"[{self.host}]" if ":" in self.host else self.host
        self.url = f"http://{name}:{self._socket.getsockname()[1]}"
        self._running: tuple[_Uvicorn, threading.Thread] | None = None

    def start(self, app: ASGIApp) -> None:
        config = uvicorn.Config(
            app,
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            date_header=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        server = _Uvicorn(config)
        thread = threading.Thread(target=server.work, args=[self._socket], name="web", daemon=True)
        thread.start()
        self._running = server, thread
        log.info("Listening on %s", self.url)

    def close(self) -> None:
        if self._running:
            server, thread = self._running
            server.stop()
            thread.join(_GRACE_SECONDS + 1)
        self._socket.close()


class _Uvicorn(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()

    def work(self, listener: socket.socket) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self.serve([listener]))

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)

    async def main_loop(self) -> None:
        """Sleeps until told to stop, where uvicorn's own wakes ten times a second to ask."""
        await self._stopping.wait()


def _parse(address: str) -> tuple[str, int]:
    match = _ADDRESS.fullmatch(address)
    if match is None or int(match[3]) > 65535:
        hint = "Use HOST:PORT, such as 127.0.0.1:8080, [::1]:8080, or :8080 for every address."
        raise failure("web/bad-address", f'"{address}" is not an address to listen on', hint)
    return match[1] or match[2], int(match[3])


def _bind(host: str, port: int) -> socket.socket:
    both = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, dualstack_ipv6=both)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        hint = "Choose a free port, and an address of this machine."
        raise failure(
            "web/cannot-listen", f"cannot listen on {host}:{port}: {cause}", hint
        ) from None
    # Connections inherit it. Without it, a response's body waits for the ACK of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
