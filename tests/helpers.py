import itertools
import json
import os
import pty
import subprocess
import time

import pytest

from lab import workers
from lab.kube import CAPI_MACHINE, PLACEHOLDER, ApiError
from lab.manager import parse_metrics
from lab.process import eventually
from lab.site import ACCOUNT, NAME, SECRET, kustomize
from lab.web import Reply

LEASE = "infracluster-controller"
WRITES = ("create", "update", "patch", "delete")
# Other projects' kinds that the overlays hold, with their groups.
OTHERS = {
    "ServiceMonitor": "monitoring.coreos.com",
    "PrometheusRule": "monitoring.coreos.com",
}
QUICK_ELECTION = (
    "--leader-elect-lease-duration=6s",
    "--leader-elect-renew-deadline=4s",
    "--leader-elect-retry-period=500ms",
)


def reconciles(site, manager, count=5):
    """Makes it reconcile that often, so that what must not happen has had its chance. A stalled one fails."""

    def total():
        return sum(
            n for name, n in metrics(site, manager).items() if name.startswith("controller_runtime_reconcile_total")
        )

    for _ in range(count):
        before = total()
        site.kube.patch("Infrastructure", "cluster", metadata={"annotations": {"poke": str(time.monotonic())}})
        eventually(lambda before=before: total() > before, "a reconcile")


def renewals(site, count, name=LEASE):
    """Waits until whoever holds the Lease has renewed it that often."""
    seen = set()

    def has_enough():
        seen.add(site.kube.get("Lease", name)["spec"]["renewTime"])
        return len(seen) > count

    eventually(has_enough, f"{count} renewals", 120)


def denial(attempt):
    """What the API server says against it, or nothing."""
    try:
        attempt()
    except ApiError as error:
        return str(error)
    return ""


def timestamp(seconds_from_now):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds_from_now))


def metrics(site, manager):
    if not hasattr(site, "scraper"):
        site.scraper = site.kube.token_for("prometheus-k8s", "openshift-monitoring")
    reply = manager.scrape(site.scraper)
    assert reply.status == 200, reply.text
    return parse_metrics(reply.text)


def in_state(site, manager, state):
    eventually(lambda: metrics(site, manager)[f'infracluster_state{{state="{state}"}}'], f"the state {state}")


def writes(site, *resources, manager=None):
    """Attempted writes to those resources, or to all but reviews, Leases and Events."""

    def counts(resource):
        return resource in resources if resources else not resource.endswith(("reviews", "leases", "events"))

    events = [e for e in site.audit() if e["verb"] in WRITES and counts(e["objectRef"]["resource"])]
    return [e for e in events if not manager or manager.sent(e)]


def events(site, reason):
    return [event for event in site.kube.items("Event") if event["reason"] == reason]


def holder(site, name=LEASE):
    return (site.kube.get("Lease", name) or {"spec": {}})["spec"].get("holderIdentity")


def leads(site, manager, name=LEASE, timeout=40):
    eventually(lambda: holder(site, name) == manager.identity, "it to lead", timeout)


def logins(site):
    return [call for call in site.front.calls if call.method == "POST"]


def answer(status, body, **headers):
    return Reply(status, body.encode() if isinstance(body, str) else json.dumps(body).encode(), headers)


def expected_spec(facts, version="v1beta1", host=None):
    """Written out from CAPO's field names, apart from the operator's code."""
    external, subnets = facts["external"], [{"id": subnet} for subnet in facts["subnets"]]
    spec = {
        "controlPlaneEndpoint": {"host": host or facts["vips"][0], "port": 6443},
        "network": {"id": facts["network"]},
        "tags": [f"openshiftClusterID={NAME}"],
        **({"router": {"id": facts["router"]}} if facts["router"] else {}),
    }
    if version == "v1alpha7":
        spec |= {"cloudName": "openstack", "identityRef": {"kind": "Secret", "name": SECRET}, "subnet": subnets[0]}
        return spec | {"disableAPIServerFloatingIP": True} | ({"externalNetworkId": external} if external else {})
    spec |= {"identityRef": {"name": SECRET, "cloudName": "openstack"}, "subnets": subnets}
    spec |= {"externalNetwork": {"id": external}} if external else {}
    if version == "v1beta1":
        return spec | {"disableAPIServerFloatingIP": True} | ({} if external else {"disableExternalNetwork": True})
    return spec | {"apiServer": {"enableFloatingIP": False}} | ({} if external else {"enableExternalNetwork": False})


def plan(site, *flags, env=None):
    """The InfraCluster's spec, and what was said on standard error."""
    done = site.command("plan", "-o", "json", *flags, env=env)
    assert done.returncode == 0, done.stderr
    assert not any(secret in done.stdout + done.stderr for secret in site.secrets)
    return next(o for o in json.loads(done.stdout)["items"] if o["kind"] == site.infra_kind)["spec"], done.stderr


