"""The controller's log: one line for each record, as text or JSON."""

import json
import logging
import sys
from datetime import UTC, datetime

from gitopsd.model.views import Observer, Run
from gitopsd.report import escape, words

log = logging.getLogger("gitopsd")

_LEVELS = {"failure": logging.ERROR, **dict.fromkeys(("hold", "drift", "expiry"), logging.WARNING)}


def configure(format: str, level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonFormatter() if format == "json" else _TextFormatter())
    # Libraries log URLs and whole responses at their lower levels, so only ours goes there.
    logging.basicConfig(handlers=[handler], level=logging.ERROR, force=True)
    log.setLevel(level.upper())


class RunLog(Observer):
    """Each change of state, and each pass that wrote. The other passes show at `debug`."""

    def ran(self, run: Run) -> None:
        extra = {"sync": run.sync.name}
        level = logging.INFO if run.writes else logging.DEBUG
        written = words.count(run.writes, "object")
        log.log(level, "Wrote %s in %.2f s", written, run.seconds, extra=extra)
        for notice in run.notices:
            text = ": ".join(filter(None, (notice.summary, notice.cause)))
            level = _LEVELS.get(notice.kind, logging.INFO)
            log.log(level, "%s", text, extra={**extra, "event": notice.kind})


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        sync = f"[{vars(record)['sync']}] " if "sync" in vars(record) else ""
        lines = [f"{_time(record)} {record.levelname.lower():7} {sync}{record.getMessage()}"]
        if record.exc_info:
            lines += (f"    {line}" for line in self.formatException(record.exc_info).split("\n"))
        return "\n".join(map(escape.line, lines))


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "sync": vars(record).get("sync"),
            "event": vars(record).get("event"),
            "message": record.getMessage(),
            "exception": self.formatException(record.exc_info) if record.exc_info else None,
        }
        return json.dumps({key: value for key, value in entry.items() if value is not None})


def _time(record: logging.LogRecord) -> str:
    moment = datetime.fromtimestamp(record.created, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
