import pytest

from gitopsd.model.findings import Failure
from gitopsd.source.urls import check_url, redact, same_path

FORMS = [
    "https://git.example.com/Team/gpu",
    "https://team@git.example.com/team/gpu.git/",
    "ssh://git@git.example.com:2222/team/gpu.git",
    "git@git.example.com:team/gpu.git",
]


@pytest.mark.parametrize("url", FORMS)
def test_every_form_of_a_url_is_kept_and_names_the_same_path(url):
    assert check_url(f" {url}\n") == url
    assert same_path(url, FORMS[0])
    assert not same_path(url, "https://git.example.com/team/gpu-old")
    assert same_path(url, "ssh://git@ssh.example.com:443/team/gpu")
    assert not same_path(url, "")


def test_a_local_path_becomes_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    assert check_url("./config/") == check_url(f"file://{tmp_path}/config") == f"{tmp_path}/config"


@pytest.mark.parametrize(
    "url",
    [
        "https://bot:hunter2@example.com/repo",
        "https://bot:hun/ter2@example.com/repo",
        "https://bot:hun?ter2@example.com/repo",
        "https://bot:p@hunter2@example.com/repo",
        "https://ghp_hunter2@example.com/repo",
        "https://example.com/repo?token=hunter2",
        "ssh://git:hunter2@example.com/repo",
        "git:hunter2@example.com:repo",
        "ftp://bot:hunter2@example.com/repo",
    ],
)
def test_a_credential_in_a_url_is_refused_and_not_repeated(url):
    with pytest.raises(Failure) as raised:
        check_url(url)

    assert "example.com" in redact(url)
    assert "hun" not in str(raised.value) + redact(url)
    assert "ter2" not in str(raised.value) + redact(url)


@pytest.mark.parametrize(
    "url",
    [
        "",
        "oci://example.com/a",
        "ext::sh",
        "https://",
        "https:/example.com/a",
        "ssh://git@host:a/b",
    ],
)
def test_what_is_no_url_is_refused_with_the_forms_that_are(url):
    with pytest.raises(Failure) as raised:
        check_url(url)

    assert "git@host:path" in raised.value.findings[0].hint
