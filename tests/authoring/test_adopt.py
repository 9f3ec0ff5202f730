"""A hand edit becomes an edit of the right file and layer."""

import os
from pathlib import Path

import pytest

from gitopsd.authoring.adopt import adopt
from gitopsd.intent.loader import Loader
from gitopsd.model.fields.paths import dig, format_path, parse_path, with_value
from gitopsd.model.objects import ObjectRef
from gitopsd.model.plan import Drift, DriftField
from gitopsd.planning.fields.diff import differences
from gitopsd.providers import pipeline
from gitopsd.sandbox.binaries import find_binaries
from gitopsd.source.folder import open_folder

CLUSTER = "apiVersion: gitopsd.io/v1alpha1\nkind: Cluster\nmetadata: {name: prod}\n"
OVER_BASE = {"prod/cluster.yaml": CLUSTER + "spec: {include: [../base]}\n"}
SETTINGS = """\
# Tuned for the A100s.
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: web}
data:
    mode: 'safe'   # or fast
    level: "1"
"""
WORKLOAD = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: web}
spec:
  template:
    spec:
      containers:
      - name: api
        image: api:1  # pinned
        env:
        - {name: A, value: a}
        - {name: B, value: b}  # stays
        - {name: C, value: c}
"""
NVIDIA = """\
apiVersion: gitopsd.io/v1alpha1
kind: NvidiaGPU
metadata: {name: cluster-policy, namespace: gpu-operator}
spec:
  operatorVersion: v26.7.0
  policy:
    driver: {version: "580.82.07"}  # tested
"""
AMD = """\
apiVersion: gitopsd.io/v1alpha1
kind: AmdGPU
metadata: {name: mi300, namespace: kube-amd-gpu}
spec:
  operatorVersion: v1.3.0
  config: {driver: {enable: true, version: "6.4.1"}}
  pools:
  - {name: main, selector: {pool: main}}
  - {name: canary, selector: {pool: canary}}
