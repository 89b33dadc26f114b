"""The `status` checklist."""

import json
import os
import pty
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import yaml

from helpers import (
    LEASE,
    answer,
    checks,
    deploy,
    expected_spec,
    levels,
    logins,
    make_ready,
    other_network,
    status,
    timestamp,
)
from lab import crds, workers
from lab.kube import CAPI_MACHINE
from lab.process import eventually
from lab.site import ACCOUNT, MACHINE_API, NAME, RELEASE, SECRET


def test_well_only_with_ready_objects_and_a_leader(site, crd_set):
    site.openstack()
    before = levels(status(site))
    expected = {"operator": "warn", "leader": "warn", "credentials": "ok", "cloud": "ok"}
    assert before.items() >= (expected | {"infracluster": "fail", "cluster": "fail", "drift": "skipped"}).items()
    assert (site.kube.items("OpenStackCluster"), site.kube.items("Event"), site.conditions()) == ([], [], {})

    deploy(site)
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
    after = status(site)
    assert (levels(after)["leader"], levels(after)["operator"], after["startWith"]) == ("fail", "warn", "leader")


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

    for text, escaped in ((site.command("status").stdout, shown), (console.log, r"a\x1b]0;title\x07\u{9b}2J")):
        assert escaped in text and text.replace("\n", "").isprintable()
    assert checks(status(site), "operator")[0]["reason"] == hostile
    assert f"The Lease is held by {hostile}" in [json.loads(line)["message"] for line in structured.log.splitlines()]


def well(site):
    site.openstack()
    deploy(site)
    manager = site.start()
    site.ready()
    make_ready(site)
    site.condition("Ready", "AsExpected")
    site.condition("Verified", "AsExpected")
    return manager


def test_a_wrong_network_is_named_with_its_author_and_the_next_step(site):
    facts, wrong = site.openstack(), other_network(site)
    spec = expected_spec(facts) | {"network": {"id": wrong}}
    version = site.kube.kinds["OpenStackCluster"][0]
    body = {"apiVersion": version, "kind": "OpenStackCluster", "metadata": {"name": NAME}, "spec": spec}
    site.kube.call("POST", site.kube.path("OpenStackCluster") + "?fieldManager=someone-else", body)
    report = status(site)
    assert (report["verdict"], report["startWith"]) == ("unhealthy", "verified")
    assert checks(report, "verified")[0]["reason"] == "WrongNetwork"
    [drift] = checks(report, "drift")
    assert (
        f'"{wrong}" ("public")' in drift["message"] and "written by someone-else. Run `infracluster" in drift["message"]
    )
    assert site.command("status").stdout.splitlines()[-1].startswith("Start with the line verified.")


def test_the_credentials_are_those_that_the_object_names(site):
    spec = expected_spec(site.openstack())
    site.kube.create("OpenStackCluster", NAME, spec=spec | {"identityRef": {"name": "own", "cloudName": "openstack"}})
    [check] = checks(status(site), "credentials")
    assert check["reason"] == "CredentialsMissing" and "/own" in check["message"]
    site.secret("own", {"clouds.yaml": site.clouds_yaml({"password": "wrong-password"})})
    text = site.command("status").stdout
    assert len(logins(site)) == 1 and "LoginRefused: see the line credentials" in text
    site.secret("own", {"clouds.yaml": site.clouds_yaml()})
    site.kube.delete("Secret", SECRET)
    assert levels(status(site)).items() >= {"credentials": "ok", "verified": "ok"}.items()


def test_conditions_count_only_while_a_ready_manager_maintains_them(site):
    well(site)
    template = site.kube.get("Deployment", ACCOUNT)["spec"]["template"]
    site.kube.patch("Deployment", ACCOUNT, status={"readyReplicas": 0})
    site.kube.create(
        "Pod",
        "manager-a",
        metadata=template["metadata"],
        spec={"serviceAccountName": ACCOUNT, "containers": [{"name": "a", "image": "a"}]},
    )
    site.stack.callback(site.kube.delete, "Pod", "manager-a")
    waiting = {"name": "a", "state": {"waiting": {"reason": "ImagePullBackOff", "message": "no such tag"}}}
    unscheduled = {"type": "PodScheduled", "status": "False", "message": "0/3 nodes are available"}
    for pod, expected in (
        ({"conditions": [unscheduled]}, "manager-a has no node: 0/3 nodes"),
        ({"conditions": [], "phase": "Running"}, "manager-a runs and is not ready"),
        ({"containerStatuses": [waiting]}, "manager-a is in ImagePullBackOff: no such tag"),
    ):
        site.kube.patch("Pod", "manager-a", status=pod)
        report = status(site, "--skip-cloud")
        assert expected in checks(report, "manager")[0]["message"] and report["startWith"] == "manager"
        assert levels(report).items() >= {"manager": "fail", "operator": "warn", "verified": "skipped"}.items()
    site.kube.patch("Deployment", ACCOUNT, spec={"replicas": 0})
    assert "scaled to 0" in checks(status(site), "manager")[0]["message"]


