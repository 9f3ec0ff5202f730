import json
import subprocess
import sys

TYPED = "done\n2030-01-01T00:00:00.000Z error   forged \x1b[2J"
PROGRAM = f"""
import logging, sys
from gitopsd.model.resources import Sync
from gitopsd.model.views import Notice, Run
from gitopsd.report import logs, notifications

logs.configure(*sys.argv[1:3])
log = logging.getLogger("gitopsd")
log.debug("detail")
log.info({TYPED!r}, extra={{"sync": "prod"}})
logging.getLogger("kubernetes").debug("response body: s3cret")
if address := sys.argv[3].encode():
    notifier = notifications.Notifier(lambda name: {{"address": address}})
    spec = {{"source": {{"url": "/repo"}}, "notify": [{{"secretRef": {{"name": "pager"}}}}]}}
    sync = Sync(metadata={{"name": "prod"}}, spec=spec)
    notifier.ran(Run(sync, 0, 0, False, [Notice("failure", "down")]))
    notifier.close(timeout=60)
"""


def log_of(format, level, address=""):
    command = [sys.executable, "-c", PROGRAM, format, level, address]
    return subprocess.run(command, capture_output=True, text=True, check=True).stderr


def test_a_record_is_one_line_whatever_it_quotes():
    [line] = log_of("text", "info").splitlines()

    assert line.endswith(r"Z info    [prod] done\n2030-01-01T00:00:00.000Z error   forged \x1b[2J")


def test_json_records_carry_the_sync_and_no_library_adds_a_secret():
    output = log_of("json", "debug", "no-scheme/s3cret\nnonsense://s3cret")

    debug, info, *warnings = map(json.loads, output.splitlines())
    assert (debug["level"], debug["message"]) == ("debug", "detail")
    assert (info["sync"], info["message"]) == ("prod", TYPED)
    assert [warning["level"] for warning in warnings] == ["warning", "warning"]
    assert "s3cret" not in output
