import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from gitopsd.model.resources import Sync
from gitopsd.model.views import Run
from gitopsd.report.metrics import Metrics

ROOT = Path(__file__).parents[2]
MONITORING = ROOT / "config/monitoring"
RULES = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["spec"]


def sync_with(name="prod", **status):
    spec = {"source": {"url": "/repo"}}
    return Sync.model_validate({"metadata": {"name": name}, "spec": spec, "status": status})


def serve(metrics, sync, writes=0, failed=False):
    metrics.fetched(sync, 0.1, ok=True)
    metrics.ran(Run(sync, 0.2, writes, failed, ()))


def samples(metrics):
    families = text_string_to_metric_families(metrics.exposition().decode())
    return [sample for family in families for sample in family.samples]


def values(metrics, name, **labels):
    named = (sample for sample in samples(metrics) if sample.name == f"gitopsd_{name}")
    return [sample.value for sample in named if labels.items() <= sample.labels.items()]


@pytest.fixture
def metrics():
    return Metrics(lambda: 2)


def test_gauges_follow_the_last_status_and_counters_add_up(metrics):
    node = {"name": "gpu-1", "state": "stuck"}
    policy = {"apiVersion": "nvidia.com/v1", "kind": "ClusterPolicy", "name": "p"}
    stuck = {"state": "failed", "nodes": [node], "object": policy}
    serve(metrics, sync_with(revision="old", health="healthy"), writes=3)
    serve(metrics, sync_with(revision="new", health="failed", unhealthy=[stuck]), 2, failed=True)

    assert values(metrics, "sync_info") == values(metrics, "sync_info", revision="new") == [1]
    assert values(metrics, "sync_health", state="failed") == [1]
    assert values(metrics, "sync_health", state="healthy") == [0]
    assert values(metrics, "sync_stuck_nodes") == [1]
    assert values(metrics, "writes_total") == [5]
    assert values(metrics, "runs_total", result="failed") == [1]


def test_a_released_sync_leaves_no_series(metrics):
    serve(metrics, sync_with("prod"))
    serve(metrics, sync_with("staging"))

    metrics.released(sync_with("prod"))

    assert {sample.labels.get("sync") for sample in samples(metrics)} == {None, "staging"}


def queries():
    dashboard = json.loads((MONITORING / "dashboard.json").read_text())
    yield from (rule["expr"] for group in RULES["groups"] for rule in group["rules"])
    yield from (target["expr"] for panel in dashboard["panels"] for target in panel["targets"])


def test_every_metric_and_label_value_that_alerts_and_panels_name_exists(metrics):
    serve(metrics, sync_with())
    named = re.findall(r"(gitopsd_\w+)(?:\{([^}]*)\})?", "\n".join(queries()))

    assert len(named) > 20
    for name, selector in named:
        labels = dict(re.findall(r'(\w+)!?="([^"]*)"', selector))
        assert values(metrics, name.removeprefix("gitopsd_"), **labels), (name, labels)


def test_the_manual_lists_every_metric(metrics):
    serve(metrics, sync_with())
    exposed = set(re.findall(r"# TYPE (gitopsd_\w+)", metrics.exposition().decode()))
    listed = set(re.findall(r"`(gitopsd_\w+)", (ROOT / "docs/signals.md").read_text()))

    assert listed == {name for name in exposed if not name.endswith("_created")}


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
def test_prometheus_parses_every_query_and_an_alert_outlasts_a_failover(tmp_path):
    expressions = (query.replace("$__rate_interval", "5m") for query in queries())
    recorded = [{"record": f"query:{n}", "expr": expr} for n, expr in enumerate(expressions)]
    groups = [*RULES["groups"], {"name": "queries", "rules": recorded}]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": groups}))
    failed = 'gitopsd_sync_failed{namespace="gitopsd",sync="prod",pod="%s"}'
    case = {
        "interval": "1m",
        "input_series": [
            {"series": failed % "a", "values": "1x5 stale"},
            {"series": failed % "b", "values": "_x6 1x10"},
            {"series": 'gitopsd_syncs{namespace="gitopsd"}', "values": "1x20"},
        ],
        "promql_expr_test": [
            {
                "expr": f'count(ALERTS{{alertname="{name}",alertstate="firing"}})',
                "eval_time": "11m",
                "exp_samples": [{"labels": "{}", "value": 1}],
            }
            for name in ("GitopsdSyncFailing", "GitopsdSyncUnserved")
        ],
    }
    suite = {"rule_files": ["rules.yaml"], "tests": [case]}
    (tmp_path / "test.yaml").write_text(yaml.safe_dump(suite))

    command = ["promtool", "test", "rules", "test.yaml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
