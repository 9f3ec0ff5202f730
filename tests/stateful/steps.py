"""The steps of a seed. Each is a line of words, and makes sense after any other."""

from random import Random

from tests.stateful.git import APPS, SYNCS, TYPOS

LENGTH = 100
_APPS = tuple(APPS)
_OBJECTS = (*APPS, "policy", "pool")
# A step's weight, and the choices for each of its arguments. `World` says what it does.
_STEPS = {
    "bump": (10,),
    "change": (4, _APPS),
    "drop": (4, _APPS),
    "add": (5, _APPS),
    "move": (3, (*APPS, *APPS, "gpu")),
    "typo": (2, (*APPS, "gpu"), TYPOS),
    "fix": (5,),
    "revert": (4,),
    "announce": (10,),
    "edit": (8, (*APPS, "driver", "autoUpgrade", "autoUpgrade")),
    "delete": (6, (*_OBJECTS, "policy")),
    "ack": (3, _OBJECTS, ("1s", "2s", "1h", "1h", "end")),
    "heal": (1, _OBJECTS),
    "suspend": (2, SYNCS),
    "resume": (4, SYNCS),
    "window": (5, ("open", "shut")),
    "sync": (2, SYNCS),
    "look": (3,),
    "approve": (4, ("now", "now", "what-was-seen")),
    "rollback": (1, SYNCS),
    "git": (4, ("down", "up", "up")),
    "restart": (0.5,),
    "read": (1.5, ("plan", "drift", "status", "history"), SYNCS),
}


def steps_of(seed):
    """Each seed favours some kinds of step, so that rare ones also come close together."""
    random = Random(seed)
    weights = [weight * random.choice([0.3, 1, 1, 2]) for weight, *_ in _STEPS.values()]
    names = random.choices(list(_STEPS), weights, k=LENGTH - 1)
    steps = [" ".join([name, *map(random.choice, _STEPS[name][1:])]) for name in names]
    return [f"start {('plain', 'pooled')[seed % 2]} {'adopt' if seed % 3 else 'refuse'}", *steps]


def shortest(steps, fails):
    """Leaves out ever smaller runs of steps for as long as the rest still fails."""
    size = len(steps) // 2
    while size:
        for at in reversed(range(1, len(steps), size)):
            if fails(fewer := steps[:at] + steps[at + size :]):
                steps = fewer
        size //= 2
    return steps
