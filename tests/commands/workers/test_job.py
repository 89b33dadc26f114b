"""The Job that `roll --image` prints."""

import json

from helpers import denial
from lab.process import eventually
from lab.site import MACHINE_API
from rolling import SET, assert_nothing_is_left, outdated_set, roll, rolls

IMAGE = "--image=registry.example.com/infracluster-controller:0.4.0"
NAME = "infracluster-roll"


def printed(site, *flags):
    return json.loads(roll(site, IMAGE, "-ojson", *flags))["items"]


@rolls
def test_the_job_rolls_under_its_own_account_which_can_do_little_else(site, mapi):
    outdated_set(mapi, 1)
    site.machine("master-0")
    site.node("master-0", "a-server", [])
    *_, job = site.as_kubectl_reads(text := roll(site, "--all", "--wait=2h", IMAGE, "-oyaml"))
    site.kubectl("apply", "--validate=strict", stdin=text)
    site.stack.callback(site.kube.delete, "Job", job["metadata"]["name"], NAME)
    pod = job["spec"]["template"]["spec"]
    assert "node-role.kubernetes.io/master" in pod["nodeSelector"]
    assert job["metadata"]["annotations"]["argocd.argoproj.io/hook"] == "PostSync"

    token = site.kube.token_for(pod["serviceAccountName"], NAME)
    account = site.kube.with_headers({"Authorization": f"Bearer {token}"})
    label = {"metadata": {"labels": {"a": "b"}}}
    eventually(lambda: "control plane" in denial(lambda: account.patch("Node", "master-0", **label)), "the policy")
    for attempt, answer in (
        (lambda: account.delete("Machine", "master-0", MACHINE_API), "control plane"),
        (lambda: account.create("Machine", "new", MACHINE_API, spec={}), "only as a dry run"),
        (lambda: account.patch("Machine", "worker-0", MACHINE_API, metadata={"finalizers": None}), "finalizer"),
        (lambda: account.create("Lease", "cluster-api-provider-leader", MACHINE_API), "its own Leases"),
        (lambda: account.patch("MachineSet", SET, MACHINE_API, spec={"replicas": 0}), "403"),
        (lambda: account.items("Secret", MACHINE_API), "403"),
        (lambda: account.delete("Node", "worker-0"), "403"),
    ):
        assert answer in denial(attempt)

    kubeconfig = site.plane.kubeconfig(site.folder / "job.kubeconfig", {"token": token})
    done = site.command(*pod["containers"][0]["args"], env={"KUBECONFIG": str(kubeconfig)})
    assert (done.returncode, done.stderr, mapi.log) == (0, "", ["+worker-1", "-worker-0"]), done.stdout
    assert_nothing_is_left(site)


def test_a_schedule_makes_a_cronjob_and_an_old_release_gets_no_policy(site, mapi):
    mapi.add_set(SET, 0)
    _, _, namespace, *_, cron = printed(site, SET, "--schedule=0 2 * * 6", "--wait=4h", "--max-surge=2")
    site.kube.apply(namespace)
    spec = site.kube.apply(cron, dry_run=True)["spec"]
    [container] = spec["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    assert (spec["schedule"], container["args"]) == ("0 2 * * 6", ["roll", SET, "--max-surge", "2", "--wait=14400s"])
    site.kube.patch("ClusterVersion", "version", status={"desired": {"version": "4.16.3"}})
    assert not [each for each in printed(site, SET) if "Policy" in each["kind"]]
