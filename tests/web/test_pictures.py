"""What the pages draw, as data."""

from datetime import UTC, datetime, timedelta

from gitopsd.model.fleet import Node
from gitopsd.model.impact import Impact, LostPod, NodeImpact
from gitopsd.model.objects import ObjectRef
from gitopsd.model.plan import Drift
from gitopsd.model.resources import SyncStatus
from gitopsd.web.fleet import tiles
from gitopsd.web.labels import way_back
from gitopsd.web.rendering import side_by_side
from gitopsd.web.timeline import timeline

IMPACT = Impact(
    nodes=[NodeImpact(name=name, effects=["restart-driver"]) for name in ("gpu-10", "gpu-2")],
    pods=[LostPod(namespace="a", name="train", node="gpu-10", gpus=4)],
)


def test_the_fleet_has_every_gpu_node_with_the_affected_first():
    gpus = {"nvidia.com/gpu": 8}
    nodes = [Node("cpu-1"), *(Node(f"gpu-{n}", devices=gpus) for n in (1, 10, 2))]

    drawn = [(tile.node.name, tile.fate, tile.lost_gpus) for tile in tiles(IMPACT, nodes)]

    assert drawn == [("gpu-10", "loses", 4), ("gpu-2", "hit", 0), ("gpu-1", "spared", 0)]


def test_whoever_may_not_list_nodes_still_sees_the_affected():
    assert [tile.node.name for tile in tiles(IMPACT, ())] == ["gpu-10", "gpu-2"]


def test_the_timeline_clips_old_episodes_and_keeps_brief_ones_visible():
    start = datetime(2030, 1, 1, tzinfo=UTC)
    hour = [start + timedelta(hours=n) for n in range(11)]
    ref = ObjectRef(api_version="v1", kind="ConfigMap", name="a")
    spans = [(start - timedelta(days=1), hour[2]), (hour[5], None), (hour[10], hour[10])]
    episodes = [Drift(object=ref, first_seen=first, ended=ended) for first, ended in spans]

    [bars] = timeline(episodes, start, hour[10]).values()

    assert [(bar.left, bar.width) for bar in bars] == [(0, 20), (50, 50), (99, 1)]


def test_roll_back_leads_to_the_last_healthy_commit_or_else_the_one_before():
    def target(revision, healthy):
        moment = datetime(2030, 1, 1, tzinfo=UTC)
        applied = [{"id": id, "appliedAt": moment, "healthy": id in healthy} for id in "dcba"]
        return way_back(SyncStatus(revision=revision, applied=applied))

    assert target("d", healthy="dba") == "b"
    assert target("c", healthy="d") == "b"
    assert target("a", healthy="dcba") is None


def test_unchanged_lines_stand_level_and_a_type_change_shows():
    assert side_by_side("a\nb\nz\n", "a\nc\nd\nz\n") == [
        ((" ", "a"), (" ", "a")),
        (("-", "b"), ("+", "c")),
        ((" ", ""), ("+", "d")),
        ((" ", "z"), (" ", "z")),
    ]
    assert side_by_side("1", 1) == [(("-", '"1"'), ("+", "1"))]
