"""The cache of a remote repository, and hosts that fail."""

import gc
import os
import resource
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pygit2
import pytest

from gitopsd.model.findings import Failure
from gitopsd.source import cache as caches
from gitopsd.source.git import Repositories
from tests.support.git_servers import SilentServer


def newest(cache):
    return (
        max(cache.iterdir(), key=lambda path: path.stat().st_mtime_ns)
        .joinpath(caches.CURRENT)
        .resolve()
    )


def overwrite(file, change):
    content = change(file.read_bytes())
    file.unlink()
    file.write_bytes(content)


def test_nothing_is_downloaded_while_the_tip_stays(repo, http, tip):
    repo.commit()
    first = tip(http.url(repo))
    http.requests.clear()

    assert tip(http.url(repo)) is first
    assert (len(http.requests), http.downloads) == (1, 0)


@pytest.mark.parametrize("remote", [True, False])
def test_no_pack_stays_open_until_cycles_are_collected(repo, http, tip, repositories, remote):
    url = http.url(repo) if remote else repo.url

    def open_files_after(commits):
        for number in commits:
            commit = repo.commit({"a.yaml": str(number)})
            subprocess.run(["git", "-C", repo.path, "repack", "-qd"], check=True)
            assert tip(url).read("a.yaml") == repositories.open(url, {}).at(commit).read("a.yaml")
        return sum(file.resolve().suffix == ".pack" for file in Path("/dev/fd").iterdir())

    gc.disable()
    try:
        first = open_files_after([0])
        assert open_files_after(range(1, 6)) <= first + 1
    finally:
        gc.enable()


def test_a_hundred_syncs_share_one_fetch(repo, http, repositories):
    commit, asked = repo.commit(), time.monotonic()

    def sync(_):
        return repositories.open(http.url(repo), {}).tip("main", asked).commit.id

    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(sync, range(100))) == {commit}
    assert [method for method, _, _ in http.requests] == ["GET", "POST"]


def test_a_host_that_is_down_leaves_the_cached_commits_readable(repo, http, tip, repositories):
    commit = repo.commit({"a.yaml": "1"})
    tip(http.url(repo))
    http.stop()

    with pytest.raises(Failure, match=r"cannot reach http://127\.0\.0\.1") as raised:
        tip(http.url(repo))

    assert raised.value.transient
    assert repositories.open(http.url(repo), {}).at(commit).read("a.yaml") == b"1"


def test_a_cut_download_costs_no_cached_commit(repo, http, tip, refusal, repositories):
    first = repo.commit({"a.yaml": "1"})
    tip(http.url(repo))
    second = repo.commit({"b.yaml": os.urandom(100_000)})

    http.cut = True
    assert refusal(http.url(repo)).code == "source/unreachable"
    assert repositories.open(http.url(repo), {}).at(first).read("a.yaml") == b"1"
    http.cut = False
    assert tip(http.url(repo)).commit.id == second


def test_a_silent_host_delays_no_other_repository(repo, http, tip, refusal):
    commit = repo.commit()
    with ThreadPoolExecutor() as pool:
        with SilentServer() as silent:
            stuck = pool.submit(refusal, f"http://127.0.0.1:{silent.port}/repo")
            silent.wait_for_client()

            assert tip(http.url(repo)).commit.id == commit
            assert not stuck.done()
        assert stuck.result().code == "source/unreachable"


@pytest.mark.parametrize("scheme", ["http", "https", "ssh"])
def test_a_silent_host_is_given_up_on(tmp_path, scheme):
    key = {"identity": b"PRIVATE KEY-----", "known_hosts": b"other ssh-ed25519 " + b"A" * 68}
    with SilentServer() as silent, pytest.raises(Failure, match="cannot reach") as raised:
        url = f"{scheme}://127.0.0.1:{silent.port}/repo"
        Repositories(tmp_path, timeout=0.2).open(url, key if scheme == "ssh" else {}).tip("", 0)

    assert raised.value.transient


