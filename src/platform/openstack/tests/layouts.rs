//! Each layout that we know of, on a healthy Neutron.

use serde_json::json;

use super::{
    FAR_VIP, NODES, NODES6, OTHER, VIP, VIP6,
    world::{ALL, World, world},
};
use crate::platform::openstack::neutron::ROUTER_INTERFACES;

type Case = (&'static str, World, &'static str);

pub fn plain() -> World {
    world(&[VIP]).nic("a/4", NODES, &[VIP])
}

fn dual(vips: &[&str]) -> World {
    world(vips).subnet("a/4", NODES).subnet("a/6", NODES6).ports(ALL, &["a/6", "a/4"], &[])
}

fn two(vips: &[&str]) -> World {
    world(vips).nic("a/4", NODES, &[]).nic("b/4", OTHER, &[])
}

fn spread(vips: &[&str]) -> World {
    world(vips).subnet("a/x", NODES).subnet("a/y", OTHER).ports(&[0], &["a/x"], &[]).ports(
        &[1, 2],
        &["a/y"],
        &[],
    )
}

/// The nodes' network "a" and its ports are another project's, so only "b" shows.
fn hidden(vips: &[&str]) -> World {
    two(vips).foreign("a/4").hide_ports("a")
}

/// A network for each server.
fn zones(vips: &[&str]) -> World {
    let world = world(vips)
        .own_balancer()
        .subnet("a/4", NODES)
        .subnet("y/4", "10.0.1.0/24")
        .subnet("z/4", "10.0.2.0/24");
    world.ports(&[0], &["a/4"], &[]).ports(&[1], &["y/4"], &[]).ports(&[2], &["z/4"], &[])
}

fn with_zone_nodes(world: World) -> World {
    world.node(0, &["a/4"]).node(1, &["y/4"]).node(2, &["z/4"])
}

#[rustfmt::skip]
fn routers() -> Vec<Case> {
    vec![
        ("standard", plain().router("r", "a/4", Some("ext")), "a/4 r ext"),
        ("HA router", plain().router_as(ROUTER_INTERFACES[1], 0, "r", "a/4", Some("ext")), "a/4 r ext"),
        ("DVR router", plain().router_as(ROUTER_INTERFACES[2], 0, "r", "a/4", Some("ext")), "a/4 r ext"),
        ("a firewall VM holds the gateway", plain().router_as("compute:nova", 0, "r", "a/4", Some("ext")), "a/4 - -"),
        ("a router that is not the gateway", plain().router_as(ROUTER_INTERFACES[0], 200, "r", "a/4", Some("ext")), "a/4 - -"),
        ("provider network", plain(), "a/4 - -"),
        ("another project's router", plain().router("r", "a/4", Some("ext")).foreign("r").hide("r"), "a/4 - -"),
        ("another project's readable router", plain().router("r", "a/4", Some("ext")).foreign("r"), "a/4 r ext"),
        ("our router is not listed", plain().router("r", "a/4", Some("ext")).hide("r"), "CloudRepliesDisagree"),
        ("our router is not listed, by hand", plain().router("r", "a/4", Some("ext")).hide("r").choose(Some("a"), &[]), "a/4 - -"),
        ("router without gateway", plain().router("r", "a/4", None), "a/4 r -"),
        ("unreadable external network", plain().router("r", "a/4", Some("theirs")), "a/4 r -"),
        ("a gateway that is readable only by id", plain().network("n", false).router("r", "a/4", Some("n")), "a/4 r n"),
    ]
}

