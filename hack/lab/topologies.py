"""Fills a fresh cloud with the network layouts seen in the field, one project each.

Every address here is only a row in Neutron's database. Nothing is ever sent to one.
"""

import ipaddress
import uuid
from typing import Any

from .tools import LabError
from .web import Json, Reply, fetch

# These guard nothing but a lab on loopback.
ADMIN_PASSWORD = "admin-password"
REGION = "RegionOne"


class Session:
    def __init__(self, keystone: str, neutron: str, user: str, password: str) -> None:
        self.keystone, self.neutron, self.token = f"{keystone}/v3", f"{neutron}/v2.0", ""
        named = {"name": user, "domain": {"id": "default"}}
        identity = {"methods": ["password"], "password": {"user": {**named, "password": password}}}
        reply = self.call(
            "POST", f"{self.keystone}/auth/tokens", {"auth": {"identity": identity, "scope": {"project": named}}}
        )
        self.token, self.claims = reply.headers["x-subject-token"], reply.json()["token"]

    def call(self, method: str, url: str, body: bytes | Json | None = None, headers: Json | None = None) -> Reply:
        reply = fetch(url, method, body, ({"X-Auth-Token": self.token} if self.token else {}) | (headers or {}))
        if reply.status >= 300:
            raise LabError(f"{method} {url}: {reply.status} {reply.text}")
        return reply

    def identity(self, kind: str, under: str = "", **fields: Any) -> Json:
        return dict(self.call("POST", f"{self.keystone}{under}/{kind}s", {kind: fields}).json()[kind])

    def create(self, kind: str, **fields: Any) -> Json:
        path = "rbac-policies" if kind == "rbac_policy" else f"{kind.replace('_', '-')}s"
        return dict(self.call("POST", f"{self.neutron}/{path}", {kind: fields}).json()[kind])

    def application_credential(self, name: str, **fields: Any) -> Json:
        return self.identity("application_credential", f"/users/{self.claims['user']['id']}", name=name, **fields)


def address(subnet: Json, host: int) -> str:
    return str(ipaddress.ip_network(subnet["cidr"])[host])


class Project:
    """The administrator makes everything, for this project unless `foreign`."""

    def __init__(self, admin: Session, name: str) -> None:
        self.admin, password = admin, f"{name}-password"
        self.id = admin.identity("project", name=name, domain_id="default")["id"]
        user = admin.identity("user", name=name, password=password, domain_id="default")["id"]
        member = next(role["id"] for role in admin.claims["roles"] if role["name"] == "member")
        admin.call("PUT", f"{admin.keystone}/projects/{self.id}/users/{user}/roles/{member}")
        self.servers = [str(uuid.uuid4()) for _ in range(3)]
        # `network`, `subnets`, `router` and `external` are what the operator should find.
        self.facts: Json = {"name": name, "password": password, "project_id": self.id, "user_id": user}
        self.facts |= {"servers": self.servers, "router": None, "external": None}

    def create(self, kind: str, foreign: bool = False, **fields: Any) -> Json:
        return self.admin.create(kind, project_id=self.admin.claims["project"]["id"] if foreign else self.id, **fields)

    def network(self, *cidrs: str, foreign: bool = False, **fields: Any) -> list[Json]:
        """Returns its subnets."""
        network = self.create("network", foreign, **fields)["id"]
        return [
            self.create("subnet", foreign, network_id=network, cidr=cidr, ip_version=6 if ":" in cidr else 4)
            for cidr in cidrs
        ]

    def router(self, subnets: list[Json], external: str | None, seen: bool = True, **fields: Any) -> None:
        gateway = {"external_gateway_info": {"network_id": external}} if external else {}
        fields |= gateway
        router = self.create("router", **fields)["id"]
        for subnet in subnets:
            self.admin.call(
                "PUT", f"{self.admin.neutron}/routers/{router}/add_router_interface", {"subnet_id": subnet["id"]}
            )
        if seen:
            self.facts |= {"router": router, "external": external}

    def shared_network(self, cidr: str) -> list[Json]:
        """Another project's, which this one may use."""
        subnets = self.network(cidr, foreign=True)
        self.admin.create(
            "rbac_policy",
            object_type="network",
            object_id=subnets[0]["network_id"],
            action="access_as_shared",
            target_tenant=self.id,
        )
        return subnets

    def port(self, subnets: list[Json], host: int, **fields: Any) -> Json:
        fixed_ips = [{"subnet_id": subnet["id"], "ip_address": address(subnet, host)} for subnet in subnets]
        return self.create("port", network_id=subnets[0]["network_id"], fixed_ips=fixed_ips, **fields)

    def nic(self, server: str, subnets: list[Json], host: int, **fields: Any) -> Json:
        return self.port(subnets, host, device_id=server, device_owner="compute:nova", **fields)

    def attach(self, subnets: list[Json], vips: list[str], **fields: Any) -> list[Json]:
        pairs = [{"ip_address": vip} for vip in vips]
        return [
            self.nic(server, subnets, 11 + n, allowed_address_pairs=pairs, **fields)
            for n, server in enumerate(self.servers)
        ]

    def expect(self, subnets: list[Json]) -> list[str]:
        """Three control-plane servers at hosts 11 to 13, and a VIP at host 5. Returns the VIPs."""
        vips = [address(subnet, 5) for subnet in subnets]
        self.facts |= {
            "network": subnets[0]["network_id"],
            "subnets": [subnet["id"] for subnet in subnets],
            "vips": vips,
            "addresses": [[address(subnet, 11 + n) for subnet in subnets] for n in range(len(self.servers))],
        }
        return vips

    def cluster(self, subnets: list[Json], pairs: bool = True, **fields: Any) -> list[Json]:
        """The ports that `expect` describes."""
        vips = self.expect(subnets)
        self.port(subnets, 5, **fields)
        self.attach(subnets, vips if pairs else [], **fields)
        return subnets

    def zones(self) -> None:
        """A network for each server. The first is expected, though only a VIP in it can say so."""
        zones = [self.network(f"10.24.{n}.0/24") for n in range(len(self.servers))]
        for server, zone in zip(self.servers, zones, strict=True):
            self.nic(server, zone, 11)
        self.expect(zones[0])
        self.facts["zones"] = [subnet["network_id"] for [subnet] in zones]
        self.facts["addresses"] = [[address(subnet, 11)] for [subnet] in zones]


