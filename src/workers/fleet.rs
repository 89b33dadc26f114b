//! Every worker set once, whichever API drives it.
//!
//! OpenShift mirrors sets and Machines between the two APIs under the same names. The Machine API's object says
//! which of the two counts.

use std::collections::{HashMap, HashSet};

use super::{
    api::{Api, Authority},
    machine::{Machine, has_the_masters_role},
    placeholder::PLACEHOLDER,
    set::Set,
};

pub struct Driven {
    pub set: Set,
    /// Of a migrated set: the Machine API's mirror, through which it is healed and scaled.
    pub twin: Option<Set>,
}

/// By name, without the control plane's.
pub fn sets(of_the_machine_api: Vec<Set>, of_cluster_api: Vec<Set>) -> Vec<Driven> {
    let mut others: HashMap<_, _> = of_cluster_api.into_iter().map(|set| (set.name.clone(), set)).collect();
    let mut driven = Vec::new();
    for set in of_the_machine_api {
        let is_migrated = set.authority == Authority::ItsTwin;
        let is_its_twin = |other: &Set| is_migrated || other.is_paused() || other.is_synchronized;
        let twin = others.get(&set.name).is_some_and(is_its_twin).then(|| others.remove(&set.name)).flatten();
        driven.push(match twin {
            Some(twin) if is_migrated => Driven { set: twin, twin: Some(set) },
            _ => Driven { set, twin: None },
        });
    }
    // The Machine API's sets may not have been read.
    let lone = others.into_values().filter(|set| !(set.is_synchronized && set.is_paused()));
    driven.extend(lone.map(|set| Driven { set, twin: None }));
    driven.retain(|each| !each.set.is_control_plane());
    driven.sort_by(|a, b| {
        (&a.set.name, a.set.api == Api::Cluster).cmp(&(&b.set.name, b.set.api == Api::Cluster))
    });
    driven
}

/// Each from the API that drives it, without the control plane's and the placeholder.
pub fn machines(mut of_the_machine_api: Vec<Machine>, mut of_cluster_api: Vec<Machine>) -> Vec<Machine> {
    let twins: HashSet<_> = of_cluster_api.iter().map(|machine| &machine.name).collect();
    of_the_machine_api
        .retain(|machine| machine.authority != Authority::ItsTwin || !twins.contains(&machine.name));
    let driven: HashSet<_> = of_the_machine_api.iter().map(|machine| &machine.name).collect();
    of_cluster_api.retain(|machine| !driven.contains(&machine.name) && machine.name != PLACEHOLDER);
    of_the_machine_api.append(&mut of_cluster_api);
    of_the_machine_api.retain(|machine| !machine.is_control_plane && !has_the_masters_role(&machine.labels));
    of_the_machine_api
}
