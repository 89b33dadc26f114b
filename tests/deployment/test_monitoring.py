"""The alerts under promtool, and scrapes by a real Prometheus."""

import json
import re
import subprocess

import pytest

from lab import tools
from lab.kube import NAMESPACE
from lab.pki import Certificate
from lab.process import Process, free_port
from lab.site import ACCOUNT, kustomize
from lab.web import fetch
from lab.workers import add_set

STATE, GATE, LEADS, EXISTS = (
    "infracluster_state",
    "infracluster_feature_gate_enabled",
    "leader_election_master_status",
    "infracluster_object_exists",
)


def spec_of(kind):
    return next(o["spec"] for o in kustomize(tools.ROOT / "kustomize/default") if o["kind"] == kind)


def replica(pod, state, leads, gate=1, exists=None, minutes=120):
    """The series of one replica, which lives for that many minutes."""
    values = {("up", ""): 1, (LEADS, 'name="lease",'): leads, (GATE, ""): gate, (EXISTS, 'kind="Cluster",'): exists}
    values |= {(STATE, f'state="{name}",'): int(name == state) for name in {"waiting", "degraded", state}}
    target = f'job="infracluster-controller",namespace="{NAMESPACE}",pod="{pod}"'
    return [
        {"series": f"{name}{{{labels}{target}}}", "values": f"{value}x{minutes} stale"}
        for (name, labels), value in values.items()
        if value is not None
    ]


def condition(kind, status, reason):
    labels = f'type="InfraCluster{kind}",status="{status}",reason="{reason}",namespace="{NAMESPACE}"'
    return [{"series": f"infracluster_condition{{{labels}}}", "values": "1x120"}]


def series(name, values, labels=""):
    return [{"series": f'infracluster_{name}{{{labels}namespace="{NAMESPACE}"}}', "values": values}]


def machine_set(name, wanted, ready):
    labels = f'machineset="{name}",'
    return series("machineset_replicas", wanted, labels) + series("machineset_ready_replicas", ready, labels)


