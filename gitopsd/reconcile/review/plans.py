"""`validate`, `render` and `plan --base` for a repository that another tool applies."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from gitopsd.deployers import argo
from gitopsd.intent.apps import strays
from gitopsd.intent.apps.output import Output, Skipped
from gitopsd.intent.apps.repository import Repository, changed_files
from gitopsd.intent.apps.walk import Focus
from gitopsd.model.charts import CHART, Unread
from gitopsd.model.desired import Desired, DesiredSet
from gitopsd.model.documents import Document, Intent
from gitopsd.model.findings import Failure, Finding, errors
from gitopsd.model.impact import Impact, combined, not_assessed
from gitopsd.model.objects import CONFIG_MAP, ObjectId
from gitopsd.model.plan import SKIPPED, UNREAD_CHANGE, Plan
from gitopsd.model.record import Json
from gitopsd.model.settings import ClusterSettings, Facts
from gitopsd.planning.inventory import Revision
from gitopsd.planning.offline import compare
from gitopsd.planning.wanted import DesiredState, resolve
from gitopsd.providers import installed, olm, pipeline
from gitopsd.providers.context import Context
from gitopsd.providers.installed import Pair
from gitopsd.providers.pipeline import Expanded
from gitopsd.providers.registry import BY_KIND
from gitopsd.reconcile.review.appliers import impacts_around
from gitopsd.reconcile.review.clusters import Cluster, clusters_of, identity

_NAMED = 3


def read_all(repository: Repository, context: Context) -> list[Cluster]:
    return clusters_of(None, repository, repository.scope, context)


def expand(
    repository: Repository, gpus_only: bool, context: Context
) -> tuple[list[Expanded], list[Finding]]:
    """Each cluster's objects, with the operators' resources as their charts render them."""
    if gpus_only:
        repository.focus = Focus(repository.leading_to(repository.gpu_files))
    wanted = repository.gpu_files if gpus_only else repository.scope
    clusters = clusters_of(None, repository, wanted, context)
    if failed := errors(finding for it in clusters for finding in it.after.findings):
        raise Failure(*dict.fromkeys(failed))
    found = []
    for cluster in clusters:
        expanded = _charted(cluster, 1)
        objects = (it for it in expanded.objects if it.id.group != CHART.group)
        as_written = DesiredSet(
            replace(it, writer=None) if not it.overlay else it for it in objects
        )
        kept = [it.as_warning() for it in expanded.findings if _is_ours_to_judge(it)]
        found.append(replace(expanded, objects=as_written, findings=kept))
    return found, skipped_warning(it.after for it in clusters)


def validate(repository: Repository, crds: Sequence[Json], context: Context) -> list[Finding]:
    clusters = read_all(repository, context)
    found = [finding for cluster in clusters for finding in check(cluster, 1, Context(), crds)]
    return [*dict.fromkeys(found), *skipped_warning(it.after for it in clusters)]


def plan(old: Repository, new: Repository, crds: Sequence[Json], context: Context) -> list[Plan]:
    changed = changed_files(old, new)
    broken = (it for it in sorted(changed) if old.files.is_manifest(it) and new.files.is_broken(it))
    if found := [finding for path in broken for finding in new.files.parse(path).findings]:
        return [Plan(findings=tuple(found), review=True)]  # What is broken is not deleted.
    gpu_files = old.gpu_files | new.gpu_files
    is_apart = all(side.stands_alone(path) for side in (old, new) for path in changed)
    wanted = changed if is_apart else changed | gpu_files
    leading = old.leading_to(wanted, changed) | new.leading_to(wanted, changed)
    old.focus = new.focus = Focus(leading, changed)
    supplies = any(side.may_supply(path) for side in (old, new) for path in changed)
    clusters = clusters_of(old, new, changed | gpu_files if supplies else changed, context)
    plans = [_plan(cluster, changed, crds) for cluster in clusters]
    read = {path for it in clusters for side in (it.before, it.after) for path in side.files}
    unread = filter(None, (strays.judge(path, [old.files, new.files]) for path in changed - read))
    plans.append(with_unread(Plan(), sorted(unread, key=lambda it: it.what.where)))
    kept = [one for one in plans if _says_something(one)] or [Plan()]
    return [one.model_copy(update={"review": True}) for one in kept]


def goal_of(output: Output, beside: Sequence[Document]) -> DesiredState:
    """Of two documents with one identity the later counts: it was built, and the other typed."""
    documents = list({identity(it): it for it in output.documents}.values())
    documents = olm.with_versions(documents, beside)
    settings = ClusterSettings(facts=olm.facts_of(documents, Facts()))
    expanded = pipeline.expand(Intent("", documents, settings))
    return resolve(expanded, Revision("", ""), lambda kind: None, lambda id, digest: digest)


def check(cluster: Cluster, index: int, context: Context, crds: Sequence[Json]) -> list[Finding]:
    """Of one side. What is in doubt may hold a placeholder, so its mistakes are only warnings."""
    output = cluster.after if index else cluster.before
    expanded = _charted(cluster, index)
    sides = [side for pair in cluster.pairs if (side := pair[index])]
    context = replace(context, facts=expanded.intent.settings.facts)
    found = pipeline.check(expanded, context, crds)
    doubted = {id._replace(namespace="") for id in output.doubts}
    blinded = (side for side in sides if any(gap.blinds for gap in side.release.unread))
    doubted |= {it.id._replace(namespace="") for side in blinded for it in side.objects}

    def is_sure(finding: Finding) -> bool:
        return not finding.object or finding.object.id._replace(namespace="") not in doubted

    kept = (it for it in found if _is_ours_to_judge(it))
    return [*output.findings, *(it if is_sure(it) else it.as_warning() for it in kept)]


def _charted(cluster: Cluster, index: int) -> Expanded:
    goal = goal_of(cluster.after if index else cluster.before, cluster.after.documents)
    return pipeline.with_charts(
        goal.expanded, [it for pair in cluster.pairs if (it := pair[index])]
    )


def _is_ours_to_judge(finding: Finding) -> bool:
    """Placeholders in the other objects are for their own tool to fill, or to refuse."""
    if finding.code == "intent/empty":
        return False
    id = finding.object.id if finding.object else None
    if id and (id.group == CHART.group or id.type == argo.APPLICATION):
        return finding.code.startswith("chart/")
    is_gpu = id is None or id.type in BY_KIND
    return is_gpu or not any(mark in f"{id} {finding.message}" for mark in ("${", "{{"))


def skipped_warning(outputs: Iterable[Output]) -> list[Finding]:
    places = sorted({it.what.where: it.what for out in outputs for it in out.skipped}.items())
    if not places:
        return []
    named = "; ".join(f"{where.file} ({what.reason})" for where, what in places[:_NAMED])
    more = f"; and {len(places) - _NAMED:,} more" if len(places) > _NAMED else ""
    return [
        Finding(
            severity="warning",
            code=SKIPPED,
            message=f"skipped what cannot be read offline: {named}{more}",
            hint="Nothing to do: a plan says so if a change touches it, or the GPUs depend on it.",
        )
    ]


def _plan(cluster: Cluster, changed: Collection[str], crds: Sequence[Json]) -> Plan:
    before, after = cluster.before, cluster.after
    base, head = (goal_of(side, after.documents) for side in (before, after))
    context = Context(head.expanded.intent.settings.facts, follows_apps=True)
    planned = compare(base, head, context, cluster.pairs, is_whole=False)
    planned = with_unread(planned, [*_moved(before, after), *_doubts(cluster, planned)])
    if around := list(impacts_around(cluster, planned.changes)):
        planned = planned.model_copy(update={"impact": combined([planned.impact, *around])})
    is_touched = planned.impact != Impact() or bool(planned.indirect)
    findings = check(cluster, 1, Context(), crds)
    standing = set(map(_gist, check(cluster, 0, Context(), crds))) if findings else set()
    shown = [
        finding.as_warning() if _gist(finding) in standing else finding
        for finding in findings
        if _gist(finding) not in standing
        or finding.file in changed
        or (is_touched and _is_about_gpus(finding))
    ]
    if errors(it for it in shown if it in after.findings):
        return Plan(cluster=cluster.name, findings=tuple(shown))  # What is broken is not deleted.
    if planned.changes or is_touched or shown:
        shown += skipped_warning([after])
    update = {"cluster": cluster.name, "findings": (*shown, *planned.findings)}
    return planned.model_copy(update=update)


def _moved(before: Output, after: Output) -> list[Skipped]:
    """What is skipped, and is not as it was."""
    old, new = ({_key(it): it for it in side.skipped} for side in (before, after))
    return [it for key, it in (old | new).items() if (key in old) != (key in new)]


def _key(skipped: Skipped) -> tuple[str, ...]:
    return skipped.what.where.file, skipped.what.reason, skipped.what.key


def _doubts(cluster: Cluster, planned: Plan) -> Iterator[Skipped]:
    """About the GPU resources that are typed as such. A release carries its own."""
    changed = {change.object.id._replace(namespace="") for change in planned.changes}
    old, new = cluster.before.doubts, cluster.after.doubts
    for id in (id for id in old | new if _steers(id)):
        keys = [{(it.reason, it.key) for it in side.get(id, ())} for side in (old, new)]
        if id._replace(namespace="") in changed or keys[0] != keys[1]:
            yield from (Skipped(doubt, True) for doubt in new.get(id) or old[id])


def unseen(
    unreadable: Collection[ObjectId],
    asked: Mapping[ObjectId, Desired],
    pairs: Sequence[Pair],
    live: Collection[ObjectId],
) -> list[Skipped]:
    """The GPU software that a review against a cluster has nothing to compare with."""
    hint = "Grant the right to get it, or review with --base."
    gaps = [
        Unread(f"{id} may not be read", hint, asked[id].locate())
        for id in unreadable
        if _steers(id) or id.type == CONFIG_MAP
    ]
    for side in (pair.after for pair in pairs if pair.after):
        release = side.release
        gaps += [gap for gap in release.unread if gap.blinds]
        if not side.objects and (release.document.id not in live or release.unread):
            reason = f"the cluster does not show how {release.chart} was last installed"
            gaps.append(Unread(reason, "Review with --base.", release.locate()))
    return [Skipped(gap, True) for gap in gaps]


def _steers(id: ObjectId) -> bool:
    return id.type in BY_KIND or id.type == installed.SUBSCRIPTION


def with_unread(planned: Plan, unread: Sequence[Skipped]) -> Plan:
    by_place = {(it.what.where.file, it.what.reason): it for it in unread}.values()
    gaps = [not_assessed(*it.what[:3]) for it in by_place if it.is_gpu]
    warnings = [
        Finding(
            severity="warning",
            code=UNREAD_CHANGE,
            message=f"this changes and is not planned, since {it.what.reason}",
            hint=it.what.hint,
            **it.what.where._asdict(),
        )
        for it in by_place
        if not it.is_gpu
    ]
    impact = combined([planned.impact, *gaps]) if gaps else planned.impact
    return planned.model_copy(update={"impact": impact, "findings": (*planned.findings, *warnings)})


def _gist(finding: Finding) -> tuple[object, ...]:
    return finding.code, finding.file, finding.object, finding.path, finding.message


def _is_about_gpus(finding: Finding) -> bool:
    is_resource = bool(finding.object and finding.object.id.type in BY_KIND)
    return is_resource or finding.code.startswith(("chart/", "nvidia/", "amd/"))


def _says_something(one: Plan) -> bool:
    return bool(one.changes or one.indirect or one.findings or one.impact != Impact())
