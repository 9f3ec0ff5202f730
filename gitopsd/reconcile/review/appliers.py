"""What a change does to GPU software through the apps and the namespace that hold it."""

from collections.abc import Iterator, Sequence

from gitopsd.intent.apps.output import Applier
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import dig
from gitopsd.model.impact import Impact, not_assessed
from gitopsd.model.objects import NAMESPACE
from gitopsd.model.plan import Change
from gitopsd.providers.registry import BY_KIND
from gitopsd.reconcile.review.clusters import Cluster

_ENFORCE = ("metadata", "labels", "pod-security.kubernetes.io/enforce")


def impacts_around(cluster: Cluster, changes: Sequence[Change]) -> Iterator[Impact]:
    before, after = cluster.before, cluster.after
    typed = {it.id: it for it in before.documents if it.id.type in BY_KIND}
    kept = [(typed[it.id], it) for it in after.documents if it.id in typed]
    releases = [(old.release, new.release) for old, new in cluster.pairs if old and new]
    for old, new in (*kept, *((old.document, new.document) for old, new in releases)):
        chains = before.appliers.get(old.id, ()), after.appliers.get(new.id, ())
        yield from _of_appliers(new, *chains)
    for namespace in sorted({release.namespace for _, release in releases}):
        yield from _of_namespace(namespace, cluster, changes)


def _of_appliers(
    held: Document, old: Sequence[Applier], new: Sequence[Applier]
) -> Iterator[Impact]:
    now = {applier.id: applier for applier in new}
    for was in old:
        same = now.get(was.id)
        if same is None and was.prunes:
            reason = f"{was.id} no longer applies {held.id}, and may delete it as it moves"
            hint = "Switch its pruning off, in a commit of its own, before the move."
            yield not_assessed(reason, hint, was.where)
        if same and was.revision and same.revision not in ("", was.revision):
            reason = f"{was.id} takes {held.id} from another Git revision or repository"
            hint = "Check the new revision out, and review it with --base OLD."
            yield not_assessed(reason, hint, same.where)
        if same and was.paused and not same.paused:
            reason = f"{was.id} is resumed, and applies whatever has changed in {held.id} since"
            hint = "Review with --base at the commit that paused it, or against the cluster."
            yield not_assessed(reason, hint, same.where)


def _of_namespace(name: str, cluster: Cluster, changes: Sequence[Change]) -> Iterator[Impact]:
    def is_it(kind: object, named: str) -> bool:
        return kind == NAMESPACE and named == name

    if any(it.action == "delete" and is_it(it.object.id.type, it.object.name) for it in changes):
        reason = f"deleting Namespace {name} removes its GPU software from every node at once"
        yield Impact(disruptive=True, needs_approval=True, reasons=(reason,))
    old, new = (
        next((it for it in side.documents if is_it(it.id.type, it.id.name)), None)
        for side in (cluster.before, cluster.after)
    )
    level = new and dig(new.body, *_ENFORCE)
    if old and new and level != dig(old.body, *_ENFORCE) and level in ("baseline", "restricted"):
        reason = f"at the level {level}, Namespace {name} refuses the next pods of GPU software"
        yield not_assessed(reason, "Keep it at privileged.", new.origin.locate(_ENFORCE))
