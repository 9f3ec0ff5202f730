"""GPU software that another tool installs: what a change of its release or its objects does."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from gitopsd.deployers import READERS, argo, flux, k3s, releases_of
from gitopsd.deployers.software import identify, mentions
from gitopsd.model.charts import CHART, ChartRelease
from gitopsd.model.desired import Desired
from gitopsd.model.documents import Document, Nowhere
from gitopsd.model.fields.paths import dig, scalars_of
from gitopsd.model.impact import Impact, combined, not_assessed
from gitopsd.model.objects import DAEMON_SET, DEPLOYMENT, Kind, ObjectId, canonical
from gitopsd.model.record import Json
from gitopsd.parsing.texts import Text
from gitopsd.providers import helm
from gitopsd.providers.base import State
from gitopsd.providers.charts import Rendered
from gitopsd.providers.context import Context
from gitopsd.providers.forecast.operators import image_of
from gitopsd.providers.kubernetes.scope import is_built_in
from gitopsd.providers.registry import BY_KIND, PROVIDERS

SUBSCRIPTION = Kind("operators.coreos.com", "Subscription")
_UNFOLLOWED = {
    Kind("nvidia.com", "GPUCluster"): "sets up the GPUs",
    Kind("mellanox.com", "NicClusterPolicy"): "sets up the network driver under the GPUs' own",
    Kind("kmm.sigs.x-k8s.io", "Module"): "loads a kernel module",
    Kind("nfd.openshift.io", "NodeFeatureDiscovery"): "gives the nodes their GPU labels",
}
_APPS = (argo.APPLICATION_SET, flux.KUSTOMIZATION)
# Each installs a chart or a package, which the GPUs' software may be.
_INSTALLERS = frozenset(
    {
        SUBSCRIPTION,
        *_APPS,
        Kind("addons.cluster.x-k8s.io", "HelmChartProxy"),
        Kind("application.giantswarm.io", "App"),
        Kind("helm.crossplane.io", "Release"),
        Kind("helm.k0sproject.io", "Chart"),
        Kind("fleet.cattle.io", "HelmOp"),
        Kind("config.projectsveltos.io", "ClusterProfile"),
        Kind("olm.operatorframework.io", "ClusterExtension"),
        Kind("policy.open-cluster-management.io", "Policy"),
    }
)
_SOURCES = (Kind(flux.SOURCES, kind) for kind in ("OCIRepository", "HelmChart", "GitRepository"))
KINDS = frozenset({*READERS, *_UNFOLLOWED, *_INSTALLERS, *_SOURCES, k3s.HELM_CHART_CONFIG})
"""The kinds whose objects `forecast` reads."""
_PACING = ("interval", "retryInterval", "timeout", "wait", "dependsOn", "healthChecks")
_OLM_PACKAGE = ("name", "channel", "source", "startingCSV", "config", "installPlanApproval")

Assess = Callable[[State, State], dict[ObjectId, Impact]]


class Pair(NamedTuple):
    """One release of GPU software, before and after a change."""

    before: Rendered | None
    after: Rendered | None

    @property
    def releases(self) -> list[ChartRelease]:
        return [side.release for side in self if side]

    @property
    def ids(self) -> list[ObjectId]:
        """Its declaration first, then the objects that it is read from."""
        each = reversed(self.releases)
        return list(dict.fromkeys(id for it in each for id in (it.document.id, *it.inputs)))


@dataclass(frozen=True)
class Among:
    """The surroundings of a release that are some objects, and no files."""

    documents: Mapping[ObjectId, Document]

    def find(self, kind: Kind, namespace: str, name: str) -> Document | None:
        ids = (ObjectId(*kind, space, name) for space in (namespace, "default", ""))
        return next(filter(None, map(self.documents.get, ids)), None)

    def texts(self, repository: str, pattern: str) -> list[Text] | None:
        return None

    def releases(self) -> list[ChartRelease]:
        carriers = (it for id, it in self.documents.items() if id[:2] in READERS)
        return [release for document in carriers for release in releases_of(document, self)]


def is_read(id: ObjectId) -> bool:
    may_install = id[:2] == DAEMON_SET or not is_built_in(id.type)
    return id[:2] in KINDS or (may_install and _names_software(id.name))


def is_operator(id: ObjectId) -> bool:
    return id[:2] == DEPLOYMENT and any(provider.is_operator(id) for provider in PROVIDERS)


def inputs(body: Json) -> Iterator[ObjectId]:
    """The objects that the releases of a HelmRelease or its like are read from."""
    for release in releases_of(Document(body, Nowhere()), Among({})):
        yield from release.inputs


def paired(
    old: Sequence[ChartRelease], new: Sequence[ChartRelease], context: Context
) -> list[Pair]:
    """Those of GPU software, each with what it was before it was renamed, moved or rewritten."""
    left = [release for release in old if helm.software_of(release)]
    twins = {release: None for release in new if helm.software_of(release)}
    found: dict[ChartRelease, ChartRelease | None] = dict(twins)
    for likeness in (_same_place, _same_object, helm.software_of):
        for release in (release for release in twins if found[release] is None):
            found[release] = next((it for it in left if likeness(it) == likeness(release)), None)
            left = [it for it in left if it is not found[release]]
    pairs = [Pair(helm.render(release, context), None) for release in left]
    for release, twin in found.items():
        before = helm.render(twin, context, later=release.version) if twin else None
        after = helm.render(release, context, before)
        if before and _is_unknown(before, after):
            before = replace(before, objects=after.objects)
        pairs.append(Pair(before, after))
    return pairs


def _is_unknown(before: Rendered, after: Rendered) -> bool:
    """What has no table, or can no longer be read, is neither a deletion nor a default."""
    old, new = ({gap.reason for gap in it.release.unread if gap.blinds} for it in (before, after))
    return None in (before.version, after.version) or old != new


def pairs_in(before: State, after: State, context: Context) -> list[Pair]:
    old, new = (
        Among({id: Document(body, Nowhere()) for id, body in state.items()}).releases()
        if any(id[:2] in READERS for id in state)
        else []
        for state in (before, after)
    )
    return paired(old, new, context)


def rendered(side: Rendered | None) -> dict[ObjectId, Desired]:
    return {desired.id: desired for desired in side.objects} if side else {}


def forecast(
    before: State, after: State, pairs: Sequence[Pair], assess: Assess, follows_apps: bool
) -> dict[ObjectId, Impact]:
    """`assess` gets the states with what the charts render, whose impact goes to its cause."""
    if not pairs and not any(map(is_read, (*before, *after))):
        return assess(before, after)
    changed = [id for id in {**before, **after} if before.get(id) != after.get(id)]
    others = [id for id in changed if is_read(id) and not (follows_apps and id.type in _APPS)]
    others = [id for id in others if not _comes_with_operator(id, before, after)]
    parts = [(id, _unfollowed(id, before.get(id), after.get(id))) for id in others]
    old, new = ({i: b for pair in pairs for i, b in _stored(pair[n]).items()} for n in (0, 1))
    causes: dict[ObjectId, list[ObjectId]] = {}
    for pair in pairs:
        ids = [id for id in pair.ids if id in changed] or pair.ids[:1]
        parts += [(id, helm.compare(*pair)) for id in ids]
        made = {*rendered(pair.before), *rendered(pair.after)} - {*before, *after}
        if any(old.get(id) != new.get(id) for id in made):
            causes |= dict.fromkeys(made, ids)
    everyone = list(dict.fromkeys(id for ids in causes.values() for id in ids))
    for id, impact in assess({**old, **before}, {**new, **after}).items():
        is_real = id in before or id in after
        blamed = [id] if id in changed else causes.get(id) or everyone
        parts += [(cause, impact) for cause in blamed or ([id] if is_real else changed)]
    found: dict[ObjectId, Impact] = {}
    for id, impact in (part for part in parts if part[1] != Impact()):
        found[id] = combined([found[id], impact]) if id in found else impact
    return found


def _comes_with_operator(id: ObjectId, before: State, after: State) -> bool:
    """The operator's own node labeller, as the operator is installed or upgraded.

    It stops no pod, and an upgrade is held for the operator's sake.
    """
    if id[:2] != DAEMON_SET or id not in after or "node-feature-discovery" not in id.name:
        return False
    operators = (it for it in after if it.namespace == id.namespace and is_operator(it))
    return any(image_of(before.get(it)) != image_of(after[it]) for it in operators)


def _stored(side: Rendered | None) -> dict[ObjectId, Json]:
    from gitopsd.providers.schema import with_defaults

    return {
        id: with_defaults(it.body, side.version) if side and id.type in BY_KIND else it.body
        for id, it in rendered(side).items()
    }


def _unfollowed(id: ObjectId, before: Json | None, after: Json | None) -> Impact:
    """Of an object that installs or sets up GPU software in a way that nothing here follows."""
    old, new = (dig(body, "spec") for body in (before, after))
    if id.type == SUBSCRIPTION:
        return _subscription(id, old, new)
    if id.type == DAEMON_SET:
        does, is_same = "runs GPU software", dig(old, "template") == dig(new, "template")
    elif id.type in _UNFOLLOWED:
        does, is_same = _UNFOLLOWED[id.type], old == new
    elif _installs(id.type, old) or _installs(id.type, new):
        does, is_same = "installs GPU software", _essence(old) == _essence(new)
    else:
        return Impact()
    reason = f"{id} {does}, and gitopsd does not follow what it makes"
    hint = "Check in its own documentation what the change restarts."
    return Impact() if is_same else not_assessed(reason, hint)


def _installs(kind: Kind, spec: Json | None) -> bool:
    """Of a kind that is not known, it must name a chart of GPU software and a version."""
    if kind in _INSTALLERS:
        return mentions(canonical(_essence(spec)))
    fields = [(str(path[-1]), str(value)) for path, value in scalars_of(spec) if len(path) < 4]
    names = (value for key, value in fields if key in ("name", "chart", "chartName", "package"))
    is_versioned = any("version" in key.lower().removeprefix("apiversion") for key, _ in fields)
    is_followed = kind in KINDS or kind in BY_KIND or kind.group == CHART.group
    return not is_followed and is_versioned and any(map(identify, names))


def _essence(spec: Json | None) -> Json | None:
    return {k: v for k, v in spec.items() if k not in _PACING} if isinstance(spec, dict) else spec


def _subscription(id: ObjectId, old: Json | None, new: Json | None) -> Impact:
    package = str(dig(new or old, "name", default=id.name))
    changed = [key for key in _OLM_PACKAGE if dig(old, key) != dig(new, key)]
    if not (changed and old and (identify(package) or mentions(package))):
        return Impact()
    reason = f"the Subscription to {package} is deleted"
    if new:
        was, becomes = (dig(spec, changed[0], default="none") for spec in (old, new))
        move = "changes" if changed[0] == "config" else f"moves from {was} to {becomes}"
        reason = f"the {changed[0]} of {package} {move}, and the catalog decides what OLM installs"
    return not_assessed(reason, "Plan for an upgrade of the operator, which restarts its drivers.")


@lru_cache(maxsize=16384)
def _names_software(name: str) -> bool:
    return bool(identify(name)) or mentions(name)


def _same_object(release: ChartRelease) -> object:
    return release.document.id, helm.software_of(release)


def _same_place(release: ChartRelease) -> object:
    return release.document.origin.locate(()).file, _same_object(release)
