"""What is stored of plans and drift: true, whole where it fits, and within etcd's limit."""

import random

import pytest

from gitopsd.model.impact import Impact, LostPod, NodeImpact
from gitopsd.model.objects import ObjectRef, canonical
from gitopsd.model.plan import Change, Drift, DriftField, DriftRound, FieldChange, Hold
from gitopsd.planning import records
from gitopsd.planning.records.excerpts import LONGEST, excerpts
from gitopsd.report.values import changed_lines, pair

LINES = [f"setting-{n} = {n}" for n in range(3000)]


def edited(**lines):
    return "\n".join(lines.get(f"n{n}", line) for n, line in enumerate(LINES))


def ref(number):
    return ObjectRef(api_version="v1", kind="ConfigMap", namespace="a", name=f"cfg-{number}")


def changes(number, fields, value):
    listed = [
        [FieldChange(path=f"data.k{n}", before=value(), after=value()) for n in range(fields)]
        for _ in range(number)
    ]
    return [Change(action="update", object=ref(n), fields=one) for n, one in enumerate(listed)]


def size(stored):
    return sum(len(canonical(one.to_stored())) for one in stored)


def test_an_edit_deep_in_a_long_text_is_stored_as_the_lines_that_differ():
    stored = excerpts(edited(), edited(n1500="setting-1500 = off", n2900="# gone"))

    assert [row for row in changed_lines(*stored) if row[0] in "-+"] == [
        "-setting-1500 = 1500",
        "+setting-1500 = off",
        "-setting-2900 = 2900",
        "+# gone",
    ]
    assert "… (1,496 equal lines)" in stored[0]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("x" * 5000 + "OLD" + "y" * 5000, "x" * 5000 + "NEW" + "y" * 5000),
        ("a\n" + "x" * 9000 + "OLD", "a\n" + "x" * 9000 + "NEW"),
        ([*LINES, "OLD"], [*LINES, "NEW"]),
        ("z" * 9000 + "\nOLD", "z" * 9000 + "\nNEW"),
    ],
    ids=["one line", "a long line", "a list", "after a long line"],
)
def test_the_difference_shows_wherever_it_lies(one, other):
    before, after = excerpts(one, other)

    shown = "".join(changed_lines(before, after) or pair(before, after))
    assert ("OLD" in shown, "NEW" in shown) == (True, True)
    assert max(len(before), len(after)) <= LONGEST


def test_short_and_absent_values_stay_what_they_are():
    assert excerpts(1, "1") == (1, "1")
    assert excerpts(None, "x" * 5000) == (None, "x" * 3960 + "… (1,040 more characters)")


def test_a_hold_on_a_large_fleet_is_stored_whole():
    draw = random.Random(0)
    nodes = [NodeImpact(name=f"gpu-{n}", effects=["cordon", "reboot"]) for n in range(1000)]
    pods = [
        LostPod(namespace="a", name=f"job-{draw.randbytes(8).hex()}", node=f"gpu-{n // 5}", gpus=1)
        for n in range(5000)
    ]
    impact = Impact(nodes=nodes, pods=pods)
    hold = Hold(id="1", reasons=["why"], changes=changes(150, 3, draw.random), impact=impact)

    [stored] = records.stored_holds([hold])
    whole = records.whole_hold(Hold.model_validate(stored.to_stored()))

    assert (whole.impact, whole.changes) == (impact, hold.changes)
    assert (stored.node_count, stored.change_count) == (1000, 150)
    assert size([stored]) < 250_000


def test_what_cannot_fit_is_cut_and_counted():
    draw = random.Random(0)
    huge = changes(40, 10, lambda: draw.randbytes(450).hex())
    holds = [Hold(id=str(n), reasons=["why"], changes=huge, impact=Impact()) for n in range(3)]
    fields = [DriftField(path=str(n), want="a", live="é" * 900) for n in range(300)]

    unpacked = records.unpacked_changes(records.packed_changes(huge))
    drift = records.stored_drift(Drift(object=ref(0), fields=fields))
    rounds = records.stored_rounds([DriftRound(fields=drift.fields)] * 9)

    assert [len(one.fields) + one.more_fields for one in unpacked] == [10] * 40
    assert (unpacked[0], unpacked[-1].fields) == (huge[0], ())
    assert size(records.stored_holds(holds)) < 500_000
    assert len(drift.fields) + drift.more_fields == 300
    assert size([drift, *rounds]) < 700_000


def test_an_edit_has_one_digest_before_and_after_it_is_stored():
    def drift(live):
        return Drift(object=ref(0), fields=[DriftField(path="data.a", want=edited(), live=live)])

    one, other = drift(edited(n2000="a")), drift(edited(n2000="b"))

    assert records.edit_digest(records.stored_drift(one)) == records.edit_digest(one)
    assert records.edit_digest(other) != records.edit_digest(one)
