//! `cluster`

use std::{fmt::Write, path::PathBuf, process::ExitCode};

use clap::{Args, builder::NonEmptyStringValueParser, value_parser};
use ipnet::IpNet;
use serde_json::json;

use super::Delivery;
use crate::{
    cli::{Connection, output, plugin},
    commands::Failure,
    report::{diagnostics::Diagnostics, error::Error},
    tenant::{
        cluster::{
            ClusterRequest, ForPool, Listed, Network, Overrides, Pool, Workers, find_class::ClassSource,
        },
        names,
        parts::Setting,
    },
};

fn examples() -> String {
    let program = plugin::program();
    format!(
        "\
Examples:
  {program} cluster --class openstack-kamaji --list-variables
  {program} cluster blue --class openstack-kamaji --kubernetes-version 1.33.2 \\
      --set data_store=default --set worker_flavor=m1.large --label cni=calico --create
  {program} cluster blue --update --kubernetes-version 1.34.1 | oc replace -f -"
    )
}

/// Print, create or change a Cluster of a class, checked against the class's variables
#[derive(Args)]
#[command(after_help = examples())]
pub struct Cluster {
    /// The cluster's name
    #[arg(value_parser = names::name, required_unless_present = "list_variables")]
    name: Option<String>,
    /// The ClusterClass
    #[arg(long, value_parser = names::name, required_unless_present = "update")]
    class: Option<String>,
    /// The class's namespace [default: the Cluster's]
    #[arg(long, value_name = "NAME", value_parser = names::namespace)]
    class_namespace: Option<String>,
    /// Read the class from this file, and not from the cluster
    #[arg(long, value_name = "FILE", conflicts_with = "create")]
    class_file: Option<PathBuf>,
    /// Show the class's variables, and do nothing else
    #[arg(long, conflicts_with_all = ["create", "update"])]
    list_variables: bool,
    /// Such as 1.33.2, with or without a v
    #[arg(long, value_name = "VERSION", value_parser = names::kubernetes_version, required_unless_present_any = ["update", "list_variables"])]
    kubernetes_version: Option<String>,
    /// Set a variable, or NAME.FIELD of one; may be repeated. A list takes commas or JSON
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<Setting>,
    /// The number of API servers [default: 3, unless a cloud manages the control plane]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    control_plane_replicas: Option<u16>,
    /// The number of workers in each pool [default: 3]
    #[arg(long, value_name = "N")]
    worker_replicas: Option<u16>,
    /// The workers' class [default: the only one, or default-worker]
    #[arg(long, value_name = "NAME")]
    worker_class: Option<String>,
    /// Make a pool of workers in this failure domain, such as an availability zone; may be repeated
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new(), conflicts_with = "update")]
    failure_domain: Vec<String>,
    /// Make or change a pool of workers, as in gpu,replicas=2,class=NAME,failure-domain=NAME; may be repeated
    #[arg(long, value_name = "NAME[,KEY=VALUE]...")]
    pool: Vec<Pool>,
    /// Set a variable for one pool, as in gpu:worker_flavor=g1.large; may be repeated
    #[arg(long, value_name = "POOL:NAME=VALUE")]
    pool_set: Vec<ForPool<Setting>>,
    /// Do not look for the flavor, image, zones, key and networks in the cloud
    #[arg(long)]
    skip_cloud: bool,
    /// false turns the class's health checks off for this cluster
    #[arg(long, value_name = "BOOL")]
    health_checks: Option<bool>,
    /// The pods' range; one for each IP family
    #[arg(long, value_name = "CIDR", value_delimiter = ',', default_value = "10.244.0.0/16", value_parser = names::range, conflicts_with = "update")]
    pod_cidr: Vec<IpNet>,
    /// The Services' range; one for each IP family
    #[arg(long, value_name = "CIDR", value_delimiter = ',', default_value = "10.96.0.0/12", value_parser = names::range, conflicts_with = "update")]
    service_cidr: Vec<IpNet>,
    /// The Services' DNS domain
    #[arg(long, value_name = "DOMAIN", default_value = "cluster.local", value_parser = names::domain, conflicts_with = "update")]
    service_domain: String,
    /// A label for the Cluster, which `addons --selector` selects on; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = names::label)]
    label: Vec<(String, String)>,
    #[command(flatten)]
    change: Change,
    #[command(flatten)]
    delivery: Delivery,
}

