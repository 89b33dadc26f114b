//! Seeded rolls under both APIs.

mod cluster;
mod roller;

use fastrand::Rng;

use super::{Failure, Health, Limits, Mark, lease::Selection};
use crate::workers::api::Api;
use cluster::{Cluster, Life, Neighbour};
use roller::Roller;

const SEEDS: u64 = 200;
const USUAL: Limits = Limits { max_surge: 1, max_unavailable: 0 };

/// Names the seed of a case that fails.
struct Case(u64);

impl Drop for Case {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The seed was {}.", self.0);
        }
    }
}

fn for_each_seed(test: impl Fn(Roller)) {
    for seed in 0..SEEDS {
        let (_case, mut rng) = (Case(seed), Rng::with_seed(seed));
        let api = if seed % 2 == 0 { Api::Machine } else { Api::Cluster };
        let (max_surge, max_unavailable) =
            rng.choice([(1, 0), (1, 0), (2, 0), (5, 0), (0, 1), (0, 2), (1, 1)]).unwrap();
        test(Roller::new(Cluster::new(api, rng.usize(1..7), rng), Limits { max_surge, max_unavailable }));
    }
}

fn assert_at_rest(roller: &mut Roller) {
    roller.pass(100);
    let Cluster { machines, replicas, .. } = &roller.cluster;
    assert_eq!(machines.len(), *replicas, "{machines:#?}");
    assert!(
        machines.iter().all(|machine| machine.has_the_label && machine.mark != Mark::Ours),
        "{machines:#?}"
    );
}

fn assert_rolled(roller: &mut Roller) {
    let staying = roller.cluster.machines.iter().filter(|machine| machine.deletion.is_none());
    assert!(staying.clone().all(|machine| !machine.is_outdated), "{:#?}", roller.cluster);
    assert_at_rest(roller);
    let is_needless = |(name, health): &&(String, Health)| name.starts_with("new") && *health != Health::Dead;
    assert_eq!(roller.deleted.iter().find(is_needless), None, "a worker was replaced twice");
}

#[test]
fn each_worker_is_replaced_once_and_within_the_limits() {
    for_each_seed(|mut roller| {
        let (size, Limits { max_surge, max_unavailable }) = (roller.cluster.replicas, roller.limits);
        assert_eq!(roller.roll(), Ok(()));
        assert_eq!(roller.cluster.usable(), size);
        assert_rolled(&mut roller);
        assert_eq!((roller.cluster.made, roller.cluster.generation), (size, 1));
        assert!(roller.fewest_usable + max_unavailable >= size, "{}", roller.fewest_usable);
        // The Machine API makes a successor while the old server is still being deleted.
        let overlap =
            if roller.cluster.api == Api::Machine { max_unavailable } else { max_unavailable.min(max_surge) };
        assert!(roller.most_servers <= size + max_surge + overlap, "{} of {size}", roller.most_servers);
    });
}

#[test]
fn a_restart_replaces_each_worker_once_however_often_it_is_killed() {
    for_each_seed(|mut roller| {
        roller.cluster.machines.iter_mut().for_each(|machine| machine.is_outdated = false);
        roller.selection = Selection::All;
        assert_eq!(roller.roll(), Ok(()));
        let size = roller.cluster.replicas;
        assert_eq!((roller.cluster.made, roller.names_of_the_deleted().len()), (size, size));
    });
}

#[test]
fn a_roll_ends_whatever_else_goes_on() {
    use Neighbour::{Administrator, Autoscaler, DyingNodes, HealthCheck};
    for neighbours in [
        &[Administrator][..],
        &[Autoscaler],
        &[DyingNodes],
        &[DyingNodes, HealthCheck],
        &[Administrator, Autoscaler, DyingNodes, HealthCheck],
    ] {
        for_each_seed(|mut roller| {
            roller.cluster.neighbours = neighbours.into();
            let mut stops = 0;
            while let Err(failure) = roller.roll() {
                let (Failure::Failed(name)
                | Failure::Vanished(name)
                | Failure::LooksOutdated(name)
                | Failure::Closed(name)
                | Failure::NoRoom(name)) = &failure;
                let was_scaled = neighbours.contains(&Administrator) || neighbours.contains(&Autoscaler);
                assert!(roller.cluster.victims.contains(name) || was_scaled, "a false alarm: {failure:?}");
                stops += 1;
                assert!(stops < 20);
            }
            roller.unrest_until = 0;
            assert_rolled(&mut roller);
        });
    }
}

#[test]
fn a_cordon_that_nobody_lifts_ends_the_roll_and_is_named() {
    for_each_seed(|mut roller| {
        roller.cluster.neighbours = vec![Neighbour::Cordons];
        while let Err(failure) = roller.roll() {
            let (Failure::Closed(name) | Failure::NoRoom(name)) = &failure else { panic!("{failure:?}") };
            let machine = roller.cluster.find(name).unwrap();
            assert_eq!(std::mem::replace(&mut machine.life, Life::Usable), Life::Cordoned);
        }
        assert_rolled(&mut roller);
    });
}

#[test]
fn no_worker_goes_undrained_in_a_roll_or_its_abort() {
    let refusals = std::cell::Cell::new(0);
    for_each_seed(|mut roller| {
        roller.meets_opt_outs = true;
        let turns = roller.cluster.rng.usize(1..40);
        roller.run(Some(roller.limits), turns);
        assert_eq!(roller.abort(), Ok(()));
        assert_eq!(roller.roll(), Ok(()));
        assert_rolled(&mut roller);
        assert_eq!(roller.cluster.undrained, [""; 0]);
        refusals.set(refusals.get() + roller.refusals);
    });
    assert!(refusals.get() > 0);
}

