"""The commands that use a cluster, on a real API server and with no controller running."""

import base64
import json
import os
import signal
import socket
import subprocess
import sys

import pytest
import yaml
from rich.text import Text

from gitopsd.cli.terminal.console import Console
from tests.support import config_map, deployment, manifest

HOSTILE = "[red]x[/red] \x1b[2J \u202e <script>"
VISIBLE = "[red]x[/red] \\x1b[2J \\u202e <script>"


@pytest.fixture
def settings(namespace):
    return lambda mode: {"settings.yaml": config_map("settings", namespace, mode=mode)}


@pytest.fixture
def live(kube, namespace):
    return lambda: kube.get("ConfigMap", "settings", namespace)["data"]["mode"]


@pytest.fixture
def edit(kube, namespace):
    def by_hand(mode):
        patch = {"data": {"mode": mode}}
        kube.patch("ConfigMap", "settings", patch, namespace, manager="kubectl-edit")

    return by_hand


@pytest.fixture
def synced(gitopsd, repo, settings):
    """The Sync `prod`, applied. Gives its commit."""
    commit = repo.commit(settings("safe"))
    gitopsd("init", "prod", "--repo", repo.url)
    gitopsd("sync")
    return commit


@pytest.fixture
def held(gitopsd, repo, namespace, synced):
    """Then the deletion of a claim is pushed. Gives the hold's id."""
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    repo.commit(
        {"data.yaml": manifest("v1", "PersistentVolumeClaim", "data", namespace, spec=spec)}
    )
    gitopsd("sync")
    repo.commit({"data.yaml": None})
    [hold] = gitopsd("sync", "-o", "json", code=1).json["holds"]
    return hold["id"]


def deleted(kube, namespace):
    claim = kube.get("PersistentVolumeClaim", "data", namespace)
    return claim is None or "deletionTimestamp" in claim["metadata"]


def test_a_commit_is_planned_synced_and_recorded(gitopsd, repo, settings, live, synced):
    gitopsd("plan", repo.path)
    commit = repo.commit(settings("fast"))

    assert '"safe" → "fast"' in gitopsd("plan", repo.path, code=1).out
    assert live() == "safe"
    assert f"Synced prod to {commit[:7]}: 1 updated." in gitopsd("sync", "--reason", "now").out
    assert live() == "fast"

    [status] = gitopsd("status", "-o", "json").json["syncs"]
    expected = {"name": "prod", "health": "healthy", "revision": commit, "holds": []}
    assert expected.items() <= status.items()
    assert (status["ready"], status["suspended"]) == (True, False)
    newest, oldest = gitopsd("history", "-o", "json").json["operations"]
    expected = {"action": "sync", "by": "admin", "reason": "now", "outcome": "succeeded"}
    assert expected.items() <= newest.items()
    assert (newest["revision"], oldest["revision"]) == (commit, synced)
    assert newest["changes"][0]["object"]["name"] == "settings"
    assert len(gitopsd("history", "--limit", "1").out.splitlines()) == 2


def test_init_changes_only_what_it_is_given(gitopsd, kube, namespace, repo):
    gitopsd("init", "prod", "--repo", repo.url, "--ref", "v1", "--path", "a", "--policy", "manual")
    gitopsd("init", "prod", "--interval", "1m", "--ref", "", "--service-account", "deployer")

    spec = kube.get("Sync", "prod", namespace)["spec"]
    assert (spec["policy"], spec["interval"]) == ("manual", "1m")
    assert spec["serviceAccountName"] == "deployer"
    assert (spec["source"]["path"], spec["source"].get("ref", "")) == ("a", "")
    outcomes = gitopsd("init", "prod", "-o", "json").json["objects"]
    assert {one["outcome"] for one in outcomes} == {"unchanged"}


def test_a_new_sync_needs_a_repository(gitopsd, kube, namespace):
    assert "--repo" in gitopsd("init", "prod", code=2).err


@pytest.mark.parametrize("words", [["Prod_1"], ["p" * 51], ["prod", "--path", "a/../../b"]])
def test_init_refuses_a_bad_name_or_path_before_it_connects(cli, words):
    assert cli("init", *words, "--repo", "/r", "-o", "json", code=2).codes == ["cli/usage"]


def test_a_missing_local_repository_is_warned_of_and_never_healthy(gitopsd, tmp_path):
    assert "does not exist" in gitopsd("init", "prod", "--repo", tmp_path / "nowhere").err
    gitopsd("sync", code=2)

    assert gitopsd("status", "-o", "json").json["syncs"][0]["health"] == "unknown"


