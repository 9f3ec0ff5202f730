"""Runs the command line in this process, on pipes or on a real pseudo-terminal."""

import io
import json
import os
import threading
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass

import pytest

from gitopsd.cli.main import run


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def codes(self):
        return [finding["code"] for finding in self.json["findings"]]


@pytest.fixture
def cli(monkeypatch, tmp_path):
    """`cli("plan", folder, code=1)` also asserts the exit code; `code=None` takes any."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.delenv("GITOPSD_DEBUG", raising=False)
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def invoke(*arguments, code=0, typing=None):
        words = [str(argument) for argument in arguments]
        with monkeypatch.context() as patch:
            result = _piped(words, patch) if typing is None else _on_terminal(words, typing, patch)
        assert code in (None, result.code), result
        assert "cli/unexpected" not in result.out + result.err, result
        return result

    return invoke


@pytest.fixture
def gitopsd(cli, sandbox, namespace, monkeypatch):
    """The same, on the real API server and in the test's own namespace."""
    monkeypatch.setenv("KUBECONFIG", str(sandbox.kubeconfig))
    return lambda *arguments, **options: cli(*arguments, "-n", namespace, **options)


def _piped(words, patch):
    patch.setattr("sys.stdin", io.StringIO())
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        return Result(run(words), out.getvalue(), err.getvalue())


def _on_terminal(words, typing, patch):
    """Both streams come back as `out`, as a person would see them."""
    patch.setenv("TERM", "xterm-256color")
    patch.setenv("COLUMNS", "100")
    patch.delenv("NO_COLOR", raising=False)
    keyboard, terminal = os.openpty()
    os.write(keyboard, typing.encode())
    seen = bytearray()

    def read():
        with suppress(OSError):
            while chunk := os.read(keyboard, 65536):
                seen.extend(chunk)

    reader = threading.Thread(target=read)
    reader.start()
    with (
        os.fdopen(os.dup(terminal)) as stdin,
        os.fdopen(terminal, "w", encoding="utf-8") as screen,
        redirect_stdout(screen),
        redirect_stderr(screen),
    ):
        patch.setattr("sys.stdin", stdin)
        code = run(words)
    reader.join()
    os.close(keyboard)
    return Result(code, seen.decode(), "")
