"""Whether a folder is another tool's, and opening it as such."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gitopsd.intent.loader import Loader
from gitopsd.intent.snapshots import View
from gitopsd.intent.tree import Found, Tree
from gitopsd.model.fields.paths import common_start
from gitopsd.model.findings import Failure, Finding, errors
from gitopsd.model.snapshot import Snapshot
from gitopsd.parsing.refusal import Refusal
from gitopsd.source.folder import work_tree

if TYPE_CHECKING:
    from gitopsd.intent.apps.repository import Repository

_CLUSTER = re.compile(rb"""kind["']?\s*:\s*["']?Cluster\b""")
_OTHER_TOOLS = (b"toolkit.fluxcd.io/v", b"argoproj.io/v1", b"helm.cattle.io/v")
_DECLARING = (b"kustomize.toolkit.fluxcd.io/v", b"argoproj.io/v1", b"GitRepository")
_OLM = b"operators.coreos.com/v"
_FOLLOWED = re.compile(r"(^|/)(Chart\.yaml|fleet\.ya?ml|helmfile\.d/[^/]*|[^/]*helmfile[^/]*)$")
# What a sync refuses, and other tools take.
_THEIRS = ("intent/encrypted", "intent/kustomize-remote", "intent/kustomize-plugin")


class Place(NamedTuple):
    snapshot: Snapshot
    folder: str


class _Signs(NamedTuple):
    cluster: bool = False
    definitions: bool = False
    tool: bool = False
    declares_apps: bool = False
    followed: bool = False
    """It has what only another tool can apply."""


def repositories(path: Path, loader: Loader, review: bool, *places: Place) -> "list[Repository]":
    """One for each place. Empty where they are read as a sync would, as with a Cluster document."""
    signs = [_signs(place) for place in places]
    if any(it.cluster or (it.definitions and not review) for it in signs):
        return []
    opened = cache(lambda: _open(path, places))
    is_root = work_tree(path.resolve()) == path.resolve()
    with refusals_as_failures():
        for index, (place, seen) in enumerate(zip(places, signs, strict=True)):
            if seen.followed or (seen.declares_apps and opened()[index].leads_elsewhere):
                return opened()
            found = errors(loader.load(*place).findings) if review or is_root or seen.tool else []
            if found and (review or seen.tool or _only_for_a_sync(found, opened()[index])):
                return opened()
    return []


def has_only_charts(place: Place) -> bool:
    """Whether nothing in it is an object of another tool, so that a sync might read it too."""
    return not _signs(place).tool


@contextmanager
def refusals_as_failures() -> Iterator[None]:
    try:
        yield
    except Refusal as refused:
        raise Failure(*refused.findings) from None


def _only_for_a_sync(found: list[Finding], repository: "Repository") -> bool:
    def is_theirs(finding: Finding) -> bool:
        if finding.code == "intent/duplicate-object":
            return repository.has_overlays
        return finding.code in _THEIRS or repository.is_no_manifest(finding.file or "")

    return all(map(is_theirs, found))


def _signs(place: Place) -> _Signs:
    tree, signs = Tree(place.snapshot), _Signs()
    try:
        for item in tree.walk(place.folder, into_kustomize=True):
            if not isinstance(item, Found):
                continue
            # Without the zero bytes, UTF-16 reads as ASCII does.
            content = tree.read(item.path).replace(b"\0", b"")
            is_ours = b"gitopsd.io/v" in content
            if is_ours and _CLUSTER.search(content):
                return _Signs(cluster=True)
            own = _Signs(
                definitions=is_ours and b"kind: Sync" not in content,
                tool=any(tool in content for tool in _OTHER_TOOLS),
                declares_apps=any(mark in content for mark in _DECLARING),
                followed=_OLM in content or b"helmCharts:" in content or _is_followed(item.path),
            )
            signs = _Signs(*map(max, signs, own)) if any(own) else signs
        templates = (name for name in tree.entries(place.folder) if name.endswith(".gotmpl"))
        return signs._replace(followed=signs.followed or any(map(_is_followed, templates)))
    except Refusal:
        return signs


def _is_followed(path: str) -> bool:
    return bool(_FOLLOWED.search(path))


def _open(path: Path, places: tuple[Place, ...]) -> "list[Repository]":
    from gitopsd.intent.apps.files import Files, Shared
    from gitopsd.intent.apps.repository import Repository

    steps = [place.folder.split("/")[::-1] for place in places]
    same = common_start(steps[0], steps[-1])
    folder, shared = "/".join(steps[0][:same][::-1]), Shared()
    # Two folders of one tree are each read as a repository of their own.
    views = (
        View(at.snapshot, "/".join(s[same:][::-1])) for at, s in zip(places, steps, strict=True)
    )
    return [Repository(Files(view, shared), folder, _remotes(path)) for view in views]


def _remotes(path: Path) -> Callable[[], list[str]]:
    def read() -> list[str]:
        from gitopsd.source.git import remote_urls

        root = work_tree(path.resolve())
        return remote_urls(root) if root else []

    return read
