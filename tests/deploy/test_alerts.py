"""`promtool test rules`: a healthy pair of replicas fires nothing, and each fault fires its own alert and no other."""

import json
import subprocess

import pytest
import yaml

from tests.deploy.stack import ROOT
from tests.support.processes import program

RULES = ROOT / "deploy/prometheus/alerts.yml"
POLICY = {"policy": "cell"}


def rising(step):
    return f"0+{step}x60"


def steady(value):
    return f"{value}+0x60"


UP_A, UP_B = (f'up{{job="slicing-xapp", instance="{name}"}}' for name in "ab")
INFO_A, INFO_B, OTHER_B = (
    f'xapp_policy_info{{instance="{name}", policy="cell", stage="live", version="{version}"}}'
    for name, version in ("a1", "b1", "b2")
)
FAST, FAIR, ALL = (
    f'xapp_decision_seconds_bucket{{policy="cell", transport="redis", le="{bound}"}}'
    for bound in ("0.001", "0.0025", "+Inf")
)
KPM_FAST, KPM_FAIR, KPM_SLOW, KPM_ALL = (
    f'xapp_decision_seconds_bucket{{policy="cell", transport="kpm", le="{bound}"}}'
    for bound in ("0.001", "0.01", "0.1", "+Inf")
)
DECIDED, FELL_BACK = (f'xapp_decisions_total{{policy="cell", source="{source}"}}' for source in ("policy", "fallback"))
SATISFIED, HEARD = (f'xapp_kpi_satisfaction_{part}{{policy="cell", slice="embb"}}' for part in ("sum", "count"))
BY_GUARD, BY_OPERATOR = (f'xapp_policy_changes_total{{action="rollback", by="{by}"}}' for by in ("guard", "operator"))
KPIS = 'xapp_kpi_score_count{policy="cell"}'
LAG = 'xapp_stream_lag{stream="xapp:reports"}'
EXPIRED = 'xapp_rejections_total{transport="redis", status="408"}'
REDIS_B = 'xapp_redis_up{instance="b"}'
UNAVAILABLE_B = 'xapp_unavailable_records{instance="b"}'
REPORTING_A, REPORTING_B = (f'xapp_cell_reporting{{cell="lab", instance="{name}"}}' for name in "ab")
AWAY_A, AWAY_B = (f'xapp_cell_fault{{cell="lab", kind="not_connected", instance="{name}"}}' for name in "ab")
SILENT = 'xapp_cell_fault{cell="lab", kind="silent", instance="a"}'
OVER_E2 = 'xapp_decision_seconds_count{policy="cell", transport="e2"}'
HISTORY_B = 'xapp_history_stopped{instance="b"}'

# One sample every 30 s for half an hour, each series just on the good side of its limit.
HEALTHY = {
    **dict.fromkeys((UP_A, UP_B, INFO_A, INFO_B, REDIS_B), steady(1)),
    **dict.fromkeys((FAIR, ALL, KPM_SLOW, KPM_ALL, HEARD, KPIS), rising(1000)),
    **dict.fromkeys((REPORTING_A, AWAY_B), steady(1)),
    REPORTING_B: steady(0),
    FAST: rising(991),
    KPM_FAST: steady(0),
    UNAVAILABLE_B: steady(0),
    HISTORY_B: steady(0),
    KPM_FAIR: rising(991),
    DECIDED: rising(951),
    FELL_BACK: rising(49),
    SATISFIED: rising(901),
    LAG: steady(1000),
    EXPIRED: "0+0x57 5 5 5",
    BY_GUARD: steady(1),
    BY_OPERATOR: rising(1),
}

