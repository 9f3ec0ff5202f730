"""What the tour plays on: a control plane, a Git remote with a clone, and a shell's commands."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

import gitopsd
from gitopsd.cli.demo.narrator import Narrator
from gitopsd.model.findings import Failure, failure
from gitopsd.model.record import Json
from gitopsd.providers.schema import gpu_crds
from gitopsd.sandbox.control_plane import Sandbox
from gitopsd.sandbox.process import Process
from gitopsd.sandbox.repository import ScratchRepository
from gitopsd.sandbox.waiting import wait_for

T = TypeVar("T")


class Stage:
    def __init__(self, sandbox: Sandbox, narrator: Narrator, cleanup: ExitStack) -> None:
        self.sandbox = sandbox
        self.kube = sandbox.kube
        self.narrator = narrator
        self.programs = _link_programs(sandbox)
        self.clone = _clone_of_examples(sandbox.folder)
        self._cleanup = cleanup
        self._background: list[Process] = []
        self._env = {
            **{key: value for key, value in os.environ.items() if key != "FORCE_COLOR"},
            "PATH": f"{self.programs}{os.pathsep}{os.environ['PATH']}",
            "KUBECONFIG": str(sandbox.kubeconfig),
            "KUBECACHEDIR": str(sandbox.folder / "cache" / "kubectl"),
            "XDG_CACHE_HOME": str(sandbox.folder / "cache"),
            # What is killed cannot remove its temporary files.
            "TMPDIR": str(sandbox.folder),
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }

    def show(self, line: str, exit_code: int = 0) -> None:
        """Runs a command in the clone, in front of the audience."""
        self.narrator.command(line)
        self.narrator.output(self._run(line, exit_code, self.narrator.terminal_settings()))

    def ask(self, line: str, exit_code: int = 0) -> Json:
        """Runs a command unseen, for its JSON."""
        answer: Json = json.loads(self._run(f"{line} -o json", exit_code, {}))
        return answer

    def start(self, line: str) -> Process:
        """Runs a command in the background until the demo ends."""
        command = shlex.split(line)
        process = Process(command, self.sandbox.folder / f"{command[1]}.log", self._env)
        self._cleanup.callback(process.kill)
        self._background.append(process)
        return process

    def keep(self, running: AbstractContextManager[T]) -> T:
        """Until the demo ends."""
        return self._cleanup.enter_context(running)

    def push(self, message: str) -> str:
        """Commits the clone's changes and returns the commit's id."""
        self.narrator.command(f"git add -A && git commit -m {shlex.quote(message)} && git push")
        commit = self.clone.commit(message=message)
        self.clone.git("push", "--set-upstream", "origin", "main")
        return commit

    def wait(self, probe: Callable[[], T | None], what: str) -> T:
        def watched() -> T | None:
            for process in self._background:
                if not process.running:
                    raise self.broken(f"`gitopsd {process.log.stem}` exited")
            return probe()

        try:
            with self.narrator.busy(f"Waiting for {what}"):
                return wait_for(watched, what)
        except TimeoutError as error:
            raise self.broken(str(error)) from None

    def verify(self, holds: object, fact: str) -> None:
        if not holds:
            raise self.broken(f"this is not so: {fact}")
        self.narrator.verified(fact)

    def broken(self, cause: str, printed: str = "") -> Failure:
        logs = (f"{process.log.name} ends:\n{process.tail(10)}" for process in self._background)
        hint = "\n".join(filter(None, (printed.strip(), *logs)))
        return failure("demo/failed", f"the tour went wrong: {cause}", hint)

    def _run(self, line: str, exit_code: int, settings: dict[str, str]) -> str:
        done = subprocess.run(
            ["/bin/sh", "-c", line],
            cwd=self.clone.path,
            env=self._env | settings,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
        )
        if done.returncode != exit_code:
            cause = f"`{line}` exited with {done.returncode}, not {exit_code}"
            raise self.broken(cause, done.stdout + done.stderr)
        return done.stdout


@contextmanager
def open_stage(narrator: Narrator) -> Iterator[Stage]:
    if not shutil.which("git"):
        raise failure("demo/no-git", "the demo needs git", "Install it, or put it on PATH.")
    with ExitStack() as cleanup:
        with narrator.busy("Starting the control plane (the first time, a 150 MB download)"):
            sandbox = cleanup.enter_context(Sandbox())
            sandbox.kube.install_crds(gpu_crds())
        yield Stage(sandbox, narrator, cleanup)


def examples() -> Path:
    """Inside the package when it is installed, beside it in a checkout."""
    package = Path(gitopsd.__file__).parent
    installed = package / "examples"
    return installed if installed.is_dir() else package.parent / "examples"


def _clone_of_examples(folder: Path) -> ScratchRepository:
    clone = ScratchRepository(folder / "config")
    remote = str(folder / "config.git")
    clone.git("init", "--bare", "--initial-branch=main", remote)
    clone.git("remote", "add", "origin", remote)
    files = (path for path in examples().rglob("*") if path.is_file())
    clone.write({str(path.relative_to(examples())): path.read_bytes() for path in files})
    return clone


def _link_programs(sandbox: Sandbox) -> Path:
    """A folder for PATH, with this very gitopsd and the kubectl that fits the server."""
    folder = sandbox.folder / "bin"
    folder.mkdir()
    (folder / "kubectl").symlink_to(sandbox.binaries.kubectl)
    script = folder / "gitopsd"
    script.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m gitopsd "$@"\n')
    script.chmod(0o755)
    return folder
