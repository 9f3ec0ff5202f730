import pytest

from gitopsd.intent.helm import program
from tests.cli.conftest import cli, gitopsd
from tests.gpus.conftest import cluster
from tests.reconcile.conftest import team
from tests.support.charts import ChartServer

__all__ = ["cli", "cluster", "gitopsd", "team"]


@pytest.fixture(autouse=True)
def helm(on_path, monkeypatch):
    """The real program. No test may wait for a hook that only the test can end."""
    monkeypatch.delenv("GITOPSD_OFFLINE", raising=False)
    monkeypatch.setattr("gitopsd.reconcile.sync.releases.PATIENCE", 0)
    return on_path("helm")


@pytest.fixture
def server():
    with ChartServer() as running:
        yield running


@pytest.fixture
def renders(monkeypatch):
    """The release's name, for each time that Helm is run."""
    names, template = [], program.template

    def counted(chart, arguments, *more):
        names.append(arguments.name)
        return template(chart, arguments, *more)

    monkeypatch.setattr(program, "template", counted)
    return names
