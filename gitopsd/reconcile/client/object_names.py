"""An object's name as a person types it."""

from collections.abc import Mapping

from gitopsd.cluster.discovery import Served
from gitopsd.model.findings import failure, nearest
from gitopsd.model.objects import ObjectId, ObjectRef


def find_object(text: str, known: Mapping[ObjectId, str], served: Served) -> ObjectRef:
    """`KIND/NAME` or `KIND/NAMESPACE/NAME`, with the kind in any form that kubectl takes."""
    word, *rest = text.split("/")
    if len(rest) not in (1, 2):
        hint = "Write KIND/NAME, or KIND/NAMESPACE/NAME."
        raise failure("sync/bad-object", f"{text} does not name an object", hint)
    spelling, _, group = word.lower().partition(".")

    def is_kind(id: ObjectId) -> bool:
        resources = served.get(id.type, {}).values()
        names = {id.kind.lower(), *(n for r in resources for n in (r.plural, *r.short_names))}
        return spelling in names and id.group.startswith(group)

    found = [
        id
        for id in known
        if id.name == rest[-1] and rest[:-1] in ([], [id.namespace]) and is_kind(id)
    ]
    if len(found) == 1:
        return ObjectRef.to(found[0], known[found[0]])
    if found:
        hint = f"Name one of: {', '.join(map(str, sorted(found)[:10]))}."
        raise failure("sync/bad-object", f"{text} names {len(found)} objects", hint)
    close = nearest(text, (f"{id.kind}/{id.name}" for id in known))
    hint = f'Did you mean "{close}"?' if close else "`gitopsd drift` lists the drifted objects."
    raise failure("sync/bad-object", f"the Sync has no object {text}", hint)
