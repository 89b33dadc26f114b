"""Checks that the manager's memory does not grow: under churn, hostile clients and outages."""

import argparse
import itertools
import time
from collections.abc import Callable

from . import load, tools
from .lab import image_binary, lab
from .manager import Manager
from .proxy import TcpProxy
from .site import NAME, Site

# What the allocator may keep after the first tenth of a phase without that being a leak.
SLACK_KIB = 512
PORTS = itertools.cycle(range(1024, 65536))


def recreate(site: Site, n: int) -> None:
    """Both objects in turn, so that every other round goes to the cloud."""
    kind = ("OpenStackCluster", "Cluster")[n % 2]
    old = site.object(kind)
    if kind == "OpenStackCluster":
        # The very same object would be put back ever more slowly.
        uri = f"https://api-int.lab.invalid:{next(PORTS)}"
        site.kube.patch("Infrastructure", "cluster", status={"apiServerInternalURI": uri})
    site.kube.delete(kind, NAME)
    site.object(kind, unlike=old)
    site.front.calls.clear()


def harass(manager: Manager, slowest: list[float]) -> None:
    with load.crowd(manager, 200):
        load.bad_tokens(manager, 500)
        began = time.monotonic()
        if manager.probe("/healthz").status != 200:
            raise tools.LabError("healthz failed under load")
        slowest.append(time.monotonic() - began)


def interrupt(site: Site, link: TcpProxy) -> None:
    link.set("refuse")
    time.sleep(1)
    link.set("open")
    recreate(site, 0)


def phase(manager: Manager, name: str, rounds: int, deadline: float, one_round: Callable[[int], None]) -> bool:
    tools.say(f"{name}: {rounds} rounds")
    sizes, began = [], time.monotonic()
    for n in range(rounds):
        if time.monotonic() > deadline:
            raise tools.LabError(f"out of time after {n} rounds; raise --minutes")
        one_round(n)
        sizes.append(manager.kibibytes())
    warm, last = max(sizes[: rounds // 10 + 1]), sizes[-1]
    memory = " | ".join(f"{size / 1024:.1f}" for size in (warm, last, max(sizes)))
    print(f"| {name} | {rounds} | {(time.monotonic() - began) / rounds:.2f} | {memory} |", flush=True)
    return last <= warm + SLACK_KIB


def main() -> None:
    parser = argparse.ArgumentParser(prog="hack/soak", description=__doc__)
    parser.add_argument(
        "--rounds", type=int, default=300, metavar="N", help="delete-and-recreate rounds, of 2 s each; at least 100"
    )
    parser.add_argument("--minutes", type=float, default=30, help="give up after this long")
    args = parser.parse_args()
    if args.rounds < 100:
        parser.error("--rounds must be at least 100")
    with lab(image_binary()) as site:
        site.openstack(apiServerInternalIPs=[])
        link = site.api_link()
        manager = site.start(server=link.url)
        site.ready()
        deadline = time.monotonic() + args.minutes * 60
        probes: list[float] = []
        print(
            "| Phase | Rounds | Seconds a round | RSS after a tenth, MiB | At the end | Highest |\n"
            + "| --- " * 6
            + "|"
        )
        flat = [
            phase(manager, "Delete and recreate", args.rounds, deadline, lambda n: recreate(site, n)),
            phase(manager, "Hostile clients", 40, deadline, lambda _: harass(manager, probes)),
            phase(manager, "API outages", 20, deadline, lambda _: interrupt(site, link)),
        ]
        print(f"\nPeak RSS {manager.kibibytes('VmHWM') / 1024:.1f} MiB.")
        print(f"Slowest probe under load: {max(probes) * 1000:.0f} ms.")
        if not all(flat):
            raise tools.LabError("memory grew")


if __name__ == "__main__":
    tools.main(main)