LEADER = replica("a", "ready", 1, exists=1)
STANDBY = replica("b", "standby", 0)
SCENARIOS = {
    "well": (replica("a", "ready", 1, exists=1) + STANDBY, []),
    "gate off": (replica("a", "disabled", 1, gate=0) + replica("b", "disabled", 0, gate=0), []),
    "gate off and no leader": (replica("a", "disabled", 0, gate=0), []),
    "gate off and down": (replica("a", "disabled", 1, gate=0, minutes=5), []),
    "another platform": (replica("a", "unsupported", 1, gate=None), []),
    "a standby is down": (replica("a", "ready", 1, exists=1) + replica("b", "standby", 0, minutes=5), []),
    "a standby waits": (replica("a", "ready", 1, exists=1) + replica("b", "waiting", 0), []),
    "degraded": (
        replica("a", "degraded", 1, exists=0) + STANDBY,
        ["InfraClusterDegraded", "InfraClusterObjectMissing"],
    ),
    "paused": (replica("a", "paused", 1, exists=0), ["InfraClusterObjectMissing"]),
    "waiting": (replica("a", "waiting", 1, gate=None), ["InfraClusterControllerWaiting"]),
    "ready and verified": (
        LEADER + condition("Ready", "True", "AsExpected") + condition("Verified", "True", "AsExpected"),
        [],
    ),
    "not ready": (LEADER + condition("Ready", "False", "ProviderFailed"), ["InfraClusterNotReady"]),
    "not ready since missing": (LEADER + condition("Ready", "False", "ObjectMissing"), []),
    "wrong": (LEADER + condition("Verified", "False", "WrongNetwork"), ["InfraClusterWrong"]),
    "cloud away": (LEADER + condition("Verified", "Unknown", "CloudTimeout"), ["InfraClusterCloudUnreachable"]),
    "a tie settled by hand": (LEADER + condition("Verified", "Unknown", "AmbiguousNetwork"), []),
    "workers are well": (LEADER + machine_set("a", "2x120", "2x120") + series("drain_enabled", "1x120"), []),
    "a worker is slow": (LEADER + machine_set("a", "2x120", "1x30 2x90"), []),
    "a worker is being drained": (LEADER + machine_set("a", "1x120", "2x120"), []),
    "a worker stays unready": (
        LEADER + machine_set("a", "1x120", "0x120") + machine_set("b", "1x120", "5x120"),
        ["InfraClusterWorkersNotReady"],
    ),
    "the provider restarts": (LEADER + series("provider_up", "1x50 0x10 1x60", 'deployment="a",'), []),
    "the provider is down": (LEADER + series("provider_up", "0x120", 'deployment="a",'), ["InfraClusterProviderDown"]),
    "no drain": (LEADER + series("drain_enabled", "0x120"), ["InfraClusterDrainMissing"]),
    "no leader": (STANDBY, ["InfraClusterControllerNoLeader"]),
    "down": (replica("a", "ready", 1, exists=1, minutes=5), ["InfraClusterControllerDown"]),
    "never started": ([], ["InfraClusterControllerDown"]),
}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_exactly_the_right_alerts_fire_and_not_early(prometheus, tmp_path, scenario):
    series, expected = SCENARIOS[scenario]
    firing = f'count by (alertname) (ALERTS{{alertstate="firing",severity="warning",namespace="{NAMESPACE}"}})'
    samples = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in expected]
    checks = [
        {"expr": firing, "eval_time": time, "exp_samples": wanted} for time, wanted in (("9m", []), ("60m", samples))
    ]
    (tmp_path / "rules.json").write_text(json.dumps(spec_of("PrometheusRule")))
    test = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
    (tmp_path / "test.json").write_text(json.dumps({"rule_files": ["rules.json"], "tests": [test]}))
    done = subprocess.run(
        [prometheus.with_name("promtool"), "test", "rules", "test.json"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_has_its_section():
    for rule in spec_of("PrometheusRule")["groups"][0]["rules"]:
        assert "runbook_url" not in rule["annotations"]
        assert f"\n### {rule['alert']}\n" in (tools.ROOT / "docs/troubleshooting.md").read_text()


def test_prometheus_scrapes_by_token_and_by_certificate(site, prometheus, tmp_path):
    site.openstack()
    add_set(site, "pool")
    server_name = spec_of("ServiceMonitor")["endpoints"][0]["tlsConfig"]["serverName"]
    service_ca = Certificate(tmp_path / "ca", "service-ca")
    Certificate(tmp_path / "certs", server_name, service_ca, (server_name,))
    client = Certificate(
        tmp_path / "client", "system:serviceaccount:openshift-monitoring:prometheus-k8s", site.plane.client_ca
    )
    manager = site.start()
    site.ready()

    tls = {"ca_file": str(service_ca.crt), "server_name": server_name}
    jobs = {
        "token": {"authorization": {"credentials": site.kube.token_for("prometheus-k8s", "openshift-monitoring")}},
        "certificate": {"tls_config": {**tls, "cert_file": str(client.crt), "key_file": str(client.key)}},
        "denied": {"authorization": {"credentials": site.kube.token_for(ACCOUNT)}},
        "anonymous": {},
    }
    common = {
        "scheme": "https",
        "tls_config": tls,
        "scrape_interval": "2s",
        "static_configs": [{"targets": [manager.address("metrics")]}],
    }
    (tmp_path / "prometheus.yml").write_text(
        json.dumps({"scrape_configs": [{"job_name": name, **common, **job} for name, job in jobs.items()]})
    )
    address = f"127.0.0.1:{free_port()}"
    command = [
        prometheus,
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address={address}",
    ]
    server = site.stack.enter_context(Process(command, tmp_path / "prometheus.log"))

    def query(expression):
        reply = fetch(f"http://{address}/api/v1/query?query={expression}")
        return reply.status == 200 and {r["metric"]["job"]: r["value"][1] for r in reply.json()["data"]["result"]}

    server.until(
        lambda: query("up") == {"token": "1", "certificate": "1", "denied": "0", "anonymous": "0"}, "the scrapes"
    )
    used = set(re.findall(r"\b(?:infracluster|leader)_\w+", json.dumps(spec_of("PrometheusRule"))))
    assert used > {STATE, GATE, LEADS, EXISTS, "infracluster_condition"}
    server.until(lambda: all(query(name).keys() == {"token", "certificate"} for name in used), "the alerts' metrics")
