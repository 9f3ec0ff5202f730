"""Intent as a user writes it, read by the real loader."""

from textwrap import dedent

import yaml

from gitopsd.intent.loader import Loader
from gitopsd.model.documents import Document, Nowhere
from gitopsd.model.fields.paths import merge_patch
from gitopsd.model.objects import API_VERSION
from gitopsd.providers import pipeline
from gitopsd.providers.context import Context
from gitopsd.providers.cozystack import CozystackProvider
from gitopsd.source.folder import open_folder
from tests.support import manifest

PROVIDER = CozystackProvider()
PLATFORM = "cozystack.cozystack-platform"
GPU = "cozystack.gpu-operator"
HELM_MARKS = {
    "labels": {"app.kubernetes.io/managed-by": "Helm"},
    "annotations": {
        "meta.helm.sh/release-name": "cozystack-platform",
        "meta.helm.sh/release-namespace": "cozy-system",
    },
}


def platform(values=None, *, release="next", variant="isp-full", annotations=None, **spec):
    spec = {"release": release, "variant": variant, **spec}
    if values is not None:
        spec["values"] = values
    return manifest(API_VERSION, "CozystackPlatform", "main", annotations=annotations, spec=spec)


def with_gpus(variant="default", *also, **values):
    bundles = {"enabledPackages": [GPU, *also], "iaas": {"gpuOperatorVariant": variant}}
    return merge_patch({"bundles": bundles}, values)


def disabling(*names):
    return {"bundles": {"disabledPackages": [f"cozystack.{name}" for name in names]}}


def package(name, spec=None, **metadata):
    return manifest("cozystack.io/v1alpha1", "Package", name, spec=spec or {}, **metadata)


def platform_package(values=None, variant="isp-full", **metadata):
    components = {} if values is None else {"components": {"platform": {"values": values}}}
    return package(PLATFORM, {"variant": variant, **components}, **metadata)


def chart_values(values):
    return {"components": {"gpu-operator": {"values": {"gpu-operator": values}}}}


def expand(definition):
    return PROVIDER.expand(Document(definition, Nowhere()))


def specs(definition):
    """By short name."""
    expansion = expand(definition)
    assert not expansion.findings
    return {o.id.name.removeprefix("cozystack."): o.body["spec"] for o in expansion.objects}


class Folder:
    """Each call writes its documents, given as text or data, to one file."""

    def __init__(self, path):
        self.path = path
        path.mkdir()

    def write(self, *documents):
        texts = (
            dedent(each).lstrip() if isinstance(each, str) else yaml.safe_dump(each)
            for each in documents
        )
        self.text = "---\n".join(texts)
        (self.path / "cluster.yaml").write_text(self.text)
        return self.path

    def expand(self, *documents):
        return pipeline.expand(Loader().load(*open_folder(self.write(*documents))))

    def check(self, *documents, context=None):
        expanded = self.expand(*documents)
        return pipeline.check(expanded, context or Context(expanded.intent.settings.facts))

    def line(self, finding):
        return self.text.splitlines()[finding.line - 1].strip()


def verdicts(findings):
    return [(finding.severity, finding.code) for finding in findings]
