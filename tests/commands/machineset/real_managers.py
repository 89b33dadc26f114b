"""A cluster under the real Cluster API and CAPO, on the lab's Nova."""

from lab import releases, tools, worker_managers, workers
from lab.control_plane import ControlPlane
from lab.process import eventually
from lab.site import MACHINE_API, Site, prepare, with_components
from lab.workers import Tenant

PATIENCE = 300
FIXTURES = ("managers_home", "compute", "stack", "tmp_path", "binary", "generated")


def start(request, layout, before=lambda site, tenant: None):
    """Has a control plane of its own, since webhooks and finalizers would outlast a test."""
    home, compute, stack, folder, binary, generated = map(request.getfixturevalue, FIXTURES)
    shipped = request.config.getoption("releases")
    assert shipped, "this test needs --releases"
    (folder / "plane").mkdir()
    plane = ControlPlane(stack, folder / "plane")
    prepare(plane)
    plane.use_crds(generated | workers.stand_ins() | worker_managers.their_crds(home))
    site, tenant = Site(stack, folder, plane, binary, compute), Tenant(compute, layout)
    site.patience = 2 * PATIENCE
    site.secrets = ["-password", "gAAAA"]
    stack.enter_context(plane.controller_manager("replicaset", "disruption", "clusterrole-aggregation"))
    releases.grant_rights(site, shipped.resolve() / home.name)
    tenant.install(site)
    site.set_release(f"{home.name}.0")
    # The managers write to the cloud, so they go round the proxy.
    clouds = site.clouds_yaml({"auth_url": f"{compute.keystone}/v3"})
    site.credentials(clouds)
    site.secret("openstack-cloud-credentials", {"clouds.yaml": clouds}, MACHINE_API)
    for manager in worker_managers.start_cluster_api(site, home):
        stack.callback(lambda m=manager: print(*[at for at in m.log.splitlines() if at[:1] == "E"][-8:], sep="\n"))
    site.install(with_components(folder, tools.ROOT / "kustomize/default", "control-plane-initialized"))
    before(site, tenant)
    site.manager = site.start("--leader-elect=false")
    site.ready(PATIENCE)
    eventually(lambda: site.object("Cluster").get("status", {}).get("phase") == "Provisioned", "the Cluster", 120)
    return site, tenant
