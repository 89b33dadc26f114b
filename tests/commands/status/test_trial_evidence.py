"""The trial guards a step that cannot be undone, so it passes only on evidence."""

import re

import pytest

from helpers import checks, levels, make_ready, shell, status
from lab import crds
from lab.pki import LOOPBACK, Certificate
from lab.proxy import HttpProxy
from lab.site import MACHINE_API, SECRET


@pytest.fixture
def trial(site):
    site.openstack()
    site.feature_set("")
    assert status(site)["well"]


def run_on(site, version):
    site.kube.patch("ClusterVersion", "version", status={"desired": {"version": version}})


def conclusion(site, *command):
    return site.command(*command).stdout.splitlines()[-1]


def test_a_release_newer_than_any_known_is_untested(site, trial):
    for version, verdict in (("4.23.1", "well"), ("5.0.9", "well"), ("4.24.0", "unknown"), ("5.1.0", "unknown")):
        run_on(site, version)
        assert status(site)["verdict"] == verdict, version
    site.set_release("5.1.0")
    [line] = checks(status(site), "release")
    assert line["level"] == "warn" and "5.1 is untested" in line["message"] and "couldNotLook" not in line


def test_a_baseline_without_cluster_api_gets_its_later_step(site, trial):
    def provider(version, baseline):
        run_on(site, version)
        capabilities = {"baselineCapabilitySet": baseline, "additionalEnabledCapabilities": ["Build"]}
        site.kube.patch("ClusterVersion", "version", spec={"capabilities": capabilities})
        return checks(status(site), "provider")[0]

    assert (provider("4.22.0", "v4.18")["level"], provider("5.0.0", "vCurrent")["level"]) == ("ok", "ok")
    [step] = re.findall("`(.*)`", provider("4.23.0", "v4.18")["message"])
    assert conclusion(site, "status").endswith("Then take the step in the line provider.")
    assert shell(site, step).returncode == 0
    asked_for = site.kube.get("ClusterVersion", "version")["spec"]["capabilities"]["additionalEnabledCapabilities"]
    assert asked_for == ["Build", "ClusterAPI", "CompatibilityRequirements"]
    assert levels(status(site))["provider"] == "ok"


def test_no_trial_passes_in_a_feature_set_without_the_approver(site, trial):
    off = [{"name": "ClusterAPIMachineManagementOpenStack"}]
    for version, name in (
        ("4.18.0", "CustomNoUpgrade"),
        ("4.20.0", "DevPreviewNoUpgrade"),
        ("5.0.0", "DevPreviewNoUpgrade"),
    ):
        run_on(site, version)
        site.feature_set(name, {"version": version, "disabled": off})
        report = status(site)
        assert (
            report["verdict"] == "unhealthy" and "approves no certificate" in checks(report, "provider")[-1]["message"]
        )
    site.feature_set("DevPreviewNoUpgrade", {"version": "5.0.0", "enabled": off})
    assert not status(site)["well"]


def test_someone_elses_crd_does_not_bring_a_provider(site, on):
    on("baremetal")
    site.feature_set("")
    assert status(site)["well"]
    run_on(site, "4.18.0")
    assert status(site)["startWith"] == "provider"


def test_what_capo_reads_otherwise_leaves_the_trial_open(site, trial):
    site.credentials(site.clouds_yaml(verify=False))
    assert status(site)["well"]
    site.credentials(site.clouds_yaml(verify="true"))
    assert status(site)["verdict"] == "unknown"

    ca = Certificate(site.folder / "ca", "cloud-ca")
    site.front = site.cloud_front(tls=Certificate(site.folder / "cloud", "cloud", ca, LOOPBACK).serve())
    site.kube.create("ConfigMap", "cloud-provider-config", "openshift-config", data={"ca-bundle.pem": ca.pem})
    site.credentials()
    assert conclusion(site, "status").endswith("could not be checked: configuration.")
    site.credentials(cacert=ca.pem)
    assert status(site)["well"]


def test_the_proxys_answer_does_not_pass_the_trial(site, trial):
    proxy = site.stack.enter_context(HttpProxy())
    # A workstation's own proxy says nothing about the cluster.
    assert site.command("status", env={"HTTP_PROXY": proxy.url}).returncode == 0 and proxy.calls

    site.kube.create("Proxy", "cluster", spec={}, status={"httpProxy": proxy.url})
    report = status(site)
    assert (report["verdict"], levels(report)["cloud"]) == ("unknown", "ok")
    assert f"--noproxy '*' {site.front.url}" in checks(report, "proxy")[0]["message"]
    assert conclusion(site, "install", "--image=registry.invalid/manager").endswith("could not be checked: proxy.")
    # Nor does its direct way.
    assert site.command("status", env={"NO_PROXY": "*"}).returncode == 1
    site.kube.patch("Proxy", "cluster", status={"noProxy": "127.0.0.1"})
    assert status(site)["well"]


