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
ERROR = {"code": "a/b", "message": "broken"}
STUCK = {
    "state": "failed",
    "nodes": [{"name": "gpu-1", "state": "stuck"}],
    "object": {"apiVersion": "nvidia.com/v1", "kind": "ClusterPolicy", "name": "p"},
}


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
    serve(metrics, sync_with(revision="old", health="healthy"), writes=3)
    serve(metrics, sync_with(revision="new", health="failed", unhealthy=[STUCK]), 2, failed=True)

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

    assert listed == exposed


@pytest.fixture
def promtool(tmp_path):
    """Evaluates the rules on `series`, and expects exactly the `firing` alerts at `minutes`."""
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")

    def check(series, minutes, firing, step="1m"):
        panels = (query.replace("$__rate_interval", "5m") for query in queries())
        recorded = [{"record": f"query:{n}", "expr": expr} for n, expr in enumerate(panels)]
        groups = [*RULES["groups"], {"name": "queries", "rules": recorded}]
        question = {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": f"{minutes}m",
            "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing],
        }
        inputs = [{"series": name, "values": values} for name, values in series.items()]
        case = {"interval": step, "input_series": inputs, "promql_expr_test": [question]}
        suite = {"rule_files": ["rules.yaml"], "evaluation_interval": step, "tests": [case]}
        (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": groups}))
        (tmp_path / "test.yaml").write_text(yaml.safe_dump(suite))
        command = ["promtool", "test", "rules", "test.yaml"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return check


def scraped(sync, pod="a", values="{}x150"):
    metrics = Metrics(lambda: 1)
    serve(metrics, sync)
    series = {}
    for sample in samples(metrics):
        labels = {**sample.labels, "namespace": "gitopsd", "pod": pod}
        selector = ",".join(f'{name}="{value}"' for name, value in labels.items())
        series[f"{sample.name}{{{selector}}}"] = values.format(round(sample.value))
    return series


def test_no_alert_fires_for_a_healthy_sync_and_each_fires_for_its_cause(promtool):
    alerts = {rule["alert"] for group in RULES["groups"] for rule in group["rules"]}
    troubled = sync_with(
        findings=[ERROR],
        sourceError=ERROR,
        health="failed",
        unhealthy=[STUCK],
        drifted=1,
        holds=[{"id": "1", "reasons": [], "changes": [], "impact": {}}],
        suspension={"by": "admin", "reason": "repairs", "since": "2030-01-01T00:00:00Z"},
        rollout={"phase": "failed", "started": "2030-01-01T00:00:00Z"},
    )
    lost = {'gitopsd_notifications_total{namespace="gitopsd",result="failed"}': "0+1x150"}
    unserved = {'gitopsd_syncs{namespace="gitopsd"}': "1x20"}

    promtool(scraped(sync_with(health="healthy")), 1450, [], step="10m")
    absent = {"GitopsdDown", "GitopsdSyncUnserved"}
    promtool(scraped(troubled) | lost, 1450, alerts - absent, step="10m")
    promtool(unserved, 11, absent)


def test_an_alert_keeps_its_age_through_a_failover(promtool):
    failing = sync_with(findings=[ERROR])
    series = scraped(failing, "a", "{}x5 stale") | scraped(failing, "b", "_x6 {}x10")

    promtool(series, 11, ["GitopsdSyncFailing"])