#[rustfmt::skip]
fn families() -> Vec<Case> {
    vec![
        ("dual-stack, routed for IPv4", dual(&[VIP, VIP6]).router("r", "a/4", Some("ext")), "a/4,a/6 r ext"),
        ("IPv6 primary", dual(&[VIP6, VIP]).router("r6", "a/6", None).router("r", "a/4", Some("ext")), "a/6,a/4 r ext"),
        ("IPv4 cluster on a dual-stack network", dual(&[VIP]).nodes(&["a/6", "a/4"]), "a/4 - -"),
        ("dual-stack Nodes that list one family", dual(&[VIP, VIP6]).nodes(&["a/4"]), "a/4,a/6 - -"),
        ("dual-stack by machine networks", dual(&[]).machine_networks(&[NODES6, NODES]), "a/6,a/4 - -"),
        ("dual-stack by the Nodes", dual(&[]).nodes(&["a/6", "a/4"]), "a/6,a/4 - -"),
        ("dual-stack with no hint", dual(&[]), "a/4,a/6 - -"),
        ("IPv6 spelled otherwise", world(&[VIP6]).nic("a/6", NODES6, &["FD00:0::5/128"]).nic("b/6", NODES6, &[]), "a/6 - -"),
        ("an IPv6 VIP and IPv4 ports", world(&[VIP6, VIP]).nic("a/4", NODES, &[VIP]), "NetworkContradicted"),
        ("an IPv6 subnet that no port uses", world(&[VIP, VIP6]).nic("a/4", NODES, &[]).subnet("a/6", NODES6).foreign("a/6"), "NetworkContradicted"),
        ("only storage has the VIP's family", world(&[VIP6]).own_balancer().nic("a/4", NODES, &[]).nic("b/6", "fd00:1::/64", &[]), "AmbiguousNetwork"),
        ("only storage has it, with Nodes", world(&[VIP6]).own_balancer().nic("a/4", NODES, &[]).nic("b/6", NODES6, &[]).nodes(&["a/4"]), "NetworkContradicted"),
    ]
}

#[rustfmt::skip]
fn several_networks() -> Vec<Case> {
    vec![
        ("extra subnet", plain().subnet("a/more", OTHER), "a/4 - -"),
        ("extra subnet in use", plain().nic("a/more", OTHER, &[VIP]), "a/4 - -"),
        ("unreadable storage subnet", two(&[VIP]).hide("b/4"), "a/4 - -"),
        ("unreadable storage subnet with the pair", plain().nic("b/4", OTHER, &[VIP]).hide("b/4"), "a/4 - -"),
        ("unreadable node subnet", plain().nic("b/4", OTHER, &[]).hide("a/4"), "SubnetUnreadable"),
        ("unreadable node subnet, and a twin", plain().nic("b/4", NODES, &[]).hide("a/4"), "AmbiguousNetwork"),
        ("unreadable node subnet, no pairs", two(&[VIP]).hide("a/4"), "AmbiguousNetwork"),
        ("overlap settled by the pair", plain().nic("b/4", "10.0.0.0/16", &[]), "a/4 - -"),
        ("overlap settled by a pair range", world(&[VIP]).nic("a/4", NODES, &["10.0.0.0/28"]).nic("b/4", NODES, &[]), "a/4 - -"),
        ("a pair outside the range", world(&[VIP]).nic("a/4", NODES, &[]).nic("b/4", OTHER, &[VIP]), "a/4 - -"),
        ("an allow-all pair is no evidence", world(&[VIP]).own_balancer().nic("a/4", NODES, &[]).nic("b/4", OTHER, &["0.0.0.0/0"]), "a/4 - -"),
        ("true overlap", world(&[VIP]).nic("a/4", NODES, &[]).nic("b/4", NODES, &[]), "AmbiguousNetwork"),
        ("the VIP against machine networks", two(&[VIP]).machine_networks(&[OTHER]), "NetworkContradicted"),
        ("the VIP against the Nodes", two(&[VIP]).nodes(&["b/4"]), "NetworkContradicted"),
        ("the VIP, and Nodes that list storage first", two(&[VIP]).nodes(&["b/4", "a/4"]), "a/4 - -"),
        ("OpenShift's VIP outside every subnet", two(&[FAR_VIP]), "NetworkContradicted"),
        ("own VIP, machine networks", two(&[VIP]).own_balancer().machine_networks(&[OTHER]), "b/4 - -"),
        ("own VIP outside, one network", world(&[FAR_VIP]).own_balancer().nic("a/4", NODES, &[]), "a/4 - -"),
        ("own VIP outside, Nodes", two(&[FAR_VIP]).own_balancer().nodes(&["b/4", "a/4"]), "b/4 - -"),
        ("machine networks pick the Nodes' address", two(&[]).machine_networks(&[NODES]).nodes(&["b/4", "a/4"]), "a/4 - -"),
        ("own VIP and the Nodes point apart", two(&[VIP]).own_balancer().nodes(&["b/4", "a/4"]), "AmbiguousNetwork"),
        ("own VIP as a pair on storage", hidden(&[VIP]).own_balancer().hide_ports("b").ports(ALL, &["b/4"], &[VIP]).nodes(&["a/4", "b/4"]), "a/4 - -"),
        ("no evidence", two(&[]), "AmbiguousNetwork"),
        ("spread over subnets", spread(&[]), "AmbiguousSubnet"),
        ("spread, with a VIP", spread(&[VIP]), "a/x - -"),
    ]
}

