//! Clouds that are generated from their right answer.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::json;

use super::{
    FAR_VIP, NODES, NODES6, OTHER, VIP, VIP6, layouts,
    neutron::{Fault, Trouble},
    world::{ALL, World, world},
};

/// How the servers are on the nodes' network, "a".
#[derive(Clone, Copy, Debug, PartialEq)]
enum Attachment {
    Ports,
    Subports,
    /// Another project has the network and the ports.
    HiddenPorts,
    HiddenNetwork,
    /// Only the first server is on it, and each other has a network of its own.
    Zones,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Vip {
    OpenShift,
    UserInside,
    UserOutside,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Storage {
    None,
    Plain,
    Unreadable,
    /// Its range holds the VIP too.
    Overlapping,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Nodes {
    None,
    /// They list only the nodes' network.
    Exact,
    WithStorage,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Routers {
    None,
    Own,
    OneForEachFamily,
    NoGateway,
    Unreadable,
}

#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    pub subnets: &'static [&'static str],
    attachment: Attachment,
    vip: Vip,
    storage: Storage,
    nodes: Nodes,
    routers: Routers,
    /// The Machines' providerSpecs name the network of their first NIC.
    has_provider_specs: bool,
}

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    *rng.choice(items).unwrap()
}

impl Recipe {
    fn random(rng: &mut Rng) -> Self {
        use Attachment::{HiddenNetwork, HiddenPorts, Ports, Subports, Zones};
        loop {
            let recipe = Self {
                subnets: pick(rng, &[&["a/4"][..], &["a/4"], &["a/6"], &["a/4", "a/6"], &["a/6", "a/4"]]),
                attachment: pick(rng, &[Ports, Ports, Ports, Subports, HiddenPorts, HiddenNetwork, Zones]),
                vip: pick(rng, &[Vip::OpenShift, Vip::OpenShift, Vip::UserInside, Vip::UserOutside]),
                storage: pick(
                    rng,
                    &[Storage::None, Storage::Plain, Storage::Unreadable, Storage::Overlapping],
                ),
                nodes: pick(rng, &[Nodes::None, Nodes::Exact, Nodes::WithStorage]),
                routers: pick(
                    rng,
                    &[
                        Routers::None,
                        Routers::Own,
                        Routers::OneForEachFamily,
                        Routers::NoGateway,
                        Routers::Unreadable,
                    ],
                ),
                has_provider_specs: rng.bool(),
            };
            if recipe.is_possible() && !recipe.passes_for_another() {
                return recipe;
            }
        }
    }

    fn is_possible(self) -> bool {
        self.storage != Storage::None
            || (self.attachment != Attachment::Subports && self.nodes != Nodes::WithStorage)
    }

    /// Every reply and statement would be the same if storage were the nodes' network.
    fn passes_for_another(self) -> bool {
        let storage_fits = match self.nodes {
            Nodes::None => self.vip != Vip::OpenShift || self.storage == Storage::Overlapping,
            Nodes::WithStorage => self.storage == Storage::Overlapping,
            Nodes::Exact => false,
        };
        self.is_hidden() && storage_fits && !self.has_provider_specs
    }

    fn is_hidden(self) -> bool {
        matches!(self.attachment, Attachment::HiddenPorts | Attachment::HiddenNetwork)
    }

    /// As `Outcome::answer` has it. `None` if no object is right.
    pub fn right_answer(self) -> Option<String> {
        let route = match self.routers {
            _ if self.is_hidden() => "- -",
            Routers::None | Routers::Unreadable => "- -",
            Routers::Own | Routers::OneForEachFamily => "r ext",
            Routers::NoGateway => "r -",
        };
        match self.attachment {
            Attachment::HiddenNetwork => None,
            Attachment::Zones if self.vip == Vip::UserOutside => None,
            _ => Some(format!("{} {route}", self.subnets.join(","))),
        }
    }

    /// The Nodes say where they are, and the servers' ports show it.
    fn must_be_answered(self) -> bool {
        matches!(self.attachment, Attachment::Ports | Attachment::Subports) && self.nodes == Nodes::Exact
    }

    /// What `rng` adds does not change the right answer.
    fn build(self, rng: &mut Rng) -> World {
        let by_family =
            |v4, v6| self.subnets.iter().map(|&id| if id == "a/4" { v4 } else { v6 }).collect::<Vec<_>>();
        let vips = if self.vip == Vip::UserOutside {
            by_family(FAR_VIP, "2001:db8::1")
        } else {
            by_family(VIP, VIP6)
        };
        let mut world = world(&vips).subnet("a/4", NODES).subnet("a/6", NODES6).network("spare", true);
        if self.vip != Vip::OpenShift {
            world = world.own_balancer();
        }
        if rng.bool() {
            world = world.machine_networks(&by_family(NODES, NODES6));
        }
        let pairs = if self.vip != Vip::UserOutside && rng.u8(..4) > 0 { &vips[..] } else { &[] };
        world = self.attach(world, pairs, rng);
        world = self.route(world);
        world = self.hide(world, rng);
        world = disturb(world, rng);
        if self.has_provider_specs {
            for (n, machine) in world.inputs.machines.iter_mut().enumerate() {
                let first = match (self.attachment, n) {
                    (_, 3) => "old".into(),
                    (Attachment::Subports, _) => "s".into(),
                    (Attachment::Zones, 1 | 2) => format!("z{n}"),
                    _ => "a".into(),
                };
                machine.provider_spec = json!({"networks": [{"uuid": first}]});
            }
        }
        world
    }

    fn attach(self, mut world: World, pairs: &[&str], rng: &mut Rng) -> World {
        // The Machine API puts the pairs on every port, unless it is told not to. Only the Nodes can
        // then tell overlapping networks apart.
        let may_have_pairs = self.storage != Storage::Overlapping || self.nodes != Nodes::None;
        let storage_pairs = if may_have_pairs && rng.bool() { pairs } else { &[] };
        world = match self.storage {
            Storage::None => world,
            Storage::Plain | Storage::Unreadable => world.nic("s/4", OTHER, storage_pairs),
            Storage::Overlapping => {
                world.subnet("s/4", "10.0.0.0/16").ports_from(300, &["s/4"], storage_pairs)
            }
        };
        for &n in ALL {
            let mut subnets: Vec<_> = self.subnets.iter().map(|&id| id.to_owned()).collect();
            let is_elsewhere = self.attachment == Attachment::Zones && n > 0;
            if is_elsewhere {
                world = world.subnet(&format!("z{n}/4"), &format!("10.1.{n}.0/24"));
                world = world.subnet(&format!("z{n}/6"), &format!("fd00:{n}::/64"));
                subnets = subnets.iter().map(|id| id.replace('a', &format!("z{n}"))).collect();
            }
            let subnets: Vec<_> = subnets.iter().map(String::as_str).collect();
            world = world.ports(&[n], &subnets, if is_elsewhere { &[] } else { pairs });
            if self.nodes != Nodes::None {
                world = world.node(n, &subnets);
            }
        }
        if self.nodes == Nodes::WithStorage {
            world = world.nodes_also_list("s");
        }
        if self.attachment == Attachment::Subports {
            world = world.trunk("s", "a");
        }
        world
    }

    fn route(self, world: World) -> World {
        let primary = self.subnets[0];
        match (self.routers, self.subnets.get(1)) {
            (Routers::None, _) => world,
            (Routers::OneForEachFamily, Some(second)) => {
                world.router("r", primary, Some("ext")).router("r2", second, Some("spare"))
            }
            (Routers::Own | Routers::OneForEachFamily, _) => world.router("r", primary, Some("ext")),
            (Routers::NoGateway, _) => world.router("r", primary, None),
            (Routers::Unreadable, _) => world.router("r", primary, Some("ext")).foreign("r").hide("r"),
        }
    }

    fn hide(self, mut world: World, rng: &mut Rng) -> World {
        if self.is_hidden() {
            world = world.foreign("a/4").foreign("a/6").hide_ports("a").hide("r").hide("r2");
        }
        if self.vip != Vip::UserOutside && rng.bool() {
            world = world.vip_port(self.subnets[0]);
        }
        if self.attachment == Attachment::HiddenNetwork {
            world = world.hide("a/4").hide("a/6");
        }
        if self.storage == Storage::Unreadable {
            world = world.hide("s/4");
        }
        world
    }
}

fn disturb(mut world: World, rng: &mut Rng) -> World {
    if rng.bool() {
        world = with_another_cluster(world);
    }
    world = match rng.u8(..6) {
        0..=2 => world.installing(),
        3 => world.subnet("old/4", "172.17.0.0/24").ports(&[7], &["old/4"], &[]).machines(&[0, 1, 2, 7]),
        _ => world,
    };
    world.page_size = pick(rng, &[3, 1000, 1000]);
    shuffle(&mut world, rng);
    world
}

/// In the same project, and with the same addresses.
fn with_another_cluster(world: World) -> World {
    let world = world.subnet("twin/4", NODES).ports(&[20, 21], &["twin/4"], &[VIP]);
    world.vip_port("twin/4").router("twin", "twin/4", Some("ext"))
}

fn shuffle(world: &mut World, rng: &mut Rng) {
    for list in world.lists.values_mut() {
        rng.shuffle(list);
        for fixed_ips in list.iter_mut().filter_map(|item| item.get_mut("fixed_ips")?.as_array_mut()) {
            rng.shuffle(fixed_ips);
        }
    }
}

pub fn generated(count: u64) -> impl Iterator<Item = (u64, Recipe, World)> {
    (0..count).map(|seed| {
        let mut rng = Rng::with_seed(seed);
        let recipe = Recipe::random(&mut rng);
        (seed, recipe, recipe.build(&mut rng))
    })
}

#[tokio::test(start_paused = true)]
async fn a_healthy_neutron_gives_the_right_object_or_none() {
    let mut seen = BTreeMap::<String, usize>::new();
    for (seed, recipe, world) in generated(500) {
        let outcome = world.run(&[]).await;
        if outcome.result.is_ok() || recipe.must_be_answered() {
            assert_eq!(Some(outcome.answer()), recipe.right_answer(), "seed {seed}: {recipe:?}");
        }
        let kind = if outcome.result.is_ok() { format!("{:?}", recipe.attachment) } else { outcome.answer() };
        *seen.entry(kind).or_default() += 1;
    }
    // The generator must reach every way of answering and of refusing.
    let answers = ["Ports", "Subports", "HiddenPorts", "Zones"];
    let refusals = [
        "AmbiguousNetwork",
        "NetworkContradicted",
        "ControlPlaneIncomplete",
        "ServerPortsNotFound",
        "SubnetUnreadable",
    ];
    for kind in answers.into_iter().chain(refusals) {
        assert!(seen.get(kind).is_some_and(|&count| count >= 3), "{kind}: {seen:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn with_any_one_reply_emptied_cut_short_or_refused_the_object_is_right_or_none() {
    let (mut runs, mut answered, mut saved_by_a_look) = (0, 0, 0);
    for (seed, recipe, world) in generated(40) {
        let healthy = world.run(&[]).await;
        for (n, call) in healthy.calls.iter().enumerate() {
            let refusals = [403, 404, 503].map(Fault::Refused);
            for fault in (0..call.items).map(Fault::CutTo).chain(refusals) {
                let outcome = world.run(&[Trouble { part: "", calls: n..n + 1, fault }]).await;
                runs += 1;
                if outcome.result.is_ok() {
                    let context = format!("seed {seed}: {recipe:?}, {fault:?} at {}", call.path);
                    assert_eq!(Some(outcome.answer()), recipe.right_answer(), "{context}");
                    answered += 1;
                    saved_by_a_look += usize::from(outcome.took.as_secs() > healthy.took.as_secs());
                }
            }
        }
    }
    // Refusing everything would pass too, and so would faults that never mislead a look.
    assert!(answered * 4 > runs && saved_by_a_look > 50, "{runs} {answered} {saved_by_a_look}");
}

fn worlds() -> impl Iterator<Item = World> {
    let known = layouts::cases().into_iter().map(|(_, world, _)| world);
    known.chain(generated(30).map(|(_, _, world)| world))
}

#[tokio::test(start_paused = true)]
async fn order_changes_neither_the_answer_nor_its_evidence() {
    let mut rng = Rng::with_seed(1);
    for mut world in worlds() {
        let expected = world.run(&[]).await;
        for _ in 0..2 {
            shuffle(&mut world, &mut rng);
            let outcome = world.run(&[]).await;
            assert_eq!((&outcome.result, &outcome.diagnostics), (&expected.result, &expected.diagnostics));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn another_cluster_in_the_project_changes_nothing() {
    for (name, world, _) in layouts::cases() {
        let expected = world.run(&[]).await;
        let outcome = with_another_cluster(world).run(&[]).await;
        assert_eq!((outcome.result, outcome.diagnostics), (expected.result, expected.diagnostics), "{name}");
    }
}
