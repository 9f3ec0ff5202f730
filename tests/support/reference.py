"""Recordings of the real operators, and their CRDs. See `tests/recordings/README.md`."""

import json
import os
from functools import cache
from pathlib import Path

import pytest
import yaml

from gitopsd.model.objects import Kind
from gitopsd.providers.schema import gpu_crds, known
from tests.support.manifests import open_crd

ROOT = Path(__file__).resolve().parents[1] / "recordings"
_BESIDE_CHECKOUT = ROOT.parents[2] / "shared" / "reference"
UPSTREAM = Path(os.environ.get("GITOPSD_REFERENCE") or _BESIDE_CHECKOUT) / "crds"
NEWEST = ("nvidia-v26.7.0", "amd-v1.5.1", "cozystack-v1.6")


def path(name):
    """A recording, such as `nvidia/impact.jsonl`."""
    return ROOT / name


def load(name):
    """A JSON file."""
    return json.loads(path(name).read_bytes())


def cases(name):
    """The records of a JSON Lines file."""
    return [json.loads(line) for line in path(name).read_bytes().splitlines() if line]


def params(name, needs_cluster=lambda case: False):
    """`cases` for `pytest.mark.parametrize`."""
    return [
        pytest.param(
            case,
            id=str(case.get("name") or case.get("id") or index),
            marks=[pytest.mark.cluster] if needs_cluster(case) else [],
        )
        for index, case in enumerate(cases(name))
    ]


@cache
def crds(*releases):
    """The CRDs of releases such as `amd-v1.3.0`; of the newest ones by default. Do not edit.

    They are the operator's own where those are at hand, and otherwise generated from our models.
    """
    return [
        crd
        for name in releases or NEWEST
        for crd in (upstream_crds(name) if (UPSTREAM / name).is_dir() else _generated(name))
    ]


@cache
def upstream_crds(release):
    """The operator's own CRDs, to compare ours with. Without them the test skips."""
    if not (UPSTREAM / release).is_dir():
        pytest.skip("no upstream CRDs to compare with: see tests/recordings/README.md")
    files = sorted((UPSTREAM / release).iterdir())
    return [crd for f in files for crd in yaml.load_all(f.read_bytes(), yaml.CSafeLoader) if crd]


def _generated(release):
    vendor, _, version = release.partition("-")
    made = [crd for crd in gpu_crds() if crd["spec"]["group"].startswith(f"{vendor}.")]
    for spec in (crd["spec"] for crd in made):
        kind = Kind(spec["group"], spec["names"]["kind"])
        resource = known.schemas_of(kind).resource(kind)
        spec["versions"][0]["schema"] = {"openAPIV3Schema": resource.schema(version)}
    if vendor == "cozystack":
        made.append(open_crd("cozystack.io", "v1alpha1", "PackageSource", scope="Cluster"))
    return made
