"""`workers`, which changes nothing."""

import os
import pty
import subprocess

import pytest
import yaml

from helpers import denial, shell, timestamp
from lab import workers
from lab.kube import CAPI_MACHINE, CAPI_MACHINE_SET, PLACEHOLDER
from lab.kubelets import READY
from lab.process import eventually
from lab.site import MACHINE_API, NAME, grant
from rolling import SET, outdated_set, report, row

AUTOSCALED = {"machine.openshift.io/cluster-api-autoscaler-node-group-max-size": "5"}


def table(site, *args):
    done = site.command("workers", *args)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_table_and_a_sets_machines_read_as_oc_get_does(site, mapi):
    mapi.add_set("pool-b", 1, availabilityZone="az1")
    outdated_set(mapi)
    site.machine("master-0")
    site.machine("by-hand", role="worker")
    selector = {"matchLabels": {"machine.openshift.io/cluster-api-machineset": SET}}
    site.kube.create("MachineHealthCheck", "healing", MACHINE_API, spec={"selector": selector})
    site.kube.patch("MachineSet", "pool-b", MACHINE_API, metadata={"annotations": AUTOSCALED})
    said = table(site)
    assert said.splitlines()[:3] == [
        "NAME     API          ZONE   SIZE        WANTED   READY   UP-TO-DATE   HEALTH-CHECK   AUTOSCALER   ROLL",
        "pool-a   MachineAPI   -      m1.xlarge   2        2       0            yes            no           -",
        "pool-b   MachineAPI   az1    m1.large    1        1       1            no             yes          -",
    ]
    assert "by-hand" in said and "master-0" not in said and "\x1b" not in said and f"workers {SET}`" in said

    site.kube.delete("Node", "worker-2")
    site.kube.patch("Machine", "worker-2", MACHINE_API, status={"phase": "Failed", "errorMessage": "It is \x1b[2Jgone"})
    said = table(site, SET)
    assert 'worker-1 is outdated, and needs a new server:\n  flavor: "m1.large" becomes "m1.xlarge"' in said
    assert "gone" in said and f"roll {SET} --machine worker-2`" in said and "\x1b" not in said
    found = yaml.safe_load(table(site, SET, "-oyaml"))["sets"][0]
    assert found == row(site)
    assert [found[key] for key in ("name", "api", "replicas", "ready", "upToDate")] == [SET, "MachineAPI", 2, 1, 0]
    flavor = {"field": "flavor", "old": "m1.large", "new": "m1.xlarge", "effect": "newServer"}
    assert found["machines"][0]["differences"] == [flavor]
    assert site.command("workers", "typo").returncode == 1


def test_a_node_that_has_stopped_answering_is_not_ready(site, mapi):
    mapi.add_set(SET, 1)
    silent = {"type": "Ready", "status": "Unknown", "message": "Kubelet stopped posting node status."}
    site.kube.patch("Node", "worker-0", status={"conditions": [silent | {"lastTransitionTime": timestamp(-900)}]})
    [machine] = row(site)["machines"]
    assert (machine["state"], machine["ready"]) == ("NotReady", False)
    assert "Kubelet stopped posting" in machine["cause"] and machine["remedy"].endswith("--machine worker-0")


def test_only_a_terminal_gets_colour(site, mapi):
    outdated_set(mapi, 1)
    screen, terminal = pty.openpty()
    site.stack.callback(os.close, screen)
    site.stack.callback(os.close, terminal)
    env = {"KUBECONFIG": str(site.plane.admin_kubeconfig)}
    subprocess.run([site.binary, "workers"], stdout=terminal, env=env, timeout=60, check=True)
    assert f"\x1b[33m{SET}\x1b[0m   MachineAPI" in os.read(screen, 4096).decode()


