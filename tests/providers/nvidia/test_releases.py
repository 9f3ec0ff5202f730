"""What differs between the operator's releases, as read in their sources."""

import pytest

from gitopsd.model.fields.paths import dig
from gitopsd.providers.nvidia.chart.mapping import default_spec
from tests.providers.nvidia.support import (
    DRIVER,
    GFD,
    MIG,
    PLUGIN,
    TOOLKIT,
    VALIDATOR,
    check,
    daemon_sets,
    desired,
    env,
    expand,
    impact,
    node,
    offline,
    pod_spec,
)
from tests.support import inputs

ON = {"enabled": True}


def env_of(daemon_set):
    entries = pod_spec(daemon_set)["containers"][0].get("env", ())
    return {entry["name"]: entry["value"] for entry in entries}


def test_a_patch_release_has_its_own_images():
    [definition] = inputs.documents("patch-release-images")

    spec = expand(definition).objects[0].body["spec"]

    assert [dig(spec, *path, "version") for path in (["toolkit"], ["driver", "manager"])] == [
        "v1.19.0",
        "v0.10.0",
    ]


def test_a_newer_patch_gets_its_series_with_a_warning():
    objects = desired({"driver": {"version": "595.91.07"}}, "v26.7.2")

    assert [(f.code, f.severity) for f in check(objects)] == [("nvidia/newer-patch", "warning")]
    assert objects[0].body["spec"]["toolkit"] == default_spec("v26.7.0")["toolkit"]


def test_the_operators_own_config_maps_are_no_missing_reference():
    [definition] = inputs.documents("default-mig-configmap")
    clients = {"migManager": {"gpuClientsConfig": {"name": "default-gpu-clients"}}}

    for objects in (expand(definition).objects, desired(clients)):
        assert "nvidia/missing-reference" not in [finding.code for finding in check(objects)]


@pytest.mark.parametrize(
    ("older", "newer", "policy", "name", "variable", "values"),
    [
        ("v24.9.2", "v25.3.0", {}, DRIVER, "KERNEL_MODULE_TYPE", (None, "auto")),
        (
            *("v24.9.2", "v25.3.0", {"driver": {"useOpenKernelModules": True}}, DRIVER),
            *("OPEN_KERNEL_MODULES_ENABLED", ("true", None)),
        ),
        (
            *("v25.3.2", "v25.3.3", {"devicePlugin": env(MIG_STRATEGY="none")}, PLUGIN),
            *("MIG_STRATEGY", ("single", "none")),
        ),
        ("v25.3.4", "v25.10.0", {"cdi": None}, TOOLKIT, "CDI_ENABLED", (None, "true")),
        (
            *("v25.3.4", "v25.10.0", {"cdi": ON}, PLUGIN, "DEVICE_LIST_STRATEGY"),
            ("envvar,cdi-annotations", "cdi-annotations,cdi-cri"),
        ),
        (
            *("v25.3.4", "v25.10.0", {}, TOOLKIT, "RUNTIME_DROP_IN_CONFIG_HOST_PATH"),
            (None, "/etc/containerd/conf.d/99-nvidia.toml"),
        ),
        ("v25.3.4", "v25.10.0", {"gdrcopy": ON}, PLUGIN, "GDRCOPY_ENABLED", (None, "true")),
        ("v25.10.1", "v26.3.0", {"gds": ON}, DRIVER, "GDS_ENABLED", (None, "true")),
        ("v25.10.1", "v26.3.0", {}, MIG, "CONFIG_FILE", ("/mig-parted-config/config.yaml", None)),
    ],
)
def test_a_variable_differs_between_releases(older, newer, policy, name, variable, values):
    made = (daemon_sets(desired(policy, version))[name] for version in (older, newer))

    assert tuple(env_of(each).get(variable) for each in made) == values


@pytest.mark.parametrize(("version", "has_class"), [("v25.3.4", False), ("v25.10.0", True)])
def test_under_cri_o_only_newer_operators_set_a_runtime_class(version, has_class):
    made = daemon_sets(desired({"cdi": ON}, version), offline(node(), runtime="cri-o"))

    assert ("runtimeClassName" in pod_spec(made[GFD])) == has_class


@pytest.mark.parametrize(("version", "rolls"), [("v25.10.1", True), ("v26.3.0", False)])
def test_older_validators_have_a_step_for_gds(version, rolls):
    change = impact(desired({}, version), desired({"gds": ON}, version))

    assert (VALIDATOR in change.daemon_sets.rolled) == rolls


@pytest.mark.parametrize(("version", "runs"), [("v25.10.1", True), ("v26.3.0", False)])
def test_before_sandbox_modes_the_cc_manager_needs_none(version, runs):
    made = daemon_sets(desired({"sandboxWorkloads": ON, "ccManager": ON}, version))

    assert ("nvidia-cc-manager" in made) == runs


@pytest.mark.parametrize(("version", "refused"), [("v24.9.2", True), ("v25.3.0", False)])
def test_before_module_types_gds_needs_the_open_modules(version, refused):
    codes = [finding.code for finding in check(desired({"gds": ON}, version))]

    assert ("nvidia/gds-needs-open-modules" in codes) == refused
