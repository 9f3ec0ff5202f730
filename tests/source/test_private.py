"""Private repositories, on a real HTTPS server and a real sshd."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.git_servers import (
    Authority,
    GitHttpServer,
    SilentServer,
    SshServer,
    basic,
    ssh_key,
)

TOKEN = "s3cr3t-t0ken"
BASIC = ({"username": b"bot", "password": TOKEN.encode() + b"\n"}, basic("bot", TOKEN))
BEARER = ({"bearerToken": TOKEN.encode()}, f"Bearer {TOKEN}")


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ca"))


@pytest.fixture
def https(tmp_path, authority):
    with GitHttpServer(tmp_path, authority=authority) as server:
        yield server


@pytest.fixture
def ssh(program, tmp_path):
    with SshServer(program("sshd"), tmp_path / "sshd") as server:
        yield server


@pytest.mark.parametrize(("secret", "header", "ca_key"), [(*BASIC, "ca.crt"), (*BEARER, "caFile")])
def test_https_works_with_a_token_and_a_private_ca(
    repo, https, authority, tip, cache, secret, header, ca_key
):
    https.authorization = header
    for content in (b"1", b"2"):
        repo.commit({"a.yaml": content})

        snapshot = tip(https.url(repo), secret={**secret, ca_key: authority.pem})

        assert snapshot.read("a.yaml") == content
    assert not any(TOKEN.encode() in f.read_bytes() for f in cache.rglob("*") if f.is_file())


def test_one_syncs_ca_is_not_trusted_for_another(repo, https, authority, tip, refusal, tmp_path):
    repo.commit()
    tip(https.url(repo), secret={"ca.crt": authority.pem})
    https.requests.clear()

    for secret in (BEARER[0], {**BEARER[0], "ca.crt": Authority(tmp_path / "other").pem}):
        finding = refusal(https.url(repo), secret=secret)
        assert finding.code == "source/certificate"
        assert "ca.crt" in finding.hint
    assert https.requests == []


@pytest.mark.parametrize("name", ["IP:192.0.2.1", "DNS:git.example.com"])
def test_a_certificate_for_another_name_is_refused(repo, tmp_path, refusal, name):
    authority = Authority(tmp_path / "ca", name)
    with GitHttpServer(tmp_path, authority=authority) as server:
        finding = refusal(server.url(repo), secret={"ca.crt": authority.pem})

    assert finding.code == "source/certificate", finding
    assert server.requests == []


def test_a_cut_handshake_is_not_blamed_on_the_certificate(refusal):
    with SilentServer() as server, ThreadPoolExecutor() as pool:
        pool.submit(server.hang_up)

        assert refusal(f"https://127.0.0.1:{server.port}/repo").code == "source/unreachable"


@pytest.mark.parametrize("secret", [{}, BASIC[0], BEARER[0]])
def test_wrong_credentials_are_tried_briefly_and_never_shown(repo, http, refusal, secret):
    http.authorization = basic("bot", "another")

    finding = refusal(http.url(repo), secret=secret)

    assert finding.code == "source/credentials"
    assert TOKEN not in finding.model_dump_json()
    assert len(http.requests) <= 3


def test_a_commit_fetched_with_credentials_is_not_there_without_them(
    repo, http, tip, refusal, repositories
):
    commit = repo.commit()
    http.authorization = BASIC[1]
    tip(http.url(repo), secret=BASIC[0])

    assert refusal(http.url(repo), commit).code == "source/credentials"
    assert repositories.open(http.url(repo), {}).at(commit) is None


@pytest.mark.parametrize(("secret", "header"), [BASIC, BEARER])
def test_credentials_follow_a_redirect_only_within_the_host(
    repo, http, tip, refusal, secret, header
):
    commit = repo.commit()
    with GitHttpServer(http.root, authorization=header) as moved:
        http.redirect = moved.base.replace("127.0.0.1", "localhost")
        assert refusal(http.url(repo), secret=secret).code == "source/redirect"
        assert moved.requests == []

        http.redirect = moved.base
        assert tip(http.url(repo), secret=secret).commit.id == commit


def test_a_public_repository_may_move_to_another_host(repo, http, tip):
    commit = repo.commit()
    with GitHttpServer(http.root) as moved:
        http.redirect = moved.base.replace("127.0.0.1", "localhost")

        assert tip(http.url(repo)).commit.id == commit


def test_ssh_takes_known_hosts_as_people_have_them(repo, ssh, tip, tmp_path):
    commit = repo.commit()
    hashed = tmp_path / "known_hosts"
    hashed.write_bytes(ssh.known_hosts())
    subprocess.run(["ssh-keygen", "-H", "-f", hashed], check=True, capture_output=True)
    cluttered = b"# a comment\r\nodd line\r\n" + ssh.known_hosts().replace(b"\n", b"\r\n")

    for known_hosts in (ssh.known_hosts("ecdsa"), hashed.read_bytes(), cluttered):
        secret = {"identity": ssh.identity.strip(), "known_hosts": known_hosts}
        assert tip(ssh.url(repo), secret=secret).commit.id == commit


@pytest.mark.parametrize(
    ("kind", "options"),
    [("ed25519", ("-a", "1")), ("ecdsa", ("-m", "PKCS8")), ("rsa", ("-b", "2048", "-m", "PEM"))],
)
def test_ssh_takes_keys_with_a_passphrase(repo, ssh, tip, refusal, tmp_path, kind, options):
    commit = repo.commit()
    identity, public = ssh_key(tmp_path / "key", kind, TOKEN, options)
    ssh.authorize(public)
    secret = {**ssh.secret, "identity": identity}

    assert tip(ssh.url(repo), secret={**secret, "password": TOKEN.encode()}).commit.id == commit
    assert "passphrase" in refusal(ssh.url(repo), secret=secret).hint


def test_an_ssh_key_that_the_host_does_not_know_is_refused(repo, ssh, refusal, tmp_path):
    secret = {**ssh.secret, "identity": ssh_key(tmp_path / "key")[0]}

    assert refusal(ssh.url(repo), secret=secret).code == "source/credentials"


def test_a_changed_host_key_is_refused_even_while_another_sync_trusts_it(repo, ssh, tip, refusal):
    commit, old = repo.commit(), ssh.secret
    tip(ssh.url(repo), secret=old)
    ssh.change_host_key()

    with ThreadPoolExecutor() as pool:
        trusting = pool.submit(tip, ssh.url(repo), secret=ssh.secret)
        finding = refusal(ssh.url(repo), secret=old)

    assert trusting.result().commit.id == commit
    assert finding.code == "source/host-key"
    assert "127.0.0.1" in finding.message
    assert "known_hosts" in finding.message


def test_a_revoked_host_key_is_refused(repo, ssh, refusal):
    revoked = ssh.known_hosts() + b"@revoked " + ssh.known_hosts()

    finding = refusal(ssh.url(repo), secret={**ssh.secret, "known_hosts": revoked})

    assert "known_hosts" in finding.message


def test_a_missing_repository_over_ssh_says_so(repo, ssh, refusal):
    assert refusal(ssh.url(repo) + "-gone", secret=ssh.secret).code == "source/missing-repository"


@pytest.mark.parametrize(
    ("scheme", "secret", "cause"),
    [
        ("ssh", {}, "identity"),
        ("ssh", {"identity": b"-----BEGIN PRIVATE KEY-----"}, "known_hosts"),
        ("http", {"identity": b"-----BEGIN PRIVATE KEY-----"}, "holds an SSH key"),
        ("http", {"ca.crt": b"not PEM"}, "ca.crt"),
        ("http", {"bearerToken": b"a\r\nX-Other: b"}, "line break"),
        ("http", {**BASIC[0], **BEARER[0]}, "both"),
    ],
)
def test_an_unfit_secret_is_refused_before_connecting(repo, http, refusal, scheme, secret, cause):
    finding = refusal(http.url(repo).replace("http", scheme, 1), secret=secret)

    assert finding.code == "source/secret"
    assert cause in finding.message
    assert http.requests == []