def test_what_may_not_be_read_is_said_and_hides_nothing_else(site, mapi):
    outdated_set(mapi, 1)
    site.kube.replace("ServiceAccount", "viewer")
    viewer = site.as_account("viewer")
    env = {"KUBECONFIG": str(site.plane.kubeconfig(site.folder / "viewer", {"token": viewer.token}))}
    site.stack.callback(site.kube.delete, "ClusterRoleBinding", "lab-viewer-viewer")
    done = site.command("workers", env=env)
    assert (done.returncode, done.stdout) == (1, "") and "machinesets" in done.stderr

    rule = {"apiGroups": ["machine.openshift.io"], "resources": ["machinesets", "machines"], "verbs": ["list"]}
    site.kube.replace("ClusterRole", "viewer", rules=[rule])
    grant(site.kube, "viewer", kind="ServiceAccount", name="viewer", namespace="openshift-cluster-api")
    eventually(lambda: not denial(lambda: viewer.items("Machine", MACHINE_API)), "the viewer's rights")
    found = report(site, env=env)
    assert [found["sets"][0][key] for key in ("replicas", "ready", "upToDate", "healthCheck")] == [1, None, 0, None]
    done = site.command("workers", env=env)
    assert done.returncode == 0 and "unknown" in done.stdout and "nodes" in done.stderr
    asked = [event["requestURI"] for event in site.plane.audit(site.audit_offset)]
    assert any("/nodes" in path for path in asked) and not any("secrets" in path for path in asked)


def test_a_dump_says_what_the_cluster_says(site, mapi, oc):
    outdated_set(mapi)
    site.kube.create("MachineHealthCheck", "healing", MACHINE_API, spec={"selector": {}})
    kinds = "machinesets,machines,machinehealthchecks,leases"
    # `oc adm inspect` also looks for OpenShift's own kinds, which the lab lacks, and then exits with 1.
    shell(site, f"oc adm inspect --dest-dir=dump -n {MACHINE_API} {kinds},nodes,infrastructures || true", oc)
    live, dumped = row(site), report(site, "--must-gather=dump", env={"KUBECONFIG": "absent"})["sets"]
    assert dumped == [live] and live["ready"] == 2


class TestBothApis:
    @pytest.fixture
    def crd_set(self, crd_set, generated):
        return generated | workers.stand_ins() | crd_set

    def test_a_set_is_listed_once_under_the_api_that_drives_it(self, site, mapi):
        for name in ("mirrored", "migrated"):
            mapi.add_set(name, 1)
        paused = {"annotations": {"cluster.x-k8s.io/paused": ""}}
        twins = {
            "mirrored": workers.add_set(site, "mirrored", metadata=paused),
            "migrated": workers.add_set(site, "migrated"),
            "copy": workers.add_set(site, "copy"),
        }
        for kind, name in (("MachineSet", "migrated"), ("Machine", "worker-1")):
            site.kube.patch(kind, name, MACHINE_API, status={"authoritativeAPI": "ClusterAPI"})
        site.kube.create("Node", "worker-2", status=READY)
        for number, (name, twin) in enumerate(twins.items()):
            owner = {
                "apiVersion": twin["apiVersion"],
                "kind": "MachineSet",
                "name": name,
                "uid": twin["metadata"]["uid"],
            }
            metadata = {"ownerReferences": [owner]} | (paused if name == "mirrored" else {})
            status = {"phase": "Running", "nodeRef": {"name": f"worker-{number}"}}
            site.kube.create(
                CAPI_MACHINE, f"worker-{number}", metadata=metadata, spec={"clusterName": NAME}, status=status
            )
        site.kube.create(CAPI_MACHINE, PLACEHOLDER, spec={"clusterName": NAME})
        found = report(site)
        assert len(site.kube.items(CAPI_MACHINE_SET)) == 3 and found["machinesOfNoSet"] == []
        assert [(each["name"], each["api"], each["ready"], len(each["machines"])) for each in found["sets"]] == [
            ("copy", "ClusterAPI", 1, 1),
            ("migrated", "ClusterAPI", 1, 1),
            ("mirrored", "MachineAPI", 1, 1),
        ]
        assert found["sets"][0]["upToDate"] is None and "template" in found["sets"][0]["machines"][0]["doubt"]
