"""What must be true after a run. Each check returns the objects that break it."""

from gitopsd.model.resources import InventorySpec
from gitopsd.planning.inventory import decode
from tests.faults.story import key_of


def differs_from_git(trial):
    live, expected = trial.owned(), trial.story.expected
    return [key for key, body in expected.items() if not _matches(live.get(key), body)]


def orphaned(trial):
    """Still there though Git has dropped it, or unknown to the inventory."""
    owned = trial.owned().keys()
    return sorted(owned - (trial.story.expected.keys() & _inventory(trial)))


def unlisted(trial):
    """This one holds at any instant: what the inventory lacks would never be pruned."""
    return sorted(trial.owned().keys() - _inventory(trial))


def _inventory(trial):
    stored = trial.kube.get("Inventory", trial.team.name, trial.namespace)
    entries = decode(InventorySpec.model_validate(stored["spec"])) if stored else {}
    return {(id.kind, id.name) for id in entries}


def deleted_though_wanted(trial):
    """Even if it was created again. A deletion needs an earlier commit that dropped the object."""
    deletions = [sent for sent in _writes(trial) if sent.method == "DELETE"]
    return [
        key
        for key, path in trial.paths.items()
        for sent in deletions
        if sent.path == path and sent.time < trial.dropped_at.get(key, float("inf"))
    ]


def applied_though_held(trial):
    """Even if it was changed back."""
    written = {sent.path for sent in _writes(trial) if sent.time >= trial.held_since}
    return sorted(key for key in trial.story.held if trial.paths[key] in written)


CHECKS = (differs_from_git, orphaned, deleted_though_wanted, applied_though_held)


def broken(trial):
    return {check.__name__: found for check in CHECKS if (found := check(trial))}


def _writes(trial):
    return [sent for sent in trial.proxy.work() if sent.forwarded and sent.writes]


def _matches(live, wanted):
    if live is None or live["metadata"].get("deletionTimestamp"):
        return False
    # These get no defaults, so a key that Git has dropped shows too.
    if key_of(wanted)[0] in ("ConfigMap", "Secret", "Widget", "Gadget"):
        return all(live.get(field) == wanted.get(field) for field in ("data", "spec"))
    return _contains(live["spec"], wanted["spec"])


def _contains(live, wanted):
    if isinstance(wanted, dict) and isinstance(live, dict):
        return all(_contains(live.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(live, list):
        return len(live) == len(wanted) and all(map(_contains, live, wanted))
    return live == wanted
