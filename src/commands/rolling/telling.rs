//! What a run says when it ends.

use super::{
    judge::{Awaited, Judged},
    look::Look,
    run::Run,
};
use crate::{
    NAME,
    k8s::Reader,
    report::error::Error,
    text::{message, shell},
    workers::{
        machine::Machine,
        outdated::Freshness,
        roll::{Failure, Place, lease::State},
        server, worker,
    },
};

impl Run<'_> {
    pub(super) fn out_of_time(&self, awaited: Option<&Awaited>) -> Error {
        let awaited = awaited.map(|awaited| awaited.describe(self.lookout.surroundings.platform));
        Error::of(
            awaited.into_iter().chain(["The time has run out. Run the same command again to go on.".into()]),
        )
    }

    pub(super) async fn explain(&mut self, failure: &Failure, look: &mut Look) -> Error {
        let platform = self.lookout.surroundings.platform;
        if let (Some(platform), Some(inputs)) = (platform, self.roll.cloud) {
            worker::add_cloud_faults(&mut look.workers, platform, inputs).await;
        }
        let judged = self.judge(look);
        let index_of =
            |name: &String| judged.situation.members.iter().position(|member| member.name == *name);
        let in_full = |awaited: &Awaited| match awaited {
            Awaited::Worker(progress) => progress.describe(platform),
            other => other.describe(platform),
        };
        let fault_of = |name| index_of(name).map(|index| in_full(&judged.about(index))).unwrap_or_default();
        let cause = match failure {
            Failure::Failed(name) => {
                format!("The new worker {name} has not become usable. {}", fault_of(name))
            }
            Failure::Closed(name) => format!("The new worker {name} is no longer usable. {}", fault_of(name)),
            Failure::Vanished(name) => {
                let seen = self.last_faults.iter().find(|(own, _)| own == name).map(|(_, awaited)| awaited);
                let complaints =
                    server::complaints(Reader::Live(self.roll.kube), look.set.api, Some(name)).await;
                let said = complaints
                    .of_servers
                    .get(name)
                    .map(|words| format!(" Its last Event says: {words}."))
                    .unwrap_or_default();
                let seen = match self.last_failure(name).await {
                    Some(words) => format!(" It had failed: {words}."),
                    None => seen
                        .map(|seen| format!(" When it was last seen: {}", in_full(seen)))
                        .unwrap_or_default(),
                };
                format!(
                    "The new worker {name} was deleted before it was usable, perhaps by a health check.{said}{seen}"
                )
            }
            Failure::LooksOutdated(name) => {
                let comparison = index_of(name).and_then(|index| look.comparisons.get(index));
                format!(
                    "The new worker {name} looks outdated already ({}). Either the template has changed meanwhile, or \
                     something changes each new Machine, and then the roll would never end.",
                    message::list(comparison.iter().flat_map(|comparison| &comparison.differences))
                )
            }
            Failure::NoRoom(name) => format!(
                "Machine {name} is not usable, so --max-unavailable lets no other worker go. Mend it, or replace it with \
                 `{NAME} roll {} --machine {}`.",
                shell::quote(self.name()),
                shell::quote(name)
            ),
        };
        Error::of([cause, self.advice()])
    }

    /// A health check deletes a Failed Machine within moments, which erases its message, and there may be no Event.
    async fn last_failure(&self, name: &str) -> Option<String> {
        let first = self.first_sights.get(name)?;
        let later: Vec<Machine> =
            self.roll.kube.history(&self.lookout.machine(name), &first.resource_version).await;
        later.iter().rev().chain([first]).find_map(|machine| machine.failure.clone())
    }

    pub(super) fn advice(&self) -> String {
        format!(
            "The roll has stopped after {} of {} workers, and the others still run. Correct the cause and run the same \
             command again, or take this step back with `{NAME} roll {} --abort`.",
            self.state.replaced,
            self.state.total,
            shell::quote(self.name())
        )
    }

    pub(super) fn conclude(&mut self, look: &Look, judged: &Judged) {
        let platform = self.lookout.surroundings.platform;
        let asks = self.roll.request.selection.is_of_the_outdated() && !self.roll.aborts;
        for (index, (member, comparison)) in
            judged.situation.members.iter().zip(&look.comparisons).enumerate()
        {
            if let Place::Lingering { .. } = member.place {
                self.roll.audience.say(&judged.about(index).describe(platform));
            } else if let (true, Freshness::Unknown, Some(doubt)) =
                (asks && member.is_staying(), comparison.freshness(), &comparison.doubt)
            {
                let name = &member.name;
                self.doubts.push(format!(
                    "Machine {name} was left alone. It is not known whether it is outdated: {}. To replace it anyway, add --machine {name}.",
                    doubt.to_string().trim_end_matches('.')
                ));
            }
        }
    }

    pub(super) fn summary(&self) -> String {
        let (name, State { replaced, total, .. }) = (self.name(), &self.state);
        if self.roll.aborts {
            format!("MachineSet {name} has no step of a roll in progress")
        } else if *total == 0 {
            format!("MachineSet {name} has no worker to replace")
        } else {
            format!("MachineSet {name}: {replaced} of {total} replaced")
        }
    }
}
