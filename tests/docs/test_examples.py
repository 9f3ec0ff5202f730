"""Each page is followed from top to bottom, on a real API server.

A `sh` command must exit 0, or as its comment says (`# exit 1`). A `yaml` example must be valid.
A `text output` block is part of what the command before it printed, with `…` for what is left out.
"""

import os
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from gitopsd.providers.schema import gpu_crds
from gitopsd.sandbox.control_plane import Sandbox
from gitopsd.sandbox.repository import GIT_SETTINGS
from tests.docs.pages import PAGES, ROOT, blocks, name_of
from tests.docs.reader import Reader
from tests.docs.scenes import SCENES, Stage, furnish, synced
from tests.support.cluster import Kubectl

WITH_EXAMPLES = [page for page in PAGES if blocks(page)]


@pytest.fixture(scope="module")
def sandbox():
    """Its own, since the pages use fixed names and cluster-wide objects."""
    with Sandbox() as running:
        running.kube.install_crds(gpu_crds())
        kubectl = Kubectl(running, namespace="")
        kubectl("apply", "-f", ROOT / "config/crds.yaml", "-f", ROOT / "config/namespace.yaml")
        furnish(running.kube)
        yield running


@pytest.fixture
def stage(cli, sandbox, tmp_path, monkeypatch, program, on_path):
    on_path("helm")
    programs = [Path(sys.executable).parent, Path(sandbox.binaries.kubectl).parent]
    settings = {
        **GIT_SETTINGS,
        "PATH": os.pathsep.join([*map(str, programs), os.environ["PATH"]]),
        "KUBECONFIG": str(sandbox.kubeconfig),
        "KUBECACHEDIR": str(sandbox.folder / "kubectl"),
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    with ExitStack() as cleanup:
        reader = Reader(cli, sandbox.kube, tmp_path)
        yield Stage(sandbox, reader, tmp_path, monkeypatch, cleanup, program)


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=name_of)
def test_the_examples_work(page, stage):
    examples = blocks(page)
    types = any(block.commands for block in examples)
    scenes = {"": [synced] if types else [], **SCENES.get(name_of(page), {})}
    stage.start_afresh()

    for block in examples:
        for scene in (*scenes.pop("", ()), *scenes.pop(block.heading, ())):
            scene(stage)
        stage.reader.follow(block, examples)

    stage.reader.check_saved_files()
    assert scenes == {}, "these scenes come before no example"
