"""/metrics and the alert rules, as Prometheus' own promtool judges them."""

import json
import re
import subprocess

import pytest

from integration.api import Api
from integration.freshness import shared_scene_fixture, total  # noqa: F401
from integration.harness import ROOT, free_port, query

PROMTOOL = ROOT / ".scratch/prometheus/usr/bin/promtool"
RULES = ROOT / "monitoring/alerts.yml"
ALERTS = re.findall(r"alert: (\w+)", RULES.read_text())
MANUAL = ROOT / "docs/monitoring.md"

# How a healthy scrape changes, with a sample a minute: the series that start so, and their values.
TROUBLES = {
    "TurnoutDown": {"up": "0"},
    "TurnoutNotReady": {"turnout_ready": "0"},
    "TurnoutCheckFailing": {'turnout_problems{check="project"': "1"},
    "TurnoutFrontendDown": {"turnout_starrocks_frontend_up": "0"},
    "TurnoutKylinNodeDown": {"turnout_kylin_node_up": "0"},
    "TurnoutBreakerOpen": {"turnout_kylin_breaker_open": "1"},
    "TurnoutFallbacks": {'turnout_fallbacks_total{reason="kylin_error"': "0+10"},
    "TurnoutIndexQuarantined": {"turnout_quarantined_indexes": "1"},
    "TurnoutQuarantineUnreadable": {
        "turnout_quarantine_unreadable": "1",
        'turnout_problems{check="quarantine"': "1",
    },
    "TurnoutFreshnessUnknown": {'turnout_models{state="unchecked"': "1"},
    "TurnoutSegmentsStale": {'turnout_model_gaps{kind="stale"': "1"},
    "TurnoutQueueRefusing": {"turnout_queue_timed_out_total": "0+1"},
    "TurnoutConnectionsNearLimit": {"turnout_client_connections{": "4000"},
    "TurnoutMemoryHigh": {"process_resident_memory_bytes": "3000000000"},
    "TurnoutMemoryBudgetFull": {"turnout_memory_refusals_total": "0+1"},
    "TurnoutDescriptorsNearLimit": {"process_max_fds": "10"},
    "TurnoutLoginFailures": {"turnout_login_failures_total": "0+10"},
    "TurnoutPolicyRejected": {"turnout_policy_rejections_total": "0+1"},
    "TurnoutAuditGap": {"turnout_history_dropped_records_total": "0+1"},
    "TurnoutHistoryFailing": {"turnout_history_failing": "1"},
    "TurnoutShippingFailing": {"turnout_history_ship_failing": "1"},
}
HEALTHY = {
    "turnout_freshness_max_staleness_seconds": "0",
    'turnout_problems{check="unversioned"': "1",
    'turnout_models{state="unversioned"': "1",
    'turnout_statements_total{engine="kylin",reason="covered"': "0+90",
    'turnout_fallbacks_total{reason="kylin_timeout"': "0+1",
    'turnout_queue_refused_total{queue="kylin"': "0+1",
    "turnout_history_ship_failing": "0",
}


@pytest.fixture(scope="module")
def shop(shared_scene):
    nobody = f"http://127.0.0.1:{free_port()}"
    account = {"user": "turnout", "password": {"env": "TURNOUT_STARROCKS_PASSWORD"}}
    shared_scene.start({"history": {"ship": {"urls": [nobody], "database": "audit", **account}}})
    shared_scene.assert_on_kylin(total())
    return shared_scene


def promtool(*arguments, text=None):
    if not PROMTOOL.exists():
        pytest.skip("scripts/test installs promtool")
    done = subprocess.run([PROMTOOL, *arguments], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_metrics_follow_the_conventions(shop):
    queue = {"queues": [{"name": 'a "queue" \\ é', "max_running": 1}]}
    Api(shop.turnout).send("PUT", "/api/policy", queue).expect(200)
    text = Api(shop.turnout, None).send("GET", "/metrics").expect(200).body.decode()
    assert 'queue="a \\"queue\\" \\\\ é"' in text
    series = [line.rpartition(" ")[0] for line in text.splitlines() if line[0] != "#"]
    assert len(series) == len(set(series))
    promtool("check", "metrics", text=text)


def test_the_manual_has_every_metric_and_alert(shop):
    text = shop.turnout.http("/metrics")[1]
    named = set(re.findall(r"`((?:turnout_|process_|Turnout)\w+)", MANUAL.read_text()))
    assert named == {*re.findall(r"# TYPE (\w+)", text), *ALERTS}


def test_statements_are_counted_and_make_no_new_series(shop, bare_kylin):
    api = Api(shop.turnout)
    before = api.metrics()
    for n in range(20):
        query(shop.client, f"SELECT SUM(amount) AS a{n} FROM sales WHERE shop = {n}")
        query(shop.client, f"SELECT {n} AS b{n}")
    bare_kylin.set_fault("exception", times=1)
    query(shop.client, "SELECT COUNT(*) FROM sales")
    Api(shop.turnout, None).sign_in("somebody").expect(401)
    after = api.metrics()

    assert after.keys() == before.keys()
    wanted = {
        'turnout_statements_total{engine="kylin",reason="covered"}': 20,
        'turnout_statements_total{engine="starrocks",reason="no_model"}': 20,
        'turnout_fallbacks_total{reason="kylin_error"}': 1,
        'turnout_statement_duration_seconds_count{engine="starrocks"}': 21,
        'turnout_statement_duration_seconds_bucket{engine="kylin",le="+Inf"}': 20,
        "turnout_login_failures_total": 1,
    }
    assert {name: after[name] - before[name] for name in wanted} == wanted


def test_each_alert_fires_on_its_trouble_alone(shop, tmp_path):
    assert list(TROUBLES) == ALERTS
    scrape = {**Api(shop.turnout).metrics(), "up": 1}
    used = set(re.findall(r"\w+", RULES.read_text()))

    def inputs(instance, changes):
        for series, value in scrape.items():
            name, _, labels = series.rstrip("}").partition("{")
            whole = f'{name}{{{labels}{"," if labels else ""}job="turnout",instance="{instance}"}}'
            changed = [values for start, values in changes.items() if whole.startswith(start)]
            if name in used and (changed or "reason" not in labels):
                yield {"series": whole, "values": f"{changed[0] if changed else value}x400"}

    cases = {"healthy": {}, **TROUBLES}
    fired = [f'{{alertname="{alert}", instance="{alert}"}}' for alert in TROUBLES]
    test = {
        "interval": "1m",
        "input_series": [
            series for name, case in cases.items() for series in inputs(name, HEALTHY | case)
        ],
        "promql_expr_test": [
            {
                "expr": 'group by (alertname, instance) (ALERTS{alertstate="firing"})',
                "eval_time": "390m",
                "exp_samples": [{"labels": labels, "value": 1} for labels in fired],
            }
        ],
    }
    file = tmp_path / "alerts.yml"
    plan = {"rule_files": [str(RULES)], "evaluation_interval": "5m", "tests": [test]}
    file.write_text(json.dumps(plan))
    promtool("test", "rules", file)
