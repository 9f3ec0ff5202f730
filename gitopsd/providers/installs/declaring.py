"""The release that a definition asks for, read from its spec."""

import re
from collections.abc import Iterator

from gitopsd.deployers.software import identify
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import FieldPath
from gitopsd.model.findings import Finding
from gitopsd.model.helm.spec import (
    EXACT_VERSION,
    ChartRef,
    ChartSource,
    Declared,
    HelmChartSpec,
    Install,
    SecretRef,
)
from gitopsd.model.objects import HELM_CHART, ObjectId
from gitopsd.model.schema.validation import validate

_RELEASE_NAME = re.compile(r"[a-z0-9](?:[-a-z0-9.]{0,51}[a-z0-9])?")
_INSTALL = ("spec", "install")
_REMOTE = ("repository", "name", "version")
_REPLACED_HOOKS = {
    "NvidiaGPU": ("gpu-operator-upgrade-crd",),
    "AmdGPU": ("upgrade-crd", "pre-upgrade-check"),
}
"""Of the vendors' charts. A sync upgrades the CRDs itself, and AMD's check is a wait."""

Read = tuple[Declared | None, list[Finding]]
"""None comes with errors."""


def helm_chart(definition: Document) -> Read:
    spec, findings = validate(HelmChartSpec, definition)
    if spec is None:
        return None, findings
    id = definition.id
    release = ObjectId(*HELM_CHART, id.namespace or "default", id.name)
    declared, findings = _declared(definition, ("spec",), release, spec.chart, spec.secret_ref)
    return declared and declared._replace(delete_hooks=tuple(spec.delete_hooks)), findings


def operator_chart(
    definition: Document, install: Install, vendors: ChartRef, name: str, namespace: str
) -> Read:
    """`vendors` is the vendor's own chart at `operatorVersion`, which `install.chart` patches."""
    chart = install.chart or ChartSource()
    if not vendors.version:
        message = "install needs operatorVersion, the release of the operator to install"
        hint = "Set spec.operatorVersion."
        return None, [definition.finding("helm/version", _INSTALL, message, hint)]
    if not chart.path:
        given = chart.model_dump(exclude_none=True)
        chart = chart.model_copy(update={key: getattr(vendors, key) for key in _REMOTE} | given)
    release = ObjectId(*HELM_CHART, namespace, install.release_name or name)
    declared, findings = _declared(definition, _INSTALL, release, chart, install.secret_ref)
    skipped = _REPLACED_HOOKS[definition.id.kind]
    return declared and declared._replace(skipped_hooks=skipped), findings


def _declared(
    definition: Document,
    at: FieldPath,
    release: ObjectId,
    chart: ChartSource,
    secret_ref: SecretRef | None,
) -> Read:
    if findings := list(_problems(definition, at, release, chart)):
        return None, findings
    secret = secret_ref.name if secret_ref else ""
    digest = (chart.digest or "").removeprefix("sha256:")
    ref = ChartRef(chart.repository or "", chart.name or "", chart.version or "", digest, secret)
    known = identify(chart.name or chart.path or "", ref.repository)
    skipped = _REPLACED_HOOKS.get(known.definition, ()) if known else ()
    return Declared(release, at, chart.path or ref, secret, skipped_hooks=skipped), []


def _problems(
    definition: Document, at: FieldPath, release: ObjectId, chart: ChartSource
) -> Iterator[Finding]:
    here, given = (*at, "chart"), chart.model_dump(exclude_none=True)
    if not _RELEASE_NAME.fullmatch(release.name):
        path: FieldPath = (*at, "releaseName") if at == _INSTALL else ("metadata", "name")
        message = f'"{release.name[:100]}" cannot be the name of a Helm release'
        hint = "Use at most 53 lower-case letters, digits and dashes."
        yield definition.finding("helm/release-name", path, message, hint)
    if chart.path:
        for key in given.keys() - {"path"}:
            message = f"a chart with a path has no {key}"
            hint = "Give either path, or repository, name and version."
            yield definition.finding("helm/source", (*here, key), message, hint)
    elif missing := [key for key in _REMOTE if not given.get(key)]:
        hint = "Give repository, name and version, or the path of a chart in this repository."
        yield definition.finding("helm/source", here, f"the chart has no {missing[0]}", hint)
    elif not EXACT_VERSION.fullmatch(given["version"]):
        path = (*here, "version") if at != _INSTALL else ("spec", "operatorVersion")
        message = f'"{given["version"][:100]}" is not an exact version'
        hint = "Write one such as 1.2.3. With a range, a commit would not always render the same."
        yield definition.finding("helm/version", path, message, hint)
