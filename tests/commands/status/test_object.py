"""What `status` says of an InfraCluster that exists."""

import json
import re
import time
import uuid
from urllib.parse import urlsplit

from helpers import (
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
)
from lab import crds, workers
from lab.kube import CAPI_MACHINE
from lab.process import eventually
from lab.site import NAME, SECRET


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


def test_a_terminating_object_names_the_machines_that_hold_it(site, generated):
    site.plane.use_crds(generated | workers.stand_ins())
    spec = expected_spec(site.openstack())
    site.kube.create("OpenStackCluster", NAME, metadata={"finalizers": ["example.com/provider"]}, spec=spec)
    site.kube.create(CAPI_MACHINE, "worker-a", spec={"clusterName": NAME})
    site.kube.call("DELETE", site.kube.path("OpenStackCluster", NAME))
    [check] = checks(status(site), "infracluster")
    assert check["reason"] == "ObjectTerminating" and check["message"].endswith("the Machines worker-a.")
