"""`render`, `validate` and `plan --base`: everything that needs no cluster."""

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gitopsd.deployers import READERS
from gitopsd.intent.loader import Loader
from gitopsd.intent.snapshots import View
from gitopsd.model.findings import Failure, Finding, errors, failure
from gitopsd.model.objects import CRD
from gitopsd.model.plan import UNREACHED, Plan
from gitopsd.model.record import Json
from gitopsd.model.secrets import without_values
from gitopsd.model.snapshot import Snapshot
from gitopsd.model.verdict import verdict_of
from gitopsd.planning.inventory import Revision
from gitopsd.planning.wanted import DesiredState, resolve
from gitopsd.providers import olm, pipeline
from gitopsd.providers.context import Context
from gitopsd.providers.pipeline import Expanded
from gitopsd.reconcile.charts import Charts
from gitopsd.reconcile.review import opening
from gitopsd.reconcile.review.opening import Place
from gitopsd.source.folder import open_folder


@dataclass(frozen=True)
class Rendering:
    objects: list[Json]
    findings: Sequence[Finding]


def render(folder: Path, *, operands: bool = False, fetch: bool = True) -> Rendering:
    """Without `fetch`, here and below, charts come from the cache alone."""
    loader, place, charts = Loader(), open_place(folder), Charts(fetch=fetch)
    for repository in opening.repositories(folder, loader, False, place):
        from gitopsd.reconcile.review import plans as theirs

        if not operands and opening.has_only_charts(place):
            expanded = goal_of(loader, *place, charts).expanded
            if not (errors(expanded.findings) or _unrendered(expanded)):
                return _render([expanded], [], operands)
        with opening.refusals_as_failures():
            found = theirs.expand(repository, operands, Context(charts=charts.objects))
            return _render(*found, operands)
    goal = goal_of(loader, *place, charts)
    if not operands and (causes := _unrendered(goal.expanded)):
        raise Failure(*(it.model_copy(update={"severity": "error"}) for it in causes))
    return _render([_charted(goal, charts) if operands else goal.expanded], [], operands)


def _unrendered(expanded: Expanded) -> list[Finding]:
    return [
        it for chart in expanded.intent.charts.values() if chart.skipped for it in chart.findings
    ]


def _render(clusters: Sequence[Expanded], warnings: list[Finding], operands: bool) -> Rendering:
    each = [_render_one(expanded, operands) for expanded in clusters]
    findings = dict.fromkeys(finding for one in each for finding in one.findings)
    return Rendering([body for one in each for body in one.objects], [*findings, *warnings])


def _render_one(expanded: Expanded, operands: bool) -> Rendering:
    if errors(expanded.findings):
        raise Failure(*expanded.findings)
    if operands:
        made = pipeline.operands(expanded.objects, _context(expanded))
        # The operator makes the DaemonSets before the one that it fails at; `validate` refuses.
        findings = [*expanded.findings, *(finding.as_warning() for finding in made.findings)]
        return Rendering([desired.body for desired in made.objects], findings)
    bodies = (d.overlay if d.writer else d.body for d in expanded.objects)
    return Rendering([without_values(body) for body in bodies if body], expanded.findings)


def validate(folder: Path, crds: Path | None = None, *, fetch: bool = True) -> list[Finding]:
    loader, given, charts = Loader(), _read_crds(crds), Charts(fetch=fetch)
    snapshot, root = place = open_place(folder)
    for repository in opening.repositories(folder, loader, False, place):
        from gitopsd.reconcile.review import plans as theirs

        with opening.refusals_as_failures():
            return theirs.validate(repository, given, Context(charts=charts.objects))
    goals = (goal_of(loader, snapshot, it, charts) for it in loader.clusters(snapshot, root))
    # A mistake in a shared base is found once for each cluster.
    found = dict.fromkeys(finding for goal in goals for finding in _check(goal, given, charts))
    return [*found, *_unreached(loader.unreached(snapshot, root), "checked")]


def plan_against(
    folder: Path, base: str, crds: Path | None = None, *, review: bool = False, fetch: bool = True
) -> list[Plan]:
    """With `review`, a folder that a sync would refuse is read as other tools read it."""
    loader, given, charts = Loader(), _read_crds(crds), Charts(fetch=fetch)
    now = open_place(folder)
    places = _open_base(folder, base), now
    if repositories := opening.repositories(folder, loader, review, *places):
        from gitopsd.reconcile.review import plans as theirs

        with opening.refusals_as_failures():
            return theirs.plan(
                repositories[0], repositories[1], given, Context(charts=charts.objects)
            )
    (old, old_root), (head, head_root) = places
    clusters = loader.clusters(head, head_root)
    plans = []
    for cluster in clusters:
        goal = goal_of(loader, head, cluster, charts)
        twin = _twin(cluster, head_root, old_root)
        earlier = goal_of(loader, old, twin, charts) if old.entries(twin) is not None else None
        plan = _plan(earlier, goal, given, charts, base, not review).model_copy(
            update={"cluster": goal.expanded.intent.name or cluster or folder.resolve().name}
        )
        if len(clusters) == 1 or verdict_of(plan) != "no-changes":
            plans.append(plan)
    if clusters != [head_root]:
        unread = loader.unreached(old, old_root).items()
        before = {(_twin(path, old_root, head_root), key) for path, key in unread}
        left = loader.unreached(head, head_root)
        gone = (path for path, _ in before if _is_gone(head, path))
        if changed := [*(path for path, key in left.items() if (path, key) not in before), *gone]:
            plans.append(Plan(findings=tuple(_unreached(changed, "planned"))))
    return plans


