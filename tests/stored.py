"""What a release left in a cluster, from fixtures/RELEASE/STATE.jsonl. deployment/record.py writes those."""

import json
from pathlib import Path
from string import Template

from helpers import OTHERS
from lab import crds, workers
from lab.kube import address
from lab.site import ACCESS_KINDS, ACCOUNT

FIXTURES = Path(__file__).with_name("fixtures")
LAST_RELEASE = "0.3.0"
INSTALLED_KINDS = (
    *ACCESS_KINDS,
    "ServiceAccount",
    "ConfigMap",
    "Service",
    "NetworkPolicy",
    "Deployment",
    "Job",
    *OTHERS,
)


def cloud_ids(site):
    """Each lab has its own, so a fixture has their names."""
    facts = getattr(site, "facts", None)
    if not facts:
        return {}
    return {name: facts[name] for name in ("network", "router", "external")} | {"subnet": facts["subnets"][0]}


def load(site, state, release=LAST_RELEASE):
    """Stores the objects with their owners, generations and field managers. Their CRDs must be installed."""
    text = Template((FIXTURES / release / f"{state}.jsonl").read_text()).safe_substitute(cloud_ids(site))
    uids = {}
    for found in map(json.loads, text.splitlines()):
        kind, metadata = address(found.pop("kind"), found.pop("apiVersion")), found["metadata"]
        place = (kind, metadata["name"], metadata.get("namespace", ""))
        if kind == "ClusterOperator":
            site.kube.patch(*place, status=found["status"])
            continue
        generation, managers = metadata.pop("generation", 1), metadata.pop("managedFields", None)
        for owner in metadata.get("ownerReferences", ()):
            owner["uid"] = uids[owner["kind"], owner["name"]]
        first = {"spec": found["spec"] | {"replicas": 0}} if generation > 1 else {}
        uids[kind.partition(".")[0], metadata["name"]] = site.kube.create(*place, **found | first)["metadata"]["uid"]
        if kind == "ConfigMap":
            site.stack.callback(site.kube.delete, *place)
        # A surge's annotation names the generation, which only a change of the spec raises.
        for left in reversed(range(generation - 1)):
            site.kube.patch(*place, spec={"replicas": found["spec"]["replicas"] + left})
        if managers:
            site.kube.patch(*place, metadata={"managedFields": managers})


def worker_crds(generated, version="v1beta1"):
    """With Cluster API's own kinds at that version."""
    every = generated | workers.stand_ins()
    core = {name: crd for name, crd in every.items() if crd["spec"]["group"] == "cluster.x-k8s.io"}
    return (
        every if version == "v1beta1" else every | crds.only(core, Cluster=version, MachineSet=version, Machine=version)
    )


def installed(site):
    """Whatever has our label."""
    found = (each | {"kind": kind} for kind in INSTALLED_KINDS for each in site.kube.items(kind, ""))
    return [each for each in found if each["metadata"].get("labels", {}).get("app.kubernetes.io/name") == ACCOUNT]


def without_our_install(site, generated):
    """Makes the shared site one on OpenStack that has nothing of ours, until the test ends."""

    def clear():
        for each in installed(site):
            site.kube.delete(each["kind"], each["metadata"]["name"], each["metadata"].get("namespace", ""))
        site.kube.delete("ServiceAccount", ACCOUNT)
        site.plane.overlay = None

    site.plane.use_crds(worker_crds(generated) | crds.stand_ins(OTHERS))
    clear()
    site.stack.callback(site.kube.create, "ServiceAccount", ACCOUNT)
    site.stack.callback(clear)
    site.openstack()
    return site
