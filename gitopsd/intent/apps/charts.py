"""Charts that files declare: a wrapper's dependencies, a copied chart, kustomize's `helmCharts`."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from gitopsd.deployers.reading import Gathered, items_at, text_at
from gitopsd.deployers.software import identify, mentions, within
from gitopsd.intent.apps.declared import CHART_FILE
from gitopsd.intent.apps.files import Files
from gitopsd.intent.apps.output import Output, Skipped, stand_in
from gitopsd.intent.kustomize.inputs import REMOTE, Config
from gitopsd.model.charts import ChartRelease, Unread, Values
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import FieldPath, dig
from gitopsd.model.findings import Finding, Location
from gitopsd.model.objects import Kind, digest
from gitopsd.parsing.texts import Text

_VARIANT = re.compile(r"(?:values[-_.].+|.+[-_.]values)\.ya?ml")
_EXACT = re.compile(r"v?\d+\.\d+\.\d+")
_USED_VALUE = re.compile(r"\.Values((?:\.\w+)*)")
_VENDORS_TEMPLATES = (
    {"operator.yaml", "clusterpolicy.yaml"},
    {"deployment.yaml", "manager-rbac.yaml"},
)
_DEEPEST = 5


class Alone:
    """The surroundings of a release that names no object."""

    def find(self, kind: Kind, namespace: str, name: str) -> Document | None:
        return None

    def texts(self, repository: str, pattern: str) -> list[Text] | None:
        return None


def is_variant(files: Files, path: str) -> bool:
    """Such as `values-prod.yaml` beside a Chart.yaml: the chart with those values on top."""
    folder, name = posixpath.split(path)
    return bool(_VARIANT.fullmatch(name)) and CHART_FILE in files.tree.entries(folder)


def files_of(files: Files, folder: str) -> list[str]:
    """All that the chart in a folder is made of, but its Chart.yaml."""
    own = ("values.yaml", "Chart.lock", "requirements.yaml", "requirements.lock")
    found = [path for name in own if (path := posixpath.join(folder, name)) in files.entries]
    found += _templates(files, folder)
    for declaring, at in _dependencies(files, folder):
        if local := _local_dependency(files, folder, declaring, at):
            found.append(posixpath.join(local, CHART_FILE))
    return found


def read_alone(files: Files, path: str) -> Output:
    """A chart that nothing declares a release of, from its Chart.yaml or a variant's values."""
    folder, name = posixpath.split(path)
    found = Gathered(stand_in("Chart", {"name": ""}, {}, Location(path, 1)), Alone())
    if name != CHART_FILE:
        found.add_text(files.whole(path))
    release = ChartRelease(found.document, "", sources=found.sources, unread=found.unread)
    output = read_chart(files, folder, replace(release, always_installs=True))
    output.files.add(path)
    return output


def read_chart(files: Files, folder: str, given: ChartRelease, depth: int = 0) -> Output:
    """`given` has the release's name, and the values that lie on top of the chart's own."""
    path, output = posixpath.join(folder, CHART_FILE), Output()
    if (config := files.config(path)) is None or depth > _DEEPEST:
        output.skip_template(files, path)
        return output
    chart = Document({"metadata": {}, **config.body}, config.origin)
    own = Gathered(given.document, Alone(), unread=list(given.unread))
    if (values := posixpath.join(folder, "values.yaml")) in files.entries:
        own.add_text(files.whole(values))
    output.files |= {path, values}
    name = text_at(chart, "name")
    release = replace(
        given,
        chart=name,
        version=text_at(chart, "version"),
        version_at=config.origin.locate(("version",)),
        name=given.name or name,
        sources=[*own.sources, *given.sources],
        unread=own.unread,
    )
    if _is_vendors(files, folder, name):
        _add_copy(files, folder, chart, release, output)
        return output
    keys = []
    for declaring, at in _dependencies(files, folder):
        keys.append(text_at(declaring, *at, "alias") or text_at(declaring, *at, "name"))
        output.add(_read_dependency(files, folder, declaring, at, release, depth))
    rest = {key: value for key, value in release.values.items() if key not in keys}
    metadata = {"name": release.name, "namespace": release.namespace}
    spec = {"version": release.version, "values": rest}
    output.documents.append(stand_in("LocalChart", metadata, spec, Location(path, 1)))
    _add_templates(files, folder, release, rest, output)
    return output


