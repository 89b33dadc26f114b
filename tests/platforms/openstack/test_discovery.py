"""Finding the network on a real Neutron, in the layouts that OpenShift is installed on."""

import uuid

import pytest

from helpers import answer, expected_spec, plan, refusal, writes
from lab import crds
from lab.site import MACHINE_API
from lab.topologies import Session

LAYOUTS = [
    "standard", "ha-router", "dvr", "dual-stack", "ipv6-only", "provider", "shared-router", "foreign-router",
    "no-gateway", "multi-nic", "unreadable-storage", "extra-subnets", "overlap", "trunk",
]  # fmt: skip
USER_MANAGED = {"type": "UserManaged"}
FAR_BALANCER = {"loadBalancer": USER_MANAGED, "apiServerInternalIPs": ["192.0.2.9"]}


def add_nodes(site, addresses=None):
    for n, (server, own) in enumerate(zip(site.facts["servers"], addresses or site.facts["addresses"], strict=True)):
        site.node(f"master-{n}", server, own)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_its_spec_however_neutron_pages(site, layout):
    facts = site.openstack(layout)
    spec, evidence = plan(site)
    assert spec == expected_spec(facts)
    for named in (facts["network"], *facts["subnets"], facts["router"] or "no router", "Machine master-0", "on port"):
        assert named in evidence
    site.front = site.cloud_front(site.cloud.paged_neutron)
    site.credentials()
    add_nodes(site)
    site.start()
    assert site.ready()["spec"] == spec
    assert any("marker=" in call.path for call in site.front.calls)


@pytest.mark.parametrize(
    ("layout", "details", "host"),
    [
        ("multi-nic", {"loadBalancer": USER_MANAGED}, None),
        (
            "multi-nic",
            {"loadBalancer": USER_MANAGED, "apiServerInternalIPs": ["192.0.2.9"], "machineNetworks": ["10.6.0.0/24"]},
            "192.0.2.9",
        ),
        ("standard", {"loadBalancer": USER_MANAGED, "apiServerInternalIPs": ["192.0.2.9"]}, "192.0.2.9"),
        ("multi-nic", {"loadBalancer": None, "apiServerInternalIPs": None, "apiServerInternalIP": "10.6.0.5"}, None),
        ("dual-stack", {"apiServerInternalIPs": []}, "api-int.lab.invalid"),
        ("dual-stack", {"apiServerInternalIPs": ["10.1.0.5", "FD00:1:0::5"]}, None),
    ],
    ids=["own balancer", "machine networks", "only network", "singular VIP", "no VIP", "odd spelling"],
)
def test_weaker_evidence_serves_when_it_must(site, layout, details, host):
    facts = site.openstack(layout, **details)
    assert plan(site)[0] == expected_spec(facts, host=host)


def test_the_primary_family_comes_first(site):
    facts = site.openstack("dual-stack", apiServerInternalIPs=["fd00:1::5", "10.1.0.5"])
    assert plan(site)[0] == expected_spec({**facts, "subnets": facts["subnets"][::-1]}, host="fd00:1::5")


@pytest.mark.parametrize("machines", ["none", "no CRD", "stale"])
def test_nodes_stand_in_for_machines(site, generated, machines):
    facts = site.openstack(machines=False)
    if machines == "no CRD":
        site.plane.use_crds(crds.only(generated, Machine=None))
    elif machines == "stale":
        site.machine("gone", providerID=f"openstack:///{uuid.uuid4()}")
    for server, role in zip(facts["servers"], ("master", "control-plane", "worker"), strict=True):
        site.kube.create(
            "Node",
            role,
            metadata={"labels": {f"node-role.kubernetes.io/{role}": ""}},
            spec={"providerID": f"openstack://RegionOne/{server}"},
        )
    site.start()
    assert site.ready()["spec"] == expected_spec(facts)
    asked = " ".join(call.path for call in site.front.calls)
    assert [server in asked for server in facts["servers"]] == [True, True, False]


