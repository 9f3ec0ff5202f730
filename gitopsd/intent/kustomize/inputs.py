"""All that a kustomization reads, found before kustomize runs.

kustomize has no switch against remote files. So every reference is resolved here, inside the
repository, and kustomize gets a copy of just those files.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from gitopsd.intent.files import ParsedFile, parse_file
from gitopsd.intent.store import Store
from gitopsd.intent.tree import Found
from gitopsd.model.fields.paths import FieldPath, dig
from gitopsd.model.findings import Finding, Location, errors
from gitopsd.model.record import Json
from gitopsd.parsing import limits
from gitopsd.parsing.origins import FileOrigin
from gitopsd.parsing.passages import passages
from gitopsd.parsing.refusal import Refusal, refusal
from gitopsd.parsing.values import ValueReader

if TYPE_CHECKING:
    from gitopsd.intent.kustomize.charts import Inflated

UNEDITED: Mapping[str, Json] = MappingProxyType({})
REMOTE = re.compile(r"[a-z][a-z0-9+.-]*:|[\w.-]+@|github\.com[/:]", re.IGNORECASE)
# Each is a way down to the names of files. `*` stands for the items of a list.
_RESOURCES = ("resources.*", "bases.*", "components.*")
_PLUGINS = ("generators.*", "transformers.*", "validators.*")
_PATCHES = ("patches.*.path", "patchesjson6902.*.path", "path")
_PATCHES_OR_INLINE = ("patchesstrategicmerge.*", "paths.*")
_SETTINGS = ("crds.*", "configurations.*", "openapi.path", "replacements.*.path", "targetfilepath")
_GENERATORS = ("configmapgenerator.*.", "secretgenerator.*.", "")
_HELM = ("helmcharts", "helmchartinflationgenerator")
_LIST_ONLY = {"apiversion", "kind", "resources", "namespace"}
# Kustomize may drop or complete such documents, so its output is judged instead.
_JUDGED_LATER = ("intent/helm-hook", "intent/respelled-key", "intent/flux-variable")
_NOT_OBJECTS = ("intent/not-an-object", "intent/identity")


class Config(NamedTuple):
    """A kustomization, or the settings of one of kustomize's own transformers."""

    body: Json
    origin: FileOrigin

    def strings(self, *ways: str) -> Iterator[tuple["_Place", str]]:
        for way in ways:
            for path, value in _follow(self.body, way.split("."), ()):
                if isinstance(value, str) and value:
                    yield _Place(self.origin, path), value


class _Place(NamedTuple):
    origin: FileOrigin
    path: FieldPath

    def locate(self) -> Location:
        return self.origin.locate(self.path)