def open_place(folder: Path) -> Place:
    snapshot, root = open_folder(folder)
    return Place(View(snapshot), root)


def _twin(path: str, root: str, other_root: str) -> str:
    return "/".join(filter(None, (other_root, path.removeprefix(root).strip("/"))))


def _is_gone(snapshot: Snapshot, file: str) -> bool:
    folder, name = posixpath.split(file)
    return name not in (snapshot.entries(folder) or {})


def goal_of(
    loader: Loader, snapshot: Snapshot, folder: str, charts: Charts | None = None
) -> DesiredState:
    """A chart that is skipped is only a warning: a plan says so where it changes."""
    intent = (charts or Charts()).load(loader, snapshot, folder)
    lenient = {
        definition: replace(chart, findings=[it.as_warning() for it in chart.findings])
        for definition, chart in intent.charts.items()
        if chart.skipped
    }
    expanded = pipeline.expand(replace(intent, charts={**intent.charts, **lenient}))
    return resolve(expanded, Revision("", folder), lambda kind: None, lambda id, digest: digest)


def _unreached(files: Iterable[str], verb: str) -> list[Finding]:
    """One warning for each folder, at its first file."""
    first = {posixpath.dirname(file): file for file in sorted(files, reverse=True)}
    return [
        Finding(
            severity="warning",
            code=UNREACHED,
            message=f'no Cluster reads the manifests in "{folder or "."}", so they were not {verb}',
            hint="If a Sync follows this folder, put a Cluster document in it; else include it.",
            file=file,
        )
        for folder, file in sorted(first.items())
    ]


def _context(expanded: Expanded, charts: Charts | None = None) -> Context:
    facts = olm.facts_of(expanded.intent.documents, expanded.intent.settings.facts)
    return Context(facts, charts=charts.objects if charts else None)


def _charted(goal: DesiredState, charts: Charts) -> Expanded:
    if READERS.keys().isdisjoint(goal.expanded.objects.kinds()):
        return goal.expanded
    from gitopsd.planning.offline import pairs_of

    pairs = pairs_of(None, goal, _context(goal.expanded, charts))
    return pipeline.with_charts(goal.expanded, [pair.after for pair in pairs if pair.after])


def _check(goal: DesiredState, crds: Sequence[Json], charts: Charts) -> list[Finding]:
    return [*pipeline.check(_charted(goal, charts), _context(goal.expanded), crds), *goal.findings]


def _plan(
    base: DesiredState | None,
    head: DesiredState,
    crds: Sequence[Json],
    charts: Charts,
    name: str,
    steered: bool,
) -> Plan:
    from gitopsd.planning.offline import compare

    findings = _check(head, crds, charts)
    if errors(head.expanded.findings):
        return Plan(findings=tuple(findings))
    if base and any(f.code != "intent/empty" for f in errors(base.expanded.findings)):
        findings.append(
            Finding(
                severity="warning",
                code="plan/broken-base",
                message=f"{name} has errors of its own, so what it could not expand shows as new: "
                f"{errors(base.expanded.findings)[0]}",
                hint="Plan against the last commit that synced, or against the cluster.",
            )
        )
    planned = compare(base, head, _context(head.expanded, charts), steered=steered)
    return planned.model_copy(update={"findings": (*findings, *planned.findings)})


def _open_base(folder: Path, base: str) -> Place:
    if Path(base).is_dir():
        return open_place(Path(base))
    from gitopsd.source.git import open_revision

    snapshot, root = open_revision(folder, base)
    return Place(View(snapshot), root)


def _read_crds(folder: Path | None) -> list[Json]:
    if folder is None:
        return []
    intent = Loader().load(*open_folder(folder))
    if errors(intent.findings):
        raise Failure(*errors(intent.findings))
    crds = [document.body for document in intent.documents if document.id.type == CRD]
    if not crds:
        hint = "Fill it with `kubectl get crds -o yaml`."
        raise failure("schema/no-crds", f"{folder} holds no CustomResourceDefinition", hint)
    return crds
