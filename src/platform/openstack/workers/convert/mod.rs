//! Reads a Machine API MachineSet as machine-api-provider-openstack does. A pure function.

mod node;
mod ports;

use serde_json::Value;

use super::{
    BlockDevice, Labels, Reference, Server, Volume, Worker, distinct,
    fields::{Document, Field},
};
use crate::{
    api::{config::OpenStackStatus, machine},
    diagnostics::Diagnostics,
    message, names,
    platform::{
        openstack::CREDENTIALS,
        workers::{Conversion, Loss, USUAL_USER_DATA},
    },
    release::Release,
};

const CLUSTER_LABEL: &str = "machine.openshift.io/cluster-api-cluster";

/// What a conversion must know of the cluster.
pub struct Context {
    pub cluster_name: String,
    /// The entry of clouds.yaml that the OpenStackCluster uses.
    pub cloud_name: String,
    pub openstack: OpenStackStatus,
    pub release: Option<Release>,
}

pub fn convert(source: &Value, context: &Context) -> Conversion<Worker> {
    let document = Document::new(source);
    let mut converter = Converter { context, losses: Vec::new(), diagnostics: Diagnostics::default() };
    let worker = converter.machine_set(&document.root());
    for field in document.unread() {
        converter.lose(&field, "is a field that this release does not know");
    }
    Conversion {
        worker,
        faults: document.faults(),
        losses: converter.losses,
        diagnostics: converter.diagnostics,
    }
}

struct Converter<'a> {
    context: &'a Context,
    losses: Vec<Loss>,
    diagnostics: Diagnostics,
}

