//! `machineset --roll`: brings the copy to its source, and then has the engine replace what that has outdated.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Context, Waiter, cleanup,
    desired::Desired,
    patch::{self, Change},
};
use crate::{
    api::{self, cluster::MACHINE_SET},
    commands::{
        create::{Rules, create},
        rolling::{Pending, Preview, Roll},
    },
    k8s::Query,
    report::error::Error,
    workers::{
        api::Api,
        set::{SURGE, Set},
    },
};

const TRIES: usize = 10;

/// `show` is given what a dry run would do to the workers.
pub async fn roll(
    context: &Context<'_>,
    desired: Desired,
    roll: Roll<'_>,
    waiter: Waiter,
    show: fn(&Preview),
) -> Result<(), Error> {
    let [template, set] = &desired.objects;
    let cloud = context.snapshot.inputs().ok().filter(|_| !context.options.skip_cloud);
    let roll = Roll { cloud, ..roll };
    let (mut stored, change) = change_to_the_set(context, &desired).await?;
    if !change.patch.is_null() {
        json_patch::merge(&mut stored, &change.patch);
    }
    let pending = Pending { set: parsed(&stored, &set.name)?, template: template.json(None) };
    let preview = roll.preview(Api::Cluster, &set.name, Some(&pending)).await?;
    if let Some(refusal) = preview.refusal {
        return Err(refusal);
    }

    let created = |query: &Query, outcome| waiter.say(&format!("{query} {outcome}"));
    create(context.kube, api::NAMESPACE, std::slice::from_ref(template), &Rules::WORKERS, created).await?;
    update(context, &desired, &waiter).await?;
    if context.kube.is_dry_run() {
        show(&preview);
    } else {
        roll.run(&[(Api::Cluster, set.name.clone())]).await?;
    }
    cleanup::delete_templates(context, &set.name, Some(&template.name), &waiter).await?;
    waiter.say(&format!("MachineSet {} is as its source says", set.name));
    Ok(())
}

async fn update(context: &Context<'_>, desired: &Desired, waiter: &Waiter) -> Result<(), Error> {
    let [_, wanted] = &desired.objects;
    let query = Query::of(wanted, api::NAMESPACE);
    for _ in 0..TRIES {
        let (stored, mut change) = change_to_the_set(context, desired).await?;
        let set = parsed(&stored, &wanted.name)?;
        // The size to return to counts only at the generation that is stored with it.
        if !change.lines.is_empty() && set.is_surged() {
            change.annotate(
                &json!({SURGE: format!("{}@{}", set.size_without_the_surge(), set.generation + 1)}),
            );
        }
        if change.patch.is_null()
            || context.patch(&MACHINE_SET, &set.name, &set.resource_version, &change.patch).await?
        {
            change.lines.iter().for_each(|line| waiter.say(&format!("{query} {line}")));
            return Ok(());
        }
    }
    Err(Error::new(format!("{query} keeps changing. Run the same command again.")))
}

/// With the set as it is stored.
async fn change_to_the_set(context: &Context<'_>, desired: &Desired) -> Result<(Value, Change), Error> {
    let [_, wanted] = &desired.objects;
    let stored: Value = context.reader().get(&Query::of(wanted, api::NAMESPACE)).await?.unwrap_or_default();
    let change = patch::between(wanted, &stored, &desired.copied_keys);
    Ok((stored, change))
}

fn parsed(stored: &Value, name: &str) -> Result<Set, Error> {
    Set::deserialize(stored).map_err(|_| Error::new(format!("MachineSet {name} is gone.")))
}
