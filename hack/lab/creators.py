"""The InfraClusters that OpenShift's own controllers write, as read from each release's source."""

from . import platforms
from .kube import NAMESPACE
from .site import NAME, SECRET, Site
from .web import Json

ANNOTATIONS = {"cluster.x-k8s.io/managed-by": "cluster-capi-operator-infracluster-controller"}
# Before these releases, cluster-capi-operator creates none.
FIRST = {"aws": (4, 17), "azure": (4, 18), "gcp": (4, 18), "vsphere": (4, 18), "baremetal": (4, 19), "powervs": (4, 19)}


def create(site: Site, name: str, release: tuple[int, ...]) -> bool:
    """Returns whether that release has a creator for the platform."""
    if name == "openstack":
        site.kube.create("OpenStackCluster", NAME, spec=openstack(site.facts, release))
    elif release >= FIRST[name]:
        spec = {"controlPlaneEndpoint": {"host": "api-int.lab.invalid", "port": 6443}, **other(name, release)}
        site.kube.create(platforms.ALL[name].kind, NAME, metadata={"annotations": ANNOTATIONS}, spec=spec)
    return name == "openstack" or release >= FIRST[name]


def openstack(facts: Json, release: tuple[int, ...]) -> Json:
    """The Go original's through 4.20, and cluster-capi-operator's after. Neither names a subnet."""
    spec = {
        "controlPlaneEndpoint": {"host": facts["vips"][0], "port": 6443},
        "disableAPIServerFloatingIP": True,
        "network": {"id": facts["network"]},
        "router": {"id": facts["router"]},
        "tags": [f"openshiftClusterID={NAME}"],
    }
    if release == (4, 15):
        identity = {"cloudName": "openstack", "identityRef": {"kind": "Secret", "name": SECRET}}
        return spec | identity | {"externalNetworkId": facts["external"], "subnet": {}, "managedSecurityGroups": False}
    return spec | {
        "identityRef": {"name": SECRET, "cloudName": "openstack"},
        "externalNetwork": {"id": facts["external"]},
    }


def other(name: str, release: tuple[int, ...]) -> Json:
    status, machine = platforms.ALL[name].status, platforms.ALL[name].provider_spec
    match name:
        case "aws":
            spec = {"region": status["region"]}
            if release >= (4, 19):
                spec["identityRef"] = {"kind": "AWSClusterControllerIdentity", "name": "default"}
            if release >= (4, 21):
                balancer = {"loadBalancerType": "nlb", "name": f"{NAME}-int", "scheme": "internal"}
                outer = {"name": f"{NAME}-ext", "scheme": "internet-facing"}
                spec |= {"controlPlaneLoadBalancer": balancer, "secondaryControlPlaneLoadBalancer": balancer | outer}
            return spec
        case "azure":
            return {
                "azureEnvironment": "AzurePublicCloud",
                "identityRef": {"kind": "AzureClusterIdentity", "name": NAME, "namespace": NAMESPACE},
                "location": machine["location"],
                "resourceGroup": machine["resourceGroup"],
                "networkSpec": {
                    "nodeOutboundLB": {"name": NAME, "backendPool": {"name": NAME}},
                    "vnet": {"name": machine["vnet"], "resourceGroup": machine["networkResourceGroup"]},
                },
            }
        case "gcp":
            network = {"name": machine["networkInterfaces"][0]["network"]}
            return {"network": network, "project": status["projectID"], "region": status["region"]}
        case "vsphere":
            first = platforms.ALL[name].spec["vsphere"]["vcenters"][0]["server"]
            return {"server": first, "identityRef": {"kind": "Secret", "name": NAME}}
        case "powervs":
            return {"serviceInstanceID": "", "serviceInstance": {"id": "workspace-1"}, "network": {"name": "private"}}
        case _:
            return {"noCloudProvider": True}
