"""`drift --all-syncs`, over three Syncs that each follow a folder of one repository."""

import csv
import io

import pytest

from tests.support import config_map, manifest
from tests.support.cluster import unique

NAMES = ("edge-1", "edge-2", "edge-10")
FORMULA = '=HYPERLINK("http://example.com") | <b>'


@pytest.fixture
def spaces(gitopsd, kube, repo):
    made = {name: unique("team") for name in NAMES}
    for name, space in made.items():
        kube.create(manifest("v1", "Namespace", space))
        maps = [config_map(one, space, mode="safe") for one in ("settings", "limits")]
        repo.commit({f"{name}/maps.yaml": maps})
        gitopsd("init", name, "--repo", repo.url, "--path", name)
        gitopsd("sync", name)
    return made


def edit(kube, space, name, mode):
    kube.patch("ConfigMap", name, {"data": {"mode": mode}}, space, manager="kubectl-edit")


def test_one_edit_everywhere_is_one_row_beside_acks_and_what_comes_back(gitopsd, kube, spaces):
    assert "No drift in 3 Syncs" in gitopsd("drift", "--all-syncs").out
    for mode in ("one", "two"):
        edit(kube, spaces["edge-1"], "limits", mode)
        gitopsd("sync", "edge-1")
    for space in spaces.values():
        edit(kube, space, "settings", "fast")
    edit(kube, spaces["edge-2"], "limits", "high")
    gitopsd("ack", "edge-2", "ConfigMap/limits", "--for", "2d", f"--reason={FORMULA}")

    def review(output):
        return gitopsd("drift", "--all-syncs", "-o", output, code=1)

    rows = review("json").json["rows"]
    assert [(row["state"], [it["sync"] for it in row["places"]], row["times"]) for row in rows] == [
        ("open", [*NAMES], 3),
        ("acknowledged", ["edge-2"], 1),
        ("recurring", ["edge-1"], 2),
    ]
    assert rows[0]["edit"] == 'data.mode: "safe" → "fast"'
    cells = list(csv.DictReader(io.StringIO(review("csv").out)))
    assert [row["ackReason"] for row in cells] == ["", f"'{FORMULA}", ""]
    assert cells[1]["ackEnds"].endswith("UTC")
    page = review("markdown").out
    assert "3 open, 1 acknowledged, 1 recurring in 3 Syncs" in page and " <b>" not in page
    assert "gitopsd sync edge-1 --only ConfigMap/" in review("text").out


def test_a_sync_that_cannot_be_compared_is_named_and_costs_the_others_nothing(
    gitopsd, kube, namespace, spaces
):
    kube.patch("Sync", "edge-2", {"spec": {"kubeconfigSecretRef": {"name": "gone"}}}, namespace)

    review = gitopsd("drift", "--all-syncs", "-o", "json", code=1).json

    assert [it["sync"] for it in review["notCompared"]] == ["edge-2"]
    assert "of which 1 could not be compared" in gitopsd("drift", "--all-syncs", code=1).out


def test_one_object_is_adopted_alone(gitopsd, kube, repo, spaces):
    for name in ("settings", "limits"):
        edit(kube, spaces["edge-1"], name, f"new-{name}")

    gitopsd("adopt", "edge-1", repo.path / "edge-1", "--only", "ConfigMap/limits")

    changed = repo.git("diff")
    assert "new-limits" in changed and "new-settings" not in changed
