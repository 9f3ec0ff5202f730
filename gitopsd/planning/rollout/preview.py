"""What a plan says of a rollout: the order of the nodes, and whom they wait for."""

from collections.abc import Iterator, Mapping, Sequence

from gitopsd.model.impact import Impact
from gitopsd.model.live import Unreadable
from gitopsd.model.objects import ObjectId
from gitopsd.model.rollout.drivers import Driver
from gitopsd.model.rollout.settings import RolloutSettings, Steering
from gitopsd.model.rollout.state import RolloutPlan, Upgrade, is_reversible, joined
from gitopsd.planning.rollout import order
from gitopsd.planning.rollout.jobs import is_bound, job_of, jobs_on, never_ends, work_on
from gitopsd.providers.context import Context
from gitopsd.providers.rollout import occupied
from gitopsd.providers.wording import listed

_UNSTEERED = (
    "spec.rollout cannot steer this driver change: the operator takes the nodes as it likes, "
    "and no window releases it"
)
_FORBIDDEN = "the Sync lacks the rights for a rollout, so an approval of this would be refused"


def previewed(
    impacts: Mapping[ObjectId, Impact], steering: Steering, context: Context
) -> dict[ObjectId, Impact]:
    """The impacts of one change, each with the rollout that they share, or word of its lack."""
    whole = joined(impact.rollout for impact in impacts.values())
    plan = _plan(whole.upgrades, steering, context) if whole else RolloutPlan()
    rejected = steering.rejected

    def completed(impact: Impact) -> Impact:
        upgrades = impact.rollout.upgrades if impact.rollout else ()
        if upgrades:
            own = plan.model_copy(update={"upgrades": upgrades})
            impact = impact.model_copy(
                update={"rollout": own, "at_once": impact.at_once or plan.batch}
            )
        if upgrades and steering.forbidden:
            impact = _for_a_person(impact, _FORBIDDEN)
        if any(upgrade.target in rejected for upgrade in upgrades):
            impact = _for_a_person(impact, "it was rolled back, so no window releases it again")
        return _for_a_person(impact, _UNSTEERED) if _escapes(impact, upgrades) else impact

    return {id: completed(impact) for id, impact in impacts.items()}


def _for_a_person(impact: Impact, note: str) -> Impact:
    return impact.model_copy(update={"needs_approval": True, "notes": (note, *impact.notes)})


def _escapes(impact: Impact, upgrades: Sequence[Upgrade]) -> bool:
    """Whether it stops a driver outside the rollout."""
    steered = {name for upgrade in upgrades for name in upgrade.nodes}
    return impact.disruptive and any(
        "remove-driver" in node.effects
        or ("restart-driver" in node.effects and node.name not in steered)
        for node in impact.nodes
    )


def _plan(upgrades: Sequence[Upgrade], steering: Steering, context: Context) -> RolloutPlan:
    settings, under_way = steering.settings, steering.under_way
    try:
        drivers = _drivers(upgrades, context)
    except Unreadable as error:
        return RolloutPlan(notes=(f"the order is unknown: {error}",))
    returning = under_way is not None and under_way.is_undone_by(upgrades)
    ready = [driver for driver in drivers if driver.node.ready]
    canaries = [] if returning else order.canaries(settings.canary, ready, ())
    first = [driver.node.name for driver in canaries]
    rest = order.groups(driver for driver in ready if driver.node.name not in first)
    later = [driver.node.name for driver in drivers if not driver.node.ready]
    jobs = [each.pod for driver in drivers for each in jobs_on(driver)]
    pods = [each.pod for driver in drivers for each in work_on(driver)]
    size = max(len(drivers), len(under_way.nodes) if under_way else 0)
    return RolloutPlan(
        order=(*first, *(driver.node.name for group in rest for driver in group), *later),
        canaries=tuple(first),
        batch=settings.slots(size) if size else None,
        waiting_for=tuple(sorted(map(str, jobs))),
        job_count=len(set(map(job_of, jobs))),
        moved=tuple(sorted(str(pod) for pod in pods if never_ends(pod))),
        moved_count=sum(map(never_ends, pods)),
        notes=(
            *(["it takes the rollout back: no canary, soak or check"] if returning else ()),
            *(() if returning else _safeguards(settings, drivers, upgrades)),
            *([f"upgraded once they are Ready: {listed(later)}"] if later else ()),
            *_blockers([str(pod) for pod in pods if is_bound(pod)]),
        ),
    )


def _drivers(upgrades: Sequence[Upgrade], context: Context) -> list[Driver]:
    nodes = {node.name: node for node in context.nodes}
    found: list[Driver] = []
    for upgrade in upgrades:
        own = [nodes.pop(name) for name in upgrade.nodes if name in nodes]
        found += occupied(own, upgrade.domain, context)
    return found


def _safeguards(
    settings: RolloutSettings, drivers: Sequence[Driver], upgrades: Sequence[Upgrade]
) -> Iterator[str]:
    canary = settings.canary
    soak = f"the canaries soak for {settings.soak}" if canary.count else "there is no canary"
    check = "each node is checked before it takes work" if settings.check else ""
    then = (
        "rolls it back"
        if settings.on_failure == "rollback" and is_reversible(upgrades)
        else "stops it"
    )
    yield "; ".join(filter(None, (soak, check, f"a failure {then}")))
    selector = canary.node_selector
    if selector and drivers and not any(driver.node.matches(selector) for driver in drivers):
        yield "canary.nodeSelector matches none of these nodes, so gitopsd picks the canaries"


def _blockers(pods: Sequence[str]) -> Iterator[str]:
    if pods:
        yield f"these neither end nor move, so their nodes wait until you stop them: {listed(pods)}"
