//! Reads a providerSpec as machine-api-provider-openstack does. A pure function.

mod ports;

use super::{BlockDevice, Reference, Server, Volume, Worker, distinct};
use crate::{
    api::{config::OpenStackStatus, machine},
    platform::{fields::Field, openstack::CREDENTIALS, workers::Ledger},
};

/// What a conversion must know of the cluster.
pub struct Context {
    /// The one that the source is labelled for.
    pub cluster_name: String,
    /// The entry of clouds.yaml that the OpenStackCluster uses.
    pub cloud_name: String,
    pub openstack: OpenStackStatus,
}

pub fn convert(provider: &Field<'_>, context: &Context, ledger: &mut Ledger) -> Worker {
    let server = Converter { context, ledger }.server(provider, &context.cluster_name);
    Worker { server, zone: provider.get("availabilityZone").text() }
}

struct Converter<'a> {
    context: &'a Context,
    ledger: &'a mut Ledger,
}

impl Converter<'_> {
    fn server(&mut self, provider: &Field<'_>, cluster: &str) -> Server {
        provider.get("apiVersion").skip();
        let kind = provider.get("kind");
        if kind.text().is_some_and(|kind| kind != "OpenstackProviderSpec") {
            kind.fault("is not OpenstackProviderSpec");
            provider.skip();
            return Server::default();
        }
        self.credentials(provider);
        self.ledger.lose_if_set(&provider.get("floatingIP"), "has no equivalent");
        self.ledger.no_effect(provider, &["metadata", "sshUserName", "primarySubnet"]);

        // The Machine API adds these two to every server.
        let own_tags = ["cluster-api-provider-openstack".into(), format!("{}-{cluster}", machine::NAMESPACE)];
        let tags = distinct(provider.get("tags").texts().into_iter().chain(own_tags));
        let root = provider.get("rootVolume");
        self.ledger.no_effect(&root, &["sourceType", "deviceType"]);
        let image = if root.is_present() {
            self.ledger.no_effect(provider, &["image"]);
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
            self.ledger.lose(
                &secret,
                &format!("names other credentials than {CREDENTIALS}, which the new Machines use"),
            );
        }
        let cloud = provider.get("cloudName");
        let usual = &self.context.cloud_name;
        if cloud.text().is_some_and(|name| name != *usual) {
            self.ledger
                .lose(&cloud, &format!("names another cloud than {usual:?}, which the new Machines use"));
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
