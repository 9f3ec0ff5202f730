"""Recordings of the real operators, and their CRDs, which are kept outside this repository.

Set GITOPSD_REFERENCE to their folder. A test that needs them skips where they are missing.
"""

import json
import os
from functools import cache
from pathlib import Path

import pytest
import yaml

_BESIDE_CHECKOUT = Path(__file__).resolve().parents[3] / "shared" / "reference"
ROOT = Path(os.environ.get("GITOPSD_REFERENCE") or _BESIDE_CHECKOUT)
NEWEST = ("nvidia-v26.7.0", "amd-v1.5.1", "cozystack-v1.6")
_MISSING = "the reference data is missing: set GITOPSD_REFERENCE to its folder"


def path(name):
    """A file or folder of the reference, such as `nvidia/impact.jsonl`."""
    if not ROOT.is_dir():
        pytest.skip(_MISSING, allow_module_level=True)
    return ROOT / name


def load(name):
    """A JSON or YAML file."""
    text = path(name).read_text(encoding="utf-8")
    return json.loads(text) if name.endswith(".json") else yaml.load(text, yaml.CSafeLoader)


def cases(name):
    """The records of a JSON Lines file."""
    return [json.loads(line) for line in path(name).read_bytes().splitlines() if line]


def params(name):
    """`cases` for `pytest.mark.parametrize`, which leaves the module's other tests running."""
    if not ROOT.is_dir():
        return [pytest.param(None, marks=pytest.mark.skip(reason=_MISSING))]
    return [
        pytest.param(case, id=str(case.get("name") or case.get("id") or index))
        for index, case in enumerate(cases(name))
    ]


@cache
def crds(*releases):
    """The CRDs of releases such as `amd-v1.3.0`; of the newest ones by default. Do not edit."""
    files = [file for name in releases or NEWEST for file in sorted(path(f"crds/{name}").iterdir())]
    return [
        crd for file in files for crd in yaml.load_all(file.read_bytes(), yaml.CSafeLoader) if crd
    ]