#[rustfmt::skip]
fn hidden_ports() -> Vec<Case> {
    vec![
        ("a visible subnet", hidden(&[VIP]).machine_networks(&[NODES]), "a/4 - -"),
        ("a visible subnet and its router", hidden(&[VIP]).router("r", "a/4", Some("ext")), "a/4 r ext"),
        ("a visible subnet, by the Nodes", hidden(&[FAR_VIP]).own_balancer().nodes(&["a/4", "b/4"]), "a/4 - -"),
        ("own VIP in a visible subnet says nothing", hidden(&[VIP]).own_balancer().nodes(&["b/4"]), "b/4 - -"),
        ("two visible subnets", hidden(&[VIP]).subnet("c/4", NODES).foreign("c/4"), "AmbiguousNetwork"),
        ("two, and the VIP's port", hidden(&[VIP]).subnet("c/4", NODES).foreign("c/4").vip_port("a/4"), "a/4 - -"),
        ("only the VIP's port", hidden(&[VIP]).vip_port("a/4").hide("a/4"), "SubnetUnreadable"),
        ("nothing shows it", hidden(&[VIP]).hide("a/4"), "NetworkContradicted"),
        ("another cluster of the project", hidden(&[VIP]).hide("a/4").subnet("c/4", NODES).vip_port("c/4"), "NetworkContradicted"),
        ("no port but the VIP's", hidden(&[VIP]).hide_ports("b").vip_port("a/4"), "a/4 - -"),
        ("no port at all", hidden(&[VIP]).hide_ports("b"), "ServerPortsNotFound"),
        ("another cluster's project", world(&[VIP]).subnet("c/4", NODES).vip_port("c/4"), "ServerPortsNotFound"),
        ("trunk subports", two(&[VIP]).trunk("b", "a").router("r", "a/4", Some("ext")), "a/4 r ext"),
        ("trunk subports, no evidence", two(&[]).trunk("b", "a"), "AmbiguousNetwork"),
    ]
}

#[rustfmt::skip]
fn weak_evidence() -> Vec<Case> {
    let one_extra = || world(&[]).nic("a/4", NODES, &[]).subnet("b/4", OTHER).ports(&[0], &["b/4"], &[]);
    let stale = |world: World| world.subnet("b/4", OTHER).ports(&[7], &["b/4"], &[]).machines(&[7]);
    vec![
        ("the one shared network", one_extra(), "AmbiguousNetwork"),
        ("the one shared network, with Nodes", one_extra().nodes(&["a/4"]), "a/4 - -"),
        ("zones and storage", zones(&[FAR_VIP]).nic("b/4", OTHER, &[]), "AmbiguousNetwork"),
        ("zones and storage, Nodes in the zones", with_zone_nodes(zones(&[FAR_VIP]).nic("b/4", OTHER, &[])), "AmbiguousNetwork"),
        ("zones and a network with the Nodes", zones(&[FAR_VIP]).nic("b/4", OTHER, &[]).nodes(&["b/4"]), "b/4 - -"),
        ("one providerID, and all Nodes", with_zone_nodes(zones(&[FAR_VIP]).installing()), "AmbiguousNetwork"),
        ("one providerID", zones(&[FAR_VIP]).installing(), "ControlPlaneIncomplete"),
        ("one providerID and one Node", zones(&[FAR_VIP]).installing().node(0, &["a/4"]), "ControlPlaneIncomplete"),
        ("one providerID, and the VIP", zones(&[VIP]).installing(), "a/4 - -"),
        ("machine networks name one zone", zones(&[]).machine_networks(&[NODES]), "AmbiguousNetwork"),
        ("a stale Machine's leftover port", stale(plain()).nodes(&[]), "a/4 - -"),
        ("a leftover port and no VIP", stale(world(&[]).nic("a/4", NODES, &[])).nodes(&["a/4"]), "a/4 - -"),
        ("a fourth Machine", world(&[]).nic("a/4", NODES, &[]).machines(&[0, 1, 2, 7]).nodes(&["a/4"]), "a/4 - -"),
    ]
}

