use super::*;
use crate::{
    api::Endpoint,
    platform::{
        Choice,
        openstack::neutron::{AddressPair, FixedIp, Gateway},
    },
};

/// A cloud in shorthand. Subnet "a/4" is on network "a"; servers are 0, 1 and 2.
#[derive(Clone)]
struct World {
    servers: Vec<Server>,
    fetched: Fetched,
    hints: Hints,
}

fn world(vips: &[&str]) -> World {
    let server = |n| Server { source: format!("Machine {n}"), id: format!("s{n}"), region: String::new() };
    World {
        servers: (0..3).map(server).collect(),
        fetched: Fetched { external_networks: ["ext".to_owned()].into(), ..Fetched::default() },
        hints: Hints {
            endpoint: Endpoint { host: "api".into(), port: 6443 },
            vips: vips.iter().map(|vip| vip.parse().unwrap()).collect(),
            machine_networks: Vec::new(),
            choice: Choice::default(),
        },
    }
}

impl World {
    fn port(&self, device: &str, owner: &str, subnets: &[&str], host: usize) -> Port {
        let fixed = |id: &&str| {
            let subnet = self.fetched.subnets.iter().find(|subnet| subnet.id == *id).unwrap();
            let address = if host == 0 { subnet.gateway_ip } else { subnet.cidr.hosts().nth(host) };
            FixedIp { subnet_id: subnet.id.clone(), ip_address: address.unwrap() }
        };
        Port {
            id: format!("{device}@{}", subnets[0]),
            network_id: subnets[0].split('/').next().unwrap().into(),
            device_id: device.into(),
            device_owner: owner.into(),
            fixed_ips: subnets.iter().map(fixed).collect(),
            allowed_address_pairs: None,
        }
    }

    fn subnet(mut self, id: &str, cidr: &str) -> Self {
        let cidr: IpNet = cidr.parse().unwrap();
        self.fetched.subnets.push(Subnet { id: id.into(), cidr, gateway_ip: cidr.hosts().next() });
        self
    }

    fn nic_of(mut self, servers: &[usize], subnets: &[&str], pairs: &[&str]) -> Self {
        for n in servers {
            let mut port = self.port(&format!("s{n}"), "compute:nova", subnets, 10 + n);
            port.allowed_address_pairs =
                Some(pairs.iter().map(|&ip| AddressPair { ip_address: ip.into() }).collect());
            self.fetched.ports.push(port);
        }
        self
    }

    /// A subnet with a port on every server.
    fn nic(self, id: &str, cidr: &str, pairs: &[&str]) -> Self {
        self.subnet(id, cidr).nic_of(&[0, 1, 2], &[id], pairs)
    }

    fn router_as(mut self, owner: &str, host: usize, id: &str, subnet: &str, external: Option<&str>) -> Self {
        self.fetched.interfaces.push(self.port(id, owner, &[subnet], host));
        let gateway = external.map(|id| Gateway { network_id: Some(id.into()) });
        self.fetched.routers.push(Router { id: id.into(), external_gateway_info: gateway });
        self
    }

    fn router(self, id: &str, subnet: &str, external: Option<&str>) -> Self {
        self.router_as(ROUTER_INTERFACES[0], 0, id, subnet, external)
    }

    fn hide(mut self, id: &str) -> Self {
        self.fetched.subnets.retain(|subnet| subnet.id != id);
        self.fetched.routers.retain(|router| router.id != id);
        self
    }

    fn machine_networks(mut self, ranges: &[&str]) -> Self {
        self.hints.machine_networks = ranges.iter().map(|range| range.parse().unwrap()).collect();
        self
    }

    fn choose(mut self, network: Option<&str>, subnets: &[&str]) -> Self {
        self.hints.choice.network = network.map(Into::into);
        self.hints.choice.subnets = subnets.iter().map(|&id| id.into()).collect();
        self
    }

    fn run(&self) -> (Result<Layout, Problem>, Notes) {
        let mut notes = Notes::default();
        (layout(&self.servers, &self.fetched, &self.hints, &mut notes), notes)
    }

    /// "subnets router external", or the reason.
    fn answer(&self) -> String {
        match self.run().0 {
            Ok(Layout { network, subnets, router, external_network, .. }) => {
                assert!(subnets.iter().all(|subnet| subnet.starts_with(&format!("{network}/"))));
                let routing = [router, external_network].map(|id| id.unwrap_or("-".into()));
                format!("{} {}", subnets.join(","), routing.join(" "))
            }
            Err(problem) => problem.reason.to_string(),
        }
    }
}

