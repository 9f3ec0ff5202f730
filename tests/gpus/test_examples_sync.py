"""Every example, from a commit to a cluster."""

import shutil

import pytest

from tests.examples.test_examples import CLUSTERS, EXAMPLES

OWNED = {"gitopsd.io/sync": None, "gitopsd.io/sync-namespace": None}


@pytest.mark.parametrize("folder", CLUSTERS, ids=lambda folder: folder.name)
def test_an_example_syncs_and_a_second_sync_writes_nothing(cluster, cli, kube, folder, request):
    shutil.copytree(EXAMPLES, cluster.repo.path, dirs_exist_ok=True)
    cluster.repo.commit()
    cluster.init("--path", folder.relative_to(EXAMPLES))
    rendered = cli("render", folder, "-o", "json").json["items"]
    request.addfinalizer(lambda: release(kube, rendered))

    result = cluster.sync()

    assert (result["findings"], result["holds"]) == ([], [])
    assert result["changeCount"] + len(result["waits"]) == len(rendered)
    cluster.assert_settled(waits=result["waits"])


def release(kube, bodies):
    """Nothing would finish deleting a Namespace here, so those only lose their owner."""
    for body in bodies:
        kind, metadata = body["kind"], body["metadata"]
        place = metadata["name"], metadata.get("namespace", "")
        if kind == "Namespace":
            kube.patch(kind, place[0], {"metadata": {"labels": OWNED}})
        elif place[1] and kube.get(kind, *place):
            kube.delete(kind, *place)
