"""Projects that a worker can boot in, and the Machine API MachineSet of each. They need `compute.start`."""

import secrets
from typing import Any

from . import crds
from .cloud import Cloud
from .compute import IMAGE, VOLUME_TYPE
from .kube import CAPI_MACHINE, CAPI_MACHINE_SET, PLACEHOLDER, address_of
from .process import eventually
from .site import MACHINE_API, NAME, SECRET, Site
from .topologies import Project, Session, address
from .web import Json

LAYOUTS = ("installer", "dual-stack", "provider", "shared", "subnets", "nics", "root-volume")
SOURCE = f"{NAME}-worker-0"
TAG = f"openshiftClusterID={NAME}"
TEMPLATE = "OpenStackMachineTemplate"
USER_DATA = '{"ignition": {"version": "3.2.0"}}'
KINDS = ("MachineSet", CAPI_MACHINE_SET, CAPI_MACHINE, TEMPLATE)


def stand_ins() -> crds.Crds:
    """Schemaless CRDs for what `machineset` reads and writes."""
    result = crds.stand_ins({"MachineSet": "machine.openshift.io"}, "v1beta1")
    infrastructure = dict.fromkeys((TEMPLATE, "OpenStackMachine"), "infrastructure.cluster.x-k8s.io")
    result |= crds.stand_ins(infrastructure, "v1beta1")
    result |= crds.stand_ins({"OpenStackServer": "infrastructure.cluster.x-k8s.io"}, "v1alpha1")
    for crd in result.values():
        crd["spec"]["versions"][0]["subresources"] = {"status": {}}
    result["machinesets.machine.openshift.io"]["spec"]["versions"][0]["subresources"]["scale"] = crds.SCALE
    return result | crds.machines()


def needed(real: crds.Crds) -> crds.Crds:
    """The stand-ins, with those of `real` laid over them."""
    return stand_ins() | {name: crd for name, crd in real.items() if address_of(crd) in KINDS}