#[rustfmt::skip]
fn cases() -> Vec<(&'static str, World, &'static str)> {
    const VIP: &str = "10.0.0.5";
    const VIP6: &str = "fd00::5";
    const NODES: &str = "10.0.0.0/24";
    const OTHER: &str = "172.16.0.0/24";
    let plain = || world(&[VIP]).nic("a/4", NODES, &[VIP]);
    let dual = |vips| world(vips).subnet("a/4", NODES).subnet("a/6", "fd00::/64").nic_of(&[0, 1, 2], &["a/6", "a/4"], &[]);
    let two = |vips| world(vips).nic("a/4", NODES, &[]).nic("b/4", OTHER, &[]);
    let spread = |vips| world(vips).subnet("a/x", NODES).subnet("a/y", OTHER).nic_of(&[0], &["a/x"], &[]).nic_of(&[1, 2], &["a/y"], &[]);
    vec![
        ("standard", plain().router("r", "a/4", Some("ext")), "a/4 r ext"),
        ("HA router", plain().router_as(ROUTER_INTERFACES[1], 0, "r", "a/4", Some("ext")), "a/4 r ext"),
        ("DVR router", plain().router_as(ROUTER_INTERFACES[2], 0, "r", "a/4", Some("ext")), "a/4 r ext"),
        ("a firewall VM holds the gateway", plain().router_as("compute:nova", 0, "r", "a/4", Some("ext")), "a/4 - -"),
        ("a router that is not the gateway", plain().router_as(ROUTER_INTERFACES[0], 200, "r", "a/4", Some("ext")), "a/4 - -"),
        ("provider network", plain(), "a/4 - -"),
        ("unreadable router", plain().router("r", "a/4", Some("ext")).hide("r"), "a/4 - -"),
        ("router without gateway", plain().router("r", "a/4", None), "a/4 r -"),
        ("unreadable external network", plain().router("r", "a/4", Some("theirs")), "a/4 r -"),
        ("extra subnet", plain().subnet("a/more", OTHER), "a/4 - -"),
        ("extra subnet in use", plain().nic("a/more", OTHER, &[VIP]), "a/4 - -"),
        ("dual-stack, routed for IPv4", dual(&[VIP, VIP6]).router("r", "a/4", Some("ext")), "a/4,a/6 r ext"),
        ("IPv6 primary", dual(&[VIP6, VIP]).router("r6", "a/6", None).router("r", "a/4", Some("ext")), "a/6,a/4 r ext"),
        ("IPv4 cluster on a dual-stack network", dual(&[VIP]), "a/4 - -"),
        ("dual-stack by machine networks", dual(&[]).machine_networks(&["fd00::/64", NODES]), "a/6,a/4 - -"),
        ("dual-stack with no hint", dual(&[]), "a/4,a/6 - -"),
        ("IPv6 spelled otherwise", world(&[VIP6]).nic("a/6", "fd00::/64", &["FD00:0::5/128"]).nic("b/6", "fd00::/64", &[]), "a/6 - -"),
        ("unreadable storage subnet", two(&[VIP]).hide("b/4"), "a/4 - -"),
        ("unreadable node subnet", plain().nic("b/4", NODES, &[]).hide("a/4"), "SubnetUnreadable"),
        ("unreadable node subnet, no pairs", two(&[VIP]).hide("a/4"), "AmbiguousNetwork"),
        ("overlap settled by the pair", plain().nic("b/4", "10.0.0.0/16", &[]), "a/4 - -"),
        ("overlap settled by a pair range", world(&[VIP]).nic("a/4", NODES, &["10.0.0.0/28"]).nic("b/4", NODES, &[]), "a/4 - -"),
        ("the pair beats the range", world(&[VIP]).nic("a/4", NODES, &[]).nic("b/4", OTHER, &[VIP]), "b/4 - -"),
        ("an allow-all pair is no evidence", world(&[VIP]).nic("a/4", NODES, &[]).nic("b/4", OTHER, &["0.0.0.0/0"]), "a/4 - -"),
        ("true overlap", world(&[VIP]).nic("a/4", NODES, &[]).nic("b/4", NODES, &[]), "AmbiguousNetwork"),
        ("the VIP beats machine networks", two(&[VIP]).machine_networks(&[OTHER]), "a/4 - -"),
        ("outside VIP, machine networks", two(&["192.0.2.1"]).machine_networks(&[OTHER]), "b/4 - -"),
        ("the one shared network", world(&[]).nic("a/4", NODES, &[]).subnet("b/4", OTHER).nic_of(&[0], &["b/4"], &[]), "a/4 - -"),
        ("a stale server", world(&[]).subnet("a/4", NODES).subnet("b/4", OTHER).nic_of(&[0, 1], &["a/4"], &[]).nic_of(&[0], &["b/4"], &[]), "a/4 - -"),
        ("no evidence", two(&[]), "AmbiguousNetwork"),
        ("settled by network", two(&[]).choose(Some("b"), &[]), "b/4 - -"),
        ("settled by subnet", two(&[VIP]).choose(None, &["b/4"]), "b/4 - -"),
        ("a foreign network", two(&[]).choose(Some("c"), &[]), "InvalidChoice"),
        ("a subnet of another network", two(&[]).choose(Some("a"), &["b/4"]), "InvalidChoice"),
        ("spread over subnets", spread(&[]), "AmbiguousSubnet"),
        ("spread, with a VIP", spread(&[VIP]), "a/x - -"),
        ("spread, settled", spread(&[]).choose(None, &["a/y"]), "a/y - -"),
        ("a second family by hand", dual(&[VIP]).choose(None, &["a/6"]), "a/4,a/6 - -"),
    ]
}

