"""A chart that is committed to the Git repository, with the charts that it depends on."""

import posixpath
from collections.abc import Callable, Iterator
from typing import Any

from gitopsd.intent.helm.contents import check_size, metadata
from gitopsd.intent.tree import CHART_FILE, Found, Tree, holds
from gitopsd.model.fields.paths import dig
from gitopsd.model.helm.spec import CHART_NAME, EXACT_VERSION, ChartRef, checked_repository
from gitopsd.parsing import limits
from gitopsd.parsing.passages import refuse_lfs_pointer
from gitopsd.parsing.refusal import Refusal, refusal

Listing = dict[str, Found | ChartRef]
"""By its path in the chart, where each file comes from."""


def listing(tree: Tree, folder: str, chain: tuple[str, ...] = ()) -> Listing:
    """As `helm dependency build` would leave the folder. Raises Refusal."""
    if folder in chain or len(chain) > limits.INCLUDE_DEPTH:
        message = f'the dependencies of the chart in "{folder}" lead back to it'
        raise refusal("intent/include-cycle", message, "Remove one of them.")
    if CHART_FILE not in tree.entries(folder):
        message = f'"{folder or "."}" has no {CHART_FILE}'
        raise refusal("helm/bad-chart", message, "Give the chart's own folder, or its archive.")
    files: Listing = {}
    for path, found in _files(tree, folder, "", (folder,)):
        files[path] = found
        check_size(0, len(files))
    for dependency in dependencies(tree, folder):
        name, source = str(dig(dependency, "name")), str(dig(dependency, "repository", default=""))
        if not CHART_NAME.fullmatch(name) or _is_vendored(files, name, dependency):
            continue  # Helm says what is wrong with a name.
        if source.startswith("file://"):
            inner = tree.resolve_folder(folder, source.removeprefix("file://"))
            if not holds(posixpath.join(folder, "charts"), inner):
                nested = listing(tree, inner, (*chain, folder)).items()
                files |= {f"charts/{name}/{path}": found for path, found in nested}
        elif source:
            ref = _ref(posixpath.join(folder, CHART_FILE), name, source, dependency)
            files[f"charts/{name.replace('/', '-')}-{ref.version}.tgz"] = ref
        check_size(0, len(files))
    return files


def read(tree: Tree, files: Listing, fetch: Callable[[ChartRef], bytes]) -> dict[str, bytes]:
    contents, size = {}, 0
    for path, source in files.items():
        if isinstance(source, ChartRef):
            contents[path] = fetch(source)
        else:
            contents[path] = tree.read(source.path)
            refuse_lfs_pointer(source.path, contents[path])
        check_size(size := size + len(contents[path]), 0)
    return contents


def dependencies(tree: Tree, folder: str) -> list[Any]:
    """With the lock file's version for each that gives a range."""

    def listed(*names: str) -> list[Any]:
        present = (name for name in names if name in tree.entries(folder))
        files = (metadata(tree.read(tree.resolve(folder, name).path)) for name in present)
        lists = (dig(file, "dependencies") for file in files)
        return [item for items in lists if isinstance(items, list) for item in items]

    wanted = [item for item in listed(CHART_FILE, "requirements.yaml") if isinstance(item, dict)]
    locks = listed("Chart.lock", "requirements.lock") if wanted else []
    # Helm writes the lock in the order of the dependencies.
    return [
        {**item, "version": dig(locks, index, "version")}
        if dig(locks, index, "name") == item.get("name") and not _is_exact(item)
        else item
        for index, item in enumerate(wanted)
    ]


def _files(
    tree: Tree, folder: str, prefix: str, chain: tuple[str, ...]
) -> Iterator[tuple[str, Found]]:
    for name, entry in sorted(tree.entries(folder).items()):
        if name.startswith(".") and name != ".helmignore" and entry.type != "file":
            continue
        found = tree.resolve(folder, name)
        if found.entry.type == "file":
            yield prefix + name, found
        elif found.path in chain or len(chain) > limits.NESTING:
            message = f'a symlink leads back to "{found.path}"'
            raise refusal("intent/symlink", message, "Remove the link.")
        else:
            yield from _files(tree, found.path, f"{prefix}{name}/", (*chain, found.path))


def _is_exact(dependency: Any) -> bool:
    return EXACT_VERSION.fullmatch(str(dig(dependency, "version"))) is not None


def _is_vendored(files: Listing, name: str, dependency: Any) -> bool:
    """An archive of another version is left over, and would make Helm drop the dependency."""
    if f"charts/{name}/{CHART_FILE}" in files:
        return True
    version = str(dig(dependency, "version")).removeprefix("v")
    if _is_exact(dependency):
        return any(f"charts/{name}-{v}{version}.tgz" in files for v in ("", "v"))
    return any(path.startswith(f"charts/{name}-") and path.endswith(".tgz") for path in files)


def _ref(file: str, name: str, repository: str, dependency: Any) -> ChartRef:
    def unfit(problem: str, hint: str) -> Refusal:
        return refusal("helm/dependency", f"the dependency {name} {problem}", hint, file, 1)

    if not _is_exact(dependency):
        hint = "Pin its version, or run `helm dependency update` and commit Chart.lock."
        raise unfit("has no exact version", hint)
    try:
        return ChartRef(checked_repository(repository), name, dependency["version"])
    except ValueError as error:
        raise unfit("has no repository to fetch it from", f"In {CHART_FILE}, {error}.") from None
