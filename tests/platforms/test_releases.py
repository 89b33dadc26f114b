"""Every platform on every OpenShift release, with that release's CRDs, FeatureGate, policies and payload."""

import fcntl
import itertools
import re

from verdicts import judge_their_object, set_provider_spec

from helpers import checks, denial, levels, plan, refusal, status
from lab import crds, manifests, platforms, releases, tools, workers
from lab.process import eventually
from lab.site import NAME, with_components

KINDS = {"openstack": "OpenStackCluster"} | {name: platform.kind for name, platform in platforms.ALL.items()}
FIRST_RELEASE = {"vsphere": "4.16", "azure": "4.18", "baremetal": "4.19"}
PAGE = tools.ROOT / "docs/platforms.md"
HEADER = "| OpenShift | OpenStack | Bare metal | AWS | Azure | GCP | vSphere | PowerVS |\n" + "| --- " * 8 + "|\n"
COMMON_GATE = "ClusterAPIMachineManagement"


def enforce_policies(site, folder):
    """On everyone but the administrator, who has to clear up between platforms."""
    policies = releases.documents(folder, "policies/*.yaml")
    if not policies:
        return
    site.openshift("AWS", {})
    site.kube.create("Cluster", NAME, spec={"paused": True})
    for policy in sorted(policies, key=lambda policy: "protect-cluster-apicluster" in policy["metadata"]["name"]):
        if policy["kind"] == "ValidatingAdmissionPolicy":
            exemption = {"name": "lab", "expression": "request.userInfo.username != 'admin'"}
            policy["spec"].setdefault("matchConditions", []).append(exemption)
        # Not strictly: one of 4.21 has a field that policies lack.
        site.kube.call("POST", site.kube.path(policy["kind"]), policy)
    site.kube.create("AWSCluster", NAME)
    site.admit_peer()
    peer, path = site.as_account("peer"), site.kube.path("AWSCluster", NAME) + "?dryRun=All"
    eventually(lambda: "cannot be deleted" in denial(lambda: peer.call("DELETE", path)), "the policies")


def install(site, name, folder):
    # First, since the policies refuse everyone once Infrastructure is gone.
    for kind in ("Cluster", *KINDS.values()):
        if kind in site.kube.kinds:
            site.kube.purge(kind)
    site.clear()
    if name == "openstack":
        site.infra_kind = KINDS[name]
        site.openstack()
    elif name == "vsphere" and folder.name in ("4.15", "4.16"):
        one = {"vsphere": {"vcenters": [{"server": platforms.VCENTER, "datacenters": ["dc"]}]}}
        platforms.install(site, name, spec=one)
    else:
        platforms.install(site, name)
    overlay = tools.ROOT / "kustomize" / name.replace("openstack", "default")
    # The same for every release, so that kustomize builds it once.
    own = site.folder.parent / f"marking-{name}"
    own.mkdir(exist_ok=True)
    site.install(with_components(own, overlay, "control-plane-initialized"))
    releases.become(site, folder)


def run(site, name, folder):
    """Returns the cell of the docs' table."""
    install(site, name, folder)
    is_early = folder.name in ("4.15", "4.16")
    with site.start("--leader-elect=false"):
        if not crds.name_of(site.plane.crds, KINDS[name]):
            message = site.condition("Degraded", "UnsupportedByRelease")["message"]
            assert f"The first release with one is {FIRST_RELEASE[name]}." in message
            return "none"
        if name == "gcp" and is_early:
            assert "shared VPC" in site.condition("Degraded", "UnsupportedByRelease")["message"]
            set_provider_spec(site, networkInterfaces=[{"network": "own"}])
        stored = site.ready()
        site.condition("Verified", "AsExpected")
        workers.add_set(site, "pool", 0)
        assert workers.placeholder(site)["apiVersion"] == site.object("Cluster")["apiVersion"]
    report = status(site)
    assert [levels(report)[check] for check in ("gate", "crds", "controlplane")] == ["ok"] * 3, report
    assert [check["level"] for check in checks(report, "drift")] == ["ok"], report
    if name == "powervs":
        assert "workspace-1" in str(stored["spec"])
    if name == "aws":
        assert ("secondaryControlPlaneLoadBalancer" in stored["spec"]) == (folder.name != "4.15")
        check_dual_stack(site, folder)
        site.infrastructure("AWS", platforms.ALL[name].status)
    judge_their_object(site, name, manifests.release(folder.name))
    return f"`{stored['apiVersion'].partition('/')[2]}`"


