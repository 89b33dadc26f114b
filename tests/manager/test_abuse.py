"""Clients that are slow, idle, oversized or many. hack/soak measures the memory under the same load."""

import socket
import time
from contextlib import closing
from http.client import HTTPConnection

from helpers import LEASE, QUICK_ELECTION, holder, leads, writes
from lab import load
from lab.pki import Certificate, unverified
from lab.process import eventually


def test_probes_scrapes_and_renewals_go_on_under_hostile_connections(site):
    manager = site.start(*QUICK_ELECTION)
    leads(site, manager)
    token = site.kube.token_for("prometheus-k8s", "openshift-monitoring")
    renewed = site.kube.get("Lease", LEASE)["spec"]["renewTime"]
    for _ in range(3):
        with load.crowd(manager, 150):
            assert (manager.probe("/healthz").status, manager.scrape(token).status) == (200, 200)
            assert manager.open_files() < 2 * 64 + 30
    eventually(lambda: site.kube.get("Lease", LEASE)["spec"]["renewTime"] != renewed, "a renewal")
    assert manager.alive and holder(site) == manager.identity


def test_idle_connections_displace_no_scrape_that_has_begun(site):
    manager = site.start()
    token, address = site.kube.token_for("prometheus-k8s", "openshift-monitoring"), manager.address("metrics")
    host, port = address.split(":")
    with unverified().wrap_socket(socket.create_connection((host, int(port)), 30)) as scraper:
        load.flood(address)
        scraper.sendall(load.HEAD)
        load.flood(address)
        scraper.sendall(f"Authorization: Bearer {token}\r\n\r\n".encode())
        assert scraper.recv(12) == b"HTTP/1.1 200"


def test_half_sent_requests_displace_no_client_that_was_served(site):
    address = site.start().address("probes")
    with closing(HTTPConnection(address, timeout=30)) as prober:
        for _ in range(2):
            prober.request("GET", "/healthz")
            assert prober.getresponse().read() == b"ok"
            load.flood(address, load.HEAD)


def test_an_oversized_head_is_refused(site):
    manager = site.start()
    host, port = manager.address("probes").split(":")
    with socket.create_connection((host, int(port)), 30) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nx: " + b"a" * 33_000)
        assert connection.recv(12) == b"HTTP/1.1 431"


def test_a_flood_of_bad_tokens_costs_few_reviews_and_leaves_others_theirs(site, tmp_path):
    def scrape_as(name):
        certificate, tls = Certificate(tmp_path / name, name, site.plane.client_ca), unverified()
        tls.load_cert_chain(certificate.crt, certificate.key)
        return manager.scrape(tls=tls).status

    manager = site.start(*QUICK_ELECTION)
    eventually(lambda: scrape_as("first") == 403, "the client CA to be read")
    began = time.monotonic()
    for n in range(4):
        assert {429} <= set(load.bad_tokens(manager, 500)) <= {401, 429}
        # No cache knows this user, so only a review can give 403.
        assert (scrape_as(f"user-{n}"), manager.probe("/healthz").status) == (403, 200)
    assert len(writes(site, "tokenreviews")) <= 20 + 5 * (time.monotonic() - began)
    eventually(lambda: len(writes(site, "subjectaccessreviews")) == 5, "a review of each user")
    assert holder(site) == manager.identity