CASES = {
    "healthy": ({}, None, {}),
    "a replica is away": ({UP_B: steady(0), INFO_B: None, REDIS_B: None}, None, {}),
    "a swap is on its way": ({INFO_B: "1+0x59 stale", OTHER_B: "_x60 1"}, None, {}),
    "slow": ({FAST: rising(989)}, "XappSlow", POLICY | {"transport": "redis"}),
    "slow indications": ({KPM_FAIR: rising(989)}, "XappSlow", POLICY | {"transport": "kpm"}),
    "fallbacks": ({DECIDED: rising(949), FELL_BACK: rising(51)}, "XappFallingBack", POLICY),
    "unsatisfied": ({SATISFIED: rising(899)}, "XappSlaMissed", POLICY | {"slice": "embb"}),
    "a silent cell": ({SILENT: steady(1)}, "XappCellFault", {"cell": "lab", "kind": "silent"}),
    "no replica has the node": ({AWAY_A: steady(1)}, "XappCellDown", {"cell": "lab"}),
    "a cell is watched": ({KPIS: None, OVER_E2: rising(30)}, None, {}),
    "lag": ({LAG: steady(1001)}, "XappLagging", {"stream": "xapp:reports"}),
    "expiry": ({EXPIRED: rising(1)}, "XappReportsExpiring", {}),
    "rollback": ({BY_GUARD: "0+0x50 1+0x9"}, "XappRolledBack", {}),
    "nothing discovered": (dict.fromkeys(HEALTHY), "XappNoTarget", {}),
    "every replica down": (dict.fromkeys(HEALTHY) | {UP_A: steady(0)}, "XappNoTarget", {}),
    "reports stop": ({DECIDED: steady(9), FELL_BACK: steady(0)}, "XappNoReports", {}),
    "reports never came": ({DECIDED: None, FELL_BACK: None}, "XappNoReports", {}),
    "KPIs stop": ({KPIS: steady(9)}, "XappNoKpis", POLICY),
    "KPIs never came": ({KPIS: None}, "XappNoKpis", POLICY),
    "Redis lost": ({REDIS_B: steady(0)}, "XappRedisLost", {"instance": "b"}),
    "a damaged record": ({UNAVAILABLE_B: steady(1)}, "XappPolicyUnavailable", {"instance": "b"}),
    "a full disk": ({HISTORY_B: steady(1)}, "XappHistoryStopped", {"instance": "b"}),
    "another version": ({INFO_B: None, OTHER_B: steady(1)}, "XappReplicasDisagree", POLICY),
    "a missing policy": ({INFO_B: None}, "XappReplicasDisagree", POLICY),
}


def assert_prometheus_finds(folder, series, expected):
    given = [{"series": name, "values": values} for name, values in series.items() if values]
    case = {"interval": "30s", "input_series": given, "promql_expr_test": [expected]}
    file = folder / "case.yml"
    file.write_text(yaml.safe_dump({"rule_files": [str(RULES)], "evaluation_interval": "30s", "tests": [case]}))
    subprocess.run([program("promtool", "prometheus"), "test", "rules", file], check=True)


@pytest.mark.parametrize(("changes", "alert", "labels"), CASES.values(), ids=CASES)
def test_a_fault_fires_its_alert_alone(tmp_path, changes, alert, labels):
    names = ", ".join(f'{key}="{value}"' for key, value in ({"alertname": alert} | labels).items())
    firing = {
        "expr": 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})',
        "eval_time": "30m",
        "exp_samples": [{"labels": f"{{{names}}}", "value": 1}] if alert else [],
    }
    assert_prometheus_finds(tmp_path, HEALTHY | changes, firing)


def test_the_dashboard_gets_negative_scores_right_while_a_replica_restarts(tmp_path):
    panels = json.loads((ROOT / "deploy/grafana/dashboards/slicing-xapp.json").read_text())["panels"]
    (panel,) = [panel for panel in panels if panel["title"] == "Score over the rule"]
    series = {}
    for name, step in (("score_sum", -8), ("rule_score_sum", -24), ("score_count", 32), ("rule_score_count", 32)):
        for replica, values in (("a", f"0{step:+}x60"), ("b", f"0{step:+}x57 0{step:+}x2")):
            series[f'xapp_kpi_{name}{{policy="aoi", stage="live", instance="{replica}"}}'] = values
    gain = {
        "expr": f"round({panel['targets'][0]['expr'].replace('$__rate_interval', '5m')}, 0.001)",
        "eval_time": "30m",
        "exp_samples": [{"labels": '{policy="aoi", stage="live"}', "value": 0.5}],
    }
    assert_prometheus_finds(tmp_path, series, gain)


def test_every_rule_has_a_case_and_a_line_in_the_manual():
    (group,) = yaml.safe_load(RULES.read_text())["groups"]
    names = {rule["alert"] for rule in group["rules"]}
    assert names == {alert for _, alert, _ in CASES.values() if alert}
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert not [name for name in names if f"`{name}`" not in manual]


def test_prometheus_accepts_its_configuration():
    config = ROOT / "deploy/prometheus/prometheus.yml"
    subprocess.run([program("promtool", "prometheus"), "check", "config", config], check=True)
