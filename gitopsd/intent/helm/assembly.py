"""What Helm printed, sorted into a release's objects and hooks."""

from collections.abc import Iterable, Iterator

from gitopsd.intent.helm.renderer import Output
from gitopsd.model.fields.paths import dig
from gitopsd.model.helm import generated
from gitopsd.model.helm.rendered import HOOK_ANNOTATION, ChartObject, Hook, RenderedChart, listed
from gitopsd.model.objects import ObjectId
from gitopsd.model.record import Json

_UPGRADE = frozenset({"pre-upgrade", "post-upgrade"})
_OTHERS = frozenset({"pre-install", "post-install", "pre-delete", "post-delete"})


def assemble(release: ObjectId, output: Output, skipped: tuple[str, ...] = ()) -> RenderedChart:
    """Drops test and rollback hooks, and those whose names start with one of `skipped`."""
    objects = [
        ChartObject(*generated.find(body, output.twins))
        for body in output.bodies
        if dig(body, "metadata", "annotations", HOOK_ANNOTATION) is None
    ]
    for_upgrade = output.upgrade_hooks
    hooks = [
        *_hooks(output.bodies, _OTHERS | _UPGRADE if for_upgrade is None else _OTHERS, output),
        *_hooks(for_upgrade or (), _UPGRADE, output),
    ]
    kept = [hook for hook in hooks if not hook.id.name.startswith(skipped)]
    kept.sort(key=lambda hook: hook.rank)
    return RenderedChart(release, output.title, output.change, objects, kept)


def _hooks(bodies: Iterable[Json], phases: frozenset[str], output: Output) -> Iterator[Hook]:
    for body in bodies:
        if own := listed(body, HOOK_ANNOTATION) & phases:
            yield Hook(*generated.find(body, output.twins), own)
