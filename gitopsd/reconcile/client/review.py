"""`plan --review` against a cluster: by reads alone, and whoever owns the objects."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gitopsd.cluster.api import Api, version_of
from gitopsd.cluster.errors import ApiError
from gitopsd.cluster.parallel import in_parallel
from gitopsd.intent.loader import Loader
from gitopsd.model.charts import CHART
from gitopsd.model.desired import Desired
from gitopsd.model.documents import Document, Nowhere
from gitopsd.model.findings import Finding, errors
from gitopsd.model.objects import ObjectId, digest
from gitopsd.model.plan import Plan
from gitopsd.model.record import Json
from gitopsd.model.secrets import is_secret
from gitopsd.planning.fields.content import content
from gitopsd.planning.offline import as_stored, compare, pairs_of
from gitopsd.planning.wanted import DesiredState, Wanted
from gitopsd.providers import helm, installed, pipeline
from gitopsd.providers.charts import Rendered
from gitopsd.providers.context import Context
from gitopsd.providers.installed import Pair
from gitopsd.providers.registry import BY_KIND
from gitopsd.reconcile import offline
from gitopsd.reconcile.charts import Charts
from gitopsd.reconcile.review import opening, plans

_ONE_SIDED = Finding(
    severity="warning",
    code="plan/no-deletions",
    message="a review against a cluster cannot tell what leaves Git, but for the GPU resources' "
    "own fields, and compares no Secret",
    hint="Add a review with --base to see deletions.",
)


def review(api: Api, folder: Path, fleet: Context, charts: Charts) -> list[Plan]:
    fleet = replace(fleet, charts=charts.objects)
    loader, place = Loader(), offline.open_place(folder)
    repository = next(iter(opening.repositories(folder, loader, True, place)), None)
    found = []
    if repository is None:
        for path in loader.clusters(*place):
            goal = offline.goal_of(loader, place.snapshot, path, charts)
            context = replace(fleet, facts=goal.expanded.intent.settings.facts)
            pairs = pairs_of(None, goal, context)
            charted = pipeline.with_charts(goal.expanded, [it.after for it in pairs if it.after])
            findings = [*pipeline.check(charted, context), *goal.findings]
            found.append(_plan(api, goal.expanded.intent.name, goal, pairs, findings, context))
        return found
    fleet = replace(fleet, follows_apps=True)
    with opening.refusals_as_failures():
        for cluster in plans.read_all(repository, fleet):
            findings = [
                *plans.check(cluster, 1, fleet, ()),
                *plans.skipped_warning([cluster.after]),
            ]
            goal = plans.goal_of(cluster.after, ())
            found.append(_plan(api, cluster.name, goal, cluster.pairs, findings, fleet))
    return found or [Plan()]


def _plan(
    api: Api,
    name: str,
    goal: DesiredState,
    pairs: Sequence[Pair],
    findings: Sequence[Finding],
    context: Context,
) -> Plan:
    if errors(goal.expanded.findings):
        return Plan(cluster=name, findings=tuple(findings))
    rendered = {id: it for pair in pairs for id, it in installed.rendered(pair.after).items()}
    typed = {id: it.desired for id, it in goal.wanted.items() if id.group != CHART.group}
    asked = {id: it for id, it in (rendered | typed).items() if not is_secret(it.body)}
    live, unreadable = _read(api, asked)
    upgrades = [_from_live(pair.after, live, context) for pair in pairs if pair.after]
    for pair in upgrades:
        asked |= {id: it for id, it in installed.rendered(pair.after).items() if id not in typed}
    compared = {id: it for id, it in asked.items() if id not in unreadable}
    head = {id: _wanted(id, as_stored(it.body, context), it) for id, it in compared.items()}
    base = {
        id: _wanted(id, _as_git_sees(id, body, head[id].desired.body), head[id].desired)
        for id, body in live.items()
    }
    planned = compare(replace(goal, wanted=base), replace(goal, wanted=head), context, upgrades)
    warnings = [*dict.fromkeys(unreadable.values()), _ONE_SIDED]
    planned = plans.with_unread(planned, plans.unseen(unreadable, asked, pairs, live))
    return planned.model_copy(update={"cluster": name, "findings": (*findings, *warnings)})


def _read(
    api: Api, asked: Mapping[ObjectId, Desired]
) -> tuple[dict[ObjectId, Json], dict[ObjectId, Finding]]:
    live, unreadable = {}, {}

    def get(id: ObjectId) -> None:
        version = version_of(asked[id].body["apiVersion"])
        resource = api.discovery.find(id.type, version)
        place = id._replace(namespace=(id.namespace or "default") if resource else "")
        try:
            found = resource and api.get(place if resource.namespaced else _bare(id), version)
        except ApiError as error:
            if not error.forbidden:
                raise
            message = f"objects of the kind {id.kind} may not be read, so they are not compared"
            hint = "Grant the right to get them."
            unreadable[id] = Finding(
                severity="warning", code="cluster/unreadable", message=message, hint=hint
            )
        else:
            if found:
                live[id] = content(found)

    in_parallel(get, list(asked))
    return live, unreadable


def _bare(id: ObjectId) -> ObjectId:
    return id._replace(namespace="")


def _from_live(after: Rendered, live: Mapping[ObjectId, Json], context: Context) -> Pair:
    """An upgrade of what runs. Only a live HelmRelease or its like tells the values before."""
    release = after.release
    among = installed.Among({id: Document(body, Nowhere()) for id, body in live.items()})
    same = (it for it in among.releases() if it.document.id == release.document.id)
    was = next((it for it in same if helm.software_of(it) == helm.software_of(release)), None)
    if was is None or was.unread or release.unread:
        was = replace(release, version=was.version) if was else release
    running = [replace(it, body=live[it.id]) for it in after.objects if it.id in live]
    before = replace(helm.render(was, context), objects=running)
    return Pair(before, helm.render(release, context, before if running else None))


def _wanted(id: ObjectId, body: Json, desired: Desired) -> Wanted:
    return Wanted(id, replace(desired, body=body, writer=None, overlay=None), digest(body), ())


def _as_git_sees(id: ObjectId, live: Json, wanted: Json) -> Json:
    """A GPU resource's spec counts whole. Elsewhere, what Git does not name is not Git's."""
    seen: Json = _named(live, wanted)
    whole = "spec" if id.type in BY_KIND or id.type in installed.KINDS else "data"
    if id.type in installed.KINDS:
        return seen | {whole: _without_defaults(live.get(whole), wanted.get(whole))}
    return seen | {whole: live[whole]} if whole in live else seen


def _without_defaults(live: Any, wanted: Any) -> Any:
    """Values that left Git count; what the other tool's CRD fills in does not."""
    seen = _named(live, wanted)
    kept = ("values", "valuesFrom", "source", "sources", "valuesContent", "set")
    return (
        seen | {key: live[key] for key in kept if key in live} if isinstance(seen, dict) else seen
    )


def _named(live: Any, wanted: Any) -> Any:
    if isinstance(live, dict) and isinstance(wanted, dict):
        return {key: _named(live[key], item) for key, item in wanted.items() if key in live}
    if isinstance(live, list) and isinstance(wanted, list) and len(live) == len(wanted):
        return list(map(_named, live, wanted))
    return live
