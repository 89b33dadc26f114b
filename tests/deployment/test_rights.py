"""What the manager's account can do with its token, under each overlay."""

import copy

import pytest

from helpers import denial
from lab import platforms, tools
from lab.kube import NAMESPACE
from lab.process import eventually
from lab.site import MACHINE_API, POLICY_KINDS, kustomize, with_components

KUSTOMIZE = tools.ROOT / "kustomize"
OVERLAYS = ["default", *platforms.ALL]
DRAIN = "infracluster-controller-drain"
COPIES = {"azure": "capz-manager-cluster-credential", "vsphere": "infracluster-controller-vsphere"}
TOKEN = {
    "type": "kubernetes.io/service-account-token",
    "metadata": {"annotations": {"kubernetes.io/service-account.name": "peer"}},
}


def create_secret(client, name, metadata=None, **fields):
    """A dry run, which meets RBAC and admission alike. Returns the refusal."""
    body = {"metadata": {"name": name, **(metadata or {})}, **fields}
    return denial(lambda: client.call("POST", client.path("Secret") + "?dryRun=All", body))


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_no_rule_can_change_a_cluster(overlay):
    objects = kustomize(KUSTOMIZE / overlay)
    rules = [rule for found in objects if found["metadata"]["name"] != DRAIN for rule in found.get("rules", [])]
    assert any("clusters" in rule["resources"] for rule in rules)
    for rule in rules:
        assert not {"*", "delete", "deletecollection"} & {*rule["verbs"], *rule["resources"], *rule["apiGroups"]}
        assert not {"bind", "escalate", "impersonate"} & set(rule["verbs"])
        if any(resource.endswith("clusters") for resource in rule["resources"]):
            assert set(rule["verbs"]) <= {"list", "watch", "create"}
        if {"secrets", "configmaps"} & set(rule["resources"]):
            assert rule.get("resourceNames") or rule["verbs"] == ["create"]


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_drains_role_is_for_openshifts_account_alone_and_changes_only_nodes_and_pods(overlay):
    objects = kustomize(KUSTOMIZE / overlay)
    [role] = (found for found in objects if found["metadata"]["name"] == DRAIN and "rules" in found)
    [binding] = (found for found in objects if found.get("roleRef", {}).get("name") == DRAIN)
    assert binding["subjects"] == [{"kind": "ServiceAccount", "name": "capi-controllers", "namespace": NAMESPACE}]
    granted = {(verb, resource) for rule in role["rules"] for verb in rule["verbs"] for resource in rule["resources"]}
    changes = {(verb, resource) for verb, resource in granted if verb not in ("get", "list", "watch")}
    assert changes == {("delete", "nodes"), ("create", "pods/eviction")}
    assert not {"*", "secrets", "configmaps"} & {resource for _, resource in granted}


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_account_gets_no_token_and_no_other_secret(site, overlay):
    site.install(KUSTOMIZE / overlay)
    site.admit_peer()
    site.expects_denials, account = True, site.as_account()
    eventually(lambda: all(create_secret(account, name, **TOKEN) for name in COPIES.values()), "the policy")
    assert create_secret(account, "lab-x7k2p-kubeconfig")
    for other in ("peer", "capi-controllers"):
        assert "403" in denial(lambda other=other: account.token_for(other))
    assert "403" in denial(lambda: account.create("Pod", "thief", spec={"serviceAccountName": "peer"}))
    for namespace in (NAMESPACE, MACHINE_API, "kube-system"):
        site.secret("other", {"key": "value"}, namespace)
        for path in (account.path("Secret", "other", namespace), account.path("Secret", "", namespace)):
            assert "403" in denial(lambda path=path: account.call("GET", path))


@pytest.mark.parametrize(("overlay", "name"), COPIES.items())
def test_the_policy_is_what_closes_the_gap_and_it_binds_nobody_else(site, overlay, name):
    site.install(KUSTOMIZE / overlay)
    site.admit_peer()
    site.expects_denials, account = True, site.as_account()
    eventually(lambda: "type Opaque" in create_secret(account, name, **TOKEN), "the policy")
    assert create_secret(site.as_account("peer"), "any", **TOKEN) == ""
    account.create("Secret", name)
    assert "immutable" in denial(lambda: account.patch("Secret", name, **TOKEN))

    site.kube.delete("Secret", name)
    site.kube.delete("ValidatingAdmissionPolicyBinding", "infracluster-controller-own-secrets")
    site.plane.overlay = None
    eventually(lambda: create_secret(account, name, **TOKEN) == "", "RBAC alone to allow it")


def test_the_overlay_for_4_16_differs_only_in_the_version_of_the_policy():
    expected = copy.deepcopy(kustomize(KUSTOMIZE / "vsphere"))
    policies = [found for found in expected if found["kind"] in POLICY_KINDS]
    for policy in policies:
        policy["apiVersion"] += "beta1"
    assert len(policies) == 6 and kustomize(KUSTOMIZE / "vsphere-4.16") == expected


def test_the_component_for_4_15_leaves_out_only_the_policy(tmp_path):
    expected = [each for each in kustomize(KUSTOMIZE / "default") if each["kind"] not in POLICY_KINDS]
    assert kustomize(with_components(tmp_path, KUSTOMIZE / "default", "openshift-4.15")) == expected
