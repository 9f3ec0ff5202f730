import pytest
import yaml

from gitopsd.model.objects import API_VERSION
from tests.cli.conftest import cli
from tests.support import manifest

__all__ = ["cli"]


@pytest.fixture
def plan(cli, tmp_path):
    """The offline plan between two lists of documents, for nodes given as `name=labels`."""

    def run(before, after, **nodes):
        declared = [
            {"name": name, "os": "ubuntu", "osVersion": "22.04", "labels": labels}
            for name, labels in nodes.items()
        ]
        facts = {"nodes": declared} if nodes else {}
        cluster = manifest(API_VERSION, "Cluster", "lab", spec={"facts": facts})
        for side, documents in (("before", before), ("after", after)):
            (tmp_path / side).mkdir(exist_ok=True)
            (tmp_path / side / "gpus.yaml").write_text(yaml.safe_dump_all([cluster, *documents]))
        return only_plan(cli, tmp_path / "before", tmp_path / "after")

    return run


def only_plan(cli, before, after):
    answer = cli("plan", after, "--base", before, "-o", "json", code=None).json
    [plan] = answer.get("plans", [answer])
    return plan
