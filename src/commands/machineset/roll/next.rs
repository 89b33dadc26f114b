//! The next step of a roll, as a pure function of the set's workers. Nothing else is remembered.

use crate::cluster::workers::progress::State;

#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Member {
    pub name: String,
    pub state: State,
    pub is_outdated: bool,
    /// Without one, it has nothing to lose.
    pub has_a_node: bool,
    pub is_leaving: bool,
    /// A set that scales down deletes it first.
    pub is_marked: bool,
}

#[derive(Clone, Copy)]
pub struct Sizes {
    /// The size before and after the roll.
    pub wanted: usize,
    pub replicas: usize,
    pub max_surge: usize,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Wait,
    /// Exactly these must have the mark.
    Mark(Vec<String>),
    Scale(usize),
    /// A new worker has a fault that may pass.
    Stuck,
    /// A new worker has failed.
    Stop,
    Done,
}

/// `members` has the oldest first.
pub fn next(sizes: Sizes, members: &[Member]) -> Step {
    if members.len() != sizes.replicas || members.iter().any(|member| member.is_leaving) {
        return Step::Wait;
    }
    let extra = sizes.replicas.saturating_sub(sizes.wanted);
    let (mut old, new): (Vec<_>, Vec<_>) = members.iter().partition(|member| member.is_outdated);
    old.sort_by_key(|member| (member.has_a_node, member.state == State::Ready, !member.is_marked));

    let never_joined = old.iter().filter(|member| !member.has_a_node).count();
    if extra > 0 && never_joined > 0 {
        return remove(sizes, members, old.into_iter().take(extra.min(never_joined)));
    }
    match new.iter().map(|member| member.state).min() {
        Some(State::Failed) => Step::Stop,
        Some(State::Stuck) => Step::Stuck,
        Some(State::UnderWay) => Step::Wait,
        _ if old.is_empty() && extra == 0 => Step::Done,
        // The source was taken back, so the youngest go, which hold the fewest Pods.
        _ if old.is_empty() => remove(sizes, members, new.into_iter().rev().take(extra)),
        _ if extra == 0 => Step::Scale(sizes.wanted + sizes.max_surge.min(old.len())),
        _ => remove(sizes, members, old.into_iter().take(extra)),
    }
}

/// The marks go on in a step of their own, so that Cluster API has seen them when the set shrinks.
fn remove<'a>(sizes: Sizes, members: &[Member], chosen: impl Iterator<Item = &'a Member>) -> Step {
    let chosen: Vec<_> = chosen.map(|member| member.name.clone()).collect();
    if members.iter().all(|member| member.is_marked == chosen.contains(&member.name)) {
        Step::Scale(sizes.replicas - chosen.len())
    } else {
        Step::Mark(chosen)
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    /// A set under a Cluster API that takes its steps at random times.
    struct Model {
        rng: Rng,
        sizes: Sizes,
        members: Vec<Member>,
        made: usize,
        can_boot: bool,
    }

    impl Model {
        fn new(seed: u64) -> Self {
            let mut rng = Rng::with_seed(seed);
            let wanted = rng.usize(0..6);
            let member = |n| {
                let (state, has_a_node) = [(State::Stuck, true), (State::Failed, false)]
                    .get(rng.usize(..8))
                    .copied()
                    .unwrap_or((State::Ready, true));
                Member {
                    name: format!("old-{n}"),
                    state,
                    is_outdated: true,
                    has_a_node,
                    is_leaving: false,
                    is_marked: rng.u8(..8) == 0,
                }
            };
            let members = (0..wanted).map(member).collect();
            let sizes = Sizes { wanted, replicas: wanted, max_surge: rng.usize(1..4) };
            Self { rng, sizes, members, made: 0, can_boot: true }
        }

        fn ready(&self) -> usize {
            self.members.iter().filter(|member| member.state == State::Ready && !member.is_leaving).count()
        }

        fn cluster_api_acts(&mut self) {
            if self.members.len() < self.sizes.replicas {
                self.made += 1;
                let name = format!("new-{}", self.made);
                self.members.push(Member {
                    name,
                    state: State::UnderWay,
                    is_outdated: false,
                    has_a_node: false,
                    is_leaving: false,
                    is_marked: false,
                });
            }
            let surplus = self.members.len().saturating_sub(self.sizes.replicas);
            self.members.sort_by_key(|member| (!member.is_leaving, !member.is_marked, member.state));
            self.members.iter_mut().take(surplus).for_each(|member| member.is_leaving = true);
            self.members.retain(|member| !member.is_leaving || self.rng.bool());
            for member in
                self.members.iter_mut().filter(|member| member.state == State::UnderWay && self.rng.bool())
            {
                member.has_a_node = self.can_boot;
                member.state = if self.can_boot { State::Ready } else { State::Failed };
            }
        }

        /// Returns the last step. No step lowers the number of Ready workers below what it was, or exceeds the surge.
        fn roll(&mut self) -> Step {
            let floor = self.ready().min(self.sizes.wanted);
            for _ in 0..2000 {
                match next(self.sizes, &self.members) {
                    Step::Wait | Step::Stuck => {}
                    // Only some of the marks are written before the command is killed.
                    Step::Mark(chosen) => {
                        for member in self.members.iter_mut().filter(|_| self.rng.bool()) {
                            member.is_marked = chosen.contains(&member.name);
                        }
                    }
                    Step::Scale(replicas) => self.sizes.replicas = replicas,
                    last @ (Step::Stop | Step::Done) => return last,
                }
                (0..self.rng.usize(..3)).for_each(|_| self.cluster_api_acts());
                assert!(
                    self.ready() >= floor && self.members.len() <= self.sizes.wanted + self.sizes.max_surge
                );
            }
            panic!("the roll does not end: {:?}", self.members);
        }
    }

    #[test]
    fn a_roll_replaces_each_worker_once_and_keeps_the_capacity() {
        for seed in 0..500 {
            let mut model = Model::new(seed);
            let wanted = model.sizes.wanted;
            assert_eq!(model.roll(), Step::Done, "{seed}");
            assert_eq!((model.made, model.ready(), model.sizes.replicas), (wanted, wanted, wanted), "{seed}");
            assert!(model.members.iter().all(|member| !member.is_outdated), "{seed}");
        }
    }

    #[test]
    fn a_roll_onto_what_cannot_boot_loses_no_node_and_can_be_taken_back() {
        for seed in 0..500 {
            let mut model = Model { can_boot: false, ..Model::new(seed) };
            let nodes = |model: &Model| model.members.iter().filter(|member| member.has_a_node).count();
            let (before, wanted) = (nodes(&model), model.sizes.wanted);
            assert_eq!(model.roll(), if wanted == 0 { Step::Done } else { Step::Stop }, "{seed}");
            assert!(nodes(&model) == before && model.made <= model.sizes.max_surge, "{seed}");

            model.can_boot = true;
            model.members.iter_mut().for_each(|member| member.is_outdated = member.state != State::Ready);
            let kept: Vec<_> = model
                .members
                .iter()
                .filter(|member| !member.is_outdated)
                .map(|member| member.name.clone())
                .collect();
            assert_eq!((model.roll(), model.ready()), (Step::Done, wanted), "{seed}");
            assert!(
                kept.iter().all(|name| model.members.iter().any(|member| member.name == *name)),
                "{seed}"
            );
        }
    }
}
