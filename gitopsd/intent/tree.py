"""Finding files in a snapshot, without ever leaving it."""

import posixpath
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from gitopsd.model.findings import Finding, nearest
from gitopsd.model.snapshot import Entry, Snapshot
from gitopsd.parsing import limits
from gitopsd.parsing.refusal import Refusal, refusal

MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")
KUSTOMIZATION_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
CHART_FILE = "Chart.yaml"
_FOLDER = Entry("folder", "")
_LINK_HOPS = 40


class Found(NamedTuple):
    """`path` passes through no symlink."""

    path: str
    entry: Entry


class Tree:
    """One reading of a snapshot. Its methods raise Refusal."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._listings: dict[str, Mapping[str, Entry]] = {}
        self._listed = 0

    def entries(self, folder: str) -> Mapping[str, Entry]:
        if folder not in self._listings:
            try:
                self._listings[folder] = _printable(folder, self.snapshot.entries(folder) or {})
            except OSError as error:
                raise _unreadable(folder, error) from None
            self._listed += len(self._listings[folder])
        return self._listings[folder]

    def read(self, path: str) -> bytes:
        try:
            limits.check_file_size(path, self.snapshot.size(path))
            return self.snapshot.read(path)
        except OSError as error:
            raise _unreadable(path, error) from None

    def resolve(self, folder: str, relative: str, links: dict[str, str] | None = None) -> Found:
        """Follows symlinks as a file system would, and notes them in `links`."""
        if relative.startswith("/"):
            raise _outside(relative)
        here = Found(folder, _FOLDER)
        pending = [(name, False) for name in reversed(relative.split("/"))]
        hops = 0
        while pending:
            name, from_link = pending.pop()
            if name == "..":
                here = self._parent(here.path, relative, from_link)
            elif name not in ("", "."):
                child = self._child(here.path, name, [name for name, _ in reversed(pending)])
                if child.entry.type != "symlink":
                    here = child
                    continue
                if (hops := hops + 1) > _LINK_HOPS:
                    raise _loop(child.path)
                target = self.read(child.path).decode(errors="replace")
                if target.startswith("/"):
                    raise _outside(child.path)
                if links is not None:
                    links[child.path] = target
                pending += [(name, True) for name in reversed(target.split("/"))]
        return here

    def resolve_folder(self, folder: str, relative: str) -> str:
        found = self.resolve(folder, relative)
        if found.entry.type != "folder":
            hint = f'Give the folder that holds it: "{posixpath.dirname(found.path) or "."}".'
            raise refusal("intent/missing-folder", f'"{found.path}" is a file, not a folder', hint)
        return found.path

    def kustomization(self, folder: str) -> str | None:
        return next((name for name in KUSTOMIZATION_NAMES if name in self.entries(folder)), None)

    def is_built(self, folder: str) -> bool:
        """Whether kustomize or Helm makes its objects, so that its files are no manifests."""
        return bool(self.kustomization(folder)) or CHART_FILE in self.entries(folder)

    def children(self, folder: str) -> Iterator[Found | Finding]:
        """The manifests and folders directly in a folder, by name, with links followed."""
        for name, entry in sorted(self.entries(folder).items()):
            is_manifest = name.lower().endswith(MANIFEST_SUFFIXES)
            if name.startswith(".") or (entry.type == "file" and not is_manifest):
                continue
            path = f"{folder}/{name}" if folder else name
            try:
                found = Found(path, entry) if entry.type == "file" else self.resolve(folder, name)
            except Refusal as refused:
                # A broken link may have led to a folder, unless its name says otherwise.
                if is_manifest or entry.type != "symlink" or "." not in name:
                    yield from (_at(finding, path, entry) for finding in refused.findings)
                continue
            if is_manifest or found.entry.type == "folder":
                yield found

    def walk(
        self, folder: str, *, skip: Collection[str] = (), into_kustomize: bool = False
    ) -> Iterator[Found | Finding]:
        """The manifests under a folder, each once, and the folders that are built."""
        seen = {folder, *skip}
        pending: list[Found | Finding] = [Found(folder, _FOLDER)]
        while pending:
            item = pending.pop()
            if (
                isinstance(item, Finding)
                or item.entry.type == "file"
                or (not into_kustomize and self.is_built(item.path))
            ):
                yield item
            else:
                self._check_count(item.path)
                for child in reversed(list(self.children(item.path))):
                    if isinstance(child, Finding):
                        pending.append(child)
                    elif child.entry.type == "folder" and holds(child.path, item.path):
                        pending += _loop(child.path or ".").findings
                    elif child.path not in seen:
                        seen.add(child.path)
                        pending.append(child)

    def _check_count(self, folder: str) -> None:
        if self._listed > limits.ENTRIES:
            message = f"there are more than the limit of {limits.ENTRIES:,} files and folders"
            raise limits.exceeded(message, "Give a folder that holds only intent.", folder)

    def _parent(self, folder: str, relative: str, from_link: bool) -> Found:
        if folder and posixpath.basename(folder) != "..":
            return Found(posixpath.dirname(folder), _FOLDER)
        # Only a snapshot of a folder that is in no repository has anything above its root.
        above = posixpath.join(folder, "..")
        if from_link or not self.entries(above):
            raise _outside(relative)
        return Found(above, _FOLDER)

    def _child(self, folder: str, name: str, rest: list[str]) -> Found:
        path = posixpath.join(folder, name)
        entry = self.entries(folder).get(name)
        if entry is None:
            raise self._missing(folder, name, rest)
        if entry.type == "submodule":
            message = f'"{path}" is a Git submodule, which gitopsd does not fetch'
            hint = "Commit its files here, or give its repository a Sync of its own."
            raise refusal("intent/submodule", message, hint)
        return Found(path, entry)

    def _missing(self, folder: str, name: str, rest: list[str]) -> Refusal:
        entries = self.entries(folder)
        folders = sorted(
            other for other, entry in entries.items() if entry.type != "file" and other[0] != "."
        )
        if match := nearest(name, entries if "." in name else folders):
            hint = f'Did you mean "{posixpath.join(folder, match, *rest)}"?'
        elif folders:
            hint = f'Correct the path. "{folder or "."}" holds: {", ".join(folders[:20])}.'
        else:
            hint = "Correct the path, or commit what is missing."
        at_commit = f" at commit {self.snapshot.commit.id[:7]}" if self.snapshot.commit else ""
        message = f'"{posixpath.join(folder, name, *rest)}" does not exist{at_commit}'
        return refusal("intent/missing-folder", message, hint)


def holds(folder: str, path: str) -> bool:
    return f"{path}/".startswith(f"{folder}/") or (not folder and not path.startswith("../"))


def _printable(folder: str, entries: Mapping[str, Entry]) -> Mapping[str, Entry]:
    """A name that is not UTF-8 fits in no report and no record."""
    kept = {}
    for name, entry in entries.items():
        shown = name.encode(errors="replace").decode()
        if shown == name:
            kept[name] = entry
        elif name.lower().endswith(MANIFEST_SUFFIXES) or entry.type != "file":
            file = posixpath.join(folder, shown)
            raise refusal("intent/encoding", "this name is not UTF-8", "Rename it.", file)
    return kept


def _at(finding: Finding, path: str, entry: Entry) -> Finding:
    if entry.type == "symlink" and finding.code == "intent/missing-folder":
        message = f"the symlink is broken: {finding.message}"
        return Finding(code="intent/symlink", message=message, hint=finding.hint, file=path)
    return finding.model_copy(update={"file": path})


def _outside(path: str) -> Refusal:
    hint = "Use a relative path to something that is committed to the same repository."
    return refusal("intent/outside-repository", f'"{path}" leads outside the repository', hint)


def _loop(path: str) -> Refusal:
    return refusal("intent/symlink", f'a symlink leads back to "{path}"', "Remove the link.")


def _unreadable(path: str, error: OSError) -> Refusal:
    message = f"cannot be read: {error.strerror}"
    return refusal("intent/unreadable", message, "Check its permissions.", path or ".")
