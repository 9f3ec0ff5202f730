"""Jobs that arrive and end at random. One seed always gives the same jobs at the same times."""

import threading
from itertools import count
from random import Random
from typing import Self

from conformance.rig import JOBS, job
from gitopsd.sandbox.kube import Kube

_AT_FIRST = 14
_SECONDS_APART = 1.5
_SECONDS = (4, 30)
_SHAPES = ((1, 1), (1, 2), (1, 4), (1, 4), (1, 8), (1, 8), (2, 8))
"""Pods, and GPUs for each. With the times above, they keep about three quarters of 96 GPUs busy."""


class Traffic:
    """Submits Jobs inside a `with` block, and deletes them after it."""

    def __init__(self, kube: Kube, seed: int) -> None:
        self._kube, self._random = kube, Random(seed)
        self._names = (f"job-{seed}-{number}" for number in count())
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        for _ in range(_AT_FIRST):
            self._submit()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._thread.join()
        path = self._kube.path("Job", namespace=JOBS)
        self._kube.request("DELETE", path, {"propagationPolicy": "Background"})

    def _run(self) -> None:
        while not self._stopped.wait(self._random.expovariate(1 / _SECONDS_APART)):
            self._submit()

    def _submit(self) -> None:
        pods, gpus = self._random.choice(_SHAPES)
        seconds = round(self._random.uniform(*_SECONDS), 1)
        body = job(next(self._names), {"nvidia.com/gpu": gpus}, seconds)
        body["spec"] |= {"parallelism": pods, "completions": pods}
        self._kube.create(body)
