"""What `install` and `uninstall` refuse, and what they leave alone."""

import json
import os
import pty
import subprocess

import pytest

import stored
from helpers import OTHERS, QUICK_ELECTION, answer, denial, installs, make_ready, removes_shipped, status
from lab import crds, manifests, workers
from lab.kube import CAPI_MACHINE, NAMESPACE, PLACEHOLDER
from lab.process import eventually
from lab.site import ACCOUNT, POLICY_KINDS
from lab.web import Reply
from scenes import succeeds
from stand_in import add_machine, add_ready_machine

REPOSITORY = f"registry.example.com/{ACCOUNT}"
INSTALL = ("install", "--skip-cloud", f"--image={REPOSITORY}:0.4.0")
OURS = {"labels": {"app.kubernetes.io/name": ACCOUNT}}
RIGHTS = {(kind, f"{ACCOUNT}-drain") for kind in ("ClusterRole", "ClusterRoleBinding")}
GUARD = {(kind, f"{ACCOUNT}-keep-placeholder") for kind in POLICY_KINDS}


@pytest.fixture
def crd_set(generated):
    return stored.worker_crds(generated) | crds.stand_ins(OTHERS)


@pytest.fixture
def site(site, generated, crd_set):
    return stored.without_our_install(site, generated)


def present(site):
    return {(each["kind"], each["metadata"]["name"]) for each in stored.installed(site)}


def refusal(site, *args, code=1):
    before, done = stored.installed(site), site.command(*args)
    assert done.returncode == code and stored.installed(site) == before, done.stdout + done.stderr
    return done.stderr


def add_placeholder(site):
    site.kube.create(CAPI_MACHINE, PLACEHOLDER, spec={"clusterName": workers.NAME})


@installs
@removes_shipped
def test_an_administrators_objects_stay_although_they_have_our_label_and_prefix(site):
    site.plane.use_crds(site.plane.crds | crds.stand_ins({"ImageStream": "image.openshift.io"}))
    site.kube.create("ImageStream", ACCOUNT)
    site.kube.create("ConfigMap", f"{ACCOUNT}-notes", metadata=OURS)
    site.kube.create("NetworkPolicy", f"{ACCOUNT}-egress", metadata=OURS, spec={"podSelector": {}})
    # We ship this name for other kinds, and this kind and name in other namespaces.
    site.kube.create("ConfigMap", ACCOUNT, metadata=OURS)
    site.kube.create("Role", ACCOUNT, "openshift-config", metadata=OURS)
    theirs = stored.installed(site)
    assert "deleted" not in succeeds(site, *INSTALL)
    assert "ImageStream" in succeeds(site, "uninstall", "--yes").split("These stay:")[1]
    assert stored.installed(site) == theirs and site.kube.get("ImageStream", ACCOUNT)


@removes_shipped
def test_uninstall_removes_whatever_a_release_shipped(site):
    templates = {each["kind"]: each for each in json.loads(succeeds(site, *INSTALL, "-ojson", "--status-job"))["items"]}
    shipped = [line.split() for line in (stored.FIXTURES / "shipped.txt").read_text().splitlines()[1:]]
    for kind, namespace, name in shipped:
        body = {key: value for key, value in templates[kind].items() if key not in ("kind", "metadata")}
        site.kube.create(kind, name, namespace, metadata=OURS, **body)
    assert len(stored.installed(site)) == len(shipped) > 50
    succeeds(site, "uninstall", "--yes")
    assert present(site) == set()


@installs
def test_an_image_must_be_well_formed_and_of_this_release(site):
    for image in ("name:", ":", "registry.example.com/Name:1"):
        assert "REGISTRY/NAME:TAG" in refusal(site, "install", f"--image={image}", code=2)
    for flags in ((), ("-oyaml",)):
        assert "says release 0.3.0" in refusal(site, "install", f"--image={REPOSITORY}:0.3.0", *flags)
    assert "that release's command" in refusal(site, "install", f"--image={REPOSITORY}:v0.10.0", "--allow-downgrade")
    succeeds(site, "install", "--skip-cloud", f"--image={REPOSITORY}:0.3.0", "--allow-downgrade")
    assert site.kube.get("Deployment", ACCOUNT)["metadata"]["labels"]["app.kubernetes.io/version"] == "0.3.0"


@installs
def test_a_newer_release_is_replaced_only_when_asked(site):
    by_digest = ("install", "--skip-cloud", f"--image={REPOSITORY}@sha256:{'0a' * 32}")
    succeeds(site, *by_digest)
    for newer in (
        ("label", "--overwrite", f"deployment/{ACCOUNT}", "app.kubernetes.io/version=0.10.0"),
        ("set", "image", f"deployment/{ACCOUNT}", f"manager={REPOSITORY}:0.10.0"),
    ):
        site.kubectl(f"--namespace={NAMESPACE}", *newer)
        for command in (INSTALL, by_digest, (*INSTALL, "--dry-run")):
            assert "Release 0.10.0 is installed" in refusal(site, *command)
        succeeds(site, *INSTALL, "--allow-downgrade")
        assert "replaces" not in succeeds(site, *INSTALL)


