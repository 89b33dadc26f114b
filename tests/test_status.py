"""The `status` checklist."""

import json
import os
import pty
import subprocess
import uuid
from urllib.parse import urlsplit

from helpers import LEASE, checks, expected_spec, status, timestamp
from lab import crds
from lab.site import NAME


def levels(report):
    return {check["name"]: check["level"] for check in report["checks"]}


def make_ready(site):
    """What CAPO and Cluster API would do, in the fields of every version."""
    site.kube.patch(site.infra_kind, NAME, status={"ready": True, "initialization": {"provisioned": True}})
    site.kube.patch(
        "Cluster", NAME, status={"infrastructureReady": True, "initialization": {"infrastructureProvisioned": True}}
    )


def test_well_only_with_ready_objects_and_a_leader(site, crd_set):
    site.openstack()
    before = levels(status(site))
    expected = {"operator": "warn", "leader": "warn", "credentials": "ok", "cloud": "ok"}
    assert before.items() >= (expected | {"infracluster": "fail", "cluster": "fail"}).items()
    assert (site.kube.items("OpenStackCluster"), site.kube.items("Event"), site.conditions()) == ([], [], {})

    manager = site.start()
    site.ready()
    assert "not ready" in checks(status(site), "infracluster")[0]["message"]
    make_ready(site)
    report = status(site)
    found = levels(report)
    assert (report["well"], found.pop("workers"), set(found.values()), report["drift"]) == (True, "skipped", {"ok"}, [])
    assert manager.identity in checks(report, "leader")[0]["message"]

    theirs = {"holderIdentity": "go", "leaseDurationSeconds": 999, "renewTime": timestamp(0).replace("Z", ".000000Z")}
    site.kube.create("Lease", "infracluster-leader-election-capo", spec=theirs)
    manager.terminate()
    assert levels(status(site))["leader"] == "fail"


def test_the_endpoint_that_cluster_capi_operator_writes_is_no_failure(site):
    site.kube.create("OpenStackCluster", NAME, spec=expected_spec(site.openstack()))
    internal = urlsplit(site.kube.get("Infrastructure", "cluster")["status"]["apiServerInternalURI"]).hostname
    spec = json.loads(site.command("plan", "-o", "json").stdout)["items"][-1]["spec"]
    for host, level in ((internal, "warn"), ("elsewhere.invalid", "fail")):
        site.kube.replace("Cluster", NAME, spec=spec | {"controlPlaneEndpoint": {"host": host, "port": 6443}})
        assert [check["level"] for check in checks(status(site), "drift") if host in check["message"]] == [level]


def test_drift_and_dangers_of_what_the_go_original_made(site, generated):
    # The generated schema has no field that we never write, such as managedSubnets.
    site.plane.use_crds(crds.schemaless(generated, "OpenStackCluster"))
    facts, wrong = site.openstack(), str(uuid.uuid4())
    spec = expected_spec(facts) | {"network": {"id": wrong}, "managedSubnets": [{"cidr": "10.0.0.0/24"}]}
    del spec["subnets"]
    owner = {"apiVersion": "config.openshift.io/v1", "kind": "ClusterOperator", "name": "cluster-api", "uid": wrong}
    site.kube.create("OpenStackCluster", NAME, metadata={"ownerReferences": [owner]}, spec=spec)
    report = status(site)
    assert [(d["field"], d["existing"], d["desired"]) for d in report["drift"]] == [
        ("spec.managedSubnets", spec["managedSubnets"], None),
        ("spec.network.id", wrong, facts["network"]),
        ("spec.subnets", None, [{"id": facts["subnets"][0]}]),
    ]
    assert [check["level"] for check in checks(report, "drift")] == ["warn", "fail", "warn"]
    owned, managed = (check["message"] for check in checks(report, "danger"))
    assert "ownerReference" in owned and "managedSubnets" in managed


def test_a_settled_tie_is_well(site):
    facts = site.openstack("tie")
    site.kube.create("OpenStackCluster", NAME, spec=expected_spec(facts))
    site.start()
    site.ready()
    make_ready(site)
    report = status(site)
    assert (report["well"], levels(report)["cloud"], levels(report)["drift"]) == (True, "warn", "skipped")


def test_each_failure_lands_on_its_line(site):
    assert checks(status(site), "platform")[0]["reason"] == "WaitingForPlatform"
    site.openstack()
    site.feature_set("")
    site.credentials(site.clouds_yaml({"password": "wrong-password"}))
    report = status(site)
    assert (levels(report)["gate"], checks(report, "credentials")[0]["reason"]) == ("warn", "LoginRefused")
    site.front.intercept = lambda _: "reset"
    report = status(site)
    assert (levels(report)["credentials"], checks(report, "cloud")[0]["reason"]) == ("ok", "CloudUnreachable")


def test_colour_only_on_a_terminal(site):
    def on_terminal(**env):
        ours, theirs = pty.openpty()
        subprocess.run([site.binary, "status"], stdout=theirs, env={"KUBECONFIG": site.plane.admin_kubeconfig, **env})
        os.close(theirs)
        with os.fdopen(ours) as terminal:
            return terminal.readline()

    piped = site.command("status").stdout
    assert piped.startswith("FAIL  platform") and "\x1b" not in piped
    assert on_terminal().startswith("\x1b[31mFAIL") and on_terminal(NO_COLOR="1") == piped


def test_other_peoples_escape_sequences_are_shown_and_not_obeyed(site):
    site.openstack()
    hostile, shown = "a\x1b]0;title\x07\x9b2J", r"a\u001b]0;title\u0007\u009b2J"
    degraded = {"type": "InfraClusterDegraded", "status": "True", "reason": hostile, "lastTransitionTime": timestamp(0)}
    site.kube.patch("ClusterOperator", "cluster-api", status={"conditions": [degraded]})
    site.kube.create("Lease", LEASE, spec={"holderIdentity": hostile, "leaseDurationSeconds": 999})
    console, structured = site.start("--zap-encoder=console"), site.start()
    for manager in (console, structured):
        manager.wait_for_log("held by")

    for text in (site.command("status").stdout, console.log):
        assert shown in text and text.replace("\n", "").isprintable()
    assert checks(status(site), "operator")[0]["reason"] == hostile
    assert f"The Lease is held by {hostile}" in [json.loads(line)["msg"] for line in structured.log.splitlines()]