def test_unusable_machines_are_skipped_and_never_become_an_empty_filter(site):
    facts = site.openstack(machines=False)
    site.machine("new")
    site.machine("empty", providerID="openstack:///")
    site.machine("deleting", providerID=f"openstack:///{facts['servers'][0]}")
    site.kube.patch("Machine", "deleting", MACHINE_API, metadata={"finalizers": ["lab.invalid/hold"]})
    site.kube.delete("Machine", "deleting", MACHINE_API)
    assert "skipped Machine empty" in refusal(site, "NoControlPlaneServers")
    assert site.front.calls == []
    site.machine("stale", providerID=f"openstack:///{uuid.uuid4()}")
    assert "Machine stale" in refusal(site, "ServerPortsNotFound")
    site.machine("good", providerID=f"openstack://Elsewhere/{facts['servers'][1].upper()}")
    spec, said = plan(site)
    assert spec == expected_spec(facts)
    assert 'warning: Machine good is in region "Elsewhere"' in said and "skipped Machine stale" in said


@pytest.mark.parametrize("output", ["yaml", "json"])
def test_a_tie_creates_nothing_until_plan_settles_it(site, output):
    facts = site.openstack("tie")
    site.start()
    message = site.condition("Degraded", "AmbiguousNetwork")["message"]
    assert facts["network"] in message and facts["twin"] in message and "plan --network ID" in message
    refusal(site, "AmbiguousNetwork")
    assert facts["twin"] in refusal(site, "InvalidChoice", "--network", str(uuid.uuid4()))
    assert plan(site, "--subnet", facts["subnets"][0])[0] == expected_spec(facts)
    assert writes(site, "openstackclusters") == []
    site.kube.patch(
        "ClusterOperator", "cluster-api", metadata={"annotations": {"infracluster.openshift.io/paused": ""}}
    )
    site.kubectl("create", stdin=site.command("plan", "--network", facts["network"], "-o", output).stdout)
    site.kube.patch("ClusterOperator", "cluster-api", metadata={"annotations": None})
    assert site.ready()["spec"] == expected_spec(facts)
    site.condition("Degraded", "AsExpected", "False")


def test_a_tie_gives_names_and_ports_to_choose_by(site):
    facts = site.openstack("tie")
    owner = Session(site.cloud.keystone, site.cloud.neutron, facts["name"], facts["password"])
    owner.call("PUT", f"{owner.neutron}/networks/{facts['twin']}", {"network": {"name": "storage"}})
    query = f"network_id={facts['twin']}&device_id={facts['servers'][0]}"
    [port] = owner.call("GET", f"{owner.neutron}/ports?{query}").json()["ports"]
    example = f"has {port['fixed_ips'][0]['ip_address']} on port {port['id']})"
    said = refusal(site, "AmbiguousNetwork")
    assert f'{facts["twin"]} ("storage", 10.9.0.0/24; Machine master-0 {example}' in said
    site.front.intercept = lambda call: answer(503, "") if "/networks?id=" in call.path else None
    assert example in refusal(site, "AmbiguousNetwork")


def test_v1alpha7_says_its_limit_and_takes_a_named_external_network(site, generated, compute):
    site.plane.use_crds(crds.only(generated, OpenStackCluster="v1alpha7"))
    facts, external = site.openstack("provider"), site.cloud.topologies["standard"]["external"]
    assert external in refusal(site, "ExternalNetworkRequired")
    assert plan(site, "--external-network", external)[0] == expected_spec({**facts, "external": external}, "v1alpha7")
    site.front.intercept = lambda call: answer(200, {"networks": []}) if "/networks" in call.path else None
    spec, said = plan(site)
    assert spec == expected_spec(facts, "v1alpha7") and "cannot disable the external network" in said


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (answer(403, {"NeutronError": {"type": "PolicyNotAuthorized"}}), None),
        (answer(404, {"NeutronError": {"type": "HTTPNotFound"}}), None),
        (answer(403, "<html>denied by the proxy</html>"), "CloudAccessDenied"),
        (answer(404, "<html>no backend</html>"), "CloudError"),
        (answer(200, {}), "CloudReplyInvalid"),
        (answer(200, {"routers": [{}]}), "CloudReplyInvalid"),
    ],
)
def test_only_neutron_itself_can_say_that_there_is_no_router(site, reply, reason):
    facts = site.openstack()
    site.front.intercept = lambda call: reply if "/routers" in call.path else None
    if reason:
        refusal(site, reason)
    else:
        spec, said = plan(site)
        assert spec == expected_spec({**facts, "router": None, "external": None})
        assert "warning: Neutron refuses to list routers" in said