#[derive(Args)]
#[command(next_help_heading = "Changing a Cluster that exists")]
struct Change {
    /// Print the Cluster with only what the flags name changed, for `oc replace -f -`. Nothing is written
    #[arg(long, conflicts_with_all = ["create", "offline"])]
    update: bool,
    /// Remove a variable, or NAME.FIELD of one; may be repeated
    #[arg(long, value_name = "NAME", requires = "update")]
    unset: Vec<String>,
    /// Give a pool the Cluster's value of a variable again; may be repeated
    #[arg(long, value_name = "POOL:NAME", requires = "update")]
    pool_unset: Vec<ForPool<String>>,
    /// The image that the Cluster names suits the new Kubernetes version
    #[arg(long, requires_all = ["update", "kubernetes_version"])]
    image_fits: bool,
    /// Remove a pool, and with it its workers; may be repeated
    #[arg(long, value_name = "NAME", requires = "update")]
    remove_pool: Vec<String>,
    /// Remove a label; may be repeated
    #[arg(long, value_name = "KEY", requires = "update")]
    remove_label: Vec<String>,
}

impl Cluster {
    pub async fn run(self, connection: &Connection) -> Result<ExitCode, Failure> {
        let management = self.delivery.management(connection).await?;
        let name = self.name.as_deref().unwrap_or_default();
        let mut diagnostics = Diagnostics::default();
        let source = ClassSource {
            name: self.class.as_deref().unwrap_or_default(),
            namespace: self.class_namespace.clone(),
            file: self.class_file.as_deref(),
            is_placed: self.change.update,
            must_exist: self.delivery.create || self.change.update,
        };
        if self.change.update {
            let update = self.request()?.propose_update(name, source, &management, &mut diagnostics).await?;
            return self.delivery.show_update(update, diagnostics);
        }
        let class = source.find(&management, &mut diagnostics).await?;
        if self.list_variables {
            output::diagnostics(&diagnostics);
            output::print(&list(&class.list_variables(), self.delivery.output))?;
            return Ok(ExitCode::SUCCESS);
        }
        let network = Network {
            pods: self.pod_cidr.clone(),
            services: self.service_cidr.clone(),
            service_domain: self.service_domain.clone(),
        };
        let proposal = self.request()?.propose(name, &network, &class, &management, &mut diagnostics).await?;
        self.delivery.deliver(&management, proposal, diagnostics).await
    }

    fn request(&self) -> Result<ClusterRequest, Error> {
        Ok(ClusterRequest {
            version: self.kubernetes_version.clone(),
            settings: self.set.clone(),
            unset: self.change.unset.clone(),
            control_plane_replicas: self.control_plane_replicas,
            workers: Workers {
                pools: self.pool.clone(),
                failure_domains: self.failure_domain.clone(),
                replicas: self.worker_replicas,
                class: self.worker_class.clone(),
                removed: self.change.remove_pool.clone(),
            },
            overrides: Overrides { settings: self.pool_set.clone(), unset: self.change.pool_unset.clone() },
            image_fits: self.change.image_fits,
            skips_cloud: self.skip_cloud,
            health_checks: self.health_checks,
            labels: names::labels(self.label.clone())?,
            removed_labels: self.change.remove_label.clone(),
        })
    }
}

fn list(variables: &[Listed], format: output::Format) -> String {
    if let output::Format::Json = format {
        return format!("{:#}\n", json!(variables));
    }
    let mut text = String::new();
    for Listed { name, r#type, required, default, description } in variables {
        let need = match default {
            Some(default) => format!(", default {default}"),
            None if *required => ", required".into(),
            None => String::new(),
        };
        let description = if description.is_empty() { String::new() } else { format!("    {description}\n") };
        let _ = write!(text, "{name} ({type}{need})\n{description}");
    }
    if text.is_empty() { "The class has no variables.\n".into() } else { text }
}