def test_the_cluster_options_may_come_before_the_command(cli, sandbox, namespace, synced):
    flags = (f"--kubeconfig={sandbox.kubeconfig}", "-n", namespace)

    assert synced[:7] in cli(*flags, "status").out
    assert 'no context "other"' in cli(*flags, "--context", "other", "status", code=2).err


def test_init_makes_the_secret_from_files_as_editors_save_them(gitopsd, kube, namespace, tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfs3cr3t-token\r\n")
    (tmp_path / "ca").write_bytes(b"-----BEGIN\r\nabc\r\n-----END")
    files = ("--token-file", tmp_path / "token", "--ca-file", tmp_path / "ca")

    result = gitopsd("init", "prod", "--repo", "https://127.0.0.1:1/config.git", *files)

    data = kube.get("Secret", "prod-git", namespace)["data"]
    assert {key: base64.b64decode(value) for key, value in data.items()} == {
        "username": b"git",
        "password": b"s3cr3t-token",
        "ca.crt": b"-----BEGIN\nabc\n-----END\n",
    }
    assert kube.get("Sync", "prod", namespace)["spec"]["source"]["secretRef"]["name"] == "prod-git"
    assert "s3cr3t" not in result.out + result.err


def test_drift_says_who_changed_what_and_which_line_wants_it(gitopsd, edit, live, synced):
    gitopsd("drift")
    edit("fast")

    [drift] = gitopsd("drift", "-o", "json", code=1).json["drifts"]
    text = gitopsd("drift", code=1).out
    markdown = gitopsd("drift", "-o", "markdown", code=1).out

    assert (drift["object"]["name"], drift["state"], drift["deleted"]) == (
        "settings",
        "open",
        False,
    )
    [field] = drift["fields"]
    assert (field["path"], field["want"], field["live"]) == ("data.mode", "safe", "fast")
    assert field["time"]
    for report in (text, markdown):
        assert "kubectl-edit" in report
        assert f"settings.yaml:7, commit {synced[:7]}" in report
    assert live() == "fast"


def test_the_history_of_drift_can_be_filtered(gitopsd, namespace, edit, synced):
    edit("fast")
    gitopsd("sync")

    def states(*filters):
        return [one["state"] for one in gitopsd("drift", *filters, "-o", "json").json["drifts"]]

    everything = ("--kind", "configmap", "--name", "set*", "--object-namespace", namespace)
    assert states() == []
    assert states("--history", *everything, "--manager", "kubectl*") == ["healed"]
    assert states("--since", "1h") == states("--state", "healed") == ["healed"]
    assert states("--since", "2999-01-01") == []
    for flag in ("--kind", "--name", "--object-namespace", "--manager"):
        assert states("--history", flag, "other") == []


def test_on_a_terminal_sync_asks_before_it_undoes_a_hand_edit(gitopsd, edit, live, synced):
    edit("hotfix")

    assert '"hotfix"' in gitopsd("sync", typing="\n", code=2).out
    assert live() == "hotfix"
    assert "1 healed" in gitopsd("sync", typing="y\n").out
    assert live() == "safe"
    assert "[y/N]" not in gitopsd("sync", typing="").out


def test_a_terminal_that_asked_asks_again_where_the_plan_has_changed(
    gitopsd, repo, settings, edit, live, synced, monkeypatch
):
    def while_the_question_stands(*arguments, **options):
        confirm(*arguments, **options)
        monkeypatch.setattr(Console, "confirm", confirm)
        repo.commit(settings("unread"))

    confirm = Console.confirm
    monkeypatch.setattr(Console, "confirm", while_the_question_stands)
    edit("hotfix")

    shown = gitopsd("sync", typing="y\nn\n", code=2).out

    assert shown.index("[y/N]") < shown.index("Git has moved on") < shown.index('"unread"')
    assert live() == "hotfix"


def test_an_ack_ends_early_and_one_object_is_healed_alone(
    gitopsd, repo, settings, edit, live, synced
):
    gitopsd("suspend", "--reason", "incident", "--for", "3d")
    gitopsd("suspend", "--extend", "--for", "2h")
    gitopsd("ack", "cm/settings", "--reason", "hotfix", "--for", "4h")
    edit("hotfix")
    repo.commit(settings("later"))
    only = ("sync", "--only", "cm/settings", "-o", "json")
    assert gitopsd(*only, code=2).codes == ["sync/not-healed"]

    assert "undone once the Sync is resumed" in gitopsd("ack", "cm/settings", "--end").out
    assert gitopsd(*only).json["outcome"] == "succeeded"

    [status] = gitopsd("status", "-o", "json").json["syncs"]
    assert (live(), status["revision"], status["acks"]) == ("safe", synced, [])
    assert status["suspension"]["reason"] == "incident"


def test_a_hold_is_applied_only_on_a_clear_yes(gitopsd, kube, namespace, held):
    [status] = gitopsd("status", "-o", "json").json["syncs"]
    assert [(row["id"], row["object"]["name"]) for row in status["holds"]] == [(held, "data")]
    assert status["holds"][0]["reasons"]

    assert gitopsd("approve", "-o", "json", code=2).codes == ["cli/no-terminal"]
    assert held in gitopsd("approve", "--id", "0123", "--yes", code=2).err
    gitopsd("approve", typing="no\n", code=2)
    assert not deleted(kube, namespace)

    assert gitopsd("approve", "--id", held, "--yes", "-o", "json").json["outcome"] == "succeeded"
    assert deleted(kube, namespace)
    assert "Nothing is held" in gitopsd("approve").out


def test_a_suggested_command_reaches_the_same_cluster(gitopsd, sandbox, namespace, held):
    out = gitopsd("status", "--kubeconfig", sandbox.kubeconfig).out

    assert f"gitopsd approve prod -n {namespace} --kubeconfig {sandbox.kubeconfig}\n" in out


def test_status_says_who_paused_what_why_and_until_when(gitopsd, synced):
    gitopsd("suspend", "--reason", "moving racks", "--for", "2h")
    gitopsd("ack", "configmap/settings", "--reason", "hotfix", "--for", "7d")
    gitopsd("init", "other", "--repo", "/nowhere")

    for view in (gitopsd("status", "prod").out, gitopsd("status").out):
        [suspension] = [line for line in view.splitlines() if "moving racks" in line]
        assert "suspended by admin" in suspension
        assert "UTC (in " in suspension
        assert "settings acknowledged by admin" in view
    assert "other" in gitopsd("resume", code=2).err

    gitopsd("resume", "prod")
    assert gitopsd("status", "prod", "-o", "json").json["syncs"][0]["suspended"] is False


def test_a_rollback_shows_its_plan_and_stays_until_resumed(gitopsd, repo, settings, live, synced):
    repo.commit(settings("bad"))
    gitopsd("sync")

    refused = gitopsd("rollback", "--reason", "broken", code=2)
    assert '"bad" → "safe"' in refused.out
    assert "--yes" in refused.err
    assert live() == "bad"

    gitopsd("rollback", "--to", synced[:8], "--reason", "broken", "--yes")
    assert "after a fix is pushed" in gitopsd("status").out
    assert "still the undone" in gitopsd("resume", typing="n\n", code=2).out
    repo.commit(settings("fixed"))
    gitopsd("sync")
    assert live() == "safe"
    assert f"pinned to {synced[:7]} by admin" in gitopsd("status").out

    assert "undone" not in gitopsd("resume").err
    gitopsd("sync")
    assert live() == "fixed"


def test_wait_fails_on_what_never_turns_healthy(gitopsd, repo, namespace, synced):
    assert gitopsd("sync", "--wait", "-o", "json").json["health"] == "healthy"
    repo.commit({"app.yaml": deployment("app", namespace)})

    result = gitopsd("sync", "--wait", "--timeout", "2s", "-o", "json", code=2)

    assert (result.json["health"], result.codes) == ("progressing", ["cli/timeout"])


def test_adopt_edits_the_checkout(gitopsd, repo, edit, synced):
    edit("fast")

    assert gitopsd("adopt", repo.path, "-o", "json").json["edits"] == [{"file": "settings.yaml"}]
    assert yaml.safe_load((repo.path / "settings.yaml").read_text())["data"] == {"mode": "fast"}


def test_what_import_prints_is_valid_intent(gitopsd, cli, kube, namespace, gpu_crds, tmp_path):
    spec = {"driver": {"enable": False}, "selector": {"gpu": "amd"}}
    kube.create(manifest("amd.com/v1alpha1", "DeviceConfig", "mi300", namespace, spec=spec))

    (tmp_path / "gpu.yaml").write_text(gitopsd("import").out)

    [rendered] = cli("render", tmp_path, "-o", "json").json["items"]
    assert rendered["spec"]["selector"] == spec["selector"]


@pytest.mark.parametrize(
    ("files", "flags", "named"),
    [
        ({"broken.yaml": "a: [1\nb: 2\n"}, [], "broken.yaml:"),
        ({"typo.yaml": {**config_map("typo", "default"), "dta": {}}}, [], "dta"),
        ({}, ["--path", "nowhere"], "nowhere"),
        ({}, ["--ref", "nonesuch"], "nonesuch"),
        ({}, ["--repo", "/no/such/repository"], "/no/such/repository"),
    ],
)
def test_bad_input_is_one_message_and_writes_nothing(
    gitopsd, kube, namespace, repo, settings, files, flags, named
):
    repo.commit(settings("safe") | files)
    gitopsd("init", "prod", "--repo", repo.url, *flags)

    result = gitopsd("sync", "-o", "json", code=2)

    assert len(result.codes) == result.err.count("error:") == 1
    assert named in result.err
    assert kube.get("ConfigMap", "settings", namespace) is None
    assert named in gitopsd("status").out


def test_an_unreachable_cluster_is_one_message(cli, sandbox):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        kubeconfig = sandbox.write_kubeconfig("token", url=f"https://{address}")
        result = cli("status", "--kubeconfig", kubeconfig, "-o", "json", code=2)

    assert len(result.codes) == result.err.count("error:") == 1
    assert address in result.err


def test_messages_reasons_and_values_stay_text(gitopsd, repo, settings, edit, synced):
    repo.commit(settings("fast"), message=HOSTILE)
    gitopsd("sync")
    assert VISIBLE in gitopsd("status").out
    gitopsd("suspend", "--reason", HOSTILE)
    edit(HOSTILE)

    for command in (["status"], ["history"], ["drift"], ["plan", repo.path]):
        screen = gitopsd(*command, typing="", code=None).out
        document = gitopsd(*command, "-o", "json", code=None)
        assert "[red]x[/red]" in Text.from_ansi(screen).plain + screen
        assert "\x1b[2J" not in screen
        assert "\u202e" not in screen + document.out
        assert json.dumps(HOSTILE) in json.dumps(document.json)


def test_the_shell_completes_commands_and_sync_names(gitopsd, namespace, repo, monkeypatch, capsys):
    from gitopsd.cli.main import run

    def complete(line):
        monkeypatch.setenv("_GITOPSD_COMPLETE", "complete_bash")
        monkeypatch.setenv("COMP_WORDS", line)
        monkeypatch.setenv("COMP_CWORD", str(len(line.split()) - 1))
        with pytest.raises(SystemExit):
            run([])
        return capsys.readouterr().out.split()

    for name in ("prod", "staging"):
        gitopsd("init", name, "--repo", repo.url)

    assert complete("gitopsd appr") == ["approve"]
    assert complete(f"gitopsd status -n {namespace} pr") == ["prod"]
    assert complete("gitopsd status --kubeconfig /nowhere pr") == []


def test_watch_prints_each_change_and_ends_quietly_on_ctrl_c(gitopsd, namespace, synced):
    command = [sys.executable, "-m", "gitopsd", "status", "--watch", "-o", "json", "-n", namespace]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watcher:
        try:
            assert json.loads(watcher.stdout.readline())["syncs"][0]["suspended"] is False
            gitopsd("suspend", "--reason", "look")
            assert any(json.loads(line)["syncs"][0]["suspended"] for line in watcher.stdout)
        finally:
            os.kill(watcher.pid, signal.SIGINT)
        assert (watcher.wait(), watcher.stderr.read()) == (130, b"")


def test_another_clusters_folder_is_not_taken_for_the_syncs(gitopsd, repo, settings, edit):
    [body] = settings("safe").values()
    repo.commit({"prod/settings.yaml": body, "staging/settings.yaml": body})
    gitopsd("init", "prod", "--repo", repo.url, "--path", "./prod/")
    gitopsd("sync")
    edit("fast")

    def codes(command, folder, code):
        return gitopsd(command, repo.path / folder, "-o", "json", code=code).codes

    assert codes("plan", "staging", 1) == codes("adopt", "staging", 2) == ["sync/other-folder"]
    assert repo.git("status", "--porcelain") == ""
    assert codes("plan", "prod", 1) == codes("adopt", "prod", 0) == []
