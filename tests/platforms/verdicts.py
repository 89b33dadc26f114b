"""How the objects of OpenShift's own creators must be judged. The lab's Azure and GCP are where those go wrong."""

from helpers import checks, status
from lab import creators, platforms
from lab.site import MACHINE_API, NAME


def assert_verdict(site, wrong_field=None):
    """In the checklist and in `repair`."""
    report, repair = status(site), site.command("repair")
    [verified] = checks(report, "verified")
    failed = [check["message"] for check in checks(report, "drift") if check["level"] == "fail"]
    if wrong_field:
        assert verified["reason"] == "SpecDiffers" and f"spec.{wrong_field}" in verified["message"], verified
        assert len(failed) == 1 and f"spec.{wrong_field}" in failed[0], failed
        assert "oc delete" in repair.stdout or "no safe way" in repair.stderr, repair.stderr
    else:
        assert (verified["level"], failed, repair.returncode, repair.stdout) == ("ok", [], 0, ""), verified


def set_provider_spec(site, **fields):
    site.kube.patch("Machine", "master-0", MACHINE_API, spec={"providerSpec": {"value": fields}})


def judge_their_object(site, name, release):
    for kind in ("Cluster", site.infra_kind):
        site.kube.purge(kind)
    if not creators.create(site, name, release):
        return
    if name == "gcp":
        assert_verdict(site, "network.hostProject")
        set_provider_spec(site, networkInterfaces=[{"network": "shared-vpc"}])
    elif name == "azure":
        assert_verdict(site, "azureEnvironment")
        site.infrastructure("Azure", platforms.ALL[name].status | {"cloudName": "AzurePublicCloud"})
        set_provider_spec(site, publicLoadBalancer=None)
        assert_verdict(site, "networkSpec.nodeOutboundLB")
        set_provider_spec(site, publicLoadBalancer=NAME)
    assert_verdict(site)