def test_where_only_the_proxy_leads_to_the_cloud_nothing_says_that_all_is_well(site):
    site.openstack()
    # The cloud's own address drops every call, and the proxy knows a second door.
    door = site.cloud_front()
    door.rewrite, site.front.intercept = site.front.rewrite, lambda _: "reset"
    proxy = site.stack.enter_context(HttpProxy(lambda url: url.replace(site.front.url, door.url)))
    site.kube.create("Proxy", "cluster", spec={}, status={"httpProxy": proxy.url})
    site.start()
    site.ready()
    make_ready(site)
    assert "which CAPO is not given" in site.condition("Verified", "CloudUnreachable", "Unknown")["message"]
    assert (status(site)["verdict"], status(site, "--skip-cloud")["verdict"]) == ("unknown", "unknown")

    site.front.intercept = lambda _: None
    site.condition("Verified", "AsExpected", timeout=90)
    report = status(site)
    assert report["well"] and levels(report)["proxy"] == "ok"


def test_the_trial_before_techpreview_passes_only_if_it_would_work(site, generated):
    site.openstack()
    site.feature_set("")
    site.plane.use_crds(crds.only(generated, OpenStackCluster=None, Cluster=None))
    site.kube.delete("ClusterOperator", "cluster-api")
    site.kube.delete("Secret", SECRET)
    site.secret(SECRET, {"clouds.yaml": site.clouds_yaml()}, MACHINE_API)
    report = status(site)
    assert (report["well"], report["trial"], levels(report)["cloud"]) == (True, True, "ok")
    assert [name for name, level in levels(report).items() if level == "warn"] == ["gate"]
    assert site.command("status").stdout.splitlines()[-1].startswith("The trial passed")
    assert (status(site, "--wait=1s")["verdict"], status(site, "--skip-cloud")["verdict"]) == ("unhealthy", "unknown")

    site.secret(SECRET, {"clouds.yaml": site.clouds_yaml({"password": "wrong-password"})}, MACHINE_API)
    assert status(site)["startWith"] == "credentials"
    (site.folder / "mine.yaml").write_text(site.clouds_yaml())
    report = status(site, "--clouds-yaml=mine.yaml")
    assert report["verdict"] == "unknown" and "were not tested" in checks(report, "credentials")[0]["message"]


def test_the_trial_prints_each_step_that_is_missing_for_cluster_api(site, generated):
    site.openstack()
    site.feature_set("")
    site.plane.use_crds(crds.only(generated, OpenStackCluster=None, Cluster=None))

    def set_status(**fields):
        site.kube.call("PATCH", site.kube.path("ClusterVersion", "version") + "/status", {"status": fields})

    def follow_the_remedy():
        report = status(site)
        assert (report["verdict"], report["startWith"]) == ("unhealthy", "provider")
        assert shell(site, re.findall("`(.*)`", checks(report, "provider")[0]["message"])[0]).returncode == 0

    needed = ["ClusterAPI", "CompatibilityRequirements"]
    site.kube.patch("ClusterVersion", "version", spec={"capabilities": {"additionalEnabledCapabilities": ["Build"]}})
    set_status(
        desired={"version": "5.0.0"}, capabilities={"knownCapabilities": needed, "enabledCapabilities": ["Build"]}
    )
    follow_the_remedy()
    asked_for = site.kube.get("ClusterVersion", "version")["spec"]["capabilities"]["additionalEnabledCapabilities"]
    assert asked_for == ["Build", *needed]
    set_status(capabilities={"enabledCapabilities": asked_for})
    assert shell(site, re.findall("`(.*)`", site.command("status").stdout.splitlines()[-1])[0]).returncode == 0
    assert levels(status(site))["gate"] == "ok"

    site.feature_set("CustomNoUpgrade", {"version": "5.0.0", "disabled": [{"name": "ClusterAPIMachineManagement"}]})
    follow_the_remedy()
    gates = site.kube.get("FeatureGate", "cluster")["spec"]["customNoUpgrade"]["enabled"]
    assert gates == ["ClusterAPIMachineManagement", "ClusterAPIMachineManagementOpenStack"]
    set_status(desired={"version": "4.20.0"})
    site.feature_set("DevPreviewNoUpgrade")
    assert "cannot get Cluster API" in checks(status(site), "provider")[0]["message"]
    site.feature_set("")
    site.kube.delete("ClusterVersion", "version")
    assert status(site)["verdict"] == "unknown"


def test_a_release_without_the_provider_fails_the_trial_with_no_cloud_to_ask(site):
    site.openshift("BareMetal", {})
    site.feature_set("")
    report = status(site, "--skip-cloud")
    assert (report["verdict"], levels(report)["provider"]) == ("unknown", "ok")
    site.kube.patch("ClusterVersion", "version", status={"desired": {"version": "4.18.0"}})
    done = site.command("status", "--skip-cloud", env={"RELEASE_VERSION": "2026.1"})
    assert done.returncode == 1 and "FAIL  provider      UnsupportedByRelease" in done.stdout
    assert "would create" not in done.stdout + done.stderr
    assert status(site, "--skip-cloud")["verdict"] == "unhealthy"
