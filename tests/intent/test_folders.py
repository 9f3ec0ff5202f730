"""Which files are intent. A folder on disk and its commit agree."""

import os

import pytest

from gitopsd.intent.loader import Loader
from gitopsd.source.folder import open_folder
from gitopsd.source.git import open_revision
from tests.support import config_map, manifest


def names(intent):
    return [document.id.name for document in intent.documents]


def problems(intent):
    return [(finding.code, finding.file) for finding in intent.findings]


def test_manifests_of_any_letter_case_are_read_and_dotted_names_are_not(repo, load_either):
    files = ["a.yaml", "b.YML", "sub/c.Json", ".d.yaml", ".github/e.yaml", "f.yaml.bak", "g.md"]
    repo.write({file: config_map(file.rpartition("/")[2][0]) for file in files})

    intent = load_either()

    assert (names(intent), intent.findings) == (["a", "b", "c"], [])


@pytest.mark.parametrize("folder", ["prod", "./prod/", "/prod"])
def test_a_folder_may_be_spelt_in_the_usual_ways(repo, load_either, folder):
    repo.write({"prod/a.yaml": config_map("a"), "b.yaml": config_map("b")})

    assert names(load_either(folder)) == ["a"]


def test_a_renamed_folder_is_an_error_that_suggests_the_new_name(repo, load_either):
    repo.write({"clusters/prod-1/a.yaml": config_map("a")})

    [finding] = load_either("clusters/prod").findings

    assert finding.code == "intent/missing-folder"
    assert finding.hint == 'Did you mean "clusters/prod-1"?'


def test_the_errors_of_all_files_come_at_once(load):
    intent = load({"a.yaml": "a: [", "b.yaml": config_map("b"), "c.yaml": config_map("b")})

    assert problems(intent) == [("intent/syntax", "a.yaml"), ("intent/duplicate-object", "c.yaml")]
    assert "b.yaml:1 and c.yaml:1" in intent.findings[1].message


def test_symlinks_inside_the_repository_are_followed(repo, load_either):
    repo.write({"shared/a.yaml": config_map("a"), "one.txt": config_map("b"), "prod/.keep": ""})
    (repo.path / "prod/all").symlink_to("../shared")
    (repo.path / "prod/b.yaml").symlink_to("all/../one.txt")
    (repo.path / "prod/README.md").symlink_to("gone.md")

    intent = load_either("prod")

    assert (names(intent), intent.findings) == (["a", "b"], [])


@pytest.mark.parametrize(
    ("name", "target", "code"),
    [
        ("a.yaml", "../../outside/a.yaml", "intent/outside-repository"),
        ("a.yaml", "{outside}/a.yaml", "intent/outside-repository"),
        ("more", "../../outside", "intent/outside-repository"),
        ("a.yaml", "../.git/config", "intent/symlink"),
        ("a.yaml", "a.yaml", "intent/symlink"),
        ("more", "../renamed", "intent/symlink"),
        ("more", "..", "intent/symlink"),
    ],
)
def test_a_symlink_that_leads_out_or_nowhere_is_an_error(repo, load_either, name, target, code):
    repo.write({"../outside/a.yaml": config_map("outside"), "prod/.keep": ""})
    (repo.path / "prod" / name).symlink_to(target.format(outside=repo.path.parent / "outside"))

    intent = load_either("prod")

    assert (names(intent), [finding.code for finding in intent.findings]) == ([], [code])


@pytest.mark.parametrize("folder", ["", "vendor", "vendor/prod"])
def test_a_submodule_is_named_and_never_taken_for_an_empty_folder(repo, load_either, folder):
    commit = repo.commit({".gitmodules": '[submodule "v"]\n\tpath = vendor\n\turl = ../v\n'})
    (repo.path / "vendor").mkdir()
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{commit},vendor")

    assert [finding.code for finding in load_either(folder).findings] == ["intent/submodule"]


def test_a_file_name_that_is_not_utf8_can_be_reported(repo, load_either):
    repo.write({os.fsdecode(b"caf\xe9.yaml"): "a: ["})

    [finding] = load_either().findings

    assert "caf" in finding.model_dump_json()


def test_outside_git_an_include_may_go_up_and_a_symlink_may_not(repo, tmp_path):
    cluster = manifest("gitopsd.io/v1alpha1", "Cluster", "prod", spec={"include": ["../base"]})
    repo.write({"../plain/base/a.yaml": config_map("a"), "../plain/prod/cluster.yaml": cluster})
    (tmp_path / "plain/prod/b.yaml").symlink_to("../base/a.yaml")
    os.mkfifo(tmp_path / "plain/prod/pipe.yaml")

    intent = Loader().load(*open_folder(tmp_path / "plain/prod"))

    assert str(intent.documents[0].origin.locate(())) == "../base/a.yaml:1"
    assert problems(intent) == [("intent/outside-repository", "b.yaml")]


def test_a_commit_reads_and_parses_only_the_file_that_it_changed(repo, monkeypatch):
    loader, read = Loader(), []
    repo.commit({f"apps/{name}.yaml": config_map(name) for name in "abc"})
    before = loader.load(*open_revision(repo.path, "HEAD")).documents
    repo.commit({"apps/b.yaml": config_map("b", mode="fast")})
    snapshot, folder = open_revision(repo.path, "HEAD")
    from_git = snapshot.read
    monkeypatch.setattr(snapshot, "read", lambda path: read.append(path) or from_git(path))

    after = loader.load(snapshot, folder).documents

    assert read == ["apps/b.yaml"]
    assert [old is new for old, new in zip(before, after, strict=True)] == [True, False, True]
