"""The connection that production uses: no kubeconfig, only what a pod is given."""

from helpers import expected_spec, writes
from lab import pod
from lab.manager import Manager
from lab.pki import LOOPBACK, Certificate
from lab.process import eventually
from lab.proxy import HttpProxy
from lab.site import ACCOUNT, NAME


def test_in_a_pod_it_creates_both_objects_and_follows_a_rotated_token_and_ca(site, tmp_path):
    facts, link, token = site.openstack(), site.api_link(), site.kube.token_for(ACCOUNT)
    account = pod.ServiceAccount(tmp_path / "serviceaccount", token, site.plane.ca.pem)
    no_ports = ["--health-probe-bind-address=0", "--metrics-bind-address=0"]
    command = [*account.mounted(), site.binary, *site.flags, *no_ports]
    manager = Manager(command, tmp_path / "pod.log", token, pod.environment(link.server_address[1]))
    site.managers.append(site.stack.enter_context(manager))
    assert site.ready()["spec"] == expected_spec(facts)
    first = site.object("Cluster")

    # The API server now shows a certificate of another CA, which the pod does not know yet.
    new_ca = Certificate(tmp_path / "new-ca", "new-ca")
    serving = Certificate(tmp_path / "serving", "kube-apiserver", new_ca, LOOPBACK).serve()
    api = HttpProxy(lambda path: site.plane.url + path, tls=serving, upstream_tls=site.kube.tls)
    link.port = site.stack.enter_context(api).server_address[1]
    link.set("open")
    manager.wait_for_log("the certificate is not trusted")
    assert api.calls == []

    new_token = site.kube.token_for(ACCOUNT)
    site.secrets.append(new_token)
    account.write("token", new_token)
    account.write("ca.crt", "-----BEGIN CERTIFICATE-----\nbroken\n-----END CERTIFICATE-----\n" + new_ca.pem)
    site.kube.delete("Cluster", NAME)
    site.object("Cluster", unlike=first)
    eventually(lambda: len(writes(site, "clusters")) == 2, "both creations in the audit log")
    assert [manager.sent(event) for event in writes(site, "clusters")] == [True, False]
