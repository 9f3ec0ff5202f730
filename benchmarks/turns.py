"""Lets two runs of the suite take turns, so that whatever slows the machine slows both."""

import math
import threading


class Stopped(Exception):
    """The other run was interrupted."""


class Turns:
    """Each side has a thread, and only the one that is behind runs. Who leads alternates."""

    def __init__(self, sides: int = 1) -> None:
        self._places: list[tuple[float, int]] = [(0, 0)] * sides
        self._moved = threading.Condition()
        self._stopped = False

    def next_sample(self, side: int) -> None:
        row, sample = self._places[side]
        self._wait_at(side, row, sample + 1)

    def next_row(self, side: int) -> None:
        """A side that gave up on a row waits here for the other."""
        self._wait_at(side, self._places[side][0] + 1, 0)

    def leave(self, side: int) -> None:
        with self._moved:
            self._places[side] = math.inf, 0
            self._moved.notify_all()

    def stop(self) -> None:
        with self._moved:
            self._stopped = True
            self._moved.notify_all()

    def _wait_at(self, side: int, row: float, sample: int) -> None:
        with self._moved:
            self._places[side] = row, sample
            self._moved.notify_all()
            self._moved.wait_for(lambda: self._stopped or self._behind() == side)
            if self._stopped:
                raise Stopped

    def _behind(self) -> int:
        places = self._places
        return min(range(len(places)), key=lambda n: (places[n], (n + places[n][1]) % 2))
