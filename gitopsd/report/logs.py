"""The controller's log: one line for each record, as text or JSON."""

import json
import logging
import sys
from datetime import UTC, datetime

from gitopsd.report import escape


def configure(format: str, level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonFormatter() if format == "json" else _TextFormatter())
    # Libraries log URLs and whole responses at their lower levels, so only ours goes there.
    logging.basicConfig(handlers=[handler], level=logging.ERROR, force=True)
    logging.getLogger("gitopsd").setLevel(level.upper())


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
            "message": record.getMessage(),
            "exception": self.formatException(record.exc_info) if record.exc_info else None,
        }
        return json.dumps({key: value for key, value in entry.items() if value is not None})


def _time(record: logging.LogRecord) -> str:
    moment = datetime.fromtimestamp(record.created, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
