"""The commands that need no cluster."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from gitopsd import __version__
from gitopsd.cli import options
from gitopsd.cli.main import app, run
from gitopsd.model.objects import DEFAULT_NAMESPACE
from gitopsd.model.verdict import WORST_FIRST
from tests.support import config_map, manifest, secret

ROOT = Path(__file__).parents[2]
COMMANDS = [command.name for command in app.registered_commands]
MISSPELT = """\
apiVersion: gitopsd.io/v1alpha1
kind: AmdGPU
metadata: {name: mi300, namespace: gpu}
spec:
  operatorVersion: v1.5.1
  config:
    drivr: {enable: true}
"""


@pytest.fixture
def fleet(repo):
    """Staging and prod over one base, and then an uncommitted driver bump in both."""
    shutil.copytree(ROOT / "examples/fleet", repo.path, dirs_exist_ok=True)
    repo.commit()
    for file in repo.path.rglob("nvidia.yaml"):
        file.write_text(re.sub(r'version: "5\d\d', 'version: "610', file.read_text()))
    return repo


def test_validate_reports_every_error_with_its_place_and_fix(cli, repo):
    repo.write({"prod/amd.yaml": MISSPELT, "prod/broken.yaml": "a: [1\nb: 2\n"})

    text = cli("validate", repo.path / "prod", code=2).out
    result = cli("validate", repo.path / "prod", "-o", "json", code=2)

    assert "prod/amd.yaml:7: error: " in text
    assert 'fix: Did you mean "driver"?' in text
    assert "prod/broken.yaml:" in text
    keys = {"severity", "code", "message", "hint", "file", "line", "path", "object"}
    assert all(set(finding) >= keys for finding in result.json["findings"])
    assert "drivr" in result.err


def test_annotations_name_files_from_the_root_of_the_repository(cli, repo, monkeypatch):
    repo.write({"prod/a,b.yaml": MISSPELT})
    monkeypatch.chdir(repo.path / "prod")
    place = "::error file=prod/a%2Cb.yaml,line=7,title=schema/"

    assert place in cli("validate", ".", "-o", "github", code=2).out

    shutil.rmtree(repo.path / ".git")
    monkeypatch.chdir(repo.path)
    assert place in cli("validate", "prod", "-o", "github", code=2).out


@pytest.mark.parametrize("command", [["validate"], ["render"], ["plan", "--base", "HEAD"]])
def test_a_missing_folder_is_one_message(cli, tmp_path, command):
    result = cli(*command, tmp_path / "nowhere", "-o", "json", code=2)

    assert result.codes == ["source/missing-folder"]
    assert result.err.count("error:") == 1


def test_what_render_prints_renders_to_itself(cli, repo, tmp_path):
    texts = ["y", "n", "on", "0o644", "1e3", "089", "570.10", "12:30", "=", "~", "a\nb\n", "\u202e"]
    body = config_map("odd", "web", **{f"k{index}": text for index, text in enumerate(texts)})
    repo.write({"odd.json": json.dumps(body)})
    (tmp_path / "again").mkdir()

    (tmp_path / "again/all.yaml").write_text(cli("render", repo.path).out)
    listed = cli("render", tmp_path / "again", "-o", "json").json

    assert listed["kind"] == "List"
    assert [item["data"] for item in listed["items"]] == [body["data"]]


def test_operands_are_daemon_sets(cli):
    out = cli("render", ROOT / "examples/amd-canary", "--operands").out

    assert {document["kind"] for document in yaml.safe_load_all(out)} == {"DaemonSet"}


def test_a_plan_exits_0_only_where_nothing_differs(cli, repo):
    repo.commit({"a.yaml": config_map("a", "web", mode="safe")})
    assert "No changes" in cli("plan", repo.path, "--base", "HEAD").out

    repo.write({"a.yaml": config_map("a", "web", mode="fast")})
    text = cli("plan", repo.path, "--base", "HEAD", code=1).out
    plan = cli("plan", repo.path, "--base", "HEAD", "-o", "json", code=1).json

    assert 'data.mode: "safe" → "fast"' in text
    [change] = plan["changes"]
    assert change["action"] == "update"
    assert change["object"] == {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "namespace": "web",
        "name": "a",
    }
    assert change["fields"] == [{"path": "data.mode", "before": "safe", "after": "fast"}]
    assert plan["impact"]["daemonSets"] == {"created": [], "deleted": [], "rolled": []}


def test_a_plan_of_several_clusters_keeps_the_shape_of_one(cli, fleet):
    plan = cli("plan", fleet.path, "--base", "HEAD", "-o", "json", code=1).json

    assert [cluster["cluster"] for cluster in plan["clusters"]] == ["prod", "staging"]
    assert {change["cluster"] for change in plan["changes"]} == {"prod", "staging"}
    assert plan["impact"]["disruptive"] is True
    nodes = sum(len(cluster["impact"]["nodes"]) for cluster in plan["clusters"])
    assert len(plan["impact"]["nodes"]) == nodes > 0


def test_a_comment_starts_with_what_the_change_does_and_where(cli, fleet):
    first = cli("plan", fleet.path, "--base", "HEAD", "-o", "markdown", code=1).out.splitlines()[0]

    assert "**Disruptive:** restarts the driver on" in first
    assert "in prod, staging" in first


def test_a_comment_on_a_broken_change_starts_with_the_error(cli, repo):
    repo.commit({"a.yaml": config_map("a", "web")})
    repo.write({"amd.yaml": MISSPELT})

    broken = cli("plan", repo.path, "--base", "HEAD", "-o", "markdown", code=2).out
    no_ref = cli("plan", repo.path, "--base", "nonesuch", "-o", "markdown", code=2).out

    assert "**Blocked** by 1 error at `amd.yaml:7`" in broken.splitlines()[0]
    assert "nonesuch" in no_ref.splitlines()[0]


def test_a_long_plan_is_summed_up_but_keeps_its_deletions(cli, repo):
    repo.commit({"old.yaml": config_map("zzz", "web")})
    repo.write({"old.yaml": None, "new.yaml": [config_map(f"c{n}", "web") for n in range(300)]})

    short = cli("plan", repo.path, "--base", "HEAD", code=1).out
    whole = cli("plan", repo.path, "--base", "HEAD", "--all", code=1).out

    assert len(short.splitlines()) < 50
    assert "delete ConfigMap/web/zzz" in short
    assert "271 more: 271 ConfigMap" in short
    assert whole.count("+ create ") == 300


def test_a_secret_shows_in_no_format(cli, repo):
    before, after = (secret("s", "web", key=word) for word in ("first-value", "other-value"))
    repo.commit({"s.yaml": before})
    repo.write({"s.yaml": after})

    plans = (["plan", "--base", "HEAD", "--all", "-o", f] for f in ("text", "json", "markdown"))
    seen = "".join(cli(*command, repo.path, code=None).out for command in (*plans, ["render"]))

    assert "Secret/web/s" in seen
    for value in ("-value", before["data"]["key"], after["data"]["key"]):
        assert value not in seen


def test_colour_and_wrapping_are_for_terminals_only(cli, fleet):
    piped = cli("plan", fleet.path, "--base", "HEAD", code=1).out
    shown = cli("plan", fleet.path, "--base", "HEAD", code=1, typing="").out

    assert "\x1b" not in piped
    assert "\x1b[" in shown
    assert len(shown.splitlines()) > len(piped.splitlines())


def test_the_schema_is_json(cli):
    assert "NvidiaGPU" in json.dumps(cli("schema", "-o", "json").json)


def test_the_version_is_printed(cli):
    assert cli("--version").out == f"gitopsd {__version__}\n"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["pln"], "Did you mean 'plan'?"),
        (["suspend"], "--reason"),
        (["suspend", "--reason", " "], "say why"),
        (["suspend", "--reason", "x" * 1001], "1,000"),
        (["suspend", "--reason", "x", "--for", "2 weeks"], "not a duration"),
        (["ack", "ConfigMap/a", "--reason", "x"], "--for"),
        (["adopt", "a", "b", "c"], "DIR"),
        (["drift", "--since", "yesterday"], "--since"),
        (["plan", ".", "--base", "HEAD", "--sync", "prod"], "offline"),
        (["plan", ".", "--base", ""], "empty"),
        (["init", "prod", "--policy", "hael"], "heal"),
        (["init", "prod", "--token-file", "nowhere"], "nowhere"),
    ],
)
def test_a_wrong_command_line_is_refused_before_any_cluster_is_asked(cli, arguments, named):
    result = cli(*arguments, "-o", "json", code=2)

    assert result.codes == ["cli/usage"]
    assert named in result.err


def test_a_fault_of_ours_is_one_line_unless_debugging(monkeypatch, capsys, tmp_path):
    def fail(*_, **__):
        raise KeyError("may be a Secret's value")

    monkeypatch.setattr("gitopsd.reconcile.offline.validate", fail)
    monkeypatch.delenv("GITOPSD_DEBUG", raising=False)
    assert run(["validate", str(tmp_path)]) == 2
    [message] = capsys.readouterr().err.splitlines()
    assert "KeyError" in message
    assert "Secret" not in message

    monkeypatch.setenv("GITOPSD_DEBUG", "1")
    assert run(["validate", str(tmp_path)]) == 2
    assert "Traceback" in capsys.readouterr().err


def test_a_closed_pipe_ends_it_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "gitopsd", "render", ROOT / "examples/tour"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)

    assert (done.returncode, done.stderr) == (141, b"")


def imported_by(*commands):
    script = f"""
