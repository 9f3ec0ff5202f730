"""`gitopsd run` as a process, forked from a server that has done its imports already."""

import multiprocessing
import os
import sys
import threading

import pytest

HURRIED = {
    "gitopsd.cluster.transport.PAUSES": (0.01, 0.03, 0.1),
    "gitopsd.cluster.transport.READ_TIMEOUT": 1.5,
    "gitopsd.cluster.api.SILENCE_GRACE": 1,
    "gitopsd.cluster.mirror.WATCH_SECONDS": 2,
    "gitopsd.cluster.mirror.LONGEST_PAUSE": 0.5,
    "gitopsd.cluster.watching.LONGEST_DISCOVERY_PAUSE": 0.5,
    "gitopsd.reconcile.controller.requeue.LONGEST_QUICK_PAUSE": 0.5,
    "gitopsd.reconcile.controller.requeue.LONGEST_SLOW_PAUSE": 0.5,
}
"""Shorter timeouts and pauses, so that a silent connection does not cost a test 35 s."""
SHORT_PAUSES = {name: value for name, value in HURRIED.items() if "PAUSE" in name}
"""Without silence to wait out, a short timeout would only fire on a busy machine."""

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["tests.faults.preloaded", __name__])


def hurry(monkeypatch, overrides):
    for name, value in overrides.items():
        monkeypatch.setattr(name, value)


class Replica:
    def __init__(self, kubeconfig, namespace, folder, overrides=None):
        folder.mkdir(exist_ok=True)
        self.cache, self._log = folder / "cache", folder / "log"
        self._log.touch()
        arguments = ["run", f"--kubeconfig={kubeconfig}", f"--namespace={namespace}"]
        self._process = _PROCESSES.Process(
            target=_run, args=(arguments, str(self.cache), str(self._log), overrides or {})
        )
        self._process.start()
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def exit_status(self):
        return self._process.exitcode

    def output(self):
        return self._log.read_text(encoding="utf-8")

    def kill(self):
        self._process.kill()
        self._process.join()

    def terminate(self):
        """SIGTERM. Returns the exit status, or None if it outlasts a pod's grace period."""
        self._process.terminate()
        self._process.join(30)
        return self._process.exitcode


def _run(arguments, cache, log, overrides):
    from gitopsd.cli.main import run

    def end_with_the_tests():
        multiprocessing.parent_process().join()
        os._exit(1)

    threading.Thread(target=end_with_the_tests, daemon=True).start()
    os.environ["XDG_CACHE_HOME"] = cache
    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    hurry(pytest.MonkeyPatch(), overrides)
    sys.exit(run(arguments))
