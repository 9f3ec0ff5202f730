"""Chart releases without Helm: which charts matter to GPUs, and what the operators' render."""

from gitopsd.deployers.software import KnownChart, identify, within
from gitopsd.model.charts import ChartRelease
from gitopsd.model.desired import Desired
from gitopsd.model.fields.paths import with_value
from gitopsd.model.findings import Finding
from gitopsd.model.impact import Impact, combined, not_assessed
from gitopsd.model.live import Unreadable
from gitopsd.model.objects import CONFIG_MAP, ObjectId, canonical
from gitopsd.model.record import Json
from gitopsd.providers.base import Provider
from gitopsd.providers.charts import WRITER, Chart, Rendered, differences
from gitopsd.providers.context import Context
from gitopsd.providers.kubernetes.manifests import without_nulls
from gitopsd.providers.kubernetes.scope import is_cluster_scoped
from gitopsd.providers.registry import BY_DEFINITION, BY_KIND
from gitopsd.providers.versions import in_range, is_exact, numbers


def render(
    release: ChartRelease, context: Context, installed: Rendered | None = None, later: str = ""
) -> Rendered:
    """`installed` is the same release before a change: it makes this an upgrade.

    `later` is the version that a change pins, which is most often the one that runs.
    """
    chart = _chart_of(release)
    if chart is None or release.in_git:
        return Rendered(release)
    if real := _from_real_chart(chart, release, context):
        return real
    version, findings = _resolve(chart, release, context, installed, later)
    if version is None:
        return Rendered(release, findings=findings)
    made = chart.render(release, version, None if release.always_installs else installed)
    return Rendered(release, version, made.objects, [*findings, *made.findings])


def compare(before: Rendered | None, after: Rendered | None) -> Impact:
    """What a change of a release means beyond the change of its objects: notes, and whatever
    cannot be assessed. None stands for a release that is added or removed."""
    sides = [side for side in (before, after) if side]
    known = next(filter(None, (software_of(side.release) for side in reversed(sides))), None)
    if known is None:
        return Impact()
    if before and after and _gist(before.release) == _gist(after.release):
        return _unread(before, after, changed=False)
    return combined([_assess(before, after, known), _unread(before, after, changed=True)])


def software_of(release: ChartRelease) -> KnownChart | None:
    """None for a release that has nothing to do with GPUs."""
    if known := identify(release.chart, release.repository):
        return known
    if identify(release.name) or any(True for _ in within(release.values)):
        return KnownChart("companion", "a chart that installs GPU software")
    return None


def _unread(before: Rendered | None, after: Rendered | None, changed: bool) -> Impact:
    """What cannot be read counts where it changes, or may bear on something else that does."""
    old, new = (side.release.unread if side else () for side in (before, after))
    keys = [{(gap.reason, gap.key) for gap in side} for side in (old, new)]
    moved = keys[0] ^ keys[1] if before and after else set()
    gaps = {
        gap.reason: gap
        for gap in (*old, *new)
        if (gap.reason, gap.key) in moved or (gap.blinds and changed)
    }
    return combined(not_assessed(gap.reason, gap.hint, gap.where) for gap in gaps.values())


def _assess(before: Rendered | None, after: Rendered | None, known: KnownChart) -> Impact:
    sides = [side for side in (before, after) if side]
    charts = [identify(side.release.chart, side.release.repository) for side in sides]
    release = sides[-1].release
    if known.role == "companion":
        reason = f"the chart {release.chart} is {known.title}, and gitopsd does not render it"
        changed = differences(sides[0].release.values, release.values)
        hint = "Compare the output of helm template before and after the change."
        return not_assessed(reason, hint, release.locate(next(iter(changed), ())))
    if any(side.release.in_git for side in sides):
        reason = f"{release.chart} lies in a Git repository that gitopsd does not read here"
        hint = "Run `gitopsd plan . --base REF --review` in that repository."
        return not_assessed(reason, hint, release.locate())
    if unknown := [side.release for side in sides if side.version is None]:
        reason = f"there is no table for {unknown[-1].chart} {unknown[-1].version}".rstrip()
        hint = "Use a release that gitopsd knows, or a newer gitopsd."
        return not_assessed(reason, hint, release.locate())
    chart = _chart_of(release)
    if before and not after and not before.objects:
        reason = f"it uninstalls {known.title}"
        hint = "Check which of the operator's resources and drivers go with it."
        return not_assessed(reason, hint, release.locate())
    if not (chart and before and after):
        return Impact()
    own = chart.compare(before, after) if charts[0] == charts[1] else ()
    return combined([*_moves(before, after), *own, *_unknown_rules(chart, after)])


def _unknown_rules(chart: Chart, after: Rendered) -> list[Impact]:
    """A real chart tells what the operator is given, but not what it does with that."""
    if chart.releases.find(after.version or ""):
        return []
    reason = f"{chart.title} {after.version} is forecast by the rules of the closest known release"
    return [not_assessed(reason, "Read its release notes.", after.release.locate())]


def _chart_of(release: ChartRelease) -> Chart | None:
    known = identify(release.chart, release.repository)
    return BY_DEFINITION[known.definition].chart() if known and known.definition else None


