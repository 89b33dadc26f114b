//! The spec of a [`Worker`]'s OpenStackMachineTemplate, at each API version.

use serde_json::{Value, json};

use super::{BlockDevice, Criterion, Port, Reference, Switch, Volume, Worker, distinct};
use crate::{
    api::{openstack::Version, to_json},
    object::json::{joined, unless_empty},
    platform::openstack::CREDENTIALS,
    report::error::Error,
};

/// `cloud_name` is the entry of clouds.yaml.
pub fn template_spec(worker: &Worker, version: &str, cloud_name: &str) -> Result<Value, Error> {
    Template { version: version.parse()?, worker }.spec(cloud_name)
}

struct Template<'a> {
    version: Version,
    worker: &'a Worker,
}

impl Template<'_> {
    fn spec(&self, cloud_name: &str) -> Result<Value, Error> {
        let server = &self.worker.server;
        let common = json!({
            "sshKeyName": server.key_name,
            "ports": server.ports.iter().map(|port| self.port(port)).collect::<Value>(),
            "trunk": server.trunk.then_some(true),
            "tags": server.tags,
            "configDrive": server.config_drive.then_some(true),
            "additionalBlockDevices": unless_empty(server.block_devices.iter().map(|device| self.block_device(device)).collect()),
        });
        let flavor = match self.version {
            Version::V1Alpha7 => return Ok(to_json(joined(common, self.v1alpha7(cloud_name)?))),
            Version::V1Beta1 => json!(server.flavor),
            Version::V1Beta2 => json!({"filter": {"name": server.flavor}}),
        };
        let metadata = server.metadata.iter().map(|(key, value)| json!({"key": key, "value": value}));
        let root_volume =
            |(size, volume): &(u32, Volume)| joined(json!({"sizeGiB": size}), self.volume(volume));
        let own = json!({
            // With a region here, the providerID would match no Node.
            "identityRef": {"name": CREDENTIALS.name, "cloudName": cloud_name},
            "flavor": flavor,
            "image": {"filter": {"name": server.image}},
            "serverMetadata": unless_empty(metadata.collect()),
            "rootVolume": server.root_volume.as_ref().map(root_volume),
            "serverGroup": server.group.as_ref().map(|group| self.reference(group)),
        });
        Ok(to_json(joined(common, own)))
    }

    fn v1alpha7(&self, cloud_name: &str) -> Result<Value, Error> {
        let server = &self.worker.server;
        let group = match &server.group {
            Some(Reference::Id(id)) => Some(id),
            Some(group @ Reference::Filter(_)) => {
                return Err(Error::new(format!(
                    "OpenStackMachineTemplate v1alpha7 needs the id of the server group {group}. Leave --skip-cloud out."
                )));
            }
            None => None,
        };
        let root_volume = |(size, volume): &(u32, Volume)| json!({"diskSize": size, "volumeType": volume.r#type, "availabilityZone": self.zone_of(volume)});
        Ok(json!({
            "identityRef": {"kind": "Secret", "name": CREDENTIALS.name},
            "cloudName": cloud_name,
            "flavor": server.flavor,
            "image": server.image,
            "serverMetadata": unless_empty(json!(server.metadata)),
            "rootVolume": server.root_volume.as_ref().map(root_volume),
            "serverGroupID": group,
        }))
    }

    fn port(&self, port: &Port) -> Value {
        let is_on = |switch: Option<Switch>| json!(switch.map(|switch| switch == Switch::On));
        let is_off = |switch: Option<Switch>| json!(switch.map(|switch| switch == Switch::Off));
        let groups = unless_empty(port.security_groups.iter().map(|group| self.reference(group)).collect());
        let own = match self.version {
            Version::V1Alpha7 => {
                json!({"securityGroupFilters": groups, "disablePortSecurity": is_off(port.security)})
            }
            Version::V1Beta1 => {
                json!({"securityGroups": groups, "disablePortSecurity": is_off(port.security)})
            }
            Version::V1Beta2 => json!({"securityGroups": groups, "enablePortSecurity": is_on(port.security)}),
        };
        let fixed_ips = port
            .fixed_ips
            .iter()
            .map(|fixed| json!({"subnet": self.reference(&fixed.subnet), "ipAddress": fixed.address}));
        let pairs = port
            .address_pairs
            .iter()
            .map(|pair| json!({"ipAddress": pair.ip_address, "macAddress": pair.mac_address}));
        let profile = json!({
            "ovsHWOffload": port.ovs_hardware_offload.then_some(true),
            "trustedVF": port.trusted_vf.then_some(true),
        });
        let common = json!({
            "network": port.network.as_ref().map(|network| self.reference(network)),
            "fixedIPs": unless_empty(fixed_ips.collect()),
            "allowedAddressPairs": unless_empty(pairs.collect()),
            "nameSuffix": port.name_suffix,
            "description": port.description,
            "adminStateUp": is_on(port.admin_state),
            "macAddress": port.mac_address,
            "tags": unless_empty(json!(port.tags)),
            "trunk": is_on(port.trunk),
            "vnicType": port.vnic_type,
            "profile": unless_empty(to_json(profile)),
        });
        joined(common, own)
    }

    fn block_device(&self, device: &BlockDevice) -> Value {
        let storage = match &device.volume {
            Some(volume) => json!({"type": "Volume", "volume": unless_empty(to_json(self.volume(volume)))}),
            None => json!({"type": "Local"}),
        };
        json!({"name": device.name, "sizeGiB": device.size_gib, "storage": storage})
    }

    fn volume(&self, volume: &Volume) -> Value {
        let zone = self.zone_of(volume).map(|zone| match self.version {
            Version::V1Alpha7 => json!(zone),
            Version::V1Beta1 | Version::V1Beta2 if volume.zone.is_none() => json!({"from": "Machine"}),
            Version::V1Beta1 | Version::V1Beta2 => json!({"from": "Name", "name": zone}),
        });
        json!({"type": volume.r#type, "availabilityZone": zone})
    }

    /// The Machine API puts a volume into the server's zone. Left to CAPO, it could land in another.
    fn zone_of<'a>(&'a self, volume: &'a Volume) -> Option<&'a String> {
        volume.zone.as_ref().or(self.worker.zone.as_ref())
    }

    fn reference(&self, reference: &Reference) -> Value {
        let criteria = match reference {
            Reference::Id(id) => return json!({"id": id}),
            Reference::Filter(criteria) => criteria.iter(),
        };
        match self.version {
            Version::V1Alpha7 => {
                criteria.map(|(&key, value)| (key.spelling().machine_api, scalar(key, value))).collect()
            }
            Version::V1Beta1 | Version::V1Beta2 => {
                let filter: Value =
                    criteria.map(|(&key, value)| (key.spelling().capo, list_or_scalar(key, value))).collect();
                json!({"filter": filter})
            }
        }
    }
}

fn scalar(criterion: Criterion, value: &str) -> Value {
    match value.parse::<u32>() {
        Ok(number) if criterion == Criterion::IpVersion => json!(number),
        _ => json!(value),
    }
}

fn list_or_scalar(criterion: Criterion, value: &str) -> Value {
    match criterion {
        Criterion::Tags | Criterion::TagsAny | Criterion::NotTags | Criterion::NotTagsAny => {
            json!(distinct(value.split(',').filter(|tag| !tag.is_empty())))
        }
        _ => scalar(criterion, value),
    }
}
