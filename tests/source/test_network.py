"""Company networks: a CA under a root that nobody hands out, and a proxy."""

import time

import pytest

from gitopsd.model.findings import Failure
from gitopsd.source.git import Repositories
from gitopsd.source.proxies import bypasses_proxy
from tests.support.git_servers import Authority, GitHttpServer


@pytest.fixture(scope="module")
def issuing(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ca")
    return Authority(folder / "issuing", root=Authority(folder / "root"))


@pytest.fixture
def fetch(repo, issuing, tmp_path):
    """With a fork server of its own, which takes the environment as it then is."""
    repo.commit({"a.yaml": b"1"})
    with GitHttpServer(tmp_path, authority=issuing) as server:
        repository = Repositories(tmp_path / "cache").open(
            server.url(repo), {"ca.crt": issuing.pem}
        )
        yield lambda: repository.tip("", time.monotonic()).read("a.yaml")


@pytest.fixture
def proxy(http, monkeypatch):
    for name in ("no_proxy", "NO_PROXY", "https_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HTTPS_PROXY", http.base)
    return http


def test_a_ca_that_is_no_root_is_trusted_and_no_proxy_takes_a_range(fetch, proxy, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "corp.example, 127.0.0.0/8")

    assert (fetch(), proxy.requests) == (b"1", [])


@pytest.mark.parametrize("user", ["", "someone:wrong@"])
def test_a_proxy_that_wants_credentials_is_not_taken_for_the_host(fetch, proxy, monkeypatch, user):
    monkeypatch.setenv("HTTPS_PROXY", proxy.base.replace("//", f"//{user}"))

    with pytest.raises(Failure) as raised:
        fetch()

    assert [found.code for found in raised.value.findings] == ["source/proxy"]


@pytest.mark.parametrize(
    ("listed", "host", "bypassed"),
    [
        ("corp.example", "git.corp.example", True),
        (".Corp.example", "corp.example", True),
        ("corp.example", "notcorp.example", False),
        ("10.0.0.0/8,fd00::/8", "[fd00::1]", True),
        ("10.0.0.0/8", "11.0.0.1", False),
        ("*", "git.example", True),
        ("", "git.example", False),
    ],
)
def test_no_proxy_is_read_as_curl_reads_it(monkeypatch, listed, host, bypassed):
    monkeypatch.setenv("no_proxy", listed)
    monkeypatch.delenv("NO_PROXY", raising=False)

    assert bypasses_proxy(f"https://{host}/config.git") is bypassed
