"""Measures the commands and the image's manager, and in turn any controller that takes the Go original's flags."""

import argparse
import itertools
import json
import random
import re
import statistics
import time
import uuid
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from urllib.parse import parse_qs, urlsplit

from . import bench_roll, fleet, load, machine_api, oversized, tools, workers
from .kube import CAPI_MACHINE
from .lab import image_binary, lab, release_binary
from .manager import Manager
from .process import Process, eventually
from .proxy import Call
from .site import MACHINE_API, NAME, Site
from .web import Json, Reply, connect

LEASE = "infracluster-leader-election-capo"
CLOUD_DELAY = 0.05
POLL_SECONDS = 0.01
SLOW_API_SECONDS = 0.3
CREATED = {"openstackclusters": "InfraCluster", "clusters": "Cluster"}
# Three of our renewals, so that the count does not depend on where the window starts.
IDLE_SECONDS = 78
PORTS_A_SERVER = 1000
ROUTERS = 40_000
FLEET = 5000


class Bench:
    def __init__(self, site: Site, binaries: dict[str, Path]) -> None:
        self.site, self.binaries = site, binaries
        self.samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def start(self, who: str, server: str | None = None) -> Manager:
        """Ours gets what its Deployment gives it."""
        flags, env = (["--verify-interval=1h"], self.site.env) if who == "ours" else ([], {})
        return self.site.start("--leader-elect", *flags, server=server, env=env, peer=self.binaries[who])

    def reset(self) -> None:
        for kind, name in (("Cluster", NAME), ("OpenStackCluster", NAME), ("Lease", LEASE)):
            self.site.kube.delete(kind, name)
        self.site.kube.patch("ClusterOperator", "cluster-api", status={"conditions": []})
        self.site.front.calls.clear()

    def fresh(self, who: str) -> tuple[Manager, float]:
        """Starts one on a cluster without the objects, and returns the seconds until both were there."""
        self.reset()
        offset = self.site.plane.audit_log.stat().st_size
        manager = self.start(who)
        seconds = self.first_write(manager, offset, "clusters") - manager.started
        time.sleep(1)
        return manager, seconds

    def writes(self, manager: Manager, offset: int) -> list[Json]:
        events = self.site.plane.audit(offset)
        return [event for event in events if manager.sent(event) and event["verb"] in ("create", "update", "patch")]

    def first_write(self, manager: Manager, offset: int, resource: str) -> float:
        """When it succeeded, by the audit log, so that polling adds nothing."""

        def found() -> Json | None:
            time.sleep(0.2)
            writes = (event for event in self.writes(manager, offset) if event["objectRef"]["resource"] == resource)
            return next((event for event in writes if event["responseStatus"]["code"] < 300), None)

        return datetime.fromisoformat(eventually(found, f"a write to {resource}", 120)["stageTimestamp"]).timestamp()

    def cloud_seconds(self, manager: Manager, first_seconds: float) -> float:
        """Of the manager's first seconds, how many had a cloud call under way. Calls that overlap count once."""
        limit = manager.started + first_seconds + time.monotonic() - time.time()
        total, reached = 0.0, 0.0
        for call in sorted(self.site.front.calls, key=lambda call: call.time):
            end = min(call.answered or limit, limit)
            total += max(0.0, end - max(call.time, reached))
            reached = max(reached, end)
        return total

    def start_and_handover(self, who: str) -> None:
        first, seconds = self.fresh(who)
        self.samples["Process start to both objects, ms"][who].append(seconds * 1000)
        self.samples["Of that, with no cloud call under way, ms"][who].append(
            (seconds - self.cloud_seconds(first, seconds)) * 1000
        )
        self.samples["Cloud calls"][who].append(len(self.site.front.calls))
        self.samples["Peak RSS after creating both, MiB"][who].append(first.kibibytes("VmHWM") / 1024)
        with first, self.start(who) as second:
            # A standby that polls must be met at a random point of its cycle.
            time.sleep(random.uniform(2, 4))
            offset, began = self.site.plane.audit_log.stat().st_size, time.time()
            first.terminate()
            self.samples["SIGTERM to a new leader, ms"][who].append(
                (self.first_write(second, offset, "leases") - began) * 1000
            )

    def start_from_outside(self, who: str) -> None:
        """By asking for the Cluster. A TLS handshake for each question would take half a core from what is timed."""
        kube = self.site.kube
        connection, target = connect(kube.url + kube.path("Cluster", NAME), kube.tls)

        def exists() -> bool:
            connection.request("GET", target, headers={"Authorization": f"Bearer {kube.token}"})
            reply = connection.getresponse()
            reply.read()
            return reply.status == 200

        self.reset()
        with closing(connection), self.start(who) as manager:
            while not exists():
                if time.time() > manager.started + 60:
                    raise tools.LabError(f"no Cluster was created:\n{manager.log[-3000:]}")
                time.sleep(POLL_SECONDS)
            seconds = time.time() - manager.started
        self.samples["The same, timed by polling for the Cluster, ms"][who].append(
            (seconds - self.cloud_seconds(manager, seconds)) * 1000
        )

    def round_trips(self, who: str) -> None:
        """Behind a slow proxy, requests that wait for one another arrive far apart."""
        self.reset()
        api = self.site.api_front()
        api.intercept = lambda _: time.sleep(SLOW_API_SECONDS)
        with self.start(who, api.url):
            self.site.object("Cluster", timeout=120)
        trips, last = 0, 0.0
        for call in api.calls:
            kind = CREATED.get(urlsplit(call.path).path.rpartition("/")[2]) if call.method == "POST" else None
            if kind:
                self.samples[f"Round trips to the API server before the {kind}'s create"][who].append(trips)
                trips, last = 0, call.time
            elif "watch=true" not in call.path and call.time - last > SLOW_API_SECONDS / 2:
                trips, last = trips + 1, call.time

    def idle(self, who: str) -> None:
        with self.fresh(who)[0] as manager:
            offset, cpu = self.site.plane.audit_log.stat().st_size, manager.cpu_seconds()
            time.sleep(IDLE_SECONDS)
            self.samples["API writes when idle, a minute"][who].append(
                len(self.writes(manager, offset)) * 60 / IDLE_SECONDS
            )
            self.samples["CPU when idle, ms a minute"][who].append(
                (manager.cpu_seconds() - cpu) * 60_000 / IDLE_SECONDS
            )
            if who == "ours":
                token = self.site.kube.token_for("prometheus-k8s", "openshift-monitoring")
                began = time.monotonic()
                allowed = load.scrapes(manager, itertools.repeat(token, 5000))[200]
                self.samples["Authenticated scrapes a second"][who].append(allowed / (time.monotonic() - began))

    def among(self, who: str, count: int) -> None:
        with self.fresh(who)[0] as manager:
            self.samples[f"Peak RSS with {count:,} worker Machines and Nodes, MiB"][who].append(
                manager.kibibytes("VmHWM") / 1024
            )
            self.samples[f"Of that, not backed by a file ({count:,}), MiB"][who].append(
                manager.kibibytes("RssAnon") / 1024
            )

    def cluster_api_workers(self, rounds: int) -> None:
        site, many = self.site, f"{FLEET:,} Cluster API workers"
        workers.add_secrets(site)
        self.fresh("ours")[0].terminate()
        workers.provision(site)
        fleet.add(site, FLEET)
        with self.start("ours") as manager:
            workers.placeholder(site)
            time.sleep(1)
            private = manager.kibibytes("RssAnon") / 1024
        self.samples[f"Private memory with {many} in sets of {fleet.SET_SIZE}, MiB"]["ours"].append(private)
        for kind in (CAPI_MACHINE, "Node"):
            stored = site.kube.get(kind, f"{NAME}-pool-0-0")
            self.samples[f"JSON of one {kind}, KB"]["ours"].append(
                len(json.dumps(stored, separators=(",", ":"))) / 1000
            )
        fleet.dump(site, site.folder / "dump")
        for _ in range(rounds):
            for source, flag in (("live", "--skip-cloud"), ("from a dump", "--must-gather=dump")):
                seconds, kibibytes = self.cost(f"{FLEET} of {FLEET} workers are Ready", "status", flag)
                self.samples[f"CPU of status with {many}, {source}, ms"]["ours"].append(seconds * 1000)
                self.samples[f"Its peak RSS, {source}, MiB"]["ours"].append(kibibytes / 1024)
            self.workers_table(many, '"ready": 10')

    def machine_api_workers(self, rounds: int) -> None:
        site = self.site
        machine_api.without_tech_preview(site)
        fleet.add_outdated(site, FLEET)
        for _ in range(rounds):
            self.workers_table(f"{FLEET:,} outdated Machine API workers", '"new": "m7i.xlarge"')
        front = site.api_front()
        kubeconfig = site.plane.kubeconfig(site.folder / "front", {"token": site.kube.token}, front.url)
        site.command("workers", env={"KUBECONFIG": str(kubeconfig)})
        self.samples["Its dry runs"]["ours"].append(sum("dryRun" in call.path for call in front.calls))

    def workers_table(self, many: str, expected: str) -> None:
        seconds, kibibytes = self.cost(expected, "workers", "-ojson")
        self.samples[f"CPU of workers with {many}, ms"]["ours"].append(seconds * 1000)
        self.samples[f"Peak RSS of workers with {many}, MiB"]["ours"].append(kibibytes / 1024)

    def oversized_manifests(self) -> None:
        path, costs = self.site.folder / "oversized.yaml", []
        for layout, text in oversized.each():
            path.write_text(text)
            seconds, kibibytes = self.cost(path.name, "addons", "--name=a", "--selector=a=b", path.name)
            tools.say(f"Refusing {layout}: {seconds:.1f} s, {kibibytes // 1024} MiB")
            costs.append((seconds, kibibytes))
        self.samples["CPU of addons to refuse its worst input, ms"]["ours"].append(max(s for s, _ in costs) * 1000)
        self.samples["Peak RSS of addons to refuse its worst input, MiB"]["ours"].append(
            max(k for _, k in costs) / 1024
        )

    def cost(self, expected: str, *args: str) -> tuple[float, int]:
        """A child's peak in getrusage starts at its parent's size, so this reads /proc."""
        env, peak = {"KUBECONFIG": str(self.site.plane.admin_kubeconfig)}, 0
        before = getrusage(RUSAGE_CHILDREN)
        with Process([self.site.binary, *args], self.site.folder / "command.log", env) as command:
            while command.popen.poll() is None:
                found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{command.popen.pid}/status").read_text())
                peak = int(found[1]) if found else peak
                time.sleep(0.005)
        after = getrusage(RUSAGE_CHILDREN)
        if expected not in command.log:
            raise tools.LabError(f"{args[0]} did not print {expected!r}:\n{command.log[-3000:]}")
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, peak

    def many_ports(self) -> None:
        """Each on a network of its own, and none with the VIP, so that every one has to be weighed."""
        ports: list[Json] = []
        subnets: dict[str, Json] = {}
        for n in range(PORTS_A_SERVER):
            prefix, network, subnet = f"172.{16 + n // 256}.{n % 256}", str(uuid.uuid4()), str(uuid.uuid4())
            subnets[subnet] = {"id": subnet, "network_id": network, "cidr": f"{prefix}.0/24"}
            for host, server in enumerate(self.site.facts["servers"], 11):
                port = {
                    "id": str(uuid.uuid4()),
                    "network_id": network,
                    "device_id": server,
                    "device_owner": "compute:nova",
                }
                ports.append(port | {"fixed_ips": [{"subnet_id": subnet, "ip_address": f"{prefix}.{host}"}]})

        def intercept(call: Call) -> Reply | None:
            query = parse_qs(urlsplit(call.path).query)
            if "/subnets" in call.path:
                return listing("subnets", [subnets[subnet] for subnet in query.get("id", subnets)])
            return listing("ports", ports if "device_id" in query else []) if "/ports" in call.path else None

        self.site.front.intercept = intercept
        before = getrusage(RUSAGE_CHILDREN)
        said = self.site.command("plan").stderr
        after = getrusage(RUSAGE_CHILDREN)
        if "NetworkContradicted" not in said:
            raise tools.LabError(f"plan did not weigh the ports:\n{said}")
        seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        self.samples[f"CPU of plan with {PORTS_A_SERVER:,} ports a server, ms"]["ours"].append(seconds * 1000)

    def many_routers(self) -> None:
        gateway = {"external_gateway_info": {"network_id": self.site.facts["external"], "enable_snat": True}}
        ids = [self.site.facts["router"], *(str(uuid.uuid4()) for _ in range(ROUTERS - 1))]
        reply = listing("routers", [{"id": router, **gateway} for router in ids])

        def intercept(call: Call) -> Reply | None:
            if "/routers" not in call.path:
                return None
            # It comes last, as a large reply does. That is when the allocator keeps the most.
            time.sleep(1)
            return reply

        self.site.front.intercept = intercept
        self.reset()
        slowest = 0.0
        with self.start("ours") as manager:
            manager.probe("/healthz")
            while not self.site.kube.get("Cluster", NAME):
                began = time.monotonic()
                manager.probe("/healthz")
                slowest = max(slowest, time.monotonic() - began)
                if time.time() > manager.started + 60:
                    raise tools.LabError(f"no Cluster was created:\n{manager.log[-3000:]}")
            time.sleep(1)
            held = manager.kibibytes("VmRSS") / 1024
        self.samples[f"RSS after a reply with {ROUTERS:,} routers, MiB"]["ours"].append(held)
        self.samples["Slowest probe meanwhile, ms"]["ours"].append(slowest * 1000)

    def report(self) -> None:
        print("| Measure | Ours | Peer | Ratio |\n| --- | --- | --- | --- |")
        for measure, samples in self.samples.items():
            medians = [statistics.median(samples[who]) for who in self.binaries if samples[who]]
            cells = [f"{median:,.1f}".removesuffix(".0") for median in medians]
            cells += [f"{medians[0] / medians[1]:.3f}"] if len(medians) == 2 else ["-", "-"]
            print(f"| {measure} | {' | '.join(cells)} |")


