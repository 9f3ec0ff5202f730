"""Intent through all the providers: expansion, checks, impact and health."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import TypeVar

from gitopsd.deployers import READERS
from gitopsd.model.desired import Desired, DesiredSet, Expansion
from gitopsd.model.documents import Document, Intent
from gitopsd.model.findings import Finding, errors
from gitopsd.model.health import Health
from gitopsd.model.helm.rendered import RenderedChart
from gitopsd.model.impact import Impact, combined
from gitopsd.model.live import Query, Unreadable
from gitopsd.model.objects import CONFIG_MAP, CRD, MOST_OBJECTS, NODE, Kind, ObjectId
from gitopsd.model.record import Json
from gitopsd.model.rollout.state import CORDON_LABEL, HOLD_LABEL
from gitopsd.providers import installed
from gitopsd.providers.base import OperandDrift, Provider, State
from gitopsd.providers.charts import Rendered
from gitopsd.providers.context import Context
from gitopsd.providers.definitions import expand_definition, is_definition
from gitopsd.providers.forecast.nodes import with_nodes
from gitopsd.providers.kubernetes.manifests import normalize
from gitopsd.providers.kubernetes.scope import is_built_in
from gitopsd.providers.registry import BY_KIND, PROVIDERS, providers_of

T = TypeVar("T")

STEERING = frozenset({*BY_KIND, *READERS})
"""The kinds whose objects name others that bear on the GPUs."""


@dataclass(frozen=True)
class Expanded:
    intent: Intent
    objects: DesiredSet
    findings: Sequence[Finding]
    by_document: Mapping[Document, Expansion]


def expand(intent: Intent, earlier: Expanded | None = None) -> Expanded:
    """Documents that `earlier` has seen are not expanded again."""
    known, charts = (earlier.by_document, earlier.intent.charts) if earlier else ({}, {})
    by_document, count = {}, 0
    for document in intent.documents:
        chart = intent.charts.get(document)
        reused = known.get(document) if chart is charts.get(document) else None
        by_document[document] = reused or _expand(document, chart)
        if (count := count + len(by_document[document].objects)) > MOST_OBJECTS:
            return Expanded(intent, DesiredSet(()), [*intent.findings, _too_many(document)], {})
    findings = list(intent.findings)
    objects: dict[ObjectId, Desired] = {}
    for expansion in by_document.values():
        findings += expansion.findings
        for desired in expansion.objects:
            if (first := objects.setdefault(desired.id, desired)) is not desired:
                findings.append(duplicate(first, desired))
    if not (objects or intent.charts or errors(findings)):
        findings.append(
            Finding(
                code="intent/empty",
                message=f"{intent.folder or 'the folder'} holds no manifest or definition",
                hint="Only *.yaml, *.yml and *.json are read. Empty intent deletes nothing: "
                "to stop managing the objects, delete the Sync.",
                file=intent.folder or None,
            )
        )
    return Expanded(intent, DesiredSet(objects.values()), _distinct(findings), by_document)


def with_charts(expanded: Expanded, charts: Sequence[Rendered]) -> Expanded:
    """With what another tool's releases of the operators render."""
    if not charts:
        return expanded
    objects = DesiredSet([*(it for chart in charts for it in chart.objects), *expanded.objects])
    findings = [*expanded.findings, *(found for chart in charts for found in chart.findings)]
    return replace(expanded, objects=objects, findings=findings)


def _too_many(document: Document) -> Finding:
    message = f"the intent expands to more than the limit of {MOST_OBJECTS:,} objects"
    hint = "Split it into folders, each with a Sync of its own."
    return document.finding("intent/limit", (), message, hint)


def duplicate(first: Desired, second: Desired) -> Finding:
    message = f"{second.id} is also wanted by {first.document.id} at {first.locate()}"
    hint = "Keep one of the two. To change what a definition makes, edit the definition."
    return second.finding("intent/duplicate", (), message, hint)


