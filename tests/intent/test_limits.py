"""Input past a limit is refused by name, in little memory."""

import gc
import subprocess
import sys
import weakref

import pytest

from gitopsd.parsing import limits
from tests.support import config_map, manifest

HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
LAUGHS = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
CAPPED = """
import resource, sys
from pathlib import Path
from gitopsd.intent.loader import Loader
from gitopsd.source.folder import open_folder

resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))
for folder in sys.argv[1:]:
    [finding] = Loader().load(*open_folder(Path(folder))).findings
    print(finding.code, finding.message)
"""


def objects(count):
    return "---\n".join(HEAD.replace("name: a", f"name: a{number}") for number in range(count))


def test_hostile_files_are_refused_under_a_memory_cap(repo):
    hostile = [
        ("a.yaml", "#" * (limits.FILE_BYTES + 1), "16 MiB"),
        ("a.yaml", HEAD + "a: " + "[" * 1_000_000, "100 levels"),
        ("a.json", '{"a":' * 500_000, "100 levels"),
        ("a.yaml", HEAD + "a0: &a0 x\n" + LAUGHS, "aliases"),
        ("a.yaml", HEAD + f"a: &a {'x' * 1_000_000}\nb: [{'*a,' * 10_000}]", "aliases"),
        ("a.yaml", HEAD + f"a: &a {'[' * 60}{']' * 60}\nb: {'[' * 60}*a{']' * 60}", "100 levels"),
        ("a.yaml", HEAD + "a: [" + "1," * 8_000_000, "1,000,000 values"),
        ("a.json", "[" + "[]," * 5_000_000, "1,000,000 values"),
        ("a.yaml", HEAD + f"a: [{'1.10,' * 100_000}]", "30,000 values"),
        ("a.yaml", "---\n" * 4_000_000, "11,000 objects"),
    ]
    repo.write({f"{number}/{name}": text for number, (name, text, _) in enumerate(hostile)})
    folders = [repo.path / str(number) for number in range(len(hostile))]

    done = subprocess.run([sys.executable, "-c", CAPPED, *folders], capture_output=True, text=True)

    assert done.stderr == ""
    for said, (_, _, limit) in zip(done.stdout.splitlines(), hostile, strict=True):
        assert said.startswith("intent/limit")
        assert limit in said


def test_the_limit_on_objects_counts_all_files(load):
    full = load({"a.yaml": objects(limits.OBJECTS)})
    over = load({"b.yaml": config_map("one-more")})

    assert (len(full.documents), full.findings) == (limits.OBJECTS, [])
    assert (over.documents, [finding.code for finding in over.findings]) == ((), ["intent/limit"])


def test_the_limit_on_respelled_values_counts_all_files(load):
    text = HEAD + f"a: [{'1.10,' * (limits.RESPELLED // 2 + 1)}]"

    [finding] = load({"a.yaml": text, "b.yaml": text.replace("name: a", "name: b")}).findings

    assert (finding.code, finding.file) == ("intent/limit", "b.yaml")


def test_the_limit_on_size_counts_all_files(load):
    [finding] = load({f"{n}.yaml": "#" * 15 * limits.MIB for n in range(5)}).findings

    assert "64 MiB" in finding.message


@pytest.mark.parametrize(("depth", "codes"), [(16, []), (17, ["intent/limit"])])
def test_includes_nest_sixteen_deep(load, depth, codes):
    files = {
        f"l{n}/c.yaml": manifest(
            "gitopsd.io/v1alpha1", "Cluster", "c", spec={"include": [f"../l{n + 1}"][: depth - n]}
        )
        for n in range(depth + 1)
    }

    assert [finding.code for finding in load(files, "l0").findings] == codes


def test_old_versions_of_a_file_leave_the_cache(load):
    class Body(dict):
        pass

    # A dict takes no weak reference, so a marker inside it stands in.
    marker = load({"a.yaml": config_map("a")}).documents[0].body["marker"] = Body()
    first = weakref.ref(marker)
    del marker
    for version in range(5):
        load({"a.yaml": config_map("a", version=str(version))})
    gc.collect()

    assert first() is None
