"""`repair`: its steps are run as printed. test_worker_managers.py runs them under Cluster API and CAPO."""

import re
import signal
import subprocess

import pytest
import yaml

from helpers import checks, deploy, expected_spec, make_ready, other_network, shell, status
from lab import crds, creators, workers
from lab.kube import CAPI_MACHINE, NAMESPACE
from lab.process import eventually, free_port
from lab.site import NAME

PAUSE = "infracluster.openshift.io/paused"
FINALIZER = "openstackcluster.infrastructure.cluster.x-k8s.io"
CREATORS = ("cluster-capi-operator", "capo-infracluster-controller")
THEIR_OVERRIDE = {"group": "apps", "kind": "Deployment", "namespace": "a", "name": "b", "unmanaged": True}


def wrong(site, topology="standard", **change):
    spec = expected_spec(site.openstack(topology)) | {"network": {"id": other_network(site)}} | change
    return site.kube.create("OpenStackCluster", NAME, metadata={"finalizers": [FINALIZER]}, spec=spec)


@pytest.fixture(autouse=True)
def loose_schemas(site, generated):
    """The generated ones lack the fields that only others write."""
    site.plane.use_crds(crds.schemaless(generated, "OpenStackCluster", "Cluster") | workers.stand_ins())


def save(site, *flags):
    """All but the last step, which waits for a provider."""
    done = site.command("repair", *flags)
    assert done.returncode == 0, done.stderr
    print(done.stdout)
    steps, last = done.stdout.rstrip().rsplit("\n", 1)
    assert last.startswith("infracluster-controller status --wait")
    (site.folder / "steps.sh").write_text(steps + "\n")
    return steps


def follow(site, *flags):
    steps = save(site, *flags)
    followed = shell(site, "sh steps.sh")
    assert followed.returncode == 0 and "stopped early" not in followed.stderr, followed.stderr
    return steps


def refusal(site):
    done = site.command("repair")
    assert (done.returncode, done.stdout) == (1, "") and done.stderr.startswith("error: There"), done.stdout
    return done.stderr


def beside_the_creators(site, **change):
    old = wrong(site, **change)
    site.start()
    site.ready()
    site.kube.patch("ClusterVersion", "version", spec={"overrides": [THEIR_OVERRIDE]})
    for name in CREATORS:
        deploy(site, name)
    return old


def pod_of_the_operator(site, **fields):
    spec = {"serviceAccountName": "infracluster-controller", "containers": [{"name": "a", "image": "a"}]}
    site.kube.create("Pod", "cluster-capi-operator-abc", spec=spec, **fields)
    site.stack.callback(site.kube.delete, "Pod", "cluster-capi-operator-abc")


def assert_nothing_is_left_stopped(site):
    assert [site.kube.get("Deployment", name)["spec"]["replicas"] for name in CREATORS] == [1, 1]
    assert site.kube.get("ClusterVersion", "version")["spec"]["overrides"] == [THEIR_OVERRIDE]
    assert PAUSE not in site.kube.get("ClusterOperator", "cluster-api")["metadata"].get("annotations", {})
    assert "paused" not in site.object("Cluster")["spec"]
    assert not site.object("OpenStackCluster")["metadata"].get("annotations")


def test_the_steps_replace_the_object_and_put_back_all_that_they_stop(site):
    old = beside_the_creators(site, controlPlaneEndpoint={"host": "a.invalid", "port": 6443})
    owner = {"apiVersion": "config.openshift.io/v1", "kind": "ClusterOperator", "name": "cluster-api", "uid": "1"}
    pod_of_the_operator(site, status={"phase": "Failed", "reason": "Evicted"})
    cluster = site.kube.patch("Cluster", NAME, metadata={"ownerReferences": [owner]})
    site.kube.create(CAPI_MACHINE, "worker-a", spec={"clusterName": NAME})
    assert site.command("repair").returncode == 0 and site.object("OpenStackCluster") == old

    steps = follow(site).partition("# 1.")[2]
    # The operator would restart the original, and its webhook must be back before the Cluster is changed.
    order = re.findall(r'deployment (\S+) --replicas=(\d)|"paused":(\w+)', steps)
    first, second = CREATORS
    assert ["".join(each) for each in order] == ["true", f"{first}0", f"{second}0", f"{second}1", f"{first}1", "null"]
    assert f'"name":"{first}"' in steps and f'"name":"{second}"' not in steps
    right = expected_spec(site.facts)
    assert site.object("OpenStackCluster", unlike=old)["spec"] == right
    after = site.object("Cluster")
    assert after["metadata"]["uid"] == cluster["metadata"]["uid"] and "ownerReferences" not in after["metadata"]
    assert after["spec"]["controlPlaneEndpoint"] == right["controlPlaneEndpoint"]
    assert_nothing_is_left_stopped(site)
    site.condition("Verified", "AsExpected")
    done = site.command("repair")
    assert (done.returncode, done.stdout) == (0, "") and "nothing to repair" in done.stderr

    again = shell(site, "sh steps.sh")
    assert again.returncode == 1 and "another object" in again.stderr
    assert yaml.safe_load((site.folder / f"{NAME}-old.yaml").read_text())["spec"] == old["spec"]


