"""What `workers` calls outdated, among Machines that the Machine API's own controller and webhooks have made."""

import ipaddress
import json
import os
import sys
from collections import Counter
from pathlib import Path

import pytest
import yaml

from lab import crds, platforms, providers
from lab.kube import NAMESPACE, ApiError
from lab.pki import LOOPBACK, Certificate
from lab.process import free_port
from lab.site import MACHINE_API, NAME, encode, grant

FIXTURES = Path(__file__).parent.parent / "fixtures/machine-api"
TEMPLATES = yaml.safe_load((FIXTURES / "templates.yaml").read_text())
STATUS = {platform.type: platform.status for platform in platforms.ALL.values()}
ACCOUNT = "machine-api-controllers"
LABEL = "machine.openshift.io/cluster-api-"
# A change to the installer's set that takes a new server.
CHANGES = {
    "AWS": ("instanceType", "m6i.2xlarge"),
    "Azure": ("vmSize", "Standard_D8s_v3"),
    "GCP": ("machineType", "n2-standard-8"),
    "VSphere": ("numCPUs", 8),
    "PowerVS": ("memoryGiB", 64),
    "BareMetal": ("userData", {"name": "other-user-data"}),
    "OpenStack": ("image", "rhcos-next"),
}
NEXT_IMAGE = {"ami": {"id": "ami-0ffffffffffffffff"}}


def install_crds(site, source, generated):
    theirs = [yaml.safe_load(path.read_text()) for path in source.glob("install/*_machine*.Default.crd.yaml")]
    others = crds.stand_ins({"MachineConfiguration": "operator.openshift.io"}, scope="Cluster")
    [dns] = crds.stand_ins({"DNS": "config.openshift.io"}, scope="Cluster").values()
    dns["metadata"]["name"], dns["spec"]["names"]["plural"] = "dnses.config.openshift.io", "dnses"
    site.plane.use_crds(crds.needed(generated) | others | {crd["metadata"]["name"]: crd for crd in (*theirs, dns)})


def kubeconfig_of(site, account, namespace=NAMESPACE):
    token = site.kube.token_for(account, namespace)
    return site.plane.kubeconfig(site.folder / f"{account}.kubeconfig", {"token": token})


def listening_addresses(pid):
    sockets = {os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir()}
    rows = [row.split() for name in ("tcp", "tcp6") for row in Path(f"/proc/net/{name}").read_text().splitlines()[1:]]
    for row in rows:
        if row[3] == "0A" and f"socket:[{row[9]}]" in sockets:
            words = bytes.fromhex(row[1].partition(":")[0])
            ordered = (int.from_bytes(words[n : n + 4], sys.byteorder).to_bytes(4) for n in range(0, len(words), 4))
            yield ipaddress.ip_address(b"".join(ordered))


def serve(site, binary, source):
    """With its shipped account. The sets' own webhooks are left out, as the installer's sets are made before them."""
    kube = site.kube
    [rights] = source.glob("install/*_rbac.yaml")
    for each in yaml.safe_load_all(rights.read_text()):
        if each and each["metadata"]["name"] == ACCOUNT and each["metadata"].get("namespace") in (None, MACHINE_API):
            kube.apply(each)
            site.stack.callback(kube.delete, each["kind"], ACCOUNT, MACHINE_API)
    ca, port = Certificate(site.folder / "hook-ca", "hook-ca"), free_port()
    Certificate(site.folder / "hook", "hook", ca, LOOPBACK)
    flags = [f"--webhook-port={port}", f"--webhook-cert-dir={site.folder / 'hook'}", "--tls-min-version=VersionTLS12"]
    flags += ["--metrics-bind-address=0", f"--namespace={MACHINE_API}"]
    controller = providers.launch(site, binary, *flags, kubeconfig=kubeconfig_of(site, ACCOUNT, MACHINE_API))
    for kind, verb in (("MutatingWebhookConfiguration", "mutate"), ("ValidatingWebhookConfiguration", "validate")):
        url = f"https://127.0.0.1:{port}/{verb}-machine-openshift-io-v1beta1-machine"
        rule = {"apiGroups": ["machine.openshift.io"], "apiVersions": ["v1beta1"], "resources": ["machines"]}
        hook = {
            "name": f"{verb}.machine.openshift.io",
            "admissionReviewVersions": ["v1"],
            "clientConfig": {"url": url, **encode({"caBundle": ca.pem})},
            # As OpenShift has it. A request passes unchanged while the webhook is down.
            "failurePolicy": "Ignore",
            "rules": [rule | {"operations": ["CREATE"]}],
            "sideEffects": "None",
            "timeoutSeconds": 30,
        }
        kube.create(kind, "machine-api", webhooks=[hook])
        site.stack.callback(kube.delete, kind, "machine-api")
    return controller


def admitted(site, provider_spec):
    """The Machine that a dry run gives, or None if it is refused."""
    body = {"apiVersion": "machine.openshift.io/v1beta1", "kind": "Machine", "metadata": {"name": "trial"}}
    body["spec"] = {"providerSpec": {"value": provider_spec}}
    try:
        return site.kube.call("POST", site.kube.path("Machine", "", MACHINE_API) + "?dryRun=All", body)
    except ApiError as error:
        assert "denied the request" in str(error)
        return None


def add_set(site, name, provider_spec):
    selected = {f"{LABEL}cluster": NAME, f"{LABEL}machineset": name}
    labels = selected | {f"{LABEL}machine-role": "worker", f"{LABEL}machine-type": "worker"}
    template = {"metadata": {"labels": labels}, "spec": {"providerSpec": {"value": provider_spec}}}
    spec = {"replicas": 2, "selector": {"matchLabels": selected}, "template": template}
    site.kube.create("MachineSet", name, MACHINE_API, metadata={"labels": {f"{LABEL}cluster": NAME}}, spec=spec)


