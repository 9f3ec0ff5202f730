"""The mappings give what Helm rendered from the real charts."""

import pytest

from gitopsd.model.desired import DesiredSet
from gitopsd.providers import pipeline
from gitopsd.providers.amd.releases import RELEASES as AMD_RELEASES
from gitopsd.providers.kubernetes.manifests import without_nulls
from gitopsd.providers.nvidia.releases import RELEASES
from gitopsd.providers.registry import PROVIDERS
from tests.providers.charts.support import AMD, NVIDIA, render
from tests.providers.nvidia.support import offline
from tests.support import reference

RECORDED = ("nvidia/chart-values.jsonl", "nvidia/chart-releases.jsonl")


def by_identity(bodies):
    return {(body["kind"], body["metadata"]["name"]): without_nulls(body) for body in bodies}


@pytest.mark.parametrize("case", [case for name in RECORDED for case in reference.params(name)])
def test_nvidias_chart(case):
    made = render(case["chart"], case["values"]).objects

    assert by_identity(each.body for each in made) == by_identity(case["objects"])


@pytest.mark.parametrize("case", reference.params("amd/chart-releases.jsonl"))
def test_amds_chart(case):
    made = render(case["chart"], case["values"], AMD).objects

    assert [each.body["spec"] for each in made] == [body["spec"] for body in case["objects"]]


def test_each_release_has_a_recording():
    names = (*RECORDED, "amd/chart-releases.jsonl")
    recorded = {case["chart"] for name in names for case in reference.cases(name)}

    assert recorded == {*RELEASES.versions, *AMD_RELEASES.versions}


@pytest.mark.parametrize(
    ("chart", "version"),
    [*((NVIDIA, v) for v in RELEASES.versions), *((AMD, v) for v in AMD_RELEASES.versions)],
)
def test_a_default_install_has_no_finding(chart, version):
    rendered = render(version, chart=chart)
    objects, context = DesiredSet(rendered.objects), offline()

    checked = [finding for provider in PROVIDERS for finding in provider.check(objects, context)]

    assert [*rendered.findings, *pipeline.schema_findings(objects, context), *checked] == []
