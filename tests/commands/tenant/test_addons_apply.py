"""`addons --apply`: a change arrives, and no Secret's data is shown or left behind."""

import base64
import json
import os
import pty
import re
import subprocess

import pytest

from classes import contents, crds_at, created, refused, render
from helpers import answer

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

changes = pytest.mark.changes
THE_SET = "update clusterresourcesets.*/cni"


def manifests(*objects):
    return json.dumps([{"apiVersion": "v1", **each} for each in objects]).encode()


def password(text):
    return {"kind": "Secret", "metadata": {"name": "cloud", "namespace": "kube-system"}, "stringData": {"p": text}}


def space(name):
    return {"kind": "Namespace", "metadata": {"name": name}}


class Addons:
    def __init__(self, site, namespace):
        self.site, self.namespace = site, namespace
        self.args = ("addons", "--name=cni", "--selector=cni=calico", f"--namespace={namespace}", "-")

    def apply(self, objects, *flags):
        done = self.site.command(*self.args, "--apply", *flags, stdin=manifests(*objects))
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.replace(f"{self.namespace}/", "").splitlines()

    def refused(self, objects, *flags):
        before = self.stored()
        said = refused(self.site, *self.args, "--apply", *flags, stdin=manifests(*objects))
        assert self.stored() == before
        return said

    def stored(self):
        kinds = ("ConfigMap", "Secret", "ClusterResourceSet")
        return [each | {"kind": kind} for kind in kinds for each in self.site.kube.items(kind, self.namespace)]

    def spec(self):
        return self.site.kube.get("ClusterResourceSet", "cni", self.namespace)["spec"]


class Tenant:
    """Gets a set as Cluster API's Reconcile gives it: a source is applied whole unless the hash of its values is the
    one in the binding, which goes by kind and name and forgets none."""

    def __init__(self, addons):
        self.addons, self.binding = addons, {}

    def receives(self):
        site, texts = self.addons.site, []
        for listed in self.addons.spec()["resources"]:
            kind, name = listed["kind"], listed["name"]
            values = [text for _, text in sorted(site.kube.get(kind, name, self.addons.namespace)["data"].items())]
            values = [base64.b64decode(text).decode() if kind == "Secret" else text for text in values]
            if self.binding.get((kind, name)) != "".join(values):
                texts += values
            self.binding[kind, name] = "".join(values)
        return site.as_kubectl_reads("---\n".join(texts)) if texts else []


@pytest.fixture
def addons(site, namespace):
    site.plane.use_crds(crds_at({}, "new"))
    return Addons(site, namespace)


@changes("update configmaps.core/cni-1", "update secrets.core/cni-2")
def test_a_change_is_named_without_its_values_and_can_be_tried_and_repeated(site, addons):
    for name, labels in (("blue", {"cni": "calico"}), ("green", {})):
        site.kube.create("Cluster", name, addons.namespace, metadata={"labels": labels})
    reach = "Cluster API brings the set to these Clusters: blue."
    assert addons.apply([space("a"), space("b"), password("first")]) == [
        "ConfigMap cni-1 created",
        "Secret cni-2 created",
        "ClusterResourceSet cni created",
        reach,
    ]
    assert addons.spec()["strategy"] == "Reconcile"
    before, changed = addons.stored(), [space("a"), space("c"), password("second")]
    assert "Secret cni-2 changed (dry run)" in addons.apply(changed, "--dry-run") and addons.stored() == before
    assert addons.apply(changed) == [
        "The manifest Namespace c is new.",
        "The manifest Secret kube-system/cloud changes.",
        "The manifest Namespace b leaves the set, and stays in the clusters that have it.",
        "Cluster API applies a source whole, so it also undoes what was changed by hand in these objects: Namespace a.",
        "ConfigMap cni-1 changed",
        "Secret cni-2 changed",
        "ClusterResourceSet cni unchanged",
        reach,
    ]
    assert contents(site, addons.stored()) == json.loads(manifests(*changed))
    assert [line.split()[-1] for line in addons.apply(changed)[:-1]] == ["unchanged"] * 3


@changes(THE_SET, "delete configmaps.core/cni-[13]", "delete secrets.core/cni-2")
def test_an_interrupted_change_leaves_no_old_password_once_it_is_repeated(site, addons, tmp_path):
    addons.apply([space("a"), password("first"), space("b")])
    front = site.api_front()

    def fail_the_deletions(call):
        if call.method == "DELETE" and b"dryRun" not in call.body:
            return answer(500, {"kind": "Status", "code": 500})

    front.intercept = fail_the_deletions
    kubeconfig = site.plane.kubeconfig(tmp_path / "front", {"token": site.kube.token}, front.url)
    done = site.command(*addons.args, "--apply", f"--kubeconfig={kubeconfig}", stdin=manifests(password("second")))
    assert done.returncode == 1 and "Run the command again" in done.stderr
    assert sum(line.endswith("deleted") for line in addons.apply([password("second")])) == 3
    assert contents(site, addons.stored()) == json.loads(manifests(password("second")))


