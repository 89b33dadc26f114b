"""The API server and its other users misbehave. The process lives, and catches up."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from helpers import answer, expected_spec, holder, metrics, reconciles, timestamp, writes
from lab import crds
from lab.kube import CRD, ApiError
from lab.pki import LOOPBACK, Certificate
from lab.process import eventually
from lab.proxy import HttpProxy
from lab.site import ACCOUNT, NAME, encode


def failure(code):
    return answer(
        code, {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": "injected"}
    )


def catches_up(site, manager, meanwhile=lambda: None):
    old = site.object("Cluster")
    site.kube.delete("Cluster", NAME)
    meanwhile()
    site.object("Cluster", unlike=old, timeout=30)
    site.ready()
    assert (holder(site), manager.probe("/healthz").status, manager.probe("/readyz").status) == (
        manager.identity,
        200,
        200,
    )


def running(site, *flags, **options):
    site.openstack()
    manager = site.start(*flags, **options)
    site.ready()
    return manager


@pytest.mark.parametrize(("mode", "seconds"), [("refuse", 60), ("silent", 20), ("silent", 0)])
def test_it_outlasts_an_api_server_that_is_away_or_half_open(site, mode, seconds):
    link = site.api_link()
    manager = running(site, server=link.url)
    link.set(mode)

    def outage():
        time.sleep(seconds)
        assert manager.probe("/healthz").status == 200
        link.set("open")

    catches_up(site, manager, outage)
    assert len(site.front.calls) == 6
    assert len(writes(site, "clusteroperators")) == 1, "the outage made the conditions flap"


def test_it_starts_with_one_connection(site):
    link = site.api_link()
    running(site, server=link.url)
    assert len(link.clients) == 1


def test_it_outlasts_a_restart(site):
    manager = running(site)
    # A starting API server refuses everyone until it has read the RBAC rules.
    site.expects_denials = True
    site.plane.restart()
    catches_up(site, manager)
    assert len(writes(site, "clusteroperators")) == 1, "the restart made the conditions flap"


@pytest.mark.parametrize(
    ("reply", "reason"),
    [(failure(403), "AccessDenied"), (answer(404, "404 page not found"), "APIServerUnavailable")],
    ids=["403", "a proxy's 404"],
)
def test_a_manager_that_goes_blind_takes_available_back(site, reply, reason):
    api = site.api_front()
    api.intercept = lambda call: failure(410) if "/openstackclusters" in call.path and "watch=" in call.path else None
    manager = running(site, server=api.url)
    api.intercept = lambda call: reply if "/openstackclusters" in call.path else None
    site.kube.delete("OpenStackCluster", NAME)
    site.condition("Available", reason, "Unknown")
    found = metrics(site, manager)
    assert (found['infracluster_state{state="ready"}'], found[f'infracluster_problem{{reason="{reason}"}}']) == (0, 1)
    assert found['controller_runtime_reconcile_total{controller="clusteroperator",result="error"}'] > 0
    assert len(writes(site, "openstackclusters")) == 1
    api.intercept = lambda _: None
    site.ready()


def test_a_409_that_is_no_lost_race_is_reported(site):
    site.openstack()
    api = site.api_front()
    api.intercept = lambda call: failure(409) if call.method == "POST" and "clusters?" in call.path else None
    site.start(server=api.url)
    assert "injected" in site.condition("Progressing", "WriteFailed")["message"]


@pytest.mark.parametrize(
    "reply",
    [
        failure(410),
        answer(200, '{"type":"ERROR","object":{"kind":"Status","code":410}}\n'),
        answer(200, ""),
        answer(200, "<html>\n"),
    ],
    ids=["410", "410 in the stream", "empty", "html"],
)
def test_watches_that_always_fail_become_slow_polling(site, reply):
    api = site.api_front()
    api.intercept = lambda call: reply if "watch=true" in call.path else None
    site.openstack()
    manager = site.start(server=api.url)
    site.ready(timeout=60)
    catches_up(site, manager)
    watches = [call.time for call in api.calls if "featuregates" in call.path and "watch=true" in call.path]
    assert len(watches) <= 8 + (watches[-1] - watches[0]) / 3


def test_a_rotated_token_is_picked_up(site):
    manager = running(site)
    (site.folder / "new.token").write_text(site.kube.token_for(ACCOUNT) + "\n")
    (site.folder / "new.token").replace(site.folder / "manager-0.token")
    catches_up(site, manager)
    assert [manager.sent(event) for event in writes(site, "clusters")] == [True, False]


def test_a_kill_between_the_two_creations(site):
    site.openstack()
    api = site.api_front()
    api.intercept = lambda call: "hang" if call.method == "POST" and "/clusters" in call.path else None
    with site.start("--leader-elect=false", server=api.url):
        eventually(
            lambda: any(call.method == "POST" and "/clusters" in call.path for call in api.calls), "the second create"
        )
    first = site.object("OpenStackCluster")
    site.start("--leader-elect=false", "--verify-interval=0")
    assert (site.ready(), len(site.front.calls)) == (first, 6)


def test_a_create_whose_answer_is_lost_is_not_repeated(site):
    facts, api = site.openstack(), site.api_front()
    api.intercept = lambda call: "half" if call.method == "POST" and "clusters?" in call.path else None
    site.start(server=api.url)
    assert site.ready()["spec"] == expected_spec(facts)
    assert len(writes(site, "openstackclusters", "clusters")) == 2


def test_a_webhook_that_is_down_and_then_refuses(site, tmp_path):
    site.openstack()
    ca = Certificate(tmp_path / "ca", "webhook-ca")
    webhook = site.stack.enter_context(
        HttpProxy(lambda _: "http://127.0.0.1", tls=Certificate(tmp_path / "hook", "hook", ca, LOOPBACK).serve())
    )
    webhook.intercept = lambda _: "reset"
    rule = {
        "apiGroups": ["cluster.x-k8s.io"],
        "apiVersions": ["*"],
        "operations": ["CREATE"],
        "resources": ["clusters"],
    }
    hook = {"name": "lab.lab.invalid", "rules": [rule], "sideEffects": "None", "admissionReviewVersions": ["v1"]}
    site.kube.create(
        "ValidatingWebhookConfiguration",
        "lab",
        webhooks=[{**hook, "clientConfig": {"url": webhook.url, **encode({"caBundle": ca.pem})}}],
    )

    def refused():
        try:
            site.kube.apply(
                {"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Cluster", "metadata": {"name": "probe"}},
                dry_run=True,
            )
        except ApiError as error:
            return error.status == 500

    eventually(refused, "the webhook to take effect")
    site.start()
    assert "failed calling webhook" in site.condition("Progressing", "WriteFailed")["message"]

    def verdict(allowed):
        def intercept(call):
            response = {
                "uid": json.loads(call.body)["request"]["uid"],
                "allowed": allowed,
                "status": {"message": "not today"},
            }
            review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
            return answer(200, review, **{"content-type": "application/json"})

        webhook.intercept = intercept

    verdict(False)
    assert "not today" in site.condition("Degraded", "WriteRejected")["message"]
    verdict(True)
    site.ready(timeout=60)
    assert len(site.front.calls) == 6


def test_a_crd_is_removed_and_returns_at_another_version(site, generated):
    manager = running(site)
    site.plane.use_crds(crds.only(generated, OpenStackCluster=None))
    site.condition("Progressing", "WaitingForCRD")
    site.plane.use_crds(crds.only(generated, OpenStackCluster="v1beta2"))
    assert site.ready()["spec"] == expected_spec(site.facts, "v1beta2")

    # In place, as an upgrade does it: a new storage version, and the old one no longer served.
    name = "clusters.cluster.x-k8s.io"
    old, new = generated[name]["spec"]["versions"]
    versions = [{**old, "served": False, "storage": False}, {**new, "storage": True}]
    site.plane.crds[name] = site.kube.patch(CRD, name, spec={"versions": versions})
    site.kube.learn(site.plane.crds[name])
    catches_up(site, manager)
    assert "apiGroup" in site.object("Cluster")["spec"]["infrastructureRef"]


def test_a_version_that_we_do_not_know_is_read_but_not_written(site, generated):
    future = crds.only(generated, Cluster="v1beta2")
    future["clusters.cluster.x-k8s.io"]["spec"]["versions"][0]["name"] = "v2"
    site.plane.use_crds(future)
    site.openstack()
    site.start()
    assert "v2" in site.condition("Degraded", "UnsupportedAPIVersion")["message"]
    site.kube.create("Cluster", NAME)
    site.ready()


def test_one_malformed_object_spoils_no_list(site, generated):
    site.plane.use_crds(crds.schemaless(generated, "Machine", "FeatureGate"))
    facts = site.openstack()
    site.machine("a-number", providerID=7)
    site.kube.patch("FeatureGate", "cluster", spec={"featureSet": ["TechPreviewNoUpgrade"]})
    manager = site.start()
    manager.wait_for_log("FeatureGate cluster: the object is malformed")
    site.feature_set("TechPreviewNoUpgrade")
    assert site.ready()["spec"] == expected_spec(facts)


def test_a_writer_that_hammers_the_cluster_operator_loses_nothing(site):
    site.openstack()
    path, stop, written = site.kube.path("ClusterOperator", "cluster-api"), threading.Event(), []

    def hammer():
        while not stop.wait(0.01):
            current = site.kube.call("GET", path)
            conditions = current.setdefault("status", {}).setdefault("conditions", [])
            conditions.append({"type": f"Theirs{len(written)}", "status": "True", "lastTransitionTime": timestamp(0)})
            try:
                site.kube.call("PUT", f"{path}/status", current)
                written.append(conditions[-1]["type"])
            except ApiError as error:
                assert error.status == 409

    with ThreadPoolExecutor() as threads:
        hammering = threads.submit(hammer)
        try:
            manager = site.start()
            site.ready(timeout=90)
            reconciles(site, manager)
        finally:
            stop.set()
    hammering.result()
    stored = [c["type"] for c in site.kube.call("GET", path)["status"]["conditions"]]
    assert len(written) > 10 and [kind for kind in stored if kind.startswith("Theirs")] == written
    assert [event["responseStatus"]["code"] for event in writes(site, "clusteroperators")].count(200) == 1
    assert len(site.front.calls) == 6


def test_wiped_conditions_return(site):
    running(site)
    site.kube.patch("ClusterOperator", "cluster-api", status={"conditions": []})
    site.ready()


@pytest.mark.parametrize(
    ("code", "kind", "reason"), [(403, "Degraded", "AccessDenied"), (500, "Progressing", "APIServerUnavailable")]
)
def test_sets_that_cannot_be_listed_are_told_of_and_hold_up_nothing_else(site, code, kind, reason):
    site.openstack()
    api = site.api_front()
    api.intercept = lambda call: failure(code) if "/machinesets?" in call.path else None
    site.start(server=api.url)
    assert "machinesets" in site.condition(kind, reason)["message"]
    site.condition("Available", "AsExpected")
    site.condition("Verified", "AsExpected")
    site.credentials(site.clouds_yaml({"password": "wrong-password"}))
    site.condition("Verified", "LoginRefused", "False")
    api.intercept = lambda _: None
    site.condition(kind, "AsExpected", "False")