@pytest.mark.parametrize(
    ("part", "kind", "status"),
    [("/ports?network_id", "ports", 200), ("/ports?network_id", "ports", 403), ("/routers", "routers", 404),
     ("/networks", "networks", 200)],
)  # fmt: skip
def test_a_list_that_is_missing_once_does_not_lose_the_router(site, part, kind, status):
    facts = site.openstack()
    replies = iter([answer(status, {kind: [], "NeutronError": {"type": "HTTPNotFound"}})])
    site.front.intercept = lambda call: next(replies, None) if part in call.path else None
    spec, said = plan(site)
    assert spec == expected_spec(facts) and "warning" not in said and next(replies, None) is None


def test_the_usual_layout_takes_six_calls(site):
    facts = site.openstack()
    add_nodes(site)
    spec, said = plan(site)
    assert (spec, len(site.front.calls)) == (expected_spec(facts), 6) and "a Node has the InternalIP" in said


@pytest.mark.parametrize(("layout", "evidence"), [("hidden-ports", "holds the API VIP"), ("vip-port", "on it has the")])
def test_a_network_is_found_behind_the_ports_of_another_project(site, layout, evidence):
    facts = site.openstack(layout)
    spec, said = plan(site)
    assert spec == expected_spec(facts) and evidence in said and "warning: These credentials see no port" in said


def test_the_leftover_port_of_a_stale_machine_does_not_outvote_the_nodes(site):
    facts = site.openstack("leftover-port", machines=False)
    site.machine("stale", providerID=f"openstack:///{facts['stale']}")
    assert "(172.16.23.0/24) does not hold the API VIP 10.23.0.5" in refusal(site, "NetworkContradicted")
    add_nodes(site)
    assert plan(site)[0] == expected_spec(facts)


def test_a_network_that_all_share_wins_only_with_the_nodes_on_it(site):
    facts = site.openstack("zones-and-storage", **FAR_BALANCER)
    assert "172.16.24.0/24" in refusal(site, "AmbiguousNetwork")
    add_nodes(site)
    message = refusal(site, "AmbiguousNetwork").splitlines()[0]
    assert all(zone in message for zone in facts["zones"]) and "172.16.24.0/24" not in message
    site.kube.purge("Node")
    add_nodes(site, [[f"172.16.24.{host}"] for host in (11, 12, 13)])
    assert plan(site)[0]["network"]["id"] not in facts["zones"]


def test_one_known_server_does_not_speak_for_the_others(site):
    facts = site.openstack("zones", machines=False, **FAR_BALANCER)
    site.machine("master-0", providerID=f"openstack:///{facts['servers'][0]}")
    site.machine("master-1")
    site.machine("master-2")
    site.start()
    assert "Machine master-1" in site.condition("Progressing", "ControlPlaneIncomplete")["message"]
    add_nodes(site)
    message = site.condition("Degraded", "AmbiguousNetwork")["message"]
    assert all(zone in message for zone in facts["zones"])
    assert writes(site, "openstackclusters") == []


def test_a_contradiction_is_named_and_an_administrator_may_overrule_it(site):
    facts = site.openstack(apiServerInternalIPs=["fd00:30::5", "10.0.0.5"])
    assert "has no IPv6 address of a server" in refusal(site, "NetworkContradicted")
    spec, said = plan(site, "--network", facts["network"])
    assert spec == expected_spec(facts, host="fd00:30::5") and "warning: The cluster uses IPv6" in said
    provider = site.cloud.topologies["provider"]
    spec, said = plan(site, "--network", provider["network"])
    assert spec == expected_spec(provider, host="fd00:30::5") and "does not hold the API VIP 10.0.0.5" in said


def test_a_readable_router_of_another_project_is_fetched_by_id(site):
    facts = site.openstack()
    site.front.intercept = lambda call: answer(200, {"routers": []}) if "/routers?project_id" in call.path else None
    assert plan(site)[0] == expected_spec(facts)


def test_a_neutron_that_ignores_filters_gives_the_same_answer(site):
    facts = site.openstack("overlap")
    route = site.front.route
    site.front.route = lambda path: route(path.split("?")[0])
    assert plan(site)[0] == expected_spec(facts)


def test_an_invalid_vip_is_named(site):
    site.openstack(apiServerInternalIPs=["10.0.0"])
    assert "apiServerInternalIPs" in refusal(site, "InfrastructureInvalid")


def test_plan_works_with_the_gate_off_and_no_crds(site, generated):
    facts = site.openstack()
    site.feature_set("")
    site.plane.use_crds(crds.only(generated, OpenStackCluster=None, Cluster=None))
    spec, said = plan(site)
    assert spec == expected_spec(facts) and "creates nothing now" in said and "v1beta1: assumed" in said