class Tenant:
    """A new project with a cluster's networks in it. `spec` is its workers' providerSpec."""

    def __init__(self, cloud: Cloud, layout: str = "installer") -> None:
        self.cloud, self.admin = cloud, cloud.admin()
        self.project = Project(self.admin, f"{layout}-{secrets.token_hex(3)}")
        self.facts = self.project.facts
        self.session = Session(cloud.keystone, cloud.neutron, self.facts["name"], self.facts["password"])
        self.spec, self.balancer = installer_spec(), "OpenShiftManagedDefault"
        # The subnets of the NICs after the first.
        self.others: list[Json] = []
        self.security_group = self.session.create("security_group", name=f"{NAME}-worker")["id"]
        unlimited = {"quota_set": dict.fromkeys(("cores", "ram"), -1)}
        self.admin.call("PUT", f"{cloud.compute['nova']}/os-quota-sets/{self.project.id}", unlimited)
        self.server_group = self.add_server_group(f"{NAME}-worker")

        self.nodes = nodes = self.node_subnets(layout)
        self.project.cluster(nodes)
        self.ingress = [address(subnet, 7) for subnet in nodes]
        if layout not in ("provider", "shared"):
            self.project.router(nodes[:1], cloud.topologies["standard"]["external"])
        if layout == "nics":
            self.add_nics()
        elif layout == "root-volume":
            self.add_volumes()
        elif layout == "overlap":
            self.add_twin()

    def node_subnets(self, layout: str) -> list[Json]:
        if layout == "provider":
            flat: Json = {"provider:network_type": "flat", "provider:physical_network": self.facts["name"]}
            nodes = self.project.network("198.51.100.0/24", **flat)
            self.spec |= {"networks": [{"filter": {}, "subnets": [{"filter": {}, "uuid": nodes[0]["id"]}]}]}
            del self.spec["trunk"]
        elif layout == "shared":
            # Only a network's owner may set address pairs, so these clusters bring their own load balancer.
            nodes = self.project.shared_network("10.4.0.0/24")
            self.balancer = "UserManaged"
            self.spec["networks"] = [{"uuid": nodes[0]["network_id"]}]
            for optional in ("trunk", "securityGroups", "serverGroupName", "serverMetadata", "tags"):
                del self.spec[optional]
        elif layout == "dual-stack":
            nodes = self.project.network("10.1.0.0/16", "fd00:1::/64", name="nodes")
            subnets = [{"filter": {"id": subnet["id"]}} for subnet in nodes]
            self.spec["networks"] = [{"filter": {"id": nodes[0]["network_id"]}, "subnets": subnets}]
        else:
            cidrs = ("10.8.0.0/24", "10.8.1.0/24", "10.8.2.0/24") if layout == "subnets" else ("10.0.0.0/16",)
            # Left to itself, Neutron takes an address from the subnet with the lowest id.
            nodes = [max(self.project.network(*cidrs, name=f"{NAME}-openshift"), key=lambda subnet: subnet["id"])]
            self.label(nodes[0], f"{NAME}-nodes")
        return nodes

    def label(self, subnet: Json, name: str) -> None:
        url = f"{self.session.neutron}/subnets/{subnet['id']}"
        self.session.call("PUT", url, {"subnet": {"name": name}})
        self.session.call("PUT", f"{url}/tags", {"tags": [TAG]})

    def add_server_group(self, name: str) -> str:
        body = {"server_group": {"name": name, "policy": "soft-anti-affinity"}}
        version = {"OpenStack-API-Version": "compute 2.64"}
        made = self.session.call("POST", f"{self.cloud.compute['nova']}/os-server-groups", body, version)
        return str(made.json()["server_group"]["id"])

    def boot(self, name: str, flavor_name: str = "") -> str:
        """A server that no controller knows of."""
        nova, glance = self.cloud.compute["nova"], self.cloud.compute["glance"]
        flavors = self.session.call("GET", f"{nova}/flavors").json()["flavors"]
        [image] = self.session.call("GET", f"{glance}/v2/images?name={IMAGE}").json()["images"]
        flavor = next(each["id"] for each in flavors if each["name"] == (flavor_name or self.spec["flavor"]))
        server = {
            "name": name,
            "flavorRef": flavor,
            "imageRef": image["id"],
            "networks": [{"uuid": self.facts["network"]}],
        }
        return str(self.session.call("POST", f"{nova}/servers", {"server": server}).json()["server"]["id"])

    def add_nics(self) -> None:
        storage, open_, guarded = (
            self.project.network(f"172.16.{n}.0/24", name=name)[0] for n, name in enumerate(("storage", "open", "own"))
        )
        self.session.call("POST", f"{self.cloud.compute['nova']}/os-keypairs", {"keypair": {"name": "admin"}})
        self.spec |= {"configDrive": True, "keyName": "admin"}
        self.spec["networks"].append(
            {"filter": {"name": "storage"}, "noAllowedAddressPairs": True, "portTags": ["storage"]}
        )
        self.spec["ports"] = [
            {
                "networkID": open_["network_id"],
                "nameSuffix": "open",
                "fixedIPs": [{"subnetID": open_["id"]}],
                "portSecurity": False,
                "trunk": False,
                "vnicType": "normal",
                "tags": ["fast-path"],
            },
            {
                "networkID": guarded["network_id"],
                "description": "With a group of its own",
                "securityGroups": [self.session.create("security_group", name="own")["id"]],
                "allowedAddressPairs": [{"ipAddress": address(guarded, 200)}],
            },
        ]
        self.others = [storage, open_, guarded]

    def add_twin(self) -> None:
        """A second network with the nodes' addresses. OpenShift takes the first port that Neutron lists."""
        twin = self.project.network(self.nodes[0]["cidr"], name="twin")
        self.project.router(twin, self.facts["external"], seen=False)
        self.facts["twin"] = twin[0]["network_id"]
        for host, server in enumerate(self.project.servers, 11):
            port = self.project.nic(server, twin, host)
            while self.ports_of(server)[0] != port["id"]:
                self.admin.call("DELETE", f"{self.admin.neutron}/ports/{port['id']}")
                port = self.project.nic(server, twin, host)

    def ports_of(self, server: str) -> list[str]:
        ports = self.session.call("GET", f"{self.session.neutron}/ports?device_id={server}").json()["ports"]
        return [port["id"] for port in ports]

    def add_volumes(self) -> None:
        root = {"sourceUUID": IMAGE, "diskSize": 25, "volumeType": VOLUME_TYPE, "availabilityZone": "az1"}
        self.spec |= {"image": "", "availabilityZone": "az1", "rootVolume": root}
        self.spec["additionalBlockDevices"] = [
            {"name": "data", "sizeGiB": 10, "storage": {"type": "Volume", "volume": {"type": VOLUME_TYPE}}}
        ]

    def install(self, site: Site) -> None:
        """Makes the site a cluster in this project, with its MachineSet and the Secrets that a Machine needs."""
        assert site.cloud
        site.cloud.topologies[self.facts["name"]] = self.facts
        site.openstack(self.facts["name"], ingressIPs=self.ingress, loadBalancer={"type": self.balancer})
        add_source(site, self.spec)
        add_secrets(site)