def test_whichever_command_fails_the_script_stops_and_its_advice_puts_all_back(site):
    old = beside_the_creators(site)
    save(site)
    shell(site, "true")
    # An `oc` that fails from its nth call on, and a `sleep` that does not.
    failing = site.folder / "failing"
    failing.mkdir()
    count = f'echo >> calls; [ "$(wc -l < calls)" -lt "$FAIL_AT" ] && exec {site.folder}/bin/oc "$@"'
    for name, text in (("oc", count), ("sleep", "true")):
        (failing / name).write_text(f"#!/bin/sh\n{text}\n")
        (failing / name).chmod(0o755)
    for call in range(1, 40):
        done = shell(site, f": > calls; PATH={failing}:$PATH FAIL_AT={call} REPAIR_PATIENCE=0 sh steps.sh")
        if done.returncode == 0:
            break
        assert len((site.folder / "calls").read_text()) == call, "it went on after a failure"
        undone = shell(site, done.stderr.partition("all that it stopped:\n")[2])
        assert undone.returncode == 0, undone.stderr
        assert_nothing_is_left_stopped(site)
        if site.object("OpenStackCluster")["spec"] != old["spec"]:
            site.kube.patch("OpenStackCluster", NAME, spec=old["spec"])
            save(site)
    assert call > 15 and site.object("OpenStackCluster")["spec"] == expected_spec(site.facts)


def test_a_wait_that_never_ends_is_given_up_and_an_interrupt_says_how_to_undo(site):
    old = beside_the_creators(site)
    pod_of_the_operator(site)
    save(site)
    done = shell(site, "REPAIR_PATIENCE=2 sh steps.sh")
    assert done.returncode == 1 and f"Gave up waiting for: has_no_pod {NAMESPACE}" in done.stderr
    said = site.command("repair").stderr
    for command in re.findall(r"warning: .*`(oc .*)`", said):
        assert shell(site, command).returncode == 0
    assert_nothing_is_left_stopped(site)

    env = {"PATH": f"{site.folder}/bin:/usr/bin:/bin", "KUBECONFIG": site.plane.admin_kubeconfig, "HOME": site.folder}
    with subprocess.Popen(["sh", "steps.sh"], cwd=site.folder, env=env, stderr=subprocess.PIPE, text=True) as script:
        eventually(lambda: "paused" in site.object("Cluster")["spec"], "the pause")
        script.send_signal(signal.SIGTERM)
        assert "stopped early" in script.stderr.read()
    assert script.returncode == 1 and site.object("OpenStackCluster") == old


def test_what_has_come_in_the_way_since_stops_the_script_before_it_changes_anything(site, generated):
    old = beside_the_creators(site)
    save(site)
    site.kube.patch("ClusterVersion", "version", spec={"overrides": [THEIR_OVERRIDE, THEIR_OVERRIDE | {"name": "c"}]})
    assert "overrides have changed" in shell(site, "sh steps.sh").stderr
    site.kube.patch("ClusterVersion", "version", spec={"overrides": [THEIR_OVERRIDE]})

    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["openstackclusters"]}
    hook = {"name": "down.lab.invalid", "rules": [rule], "sideEffects": "None", "admissionReviewVersions": ["v1"]}
    hook["clientConfig"] = {"url": f"https://127.0.0.1:{free_port()}"}
    site.kube.create("ValidatingWebhookConfiguration", "down", webhooks=[hook])
    eventually(lambda: "webhook" in shell(site, f"oc create -f {NAME}-new.yaml --dry-run=server").stderr, "the webhook")
    assert "down.lab.invalid" in shell(site, "sh steps.sh").stderr and site.object("OpenStackCluster") == old
    assert_nothing_is_left_stopped(site)


