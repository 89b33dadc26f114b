//! The objects that a source asks for, with every check that comes before they are printed or written.

use serde::Deserialize;

use super::{
    Context, Options, keep,
    record::{self, Choices, Lookup},
    safety,
    source::{self, Source},
};
use crate::{
    api::{self, Kind, Versioned, cluster},
    cluster::{
        assess::{Assessment, Coverage, Fault},
        gate::GateState,
        steps::check_served,
    },
    commands::{
        Failure,
        create::{self, Rules},
        credentials,
        writes::Outcome,
    },
    k8s::{Query, Reader, crd},
    object::{names, rendered::Rendered},
    platform::workers::ServerPlan,
    report::{diagnostics::Diagnostics, error::Error},
    workers::{
        api::Api,
        copy::{Blueprint, Conversion, SetRequest},
        coverage,
        drain::Obstacle,
        inventory::Inventory,
        needs::{self, Needs},
        placeholder::Standing,
        set::Set,
    },
};

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// What the cluster lacks is then only a warning.
    Print,
    Create,
    Roll,
}

/// A set as its source has it now.
pub struct Desired {
    /// The template, and then the MachineSet.
    pub objects: [Rendered; 2],
    /// The labels and annotations of its Machines that the existing set has from the source.
    pub(super) copied_keys: Vec<String>,
    placeholder: Standing,
}

/// Everything up to printing or writing.
pub async fn prepare(
    context: &mut Context<'_>,
    purpose: Purpose,
    diagnostics: &mut Diagnostics,
) -> Result<Desired, Failure> {
    let sources = source::in_the_cluster(context.reader()).await?;
    let taken: Vec<_> = sources.iter().map(|source| source.name.clone()).collect();
    let source = source::choose(context.options.source.as_deref(), context.options.file.as_deref(), sources)?;
    let inventory = Inventory::read(context.reader(), &context.snapshot.pair.cluster.for_workers()).await?;
    let name = context.options.name_for(&source.name, purpose, &inventory.sets)?;
    check_name(&name, &source.name, &taken)?;
    safety::check_is_no_mirror(&name, &inventory)?;
    let existing = inventory.set(&name);
    match existing {
        Some(set) => record::check_is_a_copy(set, &source.name)?,
        None if purpose == Purpose::Roll => {
            record::check_has_no_other_copy(&source.name, &name, &inventory.sets)?;
            return Err(format!("There is no MachineSet {name} to roll. Make it with --create.").into());
        }
        None => {}
    }
    let (mut blueprint, ignored) = context.options.accept(context.convert(&source), existing, diagnostics)?;

    let mut faults = check_the_cloud(context, blueprint.server.as_mut(), diagnostics).await?;
    let mut unmet = Vec::new();
    let request = SetRequest {
        name,
        replicas: context.options.replicas.map(Into::into).or(existing.map(|set| set.replicas)).unwrap_or(1),
        cluster_name: context.snapshot.infrastructure.status.infrastructure_name.clone(),
        template_kind: stored_kind(context.reader(), context.support.template, &mut unmet).await?,
        set_kind: stored_kind(context.reader(), &cluster::MACHINE_SET, &mut unmet).await?,
    };
    let user_data = blueprint.user_data_secret.as_str();
    if is_a_trial(context) {
        let why = &context.snapshot.gate.why;
        diagnostics.evidence(format!("trial: no worker can be made now, because {why}"));
        unmet = Vec::from_iter(
            (purpose != Purpose::Print).then(|| format!("No worker can be made, because {why}.")),
        );
    } else {
        let needs = Needs::read(
            context.reader(),
            context.snapshot.platform,
            &context.snapshot.pair.cluster.for_workers(),
            [user_data],
        )
        .await?;
        for need in needs.unmet(Some(user_data)) {
            if need.may_pass() { diagnostics.warn(need.to_string()) } else { unmet.push(need.to_string()) }
        }
        unmet.extend(faults_of_the_infra_cluster(context, purpose, diagnostics).await?);
    }
    match purpose {
        Purpose::Print => unmet.iter().for_each(|message| diagnostics.warn(message)),
        Purpose::Create | Purpose::Roll => faults.extend(unmet),
    }
    Error::unless_none(faults)?;

    needs::compare_user_data(context.reader(), user_data, diagnostics).await?;
    let mut objects = blueprint.render(&request, diagnostics)?;
    if let (Purpose::Create, [_, copy]) = (purpose, &objects) {
        warn_of_a_lost_health_check(context.reader(), &source, copy, diagnostics).await;
    }
    let choices = Choices {
        source: &source,
        ignored: &ignored,
        lookup: if context.options.skip_cloud { Lookup::Filters } else { Lookup::Ids },
        fingerprint: keep::fingerprint(context, &source, &request)?,
    };
    let mut kept = None;
    if let (Some(set), [template, _]) = (existing, &objects) {
        kept = keep::template_to_keep(context, set, (&blueprint, template), &choices, &request).await?;
    }
    choices.write(&mut objects, existing, kept);
    let copied_keys = existing.map(|set| record::copied_keys(set, &source)).unwrap_or_default();
    Ok(Desired { objects, copied_keys, placeholder: inventory.standing })
}