import sys
from gitopsd.cli.main import run
assert all(run(command) == 0 for command in {commands!r})
print(*sys.modules, file=sys.stderr)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(done.stderr.split())


def test_help_loads_nothing_heavy():
    modules = imported_by(["--help"])

    assert "typer" in modules
    assert not modules & {"gitopsd.model", "rich.console", "yaml", "kubernetes", "pygit2"}


def test_offline_commands_never_load_the_kubernetes_client():
    tour = str(ROOT / "examples/tour")
    modules = imported_by(
        ["validate", tour], ["render", tour], ["plan", tour, "--base", tour], ["schema"]
    )

    assert "gitopsd.reconcile.offline" in modules
    assert "kubernetes" not in modules


@pytest.mark.parametrize("name", COMMANDS)
def test_the_manual_names_every_option_of_every_command(cli, name):
    manual = (ROOT / "docs/commands.md").read_text()
    listed = cli(name, "--help").out.partition("Options:")[2].splitlines()
    flags = [row.split("  ")[1] for row in listed if row.startswith("  -")]
    long = {word.rstrip(",") for flag in flags for word in flag.split() if word.startswith("--")}

    assert "--output" in long
    assert f"`{name}" in manual
    assert {flag for flag in long if flag not in manual} == set()


def test_the_default_namespace_is_the_model_s():
    assert options.DEFAULT_NAMESPACE == DEFAULT_NAMESPACE


