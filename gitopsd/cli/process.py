"""Settings of the whole process."""

import gc
import io
import os
import sys

_M_ARENA_MAX = -8


def prepare() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Modules and manifests hold few cycles, so collecting while they pile up only costs time.
    gc.set_threshold(200_000, 10, 10)
    # Or pydantic would read the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")


def share_one_heap() -> None:
    """For a process that stays, and so must keep small."""
    import ctypes

    gc.set_threshold(20_000, 10, 10)
    # glibc gives threads heaps of their own, and each keeps the size of its largest list.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)
