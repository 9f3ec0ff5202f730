"""Work follows change."""

from gitopsd.model.documents import Document, Intent, Nowhere
from gitopsd.model.objects import API_VERSION
from gitopsd.model.settings import ClusterSettings
from gitopsd.providers import pipeline
from tests.providers.nvidia.support import definition
from tests.support import config_map


def intent(*documents):
    return Intent("", documents, ClusterSettings())


def test_only_a_changed_document_is_expanded_again_and_the_others_keep_their_findings():
    bodies = definition(), config_map("Misnamed"), config_map("a", n="1"), config_map("a", n="2")
    gpus, misnamed, old, new = (Document(body, Nowhere()) for body in bodies)
    earlier = pipeline.expand(intent(gpus, misnamed, old))

    later = pipeline.expand(intent(gpus, misnamed, new), earlier)

    assert [each is earlier.objects.get(each.id) for each in later.objects] == [True, True, False]
    assert [finding.code for finding in later.findings] == ["manifest/invalid-name"]
    assert old not in later.by_document


def pools(count):
    spec = {
        "driverPools": [{"name": f"p{n}", "nodeSelector": {"pool": f"p{n}"}} for n in range(count)]
    }
    spec |= {"operatorVersion": "v26.7.0", "policy": {"driver": {"version": "580.82.07"}}}
    metadata = {"name": "cluster-policy", "namespace": "gpu-operator"}
    return {"apiVersion": API_VERSION, "kind": "NvidiaGPU", "metadata": metadata, "spec": spec}


def test_what_definitions_expand_to_counts_against_the_limit_of_objects(monkeypatch):
    monkeypatch.setattr(pipeline, "MOST_OBJECTS", 50)
    fitting, over = (
        pipeline.expand(intent(Document(pools(count), Nowhere()))) for count in (49, 50)
    )
    assert (len(fitting.objects), fitting.findings) == (50, [])
    assert (len(over.objects), [found.code for found in over.findings]) == (0, ["intent/limit"])
