"""The limits within which another program runs."""

import subprocess
import sys

import pytest

from gitopsd import programs


def run(code, tmp_path, **limits):
    limits = {"seconds": 60, "output_bytes": 2**20, "env": {}} | limits
    return programs.run([sys.executable, "-I", "-S", "-c", code], folder=tmp_path, **limits)


def test_a_program_gets_its_input_and_nothing_of_our_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "ours")
    code = "import os, sys; print(len(input()), os.getenv('TOKEN')); sys.exit('no ' * 100_000)"

    done = run(code, tmp_path, stdin=b"x" * 300_000)

    assert (done.status, done.output) == (1, b"300000 None\n")
    assert done.complaint.startswith("no no")


def test_endless_output_ends_the_program(tmp_path):
    with pytest.raises(programs.TooMuchOutput):
        run("while True: print('x' * 1000)", tmp_path)


def test_a_program_that_hangs_is_ended(tmp_path):
    with pytest.raises(subprocess.TimeoutExpired):
        run("import time; time.sleep(600)", tmp_path, seconds=0.1, stdin=b"x" * 300_000)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_program_gets_no_more_than_its_memory(tmp_path):
    assert "MemoryError" in run("bytes(2**28)", tmp_path, memory_bytes=2**26).complaint
