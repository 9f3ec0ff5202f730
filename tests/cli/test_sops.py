"""An encrypted Secret, from the pull request to the cluster."""

import base64
from contextlib import closing

from gitopsd.cluster.connection import connect
from tests.reconcile.team import Team
from tests.support import eventually, manifest
from tests.support.sops import IDENTITY, OTHER_IDENTITY, encrypt


def secret(namespace, password):
    return encrypt(manifest("v1", "Secret", "db", namespace, stringData={"password": password}))


def test_a_plan_needs_no_key_and_with_one_sees_through_new_ciphertext(
    cli, repo, on_path, monkeypatch
):
    on_path("sops")
    repo.commit({"db.yaml": secret("apps", "same")})
    cli("plan", repo.path, "--base", "main")
    repo.write({"db.yaml": secret("apps", "same")})

    blind = cli("plan", repo.path, "--base", "main", "-o", "json", code=1)

    assert (blind.codes, len(blind.json["changes"])) == (["intent/no-key"], 1)
    monkeypatch.setenv("SOPS_AGE_KEY", IDENTITY)
    cli("plan", repo.path, "--base", "main")


def test_a_sync_needs_its_own_key_and_shows_no_value(
    gitopsd, repo, sandbox, kube, namespace, tmp_path, on_path, monkeypatch
):
    def live():
        found = kube.get("Secret", "db", namespace)
        return found and base64.b64decode(found["data"]["password"]).decode()

    on_path("sops")
    key = tmp_path / "key.txt"
    repo.commit({"db.yaml": secret(namespace, "hunter2")})
    gitopsd("init", "prod", "--repo", repo.url)
    assert gitopsd("sync", "-o", "json", code=2).codes == ["intent/no-key"]
    key.write_text(OTHER_IDENTITY)
    gitopsd("init", "prod", "--age-key-file", key)
    assert "db.yaml" in gitopsd("sync", code=2).err
    assert live() is None

    monkeypatch.setenv("SOPS_AGE_KEY", IDENTITY)
    with closing(connect(str(sandbox.kubeconfig))) as api:
        team = Team(api, sandbox, namespace, repo)
        with team.running():
            assert live() is None
            key.write_text(f"# created: today\r\n{IDENTITY}\r\n")
            gitopsd("init", "prod", "--age-key-file", key)
            eventually(lambda: live() == "hunter2", "the new key")
            team.until(lambda status: status.ready)

    kube.patch("Secret", "db", {"data": {"password": "eA=="}}, namespace, manager="kubectl-edit")
    said = [gitopsd("drift", code=1), gitopsd("adopt", repo.path, code=None), gitopsd("sync")]
    assert (live(), repo.git("status", "--short")) == ("hunter2", "")
    repo.write({"db.yaml": secret(namespace, "hunter3")})
    said += [gitopsd("plan", repo.path, "-o", "json", code=1), gitopsd("history", "-o", "json")]
    records = [kube.list(kind, namespace) for kind in ("Sync", "Operation", "Drift", "Event")]
    assert "hunter" not in str([said, records]) and "aHVudGVy" not in str([said, records])