def test_a_cloud_that_cannot_be_reached_from_here_is_no_verdict(site):
    well(site)
    site.front.intercept = lambda _: "reset"
    report = status(site)
    assert (report["well"], report["verdict"], checks(report, "cloud")[0]["couldNotLook"]) == (False, "unknown", True)
    assert report["cluster"] == {"name": NAME, "platform": "OpenStack", "release": RELEASE}
    assert report["version"] in site.command("--version").stdout and timestamp(-60) < report["time"] <= timestamp(0)
    calls = len(site.front.calls)
    report = yaml.safe_load(site.command("status", "--skip-cloud", "-oyaml").stdout)
    assert (report["verdict"], levels(report)["verified"], len(site.front.calls)) == ("well", "ok", calls)


def test_a_passing_cloud_error_is_tried_again(site):
    site.openstack()
    failures = [answer(503, "busy")] * 2
    site.front.intercept = lambda call: failures.pop() if failures and "/ports" in call.path else None
    assert (levels(status(site))["cloud"], failures) == ("ok", [])


def test_the_trial_before_techpreview_passes_only_if_it_would_work(site, generated):
    site.openstack()
    site.feature_set("")
    site.plane.use_crds(crds.only(generated, OpenStackCluster=None, Cluster=None))
    site.kube.delete("ClusterOperator", "cluster-api")
    site.kube.delete("Secret", SECRET)
    site.secret(SECRET, {"clouds.yaml": site.clouds_yaml()}, MACHINE_API)
    report = status(site)
    assert (report["well"], report["trial"], levels(report)["cloud"]) == (True, True, "ok")
    assert [name for name, level in levels(report).items() if level == "warn"] == ["gate"]
    assert site.command("status").stdout.splitlines()[-1].startswith("The trial passed")
    assert (status(site, "--wait=1s")["verdict"], status(site, "--skip-cloud")["verdict"]) == ("unhealthy", "unknown")

    site.secret(SECRET, {"clouds.yaml": site.clouds_yaml({"password": "wrong-password"})}, MACHINE_API)
    assert status(site)["startWith"] == "credentials"
    (site.folder / "mine.yaml").write_text(site.clouds_yaml())
    report = status(site, "--clouds-yaml=mine.yaml")
    assert report["well"] and "were not tested" in checks(report, "credentials")[0]["message"]


def test_wait_returns_once_all_is_well_and_logs_in_only_then(site):
    site.openstack()
    site.start()
    site.ready()
    before = len(logins(site))
    with ThreadPoolExecutor() as pool:
        api = site.api_front()
        waiting = pool.submit(status, site, "--wait=100s", "--server", api.url)
        eventually(lambda: sum("/infrastructures?" in call.path for call in api.calls) > 2, "a third look")
        assert not waiting.done()
        make_ready(site)
        assert waiting.result()["well"]
    assert len(logins(site)) == before + 1


def test_with_the_managers_own_rights(site):
    site.expects_denials = True
    well(site)
    kubeconfig = site.plane.kubeconfig(site.folder / "own", {"token": site.kube.token_for(ACCOUNT)})
    report = status(site, f"--kubeconfig={kubeconfig}")
    assert (report["well"], levels(report)["leader"], levels(report)["verified"]) == (True, "ok", "ok")
    assert {check["name"] for check in report["checks"] if check.get("couldNotLook")} == {"manager", "workers"}


def test_a_slow_cloud_shows_progress_only_on_a_terminal(site):
    site.openstack()
    site.front.intercept = lambda call: time.sleep(2) if call.method == "POST" else None
    ours, theirs = pty.openpty()
    subprocess.run(
        [site.binary, "status"],
        stdout=subprocess.DEVNULL,
        stderr=theirs,
        env={"KUBECONFIG": site.plane.admin_kubeconfig},
    )
    shown = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert shown.startswith(b"\rAsking the cluster and its cloud... 1 s") and shown.endswith(b"\r\x1b[K")
    assert site.command("status").stderr == ""


def test_your_own_credentials_do_not_hide_that_the_clusters_are_dead(site):
    well(site)
    (site.folder / "mine.yaml").write_text(site.clouds_yaml())
    site.credentials(site.clouds_yaml({"password": "wrong-password"}))
    site.condition("Verified", "LoginRefused", "False")
    report = status(site, "--clouds-yaml=mine.yaml")
    assert (report["verdict"], checks(report, "verified")[0]["reason"]) == ("unhealthy", "LoginRefused")


def test_an_object_that_cannot_be_verified_is_not_well(site, generated):
    site.plane.use_crds(crds.schemaless(generated, "OpenStackCluster"))
    well(site)
    site.kube.patch("OpenStackCluster", NAME, spec={"identityRef": {"type": "ClusterIdentity", "name": "shared"}})
    assert status(site)["verdict"] == "unknown"


def test_a_terminating_object_names_the_machines_that_hold_it(site, generated):
    site.plane.use_crds(generated | workers.stand_ins())
    spec = expected_spec(site.openstack())
    site.kube.create("OpenStackCluster", NAME, metadata={"finalizers": ["example.com/provider"]}, spec=spec)
    site.kube.create(CAPI_MACHINE, "worker-a", spec={"clusterName": NAME})
    site.kube.call("DELETE", site.kube.path("OpenStackCluster", NAME))
    [check] = checks(status(site), "infracluster")
    assert check["reason"] == "ObjectTerminating" and check["message"].endswith("the Machines worker-a.")
