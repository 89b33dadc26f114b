"""The platforms that ask no cloud: their specs, their ready marks and their RBAC."""

import time

import pytest
import yaml

from helpers import (
    QUICK_ELECTION,
    checks,
    deploy,
    in_state,
    plan,
    reconciles,
    refusal,
    renewals,
    status,
    unused_rules,
    use_the_rules_for_the_placeholder,
    writes,
)
from lab import crds, platforms
from lab.kube import NAMESPACE
from lab.process import eventually
from lab.site import MACHINE_API, NAME
from lab.tools import ROOT

ENDPOINT = {"controlPlaneEndpoint": {"host": "api-int.lab.invalid", "port": 6443}}
OURS = {"app.kubernetes.io/managed-by": "infracluster-controller"}
EXTERNAL = {"cluster.x-k8s.io/managed-by": "infracluster-controller"}
READY, PROVISIONED = {"ready": True}, {"initialization": {"provisioned": True}}
METAL3 = {"cloudProviderEnabled": False}
VSPHERE = {"server": platforms.VCENTER, "identityRef": {"kind": "Secret", "name": "infracluster-controller-vsphere"}}
# Written out from the providers' field names, apart from the operator's code.
EXPECTED = {
    "baremetal v1beta1": (METAL3, READY),
    "baremetal v1beta2": (METAL3, PROVISIONED),
    "aws v1beta2": (
        {
            "region": "eu-west-1",
            "identityRef": {"kind": "AWSClusterControllerIdentity", "name": "default"},
            "controlPlaneLoadBalancer": {"name": f"{NAME}-int", "loadBalancerType": "nlb", "scheme": "internal"},
            "secondaryControlPlaneLoadBalancer": {
                "name": f"{NAME}-ext",
                "loadBalancerType": "nlb",
                "scheme": "internet-facing",
            },
        },
        READY,
    ),
    "azure v1beta1": (
        {
            "location": "usgovvirginia",
            "resourceGroup": f"{NAME}-rg",
            "subscriptionID": "sub-1",
            "azureEnvironment": "AzureUSGovernmentCloud",
            "identityRef": {"kind": "AzureClusterIdentity", "name": NAME, "namespace": NAMESPACE},
            "networkSpec": {
                "vnet": {"name": "hub", "resourceGroup": "net-rg"},
                "nodeOutboundLB": {"name": NAME, "backendPool": {"name": NAME}},
            },
        },
        READY,
    ),
    "gcp v1beta1": (
        {
            "project": "service-project",
            "region": "europe-west4",
            "network": {"name": "shared-vpc", "hostProject": "host-project"},
        },
        READY,
    ),
    "vsphere v1beta1": (VSPHERE, READY),
    "vsphere v1beta2": (VSPHERE, PROVISIONED),
    "powervs v1beta2": (
        {
            "serviceInstanceID": "",
            "serviceInstance": {"id": "workspace-1"},
            "network": {"name": "private"},
            "zone": "dal10",
        },
        READY,
    ),
    "powervs v1beta3": (
        {
            "topology": "VirtualIP",
            "workspace": {"type": "Reference", "reference": {"id": "workspace-1"}},
            "network": {"type": "Reference", "reference": {"name": "private"}},
            "zone": "dal10",
        },
        PROVISIONED,
    ),
}


def holds(stored, expected):
    """The schema's defaults may come on top."""
    if isinstance(expected, dict):
        return all(key in stored and holds(stored[key], value) for key, value in expected.items())
    return stored == expected


def machine_set(site, state, provider_spec):
    labels = {f"machine.openshift.io/cluster-api-machine-{key}": "master" for key in ("role", "type")}
    labels["machine.openshift.io/cluster-api-cluster"] = NAME
    machine = {"metadata": {"labels": labels}, "spec": {"providerSpec": {"value": provider_spec}}}
    template = {
        "machineType": "machines_v1beta1_machine_openshift_io",
        "machines_v1beta1_machine_openshift_io": machine,
    }
    spec = {"state": state, "replicas": 3, "selector": {"matchLabels": labels}, "template": template}
    site.kube.replace("ControlPlaneMachineSet", "cluster", MACHINE_API, spec=spec)


def network(name):
    return {"networkInterfaces": [{"network": name}]}


