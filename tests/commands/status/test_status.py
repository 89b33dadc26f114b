"""The `status` checklist."""

import json
import os
import pty
import re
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
    reconciles,
    shell,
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
    for host, expected in ((internal, []), ("elsewhere.invalid", ["fail"])):
        site.kube.replace("Cluster", NAME, spec=spec | {"controlPlaneEndpoint": {"host": host, "port": 6443}})
        assert [check["level"] for check in checks(status(site), "drift") if host in check["message"]] == expected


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
    assert [check["level"] for check in checks(report, "drift")] == ["warn", "fail", "ok"]
    owned, managed = (check["message"] for check in checks(report, "danger"))
    assert "ownerReference" in owned and "managedSubnets" in managed
    assert [shell(site, re.findall("`(.*)`", text)[0]).returncode for text in (owned, managed)] == [0, 0]
    assert not site.object("OpenStackCluster")["metadata"].get("ownerReferences")


def test_a_tie_is_settled_only_by_one_of_its_candidates(site):
    facts = site.openstack("tie")
    site.kube.create("OpenStackCluster", NAME, spec=expected_spec(facts))
    site.start()
    site.ready()
    make_ready(site)
    report = status(site)
    assert (report["well"], levels(report)["cloud"], levels(report)["drift"]) == (True, "warn", "skipped")
    site.kube.patch("OpenStackCluster", NAME, spec={"network": {"id": site.cloud.topologies["standard"]["external"]}})
    report = status(site)
    assert (report["verdict"], checks(report, "verified")[0]["reason"]) == ("unhealthy", "WrongNetwork")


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
    # Other programs write other fields, before and after.
    site.kube.patch("OpenStackCluster", NAME, metadata={"labels": {"a": "b"}})
    time.sleep(1)
    site.kube.call(
        "PATCH",
        site.kube.path("OpenStackCluster", NAME) + "?fieldManager=someone-else",
        {"metadata": {"labels": {"c": "d"}}},
    )
    report = status(site)
    assert (report["verdict"], report["startWith"]) == ("unhealthy", "verified")
    assert checks(report, "verified")[0]["reason"] == "WrongNetwork"
    [drift] = checks(report, "drift")
    assert f'"{wrong}" ("public")' in drift["message"] and drift["message"].endswith("written by someone-else.")
    assert checks(report, "verified")[0]["message"].endswith("Run `infracluster-controller repair`.")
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
    image = f"tools/infracluster-controller@sha256:{'3c' * 32}"
    mirrors = "".join(f"[mirror-{n}.invalid/{image}: reading manifest: not found] " for n in range(4))
    said = f"initializing source docker://a.invalid/{image}: (Mirrors also failed: {mirrors}): authentication required"
    by_digest = {"name": "a", "state": {"waiting": {"reason": "ErrImagePull", "message": said}}}
    crashed = {
        "name": "a",
        "restartCount": 1,
        "state": {"terminated": {"reason": "Error", "message": "a", "exitCode": 1}},
    }
    unscheduled = {"type": "PodScheduled", "status": "False", "message": "0/3 nodes are available"}
    for pod, expected in (
        ({"conditions": [unscheduled]}, "manager-a has no node: 0/3 nodes"),
        ({"conditions": [], "phase": "Running"}, "manager-a runs and is not ready"),
        ({"containerStatuses": [waiting]}, "manager-a is in ImagePullBackOff: no such tag"),
        ({"containerStatuses": [by_digest]}, "authentication required. Check the image's name"),
        ({"containerStatuses": [crashed]}, "is in Error: a. Read `oc -n openshift-cluster-api logs manager-a`"),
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
    assert report["verdict"] == "unknown" and "were not tested" in checks(report, "credentials")[0]["message"]


def test_the_trial_prints_each_step_that_is_missing_for_cluster_api(site, generated):
    site.openstack()
    site.feature_set("")
    site.plane.use_crds(crds.only(generated, OpenStackCluster=None, Cluster=None))

    def set_status(**fields):
        site.kube.call("PATCH", site.kube.path("ClusterVersion", "version") + "/status", {"status": fields})

    def follow_the_remedy():
        report = status(site)
        assert (report["verdict"], report["startWith"]) == ("unhealthy", "provider")
        assert shell(site, re.findall("`(.*)`", checks(report, "provider")[0]["message"])[0]).returncode == 0

    needed = ["ClusterAPI", "CompatibilityRequirements"]
    site.kube.patch("ClusterVersion", "version", spec={"capabilities": {"additionalEnabledCapabilities": ["Build"]}})
    set_status(
        desired={"version": "5.0.0"}, capabilities={"knownCapabilities": needed, "enabledCapabilities": ["Build"]}
    )
    follow_the_remedy()
    asked_for = site.kube.get("ClusterVersion", "version")["spec"]["capabilities"]["additionalEnabledCapabilities"]
    assert asked_for == ["Build", *needed]
    set_status(capabilities={"enabledCapabilities": asked_for})
    assert shell(site, re.findall("`(.*)`", site.command("status").stdout.splitlines()[-1])[0]).returncode == 0
    assert levels(status(site))["gate"] == "ok"

    site.feature_set("CustomNoUpgrade", {"version": "5.0.0", "disabled": [{"name": "ClusterAPIMachineManagement"}]})
    follow_the_remedy()
    gates = site.kube.get("FeatureGate", "cluster")["spec"]["customNoUpgrade"]["enabled"]
    assert gates == ["ClusterAPIMachineManagement", "ClusterAPIMachineManagementOpenStack"]
    set_status(desired={"version": "4.20.0"})
    site.feature_set("DevPreviewNoUpgrade")
    assert "cannot get Cluster API" in checks(status(site), "provider")[0]["message"]
    site.feature_set("")
    site.kube.delete("ClusterVersion", "version")
    assert status(site)["verdict"] == "unknown"


def test_a_release_without_the_provider_fails_the_trial_with_no_cloud_to_ask(site):
    site.openshift("BareMetal", {})
    site.feature_set("")
    report = status(site, "--skip-cloud")
    assert (report["verdict"], levels(report)["provider"]) == ("unknown", "ok")
    site.kube.patch("ClusterVersion", "version", status={"desired": {"version": "4.18.0"}})
    done = site.command("status", "--skip-cloud", env={"RELEASE_VERSION": "2026.1"})
    assert done.returncode == 1 and "FAIL  provider      UnsupportedByRelease" in done.stdout
    assert "would create" not in done.stdout + done.stderr
    assert status(site, "--skip-cloud")["verdict"] == "unhealthy"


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


def test_what_could_not_be_read_is_no_all_clear_and_wait_looks_again(site, generated):
    site.plane.use_crds(generated | workers.stand_ins())
    well(site)
    api = site.api_front()
    for plural, code, lines in (
        ("deployments", 429, ["manager", "controllers", "workers"]),
        ("machinesets", 500, ["workers"]),
        ("secrets", 403, ["workers"]),
    ):
        refusal = answer(code, {"kind": "Status"})
        api.intercept = lambda call, plural=plural, refusal=refusal: refusal if f"/{plural}?" in call.path else None
        report = status(site, "--skip-cloud", "--server", api.url)
        unseen = [check["name"] for check in report["checks"] if check.get("couldNotLook") and "byChoice" not in check]
        assert (report["verdict"], unseen) == ("unknown", lines)
    failures = [answer(500, {"kind": "Status"})] * 2
    api.intercept = lambda call: failures.pop() if failures and "/machinesets?" in call.path else None
    assert status(site, "--wait=60s", "--server", api.url)["well"] and not failures
    assert site.command("status", "--skip-cloud").stdout.endswith("These were skipped: credentials, cloud.\n")


def test_a_fault_stays_through_an_outage_in_the_condition_and_the_checklist(site):
    site.kube.create("OpenStackCluster", NAME, spec=expected_spec(site.openstack()) | {"router": {"id": "gone"}})
    deploy(site)
    manager = site.start("--verify-interval=1s")
    known = site.condition("Verified", "SpecDiffers", "False")
    site.front.intercept = lambda _: answer(503, "busy")
    before = len(logins(site))
    eventually(lambda: len(logins(site)) > before + 2, "checks that fail")
    reconciles(site, manager, 1)
    assert site.conditions()["Verified"] == known
    for flags in ([], ["--skip-cloud"]):
        report = status(site, *flags)
        assert (report["verdict"], checks(report, "verified")[0]["reason"]) == ("unhealthy", "SpecDiffers")
    text = site.command("status", "--skip-cloud").stdout
    assert re.search("operator .* see the line verified", text) and "Start with the line verified" in text
    assert re.search("verified .* spec.router", text) and "infracluster-controller status" not in text


def test_evidence_that_vanishes_clears_no_fault_and_only_our_label_settles_it(site):
    spec = expected_spec(site.openstack())
    ours = {"labels": {"app.kubernetes.io/managed-by": "infracluster-controller"}}
    elsewhere = {"network": {"id": other_network(site)}, "subnets": []}
    site.kube.create("OpenStackCluster", NAME, metadata=ours, spec=spec | elsewhere)
    deploy(site)
    manager = site.start()
    site.condition("Verified", "WrongNetwork", "False")
    site.kube.purge("Machine")
    assert checks(status(site), "verified")[0]["level"] == "fail"
    reconciles(site, manager, 1)
    assert site.conditions()["Verified"]["status"] == "False"

    site.kube.purge("OpenStackCluster")
    site.condition("Verified", "ObjectMissing", "Unknown")
    site.kube.create("OpenStackCluster", NAME, spec=spec)
    make_ready(site)
    report = status(site)
    command = re.findall("`(oc label .*)`", checks(report, "verified")[0]["message"])[0]
    assert report["verdict"] == "unknown" and shell(site, command).returncode == 0
    site.condition("Verified", "NoControlPlaneServers", "Unknown")
    assert status(site, "--wait=60s")["well"] and status(site, "--skip-cloud")["well"]


def test_a_managers_unknown_is_no_all_clear(site):
    well(site)
    site.front.intercept = lambda _: answer(503, "busy")
    site.credentials(site.clouds_yaml(unused="changed"))
    site.condition("Verified", "CloudError", "Unknown")
    assert status(site, "--skip-cloud")["verdict"] == "unknown"


def test_one_empty_reply_condemns_no_object_and_each_command_logs_in_once(site, generated):
    site.plane.use_crds(crds.schemaless(generated, "OpenStackCluster"))
    spec = expected_spec(site.openstack())
    del spec["subnets"]
    site.kube.create("OpenStackCluster", NAME, spec=spec)
    empty = []
    site.front.intercept = lambda call: empty.pop() if empty and "subnets?network_id" in call.path else None
    empty.append(answer(200, {"subnets": []}))
    assert (levels(status(site))["verified"], empty, len(logins(site))) == ("ok", [], 1)
    empty.append(answer(200, {"subnets": []}))
    done = site.command("repair")
    assert (done.returncode, done.stdout, empty, len(logins(site))) == (0, "", [], 2)
    assert done.stderr.startswith("No wrong value")


def test_another_external_network_is_a_warning(site):
    spec = expected_spec(site.openstack())
    site.kube.create("OpenStackCluster", NAME, spec=spec | {"externalNetwork": {"id": site.facts["network"]}})
    report = status(site)
    assert (levels(report)["verified"], levels(report)["drift"]) == ("ok", "warn")
    assert site.command("repair").stdout == ""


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
