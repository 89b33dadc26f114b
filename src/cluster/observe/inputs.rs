//! Reads what a platform says that it needs, and no more.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use k8s_openapi::api::core::v1::{ConfigMap, Node};
use serde::de::DeserializeOwned;
use tokio::join;
use tracing::debug;

use crate::{
    api::{
        Metadata, Object, Unused,
        config::{self, Infrastructure, Proxy},
        core,
        machine::{self, ControlPlaneMachineSet, Machine, MachineSpec},
    },
    k8s::{Error, Query, Reader},
    platform::{CloudNeed, Host, Inputs, Platform, ProviderSpec, SpecHolder},
};

pub async fn inputs(
    reader: Reader<'_>,
    platform: &Platform,
    infrastructure: &Infrastructure,
) -> Result<Inputs, Error> {
    let needs = &platform.needs;
    let secrets = join_all(needs.secrets.iter().map(async |&name| {
        let data = reader.secret(&Query::named(core::SECRET, name.name).within(name.namespace)).await?;
        Ok(data.map(|data| (name, data)))
    }));
    let hosts = async { if needs.hosts { control_plane(reader).await } else { Ok(Default::default()) } };
    let access = async {
        if needs.cloud == CloudNeed::Access { cloud_access(reader).await } else { Ok(Default::default()) }
    };
    let specs = async { if needs.provider_spec { provider_specs(reader).await } else { Ok(Vec::new()) } };
    let config = async {
        if needs.cloud == CloudNeed::Config {
            provider_config(reader, "config").await
        } else {
            Ok(String::new())
        }
    };
    let (secrets, hosts, access, specs, config) = join!(secrets, hosts, access, specs, config);
    let secrets = secrets.into_iter().filter_map(Result::transpose).collect::<Result<_, Error>>()?;
    let ((machines, nodes), (cloud_ca, proxy)) = (hosts?, access?);
    Ok(Inputs {
        infrastructure: infrastructure.status.clone(),
        platform_spec: infrastructure.spec.platform_spec.clone(),
        secrets,
        provider_specs: specs?,
        machines,
        nodes,
        cloud_ca,
        cloud_config: config?,
        proxy: proxy.status,
        ..Inputs::default()
    })
}

/// The server selects by label, so the number of workers costs nothing here.
fn control_plane_machines() -> Query {
    Query::labelled(machine::MACHINE, machine::CONTROL_PLANE).within(machine::NAMESPACE)
}

async fn provider_specs(reader: Reader<'_>) -> Result<Vec<ProviderSpec>, Error> {
    let set_query = Query::named(machine::CONTROL_PLANE_MACHINE_SET, "cluster").within(machine::NAMESPACE);
    let machines_query = control_plane_machines();
    let (set, machines) =
        join!(reader.get::<ControlPlaneMachineSet>(&set_query), live(reader, &machines_query));
    let set = set?.filter(|set| set.spec.state == "Active" && set.metadata.deletion_timestamp.is_none());
    let mut machines: Vec<Machine> = machines?;
    machines.sort_by(|a, b| a.metadata.name.cmp(&b.metadata.name));
    let spec = |source, spec: MachineSpec| ProviderSpec { source, value: spec.provider_spec.value };
    let set = set.map(|set| spec(SpecHolder::ControlPlaneMachineSet, set.spec.template.machine.spec));
    let machines = machines
        .into_iter()
        .map(|machine| spec(SpecHolder::Machine(machine.metadata.name().into()), machine.spec));
    Ok(set.into_iter().chain(machines).collect())
}

async fn control_plane(reader: Reader<'_>) -> Result<(Vec<Host>, Vec<Host>), Error> {
    let machines = control_plane_machines();
    let masters = Query::labelled(core::NODE, "node-role.kubernetes.io/master");
    let renamed = Query::labelled(core::NODE, "node-role.kubernetes.io/control-plane");
    let (machines, masters, renamed) =
        join!(live(reader, &machines), live(reader, &masters), live(reader, &renamed));
    let machines = machines?.into_iter().map(machine_host).collect();
    let nodes = masters?.into_iter().chain(renamed?).map(node_host);
    let nodes: BTreeMap<_, _> = nodes.map(|node| (node.name.clone(), node)).collect();
    Ok((machines, nodes.into_values().collect()))
}

fn machine_host(machine: Machine) -> Host {
    Host {
        name: machine.metadata.name().into(),
        provider_id: machine.spec.provider_id,
        internal_ips: Vec::new(),
        provider_spec: machine.spec.provider_spec.value,
    }
}

fn node_host(node: Node) -> Host {
    let addresses = node.status.and_then(|status| status.addresses).unwrap_or_default();
    let internal = addresses.iter().filter(|address| address.type_ == "InternalIP");
    Host {
        name: node.metadata.name().into(),
        provider_id: node.spec.and_then(|spec| spec.provider_id).unwrap_or_default(),
        internal_ips: internal.filter_map(|address| address.address.parse().ok()).collect(),
        ..Host::default()
    }
}

/// The Machines or Nodes that are not being deleted. A malformed one is skipped.
async fn live<T: DeserializeOwned>(reader: Reader<'_>, query: &Query) -> Result<Vec<T>, Error> {
    let listed = reader.list(query).await?;
    let parsed = listed.iter().filter_map(|raw| {
        let skipped = |cause: &_| debug!("Skipping {} {}: {cause}", query.kind.name, raw.name());
        let head: Object<Unused, Unused> = raw.parse().inspect_err(skipped).ok()?;
        raw.parse().inspect_err(skipped).ok().filter(|_| head.metadata.deletion_timestamp.is_none())
    });
    Ok(parsed.collect())
}

async fn cloud_access(reader: Reader<'_>) -> Result<(String, Proxy), Error> {
    let proxy = Query::named(config::PROXY, "cluster");
    let (ca, proxy) = join!(provider_config(reader, "ca-bundle.pem"), reader.get(&proxy));
    Ok((ca?, proxy?.unwrap_or_default()))
}

/// Empty if there is no such key.
async fn provider_config(reader: Reader<'_>, key: &str) -> Result<String, Error> {
    let query = Query::named(core::CONFIG_MAP, "cloud-provider-config").within("openshift-config");
    let config: Option<ConfigMap> = reader.get(&query).await?;
    Ok(config.and_then(|config| config.data?.remove(key)).unwrap_or_default())
}
