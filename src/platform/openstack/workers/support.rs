//! The parts of this module, behind the interface that the commands use.

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{
    Worker, cloud,
    convert::{self, Context},
    render::Renderer,
};
use crate::{
    api::openstack::{OPENSTACK_MACHINE, OPENSTACK_MACHINE_TEMPLATE, OPENSTACK_SERVER},
    diagnostics::Diagnostics,
    error::Error,
    message,
    platform::{
        Inputs,
        openstack::{CREDENTIALS, cloud_name},
        workers::{self, ClusterFacts, Conversion, SetRequest, Support},
    },
    problem::Problem,
    release::Release,
    rendered::Rendered,
    shell,
};

pub static SUPPORT: Support = Support {
    provider: "CAPO",
    template: &OPENSTACK_MACHINE_TEMPLATE,
    machine_kinds: &[&OPENSTACK_SERVER, &OPENSTACK_MACHINE],
    console_command: |server| format!("openstack console log show {}", shell::quote(server)),
    convert,
};

struct WorkerInCluster {
    worker: Worker,
    cloud_name: String,
    /// CAPO gives them to every server.
    cluster_tags: Vec<String>,
}

fn convert(source: &Value, cluster: &ClusterFacts<'_>) -> Conversion {
    let spec = cluster.spec;
    let openstack = cluster.infrastructure.platform_status.openstack.clone().unwrap_or_default();
    // The template names the usual Secret, which need not have the entries of another.
    let is_usual = spec.pointer("/identityRef/name").is_some_and(|name| name == CREDENTIALS.name);
    let in_use = spec.pointer("/identityRef/cloudName").or(spec.get("cloudName"));
    let in_use = in_use.and_then(Value::as_str).filter(|_| is_usual);
    let context = Context {
        cloud_name: in_use.unwrap_or(cloud_name(&openstack.cloud_name)).into(),
        cluster_name: cluster.infrastructure.infrastructure_name.clone(),
        openstack,
        release: cluster.release.and_then(Release::of),
    };
    let Conversion { worker, faults, losses, diagnostics } = convert::convert(source, &context);
    let tags = spec.get("tags").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    let worker = WorkerInCluster {
        worker,
        cloud_name: context.cloud_name,
        cluster_tags: tags.map(Into::into).collect(),
    };
    Conversion { worker: Box::new(worker), faults, losses, diagnostics }
}

impl workers::Worker for WorkerInCluster {
    fn user_data_secret(&self) -> &str {
        &self.worker.user_data_secret
    }

    fn check<'a>(
        &'a mut self,
        inputs: &'a Inputs,
        diagnostics: &'a mut Diagnostics,
    ) -> BoxFuture<'a, Result<Vec<String>, Problem>> {
        Box::pin(cloud::check(inputs, &mut self.worker, diagnostics))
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

    fn render(&self, set: &SetRequest, diagnostics: &mut Diagnostics) -> Result<[Rendered; 2], Error> {
        let added: Vec<_> =
            self.cluster_tags.iter().filter(|tag| !self.worker.server.tags.contains(tag)).collect();
        if !added.is_empty() {
            diagnostics.evidence(format!(
                "tags that the source lacks, and CAPO adds from the OpenStackCluster: {}",
                message::list(added)
            ));
        }
        Renderer { set, cloud_name: &self.cloud_name }.render(&self.worker)
    }
}