def test_manifests_that_no_cluster_reads_are_not_passed_over_in_silence(cli, repo):
    cluster = manifest("gitopsd.io/v1alpha1", "Cluster", "prod", spec={"include": ["../base"]})
    repo.write({"shared/linked.yaml": config_map("linked", "web"), "prod/cluster.yaml": cluster})
    (repo.path / "prod/linked.yaml").symlink_to("../shared/linked.yaml")
    repo.commit(
        {
            "base/a.yaml": config_map("a", "web"),
            "edge/a.yaml": config_map("a", "web", mode="safe"),
            "mkdocs.yml": "site_name: config\n",
        }
    )
    [warning] = cli("validate", repo.path, "-o", "json").json["findings"]
    assert (warning["code"], warning["file"]) == ("intent/unreached", "edge/a.yaml")
    assert "No changes" in cli("plan", repo.path, "--base", "HEAD").out

    for change in (config_map("a", "web", mode="fast"), None):
        repo.write({"edge/a.yaml": change})
        comment = cli("plan", repo.path, "--base", "HEAD", "-o", "markdown").out
        assert comment.startswith("⚠️ **Incomplete:** no Cluster reads edge/a")


def test_fail_on_exits_1_only_at_that_verdict_or_a_worse_one(cli, repo):
    def codes():
        plan = ("plan", repo.path, "--base", "main", "--review", "--fail-on")
        return [cli(*plan, verdict, code=None).code for verdict in WORST_FIRST]

    repo.commit({"a.yaml": config_map("a", "web", mode="safe")})
    assert codes() == [0, 0, 0, 0, 0, 0, 1]
    (repo.path / "b.yaml").write_text(yaml.safe_dump(config_map("b", "web")))
    assert codes() == [0, 0, 0, 0, 0, 1, 1]
    (repo.path / "b.yaml").write_text("a: [")
    assert codes() == [0, 0, 0, 0, 1, 1, 1]
    (repo.path / "b.yaml").write_text("apiVersion: v1\nkind: ConfigMap\ndata: [")
    assert codes() == [1] * 7
    assert "not-assessed" in cli("plan", repo.path, "--fail-on", "risky", code=2).err