#[test]
fn a_scale_is_seldom_taken_for_a_failure() {
    let stops = std::cell::Cell::new(0);
    for_each_seed(|mut roller| {
        roller.cluster.neighbours = vec![Neighbour::Administrator];
        stops.set(stops.get() + u64::from(roller.roll().is_err()));
    });
    assert!(stops.get() <= SEEDS / 10, "{stops:?}");
}

#[test]
fn dead_workers_go_first_and_hold_nothing_up() {
    for_each_seed(|mut roller| {
        let size = roller.cluster.replicas;
        let dead = roller.cluster.rng.usize(1..=size);
        roller
            .cluster
            .machines
            .iter_mut()
            .rev()
            .take(dead)
            .for_each(|machine| machine.life = Life::Silent { since: 0 });
        roller.fewest_usable = size;
        assert_eq!(roller.roll(), Ok(()));
        assert_eq!(roller.deleted[0].1, Health::Dead);
        assert!(roller.fewest_usable + roller.limits.max_unavailable >= size - dead);
        assert_rolled(&mut roller);
    });
}

#[test]
fn a_template_that_cannot_boot_costs_no_worker_and_can_be_taken_back() {
    for neighbour in [Neighbour::Nobody, Neighbour::HealthCheck] {
        for_each_seed(|mut roller| {
            let size = roller.cluster.replicas;
            (roller.cluster.can_boot, roller.cluster.neighbours) = (false, vec![neighbour]);
            assert!(matches!(roller.roll(), Err(Failure::Failed(_) | Failure::Vanished(_))));
            assert_eq!(roller.abort(), Ok(()));
            roller.pass(100);
            assert!(roller.fewest_usable + roller.limits.max_unavailable >= size, "{:#?}", roller.cluster);
            assert_eq!(roller.cluster.scaled_away, [""; 0]);
            assert!(roller.cluster.machines.iter().all(|machine| machine.has_the_label));
        });
    }
}

#[test]
fn an_abort_at_any_moment_keeps_the_capacity() {
    for_each_seed(|mut roller| {
        let (size, turns) = (roller.cluster.replicas, roller.cluster.rng.usize(1..40));
        roller.run(Some(roller.limits), turns);
        let deleted = roller.deleted.len();
        assert_eq!(roller.abort(), Ok(()));
        assert_at_rest(&mut roller);
        assert_eq!((roller.deleted.len(), roller.cluster.usable()), (deleted, size));
        assert!(roller.fewest_usable + roller.limits.max_unavailable >= size);
        assert!(
            roller.cluster.scaled_away.iter().all(|name| name.starts_with("new")),
            "{:#?}",
            roller.cluster
        );
    });
}

#[test]
fn a_full_quota_needs_no_surge() {
    for_each_seed(|mut roller| {
        let size = roller.cluster.replicas;
        roller.cluster.quota = size;
        let mut surging = Roller::new(roller.cluster.clone(), USUAL);
        assert!(matches!(surging.roll(), Err(Failure::Failed(_))));
        assert_eq!(surging.fewest_usable, size);

        roller.limits = Limits { max_surge: 0, max_unavailable: 1 };
        assert_eq!(roller.roll(), Ok(()));
        assert_rolled(&mut roller);
        assert_eq!((roller.fewest_usable, roller.cluster.usable()), (size - 1, size));
    });
}

#[test]
fn trying_again_after_an_abort_costs_no_further_worker() {
    for_each_seed(|mut roller| {
        let size = roller.cluster.replicas;
        roller.cluster.can_boot = false;
        for _ in 0..3 {
            if roller.cluster.machines.iter().any(|machine| machine.is_outdated && machine.deletion.is_none())
            {
                assert!(roller.roll().is_err());
            }
            assert_eq!(roller.abort(), Ok(()));
            roller.pass(30);
        }
        assert!(roller.fewest_usable + roller.limits.max_unavailable >= size, "{:#?}", roller.cluster);
    });
}

#[test]
fn an_abort_keeps_the_successor_of_a_worker_that_has_died() {
    for_each_seed(|roller| {
        let mut roller = Roller::new(roller.cluster, USUAL);
        while roller.cluster.machines.iter().all(|machine| machine.has_the_label) {
            roller.run(Some(USUAL), 1);
        }
        roller.pass(60);
        let released = roller.cluster.machines.iter_mut().find(|machine| !machine.has_the_label).unwrap();
        released.life = Life::Silent { since: roller.cluster.now };
        assert_eq!(roller.abort(), Ok(()));
        assert_at_rest(&mut roller);
        assert_eq!(roller.cluster.usable(), roller.cluster.replicas);
    });
}

#[test]
fn a_server_that_is_slow_to_go_is_waited_for() {
    for_each_seed(|mut roller| {
        let size = roller.cluster.replicas;
        roller.cluster.has_slow_deletions = true;
        assert_eq!(roller.roll(), Ok(()));
        assert_eq!((roller.cluster.usable(), roller.cluster.machines.len()), (size, size));
        assert!(roller.fewest_usable + roller.limits.max_unavailable >= size);
    });
}