def check_dual_stack(site, folder):
    """The provider's webhook refuses IPv6 through 4.22, and Infrastructure knows no ipFamily before 4.21."""
    if manifests.release(folder.name) < (4, 21):
        return
    has_ipv6 = manifests.release(folder.name) > (4, 22)
    for family in ("DualStackIPv4Primary", "DualStackIPv6Primary"):
        site.infrastructure("AWS", {"region": "eu-west-1", "ipFamily": family})
        if family == "DualStackIPv6Primary" and not has_ipv6:
            assert "primary IPv6 address" in refusal(site, "UnsupportedByRelease")
        else:
            assert ("network" in plan(site)[0]) == has_ipv6


def write_row(release, row):
    with PAGE.open("r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        before, rest = file.read().split(HEADER)
        table = re.match(r"(\|.*\n)*", rest)[0]
        rows = {line.split()[1]: line for line in table.splitlines(keepends=True)} | {release: row}
        file.seek(0)
        file.write(
            before + HEADER + "".join(rows[key] for key in sorted(rows, key=manifests.release)) + rest[len(table) :]
        )
        file.truncate()


def test_every_platform_gets_its_objects_or_is_told_why_not(own_site, release_folder, compute, request):
    site, real = own_site, crds.lean(release_folder)
    site.plane.use_crds(crds.needed(real, "Machine", "MachineSet", "AzureClusterIdentity", *KINDS.values()))
    enforce_policies(site, release_folder)
    row = f"| {release_folder.name} | {' | '.join(run(site, name, release_folder) for name in KINDS)} |\n"
    if request.config.getoption("write_docs"):
        write_row(release_folder.name, row)
    assert row in PAGE.read_text().split(HEADER)[1], "run this test with --write-docs"


def configurations(folder):
    """Each feature set with its gates, and CustomNoUpgrade with none, one or both of those that count."""
    sets = releases.feature_sets(folder)
    yield from sets.items()
    for enabled in ([], [COMMON_GATE], [f"{COMMON_GATE}VSphere"], [COMMON_GATE, f"{COMMON_GATE}VSphere"]):
        yield "CustomNoUpgrade", releases.customised(sets["Default"], enabled)


def test_the_gate_is_on_where_the_release_runs_the_provider(on, site, release_folder):
    on("vsphere")
    [operator] = releases.documents(release_folder, "payload/clusteroperator.yaml")
    reads_gates = manifests.FEATURE_GATE in operator["metadata"]["annotations"]
    for feature_set, gates in configurations(release_folder):
        releases.become(site, release_folder, feature_set, gates)
        runs = releases.is_applied(operator, feature_set, gates, {"ClusterAPI"})
        runs &= not reads_gates or f"{COMMON_GATE}VSphere" in gates["enabled"]
        [gate] = checks(status(site, "--skip-cloud"), "gate")
        assert gate["message"].startswith("on" if runs else "off"), (feature_set, gate)


def test_the_manifests_are_applied_only_where_their_namespace_is(release_folder):
    operator, namespace = releases.documents(release_folder, "payload/*.yaml")
    committed, exact = (manifests.payload(target, None) for target in (None, manifests.release(release_folder.name)))
    known = {namespace["metadata"]["annotations"].get(manifests.CAPABILITY)} - {None}
    for (feature_set, gates), capabilities in itertools.product(configurations(release_folder), (known, set())):
        cluster = (feature_set, gates, capabilities)
        runs = releases.is_applied(operator, *cluster)
        assert releases.is_applied(namespace, *cluster) or not runs
        assert {releases.is_applied(found, *cluster) for found in exact} == {runs}
        assert runs or not any(releases.is_applied(found, *cluster) for found in committed)
