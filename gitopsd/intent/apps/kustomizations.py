"""Building a kustomization without what cannot be read offline, or is not asked for."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gitopsd.deployers.software import mentions
from gitopsd.intent.apps import charts
from gitopsd.intent.apps.files import Files, documents_of
from gitopsd.intent.apps.output import Output, Skipped
from gitopsd.intent.kustomize.build import build
from gitopsd.intent.kustomize.inputs import REMOTE, Config, Reference, references
from gitopsd.intent.store import Store
from gitopsd.intent.tree import KUSTOMIZATION_NAMES, Tree
from gitopsd.model.charts import Unread
from gitopsd.model.fields.paths import FieldPath, dig
from gitopsd.model.findings import Finding, Location, errors
from gitopsd.model.objects import canonical, digest
from gitopsd.model.record import Json
from gitopsd.model.snapshot import Entry, Snapshot
from gitopsd.parsing import limits
from gitopsd.parsing.origins import FileOrigin
from gitopsd.parsing.passages import Passage
from gitopsd.parsing.texts import Text, read_all

Keeps = Callable[[str], bool]
_THE_TOOLS_OWN = ("intent/helm-hook", "intent/flux-variable")
_OPERATORS_OWN = re.compile(r"ClusterPolicy|NVIDIADriver|DeviceConfig|gpu-operator")
_ONLY_ADD = ("resources", "bases", "configmapgenerator", "secretgenerator")
_COPY = "Commit a copy, or compare the output of kustomize before and after the change."


def is_kustomization(path: str) -> bool:
    return path.rpartition("/")[2] in KUSTOMIZATION_NAMES


def targets(
    files: Files, path: str, body: Json | None = None
) -> Iterator[tuple[Reference, str | None]]:
    """Each reference with its file, which for a folder is the kustomization in it."""
    config = _config(files, path)
    folder = posixpath.dirname(path)
    for reference in references(config if body is None else config._replace(body=body)):
        local = reference.role != "inline-patch" and not REMOTE.match(reference.text)
        found = files.resolve(folder, reference.text) if local else None
        if found and found.entry.type == "folder":
            name = files.tree.kustomization(found.path)
            yield reference, posixpath.join(found.path, name) if name else None
        else:
            yield reference, found.path if found else None


def chart_files(files: Files, path: str) -> list[str]:
    """What its `helmCharts` read."""
    config = files.config(path)
    if not (config and config.body.get("helmCharts")):
        return []
    return sorted(charts.inflated(files, path, config, "").files - {path})


def build_app(files: Files, path: str, edits: Json, keeps: Keeps) -> Output:
    """`path` may be a kustomization that does not exist, and is made of `edits` alone."""
    for kept in (keeps, lambda _: True):
        trimmed = _Trimmed(files, path, edits, kept)
        output = trimmed.build()
        if not (trimmed.failed and trimmed.is_pruned):
            break
    return output


class _Trimmed:
    """A kustomization and those below it, with nulls for the items that are left out."""

    def __init__(self, files: Files, top: str, edits: Json, keeps: Keeps) -> None:
        self.is_pruned = self.failed = False
        self._files, self._top, self._keeps = files, top, keeps
        self._output = Output()
        self._edited: dict[str, Json] = {}
        self._manifests: list[str] = []
        self._patches: list[tuple[str, Reference, str | None]] = []
        self._doubts: list[Unread] = []
        self._is_partial = False
        self._visit(top, edits, "", 0)
        if self._is_partial or self.is_pruned:
            self._drop_stray_patches()

    def build(self) -> Output:
        if self._manifests or any(map(_generates, self._edited.values())):
            self._run()
        self._output.doubt_all(self._doubts)
        return self._output

    def _run(self) -> None:
        files, output = self._files, self._output
        store, folder = files.store, posixpath.dirname(self._top)
        if not files.tree.kustomization(folder):
            store = Store(Tree(_WithKustomization(files.tree.snapshot, self._top)), store.cache)
        store.reset_totals()
        built = build(store, folder, self._edited)
        problems = [found for found in built.output.findings if found.code not in _THE_TOOLS_OWN]
        self.failed = bool(errors(problems))
        if self.failed:
            self._read_unbuilt(errors(problems))
        else:
            output.documents += documents_of(built.output)
            output.files.update(built.inputs)

    def _read_unbuilt(self, problems: list[Finding]) -> None:
        """The manifests as they are typed, which is better than nothing."""
        output = self._output
        for path in self._manifests:
            output.add_file(self._files, path)
        output.findings += [found.as_warning() if self._is_partial else found for found in problems]
        reason = "this kustomization does not build here, so its patches are not applied"
        hint = "Mend what the finding names."
        self._doubts.append(Unread(reason, hint, Location(self._top, 1)))
        is_gpu = any(mentions(self._files.text(path)) for path in self._manifests)
        for path in sorted(output.files - {*self._manifests}):
            output.skip_file(self._files, path, reason, hint, is_gpu or None)

    def _visit(self, path: str, edits: Json, namespace: str, depth: int) -> None:
        if path in self._edited or depth > limits.INCLUDE_DEPTH:
            return
        config = _config(self._files, path)
        body = self._edited[path] = _with_edits(config.body, edits)
        self._output.files.add(path)
        namespace = namespace or str(body.get("namespace") or "")
        if body.get("helmCharts"):
            self._output.add(charts.inflated(self._files, path, config, namespace))
            self._is_partial = True
            del body["helmCharts"]
        for reference, target in list(targets(self._files, path, body)):
            if reference.role in ("patch", "inline-patch"):
                self._patches.append((path, reference, target))
            if reference.role == "resource" and target and self._is_unwanted(reference, target):
                self.is_pruned = True
                self._drop(path, reference.path)
            elif reference.role != "inline-patch" and self._skips(path, reference, target):
                self._drop(path, reference.path)
            elif target and is_kustomization(target) and reference.role == "resource":
                self._visit(target, {}, namespace, depth + 1)
            elif target:
                self._output.files.add(target)
                self._manifests += [target] if reference.role == "resource" else []

    def _is_unwanted(self, reference: Reference, target: str) -> bool:
        # A component may patch what is kept.
        return str(reference.path[0]).lower() != "components" and not self._keeps(target)

    def _skips(self, path: str, reference: Reference, target: str | None) -> bool:
        """Notes what cannot be read offline."""
        files, output = self._files, self._output
        where = _config(files, path).origin.locate(reference.path)
        if REMOTE.match(reference.text):
            what = Unread("it names a remote base or file", _COPY, where, digest(reference.text))
            output.skipped.append(Skipped(what, mentions(reference.text) or mentions(path)))
            if str(reference.path[0]).lower() not in _ONLY_ADD:
                self._doubts.append(what)
        elif module := _submodule(files, posixpath.join(posixpath.dirname(path), reference.text)):
            output.skip_file(files, module, "it is a Git submodule", _COPY)
        elif target and files.is_encrypted(target):
            output.add_encrypted(files, target)
            if reference.role == "patch" and not output.sealed:
                self._doubts.append(output.skipped[-1].what)
        elif target and reference.role == "plugin" and _is_plugin(files, target):
            output.skip_file(files, target, "it sets up a kustomize plugin", _COPY)
            if str(reference.path[0]).lower() == "transformers":
                self._doubts.append(output.skipped[-1].what)
        elif target is None and str(reference.path[0]).lower() == "secretgenerator":
            what = Unread("a Secret is made of a file that Git lacks", "Commit it.", where)
            output.skipped.append(Skipped(what, False))
        else:
            return False
        self._is_partial = True
        return True

    def _drop_stray_patches(self) -> None:
        """Kustomize fails on a patch of an object that is left out."""
        present = [it.id for path in self._manifests for it in self._files.documents(path)]
        for path, reference, target in self._patches:
            entry = dig(self._edited[path], *reference.path[:2])
            where = _config(self._files, path).origin.locate(reference.path)
            text = self._files.whole(target) if target else Text(reference.text, where)
            bodies = [body for body, _ in read_all(text) or ()]
            selector = dig(entry, "target")
            aims = [selector] if selector else [_aim(body) for body in bodies]
            if entry is None or all(any(_hits(aim, id) for id in present) for aim in aims):
                continue
            if not selector and not any(dig(aim, "kind") == "ConfigMap" for aim in aims):
                self._drop(path, reference.path)
            if self._is_partial:
                self._skip_patch(text.start if target else where, canonical([selector, bodies]))

    def _skip_patch(self, where: Location, content: str) -> None:
        reason = "it patches an object of a chart or of a remote base, which is not built"
        what = Unread(reason, _COPY, where, digest(content))
        self._output.skipped.append(Skipped(what, mentions(content) or mentions(where.file)))
        if _OPERATORS_OWN.search(content):
            self._doubts.append(what)

    def _drop(self, path: str, at: FieldPath) -> None:
        body = self._edited[path]
        key, index = str(at[0]), at[1] if len(at) > 1 else None
        if isinstance(index, int):
            body[key] = [None if n == index else item for n, item in enumerate(body[key])]
        else:
            body.pop(key, None)


@dataclass(frozen=True)
class _WithKustomization:
    """A snapshot with one more file, as Flux writes into a folder that has no kustomization."""

    inner: Snapshot
    path: str
    commit = None

    def entries(self, folder: str) -> Mapping[str, Entry] | None:
        found = self.inner.entries(folder)
        own, name = posixpath.split(self.path)
        return {**(found or {}), name: Entry("file", "")} if folder == own else found

    def size(self, path: str) -> int:
        return 2 if path == self.path else self.inner.size(path)

    def read(self, path: str) -> bytes:
        return b"{}" if path == self.path else self.inner.read(path)


def _config(files: Files, path: str) -> Config:
    return files.config(path) or Config({}, FileOrigin(Passage(path, 1, "{}"), (), {}))


def _with_edits(body: Json, edits: Json) -> Json:
    edited = dict(body)
    for key, value in edits.items():
        own = body.get(key)
        edited[key] = [*own, *value] if isinstance(own, list) and isinstance(value, list) else value
    return edited


def _generates(body: Json) -> bool:
    """Also true where a resource is missing, so that the build says so."""
    lists = (
        value for key, value in body.items() if re.search("(?i)generator|resources|bases", key)
    )
    return not body or any(isinstance(items, list) and any(items) for items in lists)


def _submodule(files: Files, path: str) -> str | None:
    parts = posixpath.normpath(path).split("/")
    above = ("/".join(parts[:depth]) for depth in range(1, len(parts) + 1))
    known = (it for it in above if it in files.entries)
    return next((it for it in known if files.entries[it].type == "submodule"), None)


def _is_plugin(files: Files, path: str) -> bool:
    settings = () if is_kustomization(path) else read_all(files.whole(path)) or ()
    return any(
        dig(body, "apiVersion") != "builtin" or "Helm" in str(dig(body, "kind"))
        for body, _ in settings
    )


def _aim(patch: Any) -> Json:
    return {"kind": dig(patch, "kind"), "name": dig(patch, "metadata", "name")}


def _hits(aim: Any, id: tuple[str, str, str, str]) -> bool:
    """A target's name may be a regular expression, which is taken to match."""
    kind, name = str(dig(aim, "kind", default="")), str(dig(aim, "name", default=""))
    is_literal = re.fullmatch(r"[\w.-]+", name)
    return kind in ("", id[1]) and (not is_literal or id[3] in name)
