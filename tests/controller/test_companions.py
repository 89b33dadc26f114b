"""The identities and credential Secrets that Azure and vSphere need."""

import base64
import hashlib
import re
import ssl

import pytest

from helpers import checks, denial, events, in_state, refusal, shell, status, writes
from lab import crds, platforms
from lab.kube import NAMESPACE
from lab.pki import LOOPBACK, Certificate
from lab.platforms import AZURE_ACCOUNT, AZURE_SECRET, VCENTER, VSPHERE_SECRET
from lab.process import eventually
from lab.proxy import HttpProxy
from lab.site import MACHINE_API, NAME, encode

AZURE_COPY, VSPHERE_COPY = "capz-manager-cluster-credential", "infracluster-controller-vsphere"
IDENTITY = {"clientID": "client-1", "tenantID": "tenant-1", "allowedNamespaces": {"list": [NAMESPACE]}}


def content(site, name):
    data = (site.kube.get("Secret", name) or {}).get("data", {})
    return {key: base64.b64decode(value).decode() for key, value in data.items()}


def follows(site, name, **expected):
    eventually(lambda: content(site, name) == expected, f"{name} to follow its source")


def vcenter_login(user, server=VCENTER):
    return {f"{server}.username": user, f"{server}.password": f"{user}-password"}


@pytest.mark.parametrize("workload_identity", [False, True])
def test_azure_gets_its_identity_before_its_cluster(site, crds_with_platforms, workload_identity):
    site.plane.use_crds(crds.needed(crds_with_platforms, "AzureCluster", "AzureClusterIdentity"))
    platforms.install(site, "azure")
    if workload_identity:
        site.secret(AZURE_SECRET, AZURE_ACCOUNT | {"azure_federated_token_file": "/var/run/secrets/azure/tokens"})
    printed = site.command("plan")
    assert "AzureClusterIdentity" in printed.stdout
    for secret in ("azure-password", encode({"": "azure-password"})[""]):
        assert secret not in printed.stdout + printed.stderr
    site.start()
    site.ready()
    order = [e["objectRef"]["resource"] for e in writes(site) if e["verb"] == "create"]
    assert order == ["secrets", "azureclusteridentities", "azureclusters", "clusters"][workload_identity:]
    principal = {"type": "ServicePrincipal", "clientSecret": {"name": AZURE_COPY, "namespace": NAMESPACE}}
    expected = IDENTITY | ({"type": "WorkloadIdentity"} if workload_identity else principal)
    assert site.object("AzureClusterIdentity")["spec"] == expected
    assert content(site, AZURE_COPY) == ({} if workload_identity else {"clientSecret": "azure-password"})


def test_nothing_is_made_from_missing_or_empty_credentials(on, site):
    whole = on("azure", secrets=False).secrets[AZURE_SECRET]
    site.start()
    site.condition("Progressing", "CredentialsMissing")
    for key, blank in (("azure_client_secret", ""), ("azure_client_id", "\n"), ("azure_tenant_id", "")):
        site.secret(AZURE_SECRET, whole | {key: blank})
        eventually(lambda key=key: key in site.conditions()["Degraded"].get("message", ""), f"{key} to be named")
        assert key in refusal(site, "CredentialsIncomplete")
    assert {event["objectRef"]["resource"] for event in writes(site)} == {"clusteroperators"}
    site.secret(AZURE_SECRET, whole)
    site.ready()


def test_our_secret_follows_its_source_and_outlives_it(on, site):
    whole = on("azure").secrets[AZURE_SECRET]
    site.start()
    site.ready()
    assert "immutable" not in site.kube.get("Secret", AZURE_COPY)
    site.kube.patch("Secret", AZURE_COPY, metadata={"finalizers": ["lab.invalid/provider"]}, data=encode({"x": "y"}))
    site.secret(AZURE_SECRET, whole | {"azure_client_secret": "second-password"})
    follows(site, AZURE_COPY, clientSecret="second-password", x="y")

    site.secret(AZURE_SECRET, whole | {"azure_client_secret": ""})
    site.condition("Degraded", "CredentialsIncomplete")
    assert content(site, AZURE_COPY)["clientSecret"] == "second-password"
    assert site.conditions()["Available"]["status"] == "True"

    site.secret(AZURE_SECRET, whole)
    site.kube.patch("Secret", AZURE_COPY, metadata={"finalizers": None})
    site.kube.delete("Secret", AZURE_COPY)
    follows(site, AZURE_COPY, clientSecret="azure-password")


