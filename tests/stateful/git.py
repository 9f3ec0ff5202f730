"""The test's own record of what each commit means, typos aside. It asks gitopsd nothing."""

import json
from typing import NamedTuple

import pygit2

from tests.support import config_map, deployment, manifest, secret

SYNCS = ("a", "b")
"""Each follows the folder of its name."""
APPS = {"web": "Deployment", "login": "Secret", "queue": "ConfigMap", "limits": "ConfigMap"}
TYPOS = ("group", "version", "kind", "syntax")
_AUTHOR = pygit2.Signature("Sandbox", "sandbox@example.com")


class File(NamedTuple):
    """One app's manifest, or under the name `gpu` the GPU definition."""

    folder: str
    value: str
    """For the GPU definition, the driver's version."""
    typo: str = ""


class Git:
    def __init__(self, path, namespace, pooled, adopts):
        self.path, self._namespace, self._pooled, self._adopts = path, namespace, pooled, adopts
        self._repository = pygit2.init_repository(path, initial_head="main")
        self._away = path.with_name(f"{path.name}-away")
        self.commits = {}
        """The files of each commit, oldest first."""
        self.tip = ""
        self.reachable = True

    @property
    def files(self):
        return self.commits.get(self.tip, {})

    def commit(self, files):
        """People go on committing while the controller cannot reach Git."""
        root = self.path if self.reachable else self._away
        before, index = self.files, self._repository.index
        for name in (name for name in before if before[name] != files.get(name)):
            (root / before[name].folder / f"{name}.yaml").unlink()
        for name, file in files.items():
            if file != before.get(name):
                (root / file.folder).mkdir(exist_ok=True)
                (root / file.folder / f"{name}.yaml").write_text(self._text(name, file))
        index.add_all()
        tree, parents = index.write_tree(), [self.tip] if self.tip else []
        self.tip = str(
            self._repository.create_commit("HEAD", _AUTHOR, _AUTHOR, "Edit", tree, parents)
        )
        self.commits[self.tip] = files

    def make_reachable(self, reachable):
        if reachable != self.reachable:
            old, new = (self._away, self.path) if reachable else (self.path, self._away)
            self._repository = pygit2.Repository(old.rename(new))
            self.reachable = reachable

    def _text(self, name, file):
        body = self._body(name, file.value)
        if self._adopts:
            body["metadata"]["annotations"] = {"gitopsd.io/adopt": "true"}
        group, _, version = body["apiVersion"].rpartition("/")
        mistakes = {
            "group": {"apiVersion": f"{group[:-1] or 'core'}/{version}"},
            "version": {"apiVersion": f"{body['apiVersion']}beta1"},
            "kind": {"kind": f"{body['kind']}s"},
        }
        text = json.dumps(body | mistakes.get(file.typo, {}))
        return text[:-1] if file.typo == "syntax" else text

    def _body(self, name, value):
        namespace = self._namespace
        if name == "gpu":
            driver = {"driver": {"version": value}}
            spec = {"operatorVersion": "v26.7.0", "policy": driver}
            if self._pooled:  # In this release, the policy's autoUpgrade also governs the pools.
                pool = {"name": "pool", "nodeSelector": {"pool": "a"}, **driver}
                policy = {"driver": {"version": "570.86.15"}}
                spec = {"operatorVersion": "v26.3.3", "policy": policy, "driverPools": [pool]}
            return manifest("gitopsd.io/v1alpha1", "NvidiaGPU", "policy", namespace, spec=spec)
        if APPS.get(name) == "Deployment":
            return deployment(name, namespace, image=f"registry.example.com/app:{value}")
        return (secret if APPS.get(name) == "Secret" else config_map)(name, namespace, value=value)
