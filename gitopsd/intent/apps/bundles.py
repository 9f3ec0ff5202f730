"""Fleet's bundles: a folder with a `fleet.yaml`."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace

from gitopsd.deployers.reading import Gathered, items_at, text_at
from gitopsd.intent.apps import charts
from gitopsd.intent.apps.declared import CHART_FILE
from gitopsd.intent.apps.files import Files, meaningful_lines
from gitopsd.intent.apps.output import Output
from gitopsd.model.charts import ChartRelease
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import FieldPath, dig
from gitopsd.model.objects import canonical


def files_of(files: Files, path: str) -> list[str]:
    return sorted(read_bundle(files, path).files - {path})


def read_bundle(files: Files, path: str) -> Output:
    """Its chart, once as it is and once for each target that changes it.

    Without a chart, the manifests beside it are read like any others.
    """
    output = Output(files={path})
    if (config := files.config(path)) is None:
        if meaningful_lines(files.text(path).replace("---", "")):
            output.skip_template(files, path)
        return output
    bundle = Document({"metadata": {}, **config.body}, config.origin)
    targets = items_at(bundle, "targetCustomizations")
    for target in ((), *(at for at in targets if dig(bundle.body, *at, "helm"))):
        _add_release(files, posixpath.dirname(path), bundle, target, output)
    return output


def _add_release(
    files: Files, folder: str, bundle: Document, target: FieldPath, to: Output
) -> None:
    layers = list(dict.fromkeys([(), target]))

    def setting(*path: str) -> FieldPath:
        given: Iterator[FieldPath] = ((*layer, *path) for layer in reversed(layers))
        return next((at for at in given if text_at(bundle, *at)), path)

    found = Gathered(bundle, charts.Alone())
    for helm in ((*layer, "helm") for layer in layers):
        found.add_map(*helm, "values")
        charts.add_files(files, folder, found, list(items_at(bundle, *helm, "valuesFiles")), to)
        for key in ("valuesFrom", "templateValues"):
            if given := dig(bundle.body, *helm, key):
                reason = f"{key} takes values from each cluster"
                found.miss(reason, "Keep the GPU settings in values.", (*helm, key), given)
        if "${" in canonical(dig(bundle.body, *helm)):
            reason = "its values are a template over each cluster's labels"
            found.miss(reason, "Write the GPU settings as they are.", helm)
    chart, repository = found.text(*setting("helm", "chart")), found.text(*setting("helm", "repo"))
    name = found.text(*setting("helm", "releaseName")) or posixpath.basename(folder) or "bundle"
    release = ChartRelease(
        bundle,
        chart or repository,
        repository,
        found.text(*setting("helm", "version")),
        found.at(*setting("helm", "version")),
        name=f"{name}@{found.text(*target, 'name') or target[-1]}" if target else name,
        namespace=found.text(*setting("namespace")) or found.text(*setting("defaultNamespace")),
        sources=found.sources,
        unread=found.unread,
    )
    local = None if repository else files.resolve(folder, posixpath.join(chart, CHART_FILE))
    if local:
        to.add(charts.read_chart(files, posixpath.dirname(local.path), replace(release, chart="")))
    elif release.chart:
        to.add_release(release, found.at(*target, "helm"))
