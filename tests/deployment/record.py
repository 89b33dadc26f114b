"""Records what the binary `released` stores: `hack/test tests/deployment/record.py --peers=DIR`."""

import json

import pytest

import scenes
from classes import WRITTEN, crds_at, provide
from helpers import QUICK_ELECTION, answer, make_ready
from lab import workers
from lab.kube import CAPI_MACHINE, CAPI_MACHINE_SET, NAMESPACE
from lab.process import repeating
from lab.site import ACCOUNT
from scenes import succeeds
from stand_in import StandIn
from stored import FIXTURES, cloud_ids, installed, without_our_install, worker_crds

OF_A_SET = (workers.TEMPLATE, CAPI_MACHINE_SET, CAPI_MACHINE, "OpenStackMachine", "Node")


@pytest.fixture
def site(site, released):
    site.binary = released
    site.release = succeeds(site, "--version").split()[1]
    return site


def listed(site, *kinds, namespace=NAMESPACE):
    return [each | {"kind": kind.partition(".")[0]} for kind in kinds for each in site.kube.items(kind, namespace)]


def save(site, state, objects):
    lines = []
    for found in objects:
        metadata = found["metadata"]
        for key in ("uid", "resourceVersion", "creationTimestamp"):
            del metadata[key]
        for owner in metadata.get("ownerReferences", ()):
            del owner["uid"]
        if found["kind"] != "MachineSet":
            metadata.pop("generation", None)
        if found["kind"] == "Service":
            del found["spec"]["clusterIP"], found["spec"]["clusterIPs"]
        # Only what was applied decides which fields the next apply removes.
        if applied := [entry for entry in metadata.pop("managedFields", ()) if entry["operation"] == "Apply"]:
            metadata["managedFields"] = applied
        if state == "install":
            found.pop("status", None)
        version = found.get("apiVersion") or site.kube.kinds[found["kind"]][0]
        lines.append(json.dumps(found | {"apiVersion": version}, separators=(",", ":"), sort_keys=True) + "\n")
    text = "".join(lines)
    for name, value in cloud_ids(site).items():
        text = text.replace(value, f"${{{name}}}")
    (FIXTURES / site.release).mkdir(exist_ok=True)
    (FIXTURES / site.release / f"{state}.jsonl").write_text(text)


def test_install(site, generated):
    without_our_install(site, generated)
    succeeds(site, "install", f"--image=registry.example.com/{ACCOUNT}:{site.release}")
    save(site, "install", installed(site))


def test_manager(site):
    scenes.for_a_manager(site)
    workers.add_set(site, "pool", 0)
    manager = site.start(*QUICK_ELECTION)
    site.ready()
    make_ready(site)
    workers.placeholder(site)
    for kind in ("Verified", "Ready"):
        site.condition(kind, "AsExpected")
    manager.kill()
    kinds = ("OpenStackCluster", "Cluster", CAPI_MACHINE, "Lease", "ClusterOperator")
    save(site, "manager", listed(site, *kinds))


@pytest.mark.parametrize("version", ["v1beta1", "v1beta2"])
def test_set(site, generated, version):
    site.plane.use_crds(worker_crds(generated, version))
    scenes.for_a_set(site)
    with repeating(StandIn(site).step):
        succeeds(site, *scenes.SET, "--create", "--replicas=2", "--wait=60s")
    save(site, f"set-{version}", listed(site, *OF_A_SET))


def test_mid_roll(site, generated):
    """The first new worker is Ready, and an old one is marked. The set has not shrunk yet."""
    site.plane.use_crds(worker_crds(generated))
    scenes.for_a_set(site)
    front = site.api_front()
    kubeconfig = site.plane.kubeconfig(site.folder / "front", {"token": site.kube.token}, front.url)

    def refuse_to_shrink(call):
        if call.method == "PATCH" and "/machinesets/" in call.path and b'"replicas":2' in call.body:
            return answer(403, {"kind": "Status", "code": 403})

    front.intercept = refuse_to_shrink
    with repeating(StandIn(site).step):
        succeeds(site, *scenes.SET, "--create", "--replicas=2", "--wait=60s")
        scenes.source_with(site, flavor="m1.xlarge")
        assert site.command(*scenes.SET, "--roll", f"--kubeconfig={kubeconfig}").returncode == 1
    save(site, "mid-roll", listed(site, *OF_A_SET))


def test_class(site):
    site.plane.use_crds(crds_at({}, "new"))
    provide(site)
    succeeds(site, *scenes.CLASS)
    save(site, "class", listed(site, *(kind for kind in WRITTEN if "Data" not in kind), namespace="default"))


def test_addons(site):
    site.plane.use_crds(crds_at({}, "new"))
    site.stack.callback(site.kube.delete, "ConfigMap", "cni-1", "default")
    succeeds(site, *scenes.ADDONS, stdin=scenes.MANIFESTS)
    save(site, "addons", listed(site, "ConfigMap", "Secret", "ClusterResourceSet", namespace="default"))
