import pytest

from gitopsd.model.fields.paths import merge_patch
from tests.providers.nvidia.support import NEW, NVIDIA, OLD, definition, expand, pool
from tests.support import manifest, reference


def helm_policy(version, namespace="gpu-operator", spec=None):
    marks = {"meta.helm.sh/release-name": "gpus", "meta.helm.sh/release-namespace": namespace}
    patch = {"metadata": {"annotations": marks}, "spec": spec or {}}
    return merge_patch(reference.load(f"nvidia/default-policy-{version}.json"), patch)


def assert_same_specs(documents, kube):
    expansion = expand(documents[0])
    for body in (*(each.body for each in expansion.objects if each.id.group), *documents[1:]):
        name = body["metadata"]["name"]
        stored = kube.create(merge_patch(body, {"metadata": {"name": "probe"}}), dry_run=True)
        assert stored["spec"] == kube.get(body["kind"], name)["spec"]


def test_a_helm_install_becomes_a_pinned_definition_with_its_handover(live, kube):
    kube.create(helm_policy(NEW, spec={"gfd": {"version": "v1"}, "psa": None}))
    imported = NVIDIA.definitions_for(live())

    [document] = imported.documents
    assert document["metadata"]["annotations"] == {"gitopsd.io/adopt": "true"}
    policy = {"gfd": {"version": "v1"}, "psa": None, "driver": {"version": "595.91.07"}}
    assert document["spec"] == {"operatorVersion": NEW, "policy": policy}
    assert_same_specs(imported.documents, kube)
    assert "helm upgrade gpus " in imported.steps[-2]
    assert imported.steps[-2].endswith("--set clusterPolicy.deployCR=false")


def test_the_older_chart_cannot_let_go_of_its_policy(live, kube):
    kube.install_crds(reference.crds(f"nvidia-{OLD}"))
    kube.create(helm_policy(OLD))
    imported = NVIDIA.definitions_for(live())
    assert imported.documents[0]["spec"]["policy"] == {"driver": {"version": "580.126.20"}}
    assert "run no `helm upgrade`" in imported.steps[-2]


def test_what_a_definition_made_is_imported_as_that_definition(installation, live):
    spec = {"timeSlicing": {"replicas": 4}, "driverPools": [pool("a", {"version": "570"})]}
    installation.want({"driver": {"version": "580"}}, **spec)
    installation.report("ready", "Ready", "Reconciled")
    imported = NVIDIA.definitions_for(live())

    wanted = definition({"driver": {"version": "580"}}, namespace=installation.namespace, **spec)
    assert (imported.documents, imported.steps) == ([wanted], [])


@pytest.mark.parametrize(
    "more", [{}, {"upgradePolicy": {"maxUnavailable": 3}}, {"certConfig": {"name": ""}}]
)
def test_a_hand_written_nvidiadriver_keeps_its_spec(more, live, kube):
    kube.create(helm_policy(NEW, spec={"driver": {"useNvidiaDriverCRD": True}}))
    spec = {"repository": "example.com", "image": "driver", "version": "570", **more}
    kube.create(manifest("nvidia.com/v1alpha1", "NVIDIADriver", "mine", spec=spec))
    documents = NVIDIA.definitions_for(live()).documents

    assert len(expand(documents[0]).objects) + len(documents[1:]) == 2
    assert_same_specs(documents, kube)


def test_cozystacks_policy_is_left_to_cozystack(live, kube):
    assert not NVIDIA.definitions_for(live()).documents
    kube.create(helm_policy(NEW, "cozy-gpu-operator"))
    assert not NVIDIA.definitions_for(live()).documents
