"""kustomize/ and manifests/, on the real API server."""

import re
import subprocess

import pytest
import yaml

from helpers import (
    OTHERS,
    QUICK_ELECTION,
    holder,
    in_state,
    leads,
    reconciles,
    renewals,
    unused_rules,
    use_the_rules_for_the_placeholder,
)
from lab import crds, manifests, tools
from lab.kube import NAMESPACE, ApiError
from lab.process import eventually
from lab.site import kustomize, with_components

KUSTOMIZE = tools.ROOT / "kustomize"
OVERLAYS = sorted(path for path in KUSTOMIZE.iterdir() if path.name not in ("base", "components", "vsphere-4.16"))
OPTIONAL = ["control-plane-initialized", "standby"]


def one(objects, kind):
    [found] = (o for o in objects if o["kind"] == kind)
    return found


@pytest.fixture
def everything(tmp_path):
    return kustomize(with_components(tmp_path, KUSTOMIZE / "default", *OPTIONAL))


def test_manifests_are_not_stale():
    assert manifests.on_disk() == manifests.render(), "run hack/manifests"


def test_every_object_is_marked_for_the_payload_and_is_ours_alone(everything):
    for found in (*everything, *(o for overlay in OVERLAYS for o in kustomize(overlay))):
        annotations = found["metadata"]["annotations"]
        assert "TechPreviewNoUpgrade" in annotations["release.openshift.io/feature-set"]
        assert annotations["include.release.openshift.io/self-managed-high-availability"] == "true"
        assert found["metadata"]["name"].startswith("infracluster-controller") and found["kind"] != "Namespace"
    assert one(everything, "Deployment")["spec"]["replicas"] == 2


def test_the_parts_refer_to_each_other(everything):
    pod, service = one(everything, "Deployment")["spec"]["template"], one(everything, "Service")
    [container], monitor = pod["spec"]["containers"], one(everything, "ServiceMonitor")["spec"]
    for selector in (
        service["spec"]["selector"],
        one(everything, "NetworkPolicy")["spec"]["podSelector"]["matchLabels"],
    ):
        assert selector.items() <= pod["metadata"]["labels"].items()
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert service["metadata"]["labels"][monitor["jobLabel"]] == "infracluster-controller"
    assert monitor["endpoints"][0]["tlsConfig"]["serverName"] == f"{service['metadata']['name']}.{NAMESPACE}.svc"
    assert {port["name"]: port["containerPort"] for port in container["ports"]} == {"healthz": 8081, "metrics": 8443}
    assert pod["spec"]["volumes"][0]["secret"]["secretName"] in service["metadata"]["annotations"].values()
    assert f"--metrics-cert-dir={container['volumeMounts'][0]['mountPath']}" in container["args"]
    version = re.search(r'^version = "(.*)"', (tools.ROOT / "Cargo.toml").read_text(), re.M)[1]
    assert (
        container["image"].endswith(f":{version}")
        and f"ARG VERSION={version}\n" in (tools.ROOT / "Dockerfile").read_text()
    )


def test_the_image_pins_the_rust_that_the_crate_needs():
    needed = re.search(r'^rust-version = "(.*)"', (tools.ROOT / "Cargo.toml").read_text(), re.M)[1]
    assert f"/rust:{needed}." in (tools.ROOT / "Dockerfile").read_text()


@pytest.mark.parametrize("flag", ["--release=4", "--release=4.14", "--runbooks=docs/troubleshooting.md"])
def test_hack_manifests_refuses_what_is_no_release_or_url(flag, tmp_path):
    done = subprocess.run([tools.ROOT / "hack/manifests", flag, f"--output={tmp_path}"], capture_output=True, text=True)
    assert (done.returncode, "is not" in done.stderr, list(tmp_path.iterdir())) == (2, True, [])


def test_hack_manifests_takes_the_release_and_the_runbooks(tmp_path):
    flags = ("--release=4.22.3", "--runbooks=https://docs.invalid/page", f"--output={tmp_path}")
    tools.run(tools.ROOT / "hack/manifests", *flags, what="render")
    text = "".join(path.read_text() for path in tmp_path.iterdir())
    assert "feature-gate: ClusterAPIMachineManagement" in text and "feature-set" not in text
    assert text.count("runbook_url: https://docs.invalid/page#infracluster") == text.count("- alert:") > 0


def test_everything_passes_strict_validation(site, every_crd, everything):
    site.plane.use_crds(
        site.plane.crds | {name: every_crd.get(name, crd) for name, crd in crds.stand_ins(OTHERS).items()}
    )
    payload = [
        o for name, text in manifests.on_disk().items() if name.endswith(".yaml") for o in yaml.safe_load_all(text)
    ]
    assert len(payload) == len(kustomize(KUSTOMIZE / "default"))
    for found in (*payload, *everything, *(o for overlay in OVERLAYS for o in kustomize(overlay))):
        site.kube.apply(found, dry_run=True)
    with pytest.raises(ApiError, match="typo"):
        site.kube.apply({**one(payload, "Service"), "typo": 1}, dry_run=True)


def test_the_pod_passes_the_restricted_level(site):
    site.kube.create(
        "Namespace", "restricted", metadata={"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    )
    site.kube.create("ServiceAccount", "infracluster-controller", "restricted")
    spec = one(kustomize(KUSTOMIZE / "default"), "Deployment")["spec"]["template"]["spec"]
    assert spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"]
    site.kube.create("Pod", "ours", "restricted", spec=spec)
    with pytest.raises(ApiError, match="PodSecurity"):
        site.kube.create("Pod", "loose", "restricted", spec={**spec, "securityContext": {}})


def test_every_granted_rule_is_used(site):
    site.openstack()
    manager = site.start(*QUICK_ELECTION)
    site.ready()
    in_state(site, manager, "ready")
    use_the_rules_for_the_placeholder(site)
    manager.terminate()
    assert unused_rules(site) == set()


def test_missing_rights_are_named_on_the_cluster_operator(site):
    site.openstack()
    site.expects_denials, site.plane.overlay = True, None
    site.kube.delete("RoleBinding", "infracluster-controller-openstack", "openshift-machine-api")
    site.start()
    assert "machines" in site.condition("Degraded", "AccessDenied")["message"]
    site.install()
    site.ready()


@pytest.mark.parametrize("load_balancer", ["OpenShiftManagedDefault", "UserManaged"])
def test_side_by_side_with_the_go_original(site, peer, load_balancer):
    site.openstack(loadBalancer={"type": load_balancer})
    go, ours = site.start("--leader-elect", peer=peer), site.start()
    leads(site, ours)
    eventually(lambda: holder(site, "infracluster-leader-election-capo"), "the original to lead")
    go.wait_for_log("Starting workers")
    site.ready()
    site.condition("Degraded", "AsExpected", "False")
    renewals(site, 2, "infracluster-leader-election-capo")
    reconciles(site, ours)
    version = site.kube.get("ClusterOperator", "cluster-api")["metadata"]["resourceVersion"]
    renewals(site, 2, "infracluster-leader-election-capo")
    reconciles(site, ours)
    assert site.kube.get("ClusterOperator", "cluster-api")["metadata"]["resourceVersion"] == version
    created = [
        e["objectRef"]["resource"]
        for e in site.plane.audit(site.audit_offset)
        if e["verb"] == "create" and e["responseStatus"]["code"] == 201
    ]
    assert [resource for resource in created if resource.endswith("clusters")] == ["openstackclusters", "clusters"]
    assert go.alive and ours.alive
