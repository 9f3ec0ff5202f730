"""A kustomization's `helmCharts`. Helm is run here, and kustomize gets its output as a file."""

import json
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, Field, ValidationError

from gitopsd.intent.helm.assembly import assemble
from gitopsd.intent.helm.contents import Contents
from gitopsd.intent.helm.inputs import placed, values_in
from gitopsd.intent.helm.program import Arguments
from gitopsd.intent.helm.references import implied
from gitopsd.intent.helm.renderer import Output, Renderer
from gitopsd.intent.tree import Tree
from gitopsd.model.charts import Values, merged
from gitopsd.model.documents import Document, Origin
from gitopsd.model.fields.paths import dig, format_path
from gitopsd.model.findings import Failure, Location
from gitopsd.model.helm.rendered import ChartUnavailable, RenderedChart
from gitopsd.model.helm.spec import CHART_NAME, EXACT_VERSION, ChartRef, checked_repository
from gitopsd.model.record import Json, Strict
from gitopsd.parsing.refusal import refusal


class _Entry(Strict):
    name: str = Field(pattern=f"^{CHART_NAME.pattern}$")
    repo: Annotated[str, AfterValidator(checked_repository)] | None = None
    version: str = ""
    release_name: str = ""
    namespace: str = ""
    values_file: str = ""
    values_inline: dict[str, Any] | None = None
    values_merge: Literal["merge", "override", "replace"] = "override"
    additional_values_files: list[str] = []
    include_crds: bool = Field(False, alias="includeCRDs")
    skip_hooks: bool = False
    skip_tests: bool = False
    api_versions: list[str] = []
    kube_version: str = ""
    debug: bool = False


class Inflated(NamedTuple):
    """One of `helmCharts`, before kustomize has transformed it."""

    name: str
    namespace: str
    where: Location
    output: Output
    text: bytes
    skips_hooks: bool

    def built(self, bodies: Sequence[Json]) -> tuple[Document, RenderedChart]:
        """The release, from what kustomize made of the output. It may have another namespace."""
        spaces = [space for body in bodies if (space := dig(body, "metadata", "namespace"))]
        namespace = spaces[0] if spaces and self.namespace not in spaces else self.namespace
        definition = implied(self.name, namespace, self.where)
        chart = assemble(definition.id, replace(self.output, bodies=bodies))
        return definition, replace(chart, hooks=()) if self.skips_hooks else chart


def inflate(
    tree: Tree, renderer: Renderer, folder: str, body: Json, origin: Origin
) -> Iterator[Inflated]:
    """Raises Refusal or ChartUnavailable."""
    listed = body["helmCharts"]
    for index, item in enumerate(listed if isinstance(listed, list) else [None]):
        where = origin.locate(("helmCharts", index))
        entry = _entry(item, origin, index)
        name = entry.release_name or posixpath.basename(entry.name)
        namespace = entry.namespace or str(body.get("namespace") or "default")
        try:
            with placed(where):
                home = str(dig(body, "helmGlobals", "chartHome", default="charts"))
                chart = _chart(tree, renderer, folder, home, entry)
                known = renderer.capabilities()
                arguments = Arguments(
                    entry.release_name or "release-name",
                    namespace,
                    merged(_values(tree, folder, entry, origin)),
                    entry.kube_version or known.kube_version,
                    (*known.api_versions, *entry.api_versions),
                    crds=entry.include_crds,
                )
                output = renderer.render(chart, arguments, upgrades=False)
        except Failure as problem:
            raise ChartUnavailable(problem, implied(name, namespace, where)) from None
        text = renderer.remember(("text", folder, index), output, partial(_text, output))
        yield Inflated(name, namespace, where, output, text, entry.skip_hooks)


def _entry(item: Any, origin: Origin, index: int) -> _Entry:
    try:
        return _Entry.model_validate(item)
    except ValidationError as error:
        first = error.errors()[0]
        path = ("helmCharts", index, *first["loc"])
        message = f"{format_path(path)}: {first['msg']}"
        hint = "Correct it, or declare the chart as a HelmChart."
        raise refusal("helm/source", message, hint, *origin.locate(path)) from None


def _chart(tree: Tree, renderer: Renderer, folder: str, home: str, entry: _Entry) -> Contents:
    if entry.repo is None:
        return renderer.committed(tree, tree.resolve(folder, posixpath.join(home, entry.name)))
    if not EXACT_VERSION.fullmatch(entry.version):
        hint = "Write one such as 1.2.3. With a range, a commit would not always render the same."
        raise refusal("helm/version", f"the chart {entry.name} has no exact version", hint)
    return renderer.fetched(ChartRef(entry.repo, entry.name, entry.version))


def _values(tree: Tree, folder: str, entry: _Entry, origin: Origin) -> list[Values]:
    """The weakest first."""

    def read(*names: str) -> list[Values]:
        return [it for name in names if name for it in values_in(tree, tree.resolve(folder, name))]

    file, inline = read(entry.values_file), [Values(entry.values_inline or {}, origin)]
    ways = {
        "override": file + inline,
        "merge": inline + file,
        "replace": inline if entry.values_inline else file,
    }
    return ways[entry.values_merge] + read(*entry.additional_values_files)


def _text(output: Output) -> bytes:
    texts = (json.dumps(body, ensure_ascii=False) for body in output.bodies)
    return "\n---\n".join(texts).encode(errors="replace")