def change(site, name, fields):
    site.kube.patch("MachineSet", name, MACHINE_API, spec={"template": {"spec": {"providerSpec": {"value": fields}}}})


def start(site, binary, generated, platform, more=dict):
    """Returns the controller, and by set the providerSpec of its Machines."""
    source = binary.with_name("mao")
    install_crds(site, source, generated)
    site.openshift(platform, STATUS.get(platform, {}))
    site.kube.create("DNS", "cluster", spec={"publicZone": {"id": "lab"}})
    site.admit_peer()
    site.kube.replace("ServiceAccount", "onlooker")
    site.kube.replace(
        "ClusterRole", "onlooker", rules=[{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]
    )
    grant(site.kube, "onlooker", kind="ServiceAccount", name="onlooker", namespace=NAMESPACE)

    controller = serve(site, binary, source)
    templates = TEMPLATES[platform]
    controller.until(lambda: admitted(site, templates["installer"])["metadata"].get("labels"), "the webhook")
    addresses = list(listening_addresses(controller.popen.pid))
    assert len(addresses) == 2 and all(address.is_loopback for address in addresses), addresses

    templates = templates | more()
    for name, provider_spec in templates.items():
        assert admitted(site, provider_spec), f"the webhook refuses {name}"
        add_set(site, name, provider_spec)
    controller.until(lambda: len(site.kube.items("Machine", MACHINE_API)) == 2 * len(templates), "the Machines")
    return controller, {
        machine["metadata"]["labels"][f"{LABEL}machineset"]: machine["spec"]["providerSpec"]["value"]
        for machine in site.kube.items("Machine", MACHINE_API)
    }


def workers(site, account="peer"):
    """The sets by name, and how many dry runs it took."""
    offset = site.plane.audit_log.stat().st_size
    done = site.command("workers", "-o", "json", env={"KUBECONFIG": str(kubeconfig_of(site, account))})
    assert done.returncode == 0, done.stderr
    sets = {each["name"]: each for each in json.loads(done.stdout)["sets"]}
    user = f"system:serviceaccount:{NAMESPACE}:{account}"
    writes = [
        e for e in site.plane.logged(offset) if e["user"].get("username") == user and e["verb"] not in ("get", "list")
    ]
    assert all("dryRun=All" in event["requestURI"] for event in writes)
    assert len(writes) <= len(sets)
    return sets, len(writes)


def verdicts(sets):
    return Counter(machine["upToDate"] for each in sets.values() for machine in each["machines"])


def recorded(request, platform, made):
    path = FIXTURES / "defaulted.jsonl"
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    if request.config.getoption("write_fixtures"):
        lines = [line for line in lines if line["platform"] != platform]
        lines += [{"platform": platform, "case": case, "spec": made[case]} for case in TEMPLATES[platform]]
        lines.sort(key=lambda line: (line["platform"], line["case"]))
        path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return {line["case"]: line["spec"] for line in lines if line["platform"] == platform}


@pytest.mark.parametrize("platform", TEMPLATES)
def test_a_worker_is_outdated_only_once_its_set_has_changed(request, site, machineset_controller, generated, platform):
    installers = TEMPLATES[platform]["installer"]

    def with_a_field_less():
        each = {f"no-{key.lower()}": {k: v for k, v in installers.items() if k != key} for key in installers}
        return {name: spec for name, spec in each.items() if admitted(site, spec)}

    _, made = start(site, machineset_controller, generated, platform, with_a_field_less)
    assert {case: made[case] for case in TEMPLATES[platform]} == recorded(request, platform, made)
    has_defaults = "sparse" in TEMPLATES[platform]

    sets, dry_runs = workers(site)
    assert verdicts(sets) == {True: 2 * len(made)}, sets
    assert bool(dry_runs) == has_defaults

    field, value = CHANGES[platform]
    change(site, "installer", {field: value})
    for account in ("peer", "onlooker"):
        sets, _ = workers(site, account)
        changed = sets.pop("installer")
        assert changed["upToDate"] == 0 and len(changed["machines"]) == 2
        for machine in changed["machines"]:
            [difference] = machine["differences"]
            assert difference["field"].startswith(field) and difference["effect"] == "newServer"
        assert False not in verdicts(sets), sets
    if has_defaults:
        assert sets["sparse"]["upToDate"] is None
        assert "dry run" in sets["sparse"]["machines"][0]["doubt"]


def test_a_dry_run_that_no_webhook_has_seen_outdates_nobody(site, machineset_controller, generated):
    controller, _ = start(site, machineset_controller, generated, "AWS")
    controller.kill()
    sets, dry_runs = workers(site)
    assert dry_runs and False not in verdicts(sets), sets
    assert sets["sparse"]["upToDate"] is None
    assert "webhook did not answer" in sets["sparse"]["machines"][0]["doubt"]


def test_a_new_boot_image_counts_unless_openshift_manages_it(site, machineset_controller, generated):
    start(site, machineset_controller, generated, "AWS")
    for name in TEMPLATES["AWS"]:
        change(site, name, NEXT_IMAGE)
    assert verdicts(workers(site)[0]) == {False: 6}

    manager = {"apiGroup": "machine.openshift.io", "resource": "machinesets", "selection": {"mode": "All"}}
    body = {"apiVersion": "operator.openshift.io/v1", "kind": "MachineConfiguration", "metadata": {"name": "cluster"}}
    site.kube.apply(body | {"status": {"managedBootImagesStatus": {"machineManagers": [manager]}}})
    assert verdicts(workers(site)[0]) == {True: 6}