impl Converter<'_> {
    fn machine_set(&mut self, set: &Field<'_>) -> Worker {
        let spec = set.get("spec");
        let template = spec.get("template");
        let machine = template.get("spec");
        let provider = machine.get("providerSpec").get("value");
        // These say which set the source is and how large, and the new set has its own.
        for own in [
            set.get("apiVersion"),
            set.get("kind"),
            set.get("status"),
            spec.get("selector"),
            spec.get("replicas"),
        ] {
            own.skip();
        }
        spec.get("authoritativeAPI").skip();
        machine.get("authoritativeAPI").skip();
        self.own_metadata(&set.get("metadata"));

        let mut labels = template.get("metadata").get("labels").labels();
        let cluster = labels.remove(CLUSTER_LABEL).unwrap_or_else(|| self.context.cluster_name.clone());
        if cluster != self.context.cluster_name {
            self.diagnostics.warn(format!(
                "The source is labelled for the cluster {cluster}, and this is {}.",
                self.context.cluster_name
            ));
        }
        labels.remove(machine::SET_LABEL);
        let labels = self.labels(labels, &machine.get("metadata").get("labels"));
        let of_the_machine = template.get("metadata").get("annotations").labels();
        let mut annotations = self.annotations(of_the_machine, &machine.get("metadata").get("annotations"));
        annotations.extend(self.hooks(&machine.get("lifecycleHooks")));
        let taints = self.taints(&machine.get("taints"));

        Worker {
            server: self.server(&provider, &cluster),
            zone: provider.get("availabilityZone").text(),
            user_data_secret: self.user_data_secret(&provider.get("userDataSecret")),
            labels,
            annotations,
            taints,
            delete_policy: spec.get("deletePolicy").text(),
            min_ready_seconds: spec.get("minReadySeconds").number(),
        }
    }

    /// Copied, a label could make a GitOps tool prune the new set, and an annotation could resize it.
    fn own_metadata(&mut self, metadata: &Field<'_>) {
        metadata.skip();
        let keys = [metadata.get("labels").labels(), metadata.get("annotations").labels()];
        let keys: Vec<_> = keys.into_iter().flat_map(Labels::into_keys).collect();
        if !keys.is_empty() {
            self.diagnostics.evidence(format!(
                "not copied, as they describe the source set itself: {}",
                message::list(&keys)
            ));
        }
        if keys.iter().any(|key| key.starts_with("machine.openshift.io/cluster-api-autoscaler")) {
            self.diagnostics.warn("The source is autoscaled, and the new MachineSet is not.");
        }
    }

    /// Cluster API has them as annotations.
    fn hooks(&mut self, hooks: &Field<'_>) -> Labels {
        let mut annotations = Labels::new();
        for (key, phase) in [("preDrain", "pre-drain"), ("preTerminate", "pre-terminate")] {
            for hook in hooks.get(key).items() {
                let (name, owner) = (hook.get("name").required_text(), hook.get("owner").required_text());
                let annotation = format!("{phase}.delete.hook.machine.cluster.x-k8s.io/{name}");
                if names::label(&format!("{annotation}=")).is_err() {
                    self.lose(&hook, "has a name that cannot be part of an annotation");
                    continue;
                }
                self.diagnostics.warn(format!(
                    "The hook {name} becomes the annotation {annotation}. A Machine is not deleted until {owner} \
                     removes that from the Cluster API Machine."
                ));
                annotations.insert(annotation, owner);
            }
        }
        annotations
    }

    fn server(&mut self, provider: &Field<'_>, cluster: &str) -> Server {
        provider.get("apiVersion").skip();
        let kind = provider.get("kind");
        if kind.text().is_some_and(|kind| kind != "OpenstackProviderSpec") {
            kind.fault("is not OpenstackProviderSpec");
            provider.skip();
            return Server::default();
        }
        self.credentials(provider);
        self.lose_if_set(&provider.get("floatingIP"), "has no equivalent");
        self.no_effect(provider, &["metadata", "sshUserName", "primarySubnet"]);

        // The Machine API adds these two to every server.
        let own_tags = ["cluster-api-provider-openstack".into(), format!("{}-{cluster}", machine::NAMESPACE)];
        let tags = distinct(provider.get("tags").texts().into_iter().chain(own_tags));
        let root = provider.get("rootVolume");
        self.no_effect(&root, &["sourceType", "deviceType"]);
        let image = if root.is_present() {
            self.no_effect(provider, &["image"]);
            // Despite the field's name, the Machine API takes it for the image's name.
            root.get("sourceUUID").required_text()
        } else {
            provider.get("image").required_text()
        };
        let root_volume =
            Volume { r#type: root.get("volumeType").text(), zone: root.get("availabilityZone").text() };
        let group_name = provider.get("serverGroupName").text().map(Reference::by_name);
        Server {
            flavor: provider.get("flavor").required_text(),
            image,
            key_name: provider.get("keyName").text(),
            ports: self.ports(provider, &tags),
            trunk: provider.get("trunk").is_on(),
            tags,
            metadata: provider.get("serverMetadata").labels(),
            config_drive: provider.get("configDrive").is_on(),
            root_volume: root.get("diskSize").number().map(|size| (size, root_volume)),
            block_devices: provider.get("additionalBlockDevices").items().iter().map(block_device).collect(),
            group: provider.get("serverGroupID").text().map(Reference::Id).or(group_name),
        }
    }

    /// The new Machines use the cluster's own, whose copy is in Cluster API's namespace.
    fn credentials(&mut self, provider: &Field<'_>) {
        let secret = provider.get("cloudsSecret");
        let namespace = secret.get("namespace").text();
        let is_usual = secret.get("name").text().is_none_or(|name| name == CREDENTIALS.name)
            && namespace.is_none_or(|namespace| namespace == machine::NAMESPACE);
        if !is_usual {
            self.lose(
                &secret,
                &format!("names other credentials than {CREDENTIALS}, which the new Machines use"),
            );
        }
        let cloud = provider.get("cloudName");
        let usual = &self.context.cloud_name;
        if cloud.text().is_some_and(|name| name != *usual) {
            self.lose(&cloud, &format!("names another cloud than {usual:?}, which the new Machines use"));
        }
    }

    fn user_data_secret(&mut self, secret: &Field<'_>) -> String {
        let namespace = secret.get("namespace");
        if namespace.text().is_some_and(|namespace| namespace != machine::NAMESPACE) {
            self.lose(
                &namespace,
                "has no equivalent: the Secret of that name in Cluster API's namespace is used",
            );
        }
        secret.get("name").text().unwrap_or_else(|| {
            self.lose(
                secret,
                &format!("is missing, and a Cluster API Machine needs one, so it gets {USUAL_USER_DATA}"),
            );
            USUAL_USER_DATA.into()
        })
    }

    fn lose(&mut self, field: &Field<'_>, why: &str) {
        field.skip();
        self.losses.push(Loss { field: field.name(), why: why.into() });
    }

    fn lose_if_set(&mut self, field: &Field<'_>, why: &str) {
        if field.skip() {
            self.lose(field, why);
        }
    }

    /// Fields that the Machine API accepts and ignores, so that the servers are the same without them.
    fn no_effect(&mut self, parent: &Field<'_>, keys: &[&str]) {
        for field in keys.iter().map(|key| parent.get(key)).filter(Field::skip) {
            self.diagnostics
                .evidence(format!("left out, as the Machine API ignores it too: {}", field.name()));
        }
    }
}

fn block_device(device: &Field<'_>) -> BlockDevice {
    let storage = device.get("storage");
    let volume = storage.get("volume");
    let volume = Volume { r#type: volume.get("type").text(), zone: volume.get("availabilityZone").text() };
    let kind = storage.get("type");
    let volume = match kind.text().as_deref() {
        Some("Volume") => Some(volume),
        Some("Local") => None,
        _ => {
            kind.fault("is not Local or Volume");
            None
        }
    };
    let size = device.get("sizeGiB");
    let size_gib = size.number().unwrap_or_else(|| {
        size.fault("must be 1 or more");
        0
    });
    BlockDevice { name: device.get("name").required_text(), size_gib, volume }
}