@changes(THE_SET)
def test_what_others_made_stays(site, addons):
    addons.apply([space("a")])
    first, last = ({"kind": "ConfigMap", "name": name} for name in ("first", "cni-2024"))
    resources = [first, *addons.spec()["resources"], last]
    site.kube.patch("ClusterResourceSet", "cni", addons.namespace, spec={"resources": resources})
    site.kube.create("ConfigMap", "cni-3", addons.namespace, data={"theirs": "1"})
    addons.apply([space("a"), password("first")])
    assert [each["name"] for each in addons.spec()["resources"]] == ["first", "cni-1", "cni-2", "cni-2024"]
    assert "cni-3 exists, and `addons` did not make it" in addons.refused([space("a"), password("x"), space("b")])
    for flag in ("--selector=tier=1", "--strategy=ApplyOnce"):
        assert "Cluster API lets neither change" in addons.refused([space("b")], flag)


@changes("update secrets.core/cni-1")
def test_a_set_that_applies_once_says_so_and_its_advice_replaces_it(site, addons, stack):
    stack.enter_context(site.plane.controller_manager())
    old = manifests(password("first"))
    created(site, *addons.args, "--strategy=ApplyOnce", stdin=old)
    assert LAST_APPLIED not in json.dumps(site.kube.items("Secret", addons.namespace))
    # As release 0.2.0 and its documented steps left the source.
    [owner] = site.kube.items("ClusterResourceSet", addons.namespace)
    owners = [{key: owner.get(key) or owner["metadata"][key] for key in ("apiVersion", "kind", "name", "uid")}]
    copy = {LAST_APPLIED: json.dumps(render(site, *addons.args, stdin=old)[0])}
    site.kube.patch("Secret", "cni-1", addons.namespace, metadata={"annotations": copy, "ownerReferences": owners})

    assert set(created(site, *addons.args, stdin=old)) == {"unchanged"}
    assert "no running cluster gets a change" in site.command(*addons.args, stdin=old).stderr
    assert "no running cluster" in addons.apply([password("second")], "--strategy=ApplyOnce")[-1]
    [source] = site.kube.items("Secret", addons.namespace)
    assert LAST_APPLIED not in json.dumps(source) and source["metadata"]["ownerReferences"] == owners

    said = addons.refused([password("third")])
    site.kubectl(*re.search(r"`oc (.*?)`", said)[1].split())
    assert "ClusterResourceSet cni created" in addons.apply([password("third")])
    [source] = site.kube.items("Secret", addons.namespace)
    assert addons.spec()["strategy"] == "Reconcile" and b"third" in base64.b64decode(source["data"]["0001.yaml"])


def test_a_secret_is_not_printed_to_a_terminal(site, addons):
    def on_a_terminal(*objects):
        screen, terminal = pty.openpty()
        command = [site.binary, *addons.args, "--offline"]
        done = subprocess.run(command, input=manifests(*objects), stdout=terminal, stderr=terminal, check=False)
        shown = os.read(screen, 4096).decode()
        for descriptor in (screen, terminal):
            os.close(descriptor)
        return done.returncode, shown

    assert on_a_terminal(space("a"))[0] == 0
    assert on_a_terminal(password("first")) == (
        1,
        "error: The set holds a Secret, which is not printed to a terminal. Add --apply.\r\n",
    )


@changes(THE_SET, "delete configmaps.core/cni-3")
def test_a_source_that_another_set_lists_stays(site, addons):
    addons.apply([space("a"), password("first"), space("b")])
    spec = addons.spec() | {"resources": [{"kind": "Secret", "name": "cni-2"}]}
    site.kube.create("ClusterResourceSet", "other", addons.namespace, spec=spec)
    assert [line for line in addons.apply([space("a")]) if line.endswith("deleted")] == ["ConfigMap cni-3 deleted"]
    assert [each["metadata"]["name"] for each in site.kube.items("Secret", addons.namespace)] == ["cni-2"]


@changes(THE_SET, "delete configmaps.core/cni-[12]", "delete secrets.core/cni-1")
@pytest.mark.parametrize("by_oc", [False, True], ids=["--apply", "oc apply"])
def test_each_rollback_arrives_once(site, addons, by_oc):
    def deliver(objects):
        if by_oc:
            site.kubectl("apply", stdin=site.command(*addons.args, stdin=manifests(*objects)).stdout)
        else:
            addons.apply(objects)
        return tenant.receives()

    def settings(mtu):
        return {"kind": "ConfigMap", "metadata": {"name": "net", "namespace": "a"}, "data": {"mtu": mtu}}

    tenant, old, new = Tenant(addons), [settings("1400")], [password("first"), settings("9000")]
    for objects in (old, new, old, new, old):
        assert deliver(objects) == json.loads(manifests(*objects))
        assert deliver(objects) == []


@changes(THE_SET, "* configmaps.core/cni-[1-3]", "delete configmaps.core/cni-job-*")
def test_a_job_or_a_claim_is_not_applied_again_when_its_neighbours_change(site, addons):
    def names(objects):
        addons.apply(objects)
        return [each["metadata"]["name"] for each in tenant.receives()]

    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job", "namespace": "a"}}
    claim = {"kind": "PersistentVolumeClaim", "metadata": {"name": "claim", "namespace": "a"}}
    tenant = Tenant(addons)
    assert names([space("a"), job, claim, space("b")]) == ["a", "job", "claim", "b"]
    assert names([password("first"), space("c"), job, claim, space("d")]) == ["cloud", "c", "d"]
    assert names([password("first"), space("c"), claim, space("d")]) == []
    stored = {each["metadata"]["name"] for each in addons.stored()}
    assert stored - {"cni", "kube-root-ca.crt"} == {each["name"] for each in addons.spec()["resources"]}
