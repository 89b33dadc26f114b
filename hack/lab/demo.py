"""Shows the operator at work on a real API server and, for OpenStack, a real cloud, all on loopback."""

import argparse
import signal

import yaml

from . import machine_api, platforms, tools, workers
from .lab import lab
from .manager import Manager
from .process import repeating
from .site import ACCOUNT, NAME, Site
from .web import Json


def heading(text: str) -> None:
    print(f"\n--- {text}", flush=True)


def show(found: Json) -> None:
    metadata = {
        key: value for key, value in found["metadata"].items() if key in ("name", "namespace", "labels", "annotations")
    }
    heading(f"The {found['kind']}")
    print(yaml.safe_dump({**found, "metadata": metadata}), end="")


def tour(site: Site, manager: Manager) -> None:
    infra_cluster = site.ready()
    for secret in site.kube.items("Secret"):
        if secret["metadata"].get("labels", {}).get("app.kubernetes.io/managed-by") == ACCOUNT:
            show({**secret, "kind": "Secret", "data": dict.fromkeys(secret["data"], "(not shown)")})
    for identity in site.kube.items("AzureClusterIdentity"):
        show(identity)
    show(infra_cluster)
    show(site.object("Cluster"))

    heading("The conditions on ClusterOperator cluster-api")
    for condition in site.conditions().values():
        print(f"{condition['type']:25}{condition['status']:7}{condition['reason']}")

    heading("GET /metrics")
    allowed = manager.scrape(site.kube.token_for("prometheus-k8s", "openshift-monitoring"))
    print(f"{manager.scrape().status} with no credentials")
    print(f"{manager.scrape(site.kube.token_for(ACCOUNT)).status} with a token that may not read metrics")
    print(f"{allowed.status} with Prometheus's token:")
    for line in allowed.text.splitlines():
        if line.startswith(("infracluster_", "leader_")) and "_seconds" not in line and not line.endswith(" 0"):
            print(f"    {line}")

    heading(f"Deleting the {site.infra_kind}")
    site.kube.delete(site.infra_kind, NAME)
    print(f"It is back, with the uid {site.object(site.infra_kind, unlike=infra_cluster)['metadata']['uid']}.")


def run(site: Site, *args: str, fails: bool = False) -> None:
    heading(" ".join(("infracluster-controller", *args)))
    done = site.command(*args)
    print(done.stderr + done.stdout, end="")
    if done.returncode != fails:
        raise tools.LabError(f"{args[0]} exited with {done.returncode}")


def roll_tour(site: Site) -> None:
    tools.say("Making it look like OpenShift without TechPreview. A script stands in for the Machine API")
    machine_api.without_tech_preview(site)
    stand_in = machine_api.MachineApi(site)
    site.stack.enter_context(repeating(stand_in.step))
    for name, zone in (("pool-a", "az0"), ("pool-b", "az1")):
        stand_in.add_set(name, 2, availabilityZone=zone)
    stand_in.change("pool-a", flavor="m1.xlarge")
    for args in (("workers",), ("workers", "pool-a"), ("roll", "pool-a", "--dry-run"), ("roll", "pool-a")):
        run(site, *args)
    heading("Giving pool-b a flavor that cannot boot")
    stand_in.change("pool-b", flavor="too-large")
    run(site, "roll", "pool-b", fails=True)
    run(site, "workers")


def worker_tour(site: Site, tenant: workers.Tenant) -> None:
    def machineset(*args: str, fails: bool = False) -> None:
        run(site, "machineset", *args, fails=fails)

    site.ready()
    workers.provision(site)
    mistakes = {"flavor": "m1.lrage", "image": "rhcos-old", "serverGroupName": "typos"}
    workers.add_source(site, tenant.spec | mistakes, "typos")
    workers.add_source(site, tenant.spec | {"floatingIP": "203.0.113.9"}, "edge")
    machineset()
    machineset(workers.SOURCE)
    machineset("typos", fails=True)
    machineset(workers.SOURCE, "--create")
    print("\nThe lab runs no Cluster API manager, so no Machine follows.")


def stay_up(site: Site, *commands: str) -> None:
    heading("Everything stays up until Ctrl-C. In another terminal:")
    print(f"export KUBECONFIG={site.plane.admin_kubeconfig}", *commands, sep="\n", flush=True)
    signal.pause()


def main() -> None:
    parser = argparse.ArgumentParser(prog="hack/demo", description=__doc__)
    parser.add_argument(
        "--keep", action="store_true", help="leave everything up until Ctrl-C, and print the kubeconfig"
    )
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--platform", type=str.lower, choices=["openstack", *platforms.ALL], default="openstack")
    choice.add_argument("--workers", action="store_true", help="show `machineset`, on a real Nova, Glance and Cinder")
    choice.add_argument("--roll", action="store_true", help="show `workers` and `roll`, with no TechPreview")
    args = parser.parse_args()
    if args.roll:
        with lab(with_cloud=False) as site:
            roll_tour(site)
            if args.keep:
                stay_up(site, f"{site.binary} workers")
        return
    with lab(with_cloud=args.platform == "openstack", with_workers=args.workers) as site:
        tools.say(f"Making it look like OpenShift on {args.platform}, and starting the operator")
        tenant = workers.Tenant(site.cloud) if args.workers and site.cloud else None
        if tenant:
            tenant.install(site)
        elif args.platform == "openstack":
            site.openstack()
        else:
            platforms.install(site, args.platform)
        manager = site.start()
        if tenant:
            worker_tour(site, tenant)
        else:
            tour(site, manager)
        if args.keep:
            stay_up(
                site,
                f"{site.plane.binaries['kubectl']} get {site.infra_kind.lower()},cluster,events -A",
                f"{site.binary} {'machineset' if tenant else 'plan'}",
                f"tail -f {manager.log_file}",
            )
        print()
        tools.say("Cleaning up")


if __name__ == "__main__":
    tools.main(main)