def inflated(files: Files, path: str, config: Config, namespace: str) -> Output:
    """The `helmCharts` of a kustomization."""
    output, folder = Output(), posixpath.dirname(path)
    document = Document({"metadata": {}, **config.body}, config.origin)
    for at in items_at(document, "helmCharts"):
        found = Gathered(document, Alone())
        add_files(files, folder, found, [(*at, "valuesFile")], output)
        found.add_map(*at, "valuesInline")
        match found.text(*at, "valuesMerge"):
            case "merge":
                found.sources.reverse()
            case "replace" if found.sources[-1].body:
                del found.sources[:-1]
        add_files(
            files, folder, found, list(items_at(document, *at, "additionalValuesFiles")), output
        )
        name = found.text(*at, "name")
        release = ChartRelease(
            document,
            name,
            found.text(*at, "repo"),
            found.text(*at, "version"),
            found.at(*at, "version"),
            name=found.text(*at, "releaseName") or name,
            namespace=namespace or found.text(*at, "namespace"),
            sources=found.sources,
            always_installs=True,
            unread=found.unread,
        )
        home = posixpath.join(found.text("helmGlobals", "chartHome") or "charts", name, CHART_FILE)
        if not release.repository and (local := files.resolve(folder, home)):
            output.add(read_chart(files, posixpath.dirname(local.path), release))
        else:
            output.add_release(release, found.at(*at))
    return output


def add_files(
    files: Files, folder: str, found: Gathered, paths: Sequence[FieldPath], output: Output
) -> None:
    """The values files that a document names at these paths."""
    for path in paths:
        name = found.text(*path)
        file = files.resolve(folder, name) if name and not REMOTE.match(name) else None
        if file and file.entry.type == "file":
            found.add_text(files.whole(file.path))
            output.files.add(file.path)
        elif name:
            reason = "a values file is not in this repository"
            found.miss(reason, "Commit it, or correct the path.", path, name)


def _is_vendors(files: Files, folder: str, name: str) -> bool:
    """Wrappers, and charts that only hold a Subscription, often have the operator's name too."""
    known = identify(name)
    templates = files.tree.entries(posixpath.join(folder, "templates")).keys()
    if known and known.role == "companion":
        return bool(templates) and not any(_dependencies(files, folder))
    return bool(known) and any(names <= templates for names in _VENDORS_TEMPLATES)


def _add_copy(
    files: Files, folder: str, chart: Document, release: ChartRelease, to: Output
) -> None:
    version, runs = release.version, text_at(chart, "appVersion")
    if runs.lstrip("v") != version.lstrip("v"):
        reason = "the chart's version is not that of the operator in it"
        where = chart.origin.locate(("appVersion",))
        gap = Unread(reason, "Make them equal.", where, digest([version, runs]), blinds=False)
        version = runs if _EXACT.fullmatch(runs) else version
        release = replace(release, version=version, unread=[*release.unread, gap])
    to.add_release(release, chart.origin.locate(()))
    reason = "it is a part of the copied chart, which gitopsd takes to be as its vendor made it"
    hint = "Compare the output of helm template before and after the change."
    parts = [posixpath.join(folder, name) for name in ("templates", "crds", "charts")]
    for path in (path for part in parts for path in files.under(part)):
        to.skip_file(files, path, reason, hint, is_gpu=True)


def _templates(files: Files, folder: str) -> list[str]:
    parts = (posixpath.join(folder, name) for name in ("templates", "crds", "charts", "files"))
    return [path for part in parts for path in files.under(part)]


def _add_templates(files: Files, folder: str, release: ChartRelease, own: Any, to: Output) -> None:
    paths = [path for path in _templates(files, folder) if path not in to.files]
    helpers = "".join(files.text(path) for path in paths if path.endswith(".tpl"))
    used: set[str] = set()
    for path in (path for path in paths if not path.endswith((".md", ".txt"))):
        text = files.text(path)
        if "{{" not in text and files.is_manifest(path):
            to.add_file(files, path)
            continue
        to.skip_template(files, path, mentions(path.removeprefix(folder)) or mentions(text))
        if to.skipped[-1].is_gpu and not path.endswith(".tpl"):
            used.update(_USED_VALUE.findall(text + helpers * ("include" in text)))
    reaching = [dig(release.values, *name.split(".")[1:]) for name in sorted(used)]
    reaching += within(own)
    if reaching and paths:
        reason = "these values reach GPU software through templates that gitopsd does not evaluate"
        hint = "Compare the output of helm template before and after the change."
        where = Location(
            release.sources[-1].origin.locate(()).file if release.sources else folder, 1
        )
        key = digest([reaching, [gap.key for gap in release.unread]])
        to.skipped.append(Skipped(Unread(reason, hint, where, key), True))


