import pytest

from gitopsd.model.findings import Failure
from gitopsd.model.objects import ObjectId
from gitopsd.model.resources import InventorySpec
from gitopsd.planning.fields.content import live_digest
from gitopsd.planning.inventory import Entry, Revision, decode

FORMAT_1 = (
    "H4sIAAAAAAAAAyWKTQ5AMBBG7/Ktm2Br7RZiMZhKQ9tJKxoRdzdYvp8LqwtzRtv3IJFcHQ0MOpYtnp7DjmEwmKL3"
    "bv+nqbaWWR9Jcf5qiuVLtUHhUQuJg1EiUhhfszEdLiy63w9ykKrbcQAAAA=="
)


def test_an_inventory_of_format_1_opens():
    entry = Entry("apps/v1", Revision("c0ffee", "prod"), "aa", "bb", "leaving")

    entries = decode(InventorySpec(sync_uid="u", format=1, entries=FORMAT_1))

    assert entries == {ObjectId("apps", "Deployment", "web", "api"): entry}


def test_the_digest_that_inventories_store_stays_the_same():
    """With another, an upgrade would have to dry-run every object."""
    body = {"kind": "ConfigMap", "metadata": {"name": "x", "uid": "u"}, "data": {"a": "é"}}

    assert live_digest(body) == "d92b18ed607a5cfc"


@pytest.mark.parametrize(
    ("spec", "code"),
    [
        ({"format": 2, "entries": FORMAT_1}, "sync/inventory-too-new"),
        ({"entries": FORMAT_1[:60]}, "sync/inventory-damaged"),
        ({"entries": ""}, "sync/inventory-damaged"),
    ],
)
def test_an_inventory_that_cannot_be_read_never_passes_for_an_empty_one(spec, code):
    with pytest.raises(Failure) as refusal:
        decode(InventorySpec(sync_uid="u", **spec))

    assert refusal.value.findings[0].code == code
