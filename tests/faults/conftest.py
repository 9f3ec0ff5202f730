from collections import Counter

import pytest

from tests.faults.proxy import Proxy
from tests.reconcile.conftest import team  # noqa: F401


@pytest.fixture
def proxy(sandbox):
    with Proxy(sandbox) as running:
        yield running


def pytest_terminal_summary(terminalreporter):
    """How often each fault really struck."""
    total = Counter()
    for report in terminalreporter.getreports("passed"):
        total.update(dict(report.user_properties).get("faults", {}))
    if total:
        counts = ", ".join(f"{name}: {count}" for name, count in sorted(total.items()))
        terminalreporter.write_line(f"Faults survived: {counts}")