class Inputs:
    """Raises Refusal past a limit. All else that is wrong is in `findings`.

    `edited` has the content to build with in place of a kustomization's own. A null stands for an
    item that is left out of a list, so that the others keep their lines.
    """

    def __init__(self, store: Store, folder: str, edited: Mapping[str, Json] = UNEDITED) -> None:
        self.files: dict[str, Found] = {}
        self.charts: dict[str, Inflated] = {}
        """By the file under which kustomize is given each."""
        self.env_files: set[str] = set()
        self.links: dict[str, str] = {}
        self.kustomizations: dict[str, Json] = {}
        self.resources: dict[str, ParsedFile] = {}
        self.patches: list[ParsedFile] = []
        """In the order in which they are applied, more or less: those of a base come first."""
        self.findings: list[Finding] = []
        self._edited = edited
        self._generated: dict[str, dict[str, str]] = {}
        self._store = store
        self._tree = store.tree
        self._visits = self._objects = 0
        self._add_folder(folder, (), plugins_of=None)

    def generated_from(self, name: str) -> dict[str, str]:
        """The file behind each key of a generated object. Kustomize may have added to its name."""
        given = max((given for given in self._generated if given in name), key=len, default="")
        return self._generated.get(given, {})

    def _add_folder(self, folder: str, chain: tuple[str, ...], plugins_of: str | None) -> None:
        """A base that is used twice counts twice, as kustomize builds it twice."""
        self._visits += 1
        if self._visits > limits.KUSTOMIZATIONS or len(chain) > limits.INCLUDE_DEPTH:
            message = (
                f"kustomizations exceed the limit of {limits.KUSTOMIZATIONS:,} in all, "
                f"or of {limits.INCLUDE_DEPTH} inside one another"
            )
            raise limits.exceeded(message, "Use fewer bases.", folder)
        name = self._tree.kustomization(folder) or ""
        found = self._tree.resolve(folder, name, self.links)
        self.files[found.path] = found
        for own in self._configs(found.path, self._tree.read(found.path))[:1]:
            config = own._replace(body=self._edited.get(found.path, own.body))
            self.kustomizations[found.path] = {
                key: [item for item in value if item is not None] if type(value) is list else value
                for key, value in config.body.items()
            }
            if plugins_of is not None and not {key.casefold() for key in config.body} <= _LIST_ONLY:
                self._refuse_plugin(_Place(config.origin, ()))
            for place, reference in config.strings(*_RESOURCES):
                self._add_resource(place, reference, (*chain, folder), plugins_of)
            for place, reference in config.strings(*_PLUGINS):
                if is_inline(reference):
                    self._add_plugins(folder, *_inline(place, reference))
                else:
                    self._add_resource(place, reference, (*chain, folder), folder)
            self._add_references(folder, self._without_charts(folder, found.path, config))
        self.kustomizations.setdefault(found.path, {})

    def _without_charts(self, folder: str, file: str, config: Config) -> Config:
        """Has the kustomization list what its charts render as resources."""
        if not (config.body.get("helmCharts") and self._store.helm):
            return config
        from gitopsd.intent.kustomize.charts import inflate

        charts = inflate(self._tree, self._store.helm(), folder, config.body, config.origin)
        named = {f".helm-chart-{index}.yaml": chart for index, chart in enumerate(charts)}
        self.charts |= {posixpath.join(folder, name): chart for name, chart in named.items()}
        written = self.kustomizations[file]
        del written["helmCharts"]
        if isinstance(listed := written.get("resources") or [], list):
            written["resources"] = [*listed, *named]
        return config._replace(body={**config.body, "helmCharts": None})

    def _add_resource(
        self, place: _Place, reference: str, chain: tuple[str, ...], plugins_of: str | None
    ) -> None:
        found = self._resolve(place, chain[-1], reference)
        if found is None:
            return
        if found.entry.type == "file" and plugins_of is not None:
            self._add_plugins(plugins_of, found.path, self._tree.read(found.path))
        elif found.entry.type == "file":
            parsed = self.resources[found.path] = self._parse(found, _JUDGED_LATER)
            self._objects += len(parsed.documents)
            if self._objects > limits.OBJECTS:
                raise limits.too_many_objects(found.path)
        elif found.path in chain:
            message = f'"{reference}" leads back to a kustomization that uses this one'
            self._report(place, refusal("intent/include-cycle", message, "Remove it."))
        elif self._tree.kustomization(found.path):
            self._add_folder(found.path, chain, plugins_of)
        else:
            message = f'"{found.path}" has no kustomization.yaml'
            self._report(place, refusal("intent/kustomize", message, "Add one, or list its files."))

    def _add_plugins(self, folder: str, file: str, content: bytes) -> None:
        for config in self._configs(file, content):
            kind = str(config.body.get("kind"))
            if (
                config.body.get("apiVersion") != "builtin"
                or "Helm" in kind
                or "items" in config.body
            ):
                self._refuse_plugin(_Place(config.origin, ("kind",)))
            self._add_references(folder, config)

    def _add_references(self, folder: str, config: Config) -> None:
        for key, value in config.body.items():
            if key.casefold() in _HELM and value:
                self._refuse_plugin(_Place(config.origin, (key,)))
        patch_files = list(config.strings(*_PATCHES))
        inline = list(config.strings("patches.*.patch", "patchesjson6902.*.patch", "patch"))
        for place, text in config.strings(*_PATCHES_OR_INLINE):
            (inline if is_inline(text) else patch_files).append((place, text))
        for place, reference in (*patch_files, *config.strings(*_SETTINGS)):
            if (found := self._resolve(place, folder, reference)) and found.entry.type == "file":
                self.patches.append(self._parse(found, _JUDGED_LATER + _NOT_OBJECTS))
        for place, text in inline:
            self.patches.append(parse_file(*_inline(place, text)))
            self._take(self.patches[-1], _JUDGED_LATER + _NOT_OBJECTS)
        for generator in _GENERATORS:
            for place, reference in config.strings(f"{generator}envs.*", f"{generator}env"):
                if found := self._resolve(place, folder, reference):
                    self.env_files.add(found.path)
            for place, source in config.strings(f"{generator}files.*"):
                key, reference = source.split("=", 1) if "=" in source else ("", source)
                if found := self._resolve(place, folder, reference):
                    name = str(dig(config.body, *place.path[:-2], "name"))
                    keys = self._generated.setdefault(name, {})
                    keys[key or posixpath.basename(reference)] = found.path

    def _resolve(self, place: _Place, folder: str, reference: str) -> Found | None:
        try:
            if REMOTE.match(reference):
                message = "remote bases and files are off, since no commit pins what they hold"
                raise refusal("intent/kustomize-remote", message, "Commit a copy, and name that.")
            # Kustomize takes `a/..` away before it follows links.
            found = self._tree.resolve(folder, posixpath.normpath(reference), self.links)
        except Refusal as refused:
            self._report(place, refused)
            return None
        if found.entry.type == "file":
            self.files[found.path] = found
        return found

    def _configs(self, file: str, content: bytes) -> list[Config]:
        reader = ValueReader()
        values = [(reader.read(passage)[0], passage) for passage in passages(file, content)]
        self.findings += errors(reader.findings)
        found = [Config(body, FileOrigin(at, (), {})) for body, at in values if body is not None]
        for config in found:
            if not isinstance(config.body, dict):
                hint = "Write fields such as `resources:` here."
                raise refusal(
                    "intent/kustomize", "this is not a map", hint, *config.origin.locate(())
                )
        return found

    def _parse(self, found: Found, ignored: tuple[str, ...]) -> ParsedFile:
        """With our limits and our messages, which quote nothing, before kustomize sees it."""
        parsed = self._store.parse(found)
        self._take(parsed, ignored)
        return parsed

    def _take(self, parsed: ParsedFile, ignored: tuple[str, ...]) -> None:
        self.findings += (finding for finding in parsed.findings if finding.code not in ignored)

    def _refuse_plugin(self, place: _Place) -> None:
        message = "kustomize's plugins are off, as are transformers built by others"
        hint = "Run it yourself, and commit its output. List a chart under helmCharts."
        self._report(place, refusal("intent/kustomize-plugin", message, hint))

    def _report(self, place: _Place, refused: Refusal) -> None:
        where = place.locate()._asdict()
        self.findings += (finding.model_copy(update=where) for finding in refused.findings)
        if len(self.findings) > limits.FINDINGS:
            raise Refusal(*self.findings)


