//! The server's NICs: those of `networks`, and then those of `ports`.

use std::collections::BTreeMap;

use super::Converter;
use crate::platform::{
    fields::Field,
    openstack::workers::{AddressPair, Criterion, FixedIp, Port, Reference, Switch, distinct},
};

/// Any filter may have these, and none is passed on to Neutron.
const PAGING: &[&str] = &["limit", "marker", "sortKey", "sortDir"];

impl Converter<'_> {
    /// `server_tags` reach every port without being listed on it.
    pub(super) fn ports(&mut self, provider: &Field<'_>, server_tags: &[String]) -> Vec<Port> {
        let mut ports: Vec<_> =
            provider.get("networks").items().iter().flat_map(|network| self.of_network(network)).collect();
        ports.extend(provider.get("ports").items().iter().map(|port| self.of_port(port)));
        if ports.is_empty() {
            provider.get("networks").fault("and providerSpec.ports give the server no NIC");
        }
        let groups: Vec<_> = provider
            .get("securityGroups")
            .items()
            .iter()
            .filter_map(|group| self.security_group(group))
            .collect();
        let is_user_managed = self
            .context
            .openstack
            .load_balancer
            .as_ref()
            .is_some_and(|balancer| balancer.r#type == "UserManaged");
        if is_user_managed {
            self.ledger.diagnostics.evidence("no allowed address pairs: the load balancer is user-managed");
        }
        for port in &mut ports {
            // CAPO would add a server's groups to a port's own, where the Machine API lets the port's replace them.
            if port.security_groups.is_empty() {
                port.security_groups.clone_from(&groups);
            }
            if port.security == Some(Switch::Off) {
                port.security_groups.clear();
            }
            if port.security == Some(Switch::Off) || is_user_managed {
                port.address_pairs.clear();
            }
            port.tags = distinct(port.tags.iter().filter(|tag| !server_tags.contains(tag)).cloned());
            if !port.address_pairs.is_empty() {
                let addresses =
                    crate::text::message::list(port.address_pairs.iter().map(|pair| &pair.ip_address));
                self.ledger
                    .diagnostics
                    .evidence(format!("allowed address pairs on the port of {}: {addresses}", port.origin));
            }
        }
        ports
    }

    fn of_network(&mut self, field: &Field<'_>) -> Vec<Port> {
        self.ledger.no_effect(field, &["fixedIp"]);
        let filter = field.get("filter");
        self.ledger.no_effect(&filter, &["status", "adminStateUp", "shared"]);
        let network = self.reference(field, &[]);
        let status = &self.context.openstack;
        let vips = status.api_server_internal_ips.iter().chain(&status.ingress_ips);
        let vips = vips.map(|vip| AddressPair { ip_address: vip.clone(), mac_address: None });
        let mut port = Port {
            origin: field.name(),
            security: field.get("portSecurity").switch(),
            address_pairs: if field.get("noAllowedAddressPairs").is_on() {
                Vec::new()
            } else {
                vips.collect()
            },
            tags: field.get("portTags").texts(),
            network,
            ..self.binding(field)
        };
        let subnets = field.get("subnets").items();
        let subnets = subnets.iter().filter_map(|field| Some((field, self.subnet(field)?)));
        if port.network.is_some() {
            for (field, fixed_ip) in subnets {
                port.fixed_ips.push(fixed_ip);
                port.tags.extend(field.get("portTags").texts());
            }
            return vec![port];
        }
        // With no network named, each subnet gets a port of its own.
        let of_subnet = |(field, fixed_ip): (&Field<'_>, FixedIp)| Port {
            origin: field.name(),
            fixed_ips: vec![fixed_ip],
            tags: [port.tags.clone(), field.get("portTags").texts()].concat(),
            ..port.clone()
        };
        subnets.map(of_subnet).collect()
    }

    fn subnet(&mut self, field: &Field<'_>) -> Option<FixedIp> {
        self.ledger.no_effect(field, &["portSecurity"]);
        self.ledger.no_effect(&field.get("filter"), &["networkId", "subnetpoolId", "enableDhcp"]);
        let subnet = self.reference(field, Criterion::SUBNET_ONLY);
        if subnet.is_none() {
            field.fault("has no uuid and no filter, so it would match any subnet");
        }
        Some(FixedIp { subnet: subnet?, address: None })
    }

    fn of_port(&mut self, field: &Field<'_>) -> Port {
        self.ledger.no_effect(field, &["tenantID", "projectID", "hostID"]);
        let fixed_ip = |field: &Field<'_>| FixedIp {
            subnet: Reference::Id(field.get("subnetID").required_text()),
            address: field.get("ipAddress").text(),
        };
        let pair = |field: &Field<'_>| AddressPair {
            ip_address: field.get("ipAddress").required_text(),
            mac_address: field.get("macAddress").text(),
        };
        let port = Port {
            origin: field.name(),
            network: field.get("networkID").text().map(Reference::Id),
            fixed_ips: field.get("fixedIPs").items().iter().map(fixed_ip).collect(),
            security_groups: field.get("securityGroups").texts().into_iter().map(Reference::Id).collect(),
            security: field.get("portSecurity").switch(),
            trunk: field.get("trunk").switch(),
            admin_state: field.get("adminStateUp").switch(),
            address_pairs: field.get("allowedAddressPairs").items().iter().map(pair).collect(),
            name_suffix: field.get("nameSuffix").text(),
            description: field.get("description").text(),
            mac_address: field.get("macAddress").text(),
            tags: field.get("tags").texts(),
            ..self.binding(field)
        };
        if port.network.is_none() && port.fixed_ips.is_empty() {
            field.fault("has no networkID and no fixedIPs");
        }
        if port.mac_address.is_some() || port.fixed_ips.iter().any(|fixed| fixed.address.is_some()) {
            self.ledger.diagnostics.warn(format!(
                "{} has a fixed address, which only one server at a time can have.",
                port.origin
            ));
        }
        port
    }

    /// A port with only its SR-IOV settings.
    fn binding(&mut self, field: &Field<'_>) -> Port {
        let profile = field.get("profile");
        let mut settings = profile.labels();
        let port = Port {
            vnic_type: field.get("vnicType").text(),
            ovs_hardware_offload: settings
                .remove("capabilities")
                .is_some_and(|value| value.contains("switchdev")),
            trusted_vf: settings.remove("trusted").is_some_and(|value| value == "true"),
            ..Port::default()
        };
        self.ledger.no_effect(&profile, &settings.keys().map(String::as_str).collect::<Vec<_>>());
        port
    }

    fn security_group(&mut self, field: &Field<'_>) -> Option<Reference> {
        let group = match (self.reference(field, &[]), field.get("name").text()) {
            (Some(Reference::Filter(mut filter)), Some(name)) => {
                filter.insert(Criterion::Name, name);
                Some(Reference::Filter(filter))
            }
            (None, name) => name.map(Reference::by_name),
            (group, _) => group,
        };
        if group.is_none() {
            field.fault("has no uuid, name or filter, so it would match every security group");
        }
        group
    }

    /// From `uuid` and `filter`. An id wins over the rest of the filter.
    fn reference(&mut self, field: &Field<'_>, more: &[Criterion]) -> Option<Reference> {
        let filter = field.get("filter");
        self.ledger.no_effect(&filter, PAGING);
        let mut criteria = BTreeMap::new();
        criteria.extend(filter.get("tenantId").text().map(|project| (Criterion::Project, project)));
        for &criterion in Criterion::COMMON.iter().chain(more) {
            let value = filter.get(criterion.spelling().machine_api);
            let value = if criterion == Criterion::IpVersion {
                value.number().map(|n| n.to_string())
            } else {
                value.text()
            };
            criteria.extend(value.map(|value| (criterion, value)));
        }
        let filter_id = filter.get("id").text();
        match field.get("uuid").text().or(filter_id) {
            Some(id) => Some(Reference::Id(id)),
            None => (!criteria.is_empty()).then_some(Reference::Filter(criteria)),
        }
    }
}
