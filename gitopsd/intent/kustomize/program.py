"""Running kustomize on a copy of its inputs."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from gitopsd import programs
from gitopsd.intent.kustomize.inputs import Inputs
from gitopsd.intent.sops.formats import without_metadata
from gitopsd.intent.tree import Tree
from gitopsd.model.findings import failure
from gitopsd.model.record import Json
from gitopsd.parsing import limits
from gitopsd.parsing.passages import refuse_lfs_pointer
from gitopsd.parsing.refusal import Refusal, refusal

ORIGINS = "originAnnotations"
# As under Flux. It is safe, since `Inputs` has checked that each file lies in the repository.
_ANY_FILE = ("--load-restrictor", "LoadRestrictionsNone")
_SECRETS = re.compile(rb"""kind["']?\s*:\s*["']?Secret|secretGenerator""", re.IGNORECASE)
_NAMES_ONLY = re.compile(
    r"(?:no matches for Id|no resource matches strategic merge patch|already registered id:"
    r"|unknown field) [\w\"'./\[\]-]+"
)


def run_kustomize(tree: Tree, inputs: Inputs, folder: str, file: str) -> bytes:
    """`file` is the folder's kustomization. Raises Failure where the disk or time runs out."""
    command = _command(file)
    contents = _contents(tree, inputs, file)
    try:
        with tempfile.TemporaryDirectory(prefix="gitopsd-kustomize-") as name:
            scratch = Path(name).resolve()
            root = _stage(scratch / "repository", contents, inputs.links)
            done = _run(command, Path(os.path.normpath(root / folder)))
        if done.status:
            has_secrets = any(map(_SECRETS.search, contents.values()))
            raise _failed(
                _one_line(done.complaint).replace(f"{root}/", ""), folder, file, has_secrets
            )
        return done.output
    except programs.TooMuchOutput:
        message = f"kustomize's output is over the limit of {limits.FILE_BYTES >> 20} MiB"
        raise limits.exceeded(message, "Split it into several kustomizations.", file) from None
    except OSError as error:
        message = f"cannot run kustomize for {file}: {error.strerror}"
        hint = f"Check the program, and that {tempfile.gettempdir()} is writable and has space."
        raise failure("intent/kustomize", message, hint, transient=True) from None
    except subprocess.TimeoutExpired:
        message = f"kustomize took longer than the limit of {limits.KUSTOMIZE_SECONDS} s"
        raise limits.exceeded(message, "Split it into several kustomizations.", file) from None


def _command(file: str) -> list[str]:
    for name, verb in (("kustomize", "build"), ("kubectl", "kustomize")):
        if program := programs.find(name):
            return [program, verb, ".", *_ANY_FILE]
    message = "this folder needs kustomize, but neither it nor kubectl is on PATH"
    raise refusal("intent/kustomize", message, programs.how_to_install("kustomize"), file)


def _contents(tree: Tree, inputs: Inputs, top: str) -> dict[str, bytes]:
    contents, size = {}, 0
    for path in inputs.files:
        content = contents[path] = tree.read(path)
        limits.check_totals(path, size := size + len(content))
        refuse_lfs_pointer(path, content)
        if path in inputs.env_files:
            contents[path] = without_metadata(content)
    contents |= {path: chart.text for path, chart in inputs.charts.items()}
    # As we read them, so that kustomize can find no reference that we did not check.
    for path, body in inputs.kustomizations.items():
        written = _with_origins(body) if path == top and body else body
        contents[path] = json.dumps(written, ensure_ascii=False).encode()
    return contents


def _with_origins(kustomization: Json) -> Json:
    asked = kustomization.get("buildMetadata") or []
    if not isinstance(asked, list) or ORIGINS in asked:
        return kustomization
    return {**kustomization, "buildMetadata": [*asked, ORIGINS]}


def _stage(base: Path, contents: Mapping[str, bytes], links: Mapping[str, str]) -> Path:
    """Outside Git a path may start with `..`, so the root lies that far below `base`."""
    root = base.joinpath(*["_"] * max(path.split("/").count("..") for path in (*contents, *links)))
    for path in (*contents, *links):
        file = Path(os.path.normpath(root / path))
        file.parent.mkdir(parents=True, exist_ok=True)
        if path in contents:
            file.write_bytes(contents[path])
        else:
            file.symlink_to(links[path])
    return root


def _run(command: list[str], folder: Path) -> programs.Finished:
    kept = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    return programs.run(
        command,
        folder=folder,
        env={**kept, "KUBECONFIG": os.devnull, "GIT_ALLOW_PROTOCOL": "none"},
        seconds=limits.KUSTOMIZE_SECONDS,
        output_bytes=limits.FILE_BYTES,
    )


def _one_line(complaint: str) -> str:
    lines = (line.strip() for line in complaint.splitlines() if not line.startswith("# Warning"))
    return re.sub(r"^[Ee]rror: ", "", " ".join(lines))


def _failed(complaint: str, folder: str, file: str, has_secrets: bool) -> Refusal:
    if has_secrets:
        harmless = _NAMES_ONLY.search(complaint)
        complaint = harmless[0] if harmless else "its message is withheld, as it may quote a Secret"
    hint = f"Run `kubectl kustomize {folder or '.'}` to see it for yourself."
    return refusal("intent/kustomize", f"kustomize failed: {complaint[-1000:]}", hint, file, 1)
