from contextlib import closing

import pytest

from gitopsd.cluster.connection import connect
from tests.reconcile.team import Team


@pytest.fixture
def team(sandbox, namespace, repo, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with closing(connect(str(sandbox.kubeconfig))) as api:
        yield Team(api, sandbox, namespace, repo)