#[test]
fn each_layout_gets_its_answer() {
    for (name, world, expected) in cases() {
        assert_eq!(world.answer(), expected, "{name}");
    }
}

#[test]
fn a_tie_lists_the_candidates_and_the_remedy() {
    let problem =
        world(&[]).nic("a/4", "10.0.0.0/24", &[]).nic("b/4", "10.1.0.0/24", &[]).run().0.unwrap_err();
    assert!(problem.message.contains("a (10.0.0.0/24), b (10.1.0.0/24)"), "{problem}");
    assert!(problem.message.contains("plan --network ID"), "{problem}");
}

/// The table's worlds, and random ones in which ranges collide often.
fn worlds(rng: &mut fastrand::Rng) -> Vec<World> {
    let ranges = ["10.0.0.0/24", "10.0.0.0/16", "172.16.0.0/24", "fd00::/64"];
    let mut random = || {
        let mut world =
            world(&["10.0.0.5", "fd00::5"][..rng.usize(..3)]).machine_networks(&ranges[rng.usize(..5)..]);
        for n in 0..rng.usize(1..5) {
            let id = format!("{}/{n}", rng.char('a'..='c'));
            let pairs = &["0.0.0.0/0", "10.0.0.5"][..rng.usize(..3)];
            world =
                world.subnet(&id, ranges[rng.usize(..4)]).nic_of(&[0, 1, 2][rng.usize(..3)..], &[&id], pairs);
            if rng.bool() {
                world = world.router(&format!("r{n}"), &id, rng.bool().then_some("ext"));
            }
        }
        world
    };
    cases()
        .into_iter()
        .map(|(_, world, _)| world)
        .chain(std::iter::repeat_with(&mut random).take(500))
        .collect()
}

#[test]
fn order_changes_neither_the_answer_nor_its_evidence() {
    let mut rng = fastrand::Rng::with_seed(1);
    for mut world in worlds(&mut rng) {
        let expected = world.run();
        for _ in 0..5 {
            rng.shuffle(&mut world.servers);
            rng.shuffle(&mut world.fetched.ports);
            rng.shuffle(&mut world.fetched.subnets);
            rng.shuffle(&mut world.fetched.interfaces);
            rng.shuffle(&mut world.fetched.routers);
            world.fetched.ports.iter_mut().for_each(|port| rng.shuffle(&mut port.fixed_ips));
            let (answer, notes) = world.run();
            assert_eq!(answer, expected.0);
            assert!(notes.0.iter().all(|note| expected.1.0.contains(note)), "{notes:?}");
        }
    }
}

#[test]
fn unrelated_resources_change_nothing() {
    let mut rng = fastrand::Rng::with_seed(2);
    for world in worlds(&mut rng) {
        // Another tenant's twin of our range, and an unused subnet on our own network.
        let mut noisy = world.clone();
        for (id, stranger) in [("z/twin", 7), ("a/unused", 8)] {
            noisy = noisy.subnet(id, "10.0.0.0/24").nic_of(&[stranger], &[id], &["10.0.0.5"]).router(
                id,
                id,
                Some("ext"),
            );
        }
        rng.shuffle(&mut noisy.fetched.ports);
        rng.shuffle(&mut noisy.fetched.interfaces);
        assert_eq!(noisy.run(), world.run());
    }
}