def _dependencies(files: Files, folder: str) -> Iterator[tuple[Document, FieldPath]]:
    for name in (CHART_FILE, "requirements.yaml"):
        if config := files.config(posixpath.join(folder, name)):
            document = Document({"metadata": {}, **config.body}, config.origin)
            yield from ((document, path) for path in items_at(document, "dependencies"))


def _local_dependency(files: Files, folder: str, declaring: Document, at: FieldPath) -> str | None:
    repository, name = text_at(declaring, *at, "repository"), text_at(declaring, *at, "name")
    relative = repository[7:] if repository.startswith("file://") else f"charts/{name}"
    found = files.resolve(folder, posixpath.join(relative, CHART_FILE))
    return posixpath.dirname(found.path) if found else None


def _read_dependency(
    files: Files, folder: str, declaring: Document, at: FieldPath, parent: ChartRelease, depth: int
) -> Output:
    output, name = Output(), text_at(declaring, *at, "name")
    key = text_at(declaring, *at, "alias") or name
    output.files.add(declaring.origin.locate(()).file)
    if not _is_enabled(dig(declaring.body, *at), parent.values):
        return output
    release = replace(
        parent,
        chart=name,
        repository=text_at(declaring, *at, "repository"),
        version=text_at(declaring, *at, "version"),
        version_at=declaring.origin.locate((*at, "version")),
        name=parent.name if key == parent.name else f"{parent.name}-{key}",
        sources=[_narrowed(source, key) for source in parent.sources],
    )
    if local := _local_dependency(files, folder, declaring, at):
        output.add(read_chart(files, local, release, depth + 1))
    else:
        output.add_release(_locked(files, folder, release, output), declaring.origin.locate(at))
    return output


def _locked(files: Files, folder: str, release: ChartRelease, output: Output) -> ChartRelease:
    """Helm builds what the lock names, and refuses a lock that contradicts the Chart.yaml."""
    path = posixpath.join(folder, "Chart.lock")
    config = files.config(path)
    if config is None:
        return release
    output.files.add(path)
    lock = Document({"metadata": {}, **config.body}, config.origin)
    for at in items_at(lock, "dependencies"):
        version, where = text_at(lock, *at, "version"), config.origin.locate((*at, "version"))
        if text_at(lock, *at, "name") != release.chart:
            continue
        if not _EXACT.fullmatch(release.version):
            return replace(release, version=version, version_at=where)
        if version.lstrip("v") != release.version.lstrip("v") and identify(release.chart):
            message = f"Chart.lock has {release.chart} {version}, and Chart.yaml {release.version}"
            hint = "Run `helm dependency update`."
            place = where._asdict()
            found = Finding(code="chart/stale-lock", message=message, hint=hint, **place)
            output.findings.append(found.as_warning())
            gap = Unread("Chart.lock contradicts Chart.yaml", hint, where, version, blinds=False)
            return replace(release, unread=[*release.unread, gap])
    return release


def _is_enabled(dependency: Any, values: Any) -> bool:
    """The first condition that has a value decides; else one true tag is enough."""
    for condition in str(dig(dependency, "condition", default="")).split(","):
        if isinstance(value := dig(values, *condition.strip().split(".")), bool):
            return value
    tags = dig(dependency, "tags")
    given = [dig(values, "tags", str(tag)) for tag in tags] if isinstance(tags, list) else []
    return True in given or False not in given


def _narrowed(source: Values, key: str) -> Values:
    """The values under a dependency's name, but for the switch that the wrapper reads."""
    body = source.body.get(key)
    kept = {k: v for k, v in body.items() if k != "enabled"} if isinstance(body, dict) else {}
    return Values(kept, source.origin, (*source.prefix, key))
