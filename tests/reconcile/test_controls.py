"""Policies, and what a person can pause, with a controller running."""

import pytest

from tests.support import eventually


@pytest.fixture
def two(team):
    return team.start(team.settings(mode="safe"), team.settings("other", size="1"))


def states(team):
    return [episode.state for episode in team.episodes()]


def reported(team, state="open"):
    eventually(lambda: states(team)[:1] == [state], f"a Drift that is {state}")
    team.settle()


def test_heal_undoes_an_edit_and_records_who_made_it(team, two):
    with team.running():
        team.edit(mode="off")
        reported(team, "healed")

    [field] = team.episodes()[0].fields
    assert (field.want, field.live, field.manager) == ("safe", "off", "kubectl-edit")
    assert (field.file, field.commit) == ("settings.yaml", two)
    assert team.data() == {"mode": "safe"}
    assert len(team.heard.notices("drift")) == 1


def test_under_apply_an_emergency_edit_outlives_an_unrelated_commit(team, two):
    team.configure(policy="apply")
    with team.running():
        team.edit(mode="off")
        reported(team)

        commit = team.commit(team.settings("other", size="2"))

        team.until(lambda status: status.revision == commit)
    assert (team.data(), team.data("other")) == ({"mode": "off"}, {"size": "2"})
    assert states(team) == ["open"]


def test_under_apply_a_commit_that_would_overwrite_the_edit_is_held(team, two):
    team.configure(policy="apply")
    with team.running():
        team.edit(mode="off")
        team.commit(team.settings(mode="fast"))

        [hold] = team.until(lambda status: status.holds).holds

        assert ("hand edit" in hold.reasons[0], team.data()) == (True, {"mode": "off"})
        assert (team.approve().outcome, team.data()) == ("succeeded", {"mode": "fast"})


def test_a_commit_that_wants_the_edit_resolves_the_drift(team, two):
    team.configure(policy="apply")
    with team.running():
        team.edit(mode="off")
        reported(team)

        team.commit(team.settings(mode="off"))

        reported(team, "resolved")
        assert team.status.ready


@pytest.mark.parametrize("pause", ["manual", "suspend"])
def test_while_paused_all_is_reported_and_only_a_person_syncs(team, two, pause):
    if pause == "manual":
        team.configure(policy="manual")
    else:
        team.ask("suspend", reason="upgrade night")
    with team.running():
        with team.writes() as writes:
            team.commit(team.settings("other", size="2"))
            team.until(lambda status: status.pending == 1)
        team.edit(mode="off")
        reported(team)
        assert (writes, team.data(), team.status.revision) == ([], {"mode": "off"}, two)

        assert team.sync().outcome == "succeeded"

        assert (team.data(), team.data("other")) == ({"mode": "safe"}, {"size": "2"})
        team.edit(mode="off")
        reported(team)
        assert team.data() == {"mode": "off"}


def test_work_goes_on_when_a_suspension_expires(team, two):
    team.ask("suspend", reason="upgrade night", duration="3s")
    suspension = team.status.suspension
    team.commit(team.settings(mode="fast"))

    with team.running():
        team.until(lambda status: status.ready and status.revision != two)

    assert (suspension.by, suspension.reason) == ("admin", "upgrade night")
    assert team.data() == {"mode": "fast"}
    assert "the suspension expired" in [op.spec.reason for op in team.history()]


def test_an_ack_protects_one_object_from_healing_and_from_alerts(team, two):
    with team.running():
        assert team.ack("configmap/settings").outcome == "succeeded"
        team.edit(mode="off")
        reported(team, "acknowledged")
        assert team.heard.notices("drift") == []
        team.edit("other", size="9")
        eventually(lambda: team.data("other") == {"size": "1"}, "the other is healed")

        team.sync()

    assert team.data() == {"mode": "off"}


def test_an_ack_holds_a_commit_that_would_overwrite_the_hotfix(team, two):
    team.ack("configmap/settings")
    team.edit(mode="off")
    team.commit(team.settings(mode="fast"))

    assert (team.sync().outcome, team.data()) == ("held", {"mode": "off"})


def test_an_ack_keeps_an_added_field_through_a_commit_to_another(team, two):
    team.ack("configmap/settings")
    team.edit(debug="on")
    team.commit(team.settings(mode="fast"))

    assert team.sync().outcome == "succeeded"
    assert team.data() == {"mode": "fast", "debug": "on"}
    assert [drift.state for drift in team.drifts()] == ["acknowledged"]


def test_an_ack_is_announced_before_it_expires_and_the_object_is_then_healed(team, two):
    with team.running():
        team.ack("configmap/settings", "8s")
        team.edit(mode="off")

        reported(team, "healed")

    summaries = [notice.summary for notice in team.heard.notices("expiry", "control")]
    assert ["expires in" in summaries[-2], "has expired" in summaries[-1]] == [True, True]
    assert team.data() == {"mode": "safe"}


def test_a_fight_is_one_record_with_a_count_and_healing_backs_off(team, two):
    with team.running():
        for _ in range(4):
            eventually(lambda: team.data() == {"mode": "safe"}, "it is healed")
            team.edit(manager="tuner", mode="off")
        eventually(lambda: team.episodes()[0].count == 4, "the fourth round is counted")
        reported(team, "healed")

    [episode] = team.episodes()
    assert (episode.count, episode.fields[0].manager) == (4, "tuner")
    previous = team.history()[-2].status.started
    assert (episode.ended - previous).total_seconds() >= 2
    assert len(team.heard.notices("drift")) == 1


def test_records_are_bounded_by_number_and_by_age(team):
    names = [f"item-{index}" for index in range(4)]
    team.start(*(team.settings(name, mode="safe") for name in names), retention={"maxCount": 2})
    for name in names:
        team.edit(name, mode="off")
        team.sync()

    assert [episode.object.name for episode in team.episodes()] == ["item-3", "item-2"]
    assert len(team.history()) == 2
    team.configure(retention={"maxAge": "1s"})
    eventually(lambda: team.sync() and team.episodes() == [], "old episodes are gone")


def test_a_sync_made_again_inherits_no_suspension(team, two):
    team.ask("suspend", reason="first life")
    team.kube.delete("Sync", "prod", team.namespace)
    team.configure()

    with team.running():
        team.until(lambda status: status.ready)

    assert (team.status.suspension, team.data()) == (None, {"mode": "safe"})


def test_git_going_away_and_coming_back_is_no_further_edit(team, two, tmp_path):
    team.configure(policy="manual")
    team.ack("configmap/settings")
    team.edit(mode="off")
    team.sync()

    away = team.repo.path.rename(tmp_path / "away")
    team.sync()
    away.rename(team.repo.path)
    team.sync()

    [episode] = team.episodes()
    assert (episode.count, episode.fields[0].live, episode.note) == (1, "off", "")
