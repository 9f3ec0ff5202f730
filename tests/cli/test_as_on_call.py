"""What on-call meets with no controller running, also under the shipped roles."""

from pathlib import Path

import pytest
import yaml

from gitopsd.model.objects import API_VERSION
from tests.support import config_map, gpu_node, gpu_pod, manifest

ROLES = Path(__file__).parents[2] / "config" / "rbac"


@pytest.fixture
def acting_as(gitopsd, make_user):
    def bound_to(role):
        rules = yaml.safe_load((ROLES / f"{role}.yaml").read_text())["rules"]
        kubeconfig = make_user(cluster_rules=rules).kubeconfig
        return lambda *words, **options: gitopsd(*words, "--kubeconfig", kubeconfig, **options)

    return bound_to


@pytest.fixture
def commits(gitopsd, repo, namespace):
    """Two, synced one after the other."""
    gitopsd("init", "prod", "--repo", repo.url)
    made = []
    for mode in ("safe", "fast"):
        files = {"settings.yaml": config_map("settings", namespace, mode=mode)}
        made.append(repo.commit(files, message=f"Go {mode}"))
        gitopsd("sync")
    return made


def test_a_request_that_nobody_serves_is_never_reported_as_done(acting_as, commits):
    result = acting_as("on-call")("suspend", "--reason", "paged", "--timeout", "1s", code=2)

    assert result.out == ""
    assert "No controller serves prod" in result.err
    assert "still pending" in result.err


def test_a_viewer_is_told_which_role_acts(acting_as, commits):
    viewer = acting_as("viewer")

    assert "gitopsd-on-call" in viewer("sync", code=2).err
    assert viewer("drift", "-o", "json").json["recorded"] is True


@pytest.fixture
def driver(gitopsd, kube, namespace, repo, gpu_crds, commits):
    """Driver 580.82.07 runs under one job. Gives the files for another version."""

    def files(version):
        spec = {"operatorVersion": "v26.7.0", "policy": {"driver": {"version": version}}}
        return {"gpu.yaml": manifest(API_VERSION, "NvidiaGPU", "gpu", namespace, spec=spec)}

    kube.apply_all([gpu_node("gpu-1"), gpu_pod("training", namespace, "gpu-1")])
    repo.commit(files("580.82.07"))
    gitopsd("sync")
    return files


def test_what_is_held_does_not_count_as_applied(gitopsd, acting_as, repo, driver):
    [status] = gitopsd("status", "-o", "json").json["syncs"]
    repo.commit(driver("580.95.05"))
    gitopsd("sync", code=1)
    on_call = acting_as("on-call")

    assert '"580.82.07" → "580.95.05"' in on_call("plan", repo.path, code=1).out
    assert "No changes" in on_call("rollback", "--to", status["revision"], "--reason=x", code=2).out


def test_a_plan_names_the_live_pods_though_not_all_objects_can_be_read(
    gitopsd, acting_as, repo, driver
):
    repo.write(driver("580.95.05"))

    result = acting_as("on-call")("plan", repo.path, "-o", "json", code=1)

    full = gitopsd("plan", repo.path, "-o", "json", code=1).json
    assert "plan/estimated" in result.codes
    assert (result.json["validated"], full["validated"]) == (False, True)
    assert result.json["changes"] == full["changes"]
    assert [pod["name"] for pod in result.json["impact"]["pods"]] == ["training"]


def test_a_rollback_shows_what_it_undoes(acting_as, commits):
    out = acting_as("on-call")("rollback", "--reason", "paged", code=2).out

    assert f"{commits[1][:7]} Go fast" in out
    assert '"fast" → "safe"' in out


def test_without_the_git_credentials_a_rollback_admits_to_having_no_plan(
    gitopsd, acting_as, commits
):
    gitopsd("init", "prod", "--secret-ref", "git")

    out = acting_as("on-call")("rollback", "--reason", "paged", code=2).out

    assert f"{commits[1][:7]} Go fast" in out
    assert "No plan can be shown" in out
    assert "No changes" not in out


def test_of_a_refused_commit_nothing_is_offered_for_approval(gitopsd, kube, repo, driver):
    kube.patch("ClusterPolicy", "gpu", {"spec": {"driver": {"version": "570.1"}}})
    repo.commit(driver(580.5))

    approved = gitopsd("approve", "--yes", "-o", "json")

    assert "580.5" not in approved.err
    assert [change["healing"] for change in approved.json["changes"]] == [True]
    assert kube.get("ClusterPolicy", "gpu")["spec"]["driver"]["version"] == "580.82.07"
    assert "schema/unquoted" in gitopsd("approve", "--yes", "-o", "json", code=2).codes


def test_a_rollback_plan_has_what_was_approved_under_manual(gitopsd, acting_as, repo, driver):
    gitopsd("init", "prod", "--policy", "manual")
    earlier = repo.git("rev-parse", "HEAD")
    repo.commit(driver("580.95.05") | {"settings.yaml": None})
    gitopsd("approve", "--yes")

    shown = acting_as("on-call")("rollback", "--to", earlier, "--reason", "paged", code=2).out

    assert '"580.95.05" → "580.82.07"' in shown