def listing(kind: str, items: list[Json]) -> Reply:
    return Reply(200, json.dumps({kind: items}).encode(), {})


def add_worker(site: Site, n: int) -> None:
    """With the installer's providerSpec, and no status."""
    provider_id = f"openstack:///{uuid.uuid4()}"
    value = {
        "apiVersion": "machine.openshift.io/v1alpha1", "kind": "OpenstackProviderSpec", "cloudName": "openstack",
        "cloudsSecret": {"name": "openstack-cloud-credentials", "namespace": MACHINE_API},
        "flavor": "m1.xlarge", "image": f"{NAME}-rhcos", "serverGroupName": f"{NAME}-worker", "trunk": True,
        "networks": [{"subnets": [{"filter": {"name": f"{NAME}-nodes", "tags": f"openshiftClusterID={NAME}"}}]}],
        "securityGroups": [{"name": f"{NAME}-worker"}], "tags": [f"openshiftClusterID={NAME}"],
        "serverMetadata": {"Name": f"{NAME}-worker", "openshiftClusterID": NAME},
        "userDataSecret": {"name": "worker-user-data"},
    }  # fmt: skip
    site.machine(f"worker-{n}", "worker", providerID=provider_id, providerSpec={"value": value})
    site.kube.create(
        "Node",
        f"worker-{n}",
        metadata={"labels": {"node-role.kubernetes.io/worker": ""}},
        spec={"providerID": provider_id},
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="hack/bench", description=__doc__)
    parser.add_argument("--peer", type=Path, metavar="BINARY", help="the controller to compare with")
    parser.add_argument(
        "--crds", type=Path, metavar="DIR", help="a folder of real CRDs, which are larger than the lab's"
    )
    parser.add_argument(
        "--rounds", type=int, default=9, choices=range(1, 100), metavar="N", help="samples for each median"
    )
    parser.add_argument("--quick", action="store_true", help="leave out idling, the workers and the add-ons")
    parser.add_argument("--roll", metavar="RELEASE", help="measure only `roll`, under that release's Machine API")
    parser.add_argument("--peers", type=Path, metavar="DIR", help="for --roll, as for hack/test")
    parser.add_argument("--releases", type=Path, metavar="DIR", help="for --roll, as for hack/test")
    args = parser.parse_args()
    if args.roll:
        if not (args.peers and args.releases):
            parser.error("--roll needs --peers and --releases")
        bench_roll.main(args.peers.resolve() / args.roll, args.releases.resolve() / args.roll)
        return
    if args.peer and not args.peer.is_file():
        parser.error(f"{args.peer} is not a file")
    commands = release_binary()
    binaries = {"ours": image_binary()} | ({"peer": args.peer.resolve()} if args.peer else {})
    with lab(commands, real_crds=args.crds) as site:
        site.openstack()
        site.admit_peer()
        bench = Bench(site, binaries)
        tools.say("Large replies")
        for _ in range(min(args.rounds, 3)):
            bench.many_ports()
            bench.many_routers()
        site.front.intercept = lambda _: time.sleep(CLOUD_DELAY)
        for who, binary in binaries.items():
            bench.samples["Binary, MiB"][who].append(binary.stat().st_size / 2**20)
            # Warms the servers' caches for both.
            bench.fresh(who)[0].kill()
        tools.say("Start-up and handover")
        for _, who in itertools.product(range(args.rounds), binaries):
            bench.start_and_handover(who)
            bench.start_from_outside(who)
        bench.round_trips("ours")
        for who in () if args.quick else binaries:
            tools.say(f"Idle for {IDLE_SECONDS} s: {who}")
            bench.idle(who)
        for have, want in () if args.quick else ((0, 500), (500, 5000)):
            tools.say(f"With {want} workers")
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(lambda n: add_worker(site, n), range(have, want)))
            for _, who in itertools.product(range(min(args.rounds, 3)), binaries):
                bench.among(who, want)
        if not args.quick:
            tools.say(f"With {FLEET} Cluster API workers")
            site.kube.call("DELETE", site.kube.path("Node"))
            of_workers = "?labelSelector=machine.openshift.io/cluster-api-machine-role=worker"
            site.kube.call("DELETE", site.kube.path("Machine", "", MACHINE_API) + of_workers)
            bench.cluster_api_workers(min(args.rounds, 3))
    if not args.quick:
        with lab(commands, with_cloud=False) as bench.site:
            bench.machine_api_workers(min(args.rounds, 3))
            bench.oversized_manifests()
    bench.report()


if __name__ == "__main__":
    tools.main(main)