def check(expanded: Expanded, context: Context, crds: Sequence[Json] = ()) -> list[Finding]:
    """Everything that is wrong with the intent, those of its expansion included."""
    objects, live = expanded.objects, context.live
    # Where the cluster serves a kind, its dry run judges the schema: our tables may be older.
    custom = (kind for kind in objects.kinds() if not is_built_in(kind))
    unjudged = [kind for kind in custom if not (live and live.serves(kind))]
    found = []
    if unjudged:
        subjects = (desired for kind in (*unjudged, CRD) for desired in objects.of_kind(kind))
        found = schema_findings(DesiredSet(subjects), context, crds)
    # No dry run sees what waits for another operator, so our tables at least warn.
    if waiting := waits(objects, context):
        unseen = DesiredSet(filter(None, map(objects.get, waiting)))
        found += [finding.as_warning() for finding in schema_findings(unseen, context)]
    try:
        rules = _rules(objects, context)
        if live and errors(rules):
            standing = _already_true(errors(rules), context)
            rules = [f.as_warning() if _gist(f) in standing else f for f in rules]
    except Unreadable as error:
        rules = [*_rules(objects, replace(context, live=None)), _unreadable(error)]
    if errors(expanded.findings):  # What could not be read may be the pool that selects them.
        rules = [finding for finding in rules if not finding.code.endswith("/unselected-node")]
    allowed = expanded.intent.settings.allow
    found += [f.as_warning() if f.code in allowed else f for f in rules]
    return _distinct([*expanded.findings, *found])


def schema_findings(
    objects: DesiredSet, context: Context, crds: Sequence[Json] = ()
) -> list[Finding]:
    from gitopsd.providers.schema import check_schemas

    return _or_offline(lambda at_hand: check_schemas(objects, at_hand, crds), context)


def waits(objects: DesiredSet, context: Context) -> dict[ObjectId, str]:
    """A definition's objects wait together."""

    def ask(at_hand: Context) -> dict[ObjectId, str]:
        asked = providers_of(objects.kinds())
        return {id: why for p in asked for id, why in p.waits(objects, at_hand).items()}

    reasons = _or_offline(ask, context)
    by_document = {d.document: why for id, why in reasons.items() if (d := objects.get(id))}
    if not by_document:
        return {}
    return {d.id: by_document[d.document] for d in objects if d.document in by_document}


def setup_ids(
    ids: Iterable[ObjectId], resources: Iterable[Json], context: Context
) -> set[ObjectId]:
    """Which of a Sync's objects, those that leave included, belong in the States of `impacts`.

    They are the operators' resources and Deployments, Nodes, other tools' releases, and what a
    resource or release names: one of `resources`, which are the Sync's own `STEERING` objects
    before and after, or one in the cluster.
    """
    found, config_maps, resources = set(), [], list(resources)
    inputs = {(id.kind, id.name) for body in resources for id in installed.inputs(body)}
    for id in ids:
        kind = id[:2]
        if installed.is_read(id) or (id.kind, id.name) in inputs:
            found.add(id)
        elif kind == CONFIG_MAP:
            config_maps.append(id)
        elif kind in BY_KIND or kind == NODE or installed.is_operator(id):
            found.add(id)
    if config_maps:
        live = (
            body
            for kind in BY_KIND
            for body in _or_offline(partial(Context.select, query=every(kind)), context)
        )
        named = {
            id[2:]
            for body in (*resources, *live)
            for id in references(body)
            if id.type == CONFIG_MAP
        }
        found.update(id for id in config_maps if id[2:] in named or ("", id.name) in named)
    return found


def impacts(
    before: State, after: State, context: Context, pairs: Sequence[installed.Pair] | None = None
) -> dict[ObjectId, Impact]:
    """`pairs` are the releases of GPU software, where more is known of them than their objects."""

    def ask(at_hand: Context) -> dict[ObjectId, Impact]:
        at_hand = with_nodes((body for id, body in before.items() if id[:2] == NODE), at_hand)
        releases = installed.pairs_in(before, after, at_hand) if pairs is None else pairs
        assess = partial(_impacts, context=at_hand)
        return installed.forecast(before, after, releases, assess, at_hand.follows_apps)

    try:
        return ask(context)
    except Unreadable as error:
        note = f"The nodes and pods that it hits are unknown: {error}"
        return {
            id: impact.model_copy(update={"notes": (*impact.notes, note)})
            for id, impact in ask(replace(context, live=None)).items()
        }


def _impacts(before: State, after: State, context: Context) -> dict[ObjectId, Impact]:
    found: dict[ObjectId, Impact] = {}
    for provider in PROVIDERS:
        for id, impact in provider.impact(before, after, context).items():
            found[id] = combined([found[id], impact]) if id in found else impact
    return found


def operands(objects: DesiredSet, context: Context) -> Expansion:
    """None of what the API server would refuse. A field that we do not know may only be newer."""
    steering = DesiredSet(desired for kind in BY_KIND for desired in objects.of_kind(kind))
    faults = errors(schema_findings(steering, context))
    refused = {f.object.id for f in faults if f.object and f.code != "schema/unknown-field"}
    stored = DesiredSet(desired for desired in objects if desired.id not in refused)
    parts = [Expansion((), faults), *(provider.operands(stored, context) for provider in PROVIDERS)]
    return Expansion(
        [desired for part in parts for desired in part.objects],
        [finding for part in parts for finding in part.findings],
    )


