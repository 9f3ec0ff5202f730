"""One object's situation, which decides how it is compared, and what that comparison finds."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from gitopsd.model.objects import ObjectId
from gitopsd.model.plan import Drift
from gitopsd.planning.errors import ObjectError
from gitopsd.planning.inventory import EXPIRED, Entry
from gitopsd.planning.steps import Step
from gitopsd.planning.wanted import Wanted


class Situation(Enum):
    IN_SYNC = auto()
    """Both digests match the inventory's, so it costs no request."""
    NEW = auto()
    """Git wants it, and this Sync has not applied it yet."""
    CHANGED = auto()
    """Git wants it otherwise than it was applied."""
    MAYBE_DRIFTED = auto()
    """Git wants nothing new of it, but the live object has changed or is gone."""
    REMOVED = auto()
    """It has left Git."""
    EXTERNAL = auto()
    """Another program writes it."""


def classify(
    wanted: Wanted | None, entry: Entry | None, live: str | None, *, has_commit: bool = True
) -> Situation:
    """`live` is the live digest. With no commit to apply, nothing is wanted or removed."""
    unchanged = bool(entry and wanted and wanted.digest == entry.wanted and not entry.leaving)
    if entry and entry.live == live and (unchanged or not has_commit):
        return Situation.IN_SYNC
    if entry and entry.live == EXPIRED and live is None and (unchanged or not has_commit):
        return Situation.IN_SYNC
    watched = entry is not None and entry.role == "watched"
    if wanted.desired.writer if wanted else watched:
        return Situation.EXTERNAL
    if wanted is None:
        return Situation.REMOVED if has_commit else Situation.MAYBE_DRIFTED
    if entry is None or not entry.wanted or watched:
        return Situation.NEW
    return Situation.MAYBE_DRIFTED if entry.wanted == wanted.digest else Situation.CHANGED


class DiffKey(NamedTuple):
    """All that an object's diff depends on: the same key needs no second look."""

    id: ObjectId
    situation: Situation
    wanted: Wanted | None
    entry: Entry | None
    seen: str | None
    """The live digest, where the object was listed."""
    leaves: bool = False
    """There is a commit to apply, and it does not want the object."""
    undo_additions: bool = False
    wait: str = ""
    """Why the change cannot be made yet, where that is known beforehand."""
    namespace_is_new: bool = False
    sets_up_gpus: bool = False


@dataclass(frozen=True, slots=True)
class ObjectDiff:
    """What comparing one object found."""

    change: Step | None = None
    """The write that the commit asks for."""
    healing: Step | None = None
    """The write that undoes `drift`."""
    drift: Drift | None = None
    entry: Entry | None = None
    """To record in the inventory, with no write."""
    forget: bool = False
    """To drop from the inventory, with no write."""
    wait: str = ""
    error: ObjectError | None = None
    """What no other step of the plan can mend."""
    recheck: bool = False
    """It rests on something that may change with no event, so it is compared again later."""
    judged: bool = True
    """False where nothing could be learnt about drift."""
    no_baseline: bool = False
    """It has drifted, but the commit that it came from cannot be read."""
