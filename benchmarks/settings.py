"""How much is measured."""

import math
from dataclasses import dataclass

REFERENCE_SIZE = 2_000
"""The size at which ratios to kubectl have a target."""


@dataclass(frozen=True)
class Settings:
    sizes: tuple[int, ...] = (200, REFERENCE_SIZE, 10_000)
    repeats: int = 3
    nodes: int = 500
    pods: int = 2_000
    commits: int = 3
    """For each repeat, as are the hand edits."""
    edits: int = 20
    soak_rounds: int = 1_000
    syncs: int = 100
    kubectl: bool = True
    """Whether kubectl is measured too."""
    quiet_seconds: float = 1.2
    """Silence that shows the controller to be done. It puts some work off for a second."""

    @property
    def long_repeats(self) -> int:
        """For work that takes about a minute or more."""
        return math.ceil(self.repeats / 3)

    def repeats_at(self, size: int) -> int:
        return self.repeats if size <= REFERENCE_SIZE else self.long_repeats