@pytest.mark.parametrize("case", EXPECTED)
def test_each_version_is_stored_whole_and_marked_ready(site, crds_with_platforms, case):
    (name, version), (spec, mark) = case.split(), EXPECTED[case]
    kind = platforms.ALL[name].kind
    site.plane.use_crds(crds.only(crds.needed(crds_with_platforms, kind, "AzureClusterIdentity"), **{kind: version}))
    platforms.install(site, name)
    assert plan(site)[0] == spec | ENDPOINT
    site.start()
    stored, cluster = site.ready(), site.object("Cluster")
    assert stored["apiVersion"].endswith(version) and holds(stored["spec"], spec | ENDPOINT), stored["spec"]
    assert (stored["status"], stored["metadata"]["annotations"]) == (mark, EXTERNAL)
    assert (cluster["spec"]["infrastructureRef"]["kind"], "status" in cluster) == (kind, False)
    assert holds(cluster["spec"], ENDPOINT)
    deploy(site)
    report = status(site)
    # Only Cluster API can make the Cluster ready.
    assert [check["name"] for check in report["checks"] if check["level"] in ("warn", "fail")] == ["cluster"]


@pytest.mark.parametrize("name", platforms.ALL)
def test_every_rule_of_each_overlay_is_used_and_then_it_is_quiet(on, site, name):
    platform = on(name)
    manager = site.start(*QUICK_ELECTION)
    site.ready()
    for secret, data in platform.secrets.items():
        site.secret(secret, {key: value.replace("-password", "-password-2") for key, value in data.items()})
        eventually(lambda: len(writes(site, "secrets")) == 2, "the rotation")
    use_the_rules_for_the_placeholder(site)
    in_state(site, manager, "ready")
    before = writes(site)
    renewals(site, 3)
    reconciles(site, manager)
    assert writes(site) == before
    manager.terminate()
    assert unused_rules(site) == set()


def test_the_labels_of_the_crd_outrank_its_schema(site, every_generated):
    installed = crds.schemaless(crds.needed(every_generated, "GCPCluster"), "GCPCluster")
    installed[crds.name_of(installed, "GCPCluster")]["metadata"]["labels"] = {"cluster.x-k8s.io/v1beta2": "v1beta1"}
    site.plane.use_crds(installed)
    platforms.install(site, "gcp")
    site.start()
    assert site.ready()["status"] == PROVISIONED


def test_the_mark_is_finished_after_a_crash(on, site):
    on("baremetal")
    api = site.api_front()
    api.intercept = lambda call: "hang" if f"{NAME}/status" in call.path else None
    with site.start("--leader-elect=false", server=api.url):
        eventually(lambda: any(f"{NAME}/status" in call.path for call in api.calls), "the status write")
    first = site.object("Metal3Cluster")
    assert "status" not in first
    site.start("--leader-elect=false")
    assert (site.ready()["status"], site.ready()["metadata"]["uid"]) == (READY, first["metadata"]["uid"])


@pytest.mark.parametrize(
    "metadata",
    [
        {},
        {"annotations": EXTERNAL},
        {"labels": OURS},
        {"labels": OURS, "annotations": {"cluster.x-k8s.io/managed-by": "someone-else"}},
    ],
)
def test_only_our_own_externally_managed_object_is_marked(on, site, metadata):
    on("baremetal")
    site.kube.create("Metal3Cluster", NAME, metadata=metadata, spec=METAL3 | ENDPOINT)
    site.start()
    assert "status" not in site.ready() and writes(site, "metal3clusters") == []
    assert len(checks(status(site), "danger")) == ("annotations" not in metadata)


def test_a_writer_that_keeps_undoing_the_mark_gets_no_loop(on, site):
    on("baremetal")
    site.start()
    site.ready()
    for _ in range(40):
        site.kube.patch("Metal3Cluster", NAME, status={"ready": False})
        time.sleep(0.05)
    eventually(lambda: site.object("Metal3Cluster")["status"] == READY, "the mark to return", 90)
    assert len([e for e in writes(site, "metal3clusters") if e["responseStatus"]["code"] == 200]) <= 9


def test_the_active_machine_set_counts_and_else_the_live_machines_must_agree(site, every_crd):
    site.plane.use_crds(crds.needed(every_crd, "GCPCluster"))
    platforms.install(site, "gcp", machines=False)
    assert "no control-plane Machine" in refusal(site, "NoControlPlaneServers")
    site.machine("master-9", providerSpec={"value": network("master-9")})
    for name in ("master-1", "master-2"):
        site.machine(name, providerSpec={"value": network(name)})
    site.machine("worker-0", "worker", providerSpec={"value": network("worker")})
    site.kube.patch("Machine", "master-2", MACHINE_API, metadata={"finalizers": ["lab.invalid/hold"]})
    site.kube.delete("Machine", "master-2", MACHINE_API)
    assert "Machine master-1 and Machine master-9 give different values for network" in refusal(
        site, "MachinesDisagree"
    )
    site.kube.patch("Machine", "master-9", MACHINE_API, spec={"providerSpec": {"value": network("master-1")}})
    for state, expected, source in (("Inactive", "master-1", "Machine master-1"), ("Active", "set", "MachineSet")):
        machine_set(site, state, network("set"))
        spec, evidence = plan(site)
        assert spec["network"] == {"name": expected} and source in evidence


