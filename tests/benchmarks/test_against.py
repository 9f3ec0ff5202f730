"""Comparing two commits. Nothing here depends on how fast anything is."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks import program
from benchmarks.__main__ import main
from benchmarks.against import compare
from benchmarks.results import Figure, Line
from benchmarks.suite import _OFFLINE
from benchmarks.turns import Turns


def test_the_other_commit_is_the_one_that_runs(repo, tmp_path, monkeypatch):
    """Here it is a program that has `plan` and nothing else."""
    commit = repo.commit({"gitopsd/__init__.py": "", "gitopsd/__main__.py": "print('plan')"})
    monkeypatch.setattr(program, "CHECKOUT", repo.path)

    def row(word):
        def measure(measured):
            measured.require(word)
            return [Line(word, None, "", "", None, figures={"gitopsd": [measured.sample("-h")]})]

        return measure

    monkeypatch.setitem(_OFFLINE, "start-up", row("plan"))
    monkeypatch.setitem(_OFFLINE, "newer", row("rollback"))
    monkeypatch.setattr("benchmarks.__main__.ROWS", ("start-up", "newer"))

    assert main(["--against", commit, "--json", str(tmp_path / "out.json")]) == 0

    both, only_ours = json.loads((tmp_path / "out.json").read_text())["against"]["ratios"]
    assert both["work"] == "plan" and both["ratio"] > 0
    assert (only_ours["ratio"], only_ours["problem"]) == (None, "there is no `gitopsd rollback`")


def test_samples_alternate_and_a_side_that_gives_up_waits_at_the_next_row():
    turns, order = Turns(2), []

    def run(side, name, samples):
        for row, count in enumerate(samples):
            turns.next_row(side)
            for _ in range(count):
                turns.next_sample(side)
                order.append(f"{name}{row}")
        turns.leave(side)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, (0, 1), "ab", ([3, 2, 1], [3, 0, 1])))

    assert " ".join(order) == "b0 a0 a0 b0 b0 a0 a1 a1 b2 a2"


@pytest.mark.parametrize(
    ("ours", "resolution", "ratio", "worse"),
    [
        ([1, 1, 9], 0, 0.5, False),
        ([2.1] * 3, 0, 1.05, False),
        ([3] * 3, 0, 1.5, True),
        ([3] * 3, 1, 1.5, False),
    ],
)
def test_a_median_over_five_percent_higher_is_worse(ours, resolution, ratio, worse):
    def lines(values):
        return [Line("sync", 200, "", "", None, compared=[Figure("", values, "s", resolution)])]

    [comparison] = compare(lines(ours), lines([2, 2, 2]))

    assert (comparison.ratio, comparison.worse) == (ratio, worse)
