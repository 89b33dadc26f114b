"""OpenShift 4.15's CAPO deletes the server named like its bastion. Nothing of ours gives it the occasion."""

import re

from helpers import answer, checks, expected_spec, plan, refusal, shell, status, writes
from lab import crds
from lab.site import NAME
from lab.workers import Tenant


def test_no_object_is_created_while_that_would_destroy_a_server(site, generated, compute):
    site.plane.use_crds(crds.only(generated, OpenStackCluster="v1alpha7"))
    site.cloud, tenant = compute, Tenant(compute)
    compute.topologies[tenant.facts["name"]] = tenant.facts
    site.openstack(tenant.facts["name"])
    tenant.boot(f"{NAME}-bastion-of-another")
    right = plan(site)[0]
    assert right == expected_spec(tenant.facts, "v1alpha7")
    site.kube.create("OpenStackCluster", NAME, spec=right | {"subnet": {"id": "gone"}})
    (site.folder / "steps.sh").write_text(site.command("repair").stdout)

    server = tenant.boot(f"{NAME}-bastion")
    followed = shell(site, "sh steps.sh")
    assert followed.returncode == 1 and "ServerWouldBeDeleted" in followed.stderr
    assert site.object("OpenStackCluster")["spec"]["subnet"] == {"id": "gone"}
    site.kube.purge("OpenStackCluster")

    replies = [answer(200, {"servers": []})]
    site.front.intercept = lambda call: replies.pop() if replies and "/servers" in call.path else None
    assert re.search(f"`openstack server set --name \\S+ {server}`", refusal(site, "ServerWouldBeDeleted"))
    assert not replies
    site.start()
    site.condition("Degraded", "ServerWouldBeDeleted")
    assert writes(site, "openstackclusters", "clusters") == []
    site.feature_set("")
    report = status(site)
    assert (report["trial"], report["verdict"], checks(report, "cloud")[0]["reason"]) == (
        True,
        "unhealthy",
        "ServerWouldBeDeleted",
    )
    site.front.intercept = lambda call: answer(503, "busy") if "/servers" in call.path else None
    refusal(site, "CloudError")
