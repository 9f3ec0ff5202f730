"""Intent that is at odds with the Cozystack that runs."""

from collections.abc import Iterator

from gitopsd.model.documents import Nowhere
from gitopsd.model.fields.paths import format_path
from gitopsd.model.findings import Finding
from gitopsd.model.objects import ADOPT_ANNOTATION
from gitopsd.model.ownership import adopts
from gitopsd.providers.cozystack import live
from gitopsd.providers.cozystack.catalog import GENERIC
from gitopsd.providers.cozystack.packages import NAME, OUROBOROS, PLATFORM
from gitopsd.providers.cozystack.releases import LEGACY_KEYS
from gitopsd.providers.cozystack.scene import Scene
from gitopsd.providers.cozystack.values import DISABLED, Values

_ADOPT = f'annotate this definition with {ADOPT_ANNOTATION}: "true" and approve the change'


def delivery(scene: Scene) -> Iterator[Finding]:
    platform = scene.platform
    if platform is None or platform.delivery is None:
        return
    running = live.packages(scene.context).get(PLATFORM)
    definition = platform.package.document
    if running is None or adopts(definition.body) or live.is_synced(running):
        return
    bundles = Values.of(running, scene.release).bundles
    if bundles and platform.delivery == "packages":
        state = f"has bundles on ({', '.join(bundles)}), so Helm writes the Packages"
        hint = f"Set delivery: platform to leave them to Helm. To take them over, {_ADOPT}."
    elif not bundles and platform.by_helm:
        state = "has all bundles off, so Helm does not write the Packages"
        hint = f"Set delivery: packages to keep it so. To hand them to Helm, {_ADOPT}."
    else:
        return
    message = f"delivery is {platform.delivery}, but the cluster's platform Package {state}"
    yield definition.finding("cozystack/delivery-conflict", ("spec", "delivery"), message, hint)


def second_writer(scene: Scene) -> Iterator[Finding]:
    """Beside a definition, the same Package twice is a duplicate like any other."""
    platform = scene.platform
    if platform and platform.delivery:
        return
    values = platform.values if platform else live.running_values(scene.context)
    for name, package in scene.packages.items():
        by_hand = package.writer is None and not isinstance(package.document.origin, Nowhere)
        if values and name in values.emitted and by_hand:
            yield package.finding(
                "cozystack/two-writers",
                NAME,
                f"the platform Package emits {name} too, and Helm restores its own fields at each "
                "upgrade",
                "Put the additions in the overrides of a CozystackPlatform, or stop the platform "
                "from emitting it.",
            )


def left_running(scene: Scene) -> Iterator[Finding]:
    platform = scene.platform
    if platform is None:
        return
    disabled = platform.values.names(DISABLED)
    for name, body in sorted(live.packages(scene.context).items()):
        source = scene.release.sources.get(name)
        from_bundle = live.made_by_platform(body) or (platform.by_helm and source and source.offer)
        # Pruning deals with what a Sync owns.
        if name in scene.packages or not from_bundle or live.is_synced(body):
            continue
        yield platform.finding(
            "cozystack/left-running",
            (*DISABLED, disabled.index(name)) if name in disabled else ("bundles",),
            f"{name} is no longer emitted, but its Package stays in the cluster and keeps running",
            f"To uninstall it, with any data that it holds: kubectl delete package.cozystack.io "
            f"{name}. To keep it, enable it or add its Package to the intent.",
            "warning",
        )


def ouroboros(scene: Scene) -> Iterator[Finding]:
    platform, switch = scene.platform, ("publishing", "proxyProtocol")
    if platform is None or "system" not in platform.values.bundles:
        return
    acknowledged = platform.values.get("publishing", "proxyProtocolAcknowledgeUnclean")
    if platform.values.get(*switch) or acknowledged:
        return
    if OUROBOROS in live.packages(scene.context):
        yield platform.finding(
            "cozystack/ouroboros",
            switch,
            f"publishing.proxyProtocol is off while the Package {OUROBOROS} still exists: the "
            "ingress would stop reading PROXY headers that the load balancer may still send",
            "Set it to true. Or turn the protocol off at the load balancer, delete that Package, "
            "and set publishing.proxyProtocolAcknowledgeUnclean: true.",
        )


def legacy_config_map(scene: Scene) -> Iterator[Finding]:
    platform = scene.platform
    if not platform or platform.values.system != GENERIC or "system" not in platform.values.bundles:
        return
    for settings in scene.context.select(live.LEGACY_SETTINGS):
        for key, value in sorted(settings.items()):
            path = LEGACY_KEYS[key]
            if not value or value == platform.values.get(*path):
                continue
            outcome = "" if platform.by_helm else ", which gitopsd would overwrite"
            yield platform.finding(
                "cozystack/legacy-configmap",
                path,
                f'ConfigMap cozy-system/cozystack sets {key} to "{value}", unlike '
                f"{format_path(path)}: Cozystack's chart takes the ConfigMap's value{outcome}",
                f'Set {format_path(path)} to "{value}", or remove the key from the ConfigMap.',
                "warning" if platform.by_helm else "error",
            )
