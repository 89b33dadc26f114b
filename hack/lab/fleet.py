"""Thousands of healthy workers of either API, as large as real ones, for the benchmark."""

import hashlib
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from . import workers
from .kube import CAPI_MACHINE, CAPI_MACHINE_SET, NAMESPACE
from .kubelets import PRESSURES
from .site import MACHINE_API, NAME, Site
from .web import Json

TIME = "2026-01-01T00:00:00Z"
SET_SIZE = 10
# As a Running Machine of Cluster API 1.10 has them.
OLDER = ("Ready", "BootstrapReady", "InfrastructureReady", "NodeHealthy")
NEWER = (*OLDER[:1], "Available", "BootstrapConfigReady", *OLDER[2:], "NodeReady", "UpToDate", "Paused", "Deleting")
# A kubelet reports at most 50.
IMAGES = 30


def condition(kind: str, **more: object) -> Json:
    status = "False" if kind in ("Paused", "Deleting", *PRESSURES) else "True"
    return {"type": kind, "status": status, "lastTransitionTime": TIME, **more}


def add_worker(site: Site, machine_set: Json, name: str) -> None:
    provider_id, set_name = f"openstack:///{uuid.uuid4()}", machine_set["metadata"]["name"]
    labels = {f"machine.openshift.io/cluster-api-machine-{key}": "worker" for key in ("role", "type")}
    labels |= {"cluster.x-k8s.io/cluster-name": NAME, "cluster.x-k8s.io/set-name": set_name}
    addresses, info = add_node(site, name, provider_id, labels)
    newer = [condition(kind, reason=kind, message="", observedGeneration=3) for kind in NEWER]
    status = {"phase": "Running", "nodeRef": {"kind": "Node", "name": name}, "nodeInfo": info, "addresses": addresses}
    status |= {"conditions": list(map(condition, OLDER)), "v1beta2": {"conditions": newer}, "lastUpdated": TIME}
    site.kube.create(
        CAPI_MACHINE,
        name,
        metadata={
            "labels": labels,
            "ownerReferences": [owner(machine_set)],
            "finalizers": ["machine.cluster.x-k8s.io"],
        },
        spec=machine_set["spec"]["template"]["spec"] | {"providerID": provider_id},
        status=status,
    )


def owner(machine_set: Json) -> Json:
    of_the_set = {key: machine_set["metadata"][key] for key in ("name", "uid")}
    return {key: machine_set[key] for key in ("apiVersion", "kind")} | of_the_set | {"controller": True}


def add_node(site: Site, name: str, provider_id: str, labels: Json) -> tuple[list[Json], Json]:
    """Returns its addresses and its nodeInfo."""
    addresses = [{"type": "InternalIP", "address": "10.0.0.9"}, {"type": "InternalDNS", "address": name}]
    texts = ("bootID", "machineID", "systemUUID", "kernelVersion", "osImage", "containerRuntimeVersion")
    info = {key: uuid.uuid4().hex for key in (*texts, "kubeletVersion", "operatingSystem", "architecture")}
    digests = (hashlib.sha256(bytes([n])).hexdigest() for n in range(IMAGES))
    images = [{"names": [f"registry.invalid/ocp/release@sha256:{each}"], "sizeBytes": 2**29} for each in digests]
    conditions = [condition(kind, reason=f"Kubelet{kind}", lastHeartbeatTime=TIME) for kind in (*PRESSURES, "Ready")]
    site.kube.create(
        "Node",
        name,
        metadata={"labels": labels, "annotations": {f"lab.invalid/{key}": value * 2 for key, value in info.items()}},
        spec={"providerID": provider_id},
        status={"conditions": conditions, "images": images, "nodeInfo": info, "addresses": addresses},
    )
    return addresses, info


def add(site: Site, count: int) -> None:
    def add_set(n: int) -> None:
        machine_set = workers.add_set(site, f"{NAME}-pool-{n}", SET_SIZE, status={"readyReplicas": SET_SIZE})
        for member in range(SET_SIZE):
            add_worker(site, machine_set, f"{NAME}-pool-{n}-{member}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_set, range(count // SET_SIZE)))


def on_aws(instance_type: str) -> Json:
    def tagged(name: str) -> Json:
        return {"filters": [{"name": "tag:Name", "values": [f"{NAME}-{name}"]}]}

    return {
        "apiVersion": "machine.openshift.io/v1beta1",
        "kind": "AWSMachineProviderConfig",
        "ami": {"id": "ami-0123456789abcdef0"},
        "blockDevices": [{"ebs": {"encrypted": True, "kmsKey": {"arn": ""}, "volumeSize": 120, "volumeType": "gp3"}}],
        "credentialsSecret": {"name": "aws-cloud-credentials"},
        "iamInstanceProfile": {"id": f"{NAME}-worker-profile"},
        "instanceType": instance_type,
        "placement": {"availabilityZone": "eu-west-1a", "region": "eu-west-1"},
        "securityGroups": [tagged("node"), tagged("lb")],
        "subnet": tagged("subnet-private-eu-west-1a"),
        "tags": [{"name": f"kubernetes.io/cluster/{NAME}", "value": "owned"}],
        "userDataSecret": {"name": "worker-user-data"},
    }


def add_outdated(site: Site, count: int) -> None:
    """Of the Machine API, on a platform where each such set needs a dry run."""

    def add_set(n: int) -> None:
        body = workers.source(on_aws("m7i.xlarge"), f"{NAME}-old-{n}")
        spec = body["spec"] | {"replicas": SET_SIZE}
        machine_set = site.kube.create("MachineSet", "", MACHINE_API, metadata=body["metadata"], spec=spec)
        labels = spec["template"]["metadata"]["labels"]
        for member in range(SET_SIZE):
            name, provider_id = f"{NAME}-old-{n}-{member}", f"aws:///eu-west-1a/i-{uuid.uuid4().hex[:17]}"
            addresses, _ = add_node(site, name, provider_id, labels)
            status = {"phase": "Running", "nodeRef": {"kind": "Node", "name": name}, "addresses": addresses}
            status |= {"conditions": list(map(condition, ("Drainable", "InstanceExists", "Terminable")))}
            site.kube.create(
                "Machine",
                name,
                MACHINE_API,
                metadata={"labels": labels, "ownerReferences": [owner(machine_set)]},
                spec={"providerID": provider_id, "providerSpec": {"value": on_aws("m6i.xlarge")}},
                status=status,
            )

    site.infrastructure("AWS", {"region": "eu-west-1"})
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_set, range(count // SET_SIZE)))


def dump(site: Site, folder: Path) -> None:
    """As the documented commands write it: without managed fields, and with the Machines in one file."""
    of_the_cluster = ("Infrastructure", "FeatureGate", "ClusterVersion", "ClusterOperator")
    for kind in (*of_the_cluster, "Cluster", "OpenStackCluster", "Deployment", CAPI_MACHINE_SET, CAPI_MACHINE):
        version, plural, is_namespaced = site.kube.kinds[kind]
        items = site.kube.items(kind)
        for item in items:
            del item["metadata"]["managedFields"]
        scope = f"namespaces/{NAMESPACE}" if is_namespaced else "cluster-scoped-resources"
        path = folder / scope / version.partition("/")[0] / f"{plural}.yaml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(yaml.dump({"apiVersion": "v1", "items": items, "kind": "List"}, Dumper=yaml.CSafeDumper))