def test_a_rotation_goes_on_while_the_cluster_is_stuck_deleting_but_not_while_paused(on, site):
    on("vsphere")
    manager = site.start()
    site.ready()
    site.kube.patch("Cluster", NAME, metadata={"finalizers": ["lab.invalid/hold"]})
    site.kube.delete("Cluster", NAME)
    site.condition("Progressing", "ObjectTerminating")
    site.secret(VSPHERE_SECRET, vcenter_login("second"))
    follows(site, VSPHERE_COPY, username="second", password="second-password")

    site.kube.patch(
        "ClusterOperator", "cluster-api", metadata={"annotations": {"infracluster.openshift.io/paused": ""}}
    )
    in_state(site, manager, "paused")
    site.secret(VSPHERE_SECRET, vcenter_login("third"))
    assert content(site, VSPHERE_COPY)["username"] == "second"
    assert "behind its source" in checks(status(site), "companion")[0]["message"]


def test_an_identity_for_another_account_is_reported_and_returns_once_deleted(on, site):
    whole = on("azure").secrets[AZURE_SECRET]
    site.start()
    site.ready()
    site.secret(AZURE_SECRET, whole | {"azure_client_id": "client-2", "azure_client_secret": "second-password"})
    assert "Delete it" in site.condition("Degraded", "IdentityOutdated")["message"]
    assert [check.get("reason") for check in checks(status(site), "companion")] == [None, "IdentityOutdated"]
    assert content(site, AZURE_COPY) == {"clientSecret": "azure-password"}
    site.kube.delete("AzureClusterIdentity", NAME)
    site.condition("Degraded", "AsExpected", "False")
    assert site.object("AzureClusterIdentity")["spec"]["clientID"] == "client-2"
    assert content(site, AZURE_COPY) == {"clientSecret": "second-password"}


def test_someone_elses_secret_is_left_alone_and_status_warns_of_it(on, site):
    on("azure")
    site.kube.create("Secret", AZURE_COPY, immutable=True, data={"clientSecret": ""})
    site.start()
    site.ready()
    assert writes(site, "secrets") == []
    assert [check["level"] for check in checks(status(site), "companion")] == ["warn", "ok"]


def test_someone_elses_cluster_gets_no_companion_and_needs_no_credentials(on, site):
    on("vsphere", secrets=False)
    site.kube.create("VSphereCluster", NAME)
    site.start()
    site.ready()
    assert writes(site, "secrets", "vsphereclusters") == []


def test_vsphere_waits_for_the_providers_own_credential_and_never_takes_the_root_one(on, site):
    on("vsphere", secrets=False)
    site.secret("vsphere-creds", vcenter_login("root"), "kube-system")
    site.start()
    assert VSPHERE_SECRET in site.condition("Progressing", "CredentialsMissing")["message"]
    assert writes(site, "secrets", "vsphereclusters") == []
    site.secret(VSPHERE_SECRET, vcenter_login("first"))
    site.ready()

    # The VSphereCluster's own vCenter counts, whatever has become of the Machines.
    site.kube.delete("Machine", "master-0", MACHINE_API)
    site.secret(VSPHERE_SECRET, vcenter_login("scoped"))
    follows(site, VSPHERE_COPY, username="scoped", password="scoped-password")

    site.secret(VSPHERE_SECRET, vcenter_login("scoped") | {f"{VCENTER}.password": ""})
    assert VSPHERE_SECRET in site.condition("Degraded", "CredentialsIncomplete")["message"]
    assert content(site, VSPHERE_COPY)["username"] == "scoped"


