import json
from textwrap import dedent

import pytest

from gitopsd.intent.loader import Loader
from gitopsd.providers import pipeline
from gitopsd.providers.context import Context
from gitopsd.providers.schema import check_schemas
from gitopsd.source.folder import open_folder


@pytest.fixture
def expand(tmp_path):
    """Expands documents, given as YAML text or as dicts, from a file `intent.yaml`."""

    def run(*documents):
        texts = (dedent(d) if isinstance(d, str) else json.dumps(d) for d in documents)
        (tmp_path / "intent.yaml").write_text("\n---\n".join(texts), encoding="utf-8")
        return pipeline.expand(Loader().load(*open_folder(tmp_path)))

    return run


@pytest.fixture
def judge(expand):
    """The schema findings of documents."""

    def run(*documents, crds=()):
        expanded = expand(*documents)
        found = [*expanded.findings, *check_schemas(expanded.objects, Context(), crds)]
        return [finding for finding in found if finding.code.startswith("schema/")]

    return run
