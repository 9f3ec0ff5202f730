"""Which Packages wait for which."""

from collections import defaultdict, deque
from collections.abc import Mapping

from gitopsd.model.record import Json
from gitopsd.providers.cozystack.catalog import Source, Variant
from gitopsd.providers.cozystack.packages import is_switched_off, list_at, variant_of


def chosen_variant(body: Json, sources: Mapping[str, Source]) -> Variant | None:
    source = sources.get(body["metadata"]["name"])
    return source.variants.get(variant_of(body)) if source else None


def installed_components(body: Json, sources: Mapping[str, Source]) -> list[str]:
    variant = chosen_variant(body, sources)
    components = variant.components if variant else ()
    return [name for name in components if not is_switched_off(body, name)]


def dependants(packages: Mapping[str, Json], sources: Mapping[str, Source]) -> dict[str, list[str]]:
    """For each name that some of the packages need, those that do, sorted."""
    found = defaultdict(list)
    for name, body in sorted(packages.items()):
        variant = chosen_variant(body, sources)
        for need in variant.needs if variant else ():
            if need not in list_at(body, "spec", "ignoreDependencies"):
                found[need].append(name)
    return dict(found)


def chains_to(name: str, needed_by: Mapping[str, list[str]]) -> list[tuple[str, ...]]:
    """For each Package that waits for this one, the shortest way there; the nearest first."""
    chains: dict[str, tuple[str, ...]] = {name: (name,)}
    queue = deque([name])
    while queue:
        need = queue.popleft()
        for dependant in needed_by.get(need, ()):
            if dependant not in chains:
                chains[dependant] = (dependant, *chains[need])
                queue.append(dependant)
    return list(chains.values())[1:]
