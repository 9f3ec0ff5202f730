"""Branches, tags and commits mean the same in a local repository and a remote one."""

import time

import pytest

from gitopsd.model.findings import Failure
from gitopsd.source.folder import open_folder
from gitopsd.source.git import open_revision


@pytest.fixture(params=["local", "remote"])
def url(request, repo, http):
    return repo.url if request.param == "local" else http.url(repo)


def test_a_branch_a_tag_and_a_commit_each_give_their_files(repo, url, tip):
    first = repo.commit({"a.yaml": "1"})
    repo.git("tag", "light")
    second = repo.commit({"a.yaml": "2"})
    repo.git("tag", "--annotate", "v2", "--message", "Release")
    repo.git("branch", "release/next")
    third = repo.commit({"a.yaml": "3"}, message="Third 🎉\n\nWhy.")

    refs = (first[:8], first, "light", "v2", "refs/tags/v2", "release/next", "", "main")
    found = [tip(url, ref) for ref in refs]

    assert [snapshot.commit.id for snapshot in found] == [first] * 3 + [second] * 3 + [third] * 2
    assert b"".join(snapshot.read("a.yaml") for snapshot in found) == b"11122233"
    assert (found[-1].commit.subject, found[-1].commit.author) == ("Third 🎉", "Sandbox")


def test_a_tag_cannot_take_the_place_of_a_branch(repo, url, tip):
    repo.commit()
    repo.git("tag", "main")
    newest = repo.commit()

    assert tip(url, "main").commit.id == newest


def test_a_force_push_is_followed(repo, url, tip, repositories):
    base = repo.commit({"a.yaml": "1"})
    repo.commit({"a.yaml": "2"})
    tip(url, "main")
    repo.git("reset", "--hard", base)
    rewritten = repo.commit({"a.yaml": "3"})
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--prune=now")

    assert tip(url, "main").commit.id == rewritten
    assert repositories.open(url, {}).at(base).read("a.yaml") == b"1"
    assert repositories.open(url, {}).at("0" * 39 + "1") is None
    assert repositories.open(url, {}).at("main") is None


@pytest.mark.parametrize("ref", ["mian", "main~1", "a b", "0123abc", "f" * 40, "*", "a\0"])
def test_a_missing_ref_is_named_with_those_that_exist(repo, url, refusal, ref):
    repo.commit()

    finding = refusal(url, ref)

    assert finding.code == "source/missing-ref"
    assert ref in finding.message
    assert "main" in finding.hint


def test_a_repository_without_commits_says_so(url, refusal):
    assert "no commits yet" in refusal(url).message


def test_a_missing_repository_says_so(url, refusal):
    assert refusal(url + "-gone").code == "source/missing-repository"


def test_a_folder_inside_a_repository_gets_the_url_and_path_to_use(repo, refusal):
    repo.commit({"clusters/prod/a.yaml": "1"})

    hint = refusal(f"{repo.url}/clusters/prod").hint

    assert hint == f'Use {repo.url} as the URL, and "clusters/prod" as the path.'


def test_a_bare_repository_is_read_in_place_and_uncommitted_edits_are_not(repo, tmp_path, tip):
    repo.commit({"a.yaml": "committed"})
    repo.write({"a.yaml": "edited"})
    repo.git("clone", "--bare", ".", str(tmp_path / "bare repo.git"))

    assert tip(f"file://{tmp_path}/bare%20repo.git").read("a.yaml") == b"committed"
    assert tip(repo.url).read("a.yaml") == b"committed"


def test_an_answer_is_shared_with_whoever_asked_before_it_began(repo, url, repositories):
    first, asked = repo.commit(), time.monotonic()
    repositories.open(url, {}).tip("main", asked)
    second = repo.commit()

    assert repositories.open(url, {}).tip("main", asked).commit.id == first
    assert repositories.open(url, {}).tip("main", time.monotonic()).commit.id == second


def test_a_revision_lists_the_same_entries_as_the_folder_on_disk(repo):
    repo.write({"prod/a.yaml": "1"})
    repo.commit()
    repo.commit({"README.md": "later"})

    revision, folder = open_revision(repo.path / "prod", "HEAD~1")
    on_disk, same_folder = open_folder(repo.path / "prod")

    assert folder == same_folder == "prod"
    assert revision.entries("prod") == on_disk.entries("prod")
    assert revision.size("prod/a.yaml") == 1
    assert list(revision.entries("")) == ["prod"]
    assert revision.entries("..") is on_disk.entries("..") is None


def test_a_base_that_a_ci_clone_lacks_says_how_to_get_it(repo, tmp_path):
    repo.commit()
    repo.commit()
    repo.git("clone", "--depth=1", f"file://{repo.path}", str(tmp_path / "ci"))

    with pytest.raises(Failure) as raised:
        open_revision(tmp_path / "ci", "HEAD~1")

    assert "fetch-depth: 0" in raised.value.findings[0].hint


def test_a_missing_folder_on_disk_suggests_the_nearest(repo):
    repo.write({"clusters/prod/a.yaml": "1"})

    with pytest.raises(Failure) as raised:
        open_folder(repo.path / "cluster/prod")

    assert raised.value.findings[0].hint == f'Did you mean "{repo.path}/clusters/prod"?'


@pytest.mark.parametrize("extension", ["objectformat = sha256", "refstorage = reftable"])
def test_a_repository_of_a_newer_format_is_named_as_such(repo, extension):
    repo.commit()
    with (repo.path / ".git/config").open("a") as config:
        config.write(f"[core]\nrepositoryformatversion = 1\n[extensions]\n{extension}\n")

    with pytest.raises(Failure) as raised:
        open_revision(repo.path, "main")

    assert raised.value.findings[0].code == "source/format"