def test_with_no_machines_an_object_written_as_the_docs_show_is_well(on, site):
    on("gcp", machines=False)
    site.start()
    assert "create the InfraCluster yourself" in site.condition("Progressing", "NoControlPlaneServers")["message"]
    example = (ROOT / "docs/platforms.md").read_text().split("```yaml")[1].split("```")[0]
    metadata = yaml.safe_load(example.replace("INFRASTRUCTURE_NAME", NAME))["metadata"]
    site.kube.create("GCPCluster", NAME, metadata=metadata)
    site.ready()
    report = status(site)
    assert [checks(report, name)[0]["level"] for name in ("cloud", "infracluster")] == ["warn", "ok"]


def test_an_odd_provider_spec_is_named_and_its_repair_acted_on(on, site):
    on("gcp", machines=False)
    machine_set(site, "Active", {"networkInterfaces": []})
    site.start()
    message = site.condition("Degraded", "ProviderSpecInvalid")["message"]
    assert "ControlPlaneMachineSet cluster, networkInterfaces.0.network is missing" in message
    machine_set(site, "Active", network("repaired"))
    assert site.ready()["spec"]["network"] == {"name": "repaired"}


@pytest.mark.parametrize(
    ("details", "topology", "reason", "names"),
    [
        ({"cloudName": "AzureStackCloud"}, "HighlyAvailable", "CloudUnsupported", "AzureStackCloud"),
        ({}, "External", "ExternalControlPlane", "External"),
    ],
)
def test_what_cannot_be_served_is_named_and_gets_no_object(on, site, details, topology, reason, names):
    on("azure")
    site.infrastructure("Azure", details, controlPlaneTopology=topology)
    site.start()
    assert names in site.condition("Degraded", reason)["message"] and names in refusal(site, reason)
    assert {event["objectRef"]["resource"] for event in writes(site)} == {"clusteroperators"}


def test_a_placeholder_for_the_vcenter_is_waited_out(on, site):
    platform = on("vsphere")
    placeholder = {"vsphere": {"vcenters": [{"server": "vcenterplaceholder", "datacenters": ["dc"]}]}}
    site.infrastructure("VSphere", platform.status, placeholder)
    site.secret(platforms.VSPHERE_SECRET, {f"vcenterplaceholder.{key}": "unset" for key in ("username", "password")})
    site.start()
    assert "No vCenter is configured" in site.condition("Progressing", "WaitingForPlatform")["message"]
    assert writes(site, "vsphereclusters", "secrets") == []
    site.secret(platforms.VSPHERE_SECRET, platform.secrets[platforms.VSPHERE_SECRET])
    site.infrastructure("VSphere", platform.status, platform.spec)
    assert site.ready()["spec"]["server"] == platforms.VCENTER


def test_each_platform_has_its_own_gate(on, site):
    platform = on("vsphere")
    others = [{"name": f"ClusterAPIMachineManagement{p.type}"} for p in platforms.ALL.values() if p != platform]
    site.feature_set("", {"version": "4.22.0", "enabled": others})
    in_state(site, site.start(env={"RELEASE_VERSION": "4.22.0"}), "disabled")
    site.feature_set("", {"version": "4.22.0", "enabled": [{"name": "ClusterAPIMachineManagementVSphere"}]})
    site.ready()


def test_platforms_limits_what_is_served(on, site):
    on("baremetal")
    site.flags = ["--leader-elect=false"]
    with site.start("--platforms=aws,OpenStack") as manager:
        in_state(site, manager, "unsupported")
        assert "only these are served: OpenStack, AWS" in manager.log and writes(site) == []
    site.start()
    site.ready()


def test_what_plan_prints_can_be_created_and_the_manager_finishes_it(on, site):
    on("azure")
    assert "no network" in refusal(site, "InvalidChoice", "--network=x")
    done = site.command("plan")
    assert "Secret openshift-cluster-api/capz-manager-cluster-credential is left out" in done.stderr
    site.kubectl("create", stdin=done.stdout)
    site.start()
    assert site.ready()["status"] == READY
    assert [e["objectRef"]["resource"] for e in writes(site) if e["verb"] == "create"] == ["secrets"]
