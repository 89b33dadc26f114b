"""A server with its ports, trunks and volumes as the cloud shows them, in a form that can be compared."""

import json

# What no two objects have in common, and what the scheduler chooses.
UNIQUE = {
    *("id", "links", "created", "updated", "created_at", "updated_at", "revision_number", "mac_address"),
    *("device_id", "port_id", "trunk_details", "dns_assignment", "addresses", "hostId", "binding:host_id"),
    *("OS-SRV-USG:launched_at", "OS-EXT-SRV-ATTR:reservation_id", "OS-EXT-SRV-ATTR:instance_name"),
    *("OS-EXT-SRV-ATTR:host", "OS-EXT-SRV-ATTR:hypervisor_hostname", "os-extended-volumes:volumes_attached"),
    *("attachments", "volumeId", "serverId", "attachment_id", "bdm_uuid"),
}


def describe(tenant, server_id):
    """Read as the administrator, who sees the user data and the bindings too."""

    def get(url):
        return tenant.admin.call("GET", url, None, {"OpenStack-API-Version": "compute 2.89"}).json()

    neutron, urls = tenant.admin.neutron, tenant.cloud.compute
    server = get(f"{urls['nova']}/servers/{server_id}")["server"]
    # Nova lists addresses in the order of the NICs.
    macs = dict.fromkeys(each["OS-EXT-IPS-MAC:mac_addr"] for some in server["addresses"].values() for each in some)
    by_mac = {port["mac_address"]: port for port in get(f"{neutron}/ports?device_id={server_id}")["ports"]}
    assert by_mac.keys() == macs.keys()
    ports = [by_mac[mac] for mac in macs]
    for port in ports:
        port["fixed_ips"] = sorted(address["subnet_id"] for address in port["fixed_ips"])
        port["allowed_address_pairs"] = sorted(pair["ip_address"] for pair in port["allowed_address_pairs"])
        port["security_groups"].sort()
        port["trunk"] = next(iter(get(f"{neutron}/trunks?port_id={port['id']}")["trunks"]), None)
    attached = get(f"{urls['nova']}/servers/{server_id}/os-volume_attachments")["volumeAttachments"]
    volumes = [
        tenant.admin.call("GET", f"{urls['cinder']}/volumes/{each['volumeId']}").json()["volume"] | each
        for each in sorted(attached, key=lambda each: each["device"])
    ]
    server["security_groups"] = sorted({group["name"] for group in server.get("security_groups", [])})
    text = json.dumps({"server": server, "ports": ports, "volumes": volumes})
    return json.loads(text.replace(server["name"], "NAME"))


def fields(value, path=""):
    """Each leaf by its path. A list of strings is one leaf."""
    if isinstance(value, dict) and value:
        inner = {key: each for key, each in value.items() if key not in UNIQUE or path.endswith("image")}
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        inner = dict(enumerate(value))
    else:
        return {path: sorted(value) if path.endswith("tags") and value else value}
    return {at: leaf for key, each in inner.items() for at, leaf in fields(each, f"{path}.{key}".lstrip(".")).items()}


def differences(theirs, ours):
    a, b = fields(theirs), fields(ours)
    return {path: (a.get(path), b.get(path)) for path in sorted(a | b) if a.get(path, ...) != b.get(path, ...)}
