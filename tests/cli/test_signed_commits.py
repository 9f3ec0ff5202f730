"""A Sync that asks for signed commits."""

from tests.support import config_map
from tests.support.signing import sign_with_ssh


def test_only_trusted_commits_are_applied_and_the_last_good_one_stays_in_force(
    gitopsd, repo, kube, namespace, tmp_path
):
    def push(value):
        return repo.commit({"a.yaml": config_map("a", namespace, value=value)})

    def live():
        return kube.get("ConfigMap", "a", namespace)["data"]["value"]

    def refused(*arguments):
        return gitopsd(*arguments, "-o", "json", code=2).codes

    signers = tmp_path / "signers"
    unsigned = push("unsigned")
    gitopsd("init", "prod", "--repo", repo.url)
    gitopsd("sync")
    signers.write_text(sign_with_ssh(repo))
    gitopsd("init", "prod", "--allowed-signers-file", signers)
    good = push("good")
    gitopsd("sync")

    assert refused("rollback", "--to", unsigned, "--reason", "r", "--yes") == ["sync/unsigned"]

    stranger = sign_with_ssh(repo, "stranger")
    push("stranger")
    kube.patch("ConfigMap", "a", {"data": {"value": "edited"}}, namespace, manager="kubectl-edit")
    assert refused("sync") == ["sync/untrusted"]
    [status] = gitopsd("status", "-o", "json", code=None).json["syncs"]
    assert (live(), status["revision"], status["pinned"]) == ("good", good, False)

    kube.delete("Secret", "prod-signers", namespace)
    assert refused("sync") == ["sync/no-secret"]
    assert live() == "good"

    signers.write_text(stranger)
    gitopsd("init", "prod", "--allowed-signers-file", signers)
    gitopsd("sync")
    assert live() == "stranger"


def test_init_takes_no_private_key_for_a_signer(cli, repo):
    sign_with_ssh(repo)
    key = repo.path / ".git" / "ops-key"

    assert "private key" in cli("init", "prod", "--allowed-signers-file", key, code=2).err
