"""The other programs that gitopsd runs: how each is found, installed and confined.

`python -m gitopsd.programs FOLDER [NAME ...]` installs them from conda-forge into a folder.
"""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

PACKAGES = {
    "helm": "kubernetes-helm 4.2.*",
    "kustomize": "kustomize 5.8.*",
    "sops": "go-sops 3.13.*",
}
_COMPLAINT_BYTES = 2**16


class Finished(NamedTuple):
    """How a program ended."""

    status: int
    output: bytes
    complaint: str
    """The start of its standard error."""


class TooMuchOutput(Exception):
    """The program printed more than it may, and was ended."""


class NotInstalled(Exception):
    """A download from conda-forge failed."""


def find(name: str) -> str | None:
    """The program's absolute path, from PATH."""
    found = shutil.which(name)
    return found and str(Path(found).absolute())


def how_to_install(name: str) -> str:
    return f"Put {name} on PATH, such as with `python -m gitopsd.programs ~/.local/bin {name}`."


def run(
    command: Sequence[str],
    *,
    folder: Path,
    env: Mapping[str, str],
    seconds: float,
    output_bytes: int,
    memory_bytes: int | None = None,
    stdin: bytes = b"",
) -> Finished:
    """Runs a program with `env` as its whole environment. Input and output touch no disk.

    Raises OSError, subprocess.TimeoutExpired or TooMuchOutput.
    """
    from concurrent.futures import ThreadPoolExecutor

    if memory_bytes:
        limited = f'ulimit -d {memory_bytes >> 10}; ulimit -c 0; exec "$@"'
        command = ["/bin/sh", "-c", limited, "sh", *command]
    pipe = subprocess.PIPE
    process = subprocess.Popen(
        command, cwd=folder, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
    )
    with process, ThreadPoolExecutor(3) as pool:
        assert process.stdout
        pool.submit(_feed, process, stdin)
        complaint = pool.submit(_complaint, process)
        try:
            output = pool.submit(process.stdout.read, output_bytes + 1).result(seconds)
            if len(output) > output_bytes:
                raise TooMuchOutput
            return Finished(process.wait(seconds), output, complaint.result())
        except TimeoutError:
            raise subprocess.TimeoutExpired(command, seconds) from None
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)


def _feed(process: subprocess.Popen[bytes], content: bytes) -> None:
    assert process.stdin
    with process.stdin:
        process.stdin.write(content)


def _complaint(process: subprocess.Popen[bytes]) -> str:
    assert process.stderr
    start = process.stderr.read(_COMPLAINT_BYTES)
    while process.stderr.read(_COMPLAINT_BYTES):  # Or the program would block on a full pipe.
        pass
    return start.decode(errors="replace")


def install(name: str, packages: Sequence[str]) -> Path:
    """The folder with the packages' programs in the user's cache. The first call downloads them."""
    import asyncio

    from platformdirs import user_cache_path

    prefix = user_cache_path("gitopsd", ensure_exists=True) / name
    complete = prefix / ".complete"
    with prefix.with_name(f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                asyncio.run(_download(packages, prefix))
            except Exception as error:  # rattler's errors have no common base
                raise NotInstalled(f"cannot install {name} from conda-forge: {error}") from error
            complete.touch()
    return prefix / "bin"


def installed(name: str) -> Path:
    """One of `PACKAGES`, from the user's cache."""
    version = PACKAGES[name].split()[1].removesuffix(".*")
    return install(f"{name}-{version}", [PACKAGES[name]]) / name


async def _download(packages: Sequence[str], prefix: Path) -> None:
    import rattler

    virtual = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=virtual)
    await rattler.install(records, prefix, show_progress=False)


def _main(arguments: Sequence[str]) -> None:
    if not arguments or arguments[0].startswith("-") or not PACKAGES.keys() >= {*arguments[1:]}:
        sys.exit(f"Usage: python -m gitopsd.programs FOLDER [{' '.join(PACKAGES)}]")
    folder = Path(arguments[0])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in arguments[1:] or PACKAGES:
            print(shutil.copy(installed(name), folder), flush=True)
    except (NotInstalled, OSError) as error:
        sys.exit(str(error))
    os._exit(0)  # rattler's threads can crash an interpreter that shuts down right after them.


if __name__ == "__main__":
    _main(sys.argv[1:])