#[rustfmt::skip]
fn provider_specs() -> Vec<Case> {
    let storage_first = || two(&[FAR_VIP]).own_balancer().nodes(&["b/4", "a/4"]);
    let twins = || plain().subnet("b/4", NODES).ports_from(100, &["b/4"], &[VIP]);
    let named = |world: World, network| world.provider_spec(&json!({"networks": [network]}));
    let by_subnet = |filter| json!({"filter": {}, "subnets": [{"filter": filter}]});
    vec![
        ("Nodes list storage first", storage_first().first_nic("a"), "a/4 - -"),
        ("the same without Machines", storage_first().machines(&[]).router("r", "a/4", Some("ext")), "AmbiguousNetwork"),
        ("the same, and both are routed", storage_first().router("r", "a/4", None).router("s", "b/4", None), "b/4 s -"),
        ("a routed network that no Node lists", two(&[]).nodes(&["a/4"]).router("r", "b/4", None), "a/4 - -"),
        ("main ports hidden, and no addresses", hidden(&[FAR_VIP]).own_balancer().first_nic("a"), "NetworkContradicted"),
        ("main ports hidden, and the VIP", hidden(&[VIP]).subnet("c/4", NODES).foreign("c/4").first_nic("a"), "a/4 - -"),
        ("one range twice", twins().first_nic("a"), "a/4 - -"),
        ("one range twice, without the main ports", twins().hide_ports("a").first_nic("a"), "NetworkContradicted"),
        ("by the subnet's name and tag", named(two(&[]), by_subnet(json!({"name": "name of b/4", "tags": "tag of b/4"}))), "b/4 - -"),
        ("by the subnet's id", named(two(&[]), json!({"subnets": [{"uuid": "b/4"}]})), "b/4 - -"),
        ("by the network's name", named(two(&[]).network("b", false), json!({"filter": {"name": "name of b"}})), "b/4 - -"),
        ("by a port", two(&[]).provider_spec(&json!({"ports": [{"networkID": "b"}]})), "b/4 - -"),
        ("by what is not understood", named(two(&[]), by_subnet(json!({"description": "b"}))), "AmbiguousNetwork"),
        ("a renamed subnet", named(plain().nodes(&["a/4"]), by_subnet(json!({"name": "gone"}))), "a/4 - -"),
        ("a renamed subnet, and no Nodes", named(world(&[]).nic("a/4", NODES, &[]), by_subnet(json!({"name": "gone"}))), "a/4 - -"),
        ("a renamed subnet, and hidden storage", named(plain().nic("b/4", OTHER, &[]).nodes(&["a/4", "b/4"]).hide_ports("b"), by_subnet(json!({"name": "gone"}))), "a/4 - -"),
        ("by name, without the main ports", named(twins().hide_ports("a"), by_subnet(json!({"name": "name of a/4"}))), "NetworkContradicted"),
        ("the VIP is on the second NIC", two(&[VIP]).first_nic("b"), "a/4 - -"),
        ("own VIP is on the second NIC", two(&[VIP]).own_balancer().nodes(&["a/4", "b/4"]).first_nic("b"), "a/4 - -"),
        ("the Nodes are on the second NIC", two(&[]).nodes(&["a/4"]).first_nic("b"), "a/4 - -"),
        ("the Nodes are on a subport", two(&[]).nodes(&["a/4", "b/4"]).trunk("b", "a").first_nic("b"), "a/4 - -"),
        ("a subport, and no evidence", two(&[]).trunk("b", "a").first_nic("b"), "AmbiguousNetwork"),
    ]
}

