"""From the last release's binary to this one."""

import pytest

from helpers import QUICK_ELECTION, checks, holder, in_state, leads, status, writes
from lab import crds, platforms, tools
from lab.process import eventually
from lab.site import NAME, with_components

JOB = ("Available", "Progressing", "Degraded")


def stored(site):
    """With the resourceVersions, so that any write shows."""
    kinds = ("Cluster", site.infra_kind, "AzureClusterIdentity", "Secret")
    return [site.kube.items(kind) for kind in kinds], {kind: site.conditions()[kind] for kind in JOB}


@pytest.mark.parametrize("name", ["default", *platforms.ALL])
def test_the_new_manager_takes_over_and_changes_nothing(released, site, on, every_generated, name):
    if name == "default":
        site.plane.use_crds(crds.needed(every_generated, "OpenStackCluster", "AzureClusterIdentity"))
        site.openstack()
    else:
        on(name)
    # The new RBAC and policy come first, while the old pod still runs.
    site.install(with_components(site.folder, tools.ROOT / "kustomize" / name, "control-plane-initialized"))
    new_binary = site.binary
    site.binary = released
    old = site.start(*QUICK_ELECTION)
    site.ready()
    leads(site, old)
    site.condition("Verified", "AsExpected")
    before, lease = stored(site), site.kube.get("Lease", "infracluster-controller")

    site.binary = new_binary
    new = site.start(*QUICK_ELECTION)
    in_state(site, new, "standby")
    assert holder(site) == old.identity and old.terminate() == 0
    leads(site, new)
    site.condition("Verified", "AsExpected")
    in_state(site, new, "ready")

    assert site.kube.get("Lease", "infracluster-controller")["metadata"]["uid"] == lease["metadata"]["uid"]
    assert stored(site) == before
    assert writes(site, manager=new) == []
    assert not any(new.sent(event) for event in site.audit() if event["responseStatus"]["code"] == 403)
    assert [check["level"] for check in checks(status(site), "drift")] == ["ok"]

    # They are still its own: it keeps the Secret current, and the status marked.
    for secret, data in platforms.ALL[name].secrets.items() if name != "default" else ():
        site.secret(secret, {key: value.replace("-password", "-password-2") for key, value in data.items()})
        eventually(lambda: writes(site, "secrets", manager=new), "the rotation")
    site.kube.patch("Cluster", NAME, status={"conditions": None})
    eventually(lambda: writes(site, "clusters", manager=new), "ControlPlaneInitialized")