DAMAGE = {
    "deleted": shutil.rmtree,
    "objects deleted": lambda path: shutil.rmtree(path / "objects"),
    "all garbage": lambda path: [
        overwrite(file, lambda _: b"\xff[garbage") for file in path.rglob("*") if file.is_file()
    ],
    "pack cut short": lambda path: overwrite(next(path.rglob("*.pack")), lambda old: old[:-500]),
    "one file's bytes": lambda path: overwrite(
        next(path.rglob("*.pack")), lambda old: old[:2000] + bytes(50) + old[2050:]
    ),
    "locks left behind": lambda path: [
        file.with_name(f"{file.name}.lock").touch()
        for file in (path / "config", *path.glob("refs/tips/*"))
    ],
}


@pytest.mark.parametrize("pushed", [False, True])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_heals_itself(repo, http, tip, cache, damage, pushed):
    content = os.urandom(5000)
    commit = repo.commit({"a.yaml": content})
    tip(http.url(repo))
    DAMAGE[damage](newest(cache))
    if pushed:
        commit = repo.commit({"b.yaml": "2"})

    snapshot = tip(http.url(repo))

    assert (snapshot.commit.id, snapshot.read("a.yaml")) == (commit, content)


def test_a_full_cache_says_so_and_recovers_with_space(repo, http, tmp_path):
    commit = repo.commit({"a.yaml": os.urandom(3_000_000)})
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    cramped = Repositories(tmp_path / "cache").open(http.url(repo), {})
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, usual[1]))
    try:
        with pytest.raises(Failure, match="cannot write the Git cache") as raised:
            cramped.tip("", 0)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)

    assert raised.value.transient
    assert Repositories(tmp_path / "cache").open(http.url(repo), {}).tip("", 0).commit.id == commit


def test_several_processes_share_a_cache(repo, http, tmp_path):
    commit = repo.commit({"a.yaml": "1"})
    replicas = [Repositories(tmp_path / "cache").open(http.url(repo), {}) for _ in range(3)]

    with ThreadPoolExecutor() as pool:
        found = set(pool.map(lambda replica: replica.tip("", 0).commit.id, replicas))

    assert (found, http.downloads) == ({commit}, 1)


def test_packs_are_joined_and_no_commit_is_lost(repo, http, tip, cache, monkeypatch):
    snapshots = []
    for number in range(4):
        repo.commit({"a.yaml": str(number)})
        snapshots.append(tip(http.url(repo)))
        snapshots[-1].entries("")
    monkeypatch.setattr(caches, "MAX_PACKS", 3)

    caches.compact(pygit2.Repository(newest(cache)))

    assert len(list(newest(cache).rglob("*.pack"))) == 1
    assert [snapshot.read("a.yaml") for snapshot in snapshots] == [b"0", b"1", b"2", b"3"]


def test_joining_packs_leaves_the_bulk_of_the_history_alone(repo, http, tip, cache, monkeypatch):
    content = os.urandom(100_000)
    repo.commit({"large": content})
    tip(http.url(repo))
    [bulk] = newest(cache).rglob("*.pack")
    for number in range(3):
        repo.commit({"a.yaml": str(number)})
        snapshot = tip(http.url(repo))
    monkeypatch.setattr(caches, "MAX_PACKS", 3)

    caches.compact(pygit2.Repository(newest(cache)))

    packs = list(newest(cache).rglob("*.pack"))
    assert (len(packs), bulk in packs) == (2, True)
    assert (snapshot.read("large"), snapshot.read("a.yaml")) == (content, b"2")


def test_the_cache_of_an_old_token_expires(repo, http, tip, cache):
    repo.commit()
    tip(http.url(repo), secret={"password": b"old"})
    old = newest(cache).parent
    os.utime(old, (0, 0))

    tip(http.url(repo), secret={"password": b"new"})

    assert not old.exists()