"""


class Checkout:
    def __init__(self, repo):
        self.repo = repo
        self._loader = Loader()

    def expand(self):
        return pipeline.expand(self._loader.load(*open_folder(self.repo.path / "prod")))

    def wanted(self, name):
        [desired] = (d for d in self.expand().objects if d.id.name == name)
        return desired.body

    def drift(self, name, edits):
        """As the planner reports these hand edits."""
        want = live = self.wanted(name)
        for path, value in edits.items():
            live = with_value(live, parse_path(path), value)
        fields = [
            DriftField(path=format_path(found.path), want=found.before, live=found.after)
            for found in differences(want, live)
        ]
        return Drift(object=ObjectRef.of(want), fields=fields)

    def deletion(self, name):
        return Drift(object=ObjectRef.of(self.wanted(name)), deleted=True)

    def adopt(self, *drifts):
        expanded = self.expand()
        render = lambda: self.expand().objects  # noqa: E731
        return adopt(self.repo.path, expanded.intent, expanded.objects, drifts, render)

    def text(self, file):
        return (self.repo.path / file).read_bytes().decode()

    def changed(self):
        return self.repo.git("status", "--porcelain").split()[1::2]


@pytest.fixture
def checkout(repo):
    def make(files):
        repo.commit(files)
        return Checkout(repo)

    return make


def test_changed_added_and_removed_fields_leave_the_rest_of_the_file_alone(checkout):
    windows = "\ufeff" + SETTINGS.replace("\n", "\r\n")
    work = checkout({"prod/settings.yaml": windows})
    edits = {"data.mode": "fast", "data.level": None, "data.debug": "on"}

    adopted = work.adopt(work.drift("settings", edits))

    assert work.text("prod/settings.yaml") == windows.replace("'safe'", "'fast'").replace(
        'level: "1"', 'debug: "on"'
    )
    assert ([edit.file for edit in adopted.edits], adopted.skipped) == (["prod/settings.yaml"], [])


def test_items_of_a_list_are_edited_one_by_one_and_only_once(checkout):
    work = checkout({"prod/api.yaml": WORKLOAD})
    env = [{"name": "B", "value": "b"}, {"name": "D", "value": "d"}]
    container = "spec.template.spec.containers[0]"
    drift = work.drift("api", {f"{container}.image": "api:2", f"{container}.env": env})

    work.adopt(drift)

    assert work.text("prod/api.yaml").endswith(
        "image: api:2  # pinned\n        env:\n"
        "        - {name: B, value: b}  # stays\n        - {name: D, value: d}\n"
    )
    again = work.adopt(drift)
    assert (again.edits, again.skipped) == ([], [])


def test_a_new_order_of_a_list_is_adopted(checkout):
    work = checkout({"prod/api.yaml": WORKLOAD})
    path = "spec.template.spec.containers[0].env"
    env = dig(work.wanted("api"), *parse_path(path))[::-1]

    work.adopt(work.drift("api", {path: env}))

    assert dig(work.wanted("api"), *parse_path(path)) == env


def test_an_object_of_a_base_gets_a_patch_in_the_clusters_own_layer(checkout):
    work = checkout({**OVER_BASE, "base/settings.yaml": SETTINGS})

    work.adopt(work.drift("settings", {"data.mode": "fast", "data.level": None}))

    assert work.changed() == ["prod/settings.yaml"]
    assert work.text("prod/settings.yaml") == (
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\n  namespace: web\n"
        "data:\n  level: null\n  mode: fast\n"
    )


def test_a_field_of_an_expansion_is_set_in_its_definition(checkout):
    work = checkout({"prod/nvidia.yaml": NVIDIA})
    edits = {"spec.driver.version": "580.95.05", "spec.mig.strategy": "mixed"}

    work.adopt(work.drift("cluster-policy", edits))

    assert work.text("prod/nvidia.yaml") == (
        NVIDIA.replace("580.82.07", "580.95.05") + "    mig:\n      strategy: mixed\n"
    )


def test_a_removed_default_becomes_a_null(checkout):
    work = checkout({**OVER_BASE, "base/nvidia.yaml": NVIDIA})

    work.adopt(work.drift("cluster-policy", {"spec.mig.strategy": None}))

    assert work.text("prod/nvidia.yaml").endswith("  policy:\n    mig:\n      strategy: null\n")
    assert dig(work.wanted("cluster-policy"), "spec", "mig", "strategy") is None


def test_one_pools_drift_is_adopted_for_that_pool_alone(checkout):
    work = checkout({**OVER_BASE, "base/amd.yaml": AMD})

    work.adopt(work.drift("canary", {"spec.driver.version": "6.4.2"}))

    assert work.changed() == ["prod/amd.yaml"]
    assert work.wanted("canary")["spec"]["driver"]["version"] == "6.4.2"
    assert work.wanted("main")["spec"]["driver"]["version"] == "6.4.1"


@pytest.mark.parametrize("delivery", ["packages", "platform"])
def test_a_cozystack_packages_drift_becomes_an_override(checkout, delivery):
    platform = (
        "apiVersion: gitopsd.io/v1alpha1\nkind: CozystackPlatform\nmetadata: {name: platform}\n"
        f"spec:\n  release: v1.6\n  variant: isp-full\n  delivery: {delivery}\n"
    )
    work = checkout({"prod/platform.yaml": platform})
    path = "spec.components.linstor.values.replicas"

    adopted = work.adopt(work.drift("cozystack.linstor", {path: 5}))

    assert adopted.skipped == []
    assert work.text("prod/platform.yaml").startswith(platform + "  overrides:\n")
    assert dig(work.wanted("cozystack.linstor"), *parse_path(path)) == 5


def test_an_edit_that_would_change_other_objects_is_left_to_a_person(checkout):
    pools = "  driverPools:\n  - {name: rhel9, nodeSelector: {pool: a}}\n"
    work = checkout({"prod/nvidia.yaml": NVIDIA + pools})

    [skipped] = work.adopt(work.drift("cluster-policy", {"spec.driver.version": "1.2.3"})).skipped

    assert (skipped.code, skipped.line) == ("adopt/shared", 7)
    assert "NVIDIADriver/rhel9" in skipped.message
    assert work.changed() == []


def test_what_no_field_can_say_is_skipped_and_the_rest_adopted(checkout):
    work = checkout({"prod/nvidia.yaml": NVIDIA})
    edits = {"metadata.labels.team": "ml", "spec.driver.version": "580.95.05"}

    [skipped] = work.adopt(work.drift("cluster-policy", edits)).skipped

    assert (skipped.code, skipped.path) == ("adopt/no-place", "metadata.labels.team")
    assert work.text("prod/nvidia.yaml") == NVIDIA.replace("580.82.07", "580.95.05")


def test_a_secret_is_neither_written_nor_removed(checkout):
    work = checkout(
        {
            "prod/secret.yaml": SETTINGS.replace("ConfigMap", "Secret").replace(
                "data:\n", "stringData:\n"
            )
        }
    )

    adopted = work.adopt(
        work.drift("settings", {"data.mode": "aHVudGVyMg=="}), work.deletion("settings")
    )

    assert [finding.code for finding in adopted.skipped] == ["adopt/secret", "adopt/deleted"]
    assert "aHVudGVyMg" not in str(adopted)
    assert work.changed() == []


def test_a_deleted_object_leaves_its_file_unless_a_base_defines_it(checkout):
    other = SETTINGS.replace("name: settings", "name: other")
    work = checkout(
        {**OVER_BASE, "base/api.yaml": WORKLOAD, "prod/maps.yaml": f"{SETTINGS}---\n{other}"}
    )

    [skipped] = work.adopt(work.deletion("other"), work.deletion("api")).skipped

    assert (skipped.code, skipped.file) == ("adopt/deleted", "base/api.yaml")
    assert work.text("prod/maps.yaml") == SETTINGS + "# Tuned for the A100s.\n"


def test_an_interrupt_puts_the_file_back(checkout):
    work = checkout({"prod/settings.yaml": SETTINGS})
    expanded, drift = work.expand(), work.drift("settings", {"data.mode": "fast"})

    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        adopt(work.repo.path, expanded.intent, expanded.objects, [drift], interrupted)

    assert work.changed() == []


def test_under_kustomize_an_own_resource_is_edited_and_a_bases_is_not(checkout, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(find_binaries().kubectl).parent), prepend=os.pathsep)
    work = checkout(
        {
            "base/kustomization.yaml": "resources: [api.yaml]\n",
            "base/api.yaml": WORKLOAD,
            "prod/kustomization.yaml": "namePrefix: p-\nresources: [../base, settings.yaml]\n",
            "prod/settings.yaml": SETTINGS,
        }
    )

    [skipped] = work.adopt(
        work.drift("p-settings", {"data.mode": "fast"}), work.drift("p-api", {"spec.replicas": 2})
    ).skipped

    assert work.text("prod/settings.yaml") == SETTINGS.replace("'safe'", "'fast'")
    assert work.changed() == ["prod/settings.yaml"]
    assert "kustomization.yaml" in skipped.hint


@pytest.mark.parametrize(("file", "codes"), [("base", ["adopt/whole-list"]), ("prod", [])])
def test_a_list_that_stops_following_its_base_is_pointed_out(checkout, file, codes):
    work = checkout({**OVER_BASE, "base/settings.yaml": SETTINGS, f"{file}/api.yaml": WORKLOAD})

    adopted = work.adopt(work.drift("api", {"spec.template.spec.containers[0].env[0].value": "x"}))

    assert ([finding.code for finding in adopted.cautions], adopted.skipped) == (codes, [])
