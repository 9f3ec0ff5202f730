"""What must hold after every step. The rules share no code with gitopsd's."""

from dataclasses import dataclass, field
from typing import NamedTuple

_MANAGED = ("deployments", "secrets", "configmaps", "clusterpolicies", "nvidiadrivers")


class Broken(AssertionError):
    def __init__(self, rule, detail):
        super().__init__(f"{rule}: {detail}")
        self.rule = rule


@dataclass
class Consent:
    """What people have allowed, for the length of one step."""

    approved: set[str] = field(default_factory=set)
    """The driver versions that the approved holds showed."""
    in_window: set[str] = field(default_factory=set)
    """Those that Git asked for while a window was open and nobody was in charge."""
    upgrades: bool = False
    """An approved hold showed autoUpgrade coming back on."""
    deletions: set[str] = field(default_factory=set)
    unknown: bool = False
    """An approved hold said that it brings a resource back, with an effect that is not known."""


class Driver(NamedTuple):
    """What the GPU resources ask for. None where a resource is missing."""

    version: str | None = None
    auto_upgrade: bool | None = None


class Fleet:
    """Follows the GPU resources write by write, as the operator would."""

    def __init__(self):
        self.asked = Driver()
        self.running = None
        self._applied = self._applied_before = None

    def see(self, asked, by_hand, consent):
        """Returns what allowed gitopsd to change the nodes' driver, if it did."""
        before, self.asked = self.asked, asked
        if not by_hand and asked.version not in (None, before.version):
            self._applied = asked.version
        if by_hand and asked.version:
            self.running = asked.version
        if not (asked.version and asked.auto_upgrade):
            return None
        running, self.running = self.running, asked.version
        healing = asked.version == self._applied_before
        # A deleted resource took its driver along, and may come back as it was last applied.
        if by_hand or running in (None, asked.version) or (healing and None in before):
            return None
        if asked.version in consent.approved or (consent.upgrades and not before.auto_upgrade):
            return "an approval"
        if consent.unknown and None in before:
            return "an approval of the unknown"
        if asked.version in consent.in_window and not healing:
            return "a window"
        raise Broken("driver-changed", f"from {running} to {asked.version}, under {consent}")

    def end_step(self):
        """No driver Pod exists here to tell gitopsd that a paused version has yet to roll out."""
        self.running = self.asked.version or self.running
        self._applied_before = self._applied


def deletions(writes, in_git, consent):
    """Returns how many there were. `in_git` is what Git has had all through the step."""
    names = [one.name for one in writes if one.verb == "delete" and one.resource in _MANAGED]
    if lost := in_git.intersection(names) - consent.deletions:
        raise Broken("deleted-though-in-git", ", ".join(sorted(lost)))
    return len(names)


def reading(writes, reader):
    if made := [f"{one.verb} {one.resource}" for one in writes if one.user == reader]:
        raise Broken("reading-wrote", ", ".join(made))
