"""Child processes that cannot outlive this one."""

import random
import signal
import socket
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

# However we end, SIGKILL included, the kernel closes the pipe that the subshell reads.
_TETHER = 'exec 3<&0; (trap "" INT TERM; read _ <&3; kill -KILL 0) & exec "$@" </dev/null 3<&-'


class Process:
    """Runs in a process group of its own, with stdout and stderr appended to `log`."""

    def __init__(
        self,
        command: Sequence[str],
        log: Path,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> None:
        self.log = log
        with log.open("ab") as output:
            self._popen = subprocess.Popen(
                ["/bin/sh", "-c", _TETHER, "sh", *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=env,
                cwd=cwd,
                start_new_session=True,
            )
        self.pid = self._popen.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def running(self) -> bool:
        return self._popen.poll() is None

    def output(self) -> str:
        return self.log.read_text(encoding="utf-8", errors="replace")

    def tail(self, lines: int = 5) -> str:
        return "\n".join(self.output().splitlines()[-lines:])

    def stop(self, grace: float = 20) -> int:
        """SIGTERM, then SIGKILL after `grace` seconds. Returns the exit status."""
        self._popen.send_signal(signal.SIGTERM)
        try:
            self._popen.wait(grace)
        except subprocess.TimeoutExpired:
            self._popen.kill()
        return self.kill()

    def kill(self) -> int:
        self._popen.kill()
        if self._popen.stdin:
            self._popen.stdin.close()
        return self._popen.wait()


def free_port() -> int:
    """Below the range of outgoing connections, one of which could take it during a restart."""
    while True:
        port = random.SystemRandom().randrange(20_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port