def installer_spec() -> Json:
    """As openshift-install writes it."""
    return {
        "apiVersion": "machine.openshift.io/v1alpha1",
        "kind": "OpenstackProviderSpec",
        "metadata": {"creationTimestamp": None},
        "cloudName": "openstack",
        "cloudsSecret": {"name": SECRET, "namespace": MACHINE_API},
        "flavor": "m1.large",
        "image": IMAGE,
        "networks": [{"filter": {}, "subnets": [{"filter": {"name": f"{NAME}-nodes", "tags": TAG}}]}],
        "securityGroups": [{"filter": {}, "name": f"{NAME}-worker"}],
        "serverGroupName": f"{NAME}-worker",
        "serverMetadata": {"Name": f"{NAME}-worker", "openshiftClusterID": NAME},
        "tags": [TAG],
        "trunk": True,
        "userDataSecret": {"name": "worker-user-data"},
    }


def source(provider_spec: Json, name: str = SOURCE, **machine: object) -> Json:
    prefix = "machine.openshift.io/cluster-api-"
    selector = {f"{prefix}cluster": NAME, f"{prefix}machineset": name}
    role = {f"{prefix}cluster": NAME, f"{prefix}machine-role": "worker", f"{prefix}machine-type": "worker"}
    spec = {"lifecycleHooks": {}, "metadata": {}, "providerSpec": {"value": provider_spec}, **machine}
    return {
        "apiVersion": "machine.openshift.io/v1beta1",
        "kind": "MachineSet",
        "metadata": {"name": name, "namespace": MACHINE_API, "labels": role},
        "spec": {
            "replicas": 3,
            "selector": {"matchLabels": selector},
            "template": {"metadata": {"labels": selector | role}, "spec": spec},
        },
    }


def add_source(site: Site, provider_spec: Json, name: str = SOURCE, **machine: object) -> None:
    body = source(provider_spec, name, **machine)
    site.kube.replace("MachineSet", name, MACHINE_API, metadata=body["metadata"], spec=body["spec"])


def patch_source(site: Site, provider_spec: Json) -> None:
    site.kube.patch("MachineSet", SOURCE, MACHINE_API, spec={"template": source(provider_spec)["spec"]["template"]})


def add_secrets(site: Site) -> None:
    """The installer's user data, and the two Secrets that cluster-capi-operator makes."""
    site.secret("worker-user-data", {"userData": USER_DATA, "disableTemplating": "true\n"}, MACHINE_API)
    site.secret("worker-user-data", {"value": USER_DATA, "format": "ignition"})
    token = site.kube.token_for(site.draining_account)
    kubeconfig = site.plane.kubeconfig(site.folder / "draining.kubeconfig", {"token": token})
    site.secret(f"{NAME}-kubeconfig", {"value": kubeconfig.read_text()})
    site.kube.patch("Secret", f"{NAME}-kubeconfig", metadata={"labels": {"cluster.x-k8s.io/cluster-name": NAME}})


def provision(site: Site, initialized: bool = True) -> None:
    """Gives the Cluster the status that Cluster API would, in the words of both its versions."""
    condition = {"type": "ControlPlaneInitialized", "status": str(initialized), "reason": "Lab", "message": "lab"}
    status = {
        "infrastructureReady": True,
        "initialization": {"infrastructureProvisioned": True, "controlPlaneInitialized": initialized},
        "conditions": [{**condition, "lastTransitionTime": "2020-01-01T00:00:00Z"}],
    }
    site.kube.patch("Cluster", NAME, status=status)


def add_set(site: Site, name: str, replicas: int = 1, cluster: str = NAME, **fields: Any) -> Json:
    """A Cluster API MachineSet, as someone would write it by hand."""
    reference = {"apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": TEMPLATE, "name": name}
    if site.kube.kinds[CAPI_MACHINE_SET][0].endswith("v1beta2"):
        reference["apiGroup"] = reference.pop("apiVersion").partition("/")[0]
    machine = {
        "clusterName": cluster,
        "bootstrap": {"dataSecretName": "worker-user-data"},
        "infrastructureRef": reference,
    }
    spec = {"clusterName": cluster, "replicas": replicas, "selector": {}, "template": {"spec": machine}}
    return site.kube.create(CAPI_MACHINE_SET, name, spec=spec, **fields)


def placeholder(site: Site) -> Json:
    return eventually(lambda: site.kube.get(CAPI_MACHINE, PLACEHOLDER), "the drain's placeholder")
