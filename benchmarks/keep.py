"""Leaves a prepared workload and its control plane running, for profiling by hand."""

import json
import shlex
import signal
from pathlib import Path

from benchmarks.controller import push_event
from benchmarks.program import Program
from benchmarks.project import Project
from benchmarks.rig import open_rig
from gitopsd.sandbox.process import free_port

_GUIDE = """\
{total:,} objects are synced. It all runs until Ctrl-C or SIGTERM. In another shell:

  . {script}
  gitopsd drift
  gitopsd plan "$INTENT"
  kubectl diff --server-side -f "$RENDERED"
  unsync; gitopsd sync                 # a first sync
  gitopsd run --listen "$LISTEN" &
  git -C "$INTENT" commit -am Change; webhook
  tail -f "$AUDIT_LOG"
"""


def keep(program: Program) -> None:
    with open_rig(program) as rig:
        project = Project(rig, rig.settings.sizes[0])
        project.first_sync()
        print(_GUIDE.format(total=len(project.wanted), script=write_script(project)), flush=True)
        signal.pause()


def write_script(project: Project) -> Path:
    rig, listen = project.rig, f"127.0.0.1:{free_port()}"
    variables = rig.variables | {
        "INTENT": project.folder,
        "RENDERED": project.rendered,
        "AUDIT_LOG": rig.sandbox.folder / "audit.log",
        "LISTEN": listen,
    }
    body, headers = push_event(project.repository.url, rig.webhook_token)
    flags = [f"-H{name}: {value}" for name, value in headers.items()]
    lines = [
        *(f"export {name}={shlex.quote(str(value))}" for name, value in variables.items()),
        f'kubectl() {{ {shlex.quote(rig.sandbox.binaries.kubectl)} "$@"; }}',
        f"webhook() {{ {shlex.join(['curl', *flags, '-d', body, f'http://{listen}/webhook'])}; }}",
        "unsync() {",
        *(f"  kubectl delete --raw {path} >/dev/null" for path in rig.collections()),
        f"  rm -rf {shlex.quote(str(rig.cache))}",
        f"  echo {shlex.quote(json.dumps(project.sync))} | kubectl create -f -",
        "}",
    ]
    script = rig.sandbox.folder / "bench.sh"
    script.write_text("\n".join(lines) + "\n")
    return script