#[rustfmt::skip]
fn by_hand() -> Vec<Case> {
    vec![
        ("settled by network", two(&[]).choose(Some("b"), &[]), "b/4 - -"),
        ("settled by subnet", two(&[VIP]).choose(None, &["b/4"]), "b/4 - -"),
        ("a network with no port", two(&[]).subnet("c/4", NODES).router("r", "c/4", Some("ext")).choose(Some("c"), &[]), "c/4 r ext"),
        ("a subnet with no port", plain().subnet("a/more", OTHER).choose(None, &["a/more"]), "a/more - -"),
        ("the VIP picks its subnet", hidden(&[VIP]).subnet("a/more", OTHER).choose(Some("a"), &[]), "a/4 - -"),
        ("no servers at all", plain().machines(&[]).choose(Some("a"), &[]), "a/4 - -"),
        ("an unknown network", two(&[]).choose(Some("c"), &[]), "InvalidChoice"),
        ("a subnet of another network", two(&[]).choose(Some("a"), &["b/4"]), "InvalidChoice"),
        ("two subnets of a family", spread(&[VIP]).choose(None, &["a/x", "a/y"]), "AmbiguousSubnet"),
        ("spread, settled", spread(&[]).choose(None, &["a/y"]), "a/y - -"),
        ("a second family by hand", dual(&[VIP]).choose(None, &["a/6"]), "a/4,a/6 - -"),
    ]
}

pub fn cases() -> Vec<Case> {
    [routers(), families(), several_networks(), hidden_ports(), weak_evidence(), provider_specs(), by_hand()]
        .concat()
}

#[tokio::test(start_paused = true)]
async fn each_layout_gets_its_answer() {
    for (name, world, expected) in cases() {
        assert_eq!(world.run(&[]).await.answer(), expected, "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_provider_spec_that_names_the_answer_never_costs_it() {
    for (name, world, expected) in cases() {
        if let Ok(layout) = world.run(&[]).await.result {
            assert_eq!(world.first_nic(&layout.network).run(&[]).await.answer(), expected, "{name}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_names_its_cause_and_the_remedy() {
    let crowded = (0..150).fold(world(&[FAR_VIP]), |world, n| world.nic(&format!("{n:036}/4"), OTHER, &[]));
    for (world, expected) in [
        (two(&[]), "a (10.0.0.0/24; Machine m0 has 10.0.0.11 on port 10@a/4), b (172.16.0.0/24; "),
        (hidden(&[VIP]).hide("a/4"), "network b (172.16.0.0/24) does not hold the API VIP 10.0.0.5"),
        (plain().machine_networks(&[OTHER]), "is outside the machineNetworks 172.16.0.0/24"),
        (two(&[VIP]).nodes(&["b/4"]), "has none of the Nodes' InternalIPs 172.16.0.11, "),
        (world(&[VIP6, VIP]).nic("a/4", NODES, &[]), "has no IPv6 address of a server"),
        (zones(&[]).installing(), "Machine m1 (no providerID), Machine m2 (no providerID)"),
        (crowded, "and 142 more"),
    ] {
        let outcome = world.run(&[]).await;
        let message = outcome.message();
        assert!(message.contains(expected) && message.contains("plan --network ID"), "{message}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_tie_of_subnets_gives_their_names() {
    let outcome = spread(&[]).run(&[]).await;
    let message = outcome.message();
    assert!(message.contains(r#"a/y ("name of a/y", "#) && message.contains("plan --subnet ID"), "{message}");
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_deserves_a_look_has_a_warning() {
    assert_eq!(two(&[VIP]).choose(Some("a"), &[]).run(&[]).await.warnings(), "");
    for (world, expected) in [
        (hidden(&[VIP]), "see no port of a control-plane server on subnet a/4"),
        (hidden(&[]).choose(Some("a"), &[]), "see no port of a control-plane server on subnet a/4"),
        (two(&[VIP]).choose(Some("b"), &[]), "does not hold the API VIP"),
        (two(&[VIP, VIP6]).choose(Some("a"), &[]), "has no IPv6 subnet"),
        (plain().router("r", "a/4", Some("theirs")), "external network theirs of router r is left out"),
    ] {
        let warnings = world.run(&[]).await.warnings();
        assert!(warnings.contains(expected), "{warnings}");
    }
}