@pytest.mark.parametrize(("release", "has_rights"), [(None, True), ((4, 22), False), ((4, 23), True), ((5, 0), True)])
@installs
def test_openshifts_account_is_widened_only_where_it_cannot_drain(site, release, has_rights):
    wanted = GUARD | (RIGHTS if has_rights else set())
    payload = {(each["kind"], each["metadata"]["name"]) for each in manifests.payload(release, None)}
    assert payload & (GUARD | RIGHTS) == wanted
    if release:
        site.set_release("{}.{}.0".format(*release))
        succeeds(site, *INSTALL)
        assert present(site) & (GUARD | RIGHTS) == wanted


@installs
@removes_shipped
def test_the_drains_objects_stay_for_as_long_as_the_placeholder(site):
    site.set_release("5.0.0")
    succeeds(site, *INSTALL)
    add_placeholder(site)
    for _ in range(2):
        stays = succeeds(site, "uninstall", "--yes").split("These stay:")[1]
        assert present(site) == RIGHTS | GUARD and all(f"  {kind} {name}, " in stays for kind, name in RIGHTS | GUARD)
    try_to_delete = site.kube.path(CAPI_MACHINE, PLACEHOLDER) + "?dryRun=All"
    eventually(lambda: "does not drain" in denial(lambda: site.kube.call("DELETE", try_to_delete)), "the guard")

    site.infrastructure("None", {})
    succeeds(site, "uninstall", "--yes")
    assert present(site) == RIGHTS | GUARD
    site.kube.delete_the_placeholder()
    succeeds(site, "uninstall", "--yes")
    assert present(site) == set()


@removes_shipped
def test_the_question_names_the_cluster_and_a_placeholder_made_meanwhile_counts(site):
    succeeds(site, *INSTALL)
    keyboard, terminal = pty.openpty()
    for end in (keyboard, terminal):
        site.stack.callback(os.close, end)
    command = [site.binary, "uninstall", f"--kubeconfig={site.plane.admin_kubeconfig}"]
    asking = subprocess.Popen(command, stdin=terminal, stderr=subprocess.PIPE, env={}, text=True)
    site.stack.callback(asking.kill)
    assert f"Remove them from {site.plane.url} (context lab)?" in asking.stderr.readline()
    add_placeholder(site)
    os.write(keyboard, b"yes\n")
    assert asking.wait(120) == 0 and present(site) == GUARD


def test_uninstall_removes_nothing_after_a_failed_read(site):
    succeeds(site, *INSTALL)
    add_placeholder(site)
    front = site.api_front()
    kubeconfig = site.plane.kubeconfig(site.folder / "front", {"token": site.kube.token}, front.url)
    for part, reply in (
        ("/infrastructures", answer(500, {"kind": "Status", "code": 500})),
        ("/clusterversions", answer(403, {"kind": "Status", "code": 403})),
        (PLACEHOLDER, Reply(404, b"404 page not found\n", {})),
    ):
        front.intercept = lambda call, part=part, reply=reply: reply if part in call.path else None
        assert "error: " in refusal(site, "uninstall", "--yes", f"--kubeconfig={kubeconfig}")


@installs
def test_an_upgrade_waits_for_the_manager_and_not_for_a_roll(site):
    succeeds(site, *INSTALL)
    site.flags = site.kube.get("Deployment", ACCOUNT)["spec"]["template"]["spec"]["containers"][0]["args"]
    site.start(*QUICK_ELECTION)
    site.ready()
    make_ready(site)
    workers.provision(site)
    workers.add_secrets(site)
    pool = workers.add_set(site, "pool", 2)
    add_ready_machine(site.kube, pool, "old")
    add_machine(site.kube, pool, "new", "Provisioning")
    workers.placeholder(site)
    site.condition("Ready", "AsExpected")

    command = [site.binary, *INSTALL, "--wait=100s", f"--kubeconfig={site.plane.admin_kubeconfig}"]
    waiting = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env={}, text=True)
    site.stack.callback(waiting.kill)
    assert waiting.stderr.readline() == "Waiting until all is well.\n"
    site.kube.patch("Deployment", ACCOUNT, status={"replicas": 1, "readyReplicas": 1})
    assert "1 of 2 workers are Ready" in waiting.communicate(timeout=60)[0] and waiting.returncode == 0
    assert status(site)["verdict"] == "unknown"