def build(keystone: str, neutron: str) -> dict[str, Json]:
    admin = Session(keystone, neutron, "admin", ADMIN_PASSWORD)
    projects: list[Project] = []

    def project(name: str) -> Project:
        projects.append(Project(admin, name))
        return projects[-1]

    def flat(physical: str) -> Json:
        return {"provider:network_type": "flat", "provider:physical_network": physical}

    # Two, so that the right one has to be told from the router.
    external, _ = (
        admin.create("network", name=name, **{"router:external": True}, **flat(name))["id"]
        for name in ("public", "spare")
    )
    admin.create("subnet", network_id=external, cidr="203.0.113.0/24", ip_version=4, enable_dhcp=False)

    routers: dict[str, Json] = {"standard": {}, "ha-router": {"ha": True}, "dvr": {"distributed": True}}
    for name, kind in routers.items():
        p = project(name)
        p.router(p.cluster(p.network("10.0.0.0/16")), external, **kind)

    p = project("dual-stack")
    p.router(p.cluster(p.network("10.1.0.0/16", "fd00:1::/64"))[:1], external)

    p = project("ipv6-only")
    p.router(p.cluster(p.network("fd00:2::/64")), external)

    p = project("provider")
    p.cluster(p.network("198.51.100.0/24", foreign=True, shared=True, **flat("datacentre")))

    p = project("shared-router")
    p.router(p.cluster(p.shared_network("10.4.0.0/24")), external, seen=False, foreign=True)

    # The router's port is visible here, and the router is not.
    p = project("foreign-router")
    p.router(p.cluster(p.network("10.3.0.0/24")), external, seen=False, foreign=True)

    p = project("no-gateway")
    p.router(p.cluster(p.network("10.5.0.0/24")), None)

    p = project("multi-nic")
    p.attach(p.network("172.16.6.0/24"), [])
    p.router(p.cluster(p.network("10.6.0.0/24")), external)

    p = project("unreadable-storage")
    p.attach(p.network("172.16.7.0/24", foreign=True), [])
    p.router(p.cluster(p.network("10.7.0.0/24")), external)

    p = project("extra-subnets")
    p.router(p.cluster(p.network("10.8.1.0/24", "10.8.0.0/24", "10.8.2.0/24")[1:2]), external)

    for name, pairs in (("overlap", True), ("tie", False)):
        p = project(name)
        twin = p.network("10.9.0.0/24")
        p.router(twin, external, seen=False)
        p.attach(twin, [])
        p.router(p.cluster(p.network("10.9.0.0/24"), pairs), external)
        p.facts["twin"] = twin[0]["network_id"]

    # In the next three, the only ports that name the servers and can be seen are on a storage network.
    p = project("hidden-ports")
    p.attach(p.network("172.16.20.0/24"), [])
    p.cluster(p.shared_network("10.20.0.0/24"), foreign=True)
    # Another cluster's, in the same project and with the same addresses.
    p.port(p.network("10.20.0.0/24"), 5)

    p = project("vip-port")
    p.attach(p.network("172.16.21.0/24"), [])
    p.shared_network("10.21.0.0/24")
    nodes = p.shared_network("10.21.0.0/24")
    p.attach(nodes, p.expect(nodes), foreign=True)
    p.port(nodes, 5)

    p = project("trunk")
    nodes = p.network("10.22.0.0/24")
    p.expect(nodes)
    for n, parent in enumerate(p.attach(p.network("172.16.22.0/24"), [])):
        subport = {"port_id": p.port(nodes, 11 + n)["id"], "segmentation_type": "vlan", "segmentation_id": 22}
        p.create("trunk", port_id=parent["id"], sub_ports=[subport])
    p.router(nodes, external)

    p = project("leftover-port")
    p.facts["stale"] = str(uuid.uuid4())
    p.nic(p.facts["stale"], p.network("172.16.23.0/24"), 11)
    p.cluster(p.network("10.23.0.0/24"))

    project("zones").zones()

    p = project("zones-and-storage")
    p.zones()
    p.attach(p.network("172.16.24.0/24"), [])

    return {p.facts["name"]: p.facts for p in projects}
