"""Requests side by side."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

WORKERS = 12


def in_parallel(
    work: Callable[[T], R], items: Sequence[T], done: Callable[[int], None] = lambda count: None
) -> list[R]:
    """Results in the items' order. After an exception or Ctrl-C, no further item starts."""
    if len(items) < 2:
        return [work(item) for item in items]
    results: dict[int, R] = {}
    queue = iter(range(len(items)))
    stop = threading.Event()

    def drain() -> None:
        try:
            while not stop.is_set() and (index := next(queue, None)) is not None:
                results[index] = work(items[index])
                done(len(results))
        except BaseException:
            stop.set()
            raise

    workers = min(WORKERS, len(items))
    with ThreadPoolExecutor(workers) as pool:
        try:
            for future in [pool.submit(drain) for _ in range(workers)]:
                future.result()
        finally:
            stop.set()
    return [results[index] for index in range(len(items))]
