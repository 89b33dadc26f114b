//! `workers`: every worker set, with what is outdated and why. It changes nothing, and reads no Secret.

mod read;
pub mod report;

use std::collections::HashMap;

use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::Value;

use crate::{
    NAME,
    api::Metadata,
    k8s::Reader,
    object::json::at,
    report::error::Error,
    text::{message, shell},
    workers::{
        api::{Api, Authority},
        baseline::DryRun,
        cause::Cause,
        coverage,
        fleet::Driven,
        machine::NodeHealth,
        needs::Needs,
        outdated::{Comparison, Freshness},
        progress::{Judge, State},
        roll::lease,
        set::Set,
        worker::{NodeView, Worker},
    },
};
use read::Facts;
use report::{MachineRow, Report, RollRow, SetRow};

const DRY_RUNS_AT_ONCE: usize = 4;

/// Of every set, or of only that one.
pub async fn report(reader: Reader<'_>, only: Option<&str>) -> Result<Report, Error> {
    let facts = read::facts(reader, only)
        .await
        .map_err(|unread| Error::of(unread.iter().map(ToString::to_string)))?;
    let unread: Vec<_> = facts.unread.iter().map(ToString::to_string).collect();
    if let Some(name) = only.filter(|_| facts.sets.is_empty()) {
        return Err(Error::of(
            unread
                .into_iter()
                .chain([format!("There is no worker set {name}. `{NAME} workers` lists them.")]),
        ));
    }
    let time = match reader {
        Reader::Dump(dump) => dump.period().map_or_else(Timestamp::now, |period| *period.end()),
        _ => Timestamp::now(),
    };
    let rows = Rows { reader, facts: &facts, time };

    let mut members: HashMap<(&str, Api), Vec<&Worker>> = HashMap::new();
    let apis: HashMap<_, Vec<_>> = facts.sets.iter().fold(HashMap::new(), |mut apis, driven| {
        apis.entry(driven.set.name.as_str()).or_default().push(driven.set.api);
        apis
    });
    let mut of_no_set = Vec::new();
    for worker in &facts.workers {
        let set = worker.machine.set.as_deref().and_then(|name| Some((name, apis.get(name)?)));
        // A Machine is migrated on its own, so its set may be of the other API.
        match set.and_then(|(name, apis)| {
            Some((name, *apis.iter().min_by_key(|api| **api != worker.machine.api)?))
        }) {
            Some(key) => members.entry(key).or_default().push(worker),
            None => of_no_set.push(rows.machine(worker, None, None)),
        }
    }
    let sets = stream::iter(&facts.sets).map(|driven| {
        let key = (driven.set.name.as_str(), driven.set.api);
        rows.set(driven, members.get(&key).map(Vec::as_slice).unwrap_or_default())
    });
    let sets = sets.buffered(DRY_RUNS_AT_ONCE).collect().await;
    Ok(Report { sets, machines_of_no_set: of_no_set, unread, time })
}

struct Rows<'a> {
    reader: Reader<'a>,
    facts: &'a Facts,
    time: Timestamp,
}