/// The placeholder comes first, so that no worker ever exists without a drain.
pub async fn create(
    context: &Context<'_>,
    desired: Desired,
    done: impl FnMut(&Query, Outcome),
) -> Result<(), Error> {
    let placeholder = match desired.placeholder {
        Standing::Missing | Standing::Terminating => Some(context.placeholder().await?),
        Standing::Unlabelled => return Err(Error::new(Obstacle::PlaceholderUnlabelled.to_string())),
        Standing::InPlace => None,
    };
    let objects: Vec<_> = placeholder.into_iter().chain(desired.objects).collect();
    create::create(context.kube, api::NAMESPACE, &objects, &Rules::WORKERS, done).await
}

fn is_a_trial(context: &Context<'_>) -> bool {
    context.snapshot.gate.state == GateState::Off && context.snapshot.pair.cluster.object.is_none()
}

/// Returns all that the cloud lacks.
async fn check_the_cloud(
    context: &mut Context<'_>,
    server: &mut dyn ServerPlan,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<String>, Failure> {
    if context.options.skip_cloud {
        server.warn_of_unchecked(diagnostics);
        return Ok(Vec::new());
    }
    let checked = async {
        credentials::choose(
            &context.options.credentials,
            context.reader(),
            &mut context.snapshot,
            diagnostics,
        )
        .await?;
        server.check(context.snapshot.inputs()?, diagnostics).await
    };
    Ok(checked.await.map_err(|problem| format!("{problem} To go on without the cloud, add --skip-cloud."))?)
}

/// Before a write, the cloud is asked too, as `status` asks it, so that neither an old verdict nor the lack of
/// one decides.
async fn faults_of_the_infra_cluster(
    context: &Context<'_>,
    purpose: Purpose,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<String>, Failure> {
    let mut snapshot = context.snapshot.clone();
    let mut compared = None;
    if purpose != Purpose::Print && !context.options.skip_cloud && snapshot.pair.infra_cluster.is_live() {
        credentials::use_the_objects_identity(context.reader(), &mut snapshot).await?;
        compared = Some(snapshot.compare(&mut Diagnostics::default()).await);
    }
    let Assessment { faults, coverage, .. } = snapshot.assess(context.reader(), compared.as_ref()).await;
    let told = faults.iter().map(Fault::with_advice);
    let mut unmet: Vec<_> =
        told.map(|problem| format!("A new worker would suffer from this. {problem}")).collect();
    match coverage {
        Coverage::Incomplete(problem) if unmet.is_empty() => {
            unmet.push(format!(
                "It is not known whether the InfraCluster is right for a new worker. {problem}"
            ));
        }
        Coverage::Settled(problem) => diagnostics.warn(problem.message),
        Coverage::Complete | Coverage::Incomplete(_) | Coverage::NotAsked => {}
    }
    Ok(unmet)
}

impl Options {
    /// Whatever writes reaches a set of another name only by `--name`.
    fn name_for(&self, source: &str, purpose: Purpose, sets: &[Set]) -> Result<String, Error> {
        match (&self.name, purpose) {
            (Some(name), _) => Ok(name.clone()),
            (None, Purpose::Create | Purpose::Roll) => Ok(record::usual_name(source)),
            (None, Purpose::Print) => record::name_of_the_copy(source, sets),
        }
    }

    /// Fails with every fault, and every loss that was not accepted now or earlier. Returns the fields that are lost.
    fn accept(
        &self,
        conversion: Conversion,
        existing: Option<&Set>,
        diagnostics: &mut Diagnostics,
    ) -> Result<(Blueprint, Vec<String>), Error> {
        let Conversion { blueprint, mut faults, losses, diagnostics: evidence } = conversion;
        diagnostics.extend(&evidence);
        for name in self.ignore.iter().filter(|name| !losses.iter().any(|loss| loss.is_named_by(name))) {
            diagnostics.warn(format!("--ignore {name} names no field that would be lost."));
        }
        let earlier = existing.map(record::ignored).unwrap_or_default();
        let mut ignored = Vec::new();
        for loss in losses {
            if self.ignore.iter().chain(&earlier).any(|name| loss.is_named_by(name)) {
                diagnostics.warn(format!("Ignored: {} {}.", loss.field, loss.why));
                ignored.push(loss.field);
            } else {
                faults.push(format!("{0} {1}. To accept that, add --ignore '{0}'.", loss.field, loss.why));
            }
        }
        Error::unless_none(faults).map(|()| (blueprint, ignored))
    }
}

async fn warn_of_a_lost_health_check(
    reader: Reader<'_>,
    source: &Source,
    copy: &Rendered,
    diagnostics: &mut Diagnostics,
) {
    let (Ok(source), Ok(copy_of_it)) = (Set::deserialize(&source.object), Set::deserialize(&copy.content))
    else {
        return;
    };
    let of_the_source = coverage::health_checks(reader, Api::Machine).await.unwrap_or_default();
    let Some(check) = coverage::covering(&of_the_source, "", &source.machine_labels) else { return };
    let of_the_copy = coverage::health_checks(reader, Api::Cluster).await.unwrap_or_default();
    if coverage::covering(&of_the_copy, &copy_of_it.cluster, &copy_of_it.machine_labels).is_none() {
        diagnostics.warn(format!(
            "MachineHealthCheck {check} replaces the source's dead workers, and nothing replaces those of MachineSet {}. \
             OpenShift's own migration of the source keeps its health check.",
            copy.name
        ));
    }
}

fn check_name(name: &str, source: &str, taken: &[String]) -> Result<(), Error> {
    if name == source || taken.iter().any(|other| other == name) {
        return Err(Error::new(format!(
            "The Machine API has a MachineSet {name}, and OpenShift would take a Cluster API one of that name for \
             its mirror. Choose another with --name."
        )));
    }
    let refused =
        |fault| Error::new(format!("{name} cannot be the name: {fault}. Choose another with --name."));
    names::name(name).map(drop).map_err(refused)
}

/// At the version that the cluster stores. If it cannot be written there, `unmet` says why.
async fn stored_kind(
    reader: Reader<'_>,
    versioned: &Versioned,
    unmet: &mut Vec<String>,
) -> Result<Kind, Error> {
    let (kind, served, _) = crd::locate(reader, versioned).await?;
    unmet.extend(check_served(&Query::all(kind.clone()), &served).err().map(|problem| problem.message));
    Ok(kind)
}
