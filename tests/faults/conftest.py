from collections import Counter
from contextlib import closing

import pytest

from gitopsd.cluster.connection import connect
from tests.reconcile.team import Team


@pytest.fixture
def team(sandbox, namespace, repo, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with closing(connect(str(sandbox.kubeconfig))) as api:
        yield Team(api, sandbox, namespace, repo)


def pytest_terminal_summary(terminalreporter):
    """How often each fault really struck."""
    total = Counter()
    for report in terminalreporter.getreports("passed"):
        total.update(dict(report.user_properties).get("faults", {}))
    if total:
        counts = ", ".join(f"{name}: {count}" for name, count in sorted(total.items()))
        terminalreporter.write_line(f"Faults survived: {counts}")
