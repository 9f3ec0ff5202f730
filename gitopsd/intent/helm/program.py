"""Running `helm template` where it sees nothing but the chart."""

import json
import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from gitopsd import programs
from gitopsd.intent.helm.contents import Contents
from gitopsd.model.fields.paths import dig
from gitopsd.model.findings import Failure, errors, failure
from gitopsd.model.record import Json
from gitopsd.parsing import limits
from gitopsd.parsing.passages import passages
from gitopsd.parsing.refusal import Refusal, refusal
from gitopsd.parsing.values import ValueReader

_AT_ONCE = threading.Semaphore(2)
"""Bounds the memory that all Syncs of a controller may spend on Helm."""
_OUT_OF_MEMORY = re.compile(r"out of memory|cannot allocate|stack overflow|pthread_create failed")
_SOURCE = re.compile(r"^# Source: (.{1,200})", re.MULTILINE)


class Arguments(NamedTuple):
    """All that Helm is told besides the chart."""

    name: str
    namespace: str
    values: Json
    kube_version: str = ""
    api_versions: tuple[str, ...] = ()
    crds: bool = True
    upgrade: bool = False


class NoHelm(Failure):
    """Helm is not installed."""


def find() -> str:
    if program := programs.find("helm"):
        return program
    message = "a chart needs Helm, which is not on PATH"
    raise NoHelm(*failure("helm/no-program", message, programs.how_to_install("helm")).findings)


def template(chart: Contents, arguments: Arguments, zone: str = "UTC") -> list[Json]:
    """The objects and hooks. Raises Refusal for a bad chart, and Failure for a bad machine."""
    command = [find(), "template", *_flags(chart, arguments), "--", arguments.name]
    try:
        with _AT_ONCE, tempfile.TemporaryDirectory(prefix="gitopsd-helm-") as scratch:
            _stage(Path(scratch, "chart"), chart.files)
            done = programs.run(
                [*command, f"./chart/{chart.root}"],
                folder=Path(scratch),
                env=_environment(scratch, zone),
                seconds=limits.HELM_SECONDS,
                output_bytes=limits.FILE_BYTES,
                memory_bytes=limits.HELM_MEMORY,
                stdin=json.dumps(arguments.values, ensure_ascii=False).encode(errors="replace"),
            )
    except programs.TooMuchOutput:
        raise _too_much(
            chart, f"renders more than the limit of {limits.FILE_BYTES >> 20} MiB"
        ) from None
    except subprocess.TimeoutExpired:
        raise _too_much(chart, f"takes longer than the limit of {limits.HELM_SECONDS} s") from None
    except OSError as error:
        hint = f"Check the program, and that {tempfile.gettempdir()} is writable and has space."
        message = f"cannot run Helm for {chart.title}: {error.strerror}"
        raise failure("helm/no-program", message, hint, transient=True) from None
    if done.status:
        raise _failed(chart, done)
    return _objects(chart, done.output)


def _flags(chart: Contents, arguments: Arguments) -> Iterator[str]:
    yield from (f"--namespace={arguments.namespace}", "--values=-", "--skip-tests")
    yield from (f"--api-versions={version}" for version in arguments.api_versions)
    optional = {
        f"--kube-version={arguments.kube_version}": arguments.kube_version,
        "--include-crds": arguments.crds,
        "--is-upgrade": arguments.upgrade,
        "--skip-schema-validation": chart.has_outside_schema,
    }
    yield from (flag for flag, wanted in optional.items() if wanted)


def _environment(home: str, zone: str) -> dict[str, str]:
    """No plugins, no repositories and no cluster."""
    return {
        "HOME": home,
        "TMPDIR": home,
        "PATH": os.defpath,
        "KUBECONFIG": os.devnull,
        "HELM_NO_PLUGINS": "1",
        "TZ": zone,
        "GOMAXPROCS": "2",
        "GOMEMLIMIT": str(limits.HELM_MEMORY // 2),
    }


def _stage(root: Path, files: Mapping[str, bytes]) -> None:
    for path, content in files.items():
        if ".." in path.split("/"):
            raise refusal("helm/bad-chart", f'the chart has a file called "{path}"', "Rename it.")
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content)


def _failed(chart: Contents, done: programs.Finished) -> Refusal:
    # Helm's own errors end with status 1, and Go's runtime with another.
    if done.status != 1 and (_OUT_OF_MEMORY.search(done.complaint) or done.status < 0):
        return _too_much(chart, f"needs more than the limit of {limits.HELM_MEMORY >> 20} MiB")
    complaint = done.complaint.partition("Error: ")[2] or done.complaint
    said = " ".join(complaint.partition("Use --debug flag")[0].split())[:1000]
    hint = "Check the values. `helm template --debug` shows more."
    return refusal("helm/failed", f"Helm cannot render {chart.title}: {said}", hint)


def _too_much(chart: Contents, problem: str) -> Refusal:
    hint = "Switch off parts of it in the values, or split it."
    return limits.exceeded(f"the chart {chart.title} {problem}", hint)


def _objects(chart: Contents, output: bytes) -> list[Json]:
    """As for Helm, the last of a key that is typed twice counts."""
    reader, found = ValueReader(), []
    for passage in passages("", output):
        reader.findings.clear()
        value, _ = reader.read(passage)
        problems = [f.message for f in errors(reader.findings) if f.code != "intent/duplicate-key"]
        bodies = list(_unlisted(value))
        if not all(map(_has_identity, bodies)):
            problems.append("an object lacks apiVersion, kind or metadata.name as text")
        if problems:
            source = _SOURCE.search(passage.text)
            message = f"{source[1] if source else chart.title} renders no manifest: {problems[0]}"
            raise refusal("helm/failed", message, "Check the values that it uses.")
        found += bodies
    return found


def _unlisted(value: Any) -> Iterator[Any]:
    if str(dig(value, "kind")).endswith("List") and isinstance(value.get("items", ""), list | None):
        for item in value["items"] or ():
            yield from _unlisted(item)
    elif value:
        yield value


def _has_identity(body: Any) -> bool:
    paths = (("apiVersion",), ("kind",), ("metadata", "name"))
    return all(isinstance(dig(body, *path), str) and dig(body, *path) for path in paths)