impl Rows<'_> {
    async fn set(&self, Driven { set, twin }: &Driven, workers: &[&Worker]) -> SetRow {
        let facts = self.facts;
        let comparisons = facts.surroundings.compare(self.reader, set, workers, &mut DryRun::default()).await;
        let machines: Vec<_> = workers
            .iter()
            .zip(comparisons)
            .map(|(worker, comparison)| self.machine(worker, Some(set), Some(comparison)))
            .collect();
        let count = |is: fn(&MachineRow) -> Option<bool>| {
            let staying = machines.iter().zip(workers).filter(|(_, worker)| worker.machine.deleted.is_none());
            let known: Option<usize> = staying.map(|(row, _)| is(row).map(usize::from)).sum();
            known.filter(|_| facts.with_machines.contains(&set.api))
        };
        let (spec, rules) = (facts.surroundings.spec_of(set), facts.surroundings.rules());
        let size: Vec<_> = rules
            .size
            .iter()
            .filter_map(|(path, unit)| Some(format!("{}{unit}", scalar(at(&spec, path))?)))
            .collect();
        let zones = rules.zone.iter().filter_map(|path| scalar(at(&spec, path)));
        SetRow {
            name: set.name.clone(),
            api: set.api,
            is_migrating: set.authority == Authority::Migrating,
            zone: zones.chain([set.shape.zone.clone()]).find(|zone| !zone.is_empty()),
            size: (!size.is_empty()).then(|| message::list(size)),
            replicas: set.replicas,
            ready: count(|row| row.ready),
            up_to_date: count(|row| row.up_to_date),
            health_check: self.has_a_health_check(set, twin.as_ref()),
            autoscaler: coverage::is_autoscaled(set, twin.as_ref(), facts.release),
            roll: self.roll(set),
            is_roll_known: facts.leases.contains_key(&set.api),
            machines,
        }
    }

    fn has_a_health_check(&self, set: &Set, twin: Option<&Set>) -> Option<bool> {
        let covers = |set: &Set| {
            let checks = self.facts.health_checks.get(&set.api)?;
            Some(coverage::covering(checks, &set.cluster, &set.machine_labels).is_some())
        };
        let answers: Vec<_> = [set].into_iter().chain(twin).map(covers).collect();
        if answers.contains(&Some(true)) {
            Some(true)
        } else {
            answers.iter().all(Option::is_some).then_some(false)
        }
    }

    fn roll(&self, set: &Set) -> Option<RollRow> {
        let query = lease::query(set);
        let found = self
            .facts
            .leases
            .get(&set.api)?
            .iter()
            .find(|found| found.metadata.name() == query.object_name())?;
        let (state, holder) = (lease::state(found, set)?, lease::holder(found, self.time));
        Some(RollRow {
            state: state.activity(holder.is_some())?,
            by: found.spec.holder_identity.clone(),
            replaced: state.replaced,
            total: state.total,
            command: state.request.command(),
        })
    }

    fn machine(&self, worker: &Worker, set: Option<&Set>, comparison: Option<Comparison>) -> MachineRow {
        let (machine, surroundings) = (&worker.machine, &self.facts.surroundings);
        let needs = if machine.api == Api::Cluster { &self.facts.needs } else { &Needs::default() };
        let progress = Judge { rules: surroundings.rules(), needs, now: self.time }.worker(worker);
        let is_unseen = matches!(worker.node, NodeView::Unread)
            && machine.node_health == NodeHealth::Unreported
            && (machine.node.is_some() || !self.facts.has_nodes)
            && machine.deleted.is_none()
            && machine.failure.is_none();
        let ready = (!is_unseen).then(|| worker.is_ready());
        let cause = progress.cause.as_ref().filter(|_| !is_unseen);
        let needs_a_new_server = machine.deleted.is_none()
            && (progress.state == State::Failed
                || (progress.state == State::Stuck && cause.is_some_and(Cause::calls_for_a_new_server)));
        let remedy = needs_a_new_server.then(|| match set {
            // A roll that is unfinished comes first.
            Some(set) => self.roll(set).map_or_else(
                || {
                    format!(
                        "{NAME} roll {} --machine {}",
                        shell::quote(&set.name),
                        shell::quote(&machine.name)
                    )
                },
                |roll| roll.command,
            ),
            None => machine.api.oc("delete", "machines", &machine.name),
        });
        let freshness = comparison
            .as_ref()
            .map(Comparison::freshness)
            .filter(|freshness| *freshness != Freshness::Unknown);
        let Comparison { differences, uncertain, doubt } = comparison.unwrap_or_default();
        MachineRow {
            name: machine.name.clone(),
            api: machine.api,
            node: machine.node.clone(),
            state: if ready == Some(false) && machine.phase == "Running" && machine.deleted.is_none() {
                "NotReady".into()
            } else {
                machine.phase.clone()
            },
            ready,
            created: machine.created.map(|time| time.to_string()),
            since: machine.created,
            up_to_date: freshness.map(|freshness| freshness == Freshness::UpToDate),
            differences,
            uncertain,
            doubt: doubt.map(|doubt| doubt.to_string()),
            cause: cause.map(|cause| cause.describe(&worker.names(), surroundings.platform)),
            remedy,
        }
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
