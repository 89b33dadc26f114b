//! A new or a changed Cluster, checked against the management cluster and the tenant's cloud.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Class, ClusterRequest, ForPool, Network,
    cloud::{CloudInventory, Operation},
    find_class::ClassSource,
    fixed,
    machines::Group,
    needs, variables_of,
};
use crate::{
    api::cluster::CLUSTER,
    commands::Failure,
    k8s::{ConnectError, Query, Reader},
    report::{diagnostics::Diagnostics, error::Error},
    tenant::{
        Management, Proposal,
        api::cluster::Cluster,
        designs::DISK_IN_ZONE,
        parts::Setting,
        preflight::Severity,
        update::{Update, replaceable},
    },
    text::message,
};

impl ClusterRequest {
    pub async fn propose(
        mut self,
        name: &str,
        network: &Network,
        class: &Class,
        management: &Management,
        diagnostics: &mut Diagnostics,
    ) -> Result<Proposal, Failure> {
        let installed = &management.installed;
        let draft = self.create(name, network, class, installed, diagnostics)?;
        let mut findings = Vec::new();
        if let Some(existing) = namesake(management, name).await {
            // A repeated command must give the same Cluster, whatever the cloud says today.
            let chosen = variables_of(&existing)
                .remove(DISK_IN_ZONE)
                .filter(|_| self.leaves_open(class, DISK_IN_ZONE));
            self.settings
                .extend(chosen.map(|value| Setting { path: DISK_IN_ZONE.into(), text: value.to_string() }));
        } else {
            let groups = Group::all(class, &draft.cluster);
            let groups: Vec<_> = groups.iter().collect();
            let inventory = CloudInventory::ask(
                management.place().filter(|_| !self.skips_cloud),
                &draft.values,
                &groups,
                Operation::NewCluster,
                diagnostics,
            )
            .await;
            self.settings
                .extend(inventory.disk_setting(class, &groups, diagnostics).map(|(setting, _)| setting));
            findings.extend(inventory.faults.into_iter().map(|fault| Severity::Missing.of(fault)));
        }
        let mut proposed = self.create(name, network, class, installed, diagnostics)?;
        findings.append(&mut proposed.findings);
        if let Some((kube, namespace)) = management.place() {
            findings.extend(
                needs::missing(kube, namespace, &proposed.values, &proposed.companions, installed).await,
            );
        }
        let templates: Vec<_> = class.templates().map(|template| template.kind.as_str()).collect();
        let mut proposal =
            Proposal::checked(proposed.into_objects(name, self.labels, installed), &templates, installed);
        proposal.findings.splice(..0, findings);
        Ok(proposal)
    }

    /// What `source` leaves open is as the Cluster has it.
    pub async fn propose_update(
        mut self,
        name: &str,
        source: ClassSource<'_>,
        management: &Management,
        diagnostics: &mut Diagnostics,
    ) -> Result<Update, Failure> {
        let (kube, namespace) = management.place().ok_or(ConnectError::NoCluster)?;
        let installed = &management.installed;
        let query = Query::named(installed.kind(&CLUSTER.kind), name).within(namespace);
        let stored: Value = Reader::Live(kube).get(&query).await?.ok_or_else(|| {
            format!("{query} does not exist. Check --namespace, or leave --update out to make it.")
        })?;
        let existing = Cluster::deserialize(replaceable(&stored))
            .map_err(|_| format!("{query} is malformed. Use `oc edit`."))?;
        let (its_name, its_namespace) = existing
            .spec
            .topology
            .class()
            .ok_or_else(|| format!("{query} is not made from a class. Use `oc edit`."))?;
        let source = ClassSource {
            name: if source.name.is_empty() { &its_name } else { source.name },
            namespace: source.namespace.or(its_namespace.clone()),
            ..source
        };
        let class = source.find(management, diagnostics).await?;
        let mut left_behind = None;
        if (&class.name, &class.namespace) != (&its_name, &its_namespace) {
            let old = ClassSource {
                name: &its_name,
                namespace: its_namespace,
                file: None,
                is_placed: true,
                must_exist: true,
            };
            // A class that is gone must not keep its Clusters from moving to another.
            left_behind = old.find(management, diagnostics).await.ok();
        }
        let old_class = left_behind.as_ref().unwrap_or(&class);

        let draft = self.update(&existing, &class, installed, diagnostics)?;
        let (before, after) = (Group::all(old_class, &existing), Group::all(&class, &draft.cluster));
        let fixed = fixed::faults(management, (old_class, &existing), (&class, &draft.cluster)).await;
        Error::unless_none(fixed.into_iter().chain(self.stale_images(&class, &before, &after)))?;
        let lacking = needs::still_missing(management, (old_class, &existing), &draft.values).await?;
        let replaced: Vec<_> = after.iter().filter(|group| group.is_replaced(&before)).collect();
        let added = after.iter().filter(|group| group.among(&before).is_none());
        let booting: Vec<_> = added.chain(replaced.iter().copied()).collect();
        if !booting.is_empty() {
            let inventory = CloudInventory::ask(
                management.place().filter(|_| !self.skips_cloud),
                &draft.values,
                &booting,
                Operation::NewMachines,
                diagnostics,
            )
            .await;
            // For these pools only, since the Cluster's own variable would replace the others too.
            if let Some((setting, pools)) = inventory.disk_setting(&class, &booting, diagnostics) {
                let for_each =
                    pools.into_iter().map(|pool| ForPool { pool: pool.into(), what: setting.clone() });
                self.overrides.settings.extend(for_each);
            }
            Error::unless_none(inventory.faults)?;
        }

        let mut proposed = self.update(&existing, &class, installed, diagnostics)?;
        proposed.findings.extend(lacking);
        let mut update = Update::new(&query, &stored, json!(proposed.cluster), class.is_ours());
        update.findings = proposed.findings;
        if !replaced.is_empty() {
            update
                .effects
                .push(format!("Cluster API would replace the machines of {}.", message::list(replaced)));
        }
        let losses = before.iter().filter_map(|group| group.loss(&after));
        update.effects.extend(losses.map(|loss| format!("Cluster API would drain and delete {loss}.")));
        update.add_unknown_effects(&class.spec, self.health_checks);
        Ok(update)
    }
}

/// `None` too if it cannot be read, which `--create` then reports.
async fn namesake(management: &Management, name: &str) -> Option<Cluster> {
    let (kube, namespace) = management.place()?;
    let query = Query::named(management.installed.kind(&CLUSTER.kind), name).within(namespace);
    Reader::Live(kube).get(&query).await.ok()?
}