class Reference(NamedTuple):
    """A file, folder or URL that a kustomization names, or a patch that it holds."""

    role: Literal["resource", "plugin", "patch", "inline-patch", "data"]
    path: FieldPath
    text: str


def references(config: Config) -> Iterator[Reference]:
    for place, text in config.strings(*_RESOURCES):
        yield Reference("resource", place.path, text)
    for place, text in config.strings(*_PLUGINS):
        if not is_inline(text):
            yield Reference("plugin", place.path, text)
    for place, text in config.strings(*_PATCHES, *_PATCHES_OR_INLINE):
        yield Reference("inline-patch" if is_inline(text) else "patch", place.path, text)
    for place, text in config.strings("patches.*.patch", "patchesjson6902.*.patch"):
        yield Reference("inline-patch", place.path, text)
    files = (f"{kind}{way}" for kind in _GENERATORS for way in ("envs.*", "env", "files.*"))
    for place, text in config.strings(*_SETTINGS, *files):
        yield Reference("data", place.path, text.rpartition("=")[2])


def _follow(value: Any, way: list[str], path: FieldPath) -> Iterator[tuple[FieldPath, Any]]:
    """Go matches the names of fields in any letter case."""
    if not way:
        yield path, value
    elif isinstance(value, list) and way[0] == "*":
        for index, item in enumerate(value):
            yield from _follow(item, way[1:], (*path, index))
    elif isinstance(value, dict):
        for key, item in value.items():
            if key.casefold() == way[0]:
                yield from _follow(item, way[1:], (*path, key))


def is_inline(text: str) -> bool:
    """Kustomize takes what it cannot parse for a path or URL. None of those starts like this."""
    if posixpath.normpath(text).startswith("../"):
        return False
    return bool(re.match(r"\s*(?:[{#]|---\s|\$?[\w\"']+:\s)", text))


def _inline(place: _Place, text: str) -> tuple[str, bytes]:
    """As a file of its own, with its lines where a block scalar has them."""
    file, line = place.locate()
    return file, ("\n" * line + text).encode()
