"""Large plans and large values stay readable."""

import pytest

from gitopsd.model.impact import Impact, LostPod, NodeImpact
from gitopsd.model.objects import ObjectRef
from gitopsd.model.plan import Change, FieldChange, Plan
from gitopsd.report import values
from gitopsd.report.limits import limits
from gitopsd.report.markdown.plan import MARKER, comment
from gitopsd.report.text.plan import plans


@pytest.fixture(scope="module")
def large():
    before, after = ("\n".join(f"{word} {n} " * 9 for n in range(40)) for word in ("old", "new"))
    fields = (FieldChange(path="data.a", before=before, after=after),)
    refs = (ObjectRef(api_version="v1", kind="ConfigMap", name=f"c{n}") for n in range(2000))
    impact = Impact(
        disruptive=True,
        reasons=("the driver restarts",),
        nodes=[NodeImpact(name=f"gpu-{n}", effects=("restart-driver",)) for n in range(500)],
        pods=[LostPod(namespace="ml", name=f"job-{n}", node="gpu-1", gpus=2) for n in range(2000)],
        at_once=5,
    )
    changes = [Change(action="update", object=ref, fields=fields) for ref in refs]
    return Plan(cluster="prod", changes=changes, impact=impact)


def test_a_large_fleet_is_counted_and_listed_on_request(large):
    fleet_only = [large.model_copy(update={"changes": large.changes[:1]})]
    short, whole = (
        [line.plain for line in plans(fleet_only, limits(everything), live=False)]
        for everything in (False, True)
    )

    assert len(short) < 60
    assert "restarts the driver on 500 nodes and stops 2,000 GPU pods in prod" in short[-1]
    assert any("500 nodes, 5 at a time" in line for line in short)
    assert sum("ml/job-" in line for line in whole) == 2000


@pytest.mark.parametrize("clusters", [1, 150])
def test_a_comment_fits_github_s_limit(large, clusters):
    one = large.model_copy(update={"changes": large.changes[: 2000 // clusters]})
    text = comment([one] * clusters)

    assert len(text.encode()) < 65_536
    assert "**Disruptive:**" in text.splitlines()[0]
    assert text.endswith(MARKER)


def test_a_long_value_is_cut_around_its_difference():
    before, after = values.pair("x" * 5000 + "OLD" + "x" * 5000, "x" * 5000 + "NEW" + "x" * 5000)

    assert "OLD" in before
    assert "NEW" in after
    assert len(before) < 150


def test_text_of_many_lines_shows_only_what_changed():
    lines = [f"line {n}" for n in range(50_000)]
    edited = [*lines[:30_000], "edited", *lines[30_001:]]

    assert values.changed_lines("\n".join(lines), "\n".join(edited)) == [
        " line 29998",
        " line 29999",
        "-line 30000",
        "+edited",
        " line 30001",
        " line 30002",
    ]


@pytest.mark.parametrize("pair", [("a\nb", "a\nb\n"), (1, "1"), (True, 1), (None, ""), ([], {})])
def test_values_that_differ_never_look_alike(pair):
    rows = values.changed_lines(*pair)

    assert any(row[0] in "+-" for row in rows) if rows else len(set(values.pair(*pair))) == 2
