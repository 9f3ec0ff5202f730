"""Requests side by side."""

import threading
from collections.abc import Callable, Sequence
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
    errors: list[BaseException] = []
    queue = iter(range(len(items)))
    stop = threading.Event()

    def drain() -> None:
        try:
            while not stop.is_set() and (index := next(queue, None)) is not None:
                results[index] = work(items[index])
                done(len(results))
        except BaseException as error:
            errors.append(error)
            stop.set()

    # Not an executor, whose threads would keep the process from exiting while a request hangs.
    threads = [threading.Thread(target=drain, daemon=True) for _ in range(min(WORKERS, len(items)))]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        stop.set()
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(items))]
