"""The `status` checklist."""

from concurrent.futures import ThreadPoolExecutor

import yaml

from helpers import (
    answer,
    checks,
    deploy,
    levels,
    logins,
    make_ready,
    status,
    timestamp,
)
from lab import crds, workers
from lab.process import eventually
from lab.site import ACCOUNT, NAME, RELEASE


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


def well(site):
    site.openstack()
    deploy(site)
    manager = site.start()
    site.ready()
    make_ready(site)
    site.condition("Ready", "AsExpected")
    site.condition("Verified", "AsExpected")
    return manager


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


def test_a_managers_unknown_is_no_all_clear(site):
    well(site)
    site.front.intercept = lambda _: answer(503, "busy")
    site.credentials(site.clouds_yaml(unused="changed"))
    site.condition("Verified", "CloudError", "Unknown")
    assert status(site, "--skip-cloud")["verdict"] == "unknown"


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
