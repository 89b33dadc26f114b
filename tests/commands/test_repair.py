"""`repair`: its steps are run as printed. test_worker_managers.py runs them under Cluster API and CAPO."""

import pytest
import yaml

from helpers import checks, deploy, expected_spec, other_network, shell, status
from lab import crds, workers
from lab.kube import CAPI_MACHINE
from lab.site import NAME

PAUSE = "infracluster.openshift.io/paused"


def wrong(site, topology="standard", **change):
    spec = expected_spec(site.openstack(topology)) | {"network": {"id": other_network(site)}} | change
    return site.kube.create("OpenStackCluster", NAME, spec=spec)


def follow(site, *flags):
    """All but the last step, which waits for a provider."""
    done = site.command("repair", *flags)
    assert done.returncode == 0, done.stderr
    print(done.stdout)
    steps, last = done.stdout.rstrip().rsplit("\n", 1)
    assert last.startswith("infracluster-controller status --wait")
    followed = shell(site, steps)
    assert followed.returncode == 0, followed.stderr
    return done.stdout


def refusal(site):
    done = site.command("repair")
    assert (done.returncode, done.stdout) == (1, ""), done.stdout
    return done.stderr


def test_the_steps_replace_the_object_and_put_back_all_that_they_stop(site):
    old = wrong(site, controlPlaneEndpoint={"host": "a.invalid", "port": 6443})
    site.start()
    site.ready()
    owner = {"apiVersion": "config.openshift.io/v1", "kind": "ClusterOperator", "name": "cluster-api", "uid": "1"}
    cluster = site.kube.patch("Cluster", NAME, metadata={"ownerReferences": [owner]})
    deploy(site, "capo-infracluster-controller")
    assert site.command("repair").returncode == 0 and site.object("OpenStackCluster") == old

    assert "Stop capo-infracluster-controller" in follow(site)
    right = expected_spec(site.facts)
    assert site.object("OpenStackCluster", unlike=old)["spec"] == right
    assert yaml.safe_load((site.folder / f"{NAME}-old.yaml").read_text())["spec"] == old["spec"]
    after = site.object("Cluster")
    assert after["metadata"]["uid"] == cluster["metadata"]["uid"] and "ownerReferences" not in after["metadata"]
    assert after["spec"]["controlPlaneEndpoint"] == right["controlPlaneEndpoint"]
    assert site.kube.get("Deployment", "capo-infracluster-controller")["spec"]["replicas"] == 1
    assert "overrides" not in site.kube.get("ClusterVersion", "version")["spec"]
    assert PAUSE not in site.kube.get("ClusterOperator", "cluster-api")["metadata"].get("annotations", {})
    site.condition("Verified", "AsExpected")
    done = site.command("repair")
    assert (done.returncode, done.stdout) == (0, "") and "nothing to repair" in done.stderr


def test_a_tie_needs_a_choice_and_a_pause_stays(site):
    wrong(site, "tie")
    site.kube.patch("ClusterOperator", "cluster-api", metadata={"annotations": {PAUSE: "true"}})
    assert "AmbiguousNetwork" in refusal(site)
    assert PAUSE not in follow(site, f"--network={site.facts['network']}")
    assert site.object("OpenStackCluster")["spec"]["network"] == {"id": site.facts["network"]}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"managedSubnets": [{"cidr": "10.0.0.0/24"}]}, "Do not delete"),
        ({"identityRef": {"name": "absent", "cloudName": "openstack"}}, "CredentialsMissing"),
    ],
)
def test_a_spec_that_makes_the_deletion_harmful_or_endless_gets_no_steps(site, generated, change, expected):
    site.plane.use_crds(crds.schemaless(generated, "OpenStackCluster"))
    wrong(site, **change)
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


def test_machines_are_named_and_given_up_only_where_that_helps(site, generated):
    site.plane.use_crds(crds.schemaless(generated, "OpenStackCluster") | workers.stand_ins())
    wrong(site)
    site.kube.create(CAPI_MACHINE, "worker-a", spec={"clusterName": NAME})
    site.kube.create(CAPI_MACHINE, "elsewhere", spec={"clusterName": "another"})
    said = refusal(site)
    assert "delete machines.cluster.x-k8s.io worker-a`" in said and "elsewhere" not in said
    site.machine("worker-a", "worker")
    said = refusal(site)
    assert "worker-a mirrors" in said and "delete machines" not in said
    site.kube.delete("Machine", "worker-a", "openshift-machine-api")
    site.kube.patch("OpenStackCluster", NAME, spec={"managedSubnets": [{"cidr": "10.0.0.0/24"}]})
    said = refusal(site)
    assert "it has worker-a. Removing them would not help" in said and "delete machines" not in said


def test_a_right_object_in_other_words_is_left_alone(site, generated):
    site.plane.use_crds(crds.schemaless(generated, "OpenStackCluster"))
    spec = expected_spec(site.openstack()) | {"subnets": [{"filter": {"ipVersion": 4}}], "tags": ["mine"]}
    site.kube.create("OpenStackCluster", NAME, spec=spec)
    done = site.command("repair")
    assert (done.returncode, done.stdout) == (0, "")
    assert [check["level"] for check in checks(status(site), "drift")] == ["warn", "warn"]
