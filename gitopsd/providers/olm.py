"""What an OLM Subscription tells of the operator that reads the resources beside it."""

import re
from collections.abc import Sequence

from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import dig, with_value
from gitopsd.model.objects import VERSION_LABEL, labels_of
from gitopsd.model.settings import Facts
from gitopsd.providers.installed import SUBSCRIPTION
from gitopsd.providers.registry import BY_DEFINITION, BY_KIND

_POLICY = ("nvidia.com", "ClusterPolicy")
_SERIES = re.compile(r"v?(\d\d\.\d{1,2})")
_SOME_OPENSHIFT = "4.19"
"""Stands for the version of an OpenShift that nothing names."""


def facts_of(documents: Sequence[Document], declared: Facts) -> Facts:
    """On OpenShift, where the documents say so and the facts are silent."""
    operators = (dig(it.body, "spec", "operator") for it in documents if it.id.type == _POLICY)
    is_openshift = any(it.id.type == SUBSCRIPTION for it in documents) or any(
        dig(it, "use_ocp_driver_toolkit") is True or dig(it, "defaultRuntime") == "crio"
        for it in operators
    )
    return Facts(openshift=_SOME_OPENSHIFT) if is_openshift and declared == Facts() else declared


def with_versions(documents: Sequence[Document], beside: Sequence[Document]) -> list[Document]:
    """NVIDIA's resources, labelled with the newest release of the channel, if it names a series."""
    channels = (
        str(dig(it.body, "spec", "channel"))
        for it in beside
        if it.id.type == SUBSCRIPTION and dig(it.body, "spec", "name") == "gpu-operator-certified"
    )
    series = _SERIES.fullmatch(next(channels, ""))
    provider = BY_DEFINITION["NvidiaGPU"]
    chart = provider.chart() if series else None
    release = chart.releases.newest_in(f"{series[1]}.x") if chart and series else None
    if release is None:
        return list(documents)
    label = ("metadata", "labels", VERSION_LABEL)
    return [
        Document(with_value(it.body, label, release.version), it.origin)
        if BY_KIND.get(it.id.type) is provider and VERSION_LABEL not in labels_of(it.body)
        else it
        for it in documents
    ]