def test_on_another_platform_it_needs_a_manager_and_what_the_object_owns_stays(on, site):
    on("powervs")
    site.plane.use_crds(crds.schemaless(site.plane.crds, site.infra_kind, "Cluster"))
    creators.create(site, "powervs", (4, 21))
    old = site.kube.patch(site.infra_kind, NAME, spec={"zone": "lon04"})
    owner = {"apiVersion": old["apiVersion"], "kind": old["kind"], "name": NAME, "uid": old["metadata"]["uid"]}
    site.secret("an-image", {})
    site.kube.patch("Secret", "an-image", metadata={"ownerReferences": [owner]})
    assert "Install or resume it first" in refusal(site)
    site.start()
    site.ready()
    site.stack.enter_context(site.plane.controller_manager())
    follow(site)
    eventually(lambda: site.object(site.infra_kind, unlike=old).get("status", {}).get("ready"), "the mark")
    assert "ownerReferences" not in site.kube.get("Secret", "an-image")["metadata"]


def test_a_cluster_that_names_another_object_is_corrected_in_place(site):
    site.openstack()
    site.start()
    site.ready()
    make_ready(site)
    old = site.object("OpenStackCluster")
    site.kube.patch("Cluster", NAME, spec={"infrastructureRef": {"name": "another"}})
    site.condition("Ready", "WrongReference", "False")
    assert "oc delete" not in follow(site)
    site.condition("Verified", "AsExpected")
    assert site.object("OpenStackCluster") == old


def test_dead_credentials_are_no_obstacle_to_an_administrator_with_their_own(site):
    identity = {"name": "absent", "cloudName": "openstack"}
    wrong(site, identityRef=identity)
    assert "CredentialsMissing" in refusal(site)
    (site.folder / "mine.yaml").write_text(site.clouds_yaml())
    follow(site, "--clouds-yaml=mine.yaml")
    assert site.object("OpenStackCluster")["spec"] == expected_spec(site.facts) | {"identityRef": identity}


def test_a_tie_needs_a_choice_and_a_pause_stays(site):
    wrong(site, "tie")
    site.kube.patch("ClusterOperator", "cluster-api", metadata={"annotations": {PAUSE: "true"}})
    assert "`infracluster-controller repair --network ID`" in refusal(site)
    assert PAUSE not in follow(site, f"--network={site.facts['network']}")
    assert site.object("OpenStackCluster")["spec"]["network"] == {"id": site.facts["network"]}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"spec": {"managedSubnets": [{"cidr": "10.0.0.0/24"}]}}, "Do not delete"),
        ({"metadata": {"finalizers": [FINALIZER, "example.com/backup"]}}, "example.com/backup"),
    ],
)
def test_an_object_that_owns_something_or_that_another_holds_gets_no_steps(site, change, expected):
    wrong(site)
    site.kube.patch("OpenStackCluster", NAME, **change)
    assert expected in refusal(site)


def test_a_policy_that_guards_the_object_gets_no_steps(site):
    wrong(site)
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["DELETE"], "resources": ["openstackclusters"]}
    # It lets everything through, since the API server would go on enforcing it for a moment after the test.
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "true"}]}
    for kind, spec in (
        ("ValidatingAdmissionPolicy", policy),
        ("ValidatingAdmissionPolicyBinding", {"policyName": "protect", "validationActions": ["Deny"]}),
    ):
        assert site.command("repair").returncode == 0
        site.kube.create(kind, "protect", spec=spec)
        site.stack.callback(site.kube.delete, kind, "protect")
    assert "ValidatingAdmissionPolicy protect" in refusal(site)


def test_a_right_object_in_other_words_is_left_alone(site):
    spec = expected_spec(site.openstack()) | {"subnets": [{"filter": {"ipVersion": 4}}], "tags": ["mine"]}
    site.kube.create("OpenStackCluster", NAME, spec=spec)
    done = site.command("repair")
    assert (done.returncode, done.stdout) == (0, "")
    assert [check["level"] for check in checks(status(site), "drift")] == ["warn", "warn"]
