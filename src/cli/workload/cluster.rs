//! `cluster`

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::{Args, builder::NonEmptyStringValueParser, value_parser};
use ipnet::IpNet;
use serde_json::Value;

use super::{Delivery, Target};
use crate::{
    api::{class::ClusterClass, providers::CLUSTER_CLASS},
    class::{
        Design, Error, Setting,
        cluster::{Request, templates},
        manifests, names,
    },
    cli::{Connection, Failure},
    k8s::Query,
    notes::Notes,
    text,
};

const EXAMPLES: &str = "\
Example:
  infracluster-controller cluster blue --class openstack-kamaji --kubernetes-version 1.33.2 \\
      --set data_store=default --set worker_flavor=m1.large --label cni=calico";

/// Print or create a Cluster of a class, checked against the class's variables
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Cluster {
    /// The cluster's name
    #[arg(value_parser = names::name)]
    name: String,
    /// The ClusterClass, in the same namespace
    #[arg(long, value_parser = names::name)]
    class: String,
    /// Read the class from this file, and not from the cluster
    #[arg(long, value_name = "FILE", conflicts_with = "create")]
    class_file: Option<PathBuf>,
    /// Such as 1.33.2, with or without a v
    #[arg(long, value_name = "VERSION", value_parser = names::kubernetes_version)]
    kubernetes_version: String,
    /// Set a variable, or NAME.FIELD of one; may be repeated. A list takes commas or JSON
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<Setting>,
    /// The number of API servers
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u16).range(1..))]
    control_plane_replicas: u16,
    /// The number of workers [default: 3]
    #[arg(long, value_name = "N")]
    worker_replicas: Option<u16>,
    /// The workers' class [default: the only one, or default-worker]
    #[arg(long, value_name = "NAME")]
    worker_class: Option<String>,
    /// The workers' failure domain, such as an availability zone
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    failure_domain: Option<String>,
    /// The pods' range; one for each IP family
    #[arg(long, value_name = "CIDR", value_delimiter = ',', default_value = "10.244.0.0/16", value_parser = names::range)]
    pod_cidr: Vec<IpNet>,
    /// The Services' range; one for each IP family
    #[arg(long, value_name = "CIDR", value_delimiter = ',', default_value = "10.96.0.0/12", value_parser = names::range)]
    service_cidr: Vec<IpNet>,
    /// The Services' DNS domain
    #[arg(long, value_name = "DOMAIN", default_value = "cluster.local", value_parser = names::domain)]
    service_domain: String,
    /// A label for the Cluster, which `addons --selector` selects on; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = names::label)]
    label: Vec<(String, String)>,
    #[command(flatten)]
    delivery: Delivery,
}

impl Cluster {
    pub async fn run(self, connection: &Connection) -> Result<ExitCode, Failure> {
        let target = self.delivery.target(connection).await?;
        let mut notes = Notes::default();
        let class = match &self.class_file {
            Some(path) => self.class_in_file(path)?,
            None => self.class_at(&target, &mut notes).await?,
        };
        let class: ClusterClass = serde_json::from_value(class)
            .map_err(|error| Error::new(format!("The ClusterClass {} is malformed: {error}.", self.class)))?;
        let request = Request {
            name: self.name,
            version: self.kubernetes_version,
            settings: self.set,
            control_plane_replicas: self.control_plane_replicas,
            worker_replicas: self.worker_replicas,
            worker_class: self.worker_class,
            failure_domain: self.failure_domain,
            pods: self.pod_cidr,
            services: self.service_cidr,
            service_domain: self.service_domain,
            labels: names::labels(self.label)?,
        };
        let objects = request.render(&class, &target.installed)?;
        self.delivery.deliver(&target, &objects, &templates(&class), notes).await
    }

    fn class_in_file(&self, path: &Path) -> Result<Value, Error> {
        let found = manifests::load(&[path])?
            .into_iter()
            .find(|m| m.kind == CLUSTER_CLASS.name && m.name == self.class);
        let missing = || Error::new(format!("{} has no ClusterClass {}.", path.display(), self.class));
        Ok(found.ok_or_else(missing)?.fields().into())
    }

    /// The cluster's own. For printing, one of ours stands in where there is none.
    async fn class_at(&self, target: &Target, notes: &mut Notes) -> Result<Value, Failure> {
        let name = &self.class;
        let mut absence = format!("There is no cluster to read the class {name} from.");
        if let (Some(kube), Some(namespace)) = (&target.kube, &target.namespace) {
            let classes =
                kube.list(&Query::all(target.installed.kind(&CLUSTER_CLASS)).within(namespace)).await?;
            if let Some(class) = classes.iter().find(|class| class.identity.name == *name) {
                return Ok(class.parse()?);
            }
            let others = text::list(classes.iter().map(|class| &class.identity.name));
            absence = format!("The namespace {namespace} has no ClusterClass {name}. It has {others}.");
        }
        if self.delivery.create {
            return Err(format!("{absence} Create it first, with `class --create`.").into());
        }
        let Some(design) = Design::ALL.into_iter().find(|design| design.name() == name) else {
            let ours = text::list(Design::ALL.map(Design::name));
            return Err(format!("{absence} Add --class-file, or name one of {ours}.").into());
        };
        let objects = design.blueprint(&target.installed)?.render(name, &target.installed)?;
        if target.kube.is_some() {
            notes.warn(format!("{absence} The values were checked against what `class` prints."));
        }
        Ok(objects.last().map(|class| class.json(None)).unwrap_or_default())
    }
}
