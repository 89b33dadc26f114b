"""The probes, and who may read the metrics."""

import shutil
import ssl

import pytest

from helpers import answer, metrics, writes
from lab.pki import LOOPBACK, Certificate, unverified
from lab.process import eventually
from lab.site import ACCOUNT
from lab.web import fetch

PROMETHEUS = "system:serviceaccount:openshift-monitoring:prometheus-k8s"


def presenting(certificate):
    context = unverified()
    context.load_cert_chain(certificate.crt, certificate.key)
    return context


def test_probes_answer_as_controller_runtimes_do(site):
    manager = site.start()
    eventually(lambda: manager.probe("/readyz").status == 200, "readiness")
    for path, expected in {
        "/healthz": (200, "ok"),
        "/readyz/": (200, "ok"),
        "/healthz/healthz": (200, "ok"),
        "/readyz/readyz": (200, "ok"),
        "/readyz/nope": (404, "404 page not found\n"),
        "/metrics": (404, "404 page not found\n"),
    }.items():
        reply = manager.probe(path)
        assert (reply.status, reply.text) == expected, path


def test_without_an_api_server_it_is_healthy_but_not_yet_ready(site):
    link = site.api_link()
    link.set("refuse")
    manager = site.start(server=link.url)
    manager.wait_for_log("Could not read")
    assert (manager.probe("/healthz").status, manager.probe("/readyz").status) == (200, 500)
    assert manager.terminate() == 0


def test_tokens_are_reviewed_once_and_judged_by_rbac(site):
    manager = site.start()
    good, denied = site.kube.token_for("prometheus-k8s", "openshift-monitoring"), site.kube.token_for(ACCOUNT)
    for _ in range(3):
        assert [manager.scrape(token).status for token in (None, "garbage", denied, good)] == [401, 401, 403, 200]
    assert (len(writes(site, "tokenreviews")), len(writes(site, "subjectaccessreviews"))) == (3, 2)
    url = f"https://{manager.address('metrics')}"
    assert fetch(f"{url}/metrics", headers={"Authorization": f"Basic {good}"}, tls=unverified()).status == 401
    assert fetch(f"{url}/other", tls=unverified()).status == 404


@pytest.mark.parametrize("review", ["tokenreviews", "subjectaccessreviews"])
@pytest.mark.parametrize("fault", ["reset", answer(500, "no"), answer(201, "<html>")], ids=["reset", "500", "html"])
def test_a_failed_review_lets_nobody_in_and_is_not_remembered(site, review, fault):
    api = site.api_front()
    api.intercept = lambda call: fault if review in call.path else None
    manager = site.start(server=api.url)
    token = site.kube.token_for("prometheus-k8s", "openshift-monitoring")
    assert manager.scrape(token).status == 500
    api.intercept = lambda _: None
    assert manager.scrape(token).status == 200


def test_client_certificates_count_only_from_the_clusters_ca(site, tmp_path):
    link, ca = site.api_link(), site.plane.client_ca
    manager = site.start(server=link.url)
    prometheus = presenting(Certificate(tmp_path / "a", PROMETHEUS, ca))
    eventually(lambda: manager.scrape(tls=prometheus).status == 200, "the client CA to be read")
    assert manager.scrape(tls=presenting(Certificate(tmp_path / "b", "someone", ca))).status == 403
    forged = Certificate(tmp_path / "c", PROMETHEUS, Certificate(tmp_path / "d", "lab-client-ca"))
    expired = Certificate(tmp_path / "e", PROMETHEUS, ca, days=-1)
    for_servers = Certificate(tmp_path / "f", PROMETHEUS, ca, LOOPBACK)
    assert [manager.scrape(tls=presenting(bad)).status for bad in (forged, expired, for_servers)] == [401] * 3
    assert (
        manager.scrape(site.kube.token_for("prometheus-k8s", "openshift-monitoring"), presenting(forged)).status == 200
    )
    assert "Could not" not in manager.log, "a bad certificate broke the connection to the API server"
    link.set("refuse")
    assert manager.scrape(tls=prometheus).status == 200


def test_broken_blocks_in_the_client_ca_spoil_no_other(site, tmp_path):
    signers = [Certificate(tmp_path / f"ca-{n}", f"signer-{n}") for n in range(2)]
    not_base64 = signers[0].pem.replace("M", "!")
    not_der = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    cut_short = signers[0].pem[:100] + "\n"
    bundle = not_base64 + signers[0].pem + not_der + cut_short + signers[1].pem
    config = {"metadata": {"name": "extension-apiserver-authentication"}, "data": {"client-ca-file": bundle}}
    listed = answer(200, {"metadata": {"resourceVersion": "1"}, "items": [config]})
    # The API server would put its own bundle back.
    api = site.api_front()
    api.intercept = lambda call: listed if "/kube-system/configmaps" in call.path else None
    manager = site.start(server=api.url)
    manager.wait_for_log("client CA")
    for signer in signers:
        assert manager.scrape(tls=presenting(Certificate(tmp_path / "client", PROMETHEUS, signer))).status == 200
    assert manager.log.count("Skipping 3 broken") == 1


def test_the_certificate_is_self_signed_then_follows_its_files(site, tmp_path):
    manager = site.start()
    host, port = manager.address("metrics").split(":")

    def served():
        return ssl.get_server_certificate((host, int(port)))

    trusting = ssl.create_default_context(cadata=served())
    assert manager.scrape(tls=trusting).status == 401
    ca = Certificate(tmp_path / "ca", "service-ca")
    for _ in range(2):
        current = Certificate(tmp_path / "certs", "metrics", ca, LOOPBACK)
        eventually(lambda pem=current.pem: served() == pem, "the new certificate")
    assert manager.scrape(tls=ca.trust()).status == 401

    shutil.copy(ca.key, current.key)
    eventually(lambda: served() == current.pem and "not the certificate's key" in manager.log, "a warning")
    assert manager.scrape(tls=ca.trust()).status == 401


def test_plain_http_on_request(site):
    manager = site.start("--metrics-secure=false")
    reply = fetch(f"http://{manager.address('metrics')}/metrics")
    assert (reply.status, reply.headers["content-type"]) == (200, "text/plain; version=0.0.4")


def test_the_names_that_dashboards_use_are_there(site):
    site.openstack()
    manager = site.start()
    site.ready()
    found = metrics(site, manager)
    controller = 'controller="clusteroperator"'
    for name in (
        f'controller_runtime_reconcile_total{{{controller},result="success"}}',
        f"controller_runtime_reconcile_time_seconds_count{{{controller}}}",
        f"controller_runtime_max_concurrent_reconciles{{{controller}}}",
        f'rest_client_requests_total{{code="201",host="127.0.0.1:{site.plane.port}",method="POST"}}',
        "process_resident_memory_bytes",
        "process_start_time_seconds",
        'infracluster_cloud_requests_total{cloud_service="keystone",code="201"}',
        'infracluster_cloud_request_duration_seconds_count{cloud_service="neutron"}',
        'infracluster_objects_created_total{kind="Cluster"}',
        'infracluster_object_exists{kind="OpenStackCluster"}',
    ):
        assert found[name] > 0, name
    assert found[f"controller_runtime_reconcile_errors_total{{{controller}}}"] == 0
    assert any(name.startswith("infracluster_build_info{version=") for name in found)
