"""A new process for each fetch, forked from a small server that has pygit2 loaded.

Starting Python for every poll would cost a hundred times as much, and the controller itself
has threads, so it cannot fork.

multiprocessing's forkserver does not fit. Each child imports the parent's `__main__` again, which
costs every poll time and runs an unguarded script that uses gitopsd once more; it keeps a second
process, to track resources; and its children outlive a controller that is killed.
"""

import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import weakref

from gitopsd.source.transfer import Answer, Request, fetch

_SERVE = "import sys; sys.path[:] = sys.argv[1:]; from gitopsd.source.forks import serve; serve()"


class Forks:
    """Thread-safe. The server starts at the first fetch, and ends with this object or process."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._control: socket.socket | None = None

    def fetch(self, request: Request, deadline: float) -> Answer | None:
        """None where the process ended without an answer, as it does after `deadline` seconds."""
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                self._hand_over(theirs)
            ours.settimeout(deadline + 30)
            try:
                ours.sendall(pickle.dumps((request, deadline)))
                with ours.makefile("rb") as reply:
                    answer: Answer = pickle.load(reply)
            except (OSError, EOFError, pickle.UnpicklingError):
                return None
            return answer

    def _hand_over(self, connection: socket.socket) -> None:
        with self._lock:
            if self._control:
                try:
                    socket.send_fds(self._control, [b"."], [connection.fileno()])
                except OSError:
                    self._stop()
                else:
                    return
            socket.send_fds(self._start(), [b"."], [connection.fileno()])

    def _start(self) -> socket.socket:
        self._control, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, or Ctrl-C would print its traceback.
            server = subprocess.Popen(
                [sys.executable, "-P", "-c", _SERVE, *filter(None, sys.path)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        self._stop = weakref.finalize(self, _stop, self._control, server)
        return self._control


def _stop(control: socket.socket, server: subprocess.Popen[bytes]) -> None:
    control.close()
    server.wait()


def serve() -> None:
    control = socket.socket(fileno=0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as connection:
            if os.fork() == 0:
                try:
                    control.close()
                    _answer(connection)
                finally:
                    os._exit(0)
    # Its client is gone, so the fetches that still run have nobody to answer.
    os.killpg(0, signal.SIGKILL)


def _answer(connection: socket.socket) -> None:
    request, deadline = pickle.load(connection.makefile("rb"))
    signal.setitimer(signal.ITIMER_REAL, deadline)
    connection.sendall(pickle.dumps(fetch(request)))
