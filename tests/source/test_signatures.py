"""Signed commits, made by the real git, ssh-keygen and gpg."""

import subprocess
import tempfile

import pytest

from gitopsd.model.findings import Failure
from gitopsd.source.git import Repositories
from gitopsd.source.signatures import Signers, refusal
from tests.support.signing import sign_with_ssh


def verdict(repo, commit, **secret):
    signature = Repositories().open(repo.url, {}).signature(commit)
    data = {key.replace("_dot_", "."): value.encode() for key, value in secret.items()}
    found = refusal(commit, signature, Signers.of("signers", data))
    return found and found.message.partition(commit[:8])[2].strip()


def tampered(repo, commit):
    text = repo.git("cat-file", "commit", commit).replace("Update", "Changed")
    (repo.path / ".git" / "forged").write_text(text + "\n")
    return repo.git("hash-object", "-t", "commit", "-w", ".git/forged")


@pytest.mark.parametrize(
    ("key", "text", "trusted"),
    [
        ("allowed_signers", "ops@example.com {key}", True),
        ("allowed_signers", '\ufeff# Ours\r\na@x,b@x namespaces="git" {key}\r\n', True),
        ("ops_dot_sshpub", "{key}", True),
        ("allowed_signers", 'ops@example.com namespaces="file" {key}', False),
        ("allowed_signers", 'ops@example.com valid-before="20200101" {key}', False),
        ("allowed_signers", "# {key}", False),
    ],
)
def test_ssh_signers_are_read_as_git_and_flux_read_them(repo, key, text, trusted):
    secret = {key: text.format(key=sign_with_ssh(repo))}

    found = verdict(repo, repo.commit(), **secret)

    assert found is None if trusted else "which is not trusted" in found


def test_each_kind_of_bad_commit_has_its_own_reason(repo):
    unsigned = repo.commit()
    ours = sign_with_ssh(repo)
    good = repo.commit()
    sign_with_ssh(repo, "stranger")

    assert verdict(repo, unsigned, allowed_signers=ours) == "is not signed"
    assert "SSH key SHA256:" in verdict(repo, repo.commit(), allowed_signers=ours)
    assert "does not match" in verdict(repo, tampered(repo, good), allowed_signers=ours)
    with pytest.raises(Failure, match="holds no signer's key"):
        verdict(repo, good, misnamed=ours)


def test_openpgp_keys_are_trusted_until_they_are_revoked(repo, program, monkeypatch):
    def gpg(*arguments, stdin=None):
        command = [program("gpg"), "--batch", "--passphrase=", *arguments]
        return subprocess.check_output(command, input=stdin, text=True, stderr=subprocess.DEVNULL)

    # The agent's socket needs a short path. The agent ends when its folder goes.
    with tempfile.TemporaryDirectory() as home:
        monkeypatch.setenv("GNUPGHOME", home)
        gpg("--quick-generate-key", "ops@example.com", "ed25519")
        ours = gpg("--armor", "--export")
        repo.git("config", "commit.gpgSign", "true")
        repo.git("config", "user.signingKey", "ops@example.com")
        commit = repo.commit()
        [certificate] = repo.path.joinpath(home, "openpgp-revocs.d").iterdir()
        gpg("--import", stdin=certificate.read_text().replace(":-----BEGIN", "-----BEGIN"))
        revoked = gpg("--armor", "--export")

    assert verdict(repo, commit, ops_dot_asc=ours) is None
    assert "revoked" in verdict(repo, commit, ops_dot_asc=revoked)
    assert "does not match" in verdict(repo, tampered(repo, commit), ops_dot_asc=ours)
    assert "not trusted" in verdict(repo, commit, allowed_signers=sign_with_ssh(repo))
