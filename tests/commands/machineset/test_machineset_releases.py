"""The output of `machineset`, under the schemas and admission policies of each OpenShift release."""

import copy

from helpers import denial
from lab import crds, releases, tools, workers
from lab.control_plane import ControlPlane
from lab.process import eventually
from lab.site import MACHINE_API, NAME, Site, prepare
from lab.workers import SOURCE, TEMPLATE
from machinesets import converted, server

EVERY_FIELD = tools.ROOT / "src/platform/openstack/workers/golden/everything.source.yaml"


def assert_valid(site):
    """Returns the objects for the tenant's own MachineSet."""
    outputs = [
        converted(site, SOURCE)[:2],
        # Node labels are a loss before 4.19, and this is about the schemas.
        converted(site, "--skip-cloud", f"--filename={EVERY_FIELD}", "--ignore=labels")[:2],
    ]
    for each in (each for pair in outputs for each in pair):
        site.kube.apply(each, dry_run=True)
    misspelt = copy.deepcopy(outputs[0][0])
    server(misspelt)["flavour"] = "a"
    assert "flavour" in denial(lambda: site.kube.apply(misspelt, dry_run=True))
    return outputs[0]


def enforce(site, policies):
    """Returns once they are in force. Each release that has any forbids deleting the AWSCluster, so that comes last."""
    site.kube.create("AWSCluster", NAME)
    for policy in sorted(policies, key=lambda policy: "protect-awscluster" in policy["metadata"]["name"]):
        # Not strictly: one of 4.21 has a field that policies lack.
        site.kube.call("POST", site.kube.path(policy["kind"]), policy)
    path = site.kube.path("AWSCluster", NAME) + "?dryRun=All"
    eventually(lambda: "cannot be deleted" in denial(lambda: site.kube.call("DELETE", path)), "the policies")


def test_each_release_admits_the_objects(release_folder, tenant, generated, binary, stack, tmp_path):
    # A control plane of its own, since the policies forbid clearing up.
    (tmp_path / "plane").mkdir()
    plane = ControlPlane(stack, tmp_path / "plane")
    prepare(plane)
    real = crds.lean(release_folder)
    plane.use_crds(generated | workers.needed(real) | crds.stand_ins({"AWSCluster": "infrastructure.cluster.x-k8s.io"}))
    site = Site(stack, tmp_path, plane, binary, tenant.cloud)
    site.secrets = ["-password"]
    tenant.install(site)
    policies = releases.documents(release_folder, "policies/*.yaml")
    if policies:
        enforce(site, policies)

    template, machine_set = assert_valid(site)
    for each in (template, machine_set):
        [crd] = (
            crd for name, crd in real.items() if name == f"{each['kind'].lower()}s.{each['apiVersion'].split('/')[0]}"
        )
        assert [each["apiVersion"].split("/")[1]] == [at["name"] for at in crd["spec"]["versions"] if at["storage"]]

    site.set_release(f"{release_folder.name}.0")
    workers.add_source(site, tenant.spec, taints=[{"key": "gpu", "effect": "NoSchedule"}])
    tainted = converted(site, SOURCE, "--ignore=taints")[1]
    assert ("taints" in server(site.kube.apply(tainted, dry_run=True))) == (release_folder.name == "5.0")

    # The policies that look at a MachineSet refuse what we take care not to write.
    names = " ".join(policy["metadata"]["name"] for policy in policies)
    if "capi-fields-unsupported-by-mapi" in names:
        versioned = copy.deepcopy(machine_set)
        server(versioned)["version"] = "v1.33.0"
        assert "forbidden field" in denial(lambda: site.kube.apply(versioned, dry_run=True))
    if "validate-capi-machine-set-creation" in names:
        site.kube.patch("MachineSet", SOURCE, MACHINE_API, status={"authoritativeAPI": "MachineAPI"})
        mirror = machine_set | {"metadata": {"name": SOURCE}}
        eventually(lambda: "un-paused" in denial(lambda: site.kube.apply(mirror, dry_run=True)), "the mirror's refusal")
        site.kube.apply(machine_set, dry_run=True)


def test_the_template_fits_upstream(site, crds_with_template, generated, tenant):
    site.plane.use_crds(generated | workers.needed(crds_with_template))
    tenant.install(site)
    template, _ = assert_valid(site)
    assert template["apiVersion"] == site.kube.kinds[TEMPLATE][0]
