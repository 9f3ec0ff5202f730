"""Finds the control plane's programs, or installs them into the user's cache."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

from gitopsd import programs
from gitopsd.model.findings import failure

KUBERNETES = "1.34"
_PROGRAMS = ("etcd", "kube-apiserver", "kubectl")
_PACKAGES = ("etcd", f"kubernetes-server {KUBERNETES}.*", f"kubernetes-client {KUBERNETES}.*")
_HINT = "Set KUBEBUILDER_ASSETS to a folder that holds etcd, kube-apiserver and kubectl."


class Binaries(NamedTuple):
    etcd: str
    apiserver: str
    kubectl: str

    def beside(self, program: str) -> str:
        """Another of Kubernetes' server programs, which few sandboxes need."""
        folder = Path(self.apiserver).parent
        if found := shutil.which(program, path=folder):
            return found
        hint = "Put it there, or unset KUBEBUILDER_ASSETS."
        raise failure("sandbox/binaries", f"{folder} lacks {program}", hint)


def find_binaries() -> Binaries:
    """The first call on a machine that has none downloads about 150 MB."""
    if assets := os.environ.get("KUBEBUILDER_ASSETS"):
        if found := _search(assets):
            return found
        raise failure("sandbox/binaries", f"{assets} lacks a program of the control plane", _HINT)
    return _search(None) or _cached()


def _search(path: str | None) -> Binaries | None:
    found = [shutil.which(program, path=path) for program in _PROGRAMS]
    paths = [str(Path(program).absolute()) for program in found if program]
    return Binaries(*paths) if len(paths) == len(_PROGRAMS) else None


def _cached() -> Binaries:
    try:
        folder = programs.install(f"kubernetes-{KUBERNETES}", _PACKAGES)
    except programs.NotInstalled as error:
        raise failure("sandbox/binaries", str(error), _HINT) from error
    return Binaries(*(str(folder / program) for program in _PROGRAMS))
