"""Clusters on the platforms that need no cloud, as the installer leaves them. Every address is only data."""

from dataclasses import dataclass, field

from . import tools
from .site import NAME, Site
from .web import Json

VCENTER = "vcenter.lab.invalid"
AZURE_SECRET = "capz-manager-bootstrap-credentials"
AZURE_ACCOUNT = {"azure_client_id": "client-1", "azure_tenant_id": "tenant-1", "azure_subscription_id": "sub-1"}
VSPHERE_SECRET = "capv-manager-bootstrap-credentials"


@dataclass
class Platform:
    type: str
    kind: str
    status: Json
    provider_spec: Json
    spec: Json = field(default_factory=dict)
    secrets: dict[str, dict[str, str]] = field(default_factory=dict)


ALL = {
    "baremetal": Platform("BareMetal", "Metal3Cluster", {"apiServerInternalIPs": ["192.0.2.5"]}, {}),
    "aws": Platform(
        "AWS",
        "AWSCluster",
        {"region": "eu-west-1"},
        {
            "loadBalancers": [
                {"name": "added-by-a-user", "type": "classic"},
                {"name": f"{NAME}-ext", "type": "network"},
                {"name": f"{NAME}-int", "type": "network"},
            ]
        },
    ),
    "azure": Platform(
        "Azure",
        "AzureCluster",
        {"cloudName": "AzureUSGovernmentCloud", "resourceGroupName": f"{NAME}-rg"},
        {
            "location": "usgovvirginia",
            "resourceGroup": f"{NAME}-rg",
            "vnet": "hub",
            "networkResourceGroup": "net-rg",
            "publicLoadBalancer": NAME,
        },
        secrets={AZURE_SECRET: {**AZURE_ACCOUNT, "azure_client_secret": "azure-password"}},
    ),
    "gcp": Platform(
        "GCP",
        "GCPCluster",
        {"projectID": "service-project", "region": "europe-west4"},
        {"networkInterfaces": [{"network": "shared-vpc", "projectID": "host-project", "subnetwork": "masters"}]},
    ),
    "vsphere": Platform(
        "VSphere",
        "VSphereCluster",
        {"apiServerInternalIPs": ["192.0.2.5"]},
        {"workspace": {"server": VCENTER, "datacenter": "dc"}},
        {"vsphere": {"vcenters": [{"server": name, "datacenters": ["dc"]} for name in ("other.lab.invalid", VCENTER)]}},
        {VSPHERE_SECRET: {f"{VCENTER}.username": "scoped", f"{VCENTER}.password": "scoped-password"}},
    ),
    "powervs": Platform(
        "PowerVS",
        "IBMPowerVSCluster",
        {"region": "dal", "zone": "dal10", "resourceGroup": "default"},
        {"serviceInstance": {"type": "ID", "id": "workspace-1"}, "network": {"type": "Name", "name": "private"}},
    ),
}


def install(site: Site, name: str, machines: bool = True, secrets: bool = True, spec: Json | None = None) -> Platform:
    """A cluster on that platform, with its overlay's RBAC."""
    platform = ALL[name]
    site.install(tools.ROOT / "kustomize" / name)
    site.infra_kind = platform.kind
    site.openshift(platform.type, platform.status, spec or platform.spec)
    if machines:
        site.machine("master-0", providerSpec={"value": platform.provider_spec})
    for secret, data in platform.secrets.items() if secrets else ():
        site.secret(secret, data)
    if name == "vsphere":
        cloud_config(site, insecure=True)
    return platform


def cloud_config(site: Site, insecure: bool) -> None:
    config = f'[Global]\nsecret-name = "vsphere-creds"\ninsecure-flag = "{int(insecure)}"\n'
    site.kube.replace("ConfigMap", "cloud-provider-config", "openshift-config", data={"config": config})