def test_a_policy_that_quotes_the_secret_in_its_refusal_leaks_nothing(on, site):
    on("vsphere")
    rule = {"apiGroups": [""], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["secrets"]}
    chatty = {"expression": "false", "messageExpression": "'no: ' + string(object.data.password)"}
    only = {"name": "only", "expression": f"object.metadata.name == '{VSPHERE_COPY}' && has(object.data.password)"}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "matchConditions": [only], "validations": [chatty]}
    site.kube.create("ValidatingAdmissionPolicy", "chatty", spec=policy)
    binding = {"policyName": "chatty", "validationActions": ["Deny"]}
    site.kube.create("ValidatingAdmissionPolicyBinding", "chatty", spec=binding)
    encoded = encode({"password": "scoped-password"})
    site.secrets.append(encoded["password"])

    def refusal_of_the_copy():
        body = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": VSPHERE_COPY}, "data": encoded}
        return denial(lambda: site.kube.call("POST", site.kube.path("Secret") + "?dryRun=All", body))

    try:
        eventually(lambda: encoded["password"] in refusal_of_the_copy(), "the policy")
        manager = site.start("-v=6")
        assert "withheld" in site.condition("Degraded", "WriteRejected")["message"]
        told = [manager.log, eventually(lambda: events(site, "WriteRejected"), "an Event"), site.conditions()]
        assert encoded["password"] not in str([*told, status(site)])
    finally:
        for kind in ("ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy"):
            site.kube.delete(kind, "chatty")
        eventually(lambda: not refusal_of_the_copy(), "the policy to go")


def test_status_checks_the_login_of_the_vcenter_that_the_existing_object_names(on, site):
    on("vsphere")
    site.start()
    site.ready()
    other = "other.lab.invalid"
    site.kube.patch(
        "Machine", "master-0", MACHINE_API, spec={"providerSpec": {"value": {"workspace": {"server": other}}}}
    )
    assert checks(status(site), "credentials")[0]["level"] == "ok"
    site.secret(VSPHERE_SECRET, vcenter_login("scoped", other))
    assert f"{VCENTER}.username" in checks(status(site), "credentials")[0]["message"]


def test_where_the_cluster_verifies_vcenter_only_a_verified_thumbprint_gets_an_object(on, site):
    ca = Certificate(site.folder / "ca", "vcenter-ca")
    certificate = Certificate(site.folder / "vcenter", "vcenter", ca, LOOPBACK)
    vcenter = site.stack.enter_context(HttpProxy(lambda _: "http://127.0.0.1", tls=certificate.serve()))
    server, port = vcenter.url.removeprefix("https://").split(":")

    def printed_in(message):
        return re.findall(r"`(.*)`", message)[0].replace("-port 443", f"-port {port}")

    platform = on("vsphere", machines=False)
    site.infrastructure(
        "VSphere", platform.status, {"vsphere": {"vcenters": [{"server": server, "datacenters": ["dc"]}]}}
    )
    site.secret(VSPHERE_SECRET, vcenter_login("scoped", server))
    platforms.cloud_config(site, insecure=False)
    site.start()
    command = printed_in(site.condition("Degraded", "ThumbprintRequired")["message"])
    assert shell(site, command).returncode != 0
    assert writes(site, "secrets", "vsphereclusters") == [] and not site.kube.items("VSphereCluster")

    trusting = f"export SSL_CERT_FILE={ca.crt}; "
    shell(site, trusting + command)
    expected = hashlib.sha1(ssl.PEM_cert_to_DER_cert(certificate.pem)).digest().hex(":").upper()
    assert site.ready()["spec"]["thumbprint"] == expected
    follows(site, VSPHERE_COPY, username="scoped", password="scoped-password")
    report = status(site)
    assert (report["drift"], checks(report, "configuration")) == ([], [])

    # As cluster-capi-operator writes it. No worker suffers, so that is a warning.
    site.kube.patch("VSphereCluster", NAME, spec={"thumbprint": None})
    report = status(site)
    command = printed_in(checks(report, "configuration")[0]["message"])
    site.kube.patch("VSphereCluster", NAME, spec={"controlPlaneEndpoint": {"host": "a.invalid"}})
    refused = site.command("repair")
    assert refused.stdout == "" and "repair --thumbprint" in refused.stderr
    assert checks(report, "verified")[0]["level"] == "ok" and shell(site, trusting + command).returncode == 0
    assert site.object("VSphereCluster")["spec"]["thumbprint"] == expected