def refusal(site, reason, *flags, env=None):
    """What `plan` says when it fails for that reason."""
    done = site.command("plan", *flags, env=env)
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    assert f"\nerror: {reason}: " in f"\n{done.stderr}", done.stderr
    assert not any(secret in done.stderr for secret in site.secrets)
    return done.stderr


def status(site, *flags):
    done = site.command("status", "-o", "json", *flags)
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["well"] else 1)
    assert not any(secret in done.stdout + done.stderr for secret in site.secrets)
    return report


def checks(report, name):
    return [check for check in report["checks"] if check["name"] == name]


def use_the_rules_for_the_placeholder(site):
    """Makes the manager create it, and put back its annotation."""
    skip = "cluster.x-k8s.io/skip-remediation"
    workers.add_set(site, "pool")
    workers.placeholder(site)
    site.kube.patch(CAPI_MACHINE, PLACEHOLDER, metadata={"annotations": {skip: None}})
    eventually(lambda: any(event["verb"] == "patch" for event in writes(site, "machines")), "the manager's patch")
    eventually(lambda: skip in workers.placeholder(site)["metadata"].get("annotations", {}), "the annotation")


def unused_rules(site):
    """What the installed overlay grants the operator and the audit log does not show."""
    objects = kustomize(site.plane.overlay)
    bound = {
        (o["roleRef"]["name"], o["metadata"].get("namespace"))
        for o in objects
        if o.get("subjects", [{}])[0].get("name") == ACCOUNT
    }
    unused = {
        (role["metadata"].get("namespace"), *grant)
        for role in objects
        if (role["metadata"]["name"], role["metadata"].get("namespace")) in bound
        for rule in role.get("rules", [])
        for grant in itertools.product(
            rule["apiGroups"], rule["resources"], rule.get("resourceNames", [None]), rule["verbs"]
        )
    }
    assert unused
    for event in site.audit():
        target = event["objectRef"]
        resource = "/".join(target[key] for key in ("resource", "subresource") if key in target)
        unused -= {
            (target.get("namespace"), target.get("apiGroup", ""), resource, name, event["verb"])
            for name in (None, target.get("name"))
        }
    return unused


def levels(report):
    return {check["name"]: check["level"] for check in report["checks"]}


def make_ready(site):
    """What CAPO and Cluster API would do, in the fields of every version."""
    site.kube.patch(site.infra_kind, NAME, status={"ready": True, "initialization": {"provisioned": True}})
    site.kube.patch(
        "Cluster", NAME, status={"infrastructureReady": True, "initialization": {"infrastructureProvisioned": True}}
    )


def deploy(site, name=ACCOUNT, ready=1):
    """The shipped Deployment, with the status that its controller would give it."""
    [shipped] = (o for o in kustomize(site.plane.overlay) if o["kind"] == "Deployment")
    site.kube.create("Deployment", name, spec=shipped["spec"], status={"replicas": 1, "readyReplicas": ready})
    site.stack.callback(site.kube.delete, "Deployment", name)
    return shipped["spec"]["template"]


def other_network(site):
    """One that the credentials can read, and that the control plane is not on."""
    return site.facts["external"]


def shell(site, script, oc=None, timeout=300):
    """Runs it as an administrator would. kubectl does for `oc`, except under `oc adm`."""
    folder = site.folder / "bin"
    if not folder.exists():
        folder.mkdir()
        (folder / "oc").symlink_to(oc or site.plane.binaries["kubectl"])
        (folder / "infracluster-controller").symlink_to(site.binary)
    env = {"PATH": f"{folder}:/usr/bin:/bin", "HOME": str(site.folder), "KUBECONFIG": str(site.plane.admin_kubeconfig)}
    return subprocess.run(
        ["sh", "-ec", script], cwd=site.folder, env=env, capture_output=True, text=True, timeout=timeout, check=False
    )


def on_a_terminal(site, answer, *args):
    """Runs a command whose standard input is a terminal, on which that answer is typed."""
    keyboard, terminal = pty.openpty()
    site.stack.callback(os.close, keyboard)
    site.stack.callback(os.close, terminal)
    os.write(keyboard, f"{answer}\n".encode())
    env = {"KUBECONFIG": str(site.plane.admin_kubeconfig)}
    return subprocess.run(
        [site.binary, *args], stdin=terminal, env=env, capture_output=True, text=True, timeout=120, check=False
    )


def _shipped(verb):
    groups = ("core", "apps", "batch", "*.k8s.io", "monitoring.coreos.com")
    return [f"{verb} *.{group}/{ACCOUNT}*" for group in groups]


# What `install` and `uninstall` may change. Neither touches anything of Cluster API's.
installs = pytest.mark.changes(*_shipped("patch"))
removes_shipped = pytest.mark.changes(*_shipped("delete"), "patch clusteroperators.*/cluster-api")