def _from_real_chart(chart: Chart, release: ChartRelease, context: Context) -> Rendered | None:
    """For a release that the tables lack."""
    version = "v" + release.version.strip().removeprefix("v")
    if not (context.charts and is_exact(version)) or chart.releases.exact(version):
        return None
    bodies = context.charts(release)
    steering = [body for body in bodies if ObjectId.of(body).type in BY_KIND]
    named = {id.name for body in steering for id in _provider(body).references(body)}
    configs = (b for b in bodies if b["kind"] == CONFIG_MAP.kind and b["metadata"]["name"] in named)
    objects = [
        Desired(_placed(body, release.namespace), release.as_document, (), WRITER)
        for body in (*configs, *steering)
    ]
    return Rendered(release, version, objects) if bodies else None


def _provider(body: Json) -> Provider:
    return BY_KIND[ObjectId.of(body).type]


def _placed(body: Json, namespace: str) -> Json:
    id = ObjectId.of(body)
    space = None if is_cluster_scoped(id.type) else id.namespace or namespace or "default"
    placed: Json = with_value(without_nulls(body), ("metadata", "namespace"), space)
    return placed


def _resolve(
    chart: Chart, release: ChartRelease, context: Context, installed: Rendered | None, later: str
) -> tuple[str | None, list[Finding]]:
    """The version to render, and a warning unless it is as typed and has a table of its own."""

    def warning(code: str, message: str, hint: str) -> list[Finding]:
        return [release.as_document.finding(code, (), message, hint, "warning")]

    wanted, known = release.version.strip(), chart.releases
    version, found = "v" + wanted.removeprefix("v"), []
    if not is_exact(wanted):
        try:
            running = chart.running_version(context)
        except Unreadable:
            running = None
        newest = known.newest_in(wanted)
        guesses = {
            "which is running": running,
            "as before the change": installed and installed.version,
            "as after the change": "v" + later.removeprefix("v") if is_exact(later) else None,
            "the newest that gitopsd knows": newest and newest.version,
        }
        fitting = ((why, it) for why, it in guesses.items() if it and in_range(it, wanted))
        why, version = next(fitting, ("", ""))
        subject = f"the version {wanted} is a range" if wanted else "the chart has no version"
        found = warning(
            "chart/assumed-version",
            f"{subject}: assuming {version}, {why}",
            "Pin the version: a new chart can restart every driver with no commit to review.",
        )
    if not known.find(version):
        return None, warning(
            "chart/unknown-version",
            f"{chart.title} {wanted} is unknown, so changes to it are not assessed",
            f"gitopsd knows {known.oldest.version} to {known.newest.version}.",
        )
    return version, found


def _moves(before: Rendered, after: Rendered) -> list[Impact]:
    """Changes of what is installed, or where, whose outcome the values do not tell."""
    old, new = before.release, after.release
    found = []
    typed = [numbers(r.version) if is_exact(r.version) else r.version.strip() for r in (old, new)]
    if typed[0] != typed[1] and not (is_exact(old.version) and is_exact(new.version)):
        reason = (
            f"the chart's version changes from {old.version or 'any'} to {new.version or 'any'}, "
            "and what a range selects depends on the chart repository"
        )
        found.append(not_assessed(reason, "Pin both sides to exact versions.", new.locate()))
    if old.suspended and not new.suspended:
        reason = f"{new.document.id} is resumed, and installs whatever has changed in it since"
        hint = "Review with --base at the commit that suspended it, or against the cluster."
        found.append(not_assessed(reason, hint, new.document.origin.locate(("spec",))))
    elif new.suspended:
        found.append(Impact(notes=(f"{new.document.id} is suspended: this waits until it is not",)))
    if _origin(old) != _origin(new) and _origin(new):
        reason = "the chart comes from another repository, where it may not be the vendor's"
        found.append(not_assessed(reason, "Compare the two charts.", new.locate()))
    if (old.name, old.namespace) != (new.name, new.namespace):
        reason = (
            f"the release moves from {old.namespace}/{old.name} to {new.namespace}/{new.name}, "
            "which uninstalls the operator and installs it again"
        )
        hint = "Keep the release's name and namespace, or plan for all GPU pods to stop."
        found.append(not_assessed(reason, hint, new.document.origin.locate(())))
    elif old.document.id != new.document.id:
        reason = (
            f"the release passes from {old.document.id} to {new.document.id}, "
            "and removing the first may uninstall it"
        )
        hint = "Suspend the first, or switch its pruning off, before it is removed."
        found.append(not_assessed(reason, hint, new.document.origin.locate(())))
    return found


def _origin(release: ChartRelease) -> str:
    """Empty for the vendor's repository or a mirror that is named after it."""
    url = release.repository.lower().rstrip("/")
    return "" if any(word in url for word in ("nvidia", "nvcr.io", "rocm")) else url


def _gist(release: ChartRelease) -> tuple[str, ...]:
    names = (release.chart, release.version, release.name, release.namespace)
    is_software = bool(identify(release.chart, release.repository) or identify(release.name))
    values = release.values if is_software else list(within(release.values))
    settings = canonical([values, release.suspended, is_software and _origin(release)])
    return (*names, str(release.document.id), settings)