def operand_drift(live: State, context: Context) -> list[OperandDrift]:
    def ask(provider: Provider) -> Iterable[OperandDrift]:
        return _or_offline(lambda at_hand: list(provider.operand_drift(live, at_hand)), context)

    return [drift for provider in PROVIDERS for drift in ask(provider)] if live else []


def health(live: Json, context: Context) -> Health:
    try:
        found = BY_KIND[ObjectId.of(live).type].health(live, context)
        # The operator's own limits do not pause a rollout, which has its commands.
        if found.remedies and _is_steered({node.name for node in found.nodes}, context):
            return found.model_copy(update={"remedies": ()})
        return found
    except Unreadable as error:
        return Health(state="unknown", message=str(error))


def _is_steered(names: set[str], context: Context) -> bool:
    labels = (node.labels for node in context.nodes if node.name in names)
    return any(HOLD_LABEL in each or CORDON_LABEL in each for each in labels)


def operator_version(body: Json, context: Context) -> str | None:
    provider = BY_KIND[ObjectId.of(body).type]
    return _or_offline(lambda at_hand: provider.operator_version(body, at_hand), context)


def references(body: Json) -> Iterable[ObjectId]:
    if ObjectId.of(body).type not in BY_KIND:
        return ()
    metadata = {key: body["metadata"].get(key) for key in ("name", "namespace", "labels")}
    read = {key: body.get(key) for key in ("apiVersion", "kind", "spec")}
    return _references(json.dumps(read | {"metadata": metadata}))


@lru_cache(maxsize=256)
def _references(resource: str) -> tuple[ObjectId, ...]:
    """Every comparison asks, and an answer takes a prediction of all operands."""
    body = json.loads(resource)
    return tuple(BY_KIND[ObjectId.of(body).type].references(body))


def replaces_freely(desired: Desired) -> bool:
    return any(provider.replaces_freely(desired) for provider in PROVIDERS)


def every(kind: Kind) -> Query[Json]:
    return Query(kind, _without_version)


def _without_version(body: Json) -> Json:
    return {**body, "metadata": {**body["metadata"], "resourceVersion": ""}}


def _expand(document: Document, chart: RenderedChart | None) -> Expansion:
    return expand_definition(document, chart) if is_definition(document) else normalize(document)


def _rules(objects: DesiredSet, context: Context) -> list[Finding]:
    context = with_nodes((node.body for node in objects.of_kind(NODE)), context)
    asked = providers_of(objects.kinds())
    return [finding for provider in asked for finding in provider.check(objects, context)]


def _already_true(found: Sequence[Finding], context: Context) -> set[tuple[object, ...]]:
    """What the same rules say of the cluster as it is: a team must be able to start from there."""
    kinds = {*BY_KIND, *(finding.object.id.type for finding in found if finding.object)}
    live = (Desired.unplaced(body) for kind in kinds for body in context.select(every(kind)))
    return {_gist(finding) for finding in _rules(DesiredSet(live), context)}


def _gist(finding: Finding) -> tuple[object, ...]:
    return finding.code, finding.object and finding.object.id, finding.path, finding.message


def without_echoes(findings: Sequence[Finding]) -> list[Finding]:
    """A schema's error says it all: warnings about the same line go."""
    refused = {
        (f.file, f.line) for f in errors(findings) if f.code.startswith("schema/") and f.line
    }
    return [f for f in findings if f.severity == "error" or (f.file, f.line) not in refused]


def _distinct(findings: Sequence[Finding]) -> list[Finding]:
    """One mistake, one finding: pools repeat their definition's."""
    kept: dict[tuple[object, ...], Finding] = {}
    for finding in without_echoes(findings):
        kept.setdefault((finding.code, finding.file, finding.line, finding.message), finding)
    return sorted(kept.values(), key=lambda f: (f.file or "", f.line or 0))


def _or_offline(ask: Callable[[Context], T], context: Context) -> T:
    try:
        return ask(context)
    except Unreadable:
        return ask(replace(context, live=None))


def _unreadable(error: Unreadable) -> Finding:
    return Finding(
        severity="warning",
        code="cluster/unreadable",
        message=f"the checks ran without the live cluster: {error}",
        hint="Grant that right to have nodes and operators taken into account.",
    )
