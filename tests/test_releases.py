"""Each platform's objects, under the CRDs and the TechPreview gates of each OpenShift release."""

import json

import yaml

from helpers import levels, refusal, status
from lab import crds, platforms
from lab.site import MACHINE_API

FIRST_RELEASE = {"vsphere": "4.16", "azure": "4.18", "baremetal": "4.19"}


def be(site, folder):
    version = f"{folder.name}.0"
    path = site.kube.path("ClusterVersion", "version")
    stored = site.kube.call("GET", path)
    stored["status"]["desired"]["version"] = version
    site.kube.call("PUT", f"{path}/status", stored)
    [gates] = yaml.safe_load((folder / "featuregates/TechPreviewNoUpgrade.yaml").read_text())["status"]["featureGates"]
    site.feature_set("TechPreviewNoUpgrade", gates | {"version": version})


def test_every_platform_is_admitted_or_told_why_not(site, release_folder):
    real = crds.from_folder(release_folder)
    kinds = [platform.kind for platform in platforms.ALL.values()]
    site.plane.use_crds(crds.needed(real, "OpenStackCluster", "AzureClusterIdentity", *kinds))
    for name in ("openstack", *platforms.ALL):
        site.clear()
        platform = platforms.ALL.get(name)
        if platform and not crds.name_of(real, platform.kind):
            site.openshift(platform.type, platform.status)
            be(site, release_folder)
            assert f"with one is {FIRST_RELEASE[name]}." in refusal(site, "UnsupportedByRelease")
            continue
        if platform:
            platforms.install(site, name)
        else:
            site.openstack()
        be(site, release_folder)
        assert levels(status(site, "--skip-cloud"))["gate"] == "ok", name
        if name == "gcp" and release_folder.name in ("4.15", "4.16"):
            assert "shared VPC" in refusal(site, "UnsupportedByRelease")
            own_network = {"providerSpec": {"value": {"networkInterfaces": [{"network": "own"}]}}}
            site.kube.patch("Machine", "master-0", MACHINE_API, spec=own_network)
        done = site.command("plan", "-ojson")
        assert done.returncode == 0, done.stderr
        objects = json.loads(done.stdout)["items"]
        for each in objects:
            site.kube.apply(each, dry_run=True)
        assert name != "powervs" or "workspace-1" in json.dumps(objects)
