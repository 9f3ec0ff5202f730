"""AmdGPU, as typed in a file."""

from textwrap import dedent, indent

import pytest

from gitopsd.intent.loader import Loader
from gitopsd.providers import pipeline
from gitopsd.reconcile.offline import render, validate
from gitopsd.source.folder import open_folder

POOLS = """\
    operatorVersion: v1.3.0
    config:
      selector: {gpu: amd}
      driver:
        version: "6.4.1"
        upgradePolicy: {enable: true}
    pools:
    - {name: main, selector: {pool: main}}
    - name: canary
      selector: {pool: canary}
      config:
        driver:
          version: "6.4.2"
          upgradePolicy: null
    """


@pytest.fixture
def folder(tmp_path):
    """The spec starts on line 5."""

    def write(spec, metadata="{name: mi300}"):
        head = f"apiVersion: gitopsd.io/v1alpha1\nkind: AmdGPU\nmetadata: {metadata}\nspec:\n"
        (tmp_path / "amd.yaml").write_text(head + indent(dedent(spec), "  "))
        return tmp_path

    return write


def test_without_pools_the_config_is_the_spec_of_one_device_config(folder):
    [body] = render(folder("config: {driver: {enable: false}}")).objects

    assert body == {
        "apiVersion": "amd.com/v1alpha1",
        "kind": "DeviceConfig",
        "metadata": {"name": "mi300", "namespace": "kube-amd-gpu"},
        "spec": {"driver": {"enable": False}},
    }


def test_a_pool_is_a_merge_patch_under_its_own_name(folder):
    main, canary = render(folder(POOLS)).objects

    assert main["metadata"]["name"] == "main"
    assert main["metadata"]["labels"] == {"app.kubernetes.io/version": "v1.3.0"}
    assert main["spec"]["driver"] == {"version": "6.4.1", "upgradePolicy": {"enable": True}}
    assert canary["spec"] == {
        "selector": {"gpu": "amd", "pool": "canary"},
        "driver": {"version": "6.4.2"},
    }


def test_each_field_leads_to_the_line_that_set_it(folder):
    main, canary = pipeline.expand(Loader().load(*open_folder(folder(POOLS)))).objects

    assert main.locate(("spec", "driver", "version")).line == 9
    assert canary.locate(("spec", "driver", "version")).line == 17
    assert canary.locate(("spec", "selector", "gpu")).line == 7
    assert canary.locate(("spec", "selector", "pool")).line == 14
    assert canary.locate(("metadata", "name")).line == 13


def test_an_empty_value_is_absent_even_inside_a_list(folder):
    spec = "config: {driver: , testRunner: {tolerations: [{key: a, value: }]}}"

    [body] = render(folder(spec)).objects

    assert body["spec"] == {"testRunner": {"tolerations": [{"key": "a"}]}}


def test_an_unquoted_version_is_shown_as_typed_at_its_line(folder):
    [found] = validate(folder(POOLS.replace('"6.4.2"', "31.30")))

    assert (found.severity, found.line) == ("error", 17)
    assert found.code.startswith("schema/")
    assert '"31.30"' in found.message + found.hint


@pytest.mark.parametrize("name", ["main", "Canary_1"])
def test_a_pool_needs_a_name_of_its_own_that_an_object_can_have(folder, name):
    [found] = validate(folder(POOLS.replace("name: canary", f"name: {name}")))

    assert (found.code, found.line) == ("amd/pool-name", 13)
