//! The parts of this module, behind the interface that the commands use.

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{
    Worker, cloud,
    convert::{self, Context},
    faults, render,
};
use crate::{
    api::openstack::{OPENSTACK_MACHINE, OPENSTACK_MACHINE_TEMPLATE, OPENSTACK_SERVER},
    platform::{
        Identity, Inputs,
        fields::Field,
        openstack::{CREDENTIALS, cloud_name},
        workers::{ClusterFacts, Ledger, ServerPlan, Support},
    },
    report::{diagnostics::Diagnostics, error::Error, problem::Problem},
    text::{message, shell},
};

pub static SUPPORT: Support = Support {
    template: &OPENSTACK_MACHINE_TEMPLATE,
    machine_kinds: &[&OPENSTACK_SERVER, &OPENSTACK_MACHINE],
    console_command: |server| format!("openstack console log show {}", shell::quote(server)),
    show_command: |server| format!("openstack server show -c status -c fault {}", shell::quote(server)),
    server_faults: |inputs, servers, diagnostics| Box::pin(faults::of(inputs, servers, diagnostics)),
    convert,
};

struct WorkerInCluster {
    worker: Worker,
    cloud_name: String,
    /// The OpenStackCluster has named `cloud_name`.
    is_a_chosen_entry: bool,
    /// CAPO gives them to every server.
    cluster_tags: Vec<String>,
}

fn convert(
    provider: &Field<'_>,
    labelled_for: &str,
    cluster: &ClusterFacts<'_>,
    ledger: &mut Ledger,
) -> Box<dyn ServerPlan> {
    let spec = cluster.spec;
    let openstack = cluster.infrastructure.platform_status.openstack.clone().unwrap_or_default();
    // The template names the usual Secret, which need not have the entries of another.
    let is_usual = spec.pointer("/identityRef/name").is_some_and(|name| name == CREDENTIALS.name);
    let in_use = spec.pointer("/identityRef/cloudName").or(spec.get("cloudName"));
    let in_use = in_use.and_then(Value::as_str).filter(|_| is_usual);
    let context = Context {
        cloud_name: in_use.unwrap_or(cloud_name(&openstack.cloud_name)).into(),
        cluster_name: labelled_for.into(),
        openstack,
    };
    let worker = convert::convert(provider, &context, ledger);
    let tags = spec.get("tags").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    Box::new(WorkerInCluster {
        worker,
        cloud_name: context.cloud_name,
        is_a_chosen_entry: in_use.is_some(),
        cluster_tags: tags.map(Into::into).collect(),
    })
}

impl ServerPlan for WorkerInCluster {
    fn zone(&self) -> Option<&str> {
        self.worker.zone.as_deref()
    }

    fn check<'a>(
        &'a mut self,
        inputs: &'a Inputs,
        diagnostics: &'a mut Diagnostics,
    ) -> BoxFuture<'a, Result<Vec<String>, Problem>> {
        Box::pin(async move {
            // An id that one entry of clouds.yaml has found may mean nothing to another.
            let mut inputs = inputs.clone();
            let usual = || Identity::new(CREDENTIALS.into(), inputs.secrets.get(&CREDENTIALS).cloned());
            if self.is_a_chosen_entry && inputs.identity.as_ref().is_none_or(|identity| !identity.is_file()) {
                let identity = inputs.identity.clone().unwrap_or_else(usual);
                inputs.identity = Some(Identity { cloud_name: Some(self.cloud_name.clone()), ..identity });
            }
            cloud::check(&inputs, &mut self.worker, diagnostics).await
        })
    }

    fn warn_of_unchecked(&self, diagnostics: &mut Diagnostics) {
        let worker = &self.worker;
        diagnostics.warn(format!(
            "With --skip-cloud, these went unchecked: {}.",
            message::list(cloud::unchecked(worker))
        ));
        for port in worker.server.ports.iter().filter(|port| port.network.is_none()) {
            diagnostics.warn(format!(
            "{} names a subnet and no network. CAPO takes the cluster's network for it, and fails if the subnet is on another.",
            port.origin
        ));
        }
    }

    fn template_spec(&self, version: &str, diagnostics: &mut Diagnostics) -> Result<Value, Error> {
        let added: Vec<_> =
            self.cluster_tags.iter().filter(|tag| !self.worker.server.tags.contains(tag)).collect();
        if !added.is_empty() {
            diagnostics.evidence(format!(
                "tags that the source lacks, and CAPO adds from the OpenStackCluster: {}",
                message::list(added)
            ));
        }
        render::template_spec(&self.worker, version, &self.cloud_name)
    }
}
