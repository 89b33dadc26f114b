"""docs/tenants.md as printed, under Cluster API, its kubeadm provider and CAPO, on the lab's cloud.

Helm and clusterctl are real. Kamaji and the kubelets are stand-ins.
"""

import base64
import re
import secrets

import pytest

from classes import provide
from helpers import denial, shell
from lab import kamaji, providers, tools
from lab.compute import upload
from lab.control_plane import ControlPlane
from lab.kube import CAPI_MACHINE, CAPI_MACHINE_SET, racing
from lab.kubelets import HEALTHY
from lab.process import eventually, repeating
from lab.topologies import Project, Session

TENANTS, PATIENCE = "tenants", 400
MANAGERS = {
    "capi": ["--feature-gates=ClusterTopology=true", *providers.NO_MIGRATION],
    "cabpk": providers.NO_MIGRATION,
    "capo": [],
}


def blocks(heading):
    """The commands of each block, without the output that the page shows."""
    section = (tools.ROOT / "docs/tenants.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    found = re.findall(r"```(sh|console)\n(.*?)\n```", section, re.S)
    return [text if language == "sh" else text.splitlines()[0].removeprefix("$ ") for language, text in found]


def do(site, commands):
    done = shell(site, f"export CLUSTERCTL_DISABLE_VERSIONCHECK=true\n{commands}", timeout=PATIENCE)
    said = done.stdout + done.stderr
    print(f"$ {commands}\n{said}")
    assert done.returncode == 0 and "-password" not in said and "clouds.yaml:" not in said
    return said


@pytest.fixture
def site(providers_home, own_site, compute, stack, tmp_path):
    """A management cluster as the page prepares it, and a new project of the cloud."""
    if not (providers_home / "charts").exists():
        pytest.skip("ignored without upstream/charts in --peers")
    site = own_site
    theirs = providers.their_crds(providers_home, *MANAGERS, whole=["clusters.cluster.x-k8s.io"])
    site.plane.use_crds(theirs | kamaji.stand_ins())
    provide(site)
    for project, flags in MANAGERS.items():
        manager = providers.with_webhooks(site, providers_home, project, *flags)
        stack.callback(lambda m=manager: print(*[at for at in m.log.splitlines() if at[:1] == "E"][-8:], sep="\n"))
    probe = {"template": {"spec": {"flavor": "a", "image": {"filter": {"name": "a"}}, "providerID": "a"}}}
    eventually(
        lambda: "webhook" in denial(lambda: site.kube.replace("OpenStackMachineTemplate", "a", "default", spec=probe)),
        "the webhooks",
    )
    stack.enter_context(site.plane.controller_manager())
    shell(site, "true")
    for program in ("helm", "clusterctl"):
        (site.folder / "bin" / program).symlink_to(providers_home / program)
    for repository in ("cilium", "cpo"):
        (site.folder / repository).symlink_to(providers_home / "charts")

    site.facts, site.front = Project(compute.admin(), f"blue-{secrets.token_hex(3)}").facts, site.cloud_front()
    site.session = Session(compute.keystone, compute.neutron, site.facts["name"], site.facts["password"])
    upload(site.session, compute.compute["glance"], "ubuntu-capi-image-v1.33.2")
    (tmp_path / "hosted").mkdir()
    site.hosted = ControlPlane(stack, tmp_path / "hosted", "--allow-privileged")
    with repeating(kamaji.Kamaji(site, TENANTS, site.hosted).step), repeating(lambda: join_the_workers(site)):
        yield site


def join_the_workers(site):
    nodes = {node["metadata"]["name"] for node in site.hosted.kube.items("Node")}
    for machine in site.kube.items(CAPI_MACHINE, TENANTS):
        name, server = machine["metadata"]["name"], machine["spec"].get("providerID")
        if server and name not in nodes and "nodeRef" not in machine.get("status", {}):
            with racing():
                site.hosted.kube.create("Node", name, spec={"providerID": server}, status=HEALTHY)


def in_the_cloud(site):
    compute, neutron = site.cloud.compute, site.session.neutron
    own = f"project_id={site.session.claims['project']['id']}"
    urls = {kind: f"{neutron}/{kind.replace('_', '-')}?{own}" for kind in ("networks", "routers", "security_groups")}
    urls |= {"ports": f"{neutron}/ports?{own}", "servers": f"{compute['nova']}/servers/detail"}
    urls["volumes"] = f"{compute['cinder']}/volumes/detail"
    found = {kind: site.session.call("GET", url).json()[kind] for kind, url in urls.items()}
    return {kind: [each for each in items if each["name"] != "default"] for kind, items in found.items()}


def settled_workers(site, unlike=()):
    def names():
        machines = site.kube.items(CAPI_MACHINE, TENANTS)
        found = {each["metadata"]["name"] for each in machines}
        are_running = all(each.get("status", {}).get("phase") == "Running" for each in machines)
        return are_running and len(found) == 2 and found.isdisjoint(unlike) and found

    return eventually(names, "two new workers", PATIENCE)


@pytest.mark.changes("update secrets.core/blue-1")
def test_from_a_class_to_a_changed_cluster_and_back_to_nothing(site):
    def write_the_password(password):
        clouds = site.clouds_yaml({"auth_url": f"{site.cloud.keystone}/v3", "password": password})
        (site.folder / "clouds.yaml").write_text(clouds)

    def password_in_the_tenant():
        secret = site.hosted.kube.get("Secret", "cloud-config", "kube-system")
        return secret and re.search(r"password: (\S+)", base64.b64decode(secret["data"]["clouds.yaml"]).decode())[1]

    write_the_password(site.facts["password"])
    make_the_class, render_the_charts, apply_the_addons, make_the_cluster, look = blocks("Make a cluster on OpenStack")
    do(site, make_the_class)
    do(site, render_the_charts)
    assert "warning" not in do(site, apply_the_addons)
    # The lab's cloud has several external networks.
    external = site.cloud.topologies["standard"]["external"]
    do(site, f"{make_the_cluster} --set external_id={external} --set worker_root_disk=40")
    first = settled_workers(site)
    made = in_the_cloud(site)
    assert {server["name"] for server in made["servers"]} == first and len(made["networks"]) == 1
    assert [router["external_gateway_info"]["network_id"] for router in made["routers"]] == [external]
    assert [volume["availability_zone"] for volume in made["volumes"]] == ["az1"] * 2
    shown = do(site, look)
    assert "MachineDeployment/blue-workers" in shown and all(f"{name}   Ready" in shown for name in first)

    def daemon_sets():
        return {each["metadata"]["name"]: each for each in site.hosted.kube.items("DaemonSet", "kube-system")}

    eventually(lambda: {"cilium", "openstack-cloud-controller-manager"} <= daemon_sets().keys(), "the add-ons", 120)
    pod = daemon_sets()["openstack-cloud-controller-manager"]["spec"]["template"]["spec"]
    assert "nodeSelector" not in pod and pod["tolerations"] == [{"operator": "Exists"}]
    assert password_in_the_tenant() == site.facts["password"]

    changed = {"user": {"password": "a-new-password"}}
    admin = site.cloud.admin()
    admin.call("PATCH", f"{admin.keystone}/users/{site.facts['user_id']}", changed)
    write_the_password("a-new-password")
    said = do(site, apply_the_addons)
    assert re.findall(r"The manifest (.*)", said) == ["Secret kube-system/cloud-config changes."] and "blue." in said
    eventually(lambda: password_in_the_tenant() == "a-new-password", "the new password", 120)
    do(site, *blocks("Change an add-on"))
    site.session = Session(site.cloud.keystone, site.cloud.neutron, site.facts["name"], "a-new-password")

    assert "replace the machines of the pool workers" in do(site, *blocks("Change a cluster or a class"))
    second = settled_workers(site, unlike=first)
    flavors = site.session.call("GET", f"{site.cloud.compute['nova']}/flavors").json()["flavors"]
    [larger] = (flavor["id"] for flavor in flavors if flavor["name"] == "m1.xlarge")
    assert {each["name"]: each["flavor"]["id"] for each in in_the_cloud(site)["servers"]} == dict.fromkeys(
        second, larger
    )
    stuck = site.command("cluster", "blue", "-n", TENANTS, "--update", "--set=node_cidr=10.9.0.0/20")
    assert stuck.returncode == 1 and "node_cidr cannot change" in stuck.stderr

    do(site, *blocks("Delete a cluster"))
    eventually(lambda: not any(in_the_cloud(site).values()), "an empty project", 120)
    kinds = (CAPI_MACHINE, CAPI_MACHINE_SET, "MachineDeployment", "OpenStackCluster", "OpenStackServer", kamaji.KIND)
    eventually(lambda: not any(site.kube.items(kind, TENANTS) for kind in kinds), "every object to go")
    eventually(lambda: len(site.kube.items("OpenStackMachineTemplate", TENANTS)) == 1, "only the class's template")
