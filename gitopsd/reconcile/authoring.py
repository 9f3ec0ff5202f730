"""`adopt` and `import`: the cluster's side of turning live state into intent."""

import tempfile
from collections.abc import Collection
from pathlib import Path

from gitopsd.authoring import adopt as authoring
from gitopsd.cluster.api import Api
from gitopsd.cluster.listing import Listing
from gitopsd.intent.loader import Loader
from gitopsd.model.findings import Failure, errors, failure
from gitopsd.model.live import Unreadable
from gitopsd.model.objects import ObjectRef
from gitopsd.model.resources import Sync
from gitopsd.providers import pipeline
from gitopsd.providers.base import Imported
from gitopsd.providers.context import Context
from gitopsd.providers.registry import PROVIDERS
from gitopsd.reconcile.charts import Charts
from gitopsd.reconcile.client import Client
from gitopsd.reconcile.inputs.git import FetchResult, other_folder
from gitopsd.source.folder import open_folder


def adopt(
    client: Client, sync: Sync, folder: Path, only: Collection[ObjectRef] = ()
) -> authoring.Adopted:
    checkout, path = open_folder(folder)
    if mix_up := other_folder(sync, checkout.root, path):
        raise Failure(mix_up)
    loader, charts = Loader(), Charts()

    def expand() -> pipeline.Expanded:
        expanded = pipeline.expand(charts.load(loader, *open_folder(folder)))
        if errors(expanded.findings):
            raise Failure(*errors(expanded.findings))
        return expanded

    expanded = expand()
    report = client.drift(sync)
    if report.recorded:
        # A record shortens long values, and may be out of date.
        message = "adopt needs a fresh comparison, which your rights do not allow"
        raise failure("cluster/forbidden", message, "Run it as a user who may patch the objects.")
    ids = {ref.id for ref in only}
    drifts = [drift for drift in report.drifts if not ids or drift.object.id in ids]
    return authoring.adopt(
        checkout.root, expanded.intent, expanded.objects, drifts, lambda: expand().objects
    )


def adoption_patch(client: Client, sync: Sync, target: ObjectRef) -> bytes:
    """What `adopt` would do for one object in a checkout of the latest commit."""
    from gitopsd.source.patches import export, patch_of

    source = client.inquiry(sync).source
    source.poll()
    fetched = source.fetched or FetchResult()
    if fetched.tip is None:
        raise Failure(*filter(None, [fetched.error]))
    with tempfile.TemporaryDirectory(prefix="gitopsd-patch-") as name:
        root = Path(name).resolve()
        export(fetched.tip, root)
        if not (folder := (root / source.folder).resolve()).is_relative_to(root):
            raise failure("source/missing-folder", "the Sync's path leaves the repository", "")
        adopted = adopt(client, sync, folder, [target])
    if adopted.edits:
        return b"".join(patch_of(*edit) for edit in adopted.edits)
    if adopted.skipped:
        raise Failure(*(it.model_copy(update={"severity": "error"}) for it in adopted.skipped))
    raise failure("sync/bad-request", f"{target} has no drift that Git lacks", "Reload the page.")


def import_cluster(api: Api, *, install: bool = False) -> Imported:
    context = Context(live=Listing(api))
    try:
        parts = [(it.installs_for if install else it.definitions_for)(context) for it in PROVIDERS]
    except Unreadable as error:
        hint = "Import reads the GPU resources, their operators and ConfigMaps in all namespaces."
        raise failure("cluster/forbidden", str(error), hint) from None
    return Imported(
        [document for part in parts for document in part.documents],
        [step for part in parts for step in part.steps],
    )
