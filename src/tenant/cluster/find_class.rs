//! Where `cluster` gets its class from: a file, the management cluster, or what `class` would print.

use std::path::Path;

use super::Class;
use crate::{
    commands::{Failure, manifests},
    k8s::{Query, Raw},
    report::{diagnostics::Diagnostics, error::Error},
    tenant::{Management, api::providers::CLUSTER_CLASS, designs::Design, names},
    text::message,
};

pub struct ClassSource<'a> {
    pub name: &'a str,
    /// `None` is the Cluster's own, or the one that the file names.
    pub namespace: Option<String>,
    pub file: Option<&'a Path>,
    /// An existing Cluster has said where its class is, and a file does not move it.
    pub is_placed: bool,
    /// Else one of ours stands in where the management cluster has none.
    pub must_exist: bool,
}

impl ClassSource<'_> {
    pub async fn find(
        self,
        management: &Management,
        diagnostics: &mut Diagnostics,
    ) -> Result<Class, Failure> {
        let class = self.read(management, diagnostics).await?;
        if class.has_hidden_variables() {
            diagnostics.warn(
                "An extension defines variables of this class, and only the class's status would list them. A value \
                 for one is read as JSON where it can be, and only Cluster API checks it.",
            );
        }
        Ok(class)
    }

    async fn read(self, management: &Management, diagnostics: &mut Diagnostics) -> Result<Class, Failure> {
        let Some(path) = self.file else {
            let json = self.in_the_cluster(management, diagnostics).await?;
            return Ok(Class::new(self.name, self.namespace, &json)?);
        };
        let is_it = |manifest: &manifests::Manifest| {
            manifest.kind == CLUSTER_CLASS.name && manifest.name == self.name
        };
        let found = manifests::load(&[path])?.into_iter().find(is_it);
        let missing = || Error::new(format!("{} has no ClusterClass {}.", path.display(), self.name));
        let manifest = found.ok_or_else(missing)?;
        let metadata = manifest.fields().remove("metadata").unwrap_or_default();
        let its_own = metadata.get("namespace").and_then(|name| names::namespace(name.as_str()?).ok());
        let namespace = match (self.namespace, its_own.filter(|_| !self.is_placed), &management.namespace) {
            (Some(named), ..) => Some(named),
            (None, Some(its_own), Some(clusters)) => Some(its_own).filter(|its_own| its_own != clusters),
            (None, Some(its_own), None) => {
                diagnostics.warn(format!(
                    "The class is in the namespace {its_own}. For a Cluster in another, add --namespace."
                ));
                None
            }
            (None, None, _) => None,
        };
        Ok(Class::new(self.name, namespace, &manifest.json)?)
    }

    async fn in_the_cluster(
        &self,
        management: &Management,
        diagnostics: &mut Diagnostics,
    ) -> Result<String, Failure> {
        let name = self.name;
        let mut absence = format!("There is no cluster to read the class {name} from.");
        if let (Some(kube), Some(namespace)) =
            (&management.kube, self.namespace.as_ref().or(management.namespace.as_ref()))
        {
            let classes =
                kube.list(&Query::all(management.installed.kind(&CLUSTER_CLASS)).within(namespace)).await?;
            if let Some(class) = classes.iter().find(|class| class.name() == name) {
                return Ok(class.text().into());
            }
            let others = message::list(classes.iter().map(Raw::name));
            absence = format!("The namespace {namespace} has no ClusterClass {name}. It has {others}.");
        }
        if self.must_exist {
            return Err(format!("{absence} Create it first, with `class --create`.").into());
        }
        let Some(design) = Design::ALL.into_iter().find(|design| design.name() == name) else {
            let ours = message::list(Design::ALL.map(Design::name));
            return Err(format!("{absence} Add --class-file, or name one of {ours}.").into());
        };
        let objects = design.builder(&management.installed)?.render(name, &management.installed)?;
        if management.kube.is_some() {
            diagnostics.warn(format!("{absence} The values were checked against what `class` prints."));
        }
        Ok(objects.last().map(|class| class.json(None).to_string()).unwrap_or_default())
    }
}
